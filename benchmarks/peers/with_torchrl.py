"""TorchRL's collector, losses and replay, uncompiled."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.collectors import Collector
from torchrl.data import Categorical, Composite, LazyTensorStorage, ReplayBuffer, Unbounded
from torchrl.envs import EnvBase
from torchrl.modules import MLP, EGreedyModule, ProbabilisticActor, QValueActor, ValueOperator
from torchrl.objectives import ClipPPOLoss, DQNLoss, HardUpdate
from torchrl.objectives.value import GAE

from benchmarks.peers.lanes import CartPoles
from benchmarks.peers.rows import LEARN_FROM, REPLAY, TARGET_EVERY, WIDTH, Speed
from benchmarks.peers.timing import Job, Stopwatch, serve

Learn = Callable[[TensorDict], bool]  # takes a rollout, and says whether it updated


class Batched(EnvBase):
    def __init__(self, size: int, seed: int) -> None:
        super().__init__(batch_size=(size,))
        self.lanes = CartPoles(size, seed)
        self.observation_spec = Composite(observation=Unbounded((size, 4)), shape=(size,))
        self.action_spec = Categorical(2, (size,))
        self.reward_spec = Unbounded((size, 1))
        flags = {name: Categorical(2, (size, 1), dtype=torch.bool) for name in ("done", "terminated")}
        self.done_spec = Composite(flags, shape=(size,))

    def _reset(self, tensordict: TensorDict | None, **_: Any) -> TensorDict:
        if tensordict is not None and "_reset" in tensordict:
            self.lanes.restart(np.flatnonzero(tensordict["_reset"].numpy()))
        return self._with_observation()

    def _step(self, tensordict: TensorDict) -> TensorDict:
        reward, terminated, truncated = self.lanes.advance(tensordict["action"].numpy())
        return self._with_observation(reward=reward, terminated=terminated, done=terminated | truncated)

    def _with_observation(self, **columns: np.ndarray) -> TensorDict:
        tensors = {name: torch.from_numpy(column[:, None]) for name, column in columns.items()}
        return TensorDict({"observation": torch.from_numpy(self.lanes.look()), **tensors}, self.batch_size)

    def _set_seed(self, seed: int | None) -> None:
        self.lanes.vector.reset(seed=seed)


def descent(losses: torch.nn.Module) -> Callable[[TensorDict], None]:
    weights = list(losses.parameters())
    adam = torch.optim.Adam(weights, 3e-4, fused=True)

    def descend(batch: TensorDict) -> None:
        adam.zero_grad()
        sum(term for name, term in losses(batch).items() if name.startswith("loss")).backward()
        torch.nn.utils.clip_grad_norm_(weights, 0.5)
        adam.step()

    return descend


def ppo(row: Speed, env: Batched) -> tuple[torch.nn.Module, Learn]:
    logits = TensorDictModule(MLP(4, 2, num_cells=[WIDTH, WIDTH]), ["observation"], ["logits"])
    actor = ProbabilisticActor(
        logits, ["logits"], distribution_class=torch.distributions.Categorical, return_log_prob=True
    )
    critic = ValueOperator(MLP(4, 1, num_cells=[WIDTH, WIDTH]))
    advantages = GAE(gamma=0.99, lmbda=0.95, value_network=critic, average_gae=True, vectorized=False)
    descend = descent(ClipPPOLoss(actor, critic, functional=False))

    def learn(rollout: TensorDict) -> bool:
        with torch.no_grad():
            steps = advantages(rollout).reshape(-1)
        for _ in range(row.epochs):
            for batch in torch.randperm(len(steps)).split(row.batch):
                descend(steps[batch])
        return True

    return actor, learn


def dqn(row: Speed, env: Batched) -> tuple[torch.nn.Module, Learn]:
    network = MLP(4, 2, num_cells=[WIDTH, WIDTH], activation_class=torch.nn.ReLU)
    actor = QValueActor(network, in_keys=["observation"], action_space="categorical")
    loss = DQNLoss(actor, action_space="categorical")
    descend, target = descent(loss), HardUpdate(loss, value_network_update_interval=TARGET_EVERY // row.envs)
    replay = ReplayBuffer(storage=LazyTensorStorage(REPLAY), batch_size=row.batch)

    def learn(rollout: TensorDict) -> bool:
        replay.extend(rollout.reshape(-1).select("observation", "action", "next"))
        if has_enough := len(replay) > LEARN_FROM:
            descend(replay.sample())
            target.step()
        return has_enough

    return TensorDictSequential(actor, EGreedyModule(env.action_spec, eps_init=0.05, eps_end=0.05)), learn


def train(job: Job) -> Stopwatch:
    torch.distributions.Distribution.set_default_validate_args(False)
    torch.manual_seed(job.seed)
    row, env = job.row, Batched(job.row.envs, job.seed)
    policy, learn = {"ppo": ppo, "dqn": dqn}[row.agent](row, env)
    collector = Collector(env, policy, frames_per_batch=row.envs * row.rollout, total_frames=-1)
    watch = Stopwatch(job, time.time())
    for count, rollout in enumerate(collector, 1):
        if learn(rollout):
            watch.updated(count * row.envs * row.rollout, time.time())
        if watch.is_over:
            break
    collector.shutdown()
    return watch


if __name__ == "__main__":
    serve(train)
