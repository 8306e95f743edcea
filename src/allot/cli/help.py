"""Help and suggestions. Keys, defaults and options are read from the config files, so they are never out of date."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import yaml

from allot import plugins
from allot.errors import UserError
from allot.settings import CONF, nearest


class Command(NamedTuple):
    """Its keys are in `conf/NAME.yaml`, and `commands.NAME` takes them."""

    summary: str
    examples: tuple[str, ...]
    groups: tuple[str, ...] = ()


COMMANDS = {
    "train": Command(
        "train a policy and compare it with the rules",
        (
            "agent=ppo steps=500000",
            "env.data=my_jobs.csv env.gpus.count=16 run_dir=runs/mine",
            "env=gym env.id=Taxi-v4 agent=tabular",
            "-m seed=0,1,2 agent=dqn,ppo hydra/launcher=joblib",
            "-m agent=ppo hydra/sweeper=optuna",
            "resume=runs/mine steps=5000000",
            "--cfg job env=ordering",
        ),
        ("env", "agent", "network", "curriculum", "hardware", "experiment"),
    ),
    "evaluate": Command(
        "compare the rules, and a saved policy if one is given, and recommend one of them",
        (
            "policy=runs/mine",
            "env=cluster env.data=jobs.txt out=advice",
            "policy=runs/mine env.data=next_month.csv out=results",
        ),
    ),
    "solve": Command(
        "write a plan for a file, by the recommended policy or rule",
        ("policy=runs/mine input=next_month.csv out=plan.csv", "env=ordering input=backlog.csv"),
    ),
    "export": Command(
        "write a policy as an ONNX model, or a queue order as Slurm settings",
        ("policy=runs/mine out=policy.onnx", "policy=advice format=slurm out=slurm"),
    ),
    "check": Command(
        "look for the usual mistakes in a problem's simulator",
        ("plugins=my_folder env=my_problem", "env=ordering env.level=large"),
        ("env",),
    ),
    "compare": Command(
        "compare runs over their seeds, grouped by what differs",
        ("runs=runs/first,runs/second out=comparison", "'runs=runs/*ppo*'"),
    ),
    "sync": Command("send a run or a sweep to MLflow that did not get there", ("run=runs/mine",)),
}
FLAGS = {
    "-m, --multirun": "run each combination of values, written as KEY=A,B",
    "--cfg job": "print every setting that would be used, and stop",
    "-h, --help": "show this",
}
HYDRA_FLAGS = (
    *("-m", "--multirun", "-c", "--cfg", "--resolve", "-p", "--package", "-i", "--info"),
    *("-cd", "--config-dir", "--hydra-help", "--help"),
)
TAKE_A_VALUE = ("-c", "--cfg", "-p", "--package", "-i", "--info", "-cd", "--config-dir")
PLUGINS_KEY = {"plugins=FOLDER": "your own problems, agents, networks and presets"}
KEY_LINE = re.compile(r"(?P<indent> *)(?P<key>\w+):(?P<value>[^#]*)(?:# (?P<comment>.*))?")
WIDTH = 120


def overview() -> str:
    return "\n\n".join(
        [
            "usage: allot COMMAND [-m] KEY=VALUE...",
            _section("Commands", {name: command.summary for name, command in COMMANDS.items()}),
            _section("Groups of `allot train`", _groups("train")),
            "Examples:" + "".join(f"\n  allot {name} {command.examples[0]}" for name, command in COMMANDS.items()),
            "`allot COMMAND --help` lists a command's keys.",
        ]
    )


def help_for(name: str) -> str:
    command = COMMANDS[name]
    sections = (
        f"usage: allot {name} [-m] KEY=VALUE...\n\n{command.summary[0].upper()}{command.summary[1:]}.",
        _section("Groups, each with keys of its own that --cfg job shows", _groups(name)),
        _section("Keys, with their defaults", dict(_documented_keys(name)) | PLUGINS_KEY),
        _section("Flags", FLAGS),
        "Examples:" + "".join(f"\n  allot {name} {example}" for example in command.examples),
    )
    return "\n\n".join(filter(None, sections))


def check_flags(arguments: Sequence[str], command: str) -> None:
    """Refuse what is neither KEY=VALUE nor one of Hydra's flags."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        name = word.partition("=")[0]
        if name in HYDRA_FLAGS or before in TAKE_A_VALUE or word[:1] == "~" or ("=" in word and word[0] != "-"):
            continue
        key = name.lstrip("-").replace("-", "_")
        if key in _known_keys(command):
            hint = f" Write {key}=VALUE."
        else:
            hint = nearest(key, [flag[2:] for flag in HYDRA_FLAGS]).replace("mean ", "mean --")
            hint = hint or nearest_key(key, command) or f" `allot {command} --help` lists the keys."
        raise UserError(f"{word} is neither a flag of `allot {command}` nor KEY=VALUE.{hint}")


def nearest_key(key: str, command: str) -> str:
    """Suggest a key that is spelt much the same, or else one that lies in a group."""
    known = [name for name in _known_keys(command) if name != key]
    in_groups = {name.partition(".")[2]: name for name in reversed(known) if "." in name}
    if key in in_groups:
        return f" Did you mean {in_groups[key]}?"
    return nearest(key, known)


def _known_keys(command: str) -> list[str]:
    config = yaml.safe_load((CONF / f"{command}.yaml").read_text(encoding="utf-8"))
    keys = [*_dotted_keys(config), *COMMANDS[command].groups, "plugins"]
    for group in {*COMMANDS[command].groups, *config.keys() & {"env"}} - {"experiment"}:
        for file in plugins.options(group).values():
            keys += _dotted_keys(yaml.safe_load(file.read_text(encoding="utf-8")), f"{group}.")
    return keys


def _dotted_keys(config: Any, prefix: str = "") -> Iterator[str]:
    for key, value in config.items() if isinstance(config, dict) else ():
        if key not in ("defaults", "_target_"):
            yield f"{prefix}{key}"
            yield from _dotted_keys(value, f"{prefix}{key}.")


def _groups(command: str) -> dict[str, str]:
    return {f"{group}=": ", ".join(plugins.options(group)) for group in COMMANDS[command].groups}


def _documented_keys(command: str) -> Iterator[tuple[str, str]]:
    """Each key of the command's file as it would be typed, with the comment beside it."""
    parent = ""
    for line in (CONF / f"{command}.yaml").read_text(encoding="utf-8").splitlines():
        if not (found := KEY_LINE.fullmatch(line)):
            continue
        key, value = found["key"], found["value"].strip()
        if not value:
            parent = key
        elif not (found["indent"] and parent == "hydra"):
            shown = {"???": "= (needed)", "{}": ".KEY=VALUE"}.get(value, f"={value}")
            yield f"{parent + '.' if found['indent'] else ''}{key}{shown}", found["comment"] or ""


def _section(title: str, rows: dict[str, str]) -> str:
    width = max(map(len, rows), default=0) + 4
    lines = (
        textwrap.fill(text, WIDTH, initial_indent=f"  {name}".ljust(width), subsequent_indent=" " * width)
        or f"  {name}"
        for name, text in rows.items()
    )
    return "\n".join([f"{title}:", *lines]) if rows else ""
