"""What an export must know of the cluster that the settings do not say. It is saved with the tuned rules."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from allot.data.text import name_key
from allot.problems.cluster.instances import USUAL_LIMITS
from allot.problems.cluster.settings import ClusterSettings
from allot.problems.cluster.state import WEEK, World
from allot.settings import Settings

if TYPE_CHECKING:
    from allot.problems.cluster.replay import Replay


class Pool(Settings):
    partitions: tuple[str, ...]  # none stands for all
    size: PositiveInt
    unit: Literal["gpus", "processors"]


class Machine(Settings):
    pools: tuple[Pool, ...] = Field(min_length=1)
    longest_limit: PositiveFloat
    span: NonNegativeFloat  # from the log's first arrival to its last
    lacks_limits: bool = False  # for most jobs

    @classmethod
    def of(cls, settings: ClusterSettings, world: World, log: Replay | None) -> Self:
        if log is None:
            pool = Pool(partitions=(), size=int(world.capacities[0]), unit="processors")
            return cls(pools=(pool,), longest_limit=USUAL_LIMITS[-1], span=WEEK)
        pools = tuple(
            Pool(partitions=(name,) if name else _kept(settings), size=size, unit=_unit(settings, log, index))
            for index, (name, size) in enumerate(log.capacities.items())
        )
        longest_limit, span = log.rows["estimate"].max(), log.rows["submit"].max()
        lacks_limits = bool((log.jobs.limit > 0).mean() < 0.5)
        return cls(pools=pools, longest_limit=longest_limit, span=span, lacks_limits=lacks_limits)

    @property
    def is_one_pool_of_processors(self) -> bool:
        return [(pool.partitions, pool.unit) for pool in self.pools] == [((), "processors")]

    @property
    def has_gpus(self) -> bool:
        return any(pool.unit == "gpus" for pool in self.pools)


def _kept(settings: ClusterSettings) -> tuple[str, ...]:
    """The partitions that `env.where` keeps, which were replayed as one pool."""
    kept = next((value for column, value in (settings.where or {}).items() if name_key(column) == "partition"), ())
    return (kept,) if isinstance(kept, str) else tuple(kept)


def _unit(settings: ClusterSettings, log: Replay, pool: int) -> Literal["gpus", "processors"]:
    if settings.unit != "auto":
        return settings.unit
    gpus = log.jobs.sizes.get("gpus")
    return "gpus" if gpus is not None and (gpus[log.rows["partition"] == pool] > 0).any() else "processors"
