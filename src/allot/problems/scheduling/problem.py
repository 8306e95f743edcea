"""GPU scheduling as a problem: its instances, simulator and rules put together."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from allot.envs.interface import Spec
from allot.envs.simulated import ANY_LEVEL, SimulatedEpisodes, Simulation, tickets_for
from allot.envs.simulator import Simulator, lane_of
from allot.errors import UserError
from allot.problems.problem import Act, Metric, Plan, SimulatedProblem, Solved, in_lane_order
from allot.problems.scheduling import features, plans, rules, simulator
from allot.problems.scheduling.files import read_workload
from allot.problems.scheduling.instances import MOST_GPUS, MOST_JOBS_PER_GPU
from allot.problems.scheduling.log_settings import LogSettings
from allot.problems.scheduling.settings import RewardSettings, SchedulingSettings
from allot.problems.scheduling.state import LEVEL, Rewards, State, World, allocate
from allot.problems.scheduling.workload import GPU_ROW, JOB_ROW, WINDOW_ROW, Workload
from allot.problems.splits import TRAINING_SEEDS, file_instances, generated_instances

SIMULATOR = Simulator(
    simulator.reset, features.observe, simulator.step, simulator.report, rules.rule, simulator.potential
)


class Scheduling(SimulatedProblem):
    Settings = SchedulingSettings
    can_randomise = True
    level: int
    rules = rules.RULES
    reported = (
        Metric("deadlines_met", is_share=True),
        Metric("mean_wait", higher_is_better=False),
        Metric("cost", higher_is_better=False),
        Metric("utilisation", is_share=True),
    )

    def __init__(self, settings: SchedulingSettings, workload: Workload | None = None) -> None:
        self.settings = settings
        if settings.data is not None:
            self.data = Path(settings.data).expanduser()
            workload = read_workload(self.data, settings)
        self.workload = workload
        is_log = workload is not None and workload.is_log
        self.levels = tuple(settings.levels)
        training_keys = [TRAINING_SEEDS] * len(self.levels)
        if workload is None:
            self.level = self.levels.index(settings.level or "medium")
            self.instances = generated_instances(self.level, settings)
            tables = np.zeros(0, JOB_ROW), np.zeros(0, GPU_ROW), np.zeros(0, WINDOW_ROW)
        else:
            self.level = len(self.levels)
            self.levels += ("data",)
            training_keys.append(workload.training)
            parts = workload.training, workload.validation, workload.test, workload.everything
            self.instances = file_instances(self.level, settings, *parts)
            self.notes = tuple(workload.notes)
            self.metric = Metric("deadlines_met", is_share=True) if is_log else Metric("return")
            tables = workload.jobs, workload.gpus, workload.windows

        rewards = _rewards(settings.rewards, is_log)
        levels = np.array([(level.gpus, level.jobs, level.arrival_spread) for level in settings.levels.values()], LEVEL)
        self.world = World(rewards, settings.every_tick, levels, *tables)
        spec = Spec(features.CONTEXT, settings.slots, features.FEATURES)
        self.simulation = Simulation(
            SIMULATOR, self.world, self._allocate, spec, simulator.METRICS, tuple(training_keys), rewards.unit
        )

    def idle_settings(self) -> dict[str, str]:
        is_log = self.workload is not None and self.workload.is_log
        return {} if is_log else dict.fromkeys(LogSettings.model_fields, "a job log, given as env.data=FILE.csv")

    def _allocate(self, tickets: np.ndarray) -> State:
        jobs = gpus = 1
        anything = (tickets["level"] == ANY_LEVEL).any()
        for index, level in enumerate(self.world.levels):
            if anything or index in tickets["level"]:
                most_gpus = math.ceil(level["gpus"] * MOST_GPUS)
                gpus = max(gpus, most_gpus)
                jobs = max(jobs, math.ceil(most_gpus * level["jobs"] / level["gpus"] * MOST_JOBS_PER_GPU))
        if self.workload is not None:
            in_training = self.workload.training or self.workload.everything
            keys = in_training if anything else tickets["key"][tickets["level"] == self.level]
            windows = self.world.windows[keys]
            jobs, gpus = windows["jobs"].max(initial=jobs), windows["gpus"].max(initial=gpus)
        return allocate(len(tickets), jobs, gpus)

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.workload is None:
            return super().instance_names(tickets)
        return [self.workload.window_ids[key] for key in tickets["key"]]

    def known_in_advance(self, tickets: np.ndarray) -> np.ndarray:
        """Those whose jobs are all there at the start."""
        pools = [self.episodes(tickets[chunk]).batch.states.pool for chunk in self.chunks(tickets)]
        return np.concatenate([pool["arrived"] == pool["jobs"] for pool in pools])

    def solve_exactly(self, kind: int, parameters: tuple[float, ...], tickets: np.ndarray, seconds: float) -> Solved:
        from allot.problems.scheduling.exact import solve_all  # HiGHS and SciPy are slow to import

        if self.metric.name != "return":
            raise UserError("exact= solves scenarios, not job logs. Leave it out.")
        ticking = replace(self.simulation, world=self.world._replace(every_tick=True))
        return solve_all(ticking, self.ruled(kind, parameters, tickets), seconds)

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.scheduling.picture import draw  # Matplotlib is slow to import

        draw(figure, state)

    @property
    def planned(self) -> np.ndarray:
        assert self.workload is not None
        return tickets_for(self.workload.plans, self.level)

    def solve(self, act: Act) -> tuple[Plan, np.ndarray]:
        """The picture is that of the first scenario."""
        assert self.workload is not None
        rows: list[tuple[Any, ...]] = []
        episodes, picture = [], None
        for envs in self._played_plans(act):
            rows += plans.placements(envs, self.workload)
            episodes.append(in_lane_order(envs))
            picture = picture or partial(self.draw, state=lane_of(envs.batch.states, 0))
        return Plan(plans.PLAN_COLUMNS, rows, picture), np.concatenate(episodes)

    def trace(self, act: Act) -> Plan:
        assert self.workload is not None
        played = self._played_plans(act)
        return Plan(plans.LOG_COLUMNS, [row for envs in played for row in plans.tick_log(envs, self.workload)])

    def _played_plans(self, act: Act) -> Iterator[SimulatedEpisodes]:
        return (self.played(act, self.planned[chunk]) for chunk in self.chunks(self.planned))


def _rewards(settings: RewardSettings, is_log: bool) -> Rewards:
    bonus = (settings.bonus.low, settings.bonus.medium, settings.bonus.high)
    idle = (0.0 if is_log else -0.5) if settings.idle is None else settings.idle
    unit = abs(settings.completed) + abs(settings.missed) + abs(settings.bonus.medium) or 1.0
    return Rewards(settings.completed, bonus, settings.missed, idle, settings.invalid, unit)
