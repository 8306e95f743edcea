"""What the tuner costs a service: python -m benchmarks.tuner_cost [STEPS] [model|dqn] [KNOBS]

The DQN trains without rest. The model learns within `record_step`.
"""

import resource
import sys
import time

import numpy as np

from allot.online import Knob, Tuner

TIMED = 20_000  # the last so many calls of `act`, each after a pause in which training has the interpreter


def clocks() -> np.ndarray:
    """The wall's time, and this thread's own, which other work on the machine does not lengthen."""
    return np.array([time.perf_counter(), time.thread_time()])


def main(steps: int, learner: str, knob_count: int) -> None:
    knobs = {f"knob{number}": Knob(range(1, 9), default=1) for number in range(knob_count)}
    rng, state = np.random.default_rng(0), [0.0] * 4
    seconds = np.zeros((min(TIMED, steps), 2, 2))  # of `act` and of `record_step`, by each clock
    with Tuner(knobs, list("abcd"), **({"train_every_steps": 32} if learner == "dqn" else {})) as tuner:
        for step in range(1, steps + 1):
            if step > steps - TIMED or step % 50 == 0:
                time.sleep(0.001)
            following = rng.random(4).tolist()
            started = clocks()
            action = tuner.act(state)
            acted = clocks()
            tuner.record_step(state, action, following[0] - abs(action.knobs["knob0"] - 4), following)
            seconds[step % len(seconds)] = acted - started, clocks() - acted
            state = following
            if step % (steps // 5) == 0:
                memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
                print(f"step {step:,}: peak memory {memory:.0f} MB, {tuner.statistics()['updates']:,} updates")
    for name, times in zip(("act", "record_step"), 1000 * seconds.swapaxes(0, 1), strict=True):
        (median, _), (high, own) = np.percentile(times, [50, 99], axis=0)
        print(f"{name}: median {median:.2f} ms, 99th percentile {high:.2f} ms ({own:.2f} ms of processor time)")
    print("faults:", tuner.statistics()["faults"])


if __name__ == "__main__":
    steps, learner, knob_count = (*sys.argv[1:], *("100000", "model", "2")[len(sys.argv) - 1 :])
    main(int(steps), learner, int(knob_count))
