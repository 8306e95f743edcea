"""The learner for moves that pay off later: Allot's DQN and replay, fed by a live service."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from allot.agents.dqn import DQN, DQNSettings
from allot.agents.sampling import sample_actions
from allot.envs.interface import Outcome
from allot.errors import NotFiniteError, UserError
from allot.networks.build import build_network
from allot.networks.network import Network, Scorer
from allot.networks.policy import Policy, weights_of
from allot.online.declarations import Panel, TunerSettings, is_same
from allot.surrogate.grid import Positions

NETWORK = {
    "hidden": [32, 32], "candidate_width": 1, "activation": "relu", "layer_norm": False,
    "gru": 0, "conv": 0, "separate_value": False, "normalise": True,
}  # fmt: skip
# The tuner explores by itself, and counts its own schedule.
PLAIN_DQN = {
    "envs": 1, "rollout": 1, "updates": 1, "learn_from": 0, "n_step": 3, "double": True, "target_rate": 0.05,
    "epsilon": 0, "repeat": 0, "temperature": 0, "munchausen": 0.5, "huber": 5, "dueling": "mean",
    "reward_scale": 1,
    "sequence": None, "burn_in": None, "learning_rate_decay": 0, "max_gradient_norm": 1,
}  # fmt: skip


class Step(NamedTuple):
    signals: list[float]
    positions: Positions
    slot: int
    reward: float
    next_signals: list[float]
    next_positions: Positions


class DQNLearner:
    def __init__(self, panel: Panel, settings: TunerSettings, network: Scorer) -> None:
        self.panel, self.settings = panel, settings
        own = settings.model_dump(include={"replay", "batch", "learning_rate", "discount"})
        self.agent = DQN(DQNSettings.checked(PLAIN_DQN | own), network, settings.seed)
        self.units: tuple[float, float] | None = None  # the rewards' level in the first round, and their spread
        self.updates = 0

    def learn(self, steps: Sequence[Step], pause: Callable[[], bool]) -> Policy | None:
        """Remember the steps and train one round. `pause` is called between updates, and returns true to break off."""
        if steps:
            self._remember(steps)
        agent, done = self.agent, 0
        before = copy.deepcopy(
            {name: part.state_dict() for name, part in agent.parts().items() if name != "experience"}
        )
        try:
            # The rate falls to zero within each round, so that the policy handed on is a settled one.
            while done < self.settings.updates and agent.can_learn() and not pause():
                agent.train_on_batch(self.settings.learning_rate * (1 - done / self.settings.updates), temperature=0.0)
                done, self.updates = done + 1, self.updates + 1
            if not agent.optimiser.weights.isfinite().all():
                raise NotFiniteError("weights")
        except NotFiniteError:
            for name, state in before.items():
                agent.parts()[name].load_state_dict(state)
            raise
        return self.policy() if done == self.settings.updates else None

    def policy(self) -> Policy:
        """A frozen copy, so that acting never waits for training."""
        network = self.agent.network
        return Policy(network, self.panel.declared(), 1).with_weights(weights_of(network))

    def _remember(self, steps: Sequence[Step]) -> None:
        experience, contexts = self.agent.experience, []
        level, spread = self._units_for(np.array([step.reward for step in steps]))
        no, no_memory = np.zeros(1, np.bool_), np.zeros((1, 0), np.float32)
        for step in steps:
            seen = self.panel.observation(step.signals, step.positions)
            if (
                not np.array_equal(seen.context, experience.context[experience.time % experience.length])
                or not experience.time
            ):
                # The service moved on unseen, as after an outside time limit.
                if experience.time:
                    experience.record(np.zeros(1, np.int64), ~no, Outcome(no, no, no))
                experience.observe(seen, ~no, no_memory)
            reward = np.array([(step.reward - level) / spread])
            experience.record(np.array([step.slot]), no, Outcome(reward, reward, no))
            experience.observe(self.panel.observation(step.next_signals, step.next_positions), no, no_memory)
            contexts.append(seen.context[0])
        if (normaliser := self.agent.network.normaliser) is not None:
            normaliser.observe(torch.from_numpy(np.array(contexts)))
            normaliser.variance.clamp_(min=0.01)  # a knob that has not moved yet must not look huge when it does

    def _units_for(self, rewards: np.ndarray) -> tuple[float, float]:
        """When rewards outgrow their unit, as after an idle start, the unit grows and the replay shrinks to match."""
        level, unit = self.units or (float(rewards.mean()), 0.0)
        spread = float(max(np.sqrt(np.square(rewards - level).mean()), 0.1 * abs(level), 1e-30))
        if spread > 4 * unit:
            self.agent.experience.reward *= unit / spread
            unit = spread
        self.units = level, unit
        return self.units

    def state_dict(self) -> dict[str, Any]:
        return {"agent": self.agent.state_dict(), "units": self.units, "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.agent.load_state_dict(state["agent"])
        self.units, self.updates = state["units"], state["updates"]


def check_policy(policy: Policy | None, panel: Panel) -> None:
    if policy is None:
        return
    network = policy.network
    if not isinstance(network, Network) or network.memory_width:
        raise UserError("start_from needs a network with no GRU: a trial would break its memory into pieces.")
    trained = {"knobs": policy.env.get("knobs"), "signals": list(network.spec.signals)}
    for name, declared in panel.declared().items():
        if not is_same(trained[name], declared):
            raise UserError(f"start_from was trained with {name} {trained[name]}, and this tuner declares {declared}.")


def warm_up(panel: Panel) -> None:
    """Compile and import now what would otherwise hold the interpreter in the middle of the service's work."""
    learner = DQNLearner(panel, TunerSettings(updates=1, replay=8), build_network(panel.spec, NETWORK))
    signals = [0.0] * len(panel.signals)
    policy = learner.learn([Step(signals, panel.defaults, 0, 0.0, signals, panel.defaults)] * 5, bool)
    assert policy is not None
    observation = panel.observation(signals, panel.defaults)
    policy.act(observation)
    sample_actions(np.zeros(observation.mask.shape, np.float32), observation.mask, 0.0, 1.0, np.zeros((1, 2)))
