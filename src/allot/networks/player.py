"""A saved policy at the controls of one Gymnasium environment."""

from typing import Any

import gymnasium

from allot.envs.interface import Observation
from allot.envs.spaces import MaskInInfo, Translator
from allot.envs.to_gymnasium import AllotEnv, from_dict
from allot.errors import UserError
from allot.networks.policy import Policy


class Player:
    """Flattens observations, finds the mask and keeps a recurrent policy's memory."""

    def __init__(self, policy: Policy, env: gymnasium.Env) -> None:
        self.policy, self._masks = policy, MaskInInfo(env)
        # A policy trained on one of Allot's problems reads candidates; one trained through `env=gym` does not.
        self._native = isinstance(env.unwrapped, AllotEnv) and "id" not in policy.env
        self._translator = Translator(env.observation_space, env.action_space, policy.env.get("keep"))
        if not self._native and not policy.network.spec.accepts(self._translator.spec):
            raise UserError(f"The policy takes {policy.network.spec}; this environment gives {self._translator.spec}.")

    def act(self, observation: Any, info: dict[str, Any], first: bool) -> Any:
        """The action for what `reset` or `step` returned. `first` is true for the one from `reset`."""
        if self._native:
            seen = from_dict(observation)
        else:
            info = self._masks.with_mask(info)
            seen = Observation.zeros(self._translator.spec, 1)
            seen.context[0], seen.mask[0] = (
                self._translator.context(observation),
                self._translator.mask(observation, info),
            )
        return self._translator.actions[self.policy.act(seen, first)[0]]
