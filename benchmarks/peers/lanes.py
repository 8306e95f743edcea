"""The fastest form of each environment, for peers that want a lane restarted in the step that ends it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.spaces import Box

from benchmarks.peers.rows import CARTPOLE, SCHEDULING


class CartPoles:
    """Gymnasium's own NumPy vector form, which Allot uses too."""

    def __init__(self, size: int, seed: int) -> None:
        self.vector: Any = CartPoleVectorEnv(size, gymnasium.spec(CARTPOLE).max_episode_steps)
        self.observation_space = self.vector.single_observation_space
        self.vector.reset(seed=seed)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rewards, endings and time limits."""
        return self.vector.step(actions)[1:4]

    def restart(self, lanes: np.ndarray) -> None:
        vector = self.vector
        vector.state[:, lanes] = vector.np_random.uniform(vector.low, vector.high, (4, len(lanes)))
        vector.steps[lanes], vector.prev_done[lanes] = 0, False

    def look(self) -> np.ndarray:
        return self.vector.state.T.astype(np.float32)


class Schedules:
    """Allot's compiled simulator, with each observation as one flat row."""

    def __init__(self, size: int, seed: int) -> None:
        self.vector: Any = gymnasium.make_vec(f"allot:{SCHEDULING}", size)
        self.vector.reset(seed=seed)
        self.observation_space = Box(-np.inf, np.inf, self.look().shape[1:])

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        reward, terminated, _ = self.vector.advance(actions)
        return reward, terminated, np.zeros_like(terminated)

    def restart(self, lanes: np.ndarray) -> None:
        self.vector.restart(lanes, self.vector.np_random)

    def look(self) -> np.ndarray:
        self.vector.lanes.look()
        return flat(self.vector.lanes.observation)


def flat(observation: Any) -> np.ndarray:
    context, candidates, mask = observation
    if not candidates.size:
        return context
    rows = np.zeros_like(candidates)
    rows[mask] = candidates[mask]
    return np.concatenate([context, rows.reshape(len(rows), -1), mask], 1, dtype=np.float32)
