"""Running a command line under Hydra: once, once for each combination of values, or as a sweep of training runs."""

from collections.abc import Sequence

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from allot.cli import commands
from allot.cli.command_line import CommandLine, Composed, explain
from allot.errors import UserError
from allot.secrets import variables_in

SWEEP_KEYS = ("hydra/launcher", "hydra/sweeper", "hydra.launcher", "hydra.sweeper", "hydra.mode")


def launch(command: str, arguments: Sequence[str]) -> None:
    line = CommandLine.parse(command, arguments)
    several, only_shown = line.options.multirun, line.options.cfg or line.options.info
    if several and only_shown:
        raise UserError("--cfg and --info show one job. Leave out -m, and give each key one value.")
    if line.options.resolve and variables_in(line.compose().values.get("env")):
        raise UserError("--resolve would print values of env.kwargs that come from the environment. Leave it out.")
    if several and command == "train" and not any(word.startswith("resume=") for word in arguments):
        from allot.cli.sweep import launch_sweep  # it imports torch

        return launch_sweep(line)
    if not only_shown and (key := next((word for word in arguments if word.lstrip("+").startswith(SWEEP_KEYS)), None)):
        raise UserError(f"{key} applies only to a sweep of new runs: allot train -m KEY=A,B")
    _run_in_turn(line)


def _run_in_turn(line: CommandLine) -> None:
    mistakes = []

    def task(config: DictConfig) -> None:
        """A mistake waits until Hydra has returned, so that it prints nothing of its own and the other jobs go on."""
        try:
            composed = Composed.of(config, HydraConfig.get())
            getattr(commands, line.command)(composed if line.command == "train" else composed.values)
        except (UserError, OmegaConfBaseException) as error:
            number = f"job {HydraConfig.get().job.num}: " if line.options.multirun else ""
            mistakes.append(number + (str(error) if isinstance(error, UserError) else explain(error, line.command)))

    line.run(task)
    if mistakes:
        raise UserError("\n".join(mistakes))
