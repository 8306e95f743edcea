"""How many GPUs and processors a job held, from Slurm's lists of resources and its plain counts."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from allot.data.columns import Column
from allot.data.job_table import SIZE_ROLES
from allot.data.numbers import read_amounts
from allot.data.sacct_lines import COMMAND
from allot.data.tables import Role
from allot.data.text import name_key

SIZE_FIELDS = {  # what was allocated goes before what was requested
    "allocated": Role(["AllocTRES"]),
    "allocated_gres": Role(["AllocGRES"]),
    "cpus": Role(["AllocCPUS"], ["NCPUS"]),
    "requested": Role(["ReqTRES"]),
    "requested_gres": Role(["ReqGRES"]),
    "requested_cpus": Role(["ReqCPUS"]),
}
NODES = Role(["NNodes"], ["AllocNodes", "ReqNodes"])

_COUNT = r"([0-9]{1,9}(?:\.[0-9]+)?)([KM]?)"  # Slurm may shorten 2048 to 2K
_MULTIPLES = {"": 1, "K": 2**10, "M": 2**20}
_CPUS = re.compile(rf"(?:^|,)cpu={_COUNT}(?=,|$)")
_NODES = re.compile(rf"(?:^|,)node={_COUNT}(?=,|$)")
_GPUS = re.compile(rf"(?:^|,)(?:gres/)?gpu[=:]{_COUNT}(?=,|$)")
_TYPED_GPUS = re.compile(rf"(?:^|,)(?:gres/)?gpu:[^,=:]+[=:]{_COUNT}(?=,|$)")
_GRES_GPUS = re.compile(r"(?:^|,)(?:PER_[A-Z]+:)?(?:gres[:/])?gpu(?::[^,:=]+?)??(?:[:=]([0-9]{1,9}))?(?=,|$)")


def read_sizes(columns: Mapping[str, Column]) -> dict[str, np.ndarray]:
    """For each job and resource, the first count above zero among the fields."""
    sizes: dict[str, np.ndarray] = {}
    for role in (role for role in (*SIZE_ROLES, *SIZE_FIELDS) if role in columns):
        column, key = columns[role], name_key(columns[role].name)
        if key.endswith("tres"):
            counts = {"gpus": _each(column, _tres_gpus), "processors": _each(column, lambda text: _sum(_CPUS, text))}
        elif key.endswith("gres"):
            counts = {"gpus": _each(column, _gres_gpus)}
            if key == "reqgres":
                counts["gpus"] *= _multiples_of_request(columns, column, counts["gpus"], sizes.get("gpus", 0))
        else:
            counts = {role if role in SIZE_ROLES else "processors": _plain_counts(column)}
        for resource, count in counts.items():
            earlier = sizes.get(resource, 0)
            sizes[resource] = np.where(earlier > 0, earlier, count)
    return sizes


def _multiples_of_request(
    columns: Mapping[str, Column], column: Column, asked: np.ndarray, known: np.ndarray | int
) -> np.ndarray:
    """ReqGRES holds what `--gres` asked for, which is for each node unless it says PER_JOB."""
    nodes = _plain_counts(columns["nodes"]) if "nodes" in columns else np.zeros(len(asked))
    for role in columns.keys() & {"allocated", "requested"}:
        nodes = np.fmax(nodes, _each(columns[role], lambda text: _sum(_NODES, text)))
    multiples = np.select([column.matches(".*PER_JOB:.*"), column.matches(".*PER_(?:TASK|SOCKET):.*")], [1, 0], nodes)
    column.refuse(
        (asked > 0) & (known == 0) & ~(multiples > 0),
        f"counts GPUs for each node, socket or task, and the log does not say how many. Add NNodes, or use: {COMMAND}",
    )
    return multiples


def _plain_counts(column: Column) -> np.ndarray:
    multiples = _each(column, lambda text: _MULTIPLES.get(text[-1:], 1))
    amounts = read_amounts(replace(column, cells=column.cells.str.rstrip("KM")), decimal_comma=False)
    return np.nan_to_num(np.round(amounts * multiples))


def _each(column: Column, count: Callable[[str], int]) -> np.ndarray:
    codes, texts = pd.factorize(column.cells)
    return np.array([count(text) for text in texts.tolist()], dtype=float)[codes]


def _tres_gpus(resources: str) -> int:
    return _sum(_GPUS, resources) or _sum(_TYPED_GPUS, resources)


def _gres_gpus(resources: str) -> int:
    return sum(int(count or 1) for count in _GRES_GPUS.findall(resources))


def _sum(pattern: re.Pattern[str], resources: str) -> int:
    return sum(round(float(number) * _MULTIPLES[letter]) for number, letter in pattern.findall(resources))
