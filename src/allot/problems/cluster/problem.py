"""A cluster's queue as a problem: its workload, simulator and rules put together."""

import copy
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from allot.data.seen import DataFile
from allot.data.settings import JobLogSettings
from allot.envs.interface import Mix
from allot.envs.simulated import ANY_LEVEL, SimulatedEpisodes, SimulatedStream
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.problems.cluster import features, rules, simulator, splitting, state
from allot.problems.cluster.formulas import in_plain_words
from allot.problems.cluster.instances import MOST_LEFT_QUEUED
from allot.problems.cluster.measures import METRICS
from allot.problems.cluster.prices import prices_for
from allot.problems.cluster.settings import ClusterSettings, Guide
from allot.problems.cluster.slurm.machine import Machine
from allot.problems.cluster.state import DAY, HOUR, LOG_ROW, PRICES, WEEK, WINDOW_ROW, State, World, allocate
from allot.problems.guards import guards_of, today_of
from allot.problems.problem import Rule
from allot.problems.protocols import Contender, Deployment, Findings, Parts, Row, RuleToDeploy
from allot.problems.simulated import SimulatedProblem
from allot.problems.source import generated

if TYPE_CHECKING:
    from allot.problems.cluster.replay import Replay

GENERATED_CAPACITY, GENERATED_RUN, GENERATED_TUNING = 64, 3600.0, 64
USUAL_SLOWDOWN = 100.0  # that one decision can cause; agents see rewards in this unit, or in mean run times
MOST_JOBS_AT_ONCE = 2**20  # over all lanes, when scoring
LEAST_WAITING = 0.001  # of a log's jobs; fewer are only quirks of its clock
FEWEST_JOBS = 20  # in each part of a log
MANY_RESERVATIONS = 25  # a replay's time grows with their square
UNFITTED_GUIDE = Guide(hours=1, wide_factor=1, width_weight=0, share_weight=0, due_hours=DAY / HOUR)


class Cluster(SimulatedProblem):
    Settings = ClusterSettings
    metrics = tuple(metric.name for metric in METRICS)
    simulator = Simulator(
        simulator.reset, features.observe, simulator.step, simulator.report, rules.rule, simulator.potential
    )
    rules = rules.RULES
    today = "fcfs"
    deploys_as = "slurm"
    can_randomise = shortlists = True
    plan_columns = ("job_id", "submit", "start", "wait", "size")
    settings: ClusterSettings

    def __init__(self, settings: ClusterSettings) -> None:
        self.lanes = min(self.lanes, MOST_JOBS_AT_ONCE // settings.episode_jobs)
        self.metric = next(metric for metric in METRICS if metric.name == settings.objective)
        self.reported = tuple(metric for metric in METRICS if metric != self.metric)
        self.log: Replay | None = None
        if settings.data is None:
            source = generated(settings, tuple(settings.levels), settings.level or "medium")
            source = replace(source, tuning=source.tuning[:GENERATED_TUNING])
            capacities, origin, mean_run = [settings.capacity or GENERATED_CAPACITY], 0.0, GENERATED_RUN
            tables = np.zeros(0, LOG_ROW), np.zeros(0, WINDOW_ROW)
            for_logs = [*JobLogSettings.model_fields, "unit", "test_jobs"]
            self.idle_settings = dict.fromkeys(for_logs, "a log, given as env.data=FILE")
            self.notes = (f"Each instance has {settings.episode_jobs:,} jobs, on a pool of {capacities[0]:,} units.",)
        else:
            from allot.problems.cluster.replay import read_log  # only logs pay for importing pandas

            file = DataFile.at(settings.data)
            self.log = log = read_log(file.path, settings)
            source = splitting.source_of(log, file, settings)
            capacities, origin, mean_run = list(log.capacities.values()), log.origin, float(log.jobs.run.mean())
            tables = log.rows, splitting.window_rows(source)
            self.notes = tuple(log.notes)
        if settings.slurm_conf is not None:
            self.rules, self.today = (rules.as_configured(settings.slurm_conf), *self.rules), "slurm_conf"
            self.notes += settings.slurm_conf.notes

        by_slowdown = settings.objective == "bounded_slowdown"
        self.world = World(
            capacities=np.array(capacities),
            reservations=settings.reservations if settings.backfill else 0,
            max_wait=settings.max_wait or math.inf,
            usage_half_life=settings.slurm_conf.half_life_hours * HOUR if settings.slurm_conf else WEEK,
            by_slowdown=by_slowdown,
            in_training=False,
            prices=np.zeros(1, PRICES),
            guide=np.zeros(len(rules.FITTED_FORMULA.parameter_names) if settings.guided else 0),
            episode_jobs=settings.episode_jobs,
            origin=origin,
            loads=np.array(list(settings.levels.values())),
            log=tables[0],
            windows=tables[1],
        )
        self._follow(settings.guide or UNFITTED_GUIDE)
        self.reward_unit = (USUAL_SLOWDOWN if by_slowdown else 10 * mean_run) / settings.episode_jobs
        spec = features.spec_for(self.world.capacities.max(), settings.guided)
        super().__init__(settings, spec, self.world, self._allocate, source=source)
        self.simulation = replace(self.simulation, state_version=state.VERSION)
        if self._todays_rule.bounds or len(self._todays_rule.grid) > 1:
            fixed = ", ".join(rule.name for rule in self.rules if not rule.parameter_names)
            raise UserError(
                f"env.today={settings.today} has yet to be tuned. Name one of {fixed}, or give env.slurm_conf."
            )

    @property
    def _todays_rule(self) -> Rule:
        return next(rule for rule in self.rules if rule.name == today_of(self))

    def _follow(self, guide: Guide) -> None:
        *formula, due_hours = guide.model_dump().values()
        self.world.guide[:] = formula[: len(self.world.guide)]
        self.world.prices["due_after"] = due_hours * HOUR

    def _played_as_today(self, tickets: np.ndarray) -> SimulatedEpisodes:
        played = self.episodes(tickets)
        played.follow_rule(self._todays_rule.kind, self._todays_rule.grid[0])
        return played

    @cached_property
    def _windows(self) -> np.ndarray:
        """With the jobs left over from before each. That takes a replay of the whole log, which a plan can spare."""
        jobs = self._played_as_today(self.source.planned).state_of(0).jobs
        self.world.log["start_today"][jobs["row"]] = jobs["start"]
        splitting.note_left_over(self.world.windows, self.world.log)
        return self.world.windows

    def _allocate(self, tickets: np.ndarray) -> State:
        from_file = tickets["key"][tickets["level"] == len(self.world.loads)]
        jobs = self.settings.episode_jobs if len(from_file) < len(tickets) else 1
        if self.log is None:
            return allocate(len(tickets), jobs, self.world)
        in_training = self.source.training_keys[-1] or self.source.unseen.tickets["key"]
        keys = in_training if ANY_LEVEL in tickets["level"] else from_file
        windows = (self._windows if self.world.windows["first_job"][keys].any() else self.world.windows)[keys]
        most_in_training = MOST_LEFT_QUEUED + self.world.capacities.sum()
        left_over = np.where(
            windows["for_training"], windows["left_over"].clip(max=most_in_training), windows["left_over"]
        )
        users = self.world.log["user"].max() + 1
        return allocate(len(tickets), (windows["jobs"] + left_over).max(initial=jobs), self.world, users)

    def training_envs(self, size: int, seed: int, mix: Mix) -> SimulatedStream:
        return SimulatedStream(replace(self.simulation, world=self.world._replace(in_training=True)), size, seed, mix)

    def prepare_training(self, parameters: Mapping[str, Mapping[str, float]]) -> str | None:
        """Put the guards into the reward, and the fitted formula's choice before the policy."""
        played = self._played_as_today(self.source.tuning)
        self.world.prices[0] = prices_for(played, self.metric, guards_of(self))
        if not self.settings.guided:
            return None
        due_hours = float(self.world.prices["due_after"][0]) / HOUR
        guide = self.settings.guide or Guide(**parameters[rules.FITTED_FORMULA.name], due_hours=due_hours)
        self.settings = self.settings.model_copy(update={"guide": guide})  # so that the policy is saved with it
        self._follow(guide)
        return rules.FITTED_FORMULA.name

    def check_for_training(self) -> None:
        source, log = self.source, self.log
        if log is None or source.file is None or source.windows is None:
            return
        self._windows  # noqa: B018  (it replays the log)
        if (waiting := int((log.rows["start_today"] > log.rows["submit"]).sum())) < LEAST_WAITING * len(log.rows):
            but = f" (but for {waiting:,} of {len(log.rows):,})" if waiting else ""
            raise UserError(
                f"With {log.pool}, no job of {source.file.path} ever waits{but}, so there is no queue order to choose. "
                "To study a busier cluster, lower env.capacity."
            )
        if min(sizes := list(map(len, source.windows.split))) < FEWEST_JOBS:
            raise UserError(
                f"{source.file.path} leaves {sizes[0]:,} jobs for training, {sizes[1]:,} for validation and "
                f"{sizes[2]:,} for the test, and each needs {FEWEST_JOBS}. Give a longer log, or change env.test_jobs."
            )

    def parts(self, played: SimulatedEpisodes) -> Parts:
        from allot.problems.cluster import audit

        assert self.log is not None
        return audit.weeks(self.log, audit.Played.of(played), self.world.by_slowdown, self.settings.test_instances)

    def audit(self, today: Contender, chosen: Contender) -> Findings:
        from allot.problems.cluster import audit

        assert self.log is not None
        contenders = dict((today, chosen))
        played = {name: audit.Played.of(replay(self)) for name, replay in contenders.items()}
        with_many = {}
        if len(contenders) > 1 and self.world.reservations == 1:
            variant = self._with_reservations(MANY_RESERVATIONS)
            with_many = {name: audit.Played.of(replay(variant)) for name, replay in contenders.items()}
        return audit.findings(self.log, self.metric, guards_of(self), played, with_many)

    def _with_reservations(self, reservations: int) -> Self:
        variant = copy.copy(self)
        variant.world = self.world._replace(reservations=reservations)
        variant.simulation = replace(self.simulation, world=variant.world, allocate=variant._allocate)
        return variant

    def formula(self, rule: str, parameters: Mapping[str, float]) -> str | None:
        return in_plain_words(parameters)

    def deployment_facts(self) -> dict[str, Any]:
        return Machine.of(self.settings, self.world, self.log).model_dump(mode="json")

    @classmethod
    def deployment(cls, chosen: RuleToDeploy) -> Deployment:
        from allot.problems.cluster.slurm.deployment import deployment

        return deployment(chosen, cls.today)

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.log is None:
            return super().instance_names(tickets)
        ids, rows = self.log.jobs.ids, self.world.windows[tickets["key"]].tolist()
        return [f"jobs {ids.iloc[first]} to {ids.iloc[first + count - 1]}" for first, count, *_ in rows]

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.cluster.picture import draw  # Matplotlib is slow to import

        draw(figure, state, self.world.capacities)

    def named_plan(self, state: State, key: int) -> Iterator[Row]:
        assert self.log is not None
        return self.log.plan(state.jobs)
