"""How well the tuner's trials tell a worse or better policy from an equal one: python -m benchmarks.trials [TRIALS]

The service's load swings threefold. Noise is half the mean reward, with autocorrelation 0.5. A knob that is on
multiplies the reward by `effect`, one step late, and the policy on trial turns it on.
"""

import math
import sys
from collections import Counter

import numpy as np
import torch

from allot.envs.knobs import knob_spec
from allot.networks.build import build_network
from allot.networks.policy import Policy
from allot.online import Knob, Tuner, Verdict
from allot.online.dqn_learner import NETWORK


def policy_that_prefers(action: str, knobs: dict[str, Knob], signals: list[str]) -> Policy:
    """It takes `action` while it can, and then holds."""
    spec = knob_spec(signals, list(knobs))
    network = build_network(spec, NETWORK)
    with torch.no_grad():
        network.get_parameter("actions.bias")[[0, spec.actions.index(action)]] = torch.tensor([10.0, 20.0])
    return Policy(network, {"knobs": {name: knob.values for name, knob in knobs.items()}}, 1)


def trial(effect: float, seed: int) -> Verdict:
    """The first verdict of a real tuner, at its default settings."""
    rng, knobs = np.random.default_rng(seed), {"on": Knob([0, 1], default=0)}
    period, phase, noise, was_on = rng.uniform(50, 1000), rng.uniform(0, 2 * math.pi), rng.normal(), 0
    verdicts: list[Verdict] = []
    policy = policy_that_prefers("on+", knobs, ["load"])
    callbacks = {"on_policy_update": verdicts.append, "on_rollback": verdicts.append}
    with Tuner(knobs, ["load"], start_from=policy, seed=seed, **callbacks) as tuner:
        step = 0
        while not verdicts:
            load = 1 + 0.5 * math.sin(phase + 2 * math.pi * step / period)
            action = tuner.act([load])
            noise = 0.5 * noise + math.sqrt(0.75) * rng.normal()
            tuner.record_step([load], action, load * (effect if was_on else 1) + 0.5 * noise, [load])
            was_on, step = action.knobs["on"], step + 1
    return verdicts[0]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    for index, (name, factor) in enumerate({"30% worse": 0.7, "equal": 1.0, "30% better": 1.3}.items()):
        results = [trial(factor, index * count + seed) for seed in range(count)]
        in_time = sum(not verdict.is_promotion and verdict.step <= 500 for verdict in results)
        reasons, steps = Counter(verdict.reason for verdict in results), [verdict.step for verdict in results]
        print(f"{name}: {dict(reasons)}; {in_time} rolled back within 5 episodes; median {np.median(steps):.0f} steps")
