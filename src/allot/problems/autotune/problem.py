"""Tuning a batching server as a problem: its instances, simulator and rules put together."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from allot.data.seen import DataFile
from allot.data.settings import Spelling
from allot.data.split import Split, Windowing
from allot.envs.knobs import knob_spec
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.problems.autotune import rules, simulator
from allot.problems.autotune.lengths import TRAINING_END, VALIDATION_END, Lengths, lengths_for
from allot.problems.autotune.settings import AutotuneSettings
from allot.problems.autotune.state import KNOBS, LEVELS, REQUEST, SIGNALS, WINDOW, State, World, allocate
from allot.problems.autotune.tuned_episodes import TunedEpisodes
from allot.problems.problem import Metric
from allot.problems.simulated import SimulatedProblem
from allot.problems.source import Source, from_log, generated

TUNING_EPISODES = 24
MOST_TRAINING_WINDOWS = 100_000
FILE_SETTINGS = ("load", "spread_seconds", "columns", "period_seconds", "count_kind", *Spelling.model_fields)
LONGEST_QUEUE = 2**20


class Autotune(SimulatedProblem):
    Settings = AutotuneSettings
    metrics = simulator.METRICS
    simulator = Simulator(
        simulator.reset,
        simulator.observe,
        simulator.step,
        simulator.report,
        rules.rule,
        simulator.potential,
        luck=simulator.control_variate,
    )
    reported = (
        Metric("on_time", is_share=True),
        Metric("mean_workers", higher_is_better=False),
        Metric("utilisation", is_share=True),
    )
    can_randomise = shortlists = True
    grouped_by = "load"

    def __init__(self, settings: AutotuneSettings) -> None:
        if settings.data is None:
            source, lengths = generated(settings, LEVELS, settings.level), lengths_for(settings)
            tables, stride = (np.zeros(0, REQUEST), np.zeros(0, WINDOW)), 1
            self.idle_settings = dict.fromkeys(FILE_SETTINGS, "a file of arrivals, given as env.data=FILE.csv")
        else:
            source, requests, lengths = self._read(DataFile.at(settings.data), settings)
            tables = requests, _window_rows(source, lengths.step_seconds)
            stride = max(len(source.tuning) // TUNING_EPISODES, 1)
            self.idle_settings = dict.fromkeys(("level", "rate"), "generated arrivals")
        settings = settings.model_copy(update=lengths._asdict())  # a policy keeps the lengths that it was trained with
        source = replace(source, tuning=source.tuning[::stride][: TUNING_EPISODES + 1])

        knobs = [getattr(settings.knobs, name) for name in KNOBS]
        sizes = [len(allowed) for allowed in knobs]
        values = np.zeros((len(KNOBS), max(sizes)))
        for row, allowed in zip(values, knobs, strict=True):
            row[: len(allowed)] = allowed
        defaults = [allowed.index(getattr(settings.start, name)) for name, allowed in zip(KNOBS, knobs, strict=True)]
        self.rules = rules.rules_for(sizes)
        world = World(
            lengths.step_seconds, lengths.episode_steps, settings.target_seconds, settings.timeout_seconds,
            settings.batch_seconds, settings.item_seconds, settings.start_seconds, settings.worker_cost,
            settings.rate, values, np.array(sizes), np.array(defaults), *tables,
        )  # fmt: skip
        most_served = settings.knobs.workers[-1] / settings.item_seconds  # requests a second
        self._queue = int(16 * most_served * settings.timeout_seconds) + 4 * settings.knobs.batch[-1]
        if self._queue > LONGEST_QUEUE:
            raise UserError(
                "env.timeout_seconds is so long beside env.item_seconds that millions of requests could queue."
            )
        self.reward_unit = most_served * lengths.step_seconds / 8
        super().__init__(settings, knob_spec(list(SIGNALS), list(KNOBS)), world, self._allocate, source=source)

    def _read(self, file: DataFile, settings: AutotuneSettings) -> tuple[Source, np.ndarray, Lengths]:
        from allot.problems.autotune.arrivals import read_arrivals  # it imports pandas

        arrivals = read_arrivals(file.path, settings)
        self.notes = tuple(arrivals.notes)
        steps, length = int(arrivals.steps[-1]) + 1, arrivals.lengths.episode_steps
        split = Split.at(int(TRAINING_END * steps), int(VALIDATION_END * steps), steps)
        shortest = max(min(length // 2 + 1, len(split.training)), 1)
        windowing = Windowing("step", length, shortest, most_training=MOST_TRAINING_WINDOWS)
        source = from_log(settings, LEVELS, file, arrivals.identity, split, windowing, arrivals.steps)
        return source, arrivals.requests, arrivals.lengths

    def _allocate(self, tickets: np.ndarray) -> State:
        return allocate(len(tickets), self.settings.knobs.workers[-1], self._queue, self.settings.episode_steps)

    def episodes(self, tickets: np.ndarray, for_rule: bool = False) -> TunedEpisodes:
        return TunedEpisodes(self.simulation, tickets)

    def formula(self, rule: str, parameters: Mapping[str, float]) -> str | None:
        return rules.in_words(rule, parameters, self.settings.knobs)

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.source.file is None:
            return super().instance_names(tickets)
        windows = self.simulation.world.windows[tickets["key"]]
        return [f"from {timedelta(seconds=round(start))} after the first request" for start in windows["start"]]

    def groups(self, tickets: np.ndarray) -> np.ndarray | None:
        return np.array(LEVELS)[tickets["level"]] if self.source.level is None else None

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.autotune.picture import draw  # Matplotlib is slow to import

        draw(figure, state)


def _window_rows(source: Source, step_seconds: float) -> np.ndarray:
    windows = source.windows
    assert windows is not None
    rows = np.zeros(len(windows.starts), WINDOW)
    rows["start"] = windows.starts * step_seconds
    rows["steps"] = windows.stops - windows.starts
    rows["last"] = windows.stops * step_seconds
    # A randomised training episode runs faster, and may use requests up to the end of the training part.
    rows["last"][windows.training] = windows.split.training.stop * step_seconds
    return rows
