"""Search: play an instance many times in the simulator, and keep the best plan. It serves policies and rules alike.

The first episode is the greedy one. Every later one follows a good earlier plan up to a cut, leaves it there, and
goes on by drawing from its guide's scores, with a pull towards the moves that the earlier plan makes near that step.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numba import njit
from pydantic import Field

from allot.compiling import compiled
from allot.envs.kernels import ILLEGAL
from allot.errors import UserError
from allot.evaluation.guides import Guide
from allot.evaluation.playing import Planner
from allot.problems.problem import Problem
from allot.problems.protocols import PartlyKnown
from allot.problems.simulated import SimulatedProblem

SearchBudget = Annotated[int, Field(ge=1, le=1_000_000, strict=True)]  # the setting `search`
LATEST_CUT, CUT_SPREAD = 0.5, 0.1  # shares of a plan; later moves are drawn anew in any case
SHORT_PLAN = 25  # moves; in longer plans, draws are cooled so that they do not spoil it all
TOLERANCE = 0.3  # of a round's spread in merit: search moves on to a plan so much worse, less so as it nears its end
NEAR = 4  # steps over which the pull fades


class Plans(NamedTuple):
    moves: np.ndarray  # [T, B], ILLEGAL past an episode's end
    merit: np.ndarray  # [B]
    lead: np.ndarray  # [B] of the guide's first choice over its second, as a mean over the steps

    def take(self, lanes: np.ndarray) -> Plans:
        return Plans(*(field.take(lanes, axis=-1) for field in self))

    def replaced(self, other: Plans, lanes: np.ndarray) -> Plans:
        steps = max(len(self.moves), len(other.moves))
        moves = np.where(lanes, _padded(other.moves, steps), _padded(self.moves, steps))
        return Plans(moves, np.where(lanes, other.merit, self.merit), self.lead)


class Detours(NamedTuple):
    """How each lane departs from a plan."""

    plan: np.ndarray  # [T, B]
    cut: np.ndarray  # [B] the step at which it must
    temperature: np.ndarray  # [B] from then on; 0 is greedy


class Search(Planner):
    """Spends `episodes` on each instance that is known in advance, and plays the others greedily."""

    def __init__(self, problem: Problem, guide: Guide, episodes: int) -> None:
        if not isinstance(problem, SimulatedProblem):
            raise _hidden_future(problem)
        self.problem, self.guide, self.episodes = problem, guide, episodes
        self._found: dict[tuple[int, ...], np.ndarray] = {}  # a picture or a log shows the plan that was scored

    def plans(self, tickets: np.ndarray) -> np.ndarray:
        new = tickets[[ticket not in self._found for ticket in tickets.tolist()]]
        if len(new):
            greedy, width = self._greedy(new), math.isqrt(self.episodes)
            self._found.update(zip(new.tolist(), greedy.moves.T, strict=True))
            known = np.flatnonzero(known_in_advance(self.problem, new))
            together = max(self.problem.lanes // width, 1)
            for start in range(0, len(known), together):
                lanes = known[start : start + together]
                best = self._improve(new[lanes], greedy.take(lanes), width)
                self._found.update(zip(new[lanes].tolist(), best.moves.T, strict=True))
        found = [self._found[ticket][:, None] for ticket in tickets.tolist()]
        steps = max(map(len, found))
        return np.hstack([_padded(moves, steps) for moves in found])

    def _greedy(self, tickets: np.ndarray) -> Plans:
        lanes = len(tickets)
        no_detours = Detours(np.full((0, lanes), ILLEGAL), np.zeros(lanes, np.int64), np.zeros(lanes))
        return self._play(tickets, no_detours, np.random.default_rng(0))

    def _improve(self, tickets: np.ndarray, greedy: Plans, width: int) -> Plans:
        """Rounds of `width` episodes for each instance, each from the plan that the round before moved on to."""
        rng, best, current = np.random.default_rng(0), greedy, greedy
        for spent in range(1, self.episodes, width):
            count = min(width, self.episodes - spent)
            owners = np.arange(len(tickets)).repeat(count)
            tried = self._play(tickets[owners], self._detours(current.take(owners), rng), rng)
            merits = tried.merit.reshape(-1, count)
            # An equal merit is mostly the same plan in another order, and leads nowhere new.
            picks = np.where(merits == current.merit[:, None], -np.inf, merits).argmax(1)
            top = tried.take(picks + count * np.arange(len(tickets)))
            tolerance = TOLERANCE * merits.std(1) * (1 - spent / self.episodes)
            best = best.replaced(top, top.merit > best.merit)
            current = current.replaced(top, top.merit >= current.merit - tolerance)
        return best

    def _detours(self, plans: Plans, rng: np.random.Generator) -> Detours:
        """A round's cuts lie close together, so that it needs no guide for the steps before them."""
        lanes, lengths = len(plans.merit), (plans.moves != ILLEGAL).sum(0)
        shares = rng.uniform(0, LATEST_CUT) + rng.uniform(-CUT_SPREAD, CUT_SPREAD, lanes)
        warmth = 2 ** rng.uniform(-1, 1, lanes) * (SHORT_PLAN / lengths).clip(max=1) ** rng.random(lanes)
        cuts = (lengths * shares.clip(min=0)).astype(np.int64)
        return Detours(plans.moves, cuts, self.guide.temperature * warmth * plans.lead.clip(min=1e-9))

    def _play(self, tickets: np.ndarray, detours: Detours, rng: np.random.Generator) -> Plans:
        envs, guide, metric = self.problem.episodes(tickets), self.guide, self.problem.metric
        made = list(detours.plan[: 0 if guide.remembers else detours.cut.min()])
        envs.follow_plans(detours.plan[: len(made)])
        total_lead, choices = np.zeros(envs.size), np.zeros(envs.size)
        while not envs.closing.all():
            moves, leads = _choose(*guide.options(envs), detours, len(made), guide.pull, rng.random(envs.size))
            had_choice = np.isfinite(leads) & ~envs.closing
            total_lead, choices = total_lead + np.where(had_choice, leads, 0), choices + had_choice
            made.append(np.where(envs.closing, ILLEGAL, moves))
            envs.make_moves(moves)
        return Plans(np.array(made), metric.sign * envs.by_lane()[metric.name], total_lead / choices.clip(min=1))


def known_in_advance(problem: Problem, tickets: np.ndarray) -> np.ndarray:
    """Which instances hide nothing at their start, so that search may play them ahead."""
    if isinstance(problem, PartlyKnown):
        return problem.known_in_advance(tickets)
    return np.full(len(tickets), isinstance(problem, SimulatedProblem) and problem.fully_known)


def search_notes(problem: Problem, tickets: np.ndarray, episodes: int) -> list[str]:
    """Refuses where there is nothing that search may look at."""
    known = int(known_in_advance(problem, tickets).sum())
    if not known:
        raise _hidden_future(problem)
    note = f"Search plays {episodes:,} episodes of each of {known:,} instances."
    if known < len(tickets):
        note += f" The other {len(tickets) - known:,} hide their future, and are played without it."
    return [note]


def _hidden_future(problem: Problem) -> UserError:
    return UserError(
        f"search= would see the future, which these instances of env={problem.settings.name} hide from a real planner. "
        "It is for instances that are known in full at their start."
    )


def _padded(moves: np.ndarray, steps: int) -> np.ndarray:
    return np.vstack([moves, np.full((steps - len(moves), moves.shape[1]), ILLEGAL)])


@compiled(nogil=True)
def _choose(
    options: np.ndarray, scores: np.ndarray, detours: Detours, step: int, pull: float, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each lane's move, and the lead of its best option; not finite where it has only one."""
    lanes, slots = options.shape
    moves, leads, cumulative = np.zeros(lanes, np.int64), np.full(lanes, np.inf), np.empty(slots)
    for lane in range(lanes):
        plan, cut, temperature = detours.plan[:, lane], detours.cut[lane], detours.temperature[lane]
        if step < cut:
            moves[lane] = plan[step]
            continue
        first = second = -np.inf
        for slot in range(slots):
            if options[lane, slot] != ILLEGAL:
                second = max(second, min(first, scores[lane, slot]))
                if scores[lane, slot] > first:
                    first, moves[lane] = scores[lane, slot], options[lane, slot]
        leads[lane], total = first - second, 0.0
        for slot in range(slots if temperature else 0):
            move, logit = options[lane, slot], (scores[lane, slot] - first) / temperature
            if move != ILLEGAL and step > cut:
                total += math.exp(logit + pull * _nearness(move, plan[cut:], step - cut))
            elif move != ILLEGAL and move != plan[step]:
                total += math.exp(logit / 2)  # the departure itself is bolder
            cumulative[slot] = total
        if total:
            moves[lane] = options[lane, np.searchsorted(cumulative, draws[lane] * total, side="right")]
    return moves, leads


@njit(inline="always")
def _nearness(move: int, plan: np.ndarray, step: int) -> float:
    """1 if the plan makes the move at this step, and less the further off it does."""
    nearness = 0.0
    for other in range(max(step - NEAR, 0), min(step + NEAR + 1, len(plan))):
        if plan[other] == move:
            nearness = max(nearness, 1 - abs(other - step) / (NEAR + 1))
    return nearness
