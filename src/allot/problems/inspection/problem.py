"""Wafer inspection as a problem: its instances, simulator and rules put together."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from allot.data.seen import DataFile
from allot.envs.interface import Spec
from allot.envs.simulated import ANY_LEVEL, SimulatedEpisodes
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.problems.inspection import advice, features, rules, simulator
from allot.problems.inspection.instances import LEVELS
from allot.problems.inspection.layout import MOST_TILES
from allot.problems.inspection.maps import Maps, read_npz
from allot.problems.inspection.settings import InspectionSettings
from allot.problems.inspection.state import LOT_ROW, PATTERNS, REGIONS, UNKNOWN, WAFER_ROW, State, World, allocate
from allot.problems.problem import Metric
from allot.problems.protocols import Choose, Plan, Row
from allot.problems.simulated import SimulatedProblem
from allot.problems.source import Source, from_instances, generated

# The worth of looking in one region or another is too faint to learn among all, so a search gets the likeliest few.
STOPPING_SHORTLIST = 3
TUNING_WAFERS = 384
CELLS_AT_ONCE = 2**20  # bounds the memory of scoring
JUDGED_LEVEL = "hard"


class Inspection(SimulatedProblem):
    Settings = InspectionSettings
    metrics = simulator.METRICS
    simulator = Simulator(
        simulator.reset,
        features.observe,
        simulator.step,
        simulator.report,
        rules.rule,
        simulator.potential,
        simulator.stage,
    )
    reported = (
        Metric("catch_rate", is_share=True),
        Metric("probes", higher_is_better=False),
        Metric("escapes", higher_is_better=False),
    )
    can_randomise = shortlists = True
    grouped_by = "pattern"

    def __init__(self, settings: InspectionSettings) -> None:
        may_stop = settings.objective == "net_value"
        self.metric = Metric("net_value") if may_stop else Metric("catch_rate", is_share=True)
        self.rules = rules.rules_for(may_stop, self._training_episodes)
        self.maps: Maps | None = None
        if settings.data is None:
            source, lot_size = generated(settings, LEVELS, JUDGED_LEVEL), float(settings.lot_size)
            tables = np.zeros(0, np.uint8), np.zeros(0, WAFER_ROW), np.zeros(0, LOT_ROW)
        else:
            file = DataFile.at(settings.data)
            self.maps = maps = _read_maps(file.path, settings)
            # Files are often sorted by pattern or date, so lots are dealt out by a fixed shuffle.
            self._lot_of_key = np.random.default_rng(0).permutation(len(maps.lots))
            key_of_wafer = self._lot_of_key.argsort().repeat(maps.lots["wafers"])
            source = _at_every_level(from_instances(settings, (), file, maps.identity(), "lot", key_of_wafer))
            lot_size = maps.lots["wafers"].mean()
            tables = maps.cells, maps.wafers, maps.lots[self._lot_of_key]
            self.notes = tuple(maps.notes)
        source = replace(source, tuning=source.tuning[: max(round(TUNING_WAFERS / lot_size), 8)])
        for tickets in source.scored_tickets:
            tickets["randomised"] = settings.random_prices and may_stop

        value, cost = (settings.value, settings.cost) if may_stop else (1.0, 0.0)
        self.world = World(
            may_stop, settings.budget, value, cost, settings.misses, settings.false_alarms, settings.carry,
            settings.tile or 0, settings.shortlist or (STOPPING_SHORTLIST if may_stop else REGIONS),
            settings.size, settings.lot_size, settings.no_pattern, *tables,
        )  # fmt: skip
        self.reward_unit = value
        self.idle_settings = _idle_settings(settings)
        spec = Spec.named(features.CONTEXT, features.SLOTS, features.FEATURES)
        super().__init__(settings, spec, self.world, partial(self._allocate, self.world.tile), source=source)

    def check_for_training(self) -> None:
        self._require_results()

    def _require_results(self) -> None:
        if self.maps and UNKNOWN in self.maps.cells:
            wafer = self.maps.wafers["start"].searchsorted((self.maps.cells == UNKNOWN).argmax(), side="right") - 1
            raise UserError(
                f"{self.settings.data}: wafer {self.maps.names[wafer]} has dies with no result. Training and scoring "
                "need every die's result; `allot solve` is for wafers that are part-way."
            )

    def _cells(self, tickets: np.ndarray) -> np.ndarray:
        """The size of the largest map of each ticket's lot."""
        if self.maps is None:
            return np.full(len(tickets), self.settings.size**2)
        areas = np.maximum.reduceat(
            self.maps.wafers["height"] * self.maps.wafers["width"], self.maps.lots["first_wafer"]
        )
        return areas if (tickets["level"] == ANY_LEVEL).any() else areas[self._lot_of_key[tickets["key"]]]

    def _allocate(self, tile: int, tickets: np.ndarray) -> State:
        cells = self._cells(tickets).max()
        return allocate(len(tickets), cells, cells if tile else min(cells, MOST_TILES), rules.INPUTS)

    def batches(self, tickets: np.ndarray) -> list[np.ndarray]:
        """Maps of like size are played together, so that no batch waits for one giant."""
        self._require_results()
        cells = self._cells(tickets)
        order, batches = (-cells).argsort(kind="stable"), []
        while len(order):
            largest = cells[order[0]]
            count = min(max(CELLS_AT_ONCE // largest, 1), self.lanes, (cells[order] > largest / 3).sum())
            batches.append(order[:count])
            order = order[count:]
        return batches

    def episodes(self, tickets: np.ndarray, for_rule: bool = False) -> SimulatedEpisodes:
        die_by_die = replace(self.simulation, world=self.world._replace(tile=1), allocate=partial(self._allocate, 1))
        return SimulatedEpisodes(die_by_die if for_rule else self.simulation, tickets)

    def _training_episodes(self) -> Iterator[SimulatedEpisodes]:
        tuning = self.source.tuning
        return (self.episodes(tuning[batch], for_rule=True) for batch in self.batches(tuning))

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.maps is None:
            return super().instance_names(tickets)
        lots = self.maps.lots[self._lot_of_key[tickets["key"]]]
        return [
            f"{'wafer' if wafers == 1 else 'the lot of wafer'} {self.maps.names[first]}"
            for first, wafers in zip(lots["first_wafer"], lots["wafers"], strict=True)
        ]

    def groups(self, tickets: np.ndarray) -> np.ndarray | None:
        if self.maps is not None:
            return None if self.maps.labels is None else self.maps.labels[self._lot_of_key[tickets["key"]]]
        patterns = [self.episodes(tickets[batch]).batch.states.lot["pattern"] for batch in self.batches(tickets)]
        return np.array(PATTERNS)[np.concatenate(patterns)]

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.inspection.picture import draw  # Matplotlib is slow to import

        draw(figure, state)

    def advise(self, choose: Choose) -> Plan:
        from allot.problems.inspection.picture import draw_advice  # Matplotlib is slow to import

        assert self.maps is not None
        if UNKNOWN not in self.maps.cells and self.settings.outline is None:
            raise UserError(
                f"{self.settings.data} lists only dies that are tested, so there is none to choose from. Give the "
                "wafer's outline with env.outline=FILE, where FILE is a whole wafer of the same product in any format "
                "that can be read. Or list the untested dies too: in a table with no result, or in a grid as ?."
            )
        # The results are readings already, and the prices are the stated ones.
        exact = replace(self.simulation, world=self.world._replace(misses=0.0, false_alarms=0.0))
        tickets = self.source.planned.copy()
        tickets["randomised"] = False
        rows: list[Row] = []
        for ticket in tickets[:, None]:
            rows += advice.advise(SimulatedEpisodes(exact, ticket), choose, self.maps, self.settings.next_dies)
        return Plan(advice.COLUMNS, rows, partial(draw_advice, maps=self.maps, advice=rows))


def _at_every_level(source: Source) -> Source:
    """Every level draws from the file. They differ only in the sensor and the prices."""
    level = LEVELS.index(JUDGED_LEVEL)
    for tickets in source.scored_tickets:
        tickets["level"] = level
    return replace(source, levels=LEVELS, level=level, training_keys=source.training_keys * len(LEVELS))


def _idle_settings(settings: InspectionSettings) -> dict[str, str]:
    idle: dict[str, str] = {}
    if settings.data is not None:
        idle |= dict.fromkeys(("size", "no_pattern"), "generated wafers")
    elif settings.lot_size == 1:
        idle["carry"] = "lots of several wafers (env.lot_size)"
    if settings.data is None or settings.data.lower().endswith(".npz"):
        idle |= dict.fromkeys(("columns", "pass_bins", "grid"), "a table of dies, a grid or an STDF file")
    if settings.data is None:
        idle |= dict.fromkeys(("outline", "repeats", "day_first", "time_format"), "wafers from a file")
    if settings.objective != "net_value":
        idle |= dict.fromkeys(("value", "cost"), "env.objective=net_value")
    return idle


def _read_maps(path: Path, settings: InspectionSettings) -> Maps:
    if path.suffix.lower() == ".npz" and settings.outline is None:
        return read_npz(path)
    from allot.problems.inspection.files import read_maps  # only the other formats pay for importing pandas

    return read_maps(path, settings)
