"""Every config option, and every command that the manual or the help shows, composes and has valid settings."""

import re
import shlex
from importlib.util import find_spec

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from allot import plugins
from allot.cli.command_line import CommandLine
from allot.cli.help import COMMANDS, check_flags
from allot.networks.network import NetworkSettings
from allot.problems.registry import defaults_of, problem_class, problem_names
from allot.settings import CONF, overlay
from allot.training.settings import RunSettings
from allot.workflows.learner import GROUPS
from tests.runs import ROOT

PLUGINS = [ROOT / "examples/bin_packing", ROOT / "examples/my_learning"]
START = r"(?:allot(?= )|python -m src\.train)"
PLACEHOLDER = re.compile(r"\bKEY\b|\bCOMMAND\b|\b(?:env|agent|experiment)=NAME|\.\.\.|my_problem")
EXTRAS = {"hydra/sweeper=optuna": "optuna", "hydra/launcher=slurm": "submitit", "hydra/launcher=submitit": "submitit"}


def shown_commands():
    """Lines of shell blocks, commands in running text that have a setting, and the examples of the help."""
    lines = [f"allot {name} {example}" for name, command in COMMANDS.items() for example in command.examples]
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = page.read_text(encoding="utf-8").replace("\\\n", " ")
        lines += re.findall(rf"^(?:\w+=\S+ )*({START}.*)", text, re.MULTILINE)
        lines += re.findall(rf"`({START}[^`]*=[^`]*)`", text)
    lines = [re.sub(r"\s+", " ", line).replace("python -m src.train", "allot train") for line in lines]
    return [line for line in dict.fromkeys(lines) if not PLACEHOLDER.search(line)]


def every_option():
    groups = [*COMMANDS["train"].groups, "hydra/launcher"]
    return [f"{group}={path.stem}" for group in groups for path in sorted((CONF / group).glob("*.yaml"))]


def first_job(override):
    parsed = OverridesParser.create().parse_override(override)
    if not parsed.is_sweep_override():
        return override
    value = parsed.value().start if parsed.is_interval_sweep() else next(parsed.sweep_string_iterator())
    return f"{parsed.get_key_element()}={value}"


def check(line):
    for option, package in EXTRAS.items():
        if option in line and not find_spec(package):
            pytest.skip(f"{package} is not installed")
    _, command, *arguments = (word for word in shlex.split(line, comments=True) if not word.startswith("plugins="))
    assert command in COMMANDS
    check_flags(arguments, command)
    typed = CommandLine.parse(command, arguments)
    config = typed.replaced(map(first_job, typed.overrides)).compose().values
    # Hydra lets any key of these groups pass, and leaves them to their classes.
    if "name" in (env := config.get("env", {})):
        problem_class(env["name"]).Settings.checked(overlay(defaults_of(env["name"]), env), "env")
    else:
        assert env.keys() <= {key for name in problem_names() for key in problem_class(name).Settings.model_fields}
    if command == "train":
        RunSettings.checked({key: value for key, value in config.items() if key not in (*GROUPS, "resume", "run_dir")})
        for group in ("agent", "curriculum"):
            plugins.class_at(config[group].pop("_target_"), object, group).Settings.checked(config[group], group)
        if not config["network"].keys() & {"_target_", "table"}:
            NetworkSettings.checked(config["network"], "network")


@pytest.fixture(autouse=True)
def example_plugins(monkeypatch):
    monkeypatch.setenv(plugins.VARIABLE, "")
    monkeypatch.setenv("SHOP_KEY", "the key that the manual refers to")
    monkeypatch.syspath_prepend(ROOT)  # so that what the plugins add to the path goes again
    plugins.add(PLUGINS)


@pytest.mark.parametrize("line", shown_commands())
def test_a_command_that_is_shown_composes(line):
    check(line)


@pytest.mark.parametrize("option", every_option())
def test_an_option_composes(option):
    check(f"allot train {option}")
