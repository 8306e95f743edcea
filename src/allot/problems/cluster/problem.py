"""A cluster's queue as a problem: its workload, simulator and rules put together."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from allot.data.seen import DataFile
from allot.data.settings import JobLogSettings
from allot.data.split import Split, Windowing
from allot.envs.interface import Mix, Spec
from allot.envs.simulated import ANY_LEVEL, SimulatedStream
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.problems.cluster import features, rules, simulator
from allot.problems.cluster.orders import FCFS, formula_text
from allot.problems.cluster.settings import ClusterSettings
from allot.problems.cluster.state import LOG_ROW, WINDOW_ROW, State, World, allocate
from allot.problems.problem import Metric
from allot.problems.protocols import Row
from allot.problems.simulated import SimulatedProblem
from allot.problems.source import Source, from_log, generated

if TYPE_CHECKING:
    from allot.problems.cluster.replay import Replay

GENERATED_CAPACITY, GENERATED_RUN = 64, 3600.0
USUAL_SLOWDOWN = 100.0  # that one decision can cause; agents see rewards in this unit, or in mean run times
MOST_JOBS_AT_ONCE = 2**20  # over all lanes, when scoring
LEAST_WAITING = 0.001  # of a log's jobs; fewer are only quirks of its clock
TEST_WINDOWS, TEST_SHARE = 12, 0.15  # whichever is more, unless `test_jobs` is set
VALIDATION_SHARE = 0.25  # of the jobs before the test
MOST_UNBROKEN_JOBS = 20_000  # a policy takes seconds for so many


class Cluster(SimulatedProblem):
    Settings = ClusterSettings
    metrics = simulator.METRICS
    simulator = Simulator(
        simulator.reset, features.observe, simulator.step, simulator.report, rules.rule, simulator.potential
    )
    rules = rules.RULES
    can_randomise = shortlists = True
    plan_columns = ("job_id", "submit", "start", "wait", "size")

    def __init__(self, settings: ClusterSettings) -> None:
        self.lanes = min(self.lanes, MOST_JOBS_AT_ONCE // settings.episode_jobs)
        self.metric = Metric(settings.objective, higher_is_better=False)
        self.reported = tuple(
            Metric(name, is_share=True) if name == "utilisation" else Metric(name, higher_is_better=False)
            for name in self.metrics
            if name != settings.objective
        )
        self.log: Replay | None = None
        if settings.data is None:
            source = generated(settings, tuple(settings.levels), settings.level or "medium")
            capacity, origin, mean_run = settings.capacity or GENERATED_CAPACITY, 0.0, GENERATED_RUN
            tables = np.zeros(0, LOG_ROW), np.zeros(0, WINDOW_ROW)
            for_logs = [*JobLogSettings.model_fields, "unit", "test_jobs"]
            self.idle_settings = dict.fromkeys(for_logs, "a log, given as env.data=FILE")
        else:
            from allot.problems.cluster.replay import read_log  # only logs pay for importing pandas

            file = DataFile.at(settings.data)
            self.log = log = read_log(file.path, settings)
            source = _windows_of(log, file, settings)
            capacity, origin, mean_run = log.capacity, log.origin, float(log.jobs.run.mean())
            tables = log.rows, _window_rows(source)
            self.notes = tuple(log.notes)
        self.notes += (
            f"Waits are in seconds. Of the pool of {capacity:,}, a single job takes 1, a small one up to an eighth, "
            "a medium one up to half, and a large one more.",
            f"Training and scoring use windows of up to {settings.episode_jobs:,} jobs, each on an empty pool.",
        )

        by_slowdown = settings.objective == "bounded_slowdown"
        queueing = settings.backfill, settings.max_wait or math.inf, by_slowdown
        loads = np.array(list(settings.levels.values()))
        self.world = World(capacity, *queueing, False, settings.episode_jobs, origin, loads, *tables)
        self.reward_unit = (USUAL_SLOWDOWN if by_slowdown else 10 * mean_run) / settings.episode_jobs
        spec = Spec.named(features.CONTEXT, features.slots_for(capacity), features.FEATURES)
        super().__init__(settings, spec, self.world, self._allocate, source=source)

    def _allocate(self, tickets: np.ndarray) -> State:
        from_file = tickets["key"][tickets["level"] == len(self.world.loads)]
        any_generated = len(from_file) < len(tickets) or ANY_LEVEL in tickets["level"]
        jobs = self.world.windows["jobs"][from_file].max(initial=self.settings.episode_jobs if any_generated else 1)
        return allocate(len(tickets), jobs, self.world.capacity)

    def training_envs(self, size: int, seed: int, mix: Mix) -> SimulatedStream:
        return SimulatedStream(replace(self.simulation, world=self.world._replace(shaped=True)), size, seed, mix)

    def check_for_training(self) -> None:
        source = self.source
        if self.log is None or source.file is None:
            return
        replay = self.episodes(source.planned)
        replay.follow_rule(FCFS, ())
        jobs = replay.state_of(0).jobs
        if (waiting := int((jobs["start"] > jobs["submit"]).sum())) < LEAST_WAITING * len(jobs):
            but = f" (but for {waiting:,} of {len(jobs):,})" if waiting else ""
            raise UserError(
                f"With {self.log.capacity:,} {self.log.unit}, no job of {source.file.path} ever waits{but}, so there "
                "is no queue order to learn. To study a busier cluster, lower env.capacity."
            )
        if not source.seen_before and min(map(len, (source.tuning, source.validation, source.test.tickets))) < 2:
            raise UserError(
                f"{source.file.path} has {len(jobs):,} usable jobs: too few to train, validate and test on windows of "
                f"env.episode_jobs={self.settings.episode_jobs}. It takes about seven windows. Lower that setting, "
                "or train on the generated workload and give the log to `allot evaluate`."
            )

    def formula(self, rule: str, parameters: Mapping[str, float]) -> str | None:
        return formula_text(**parameters) if parameters else None

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.log is None:
            return super().instance_names(tickets)
        ids, rows = self.log.jobs.ids, self.world.windows[tickets["key"]].tolist()
        return [f"jobs {ids.iloc[first]} to {ids.iloc[first + count - 1]}" for first, count in rows]

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.cluster.picture import draw  # Matplotlib is slow to import

        draw(figure, state)

    def named_plan(self, state: State, key: int) -> Iterator[Row]:
        assert self.log is not None
        return self.log.plan(state.jobs["start"])


def _windows_of(log: Replay, file: DataFile, settings: ClusterSettings) -> Source:
    jobs, length = len(log.rows), settings.episode_jobs
    test_jobs = settings.test_jobs or min(max(TEST_WINDOWS * length, int(TEST_SHARE * jobs)), jobs // 3)
    if test_jobs > jobs:
        raise UserError(f"env.test_jobs={test_jobs} is more than the log's {jobs:,} usable jobs.")
    test_start = jobs - test_jobs
    split = Split.at(int(test_start * (1 - VALIDATION_SHARE)), test_start, jobs)
    windowing = Windowing("job", length, shortest=length, sliding_validation=True, longest_unbroken=MOST_UNBROKEN_JOBS)
    return from_log(settings, tuple(settings.levels), file, log.jobs.identity(), split, windowing)


def _window_rows(source: Source) -> np.ndarray:
    assert source.windows is not None
    starts, stops = source.windows.starts, source.windows.stops
    rows = np.zeros(len(starts), WINDOW_ROW)
    rows["first_job"], rows["jobs"] = starts, stops - starts
    return rows
