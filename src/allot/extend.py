"""All that a problem of your own needs, under one import. docs/extending.md walks through an example."""

from allot.data.number_rows import read_numbers
from allot.envs.interface import Spec
from allot.envs.kernels import ILLEGAL, Record, Rng, between, integer, kernel, normal, record, uniform, weighted, write
from allot.envs.simulator import Simulator
from allot.errors import UserError
from allot.metric import Metric
from allot.problems.problem import Rule
from allot.problems.settings import LevelledSettings, ProblemSettings
from allot.problems.simulated import SimulatedProblem as CustomProblem

__all__ = [
    "ILLEGAL",
    "CustomProblem",
    "LevelledSettings",
    "Metric",
    "ProblemSettings",
    "Record",
    "Rng",
    "Rule",
    "Simulator",
    "Spec",
    "UserError",
    "between",
    "integer",
    "kernel",
    "normal",
    "read_numbers",
    "record",
    "uniform",
    "weighted",
    "write",
]
