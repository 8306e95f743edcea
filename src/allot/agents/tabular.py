"""Tabular Q-learning, masked and batched."""

import numpy as np
from pydantic import Field

from allot.agents.agent import Agent, AgentSettings
from allot.agents.experience import pick
from allot.agents.sampling import sample_actions
from allot.agents.schedule import Chance
from allot.compiling import compiled
from allot.errors import UserError
from allot.networks.network import Scorer
from allot.networks.table import QTable


class TabularSettings(AgentSettings):
    learning_rate: float = Field(gt=0, le=1)
    epsilon: Chance


class Tabular(Agent):
    Settings = TabularSettings
    settings: TabularSettings
    network: QTable

    def __init__(self, settings: TabularSettings, network: Scorer, seed: int) -> None:
        if not isinstance(network, QTable) or network.device.type != "cpu":
            raise UserError("agent=tabular needs network=table, on the CPU.")
        super().__init__(settings, network, seed)

    def choose(self, scores: np.ndarray, mask: np.ndarray, progress: float) -> np.ndarray:
        # A temperature this near zero is greedy, with ties broken at random.
        return sample_actions(scores, mask, 1e-12, self.settings.epsilon.at(progress), self.rng.random((len(mask), 2)))

    def update(self, progress: float) -> dict[str, float]:
        experience, table, cells = self.experience, self.network, self.last_rollout()
        observed = np.vstack([cells, experience.cells(np.array([[experience.time]]), np.arange(experience.lanes))])
        keys = table.keys(self.tensor(pick(experience.context, observed.ravel()))).numpy().reshape(observed.shape)
        steps = (
            pick(array, cells)
            for array in (experience.action, experience.reward, experience.terminated, experience.closing)
        )
        mask, rate = pick(experience.mask, observed), self.learning_rate(progress)
        error = q_learning(table.q.numpy(), keys, mask, *steps, rate, self.settings.discount)
        table.seen.numpy()[keys] = True
        seen = int(np.count_nonzero(table.seen.numpy()))
        return {"td_error": error, "states_seen": seen, "epsilon": self.settings.epsilon.at(progress)}


@compiled(nogil=True)
def q_learning(
    q: np.ndarray,
    keys: np.ndarray,
    mask: np.ndarray,
    action: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    closing: np.ndarray,
    step_size: float,
    discount: float,
) -> float:
    """Q(s, a) += α (r + γ max_legal Q(s', ·) − Q(s, a)), in place. Returns the mean absolute error.

    `keys` and `mask` have T + 1 steps, the rest [T, B]. Steps are applied one by one, so that lanes in one state
    do not overwrite each other, and latest first, so that a reward reaches back along the rollout at once.
    """
    total, count = 0.0, 0
    for time in range(len(action) - 1, -1, -1):
        for lane in range(action.shape[1]):
            if closing[time, lane]:
                continue
            ahead = -np.inf
            for slot in range(q.shape[1]):
                if mask[time + 1, lane, slot]:
                    ahead = max(ahead, q[keys[time + 1, lane], slot])
            target = reward[time, lane] + (0.0 if terminated[time, lane] else discount * ahead)
            error = target - q[keys[time, lane], action[time, lane]]
            q[keys[time, lane], action[time, lane]] += step_size * error
            total, count = total + abs(error), count + 1
    return total / max(count, 1)
