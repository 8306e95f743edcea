"""Allot trains policies that hand out scarce things. Importing it registers its problems with Gymnasium."""

from allot.api import add_plugins, check, compare, evaluate, export, load, solve, train
from allot.errors import UserError
from allot.problems.registration import register

__all__ = ["UserError", "add_plugins", "check", "compare", "evaluate", "export", "load", "solve", "train"]

register()
