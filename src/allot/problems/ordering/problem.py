"""Roadmap ordering as a problem: its instances, simulator and rules put together."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from allot.data.formats import DOCUMENT_SUFFIXES, is_table
from allot.data.seen import DataFile
from allot.data.text import format_suffix
from allot.envs.interface import Spec
from allot.envs.simulated import ANY_LEVEL
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.problems.ordering import features, rules, simulator
from allot.problems.ordering.earnings import fits, worth
from allot.problems.ordering.files import Roadmaps, read_documents, tabulate
from allot.problems.ordering.instances import MOST_ITEMS
from allot.problems.ordering.settings import OrderingSettings
from allot.problems.ordering.state import ITEM_ROW, MOST_WALKED_ITEMS, ROADMAP_ROW, State, World, allocate
from allot.problems.problem import Metric
from allot.problems.protocols import Row
from allot.problems.simulated import SimulatedProblem
from allot.problems.source import from_instances, generated

ROADMAP_KEYS = ("roadmaps", "items")  # JSON Lines without them are a table of items
GENERATED_WORTH = 20.0  # about that of one item


class Ordering(SimulatedProblem):
    Settings = OrderingSettings
    metrics = simulator.METRICS
    simulator = Simulator(
        simulator.reset, features.observe, simulator.step, simulator.report, rules.rule, simulator.potential
    )
    rules = rules.RULES
    reported = Metric("delivered"), Metric("budget_used", is_share=True)
    can_randomise = fully_known = shortlists = True
    plan_columns: tuple[str, ...] = ("roadmap_id", "position", "id", "finishes_at", "earns", "within_budget")

    def __init__(self, settings: OrderingSettings) -> None:
        self.file: Roadmaps | None = None
        table_keys = ("columns", "decimal_comma", "done_statuses", "check_totals")
        idle = dict.fromkeys(table_keys, "a backlog in a table, such as a CSV file")
        if settings.data is None:
            source = generated(settings, tuple(settings.levels), settings.level or "medium")
            tables = np.zeros(0, ROADMAP_ROW), np.zeros(0, ITEM_ROW), np.zeros(0, np.uint32)
            self.reward_unit = GENERATED_WORTH
            self.idle_settings = idle | dict.fromkeys(settings.file_figures, "roadmaps from a file")
        else:
            file = DataFile.at(settings.data)
            self.file = _read_roadmaps(file.path, settings)
            source = from_instances(settings, tuple(settings.levels), file, self.file.identity, "roadmap")
            tables = self.file.roadmaps, self.file.items, self.file.links
            self.reward_unit = worth(self.file.items.view(np.recarray)).mean() or 1.0
            self.idle_settings = {} if is_table(file.path, ROADMAP_KEYS) else idle
            self.notes = tuple(self.file.notes)
            if any(self.file.summaries):
                self.plan_columns = (*self.plan_columns, "summary")
        self.world = World(np.array(list(settings.levels.values())), *tables)
        spec = Spec.named(features.CONTEXT, settings.slots, features.FEATURES)
        super().__init__(settings, spec, self.world, self._allocate, source=source)

    def _allocate(self, tickets: np.ndarray) -> State:
        levels, anything = self.world.levels, ANY_LEVEL in tickets["level"]
        sizes = [size for level, size in enumerate(levels) if anything or level in tickets["level"]]
        growth = MOST_ITEMS if anything or tickets["randomised"].any() else 1
        items, links = math.ceil(max(sizes, default=1) * growth), 0
        if self.file is not None:
            items = max(items, self.file.roadmaps["items"].max())
            links = np.add.reduceat(self.file.items["links"], self.file.roadmaps["first_item"]).max()
        # Checkpoints hold the states of training byte for byte, so those keep their size.
        return allocate(len(tickets), items, links, with_totals=items > MOST_WALKED_ITEMS and not anything)

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.file is None:
            return super().instance_names(tickets)
        return [self.file.ids[key] for key in tickets["key"]]

    def optimum(self, tickets: np.ndarray) -> np.ndarray | None:
        optima = []
        for batch in self.batches(tickets):
            envs = self.episodes(tickets[batch])
            if envs.batch.states.roadmap["items"].max() > rules.MOST_EXACT_ITEMS:
                return None
            optima += [rules.optimum(*envs.state_of(lane)[:3]) for lane in range(len(batch))]
        return np.array(optima)

    def draw(self, figure: Any, state: State, ids: Any = ()) -> None:
        from allot.problems.ordering.picture import draw  # Matplotlib is slow to import

        draw(figure, state, ids)

    def draw_plan(self, figure: Any, state: State, key: int) -> None:
        self.draw(figure, state, self._item_ids(key))

    def named_plan(self, state: State, key: int) -> Iterator[Row]:
        assert self.file is not None
        ids, first = self._item_ids(key), self.file.roadmaps["first_item"][key]
        for position, index in enumerate(state.items["position"][: len(ids)].argsort(), 1):
            item = state.items[index]
            within = "yes" if fits(state.roadmap, item.finish) else "no"
            row = self.file.ids[key], position, ids[index], round(item.finish, 9), round(item.earned, 6), within
            yield (*row, self.file.summaries[first + index]) if "summary" in self.plan_columns else row

    def _item_ids(self, key: int) -> list[str]:
        assert self.file is not None
        first, count, *_ = self.file.roadmaps[key].tolist()
        return self.file.item_ids[first : first + count]


def _read_roadmaps(path: Path, settings: OrderingSettings) -> Roadmaps:
    if is_table(path, ROADMAP_KEYS):
        from allot.problems.ordering.backlog import read_backlog  # only tables pay for importing pandas

        check_totals = settings.check_totals is not False
        roadmaps, notes = read_backlog(
            path, settings.columns.model_dump(), settings.decimal_comma, settings.done_statuses, check_totals
        )
    elif format_suffix(path) in DOCUMENT_SUFFIXES:
        roadmaps, notes = read_documents(path)
    else:
        raise UserError(f"{path} is not a kind of file that can be read. Give JSON, YAML or a table such as CSV.")
    typed = settings.model_dump(include=set(settings.file_figures), exclude_none=True)
    return tabulate(roadmaps, typed, settings.inherited.figures, notes)
