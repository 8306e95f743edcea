"""Services in simulated time whose best setting is known, and a ten-line bandit to set beside the tuner."""

import math
import random
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from allot.online import Knob, Tuner

STEPS = 6000
Setting = tuple[Any, ...]


def daily(step: int) -> float:
    return 1 + 0.5 * math.sin(2 * math.pi * step / 1440)


@dataclass(frozen=True)
class Service:
    """A setting's efficiency is 1 at the peak, and falls away as a bell in the positions of its knobs."""

    sizes: tuple[int, ...]
    defaults: Setting
    peak: Callable[[int, float], tuple[float, ...]]  # (step, load) -> positions
    widths: tuple[float, ...]
    load: Callable[[int], float] = daily
    noise: float = 0.15
    reward: Callable[[float, float], float] = lambda load, efficiency: 100 * load * efficiency
    is_outage: Callable[[Setting, float], bool] = lambda setting, load: False  # (setting, load)
    gives_nan: bool = False  # in an outage
    missing: float = 0.0  # the share of rewards that are NaN by chance
    drift: float = 0.0  # the deviation of each step of a random walk that is added to the reward
    lag: int = 0
    signals: tuple[str, ...] = ("arrivals",)
    limits: dict[str, float] = field(default_factory=dict)

    def efficiency(self, setting: Setting, step: int) -> float:
        """As a share of the best that any setting has at this step."""
        load = self.load(step)
        if self.is_outage(setting, load):
            return 0.0
        places = zip(setting, self.peak(step, load), self.widths, strict=True)
        return math.exp(sum(((round(peak) - peak) ** 2 - (at - peak) ** 2) / width**2 for at, peak, width in places))


class Run:
    """One life of a service."""

    def __init__(self, service: Service, seed: int) -> None:
        self.service, self.random = service, random.Random(seed)
        self.shares: list[float] = []
        self.settings: list[Setting] = []
        self._on_the_way = deque([service.defaults] * (service.lag + 1), maxlen=service.lag + 1)
        self._served = service.efficiency(service.defaults, 0)
        self._level, self.breaches = 0.0, 0

    def signals(self) -> dict[str, float]:
        load, gauss = self.service.load(len(self.shares)), self.random.gauss
        share = self.shares[-1] if self.shares else self._served
        values = {
            "arrivals": 100 * load * gauss(1, 0.05),
            "served": 100 * load * self._served,
            "latency": 50 * load**0.5 / max(share, 0.05) * gauss(1, 0.1),
            "memory": gauss(4e9, 1e8),
        }
        if self.service.gives_nan and not share:
            values["latency"] = math.nan
        self.breaches += any(values[name] > most for name, most in self.service.limits.items())
        return {name: values[name] for name in self.service.signals}

    def step(self, setting: Setting) -> float:
        service, step = self.service, len(self.shares)
        self._on_the_way.append(setting)
        self.settings.append(setting)
        self.shares.append(service.efficiency(self._on_the_way[0], step))
        self._served = self.random.gauss(self.shares[-1], service.noise)
        self._level += self.random.gauss(0, service.drift)
        if (service.gives_nan and not self.shares[-1]) or self.random.random() < service.missing:
            return math.nan
        return service.reward(service.load(step), self._served) + self._level

    def figures(self) -> dict[str, float]:
        shares = np.array(self.shares)
        is_there = np.convolve(shares, np.ones(100) / 100, "valid") >= 0.9
        return {
            "whole run": shares.mean(),
            "last 2,000": shares[-2000:].mean(),
            "steps to 90%": 100 + is_there.argmax() if is_there.any() else math.inf,
            "in outage": (shares == 0).sum(),
            "past limit": self.breaches,
            "changes": sum(a != b for a, b in zip(self.settings, self.settings[1:], strict=False)),
        }


def tuner_for(service: Service, **settings: Any) -> Tuner:
    knobs = {f"knob{k}": Knob(range(size), service.defaults[k]) for k, size in enumerate(service.sizes)}
    return Tuner(knobs, service.signals, limits=service.limits, **settings)


def serve(tuner: Tuner, run: Run, steps: int = STEPS) -> Run:
    state = run.signals()
    for _ in range(steps):
        action = tuner.act(state)
        reward = run.step(tuple(action.knobs.values()))
        tuner.record_step(state, action, reward, state := run.signals())
    return run


def bandit(run: Run, epsilon: float, memory: int) -> Run:
    """Epsilon-greedy over the neighbours of the best setting so far, by running means of the reward for an arrival."""
    sizes, rng, best = run.service.sizes, random.Random(run.random.random()), run.service.defaults
    means, counts = defaultdict(float), defaultdict(int)
    for _ in range(STEPS):
        knob, setting = rng.randrange(len(best)), best
        if rng.random() < epsilon and 0 <= (place := best[knob] + rng.choice((-1, 1))) < sizes[knob]:
            setting = (*best[:knob], place, *best[knob + 1 :])
        arrivals = run.signals().get("arrivals", 1)
        counts[setting] = min(counts[setting] + 1, memory)
        means[setting] += (np.nan_to_num(run.step(setting)) / arrivals - means[setting]) / counts[setting]
        best = max(means, key=means.__getitem__)
    return run


# The first four have batch sizes of 1, 2, 4 ... 64, and 1 to 16 workers.
POOR = Service((7, 16), (1, 3), lambda step, load: (4, 8 * load - 1), (4, 6))
GOOD = replace(POOR, defaults=(4, 7), peak=lambda step, load: (4, 7))
CLIFF = replace(GOOD, is_outage=lambda setting, load: setting[0] > 4)
THREE = Service(
    (5, 12, 8), (3, 9, 1), lambda step, load: (1, 2 + 4 * load, 4), (3, 5, 5), lambda step: daily(2 * step + 500), 0.1
)
SERVICES = {
    "poor": POOR,
    "good": GOOD,
    "cliff": CLIFF,
    "cliff with NaN": replace(CLIFF, gives_nan=True, signals=("arrivals", "latency")),
    "six knobs": Service(
        (7, 16, 5, 8, 4, 10),
        (2, 4, 1, 5, 0, 3),
        lambda step, load: (4, 8 * load - 1, 2, 3, 1, 6),
        (4, 8, 4, 6, 4, 8),
    ),
    "hidden shift": replace(GOOD, peak=lambda step, load: ((4, 7), (2, 11), (5, 4))[step // 2000 % 3]),
    "ten steps late": replace(POOR, lag=10),
    "a cost, in thousandths": replace(THREE, reward=lambda load, share: -1e-3 * load / max(share, 0.02)),
    "a large offset": replace(THREE, reward=lambda load, share: 1e6 + 10 * share),
    "no noise": replace(THREE, noise=0),
    "much noise": replace(THREE, noise=0.4),
    "signals that follow the knobs": replace(THREE, signals=("served", "latency", "memory", "arrivals")),
    "no signal of the load": replace(THREE, signals=("memory",)),
    "load in bursts": replace(THREE, load=lambda step: 1.5 if step // 70 % 3 == 0 else 0.6),
    "a reward that drifts": replace(
        THREE, signals=("memory",), load=lambda step: 1.0, reward=lambda load, share: share, drift=0.02
    ),
    "readings that go missing": replace(THREE, missing=0.1),
    "fine knobs": Service((100, 40), (20, 30), lambda step, load: (60, 8 + 8 * load), (50, 20), noise=0.1),
    "outage at high load": replace(
        POOR, is_outage=lambda setting, load: setting[1] < 8 * load - 3, gives_nan=True, defaults=(2, 12)
    ),
    "defaults past a limit": replace(POOR, signals=("arrivals", "latency"), limits={"latency": 100}),
    "a limit that the load breaks": replace(POOR, limits={"arrivals": 140}),
}
