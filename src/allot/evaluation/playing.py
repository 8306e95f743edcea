"""Playing instances to their end, by a policy, a rule or a search."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from allot.envs.interface import Episodes
from allot.envs.simulated import SimulatedEpisodes
from allot.problems.problem import Parameters, Problem
from allot.problems.protocols import Decide


class RuleActor(NamedTuple):
    """A rule with values for its parameters."""

    kind: int
    parameters: Parameters = ()


class Planner(ABC):
    """Works out whole episodes ahead, where a policy decides step by step."""

    @abstractmethod
    def plans(self, tickets: np.ndarray) -> np.ndarray:
        """The moves [T, B] of each instance. Those past an episode's end are ignored."""


Actor = Decide | RuleActor | Planner


def play(problem: Problem, actor: Actor, tickets: np.ndarray) -> np.ndarray:
    """The finished episodes, in the order of the tickets."""
    batches = problem.batches(tickets)
    episodes = np.concatenate([play_batch(problem, actor, tickets[batch]).by_lane() for batch in batches])
    return episodes[np.concatenate(batches).argsort()]


def play_batch(problem: Problem, actor: Actor, tickets: np.ndarray) -> Episodes:
    envs = problem.episodes(tickets, for_rule=isinstance(actor, RuleActor))
    try:
        if isinstance(actor, RuleActor):
            envs.follow_rule(*actor)
        elif isinstance(actor, Planner):
            assert isinstance(envs, SimulatedEpisodes)
            envs.follow_plans(actor.plans(tickets))
        else:
            while not envs.closing.all():
                envs.step(actor(envs.observation, envs.first))
    finally:
        envs.close()
    return envs


def play_simulated(problem: Problem, actor: Actor, tickets: np.ndarray) -> SimulatedEpisodes:
    """One batch of a simulated problem, whose final states can be looked at."""
    envs = play_batch(problem, actor, tickets)
    assert isinstance(envs, SimulatedEpisodes)
    return envs


def next_moves(actor: Actor, envs: SimulatedEpisodes) -> np.ndarray:
    """What a policy or a rule would do now in each lane."""
    if isinstance(actor, RuleActor):
        return envs.rule_moves(actor.kind, np.array(actor.parameters, np.float64))
    assert not isinstance(actor, Planner)
    return envs.moves_of(actor(envs.observation, envs.first))
