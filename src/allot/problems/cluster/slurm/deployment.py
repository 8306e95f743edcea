"""The files of `allot export format=slurm`, filled in from `templates/`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from allot.data.sacct_lines import COMMAND as SACCT_COMMAND
from allot.data.text import counted
from allot.errors import UserError
from allot.problems.cluster.formulas import in_plain_words
from allot.problems.cluster.measures import METRICS
from allot.problems.cluster.replay import UNIT_NOUNS
from allot.problems.cluster.rules import RULES
from allot.problems.cluster.settings import ClusterSettings
from allot.problems.cluster.slurm.machine import Machine
from allot.problems.cluster.slurm.methods import YEAR, method_for
from allot.problems.cluster.slurm.quoting import code_span, lua_string, shell_word
from allot.problems.cluster.slurm_conf import NEVER
from allot.problems.cluster.state import HOUR, WEEK
from allot.problems.problem import Rule
from allot.problems.protocols import Deployment, RuleToDeploy
from allot.shown import in_words, spoken

PAGE, CONF, LUA, SCRIPT = "README.md", "slurm.conf", "job_submit.lua", "rank_jobs.py"
# An update that changes nothing still passes through job_submit.lua.
ENROL_COMMAND = "squeue --all --noheader --states=PENDING --format='update JobId=%A Nice=%y' | scontrol"
RESET_COMMAND = "squeue --all --noheader --format='update JobId=%F SiteFactor=0' | sort -u | scontrol"
LONGEST_WINDOW = 43_200  # minutes; the most that bf_window takes
FEW_RESERVATIONS = "So install the SchedulerParameters at the end of README.md too."
NO_LIMITS = "Most jobs of the log have no time limit, so their true run times stood in. Expect a much smaller gain."
GENERATED = "These rules were tuned on a generated workload. Before you install any, tune them on your cluster's log."


def deployment(chosen: RuleToDeploy, usual_today: str) -> Deployment:
    settings, machine = ClusterSettings.checked(chosen.settings, "env"), Machine.checked(chosen.facts)
    warnings: tuple[str, ...] = (GENERATED,) if settings.data is None else ()
    warnings += tuple(f"{warning} {FEW_RESERVATIONS}" for warning in chosen.warnings)
    warnings += (NO_LIMITS,) if machine.lacks_limits else ()
    content = {"chosen": chosen, "settings": settings, "machine": machine, "warnings": warnings}
    keeps_today = (
        chosen.name == (settings.today or usual_today) and not settings.slurm_conf and not chosen.was_asked_for
    )
    if keeps_today or chosen.name == "slurm_conf":
        page = _rendered("unchanged.md", content)
        return Deployment({PAGE: page}, (*warnings, "That is today's way, so there is nothing to change in Slurm."))

    rule, parameters = _checked_rule(chosen)
    method = method_for(rule.kind, parameters, settings, machine)
    half_life = settings.slurm_conf.half_life_hours * HOUR if settings.slurm_conf else WEEK
    content |= {
        "rule": rule,
        "parameters": parameters,
        "formula": in_plain_words(parameters),
        "method": method,
        "half_life": 0 if math.isclose(half_life, NEVER) else half_life,
        "guards": [
            (metric, settings.guards[metric.name]) for metric in METRICS if settings.guards.get(metric.name) is not None
        ],
        "window": min(math.ceil(machine.longest_limit / 60), LONGEST_WINDOW),
    }
    names = [PAGE, CONF, *([LUA] if method.penalty else []), *([SCRIPT] if method.key else [])]
    notes = (*warnings, f"{PAGE} says how to try it, and how to take it back.")
    return Deployment({name: _rendered(name, content) for name in names}, notes)


def _checked_rule(chosen: RuleToDeploy) -> tuple[Rule, dict[str, float]]:
    """Names and numbers from a saved file become code that runs as Slurm's own user, so nothing else may pass."""
    rule = next((rule for rule in RULES if rule.name == chosen.name), None)
    values = [chosen.parameters.get(name) for name in rule.parameter_names] if rule else []
    numbers = [float(value) for value in values if isinstance(value, int | float) and math.isfinite(value)]
    if rule is None or len(numbers) < len(values):
        raise UserError(f"The rule {chosen.name} in {chosen.source} is damaged, or from a later release of Allot.")
    return rule, dict(zip(rule.parameter_names, numbers, strict=True))


def _rendered(name: str, content: Mapping[str, Any]) -> bytes:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"lua": lua_string, "python": ascii, "code": code_span, "shell": shell_word}
    templates.filters |= {"slurm_time": _slurm_time, "in_words": in_words, "spoken": spoken, "counted": counted}
    constants = {"YEAR": YEAR, "NOUNS": UNIT_NOUNS, "SACCT": SACCT_COMMAND}
    commands = {"ENROL": ENROL_COMMAND, "RESET": RESET_COMMAND}
    return templates.get_template(f"{name}.jinja").render(content, **constants, **commands).encode()


def _slurm_time(seconds: float) -> str:
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return f"{hours // 24}-{hours % 24:02}:{minutes:02}:00"
