"""An agent learning a problem under a curriculum: everything that decides the next weights."""

from typing import Any, NamedTuple, cast

import numpy as np
from torch import nn

from allot.agents.agent import Agent, GradientAgent
from allot.curricula.curriculum import Curriculum
from allot.envs.interface import Stream, joined
from allot.envs.simulated import SimulatedStream
from allot.errors import UserError
from allot.evaluation.rules import TunedRules, as_tuned, tune_rules
from allot.networks.policy import Policy
from allot.problems.problem import Problem
from allot.problems.protocols import StartsFromRule
from allot.problems.registry import stored_settings
from allot.training.imitation import imitate
from allot.training.ranks import ALONE, Ranks
from allot.training.settings import RunSettings

FEW_STEPS, SMALLEST_SHARE = 1000, 0.001  # callbacks hear of training at least so often


class Iteration(NamedTuple):
    first_step: int
    episodes: np.ndarray  # those that ended
    figures: dict[str, float]  # from the update


class Learner:
    def __init__(
        self, problem: Problem, agent: Agent, curriculum: Curriculum, settings: RunSettings, ranks: Ranks = ALONE
    ) -> None:
        if isinstance(agent, GradientAgent):
            agent.optimiser.average = ranks.average
        elif ranks.size > 1:
            raise UserError("hardware=ddp averages gradients, and this agent has none. Use hardware=cpu.")
        self.ranks = ranks
        self.problem, self.agent, self.curriculum, self.settings = problem, agent, curriculum, settings
        self.envs = self._new_envs()
        self.step = 0
        self.rules: dict[str, Any] = {}  # as tuned for this run
        self.has_imitated = False

    @property
    def progress(self) -> float:
        return min(self.step / self.settings.schedule_steps, 1.0)

    def begin(self) -> None:
        """Before a new run's first step, on every rank: tune the rules, and imitate one if the problem asks for it."""
        self.rules = self.ranks.from_each(None if self.ranks.own else dict(tune_rules(self.problem)))[0]
        if not isinstance(self.problem, StartsFromRule):
            return
        teacher = self.problem.prepare_training(self.rules["parameters"])
        self.envs = self._new_envs()
        if teacher and self.settings.start_from is None and isinstance(self.agent, GradientAgent):
            assert isinstance(self.envs, SimulatedStream)
            imitate(self.agent, self.envs, as_tuned(self.problem, cast(TunedRules, self.rules), teacher))
            self.has_imitated = True

    def _new_envs(self) -> Stream:
        seed = self.ranks.seed(self.settings.seed)
        return self.problem.training_envs(self.agent.settings.envs, seed, self.curriculum.mix)

    def iterate(self) -> Iteration:
        first_step, progress = self.step, self.progress
        self.envs.mix = self.curriculum.mix
        decisions = self.agent.collect(self.envs, progress)
        figures = self.agent.update(progress) | {"learning_rate": self.agent.learning_rate(progress)}
        self.agent.adapt_normaliser()
        episodes = self.envs.finished()
        if self.ranks.size > 1:
            decisions, episodes = self._pool(decisions, episodes)
        self.step += decisions
        self.curriculum.report(episodes, self.step)
        return Iteration(first_step, episodes, figures)

    def advance(self) -> Iteration:
        """One iteration, or several as one where each is so short that Lightning's loop would slow them."""
        settings, iterations = self.settings, [self.iterate()]
        periods = FEW_STEPS, SMALLEST_SHARE, settings.validate_every, settings.checkpoint_every
        due = min((iterations[0].first_step // steps + 1) * steps for steps in map(settings.in_steps, periods))
        while self.step < min(due, settings.steps):
            iterations.append(self.iterate())
        return Iteration(
            iterations[0].first_step, joined([each.episodes for each in iterations]), iterations[-1].figures
        )

    def _pool(self, decisions: int, episodes: np.ndarray) -> tuple[int, np.ndarray]:
        """Every rank keeps the same running statistics, the same clock and, from the same episodes, curriculum."""
        for part in self.agent.parts().values():
            for buffer in part.buffers() if isinstance(part, nn.Module) else ():
                if buffer.is_floating_point():
                    self.ranks.average(buffer)
        counts, ended = zip(*self.ranks.from_each((decisions, episodes)), strict=True)
        return sum(counts), joined(ended)

    def policy(self) -> Policy:
        """The live network, with a memory of its own."""
        problem, source = self.problem, self.problem.source
        return Policy(
            network=self.agent.network,
            env=stored_settings(problem),
            feature_version=problem.feature_version,
            rules=self.rules,
            data_hash=source.data_hash,
            step=self.step,
            exposures=source.exposures,
        )

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("agent", "curriculum", "envs")}
        own, *others = self.ranks.to_leader(parts | {"step": self.step, "rules": self.rules})
        return own | {"other_ranks": others}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if isinstance(self.problem, StartsFromRule):
            self.problem.prepare_training(state["rules"]["parameters"])
        for name in ("agent", "curriculum", "envs"):
            getattr(self, name).load_state_dict(state[name])
        self.step, self.rules = state["step"], state["rules"]
