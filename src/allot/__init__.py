"""Allot trains policies that hand out scarce things. Importing it registers its problems with Gymnasium."""

from allot.api import check, compare, evaluate, export, load, solve, train
from allot.errors import UserError
from allot.problems.registration import add_plugins, register

__all__ = ["UserError", "add_plugins", "check", "compare", "evaluate", "export", "load", "solve", "train"]

register()
