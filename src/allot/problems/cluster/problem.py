"""A cluster's queue as a problem: its workload, simulator and rules put together."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from allot.envs.interface import Mix, Spec
from allot.envs.simulated import ANY_LEVEL, SimulatedStream, Simulation, tickets_for
from allot.envs.simulator import Simulator, lane_of
from allot.errors import UserError
from allot.problems.cluster import features, rules, simulator, windows
from allot.problems.cluster.log_settings import LogSettings
from allot.problems.cluster.orders import FCFS, formula_text
from allot.problems.cluster.settings import ClusterSettings
from allot.problems.cluster.state import LOG_ROW, WINDOW_ROW, State, World, allocate
from allot.problems.problem import Act, Metric, Plan, SimulatedProblem, in_lane_order
from allot.problems.splits import TRAINING_SEEDS, file_instances, generated_instances

if TYPE_CHECKING:
    from allot.problems.cluster.log_file import QueueLog

SIMULATOR = Simulator(
    simulator.reset, features.observe, simulator.step, simulator.report, rules.rule, simulator.potential
)
GENERATED_CAPACITY, GENERATED_RUN = 64, 3600.0
USUAL_SLOWDOWN = 100.0  # that one decision can cause; agents see rewards in this unit, or in mean run times
MOST_JOBS_AT_ONCE = 2**20  # over all lanes, when scoring
LEAST_WAITING = 0.001  # of a log's jobs; fewer are only quirks of its clock
PLAN_COLUMNS = ("job_id", "submit", "start", "wait", "size")


class Cluster(SimulatedProblem):
    Settings = ClusterSettings
    settings: ClusterSettings
    can_randomise = True
    level: int
    rules = rules.RULES
    rules_depend_on, split_by = ("objective",), ("test_jobs",)

    def __init__(self, settings: ClusterSettings) -> None:
        self.settings = settings
        self.levels = tuple(settings.levels)
        self.lanes = min(self.lanes, MOST_JOBS_AT_ONCE // settings.episode_jobs)
        self.metric = Metric(settings.objective, higher_is_better=False)
        self.reported = tuple(
            Metric(name, is_share=True) if name == "utilisation" else Metric(name, higher_is_better=False)
            for name in simulator.METRICS
            if name != settings.objective
        )
        self.log: QueueLog | None = None
        training_keys = [TRAINING_SEEDS] * len(self.levels)
        if settings.data is None:
            self.level = self.levels.index(settings.level or "medium")
            self.instances = generated_instances(self.level, settings)
            capacity, origin, mean_run = settings.capacity or GENERATED_CAPACITY, 0.0, GENERATED_RUN
            tables = np.zeros(0, LOG_ROW), np.zeros(0, WINDOW_ROW)
        else:
            log = self._read(Path(settings.data).expanduser())
            training_keys.append(self.windows.training)
            capacity, origin, mean_run = log.capacity, log.origin, float(log.run.mean())
            tables = _rows_of(log), self.windows.rows
        self.notes += (
            f"Waits are in seconds. Of the pool of {capacity:,}, a single job takes 1, a small one up to an eighth, "
            "a medium one up to half, and a large one more.",
        )

        by_slowdown = settings.objective == "bounded_slowdown"
        queueing = settings.backfill, settings.max_wait or math.inf, by_slowdown
        loads = np.array(list(settings.levels.values()))
        self.world = World(capacity, *queueing, False, settings.episode_jobs, origin, loads, *tables)
        spec = Spec(features.CONTEXT, features.slots_for(capacity), features.FEATURES)
        unit = (USUAL_SLOWDOWN if by_slowdown else 10 * mean_run) / settings.episode_jobs
        self.simulation = Simulation(
            SIMULATOR, self.world, self._allocate, spec, simulator.METRICS, tuple(training_keys), unit
        )

    def _read(self, path: Path) -> "QueueLog":
        from allot.problems.cluster.log_file import read_log  # only logs pay for importing pandas

        settings = self.settings
        self.data, self.log = path, read_log(path, settings)
        self.windows = parts = windows.cut(len(self.log.run), settings.episode_jobs, settings.test_jobs)
        self.level, self.levels = len(self.levels), (*self.levels, "data")
        self.instances = file_instances(
            self.level, settings, parts.training, parts.validation, parts.test, parts.everything
        )
        self.notes = tuple(self.log.notes)
        self.test_begins = self.log.origin + self.log.submit[-max(parts.test_jobs, 1)]
        return self.log

    def _is_the_test(self, tickets: np.ndarray) -> bool:
        return tickets["key"][0] in self.windows.test

    def scoring_notes(self, tickets: np.ndarray) -> tuple[str, ...]:
        windows = f"Scores come from windows of up to {self.settings.episode_jobs:,} jobs, each on an empty pool."
        if self.log is None or not self._is_the_test(tickets):
            return (windows,)
        return (f"Training never sees the last {self.windows.test_jobs:,} jobs, which are the test. {windows}",)

    def unbroken(self, tickets: np.ndarray) -> np.ndarray | None:
        if self.log is None:
            return None
        parts = self.windows
        return tickets_for(parts.unbroken_test if self._is_the_test(tickets) else parts.unbroken_log, self.level)

    def idle_settings(self) -> dict[str, str]:
        keys = {*LogSettings.model_fields, "test_jobs"} - {"capacity"}
        return dict.fromkeys(keys, "a log, given as env.data=FILE") if self.log is None else {}

    def check_for_training(self) -> None:
        if self.log is None:
            return
        jobs = self.ruled(FCFS, (), self.planned).batch.states.jobs[0]
        if (waiting := int((jobs["start"] > jobs["submit"]).sum())) < LEAST_WAITING * len(jobs):
            but = f" (but for {waiting:,} of {len(jobs):,})" if waiting else ""
            raise UserError(
                f"With {self.log.capacity:,} {self.log.unit}, no job of {self.data} ever waits{but}, so there is no "
                "queue order to learn. To study a busier cluster, lower env.capacity."
            )
        if min(map(len, self.instances)) < 2:
            raise UserError(
                f"{self.data} has {len(self.log.run):,} usable jobs: too few to train, validate and test on windows of "
                f"env.episode_jobs={self.settings.episode_jobs}. It takes about seven windows. Lower that setting, "
                "or train on the generated workload and give the log to `allot evaluate`."
            )

    def training_envs(self, size: int, seed: int, mix: Mix) -> SimulatedStream:
        return SimulatedStream(replace(self.simulation, world=self.world._replace(shaped=True)), size, seed, mix)

    def _allocate(self, tickets: np.ndarray) -> State:
        from_log = tickets["key"][tickets["level"] == len(self.world.loads)]
        generated = len(from_log) < len(tickets) or ANY_LEVEL in tickets["level"]
        jobs = self.world.windows["jobs"][from_log].max(initial=self.settings.episode_jobs if generated else 1)
        return allocate(len(tickets), jobs, self.world.capacity)

    @property
    def planned(self) -> np.ndarray:
        return tickets_for(self.windows.whole, self.level)

    def formula(self, rule: str, parameters: Mapping[str, float]) -> str | None:
        return formula_text(**parameters) if parameters else None

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.log is None:
            return super().instance_names(tickets)
        ids, rows = self.log.ids, self.world.windows[tickets["key"]].tolist()
        return [f"jobs {ids.iloc[first]} to {ids.iloc[first + count - 1]}" for first, count in rows]

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.cluster.picture import draw  # Matplotlib is slow to import

        draw(figure, state)

    def solve(self, act: Act) -> tuple[Plan, np.ndarray]:
        assert self.log is not None
        envs = self.played(act, self.planned)
        state = lane_of(envs.batch.states, 0)
        submit, start = state.jobs["submit"], state.jobs["start"]
        times = (_on_clock_of(self.log, seconds) for seconds in (submit, start))
        columns = self.log.ids.tolist(), *times, _plain(start - submit), state.jobs["size"].tolist()
        return Plan(PLAN_COLUMNS, list(zip(*columns, strict=True)), partial(self.draw, state=state)), in_lane_order(
            envs
        )


def _rows_of(log: "QueueLog") -> np.ndarray:
    rows = np.zeros(len(log.run), LOG_ROW)
    rows["submit"], rows["run"], rows["estimate"], rows["size"] = log.submit, log.run, log.estimate, log.size
    return rows


def _on_clock_of(log: "QueueLog", seconds: np.ndarray) -> list[Any]:
    """Dates where the log has dates, and else seconds."""
    seconds = seconds + log.origin
    return np.datetime_as_string(seconds.round().astype("datetime64[s]")).tolist() if log.has_dates else _plain(seconds)


def _plain(seconds: np.ndarray) -> list[float]:
    return (seconds.round(3) if (seconds % 1).any() else seconds.astype(np.int64)).tolist()
