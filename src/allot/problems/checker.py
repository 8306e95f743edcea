"""Plays a simulator in search of the usual mistakes. The first one found is raised as a message that names it."""

import hashlib
import math
import time
import traceback
from dataclasses import replace
from typing import NoReturn

import numpy as np

from allot.envs.simulated import SimulatedEpisodes, Simulation, any_tickets, tickets_for
from allot.errors import UserError
from allot.problems.problem import Rule
from allot.problems.simulated import SimulatedProblem

type Trace = list[bytes]  # a digest of all that a batch showed and paid, for each step


class OutOfTime(Exception):
    pass


class Checker:
    def __init__(self, problem: SimulatedProblem, most_steps: int) -> None:
        self.problem, self.most_steps = problem, most_steps
        self.steps = 0
        self._deadline = math.inf
        self._where = ""

    def check_uncompiled(self, seconds: float) -> bool:
        """This comes first: compiled, a wrong index overwrites memory in silence. Says whether the time sufficed."""
        simulation = replace(self.problem.simulation, compiled=False)
        self._deadline = time.monotonic() + seconds
        try:
            for rule in (None, *self.problem.rules):
                for ticket in self._tickets(1):
                    self._where = f"In reset or observe, on {self._name(ticket)}"
                    # An instance has only the room that it would be given alone.
                    self._play(SimulatedEpisodes(simulation, np.array([ticket])), rule)
        except OutOfTime:
            return False
        except (IndexError, ValueError) as error:
            kind = "an index is out of range" if isinstance(error, IndexError) else "a size or value is wrong"
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
            lines = "".join(traceback.format_list(frames[-3:]))
            raise UserError(f"{self._where}: {kind}.\n{lines}{type(error).__name__}: {error}") from None
        finally:
            self._deadline = math.inf
        return True

    def check_compiled(self, instances: int) -> int:
        """Returns the number of episodes played."""
        simulation, tickets = self.problem.simulation, self._tickets(instances)
        for rule in (None, *self.problem.rules):
            used = _roomy(simulation, tickets)
            expected = self._play(used, rule)
            self._compare(
                expected,
                self._play(_roomy(simulation, tickets), rule),
                "is not deterministic: the same instances and moves went differently",
                "Draw chance only from the kernel's `rng`, and write nothing into `world`.",
            )
            # Every lane first meets another instance, which leaves other things behind than its own would.
            self._play(_restarted(used, tickets[::-1]), rule)
            self._compare(
                expected,
                self._play(_restarted(used, tickets), rule),
                "leaks state across a reset: after another episode, the same instances went differently",
                "`reset` must set all of the state that is read, and `observe` every feature.",
            )
        return 4 * len(tickets) * (1 + len(self.problem.rules))

    def _tickets(self, count: int) -> np.ndarray:
        """The first training instances of each level, also randomised if they can be, and some that are judged."""
        levels = enumerate(self.problem.simulation.training_keys)
        plain = np.concatenate([tickets_for(keys[:count], level) for level, keys in levels])
        randomised = plain[: len(plain) * self.problem.can_randomise].copy()
        randomised["randomised"] = True
        return np.concatenate([self.problem.source.unseen.tickets[:count], plain, randomised], dtype=plain.dtype)

    def _play(self, envs: SimulatedEpisodes, rule: Rule | None) -> Trace:
        """Play to the end, by a rule or by random legal moves."""
        rng, trace = np.random.default_rng(0), []
        parameters = np.array(_some_parameters(rule) if rule else (), np.float64)
        player = f"the rule {rule.name}" if rule else "random moves"

        def require(holds: np.ndarray | np.bool_, complaint: str) -> None:
            if not holds.all():
                self._refuse(envs.batch.tickets[holds.argmin()], f"at step {step} under {player}", complaint)

        for step in range(self.most_steps):
            if time.monotonic() > self._deadline:
                raise OutOfTime
            self._where = f"On {self._name(envs.batch.tickets[0])}, at step {step} under {player}"
            (context, candidates, mask), closed = envs.observation, envs.closing.copy()
            require(mask.any(1), "`observe` offers no legal action, though the episode is not over")
            feature = _first_not_finite(context, envs.spec.context_names)
            require(np.isfinite(context).all(1), f"context feature {feature} is not finite")
            if not np.isfinite(rows := candidates[mask]).all():
                finite = (np.isfinite(candidates).all(2) | ~mask).all(1)
                require(finite, f"candidate feature {_first_not_finite(rows, envs.spec.feature_names)} is not finite")
            seen = context[~closed].tobytes() + mask.tobytes() + candidates[mask & ~closed[:, None]].tobytes()

            if rule is None:
                moves = envs.moves_of((rng.random(mask.shape) + mask).argmax(1))
            else:
                moves = envs.rule_moves(rule.kind, parameters)
                offered = ((envs.batch.moves == moves[:, None]) & mask).any(1)
                legal = (moves >= 0 if self.problem.shortlists else offered) | closed
                require(
                    legal, f"the rule chose an illegal move, {moves[legal.argmin()]}, which `observe` did not offer"
                )
            outcome = envs.make_moves(moves)
            self.steps += envs.size
            require(np.isfinite(outcome.reward), "the reward is not finite")
            require(np.isfinite(outcome.shaped_reward), "`potential` or `luck` is not finite")
            trace.append(hashlib.sha256(seen + outcome.reward.tobytes() + outcome.shaped_reward.tobytes()).digest())
            if envs.closing.all():
                break
            envs.look()

        require(envs.closing, "the episode never ends. If it is only long, raise most_steps")
        scores = envs.batch.lanes["score"]
        within = (scores >= 0) & (scores <= 1)
        require(within, f"`report` gave the score {scores[within.argmin()]:.4g}, outside 0 to 1")
        if (name := self.problem.metric.name) in envs.simulation.metrics:
            require(np.isfinite(envs.batch.metrics[:, envs.simulation.metrics.index(name)]), f"{name} is not finite")
        return [*trace, scores.tobytes() + envs.batch.metrics.tobytes()]

    def _compare(self, expected: Trace, found: Trace, complaint: str, advice: str) -> None:
        if found != expected:
            step = next(step for step, pair in enumerate(zip(expected, found, strict=False)) if pair[0] != pair[1])
            raise UserError(f"env={self.problem.settings.name} {complaint} from step {step}. {advice}")

    def _refuse(self, ticket: np.record, when: str, complaint: str) -> NoReturn:
        raise UserError(f"On {self._name(ticket)}, {when}: {complaint}.")

    def _name(self, ticket: np.record) -> str:
        return f"instance {ticket['key']} of level {self.problem.source.levels[ticket['level']]}"


def _roomy(simulation: Simulation, tickets: np.ndarray) -> SimulatedEpisodes:
    """Lanes as in training, with room for any instance."""
    return SimulatedEpisodes(simulation, tickets, simulation.allocate(any_tickets(len(tickets))))


def _restarted(envs: SimulatedEpisodes, tickets: np.ndarray) -> SimulatedEpisodes:
    envs.restart(np.arange(envs.size), tickets.copy())
    envs.look()
    return envs


def _some_parameters(rule: Rule) -> tuple[float, ...]:
    """Those that a problem would fit are zero: fitting plays the simulator, which is not yet to be trusted."""
    row = tuple(axis[len(axis) // 2] for axis in rule.axes or rule.bounds) or rule.grid[0]
    return (*row, *[0.0] * (len(rule.parameter_names) - len(row)))


def _first_not_finite(rows: np.ndarray, names: tuple[str, ...]) -> str:
    index = int(np.isfinite(rows).all(0).argmin()) if rows.size else 0
    return names[index] if names else str(index)
