"""What the tuner believes, as data that also prints as text."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from allot.online.control import Control
from allot.online.hazards import Hazard

LEVELS = 5
WHAT_HAPPENED = {"worse": "the reward collapsed", "no feedback": "feedback stopped", "limit": "a limit was breached"}


class Level(NamedTuple):
    signals: dict[str, float]  # that describe this level of load; none, while no signal is known to
    knobs: dict[str, Any]  # the best setting
    gain: float  # over the defaults, in reward for a step
    interval: tuple[float, float]  # 95%

    def __str__(self) -> str:
        load = ", ".join(f"{name} near {_number(value)}" for name, value in self.signals.items()) or "any load"
        setting = ", ".join(f"{name} = {value}" for name, value in self.knobs.items())
        if self.interval == (0, 0):
            return f"At {load}: {setting}, the defaults."
        low, high = map(_number, self.interval)
        return f"At {load}: {setting}. It gains {_number(self.gain)} a step over the defaults ({low} to {high})."


class Avoided(NamedTuple):
    knobs: dict[str, list[Any]]  # a setting is avoided if each of these knobs has one of its listed values
    signals: dict[str, tuple[float, float]]  # while each of these is in its range
    reason: str
    failures: int
    steps_left: int  # until it may be tried again

    def __str__(self) -> str:
        setting = " with ".join(f"{name} = {_values(values)}" for name, values in self.knobs.items())
        ranges = [f"{name} is {_number(least)} to {_number(most)}" for name, (least, most) in self.signals.items()]
        when = f" while {' and '.join(ranges)}" if ranges else ""
        times = "once" if self.failures == 1 else f"{self.failures} times"
        return f"It avoids {setting}{when}, for {self.steps_left:,} more steps: {WHAT_HAPPENED[self.reason]} {times}."


@dataclass(frozen=True)
class Explanation:
    steps: int  # that it has learned from
    levels: list[Level]  # from low load to high
    avoided: list[Avoided]
    lag: int  # steps that the reward takes to show a change

    def __str__(self) -> str:
        if not self.levels and not self.avoided:
            return "It has learned nothing yet."
        lines = [f"The best settings after {self.steps:,} steps, with 95% intervals:", *self.levels, *self.avoided]
        if self.lag:
            lines.append(f"The reward shows a change {self.lag} step{'s' * (self.lag > 1)} late.")
        return "\n".join(map(str, lines))


def explain(control: Control) -> Explanation:
    model = control.model
    avoided = [_avoided(control, hazard) for hazard in control.safety.hazards.in_force()]
    return Explanation(model.steps, _levels(control), avoided, model.lag)


def _levels(control: Control) -> list[Level]:
    """The range of the most telling signal is cut into equal parts, and each stands for its steps' mean signals."""
    model, rows = control.model, control.model.rows
    if not model.is_fitted:
        return []
    if not model.loads:
        return [_level(control, model.signals.smoothed, [])]
    values = rows.signals[:, model.loads[0]]
    least, most = np.quantile(values, [0.02, 0.98], weights=rows.counts, method="inverted_cdf")
    parts = np.digitize(values, np.linspace(least, most, LEVELS + 1)[1:-1])
    groups = (parts == part for part in np.unique(parts))
    means = (np.average(rows.signals[group], axis=0, weights=rows.counts[group]) for group in groups)
    return [_level(control, signals, model.loads[:1]) for signals in means]


def _level(control: Control, signals: np.ndarray, shown: list[int]) -> Level:
    panel, model, allowed = control.panel, control.model, partial(control.safety.allows, signals=signals)
    best = control.climber.choice(panel.defaults, signals, allowed, change_cost=0)
    gain, interval = (0.0, (0.0, 0.0)) if best == panel.defaults else model.gain(best, signals)
    return Level({panel.signals[load]: float(signals[load]) for load in shown}, panel.values(best), gain, interval)


def _avoided(control: Control, hazard: Hazard) -> Avoided:
    panel, model = control.panel, control.model
    turns = zip(panel.knobs.items(), hazard.positions, hazard.directions, strict=True)
    knobs = {
        name: knob.values[position:] if direction > 0 else knob.values[: position + 1]
        for (name, knob), position, direction in turns
        if direction
    }
    ranges = zip(model.loads, *(ends.tolist() for ends in control.safety.hazards.range_of(hazard)), strict=True)
    signals = {panel.signals[load]: (least, most) for load, least, most in ranges}
    return Avoided(knobs, signals, hazard.reason, hazard.failures, hazard.banned_until - model.steps)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def _values(values: list[Any]) -> str:
    return " or ".join(map(str, values)) if len(values) <= 2 else f"{values[0]} to {values[-1]}"
