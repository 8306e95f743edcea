"""What a sweep's command line asks for, checked before anything is created."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Override

from allot import plugins
from allot.cli.config import CommandLine, explained
from allot.cli.sweep_job import digest
from allot.cli.sweep_search import search_overrides
from allot.cli.train import build_learner, run_config
from allot.errors import UserError
from allot.training.settings import TrackingSettings

MOST_JOBS = 10_000
EXTRAS = {"optuna": "optuna", "slurm": "submitit", "submitit_slurm": "submitit", "submitit_local": "submitit"}
# A sweep stays the same sweep when these change.
INCIDENTAL = ("hydra.", "hydra/launcher", "run_dir", "tracking.enabled", "tracking.patience_seconds")


@dataclass(frozen=True)
class SweepPlan:
    line: CommandLine  # with all that Hydra needs added
    swept: dict[str, str]  # each swept key, and its values as typed
    folder: Path
    tracking: TrackingSettings
    is_search: bool


def plan_sweep(line: CommandLine) -> SweepPlan:
    overrides = _parsed(line)
    _check_hydras_own(overrides)
    first_job = config, hydra = line.replaced(one_job(overrides, 0)).compose()
    _refuse_unknown_choices(line, overrides)
    if hydra.launcher.get("n_jobs") == 0:
        raise UserError(
            "hydra.launcher.n_jobs=0 runs nothing. Give the number of jobs at a time, or -1 for one a core."
        )
    if is_search := "n_trials" in hydra.sweeper:
        line = line.extended(search_overrides(config, hydra, overrides))
        overrides = _parsed(line)
        first_job = line.replaced(one_job(overrides, 0)).compose()
    else:
        _refuse_endless_grid(overrides)
    # The first and the last job differ in every swept value, so a mistake that both have lies in none of those.
    if (mistake := _mistake_in(*first_job)) and mistake == _mistake_in(
        *line.replaced(one_job(overrides, -1)).compose()
    ):
        raise UserError(mistake)

    typed = {override.key_or_group: str(override.input_line).removeprefix("++") for override in overrides}
    swept = {
        each.key_or_group: str(each.input_line).partition("=")[2] for each in overrides if each.is_sweep_override()
    }
    swept |= {key.lstrip("+"): values for key, values in (hydra.sweeper.params or {}).items()}
    if "run_dir" in swept:
        raise UserError("run_dir names the folder of the whole sweep. Give one; each job gets a folder inside it.")
    identity = sorted(override for key, override in typed.items() if not key.startswith(INCIDENTAL))
    own_name = hydra.sweep.dir if "hydra.sweep.dir" in typed else f"runs/sweep_{digest(identity)}"
    folder = Path(str(config["run_dir"] or own_name)).expanduser()
    line = line.with_path("hydra.sweep.dir", folder)
    return SweepPlan(line, swept, folder, TrackingSettings.checked(config["tracking"], "tracking"), is_search)


def _parsed(line: CommandLine) -> list[Override]:
    with explained(line.command):
        return OverridesParser.create().parse_overrides(list(line.overrides))


def _values(override: Override) -> list[str]:
    """Those that a swept key takes, as they would be typed; of an interval, its ends."""
    value = override.value()
    if isinstance(value, IntervalSweep):
        return [str(value.start), str(value.end)]
    if isinstance(value, Glob):
        values = value.filter(list(plugins.options(override.key_or_group)))
    else:
        values = list(islice(override.sweep_string_iterator(), MOST_JOBS + 1))
    if not values:
        raise UserError(f"{str(override.input_line).lstrip('+')} gives no value to run.")
    return values


def one_job(overrides: Sequence[Override], at: int) -> list[str]:
    return [
        f"{each.get_key_element()}={_values(each)[at]}" if each.is_sweep_override() else str(each.input_line)
        for each in overrides
    ]


def _check_hydras_own(overrides: Sequence[Override]) -> None:
    for override in overrides:
        if override.is_hydra_override() and override.is_sweep_override():
            raise UserError(f"{override.key_or_group} is for the whole sweep. Give it one value.")
        if override.key_or_group in ("hydra/launcher", "hydra/sweeper"):
            extra = EXTRAS.get(override.get_value_string())
            if extra and not find_spec(extra):
                raise UserError(f"{override.input_line} needs an extra. In Allot's folder: pip install '.[{extra}]'")


def _refuse_unknown_choices(line: CommandLine, overrides: Sequence[Override]) -> None:
    for override in overrides:
        if override.is_sweep_override() and (known := plugins.options(override.key_or_group)):
            for value in set(_values(override)) - set(known):
                line.replaced([f"{override.key_or_group}={value}"]).compose()


def _refuse_endless_grid(overrides: Sequence[Override]) -> None:
    for override in overrides:
        if override.is_interval_sweep():
            raise UserError(f"{override.key_or_group} is an interval. List its values, or add hydra/sweeper=optuna.")
    if math.prod(len(_values(each)) for each in overrides if each.is_sweep_override()) > MOST_JOBS:
        raise UserError(f"A sweep has at most {MOST_JOBS:,} jobs. List fewer values, or add hydra/sweeper=optuna.")


def _mistake_in(config: dict[str, Any], hydra: Any) -> str | None:
    """Building a learner also compiles its simulator, once, before the workers would each do so."""
    if "submitit_folder" in hydra.launcher and config["hardware"]["device"] == "gpu":
        config["hardware"]["device"] = "cpu"  # the GPU is on another machine
    try:
        build_learner(run_config(config, hydra)).envs.close()
    except UserError as error:
        return str(error)
    except Exception:  # a fault in code; the job will record it, with its traceback
        return None
    return None
