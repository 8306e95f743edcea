"""Roadmap ordering as a problem: its instances, simulator and rules put together."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from allot.data.documents import JSON_SUFFIXES, YAML_SUFFIXES
from allot.data.text import TABLE_SUFFIXES
from allot.envs.interface import Spec
from allot.envs.simulated import ANY_LEVEL, Simulation
from allot.envs.simulator import Simulator, lane_of
from allot.errors import UserError
from allot.problems.ordering import features, rules, simulator
from allot.problems.ordering.files import Roadmaps, read_documents, tabulate
from allot.problems.ordering.instances import MOST_ITEMS
from allot.problems.ordering.settings import OrderingSettings
from allot.problems.ordering.state import ITEM_ROW, ROADMAP_ROW, State, World, allocate
from allot.problems.problem import Act, Metric, Plan, SimulatedProblem, in_lane_order
from allot.problems.splits import TRAINING_SEEDS, file_instances, generated_instances, split_in_order

SIMULATOR = Simulator(
    simulator.reset, features.observe, simulator.step, simulator.report, rules.rule, simulator.potential
)
PLAN_COLUMNS = ("roadmap_id", "position", "id", "finishes_at", "earns", "within_budget")
TERMS = ("budget", "horizon", "risk_tolerance")
GENERATED_WORTH = 20.0  # about that of one item


class Ordering(SimulatedProblem):
    Settings = OrderingSettings
    can_randomise = fully_known = True
    level: int
    rules = rules.RULES
    reported = Metric("delivered"), Metric("budget_used", is_share=True)

    def __init__(self, settings: OrderingSettings) -> None:
        self.settings = settings
        self.levels = tuple(settings.levels)
        training_keys, reward_unit = [TRAINING_SEEDS] * len(self.levels), GENERATED_WORTH
        self.file: Roadmaps | None = None
        if settings.data is None:
            self.level = self.levels.index(settings.level or "medium")
            self.instances = generated_instances(self.level, settings)
            tables = np.zeros(0, ROADMAP_ROW), np.zeros(0, ITEM_ROW), np.zeros(0, np.uint32)
        else:
            self.data = Path(settings.data).expanduser()
            self.file = _read_roadmaps(self.data, settings)
            self.level, self.levels, self.notes = len(self.levels), (*self.levels, "data"), tuple(self.file.notes)
            parts = split_in_order(len(self.file.ids))
            self.instances = file_instances(self.level, settings, *parts, range(len(self.file.ids)))
            training_keys.append(parts[0])
            tables = self.file.roadmaps, self.file.items, self.file.links
            reward_unit = simulator.worth(self.file.items.view(np.recarray)).mean() or 1.0
        self.world = World(np.array(list(settings.levels.values())), *tables)
        spec = Spec(features.CONTEXT, settings.slots, features.FEATURES)
        self.simulation = Simulation(
            SIMULATOR, self.world, self._allocate, spec, simulator.METRICS, tuple(training_keys), reward_unit
        )

    def idle_settings(self) -> dict[str, str]:
        is_table = self.data is not None and self.data.suffix.lower() in TABLE_SUFFIXES
        idle = dict.fromkeys(() if is_table else ("columns", "decimal_comma"), "a backlog in a CSV file")
        return idle | dict.fromkeys(() if self.file else TERMS, "roadmaps from a file")

    def _allocate(self, tickets: np.ndarray) -> State:
        levels, anything = self.world.levels, ANY_LEVEL in tickets["level"]
        sizes = [size for level, size in enumerate(levels) if anything or level in tickets["level"]]
        items, links = (
            math.ceil(max(sizes, default=1) * (MOST_ITEMS if anything or tickets["randomised"].any() else 1)),
            0,
        )
        if self.file is not None:
            items = max(items, self.file.roadmaps["items"].max())
            links = np.add.reduceat(self.file.items["links"], self.file.roadmaps["first_item"]).max()
        return allocate(len(tickets), items, links)

    def instance_names(self, tickets: np.ndarray) -> list[str]:
        if self.file is None:
            return super().instance_names(tickets)
        return [self.file.ids[key] for key in tickets["key"]]

    def optimum(self, tickets: np.ndarray) -> np.ndarray | None:
        optima = []
        for chunk in self.chunks(tickets):
            states = self.episodes(tickets[chunk]).batch.states
            if states.roadmap["items"].max() > rules.MOST_EXACT_ITEMS:
                return None
            optima += [rules.optimum(*lane_of(states, lane)[:3]) for lane in range(len(chunk))]
        return np.array(optima)

    def draw(self, figure: Any, state: State, ids: Any = ()) -> None:
        from allot.problems.ordering.picture import draw  # Matplotlib is slow to import

        draw(figure, state, ids)

    def solve(self, act: Act) -> tuple[Plan, np.ndarray]:
        """The picture is that of the first roadmap."""
        assert self.file is not None
        tickets, rows, episodes, picture = self.instances.everything, [], [], None
        for chunk in self.chunks(tickets):
            envs = self.played(act, tickets[chunk])
            episodes.append(in_lane_order(envs))
            for lane, key in enumerate(chunk):
                state, (first, count, *_) = lane_of(envs.batch.states, lane), self.file.roadmaps[key].tolist()
                ids = self.file.item_ids[first : first + count]
                picture = picture or partial(self.draw, state=state, ids=ids)
                for position, index in enumerate(state.items["position"][:count].argsort(), 1):
                    item = state.items[index]
                    within = "yes" if simulator.fits(state.roadmap, item.finish) else "no"
                    rows.append(
                        (self.file.ids[key], position, ids[index], round(item.finish, 9), round(item.earned, 6), within)
                    )
        return Plan(PLAN_COLUMNS, rows, picture), np.concatenate(episodes)


def _read_roadmaps(path: Path, settings: OrderingSettings) -> Roadmaps:
    if path.suffix.lower() in TABLE_SUFFIXES:
        from allot.problems.ordering.backlog import read_backlog  # only tables pay for importing pandas

        roadmaps, notes = read_backlog(path, settings.columns.model_dump(), settings.decimal_comma)
    elif path.suffix.lower() in JSON_SUFFIXES + YAML_SUFFIXES:
        roadmaps, notes = read_documents(path)
    else:
        raise UserError(f"{path} is not a kind of file that can be read. Give JSON Lines, JSON, YAML or CSV.")
    return tabulate(roadmaps, settings.model_dump(include=set(TERMS), exclude_none=True), notes)
