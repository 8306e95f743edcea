"""Numba's complaints about a user's kernels, in plain words."""

import re
from pathlib import Path

import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from allot.envs.simulated import SimulatedEpisodes, Simulation, any_tickets
from allot.errors import UserError

KERNEL_RULES = (
    "A kernel is marked @kernel and calls only other kernels and `math`. It works on numbers, tuples and the arrays "
    "that it is given, and makes no array, list or string."
)


def compile_kernels(simulation: Simulation, name: str) -> None:
    """An empty batch compiles every kernel and runs none, so a fault is told before any run exists."""
    refusal = f"Numba cannot compile env={name}."
    try:
        envs = SimulatedEpisodes(simulation, any_tickets(0))
        envs.make_moves(envs.rule_moves(0, np.zeros(0)))
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise UserError(f"{refusal} {_plainly(error)}") from None
    except KeyError as error:  # all that Numba says of a mistyped field
        raise UserError(f"{refusal} A kernel uses the field {error}, which its record does not have.") from None


def _plainly(error: Exception) -> str:
    """Numba wraps the cause in an account of every call round it, and shows the innermost line first."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    places = re.finditer(r'File "(?P<file>[^"]+)", line (?P<line>\d+):\n(?:.*\n)*?(?P<code>.*)\n *\^', text)
    users = next((place for place in places if "allot/envs/" not in Path(place["file"]).as_posix()), None)
    before = text[: users.start() if users else None]
    innermost = re.split(r"Failed in nopython mode pipeline.*\n", before)[-1].strip()
    cause = re.split(r"\n\n|There are \d+ candidate|During:", innermost)[0]
    where = f"\n{users['file']}, line {users['line']}:\n    {users['code'].strip()}" if users else ""
    return f"{' '.join(cause.split())}{where}\n{KERNEL_RULES}"
