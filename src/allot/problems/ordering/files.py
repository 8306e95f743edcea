"""Roadmaps from a user's file, as the flat tables that the simulator loads from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from allot.data.records import Amount, Name, PositiveAmount, Record, check_records, locate, read_mappings
from allot.data.seen import Identity
from allot.data.text import folded, name_key, shortened
from allot.errors import UserError
from allot.problems.ordering.state import ITEM_ROW, ROADMAP_ROW
from allot.settings import nearest

MOST_ITEMS, MOST_LINKS = 2000, 20_000  # of one roadmap
DEPENDS_ON_NAMES = (
    "depends_on", "depends", "depends_upon", "deps", "dependencies", "dependency", "prerequisites", "prerequisite",
    "requires", "blocked_by", "is_blocked_by", "blockers", "predecessors", "predecessor",
)  # fmt: skip
BLOCKS_NAMES = ("blocks", "successors", "successor")
SUMMARY_NAMES = ("summary", "title", "name")
_FIELD_OF_KEY = {
    name_key(name): field
    for field, names in (("depends_on", DEPENDS_ON_NAMES), ("blocks", BLOCKS_NAMES))
    for name in names
}

Risk = Annotated[Amount, Field(le=1)]


class ItemRecord(Record):
    noun = "item"
    id: Name
    value: Amount
    effort: PositiveAmount
    risk: Risk
    depends_on: list[Name] = Field([])
    blocks: list[Name] = Field([])
    summary: str = ""

    @model_validator(mode="before")
    @classmethod
    def _gather_synonyms(cls, written: Any) -> Any:
        """Dependencies count under any of their names, and under several at once."""
        if not isinstance(written, Mapping):
            return written
        keys = {name_key(str(key)): key for key in written}
        summary_key = next((keys[name] for name in SUMMARY_NAMES if name in keys), None)
        # Keys that resemble an absent field are refused as typos, which is wanted only for `depends_on`.
        gathered: dict[Any, Any] = {"blocks": [], "summary": ""}
        for key, value in written.items():
            if (field := _FIELD_OF_KEY.get(name_key(str(key)))) is None:
                gathered |= {"summary": str(value or "")} if key == summary_key else {key: value}
            else:
                names = value if isinstance(value, list) else [] if value in (None, "") else [value]
                earlier = gathered.get(field, [])
                gathered[field] = earlier + [name for name in names if name not in earlier]
        return gathered


class RoadmapRecord(Record):
    noun = "roadmap"
    roadmap_id: Name
    budget: PositiveAmount | None = None
    horizon: PositiveAmount | None = None
    risk_tolerance: Risk | None = None
    items: list[ItemRecord] = Field(min_length=1)


class Item(NamedTuple):
    id: str
    value: float
    effort: float
    risk: float
    depends_on: Sequence[str]
    where: str  # for messages: the file, the line and the item
    summary: str = ""


class Roadmap(NamedTuple):
    id: str
    terms: Mapping[str, float]  # those of budget, horizon and risk_tolerance that the file gives
    items: Sequence[Item]


@dataclass(frozen=True)
class Roadmaps:
    roadmaps: np.ndarray  # ROADMAP_ROW
    items: np.ndarray  # ITEM_ROW
    links: np.ndarray
    ids: list[str]
    item_ids: list[str]
    summaries: list[str]
    identity: Identity
    notes: list[str]


def read_documents(path: Path) -> tuple[list[Roadmap], list[str]]:
    written = read_mappings(path, "roadmaps")
    records, notes = check_records(written, RoadmapRecord, str(path))
    roadmaps = []
    for number, record in enumerate(records):
        items = []
        for position, item in enumerate(record.items):
            where = locate(written, RoadmapRecord, str(path), (number, "items", position))
            items.append(Item(item.id, item.value, item.effort, item.risk, item.depends_on, where, item.summary))
        items = _with_blockers(items, [item.blocks for item in record.items])
        terms = record.model_dump(include={"budget", "horizon", "risk_tolerance"}, exclude_none=True)
        roadmaps.append(Roadmap(record.roadmap_id, terms, items))
    return roadmaps, notes


def _with_blockers(items: list[Item], blocked: Sequence[Sequence[str]]) -> list[Item]:
    """An item depends on those that say that they block it."""
    items, places = list(items), places_of([item.id for item in items])
    for blocker, names in zip(list(items), blocked, strict=True):
        for place in _find(names, places, items, blocker, "blocks"):
            if blocker.id not in items[place].depends_on:
                items[place] = items[place]._replace(depends_on=[*items[place].depends_on, blocker.id])
    return items


def tabulate(
    roadmaps: Sequence[Roadmap], typed: Mapping[str, float], trained: Mapping[str, float], notes: list[str]
) -> Roadmaps:
    """Terms that the user typed go before the file's, and the file's before those that a policy was trained with."""
    rows: list[tuple[Any, ...]] = []
    item_rows: list[tuple[Any, ...]] = []
    links: list[int] = []
    assumed = {}
    for roadmap in roadmaps:
        terms = {**trained, **roadmap.terms, **typed}
        for name in trained.keys() - roadmap.terms.keys() - typed.keys():
            assumed[name] = f"No {name} is given, so it is taken as in training: {trained[name]:g} (env.{name})."
        budget = terms.get("budget", sum(item.effort for item in roadmap.items))
        for name, meaning in (("budget", "all the effort"), ("horizon", "1.5 × the budget"), ("risk_tolerance", "1")):
            if name not in terms:
                assumed[name] = f"No {name} is given, so it is taken as {meaning} (env.{name})."
        horizon, tolerance = terms.get("horizon", 1.5 * budget), terms.get("risk_tolerance", 1.0)
        rows.append((len(item_rows), len(roadmap.items), budget, horizon, tolerance))
        for item, needs in zip(roadmap.items, _prerequisites(roadmap.items), strict=True):
            item_rows.append((item.value, item.effort, item.risk, len(links), len(needs)))
            links += needs
    return Roadmaps(
        np.array(rows, ROADMAP_ROW),
        np.array(item_rows, ITEM_ROW),
        np.array(links, np.uint32),
        [roadmap.id for roadmap in roadmaps],
        [item.id for roadmap in roadmaps for item in roadmap.items],
        [item.summary for roadmap in roadmaps for item in roadmap.items],
        Identity.of_contents(map(_content, roadmaps)),
        [*notes, *sorted(assumed.values())],
    )


def _content(roadmap: Roadmap) -> bytes:
    figures = [(item.value, item.effort, item.risk, len(item.depends_on)) for item in roadmap.items]
    terms = [roadmap.terms.get(name, 0) for name in ("budget", "horizon", "risk_tolerance")]
    return np.array(sorted(figures), "<f8").tobytes() + np.array(terms, "<f8").tobytes()


def _prerequisites(items: Sequence[Item]) -> list[list[int]]:
    if len(items) > MOST_ITEMS or sum(len(item.depends_on) for item in items) > MOST_LINKS:
        raise UserError(f"{items[-1].where}: a roadmap may have {MOST_ITEMS:,} items and {MOST_LINKS:,} dependencies.")
    places = places_of([item.id for item in items])
    needs = [sorted(set(_find(item.depends_on, places, items, item, "depends on"))) for item in items]
    try:
        TopologicalSorter(dict(enumerate(needs))).prepare()
    except CycleError as error:
        cycle = [items[index] for index in reversed(error.args[1])]
        path = shortened(" needs ".join(item.id for item in cycle), 400)
        raise UserError(f"{cycle[0].where}: the dependencies form a cycle: {path}. Remove one of them.") from None
    return needs


def places_of(ids: Sequence[str]) -> dict[str, int]:
    """An id in another letter case is accepted, unless some item is spelt just that way."""
    return {folded(name): index for index, name in enumerate(ids)} | {name: index for index, name in enumerate(ids)}


def _find(names: Sequence[str], places: Mapping[str, int], items: Sequence[Item], item: Item, verb: str) -> list[int]:
    found = []
    for name in names:
        if (place := places.get(name, places.get(folded(name)))) is None:
            suggestion = nearest(name, (other.id for other in items if other is not item))
            raise UserError(f"{item.where}: it {verb} {shortened(name)!r}, which is no item's id.{suggestion}")
        found.append(place)
    return found
