"""Translating a Gymnasium environment's observations, masks and actions to Allot's interface."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from allot.envs.interface import Spec
from allot.errors import UserError

MASK = "action_mask"
MOST_ACTIONS = 65_536
MOST_OBSERVED = 2**22  # numbers in one observation


class MaskInInfo(gymnasium.Wrapper):
    """Puts the mask into the info as an array, the one form that vector environments pass along."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._action_masks = env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        return observation, self.with_mask(info)

    def step(self, action: Any) -> Any:
        *step, info = self.env.step(action)
        return *step, self.with_mask(info)

    def with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        """The rest of the info is dropped: merging it across lanes can cost more than the step."""
        mask = self._action_masks() if self._action_masks else info.get(MASK)
        return {} if mask is None else {MASK: np.asarray(mask, np.bool_)}


class Translator:
    """Slots number the actions; for several discrete choices at once, every combination has a slot."""

    def __init__(
        self, observation_space: spaces.Space, action_space: spaces.Space, keep: list[int] | None = None
    ) -> None:
        """`keep` picks the entries of a flattened observation that the policy may see."""
        self._keep = slice(None) if keep is None else keep
        self._keys: list[str] | None = None  # those beside a mask in a Dict observation
        self._space = observation_space
        if isinstance(observation_space, spaces.Dict) and MASK in observation_space.spaces:
            self._keys = [key for key in observation_space if key != MASK]
            parts = self._without_mask(observation_space)
            self._space = spaces.Dict(parts) if isinstance(parts, dict) else parts
        if not self._space.is_np_flattenable or not 0 < spaces.flatdim(self._space) <= MOST_OBSERVED:
            raise UserError(
                f"The observation space {observation_space} does not flatten to 1 to {MOST_OBSERVED:,} numbers."
            )
        self._read_actions(action_space)

        space, self._channels_first = self._space, False
        image, peak = None, 1.0
        size = int(spaces.flatdim(space))
        if keep is not None and max(keep) >= size:
            raise UserError(f"env.keep={keep}: the observation's entries run from 0 to {size - 1}.")
        if isinstance(space, spaces.Box) and len(space.shape) in (2, 3) and keep is None:
            self._channels_first = len(space.shape) == 3 and space.shape[0] < space.shape[2]
            height, width, channels = (
                (*space.shape[1:], space.shape[0]) if self._channels_first else (*space.shape, 1)[:3]
            )
            image = (height, width, channels)
            peak = 255.0 if space.dtype == np.uint8 and space.high.max() == 255 else 1.0
        is_bytes = isinstance(space, spaces.Discrete | spaces.MultiDiscrete) or space.dtype in (np.uint8, np.bool_)
        sizes = [] if keep else _bucket_sizes(space)
        buckets = tuple((f"part {index}", tuple(map(str, range(count)))) for index, count in enumerate(sizes))
        self.spec = Spec(size if keep is None else len(keep), len(self.actions), 0, is_bytes, image, peak, buckets)

    def _read_actions(self, space: spaces.Space) -> None:
        sizes: Any
        start: Any
        if isinstance(space, spaces.Discrete):
            sizes, start = space.n, space.start
        elif isinstance(space, spaces.MultiDiscrete):
            sizes, start = space.nvec, space.start
        elif isinstance(space, spaces.MultiBinary):
            sizes, start = np.full(space.shape, 2), np.int64(0)
        else:
            raise UserError(f"The action space {space} is not supported: use Discrete, MultiDiscrete or MultiBinary.")
        sizes = np.ravel(sizes)
        if math.prod(sizes.tolist()) > MOST_ACTIONS:
            raise UserError(f"The action space {space} has more than {MOST_ACTIONS:,} combinations.")
        choices = np.indices(sizes).reshape(len(sizes), -1).T  # [K, choices at once]
        self.actions = (choices.reshape(-1, *space.shape or ()) + start).astype(space.dtype)
        self._mask_columns = choices + sizes.cumsum() - sizes  # the choices' masks come one after another

    def _without_mask(self, observation: Any) -> Any:
        if self._keys is None:
            return observation
        return observation[self._keys[0]] if len(self._keys) == 1 else {key: observation[key] for key in self._keys}

    def contexts(self, observations: Any, size: int) -> np.ndarray:
        """A vector environment's observations as [B, C]."""
        observations = self._without_mask(observations)
        if isinstance(self._space, spaces.Box):
            flat = (np.moveaxis(observations, 1, -1) if self._channels_first else observations).reshape(size, -1)
        elif isinstance(self._space, spaces.Discrete):
            flat = np.arange(self._space.n) == observations[:, None] - self._space.start
        else:
            lanes = iterate(batch_space(self._space, size), observations)
            flat = np.array([spaces.flatten(self._space, observation) for observation in lanes])
        return flat[:, self._keep]

    def context(self, observation: Any) -> np.ndarray:
        observation = self._without_mask(observation)
        if self._channels_first:
            return np.moveaxis(observation, 0, -1).ravel()
        return np.asarray(spaces.flatten(self._space, observation))[self._keep]

    def mask(self, observation: Any, info: dict[str, Any]) -> Any:
        """The legal slots of one environment or of a vector of them. With no mask, all are."""
        given = observation[MASK] if self._keys is not None else info.get(MASK)
        if given is None:
            return True
        given, needed = np.asarray(given, np.bool_), self._mask_columns.max() + 1
        if given.shape[-1:] != (needed,):
            raise UserError(f"The environment's action mask has shape {given.shape}; it needs {needed} entries.")
        mask = given[..., self._mask_columns].all(-1)
        return mask | ~info[f"_{MASK}"][:, None] if f"_{MASK}" in info else mask  # a lane may have given none


def _bucket_sizes(space: spaces.Space) -> list[int]:
    """The sizes of the one-hot groups that the space flattens to; none unless all its parts are discrete."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().tolist()
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = [_bucket_sizes(part) for part in (space.values() if isinstance(space, spaces.Dict) else space)]
        return [size for part in parts for size in part] if all(parts) else []
    return []
