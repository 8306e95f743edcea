"""What the tuner costs a service while it trains without rest: python -m benchmarks.tuner_cost [STEPS]"""

import resource
import sys
import time

import numpy as np

from allot.online import Knob, Tuner

TIMED = 20_000  # the last so many calls of `act`, each after a pause in which training has the interpreter


def main(steps: int) -> None:
    knobs = {"batch": Knob([1, 2, 4, 8, 16], default=1), "workers": Knob(range(1, 9), default=1)}
    rng, seconds, state = np.random.default_rng(0), np.zeros(min(TIMED, steps)), [0.0] * 4
    with Tuner(knobs, list("abcd"), train_every_steps=32) as tuner:
        for step in range(1, steps + 1):
            if step > steps - TIMED or step % 50 == 0:
                time.sleep(0.001)
            started = time.perf_counter()
            action = tuner.act(state)
            seconds[step % len(seconds)] = time.perf_counter() - started
            following = rng.random(4).tolist()
            tuner.record_step(state, action, following[0] - abs(action.knobs["workers"] - 4), following)
            state = following
            if step % (steps // 5) == 0:
                memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
                print(f"step {step:,}: peak memory {memory:.0f} MB, {tuner.statistics()['updates']:,} updates")
    median, high = 1000 * np.percentile(seconds, [50, 99])
    print(f"act: median {median:.2f} ms, 99th percentile {high:.2f} ms; {tuner.statistics()}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
