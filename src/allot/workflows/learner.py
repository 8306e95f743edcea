"""From the settings of a training run to its learner."""

from typing import Any

import torch
from pydantic import Field

from allot.agents.agent import Agent
from allot.curricula.curriculum import Curriculum, Levels
from allot.data.seen import Exposure
from allot.errors import UserError
from allot.evaluation.saved import check_fit, exposures_of
from allot.networks.build import build_network
from allot.networks.network import Scorer
from allot.networks.policy import Policy
from allot.plugins import class_at
from allot.problems.problem import Problem
from allot.problems.registry import changed_keys, make_problem, refuse_idle, require_trainable
from allot.problems.settings import Inherited
from allot.settings import key_of
from allot.training.hardware import move_to_hardware
from allot.training.learner import Learner
from allot.training.ranks import Ranks
from allot.training.settings import RunSettings
from allot.workflows.policies import load_policy

GROUPS = ("network", "agent", "curriculum", "env")


class TrainSettings(RunSettings):
    """All that a run records. Each group's keys are checked by the class that the group names."""

    network: dict[str, Any]
    agent: dict[str, Any]
    curriculum: dict[str, Any]
    env: dict[str, Any]
    overrides: tuple[str, ...] = ()  # what the user typed, as KEY=VALUE
    choices: dict[str, str | None] = Field({})  # the option of each group, such as `ppo`

    @property
    def typed_keys(self) -> set[str]:
        return set(map(key_of, self.overrides))

    def as_config(self) -> dict[str, Any]:
        scalars = self.model_dump(exclude={*GROUPS, "overrides", "choices"}, exclude_unset=True)
        groups = {group: getattr(self, group) for group in GROUPS}
        return scalars | groups | {"overrides": list(self.overrides), "choices": self.choices}


def build_learner(settings: TrainSettings, resumed_with: tuple[Exposure, ...] | None = None, rank: int = 0) -> Learner:
    """Check every setting and read the data, so that a mistake is found before any run exists.

    A resumed run needs no `start_from` policy again. `resumed_with` is what that had seen.
    """
    agent_class, agent_settings = _class_and_settings(settings.agent, "agent", Agent)
    curriculum_class, curriculum_settings = _class_and_settings(settings.curriculum, "curriculum", Curriculum)
    start = None if settings.start_from is None or resumed_with is not None else load_policy(settings.start_from)
    problem = _problem(settings, start, resumed_with or ())
    if "network.candidate_width" in settings.typed_keys and not problem.spec.features:
        raise UserError("network.candidate_width does nothing here: this problem's actions have no features.")

    torch.set_num_threads(1)  # the last bits of the first weights depend on it
    if "_target_" in settings.network:  # the user chose it, so it may be imported; `build_network` trusts no file
        class_at(settings.network["_target_"], Scorer, "network._target_")
    network = build_network(problem.spec, settings.network, settings.seed)
    if start is not None:
        check_fit(start, problem)
        _take_weights(network, start, f"start_from={settings.start_from}")
    ranks = Ranks(rank, settings.hardware.processes)
    move_to_hardware(network, settings.hardware, getattr(agent_settings, "batch", 0), rank)
    levels = Levels(problem.source.levels, problem.source.level, problem.can_randomise)
    curriculum = curriculum_class(curriculum_settings, levels, settings.schedule_steps)
    agent = agent_class(agent_settings, network, ranks.seed(settings.seed))
    learner = Learner(problem, agent, curriculum, settings, ranks)
    learner.policy().encoded()  # it refuses what could not be loaded again
    return learner


def _class_and_settings(given: dict[str, Any], group: str, base: Any) -> tuple[Any, Any]:
    values = dict(given)
    chosen = class_at(values.pop("_target_", None), base, f"{group}._target_")
    return chosen, chosen.Settings.checked(values, group)


def _problem(settings: TrainSettings, start: Policy | None, seen: tuple[Exposure, ...]) -> Problem:
    known: tuple[Exposure, ...] | None = seen
    if start is not None:
        if start.env["name"] != settings.env["name"]:
            raise UserError(f"start_from={settings.start_from} is a policy for env={start.env['name']}.")
        known = exposures_of(start, settings.env.get("data"))
    problem = make_problem(inherited=Inherited(known or ()), **settings.env)
    refuse_idle(problem, changed_keys(problem.settings))
    require_trainable(problem)
    if known is None and problem.source.file is not None:
        problem.notes += (
            "The policy of start_from= does not record what it saw. Make sure that it was not this file.",
        )
    return problem


def _take_weights(network: Scorer, policy: Policy, source: str) -> None:
    if type(policy.network) is not type(network):
        raise UserError(f"{source} has another kind of network: {type(policy.network).__name__}.")
    for key, value in policy.network.settings:
        if getattr(network.settings, key, None) != value:
            raise UserError(f"{source} has another network. Add network.{key}={str(value).replace(', ', ',')}")
    network.load_state_dict(policy.network.state_dict())
