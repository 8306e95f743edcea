"""A tuner that learns inside a running service, and keeps a new policy only on evidence."""

from allot.online.declarations import Action, Episode, Knob, Verdict
from allot.online.explanation import Explanation
from allot.online.tuner import Tuner

__all__ = ["Action", "Episode", "Explanation", "Knob", "Tuner", "Verdict"]
