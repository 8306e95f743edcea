"""A threaded batching server on loopback, tuned while it serves: python examples/batching_server.py [SECONDS] [PLOT]

It starts from a poor setting. A load generator sends a bounded, swinging stream of requests and times the replies.
"""

import math
import queue
import random
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from allot.online import Knob, Tuner, Verdict

KNOBS = {"batch": Knob([1, 2, 4, 8], default=1), "workers": Knob([1, 2, 3, 4, 6], default=1)}
BATCH_SECONDS, ITEM_SECONDS = 0.012, 0.002  # the model's cost
TARGET_SECONDS, TIMEOUT_SECONDS = 0.08, 0.1
STEP_SECONDS, USUAL_RATE = 0.1, 300


class Server:
    """Answers each line with that line, after its batch has run, or with a minus sign before it if it timed out."""

    def __init__(self, connection: socket.socket) -> None:
        self.knobs = {name: knob.default for name, knob in KNOBS.items()}
        self.waiting: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        self._connection, self._sending = connection, threading.Lock()
        threading.Thread(target=self._receive, daemon=True).start()
        for number in range(max(KNOBS["workers"].values)):
            threading.Thread(target=self._work, args=[number], daemon=True).start()

    def _receive(self) -> None:
        for line in self._connection.makefile("rb"):
            self.waiting.put((time.monotonic(), line))

    def _work(self, number: int) -> None:
        while True:
            replies, batch = [], 0
            with suppress(queue.Empty):
                while number < self.knobs["workers"] and batch < self.knobs["batch"]:
                    arrived, line = self.waiting.get(block=not batch, timeout=STEP_SECONDS)
                    in_time = time.monotonic() - arrived < TIMEOUT_SECONDS - TARGET_SECONDS / 2
                    replies.append(line if in_time else b"-" + line)
                    batch += in_time
            time.sleep(BATCH_SECONDS + ITEM_SECONDS * batch)
            with self._sending:
                self._connection.sendall(b"".join(replies))


def generate_load(connection: socket.socket, seconds: float) -> None:
    started = due = time.monotonic()
    while due < started + seconds:
        due += random.expovariate(USUAL_RATE * (1 + 0.4 * math.sin((due - started) / 5)))
        time.sleep(max(due - time.monotonic(), 0))
        connection.sendall(b"%f\n" % time.monotonic())


def time_replies(connection: socket.socket, latencies: queue.SimpleQueue[float]) -> None:
    for line in connection.makefile("rb"):
        latencies.put(TIMEOUT_SECONDS if line.startswith(b"-") else time.monotonic() - float(line))


def tune(server: Server, latencies: queue.SimpleQueue[float], seconds: float) -> tuple[list[Any], list[Verdict]]:
    history, verdicts, state = [], [], {"replies": 0, "queue": 0, "late": 0}
    tuner = Tuner(
        KNOBS,
        signals=list(state),
        reward={"late": -1.0, "workers": -0.03},
        on_policy_update=verdicts.append,
        on_rollback=verdicts.append,
    )
    with tuner:
        for _ in range(round(seconds / STEP_SECONDS)):
            action = tuner.act(state)
            server.knobs = action.knobs
            time.sleep(STEP_SECONDS)
            seen = np.array([latencies.get() for _ in range(latencies.qsize())] or [0.0])
            following = {"replies": len(seen), "queue": server.waiting.qsize(), "late": (seen > TARGET_SECONDS).mean()}
            tuner.record_step(state, action, following | action.knobs, following)
            history.append((*action.knobs.values(), 1000 * np.percentile(seen, 95), following["late"]))
            state = following
    print(tuner.explain())
    return history, verdicts


def plot(history: np.ndarray, verdicts: list[Verdict], path: str) -> None:
    figure, seconds = Figure((10, 5.5), layout="constrained"), np.arange(len(history)) * STEP_SECONDS
    panels = figure.subplots(3, 1, sharex=True)
    for axes, column, label in zip(panels, history.T, (*KNOBS, "p95 latency, ms"), strict=False):
        axes.step(seconds, column, color="#457b9d", linewidth=0.7)
        axes.set(ylabel=label, ylim=(0, None))
        for kind, colour, is_promotion in (("promotion", "#2a9d8f", True), ("rollback", "#e76f51", False)):
            moments = [verdict.step * STEP_SECONDS for verdict in verdicts if verdict.is_promotion == is_promotion]
            axes.vlines(moments, 0, 1, colour, label=kind, linewidth=2, transform=axes.get_xaxis_transform())
    panels[-1].axhline(1000 * TARGET_SECONDS, color="grey", linestyle="--", label="latency target")
    panels[-1].set_xlabel("seconds")
    figure.legend(*panels[-1].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=90)


def main(seconds: float, path: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = socket.create_connection(listener.getsockname())
        connection, _ = listener.accept()
    for end in (client, connection):
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    latencies: queue.SimpleQueue[float] = queue.SimpleQueue()
    threading.Thread(target=generate_load, args=[client, 1.5 * seconds + 30], daemon=True).start()
    threading.Thread(target=time_replies, args=[client, latencies], daemon=True).start()
    history, verdicts = tune(Server(connection), latencies, seconds)

    figures = np.array(history)
    for name, part in (("first 5 s", figures[:50]), ("last 10 s", figures[-100:])):
        _, workers, latency, late = part.mean(0)
        print(f"{name}: {late:.1%} of requests late, p95 latency {latency:.0f} ms, {workers:.1f} workers")
    print("verdicts:", ", ".join(f"{verdict.reason} at {verdict.step * STEP_SECONDS:.0f} s" for verdict in verdicts))
    plot(figures, verdicts, path)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 30, sys.argv[2] if sys.argv[2:] else "batching_server.png")
