"""Today's order of the queue, from a `slurm.conf` or the output of `scontrol show config`."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import NonNegativeFloat, PositiveFloat

from allot.data.text import read_text, shortened
from allot.errors import UserError
from allot.problems.cluster.state import HOUR, WEEK
from allot.settings import Settings

MAX_MEGABYTES = 16
NEVER = 1e12  # seconds
NOT_REPLAYED = ("PriorityWeightAssoc", "PriorityWeightPartition", "PriorityWeightQOS", "PriorityWeightTRES")
_ASSIGNMENT = re.compile(r"(?:^|\s)(\w+)\s*=[ \t]*(\S*)")
_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")


class SlurmPriority(Settings):
    """The multifactor priority, with its weights in hours of age."""

    size_hours: float  # negative where small jobs are favoured
    fair_share_hours: NonNegativeFloat
    max_age_hours: NonNegativeFloat
    half_life_hours: PositiveFloat
    backfills: bool
    notes: tuple[str, ...]


def read_slurm_conf(name: str) -> SlurmPriority:
    path = Path(name).expanduser()
    lines = [line.partition("#")[0] for line in read_text(path, MAX_MEGABYTES).splitlines()]
    keys = {key.lower(): value.strip('"') for line in lines for key, value in _ASSIGNMENT.findall(line)}
    if not any(key.startswith(("priority", "scheduler", "slurmctld", "clustername")) for key in keys):
        raise UserError(f"env.slurm_conf: {path} has no line such as PriorityType= or ClusterName=.")
    if any(re.match(r"\s*include\s", line, re.IGNORECASE) for line in lines) and "prioritytype" not in keys:
        raise UserError(
            f"{path} may set its priorities in an included file. Give the output of `scontrol show config`."
        )

    age, size, fair_share = (_weight(path, keys, f"PriorityWeight{name}") for name in ("Age", "JobSize", "Fairshare"))
    max_age = _seconds(path, keys, "PriorityMaxAge") / HOUR
    if keys.get("prioritytype", "").lower() == "priority/basic":
        age, size, fair_share, keys = 0, 0, 0, {"schedulertype": keys.get("schedulertype", "")}
    hours_a_point = max_age / age if age and max_age else 1.0
    is_small_favoured = keys.get("priorityfavorsmall", "").lower() in ("yes", "true", "1")
    return SlurmPriority(
        size_hours=size * hours_a_point * (-1 if is_small_favoured else 1),
        fair_share_hours=fair_share * hours_a_point,
        max_age_hours=max_age if age else 0.0,
        half_life_hours=(_seconds(path, keys, "PriorityDecayHalfLife") or NEVER) / HOUR,
        backfills=keys.get("schedulertype", "").lower() != "sched/builtin",
        notes=_differences(path, keys, has_fair_share=fair_share > 0),
    )


def _weight(path: Path, keys: Mapping[str, str], key: str) -> int:
    if not (text := keys.get(key.lower(), "0")).isdecimal():
        raise UserError(f"{path}: {key}={shortened(text)} is not a whole number.")
    return int(text)


def _seconds(path: Path, keys: Mapping[str, str], key: str) -> float:
    """Slurm's forms are minutes, minutes:seconds, hours:minutes:seconds, and days-hours with more after it."""
    if (text := keys.get(key.lower())) is None:
        return WEEK
    if not (found := _TIME.fullmatch(text)):
        raise UserError(f"{path}: {key}={shortened(text)} is not a time such as 7-0 or 12:00:00.")
    days, *parts = found.groups()
    units = (3600, 60, 1) if days or parts[2] else (60, 1, 0)
    return 86_400.0 * int(days or 0) + sum(unit * int(part or 0) for unit, part in zip(units, parts, strict=True))


def _differences(path: Path, keys: Mapping[str, str], has_fair_share: bool) -> tuple[str, ...]:
    ignored = [key for key in NOT_REPLAYED if keys.get(key.lower(), "0") not in ("0", "", "(null)")]
    flags = keys.get("priorityflags", "").upper()
    ignored += [flag for flag in ("SMALL_RELATIVE_TO_TIME",) if flag in flags]
    notes = [f"The replay leaves out these parts of {path.name}: {', '.join(ignored)}."] if ignored else []
    if has_fair_share:
        notes.append("Fair share is replayed by Slurm's classic formula, with equal shares for all users.")
    return tuple(notes)
