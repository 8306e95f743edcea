"""GPU scheduling as a problem: its instances, simulator and rules put together."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from allot.data.seen import DataFile
from allot.data.split import Split, Windowing, Windows
from allot.envs.interface import Spec
from allot.envs.simulated import ANY_LEVEL, SimulatedEpisodes, Simulation
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.problems.problem import Metric
from allot.problems.protocols import Row, Solved
from allot.problems.scheduling import features, plans, rules, simulator
from allot.problems.scheduling.files import read_workload
from allot.problems.scheduling.instances import MOST_GPUS, MOST_JOBS_PER_GPU
from allot.problems.scheduling.settings import RewardSettings, SchedulingSettings, WorkloadSettings
from allot.problems.scheduling.state import LEVEL, Rewards, State, World, allocate
from allot.problems.scheduling.workload import GPU_ROW, JOB_ROW, NO_LIMIT, WINDOW_ROW, Workload
from allot.problems.simulated import SimulatedProblem
from allot.problems.source import from_instances, from_log, generated

MOST_LOGGED_TICKS = 2_000_000


class Scheduling(SimulatedProblem):
    Settings = SchedulingSettings
    metrics = simulator.METRICS
    simulator = Simulator(
        simulator.reset, features.observe, simulator.step, simulator.report, rules.rule, simulator.potential
    )
    rules = rules.RULES
    reported = (
        Metric("deadlines_met", is_share=True),
        Metric(
            "work_done", is_share=True, meaning="the run time of the jobs that met their deadlines, over that of all"
        ),
        Metric("mean_wait", higher_is_better=False),
        Metric("cost", higher_is_better=False),
        Metric("utilisation", is_share=True),
    )
    can_randomise = shortlists = True
    plan_columns, log_columns = plans.PLAN_COLUMNS, plans.LOG_COLUMNS

    def __init__(self, settings: SchedulingSettings) -> None:
        levels = tuple(settings.levels)
        self.workload: Workload | None = None
        if settings.data is None:
            source = generated(settings, levels, settings.level or "medium")
            tables = np.zeros(0, JOB_ROW), np.zeros(0, GPU_ROW), np.zeros(0, WINDOW_ROW)
        else:
            file = DataFile.at(settings.data)
            self.workload = workload = read_workload(file.path, settings)
            self.notes = tuple(workload.notes)
            if workload.is_log:
                windowing = Windowing("job", min(settings.episode_jobs, len(workload.jobs)))
                source = from_log(
                    settings, levels, file, workload.identity, Split.in_order(len(workload.jobs)), windowing
                )
            else:
                source = from_instances(settings, levels, file, workload.identity, "scenario")
            episodes = workload.scenarios if source.windows is None else _window_rows(source.windows, workload)
            tables = workload.jobs, workload.gpus, episodes

        is_log = source.windows is not None
        if is_log:
            self.metric = Metric("deadlines_met", is_share=True)
            self.today, self.guards = "fifo", {"work_done": 0.01}  # or refusing long jobs would win
        else:
            self.idle_settings = dict.fromkeys(WorkloadSettings.model_fields, "a job log, given as env.data=FILE.csv")
        rewards = _rewards(settings.rewards, is_log)
        sizes = np.array([(level.gpus, level.jobs, level.arrival_spread) for level in settings.levels.values()], LEVEL)
        self.world = World(rewards, settings.every_tick, sizes, *tables)
        self.reward_unit = rewards.unit
        spec = Spec.named(features.CONTEXT, settings.slots, features.FEATURES)
        super().__init__(settings, spec, self.world, self._allocate, source=source)

    def _allocate(self, tickets: np.ndarray) -> State:
        jobs = gpus = 1
        anything = (tickets["level"] == ANY_LEVEL).any()
        for index, level in enumerate(self.world.levels):
            if anything or index in tickets["level"]:
                most_gpus = math.ceil(level["gpus"] * MOST_GPUS)
                gpus = max(gpus, most_gpus)
                jobs = max(jobs, math.ceil(most_gpus * level["jobs"] / level["gpus"] * MOST_JOBS_PER_GPU))
        if self.workload is not None:
            in_training = self.source.training_keys[-1] or self.source.unseen.tickets["key"]
            keys = in_training if anything else tickets["key"][tickets["level"] == self.source.level]
            windows = self.world.windows[keys]
            jobs, gpus = windows["jobs"].max(initial=jobs), windows["gpus"].max(initial=gpus)
        return allocate(len(tickets), jobs, gpus)

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.workload is None:
            return super().instance_names(tickets)
        if not self.workload.is_log:
            return [self.workload.scenario_ids[key] for key in tickets["key"]]
        windows = self.world.windows[tickets["key"]]
        return [f"jobs-{first + 1}-{first + jobs}" for first, jobs in windows[["first_job", "jobs"]].tolist()]

    def known_in_advance(self, tickets: np.ndarray) -> np.ndarray:
        """Those whose jobs are all there at the start."""
        pools = [self.episodes(tickets[batch]).batch.states.pool for batch in self.batches(tickets)]
        return np.concatenate([pool["arrived"] == pool["jobs"] for pool in pools])

    def solve_exactly(self, start: SimulatedEpisodes, seconds: float) -> Solved:
        from allot.problems.scheduling.exact import solve_all  # HiGHS and SciPy are slow to import

        if self.source.windows is not None:
            raise UserError("exact= solves scenarios, not job logs. Leave it out.")
        return solve_all(self._tick_by_tick(), start, seconds)

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.scheduling.picture import draw  # Matplotlib is slow to import

        draw(figure, state)

    def named_plan(self, state: State, key: int) -> Iterator[Row]:
        return plans.placements(state, self._names(key))

    def step_log(self, played: SimulatedEpisodes) -> Iterator[Row]:
        if (ticks := played.batch.states.pool["tick"].sum()) > MOST_LOGGED_TICKS:
            raise UserError(f"A log of {ticks:,} ticks is over the limit of {MOST_LOGGED_TICKS:,}. Leave out `log=`.")
        for lane, key in enumerate(played.batch.tickets["key"]):
            replay = SimulatedEpisodes(self._tick_by_tick(), played.batch.tickets[lane : lane + 1])
            yield from plans.tick_log(played.state_of(lane), self._names(key), replay)

    def _tick_by_tick(self) -> Simulation:
        return replace(self.simulation, world=self.world._replace(every_tick=True))

    def _names(self, key: int) -> plans.Names:
        workload, file = self.workload, self.source.file
        assert workload is not None and file is not None
        first_job, jobs, first_gpu, gpus, *_ = self.world.windows[key].tolist()
        return plans.Names(
            file.path.stem if workload.is_log else workload.scenario_ids[key],
            workload.job_ids[first_job : first_job + jobs],
            workload.gpu_ids[first_gpu : first_gpu + gpus],
        )


def _window_rows(windows: Windows, log: Workload) -> np.ndarray:
    rows = np.zeros(len(windows.starts), WINDOW_ROW)
    rows["first_job"] = windows.starts
    rows["jobs"] = windows.stops - windows.starts
    rows["gpus"] = len(log.gpus)
    rows["first_tick"] = log.jobs["arrival"][windows.starts]
    rows["tick_limit"] = NO_LIMIT
    return rows


def _rewards(settings: RewardSettings, is_log: bool) -> Rewards:
    bonus = (settings.bonus.low, settings.bonus.medium, settings.bonus.high)
    idle = (0.0 if is_log else -0.5) if settings.idle is None else settings.idle
    unit = abs(settings.completed) + abs(settings.missed) + abs(settings.bonus.medium) or 1.0
    return Rewards(settings.completed, bonus, settings.missed, idle, settings.invalid, unit)
