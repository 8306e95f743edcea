"""A compiled simulator as a Gymnasium environment, single or vector.

An observation is a dict of `context`, `action_mask` and, where slots have features, `candidates`.
"""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from allot.envs.interface import Mix, Observation, Spec
from allot.envs.simulated import SimulatedEpisodes, Simulation, any_tickets, draw_tickets
from allot.envs.spaces import MASK

type Draw = Callable[[Any, Any], None]  # (Matplotlib figure, one instance's state)
LARGEST = float(np.finfo(np.float32).max)
METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4, "autoreset_mode": AutoresetMode.NEXT_STEP}


def observation_space(spec: Spec) -> spaces.Dict:
    parts: dict[str, spaces.Space] = {
        "context": spaces.Box(-LARGEST, LARGEST, (spec.context,)),
        MASK: spaces.MultiBinary(spec.slots),
    }
    if spec.features:
        parts["candidates"] = spaces.Box(-LARGEST, LARGEST, (spec.slots, spec.features))
    return spaces.Dict(parts)


def from_dict(observation: dict[str, np.ndarray]) -> Observation:
    """One environment's observation as a batch of one."""
    mask = np.array([observation[MASK]], np.bool_)
    candidates = observation.get("candidates", np.zeros((mask.size, 0)))
    return Observation(np.array([observation["context"]], np.float32), np.array([candidates], np.float32), mask)


class AllotVectorEnv(VectorEnv):
    """Set `mix` at any time: each lane follows it from its next reset."""

    metadata = METADATA

    def __init__(self, simulation: Simulation, mix: Mix, draw: Draw, size: int, render_mode: str | None) -> None:
        self.simulation, self.mix, self._draw = simulation, mix, draw
        self.num_envs, self.render_mode = size, render_mode
        self.single_observation_space = observation_space(simulation.spec)
        self.single_action_space = spaces.Discrete(simulation.spec.slots)
        self.observation_space = batch_space(self.single_observation_space, size)
        self.action_space = batch_space(self.single_action_space, size)
        tickets = draw_tickets(simulation, mix, size, np.random.default_rng(0))
        self.lanes = SimulatedEpisodes(simulation, tickets, simulation.allocate(any_tickets(size)))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.restart(np.arange(self.num_envs), self.np_random)
        return self.look()

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        closed = np.flatnonzero(self.lanes.closing)
        reward, terminated, episodes = self.advance(np.asarray(actions))
        self.restart(closed, self.np_random)
        observation, info = self.look()
        for name in self.simulation.metrics if len(episodes) else ():
            info[name], info[f"_{name}"] = np.zeros(self.num_envs), terminated
            info[name][episodes["lane"]] = episodes[name]
        return observation, reward, terminated, np.zeros(self.num_envs, np.bool_), info

    def restart(self, lanes: np.ndarray, rng: np.random.Generator) -> None:
        if len(lanes):
            self.lanes.restart(lanes, draw_tickets(self.simulation, self.mix, len(lanes), rng))

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if actions.min() < 0 or actions.max() >= self.simulation.spec.slots:
            raise gymnasium.error.InvalidAction(
                f"Actions run from 0 to {self.simulation.spec.slots - 1}; got {actions}."
            )
        closed = self.lanes.closing.copy()
        outcome = self.lanes.make_moves(self.lanes.moves_of(actions))
        return outcome.reward.copy(), self.lanes.closing & ~closed, self.lanes.finished()

    def look(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        self.lanes.look()
        context, candidates, mask = self.lanes.observation
        observation = {"context": context.copy(), MASK: mask.astype(np.int8)}
        if candidates.size:
            observation["candidates"] = np.zeros(candidates.shape, np.float32)
            observation["candidates"][mask] = candidates[mask]
        return observation, {MASK: mask.astype(np.int8)}

    def action_masks(self) -> np.ndarray:
        return self.lanes.observation.mask.copy()

    def render(self) -> Any:
        return tuple(map(self._image, range(self.num_envs))) if self.render_mode else None

    def _image(self, lane: int) -> np.ndarray:
        from matplotlib.backends.backend_agg import FigureCanvasAgg  # slow to import
        from matplotlib.figure import Figure

        canvas = FigureCanvasAgg(Figure((8, 4), layout="constrained"))
        self._draw(canvas.figure, self.lanes.state_of(lane))
        canvas.draw()
        return np.array(canvas.buffer_rgba())[:, :, :3]


class AllotEnv(gymnasium.Env):
    """The last step's info holds the problem's metrics."""

    metadata = METADATA

    def __init__(self, simulation: Simulation, mix: Mix, draw: Draw, render_mode: str | None) -> None:
        self._vector = AllotVectorEnv(simulation, mix, draw, 1, render_mode)
        self.mix, self.render_mode = mix, render_mode
        self.observation_space = self._vector.single_observation_space
        self.action_space = self._vector.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._vector.mix = self.mix
        self._vector.restart(np.arange(1), self.np_random)
        return self._look()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._vector.lanes.closing[0]:
            raise gymnasium.error.ResetNeeded("The episode has ended. Call reset().")
        reward, terminated, episodes = self._vector.advance(np.reshape(action, 1))
        observation, info = self._look()
        if terminated[0]:
            info |= {name: float(episodes[name][0]) for name in self._vector.simulation.metrics}
        return observation, float(reward[0]), bool(terminated[0]), False, info

    def _look(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        observation, info = ({key: lanes[0] for key, lanes in part.items()} for part in self._vector.look())
        return observation, info

    def action_masks(self) -> np.ndarray:
        return self._vector.action_masks()[0]

    def render(self) -> Any:
        return self._vector.render()[0] if self.render_mode else None
