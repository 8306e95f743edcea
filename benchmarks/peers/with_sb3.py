"""Stable-Baselines3, sb3-contrib and SBX, which share one interface."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from benchmarks.peers.lanes import CartPoles, Schedules, flat
from benchmarks.peers.rows import (
    CARTPOLE,
    LEARN_FROM,
    LUNAR_LANDER,
    PLAIN_SB3,
    REPLAY,
    SBX,
    SCHEDULING,
    TARGET_EVERY,
    WIDTH,
    Speed,
)
from benchmarks.peers.timing import Job, Stopwatch, serve

ENDLESS = 10**9
MASKABLE_STEPS = 10_000_000  # only spaces the judging: the run ends by the clock


def falling(start: float) -> Callable[[float], float]:
    return lambda remaining: start * remaining


# Environments, steps and settings, from hyperparams/ppo.yml and dqn.yml of RL Baselines3 Zoo 2.9.2.
ZOO: dict[tuple[str, str], tuple[int, int, dict[str, Any]]] = {
    ("ppo", CARTPOLE): (
        8,
        100_000,
        {
            "n_steps": 32,
            "batch_size": 256,
            "gae_lambda": 0.8,
            "gamma": 0.98,
            "n_epochs": 20,
            "ent_coef": 0.0,
            "learning_rate": falling(0.001),
            "clip_range": falling(0.2),
        },
    ),
    ("ppo", LUNAR_LANDER): (
        16,
        1_000_000,
        {
            "n_steps": 1024,
            "batch_size": 64,
            "gae_lambda": 0.98,
            "gamma": 0.999,
            "n_epochs": 4,
            "ent_coef": 0.01,
        },
    ),
    ("dqn", CARTPOLE): (
        1,
        50_000,
        {
            "learning_rate": 2.3e-3,
            "batch_size": 64,
            "buffer_size": 100_000,
            "learning_starts": 1000,
            "gamma": 0.99,
            "target_update_interval": 10,
            "train_freq": 256,
            "gradient_steps": 128,
            "exploration_fraction": 0.16,
            "exploration_final_eps": 0.04,
            "policy_kwargs": {"net_arch": [256, 256]},
        },
    ),
    ("dqn", LUNAR_LANDER): (
        1,
        100_000,
        {
            "learning_rate": 6.3e-4,
            "batch_size": 128,
            "buffer_size": 50_000,
            "learning_starts": 0,
            "gamma": 0.99,
            "target_update_interval": 250,
            "train_freq": 4,
            "gradient_steps": -1,
            "exploration_fraction": 0.12,
            "exploration_final_eps": 0.1,
            "policy_kwargs": {"net_arch": [256, 256]},
        },
    ),
}


class Batched(VecEnv):
    def __init__(self, lanes: CartPoles | Schedules) -> None:
        self.lanes, self.vector = lanes, lanes.vector
        super().__init__(self.vector.num_envs, lanes.observation_space, self.vector.single_action_space)

    def reset(self) -> np.ndarray:
        return self.lanes.look()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        reward, terminated, truncated = self.lanes.advance(self._actions)
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        if len(cut := np.flatnonzero(truncated & ~terminated)):
            for lane, last in zip(cut, self.lanes.look()[cut], strict=True):
                infos[lane] = {"terminal_observation": last, "TimeLimit.truncated": True}
        ended = terminated | truncated
        self.lanes.restart(np.flatnonzero(ended))
        return self.lanes.look(), reward, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.vector, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.vector, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, **keywords: Any) -> Any:
        return getattr(self.vector, method_name)()

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self.vector.close()


class Timer(BaseCallback):
    """A rollout starts when the update before it has ended."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job, self._judged_at = job, 0

    def _on_training_start(self) -> None:
        self.watch = Stopwatch(self.job, time.time())

    def _on_rollout_start(self) -> None:
        steps = self.model.num_timesteps
        if steps > getattr(self.model, "learning_starts", 0):
            self.watch.updated(steps, time.time())
        if self.job.goal is not None:
            every = self.job.row.judge_every * self.locals["total_timesteps"]
            if steps // every > self._judged_at // every or self.watch.is_over:
                self.judge()

    def _on_step(self) -> bool:
        return not self.watch.is_over

    def _on_training_end(self) -> None:
        if self.job.goal is not None and not self.watch.is_over:
            self.judge()

    def judge(self) -> None:
        began, problem = time.time(), self.problem
        from allot.evaluation.playing import play

        score = problem.metric.mean(play(problem, self.act, problem.source.validation))
        self.watch.judged(score, began, time.time())
        self._judged_at = self.model.num_timesteps

    @cached_property
    def problem(self) -> Any:
        """Allot's own judge, so that every library plays the same episodes."""
        from allot.problems.registry import make_problem  # while the stopwatch stands still

        row = self.job.row
        which = {"name": "scheduling"} if row.env == SCHEDULING else {"name": "gym", "id": row.env}
        return make_problem(**which, validation_instances=row.episodes)

    def act(self, observation: Any, first: np.ndarray) -> np.ndarray:
        masks = {"action_masks": observation.mask} if self.job.row.env == SCHEDULING else {}
        return self.model.predict(flat(observation), deterministic=True, **masks)[0]


def equal_work(job: Job) -> Any:
    row, library = job.row, stable_baselines3
    is_plain = job.library == PLAIN_SB3
    env = make_vec_env(row.env, row.envs, job.seed) if is_plain else Batched(CartPoles(row.envs, job.seed))
    network: dict[str, Any] = {"net_arch": [WIDTH, WIDTH]}
    shared = {"env": env, "batch_size": row.batch, "seed": job.seed, "policy_kwargs": network}
    if job.library == SBX:
        import sbx as library  # only SBX's start-up includes JAX
    if row.agent == "dqn":
        replay = {"buffer_size": REPLAY, "learning_starts": LEARN_FROM, "target_update_interval": TARGET_EVERY}
        # Exploration is at its lowest from the start: while it is high, most steps skip the network.
        return library.DQN("MlpPolicy", train_freq=row.rollout, exploration_initial_eps=0.05, **replay, **shared)
    if row.agent == "ppo":
        return library.PPO("MlpPolicy", n_steps=row.rollout, n_epochs=row.epochs, **shared)
    from sb3_contrib import RecurrentPPO

    network.update(net_arch=[WIDTH], lstm_hidden_size=WIDTH, shared_lstm=True, enable_critic_lstm=False)
    return RecurrentPPO("MlpLstmPolicy", n_steps=row.rollout, n_epochs=row.epochs, **shared)


def maskable(job: Job, timer: Timer) -> Any:
    from sb3_contrib import MaskablePPO

    def learning_rate(_: float) -> float:
        spent = timer.watch.run.seconds if hasattr(timer, "watch") else 0
        return 0.002 * max(1 - spent / job.seconds, 0)

    env = VecNormalize(Batched(Schedules(512, job.seed)), norm_obs=False, gamma=0.995)
    settings = {"n_steps": 16, "batch_size": 512, "n_epochs": 1, "gamma": 0.995, "ent_coef": 0.01}
    network = {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU}
    return MaskablePPO("MlpPolicy", env, learning_rate, policy_kwargs=network, seed=job.seed, **settings)


def from_zoo(job: Job) -> tuple[Any, int]:
    row = job.row
    envs, steps, settings = ZOO[row.agent, row.env]
    has_vector_form = row.env == CARTPOLE and envs > 1
    env = Batched(CartPoles(envs, job.seed)) if has_vector_form else make_vec_env(row.env, envs, job.seed)
    return getattr(stable_baselines3, row.agent.upper())("MlpPolicy", env, seed=job.seed, **settings), steps


def train(job: Job) -> Stopwatch:
    torch.distributions.Distribution.set_default_validate_args(False)  # checks that only cost time
    timer = Timer(job)
    if isinstance(job.row, Speed):
        model, steps = equal_work(job), ENDLESS
    elif job.row.env == SCHEDULING:
        model, steps = maskable(job, timer), MASKABLE_STEPS
    else:
        model, steps = from_zoo(job)
    model.learn(steps, timer, log_interval=None)
    return timer.watch


if __name__ == "__main__":
    serve(train)
