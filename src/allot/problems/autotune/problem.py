"""Tuning a batching server as a problem: its instances, simulator and rules put together."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from allot.envs.knobs import knob_spec
from allot.envs.simulated import Simulation
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.problems.autotune import rules, simulator
from allot.problems.autotune.settings import AutotuneSettings
from allot.problems.autotune.state import KNOBS, LEVELS, REQUEST, SIGNALS, WINDOW, State, World, allocate
from allot.problems.problem import Metric, SimulatedProblem
from allot.problems.splits import TRAINING_SEEDS, file_instances, generated_instances, instances_of_all_levels

SIMULATOR = Simulator(
    simulator.reset,
    simulator.observe,
    simulator.step,
    simulator.report,
    rules.rule,
    simulator.potential,
    luck=simulator.luck,
)
TUNING_EPISODES = 24
FILE_SETTINGS = ("load", "spread_seconds", "columns", "time_unit", "day_first", "decimal_comma")
LONGEST_QUEUE = 2**20


class Autotune(SimulatedProblem):
    Settings = AutotuneSettings
    settings: AutotuneSettings
    can_randomise = True
    rules_depend_on = ("knobs",)
    grouped_by = "load"
    reported = (
        Metric("on_time", is_share=True),
        Metric("mean_workers", higher_is_better=False),
        Metric("utilisation", is_share=True),
    )

    def __init__(self, settings: AutotuneSettings) -> None:
        self.settings = settings
        self.levels, training_keys = LEVELS, [TRAINING_SEEDS] * len(LEVELS)
        tables = np.zeros(0, REQUEST), np.zeros(0, WINDOW)
        if settings.data is None:
            self.level = None if settings.level is None else LEVELS.index(settings.level)
            if self.level is None:
                instances = instances_of_all_levels(len(LEVELS), settings)
            else:
                instances = generated_instances(self.level, settings)
        else:
            from allot.problems.autotune.arrivals import read_arrivals  # only files pay for importing pandas

            self.data = Path(settings.data).expanduser()
            arrivals = read_arrivals(self.data, settings)
            self.level, self.levels, self.notes = len(LEVELS), (*LEVELS, "data"), tuple(arrivals.notes)
            instances, tables = file_instances(self.level, settings, *arrivals.parts), arrivals[:2]
            training_keys.append(arrivals.parts[0])
        stride = max(len(instances.tuning) // TUNING_EPISODES, 1) if self.data else 1
        self.instances = instances._replace(tuning=instances.tuning[::stride][: TUNING_EPISODES + 1])

        knobs = [getattr(settings.knobs, name) for name in KNOBS]
        sizes, values = [len(allowed) for allowed in knobs], np.zeros((len(KNOBS), max(map(len, knobs))))
        for row, allowed in zip(values, knobs, strict=True):
            row[: len(allowed)] = allowed
        defaults = [allowed.index(getattr(settings.start, name)) for name, allowed in zip(KNOBS, knobs, strict=True)]
        self.rules = rules.rules_for(sizes)
        world = World(
            settings.step_seconds, settings.episode_steps, settings.target_seconds, settings.timeout_seconds,
            settings.batch_seconds, settings.item_seconds, settings.start_seconds, settings.worker_cost,
            settings.rate, values, np.array(sizes), np.array(defaults), *tables,
        )  # fmt: skip
        most_served = settings.knobs.workers[-1] / settings.item_seconds  # requests a second
        self._queue = int(16 * most_served * settings.timeout_seconds) + 4 * settings.knobs.batch[-1]
        if self._queue > LONGEST_QUEUE:
            raise UserError(
                "env.timeout_seconds is so long beside env.item_seconds that millions of requests could queue."
            )
        self.simulation = Simulation(
            SIMULATOR, world, self._allocate, knob_spec(list(SIGNALS), list(KNOBS)), simulator.METRICS,
            tuple(training_keys), most_served * settings.step_seconds / 8,
        )  # fmt: skip

    def idle_settings(self) -> dict[str, str]:
        if self.data is None:
            return dict.fromkeys(FILE_SETTINGS, "a file of arrivals, given as env.data=FILE.csv")
        return dict.fromkeys(("level", "rate"), "generated arrivals")

    def _allocate(self, tickets: np.ndarray) -> State:
        return allocate(len(tickets), self.settings.knobs.workers[-1], self._queue, self.settings.episode_steps)

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.data is None:
            return super().instance_names(tickets)
        windows = self.simulation.world.windows[tickets["key"]]
        return [f"from {timedelta(seconds=round(start))} after the first request" for start in windows["start"]]

    def groups(self, tickets: np.ndarray) -> np.ndarray | None:
        return np.array(LEVELS)[tickets["level"]] if self.level is None else None

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.autotune.picture import draw  # Matplotlib is slow to import

        draw(figure, state)
