"""GPU scheduling as a problem: its instances, simulator and rules put together."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from allot.envs.interface import Spec
from allot.envs.simulated import ANY_LEVEL, SimulatedEpisodes, Simulation, tickets_for
from allot.envs.simulator import Simulator
from allot.problems.problem import Act, Metric, Plan, SimulatedProblem, in_lane_order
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

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.scheduling.picture import draw  # Matplotlib is slow to import

        draw(figure, state)

    def solve(self, act: Act) -> tuple[Plan, np.ndarray]:
        assert self.workload is not None
        rows: list[tuple[Any, ...]] = []
        episodes = []
        for envs in self._planned(act, self.workload):
            rows += plans.placements(envs, self.workload)
            episodes.append(in_lane_order(envs))
        return Plan(plans.PLAN_COLUMNS, rows), np.concatenate(episodes)

    def trace(self, act: Act) -> Plan:
        assert self.workload is not None
        played = self._planned(act, self.workload)
        return Plan(plans.LOG_COLUMNS, [row for envs in played for row in plans.tick_log(envs, self.workload)])

    def _planned(self, act: Act, workload: Workload) -> Iterator[SimulatedEpisodes]:
        tickets = tickets_for(workload.plans, self.level)
        return (self.played(act, tickets[chunk]) for chunk in self.chunks(tickets))


def _rewards(settings: RewardSettings, is_log: bool) -> Rewards:
    bonus = (settings.bonus.low, settings.bonus.medium, settings.bonus.high)
    idle = (0.0 if is_log else -0.5) if settings.idle is None else settings.idle
    unit = abs(settings.completed) + abs(settings.missed) + abs(settings.bonus.medium) or 1.0
    return Rewards(settings.completed, bonus, settings.missed, idle, settings.invalid, unit)
