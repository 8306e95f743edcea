"""Wafer inspection as a problem: its instances, simulator and rules put together."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from allot.data.text import TABLE_SUFFIXES
from allot.envs.interface import Spec
from allot.envs.simulated import ANY_LEVEL, SimulatedEpisodes, Simulation
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.problems.inspection import advice, features, rules, simulator
from allot.problems.inspection.instances import LEVELS
from allot.problems.inspection.layout import MOST_TILES
from allot.problems.inspection.maps import Maps, read_npz
from allot.problems.inspection.settings import InspectionSettings
from allot.problems.inspection.state import LOT_ROW, PATTERNS, REGIONS, UNKNOWN, WAFER_ROW, State, World, allocate
from allot.problems.problem import Act, Metric, Plan, Rule, SimulatedProblem
from allot.problems.splits import TRAINING_SEEDS, file_instances, generated_instances, split_in_order

SIMULATOR = Simulator(
    simulator.reset,
    features.observe,
    simulator.step,
    simulator.report,
    rules.rule,
    simulator.potential,
    simulator.stage,
)
# The worth of looking in one region or another is too faint to learn among all, so a search gets the likeliest few.
STOPPING_SHORTLIST = 3
TUNING_WAFERS = 384
CELLS_AT_ONCE = 2**20  # bounds the memory of scoring


class Inspection(SimulatedProblem):
    Settings = InspectionSettings
    settings: InspectionSettings
    levels = LEVELS
    level: int = LEVELS.index("hard")
    can_randomise = True
    rules_depend_on = ("objective",)
    grouped_by = "pattern"
    reported = (
        Metric("catch_rate", is_share=True),
        Metric("probes", higher_is_better=False),
        Metric("escapes", higher_is_better=False),
    )

    def __init__(self, settings: InspectionSettings) -> None:
        self.settings = settings
        may_stop = settings.objective == "net_value"
        self.metric = Metric("net_value") if may_stop else Metric("catch_rate", is_share=True)
        self.rules = rules.rules_for(may_stop)
        self.maps: Maps | None = None
        if settings.data is None:
            tables = np.zeros(0, np.uint8), np.zeros(0, WAFER_ROW), np.zeros(0, LOT_ROW)
            training_keys, instances = TRAINING_SEEDS, generated_instances(self.level, settings)
            lot_size = float(settings.lot_size)
        else:
            self.data = Path(settings.data).expanduser()
            self.maps = _read_maps(self.data, settings)
            # Files are often sorted by pattern or date, so lots are dealt out by a fixed shuffle.
            self._lot_of_key = np.random.default_rng(0).permutation(len(self.maps.lots))
            tables = self.maps.cells, self.maps.wafers, self.maps.lots[self._lot_of_key]
            training_keys, validation, test = split_in_order(len(self.maps.lots))
            instances = file_instances(
                self.level, settings, training_keys, validation, test, range(len(self.maps.lots))
            )
            instances.everything["key"] = self._lot_of_key.argsort()  # in the file's order
            self.notes, lot_size = tuple(self.maps.notes), self.maps.lots["wafers"].mean()
        self.instances = instances._replace(tuning=instances.tuning[: max(round(TUNING_WAFERS / lot_size), 8)])
        for tickets in self.instances:
            tickets["randomised"] = settings.random_prices and may_stop

        value, cost = (settings.value, settings.cost) if may_stop else (1.0, 0.0)
        self.world = World(
            may_stop, settings.budget, value, cost, settings.misses, settings.false_alarms, settings.carry,
            settings.tile or 0, settings.shortlist or (STOPPING_SHORTLIST if may_stop else REGIONS),
            settings.size, settings.lot_size, settings.no_pattern, *tables,
        )  # fmt: skip
        spec = Spec(features.CONTEXT, features.SLOTS, features.FEATURES)
        self.simulation = Simulation(
            SIMULATOR, self.world, partial(self._allocate, self.world.tile), spec, simulator.METRICS,
            (training_keys,) * len(LEVELS), value,
        )  # fmt: skip

    def idle_settings(self) -> dict[str, str]:
        idle = dict.fromkeys(("size", "no_pattern") if self.maps else (), "generated wafers")
        if self.maps is None and self.settings.lot_size == 1:
            idle["carry"] = "lots of several wafers (env.lot_size)"
        if self.data is None or self.data.suffix.lower() == ".npz":
            idle |= dict.fromkeys(("columns", "pass_bins"), "a CSV file")
        return idle | dict.fromkeys(() if self.world.may_stop else ("value", "cost"), "env.objective=net_value")

    def check_for_training(self) -> None:
        super().check_for_training()
        self._require_results()

    def _require_results(self) -> None:
        if self.maps and UNKNOWN in self.maps.cells:
            wafer = self.maps.wafers["start"].searchsorted((self.maps.cells == UNKNOWN).argmax(), side="right") - 1
            raise UserError(
                f"{self.data}: wafer {self.maps.names[wafer]} has dies with no result. Training and scoring need every "
                "die's result; `allot solve` is for wafers that are part-way."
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

    def chunks(self, tickets: np.ndarray) -> list[np.ndarray]:
        """Maps of like size are played together, so that no batch waits for one giant."""
        self._require_results()
        cells = self._cells(tickets)
        order, chunks = (-cells).argsort(kind="stable"), []
        while len(order):
            count = min(
                max(CELLS_AT_ONCE // cells[order[0]], 1), self.lanes, (cells[order] > cells[order[0]] / 3).sum()
            )
            chunks.append(order[:count])
            order = order[count:]
        return chunks

    def rule_episodes(self, tickets: np.ndarray) -> SimulatedEpisodes:
        die_by_die = replace(self.simulation, world=self.world._replace(tile=1), allocate=partial(self._allocate, 1))
        return SimulatedEpisodes(die_by_die, tickets)

    def grid(self, rule: Rule) -> tuple[tuple[float, ...], ...]:
        if rule.kind != rules.LOGISTIC:
            return rule.grid
        tuning = self.instances.tuning
        weights = rules.fit_logistic(lambda: (self.rule_episodes(tuning[chunk]) for chunk in self.chunks(tuning)))
        return tuple((*row, *weights) for row in rule.grid)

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
        patterns = [self.episodes(tickets[chunk]).batch.states.lot["pattern"] for chunk in self.chunks(tickets)]
        return np.array(PATTERNS)[np.concatenate(patterns)]

    def draw(self, figure: Any, state: State) -> None:
        from allot.problems.inspection.picture import draw  # Matplotlib is slow to import

        draw(figure, state)

    def solve(self, act: Act) -> tuple[Plan, np.ndarray]:
        from allot.problems.inspection.picture import draw_advice  # Matplotlib is slow to import

        assert self.maps is not None and callable(act)  # a wafer is never known in advance
        # The results are readings already, and the prices are the stated ones.
        exact = replace(self.simulation, world=self.world._replace(misses=0.0, false_alarms=0.0))
        rows: list[tuple[Any, ...]] = []
        tickets = self.instances.everything.copy()
        tickets["randomised"] = False
        for ticket in tickets[:, None]:
            rows += advice.advise(SimulatedEpisodes(exact, ticket), act, self.maps, self.settings.next_dies)
        return Plan(advice.COLUMNS, rows, partial(draw_advice, maps=self.maps, advice=rows)), np.zeros(0)


def _read_maps(path: Path, settings: InspectionSettings) -> Maps:
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise UserError(
            f"{path} is not a kind of file that can be read. Give wafer maps as .npz, or a row for each die as .csv."
        )
    from allot.problems.inspection.die_table import read_die_table  # only tables pay for importing pandas

    return read_die_table(path, settings.columns.model_dump(), settings.pass_bins)
