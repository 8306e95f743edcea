"""The `allot` command: picks the subcommand, hands it its config, and turns mistakes into one message."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from allot.cli.help import COMMANDS, check_flags, help_for, overview
from allot.errors import Interrupted, UserError
from allot.problems.registration import add_plugins
from allot.runs.files import disk_faults_explained
from allot.secrets import Redacting
from allot.settings import nearest

HELP = {"-h", "--help"}


def main(arguments: Sequence[str] | None = None) -> None:
    command, *overrides = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    # Imports make a million objects that live to the end. Sifting them for garbage would take over a second.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    sys.stderr = sys.stderr if isinstance(sys.stderr, Redacting) else Redacting(sys.stderr)
    try:
        with disk_faults_explained():
            run(command, overrides)
    except UserError as error:
        sys.exit(f"allot: {error}")
    except Interrupted as interruption:
        sys.exit(interruption.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # torch's compiler, which would print each of its objects as a leak
        gc.freeze()


def run(command: str, arguments: Sequence[str]) -> None:
    # Plugins add to what Hydra can choose from, so their key is read before Hydra starts.
    add_plugins([word.removeprefix("plugins=") for word in arguments if word.startswith("plugins=")])
    arguments = [word for word in arguments if not word.startswith("plugins=")]
    if command in HELP:
        print(overview())
    elif command not in COMMANDS:
        hint = nearest(command, [*COMMANDS, "--help"])
        raise UserError(f"There is no command {command!r}; the commands are {', '.join(COMMANDS)}.{hint}")
    elif HELP & set(arguments):
        print(help_for(command))
    else:
        check_flags(arguments, command)
        # Idle torch threads spin for long by default, and two runs on the same cores then all but stop each other.
        os.environ.setdefault("GOMP_SPINCOUNT", "10000")
        from allot.cli.launch import launch  # help does not wait for Hydra

        launch(command, arguments)
