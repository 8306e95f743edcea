"""`allot train -m`: what the command line asks for, checked before anything is created, and its jobs under Hydra."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import joblib
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, IntervalSweep, Override
from omegaconf import DictConfig

from allot import plugins
from allot.cli.command_line import CommandLine, Composed, explained, quoted
from allot.cli.commands import run_config
from allot.cli.sweep_search import search_overrides
from allot.errors import UserError
from allot.runs.outcomes import Outcome
from allot.runs.tracking import TrackingSettings
from allot.settings import key_of
from allot.workflows.learner import TrainSettings, build_learner
from allot.workflows.sweep import GO_ON, SweepSettings, sweep
from allot.workflows.sweep_job import Job, digest, run_job

MOST_JOBS = 10_000
EXTRAS = {"optuna": "optuna", "slurm": "submitit", "submitit_slurm": "submitit", "submitit_local": "submitit"}
# A sweep stays the same sweep when these change.
INCIDENTAL = ("hydra.", "hydra/launcher", "run_dir", "tracking.enabled", "tracking.patience_seconds")


def launch_sweep(typed: CommandLine) -> None:
    line, settings = plan_sweep(typed)
    sweep(settings, partial(_launch, line, tuple(settings.swept)))


def _launch(line: CommandLine, swept_keys: Collection[str]) -> str | None:
    """Jobs raise nothing. What is returned went wrong with the launcher: a worker was killed, or Slurm refused."""
    home = Path.cwd()
    try:
        line.run(lambda config: run_job(_job_of(config, swept_keys, home)))
    except UserError as error:  # a config that only some jobs could not compose
        return str(error)
    except Exception as error:
        for note in getattr(error, "__notes__", ()):  # Hydra notes which part of its config it could not build
            if note.startswith("full_key: hydra."):
                return f"The settings of {note.removeprefix('full_key: ')} cannot be used: {str(error).strip()}"
        if not isinstance(error, RuntimeError | ValueError):
            raise
        return f"The launcher gave up. {GO_ON}\n{str(error).strip()}"
    return None


def _job_of(config: DictConfig, swept_keys: Collection[str], home: Path) -> Job:
    composed = Composed.of(config, HydraConfig.get())
    hydra, settings = composed.hydra, run_config(composed)
    if Path.cwd() != home:  # under hydra.job.chdir, the user's paths still start where the command did
        for group, key in ((settings["env"], "data"), (settings, "start_from")):
            if group.get(key) and not str(group[key]).startswith("runs:/"):
                group[key] = str(home / Path(str(group[key])).expanduser())
    swept = [override for override in composed.overrides if key_of(override) in swept_keys]
    return Job(
        config=settings,
        outcome=Outcome(hydra.job.num, swept, "running"),
        sweep=Path(hydra.sweep.dir),
        home=home,
        most_threads=share_of_cores(hydra.launcher),
        is_one_of_several="n_jobs" in hydra.launcher,
    )


def share_of_cores(launcher: Mapping[str, Any]) -> int | None:
    if "n_jobs" in launcher:
        return max(joblib.cpu_count() // joblib.effective_n_jobs(launcher["n_jobs"]), 1)
    return (launcher["cpus_per_task"] or 1) if "cpus_per_task" in launcher else None


def plan_sweep(typed: CommandLine) -> tuple[CommandLine, SweepSettings]:
    """The command line with all that Hydra needs added, and the sweep that it asks for."""
    line, overrides = typed, _parsed(typed)
    _check_hydras_own(overrides)
    first_job = line.replaced(one_job(overrides, 0)).compose()
    hydra = first_job.hydra
    _refuse_unknown_choices(line, overrides)
    if hydra.launcher.get("n_jobs") == 0:
        raise UserError(
            "hydra.launcher.n_jobs=0 runs nothing. Give the number of jobs at a time, or -1 for one a core."
        )
    if is_search := "n_trials" in hydra.sweeper:
        line = line.extended(search_overrides(first_job, overrides))
        overrides = _parsed(line)
    else:
        _refuse_endless_grid(overrides)
    _refuse_shared_mistake(line, overrides)

    swept = {
        each.key_or_group: str(each.input_line).partition("=")[2] for each in overrides if each.is_sweep_override()
    }
    swept |= {key.lstrip("+"): values for key, values in (hydra.sweeper.params or {}).items()}
    if "run_dir" in swept:
        raise UserError("run_dir names the folder of the whole sweep. Give one; each job gets a folder inside it.")
    folder = _folder(first_job, overrides)
    tracking = TrackingSettings.checked(first_job.values["tracking"], "tracking")
    shown = tuple(override.removeprefix("++") for override in typed.overrides)
    line = line.extended([f"hydra.sweep.dir={quoted(str(folder.resolve()))}"])
    return line, SweepSettings(folder, swept, shown, tracking, is_search)


def _folder(first_job: Composed, overrides: Sequence[Override]) -> Path:
    """Unless the user names it, the same command finds the same folder."""
    typed = {override.key_or_group: str(override.input_line).removeprefix("++") for override in overrides}
    identity = sorted(override for key, override in typed.items() if not key.startswith(INCIDENTAL))
    own_name = first_job.hydra.sweep.dir if "hydra.sweep.dir" in typed else f"runs/sweep_{digest(identity)}"
    return Path(str(first_job.values["run_dir"] or own_name)).expanduser()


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


def _refuse_shared_mistake(line: CommandLine, overrides: Sequence[Override]) -> None:
    """The first and the last job differ in every swept value, so a mistake that both have lies in none of those."""
    mistake = _mistake_in(line.replaced(one_job(overrides, 0)).compose())
    if mistake and mistake == _mistake_in(line.replaced(one_job(overrides, -1)).compose()):
        raise UserError(mistake)


def _mistake_in(job: Composed) -> str | None:
    """Building a learner also compiles its simulator, once, before the workers would each do so."""
    config = run_config(job)
    if "submitit_folder" in job.hydra.launcher and config["hardware"]["device"] == "gpu":
        config["hardware"]["device"] = "cpu"  # the GPU is on another machine
    try:
        build_learner(TrainSettings.checked(config)).envs.close()
    except UserError as error:
        return str(error)
    except Exception:  # a fault in code; the job will record it, with its traceback
        return None
    return None
