from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.envs.simulator import lane_of
from allot.errors import UserError
from allot.evaluation.playing import RuleActor, play
from allot.evaluation.rules import tune_rules
from allot.problems.registry import make_problem, require_trainable

pytestmark = pytest.mark.usefixtures("in_tmp")
HOLD, MORE_WORKERS, FEWER_WORKERS = 0, 6, 5
ON_PAPER = {
    "step_seconds": 10, "target_seconds": 12, "timeout_seconds": 8, "batch_seconds": 2, "item_seconds": 3,
    "start_seconds": 15, "worker_cost": 0.01, "knobs": {"batch": [1, 2], "wait": [0, 4], "workers": [1, 2]},
}  # fmt: skip


def problem_of(text, **changes):
    Path("requests.csv").write_text(text, encoding="utf-8")
    return make_problem("autotune", data="requests.csv", **changes)


def server_with(times, batch=1, wait=0, workers=1, sizes=None):
    """A last request at 99 s makes the file ten steps long."""
    rows = zip([*times, 99], [*(sizes or [1] * len(times)), 1], strict=True)
    text = "time,size\n" + "".join(f"{time},{size}\n" for time, size in rows)
    problem = problem_of(text, start={"batch": batch, "wait": wait, "workers": workers}, **ON_PAPER)
    return problem.episodes(problem.source.unseen.tickets)


def rewards(envs, *moves):
    return [envs.step(np.array([move])).reward[0] for move in moves]


def test_a_queue_on_paper():
    # Each takes 5 s: done at 5, 10 and 15. The third has waited 8 s and is 1 s late; the fourth is shed at 11 s.
    envs = server_with([0, 1, 2, 3])
    assert rewards(envs, HOLD, HOLD) == pytest.approx([2 - 0.1, -0.1])
    server = lane_of(envs.batch.states, 0).server
    assert (server.served, server.missed, server.busy_seconds) == (2, 2, 15)


@pytest.mark.parametrize(("times", "done_at"), [([0, 1], 1 + 2 + 6), ([0], 4 + 2 + 3)])
def test_a_batch_leaves_when_full_or_when_it_has_waited(times, done_at):
    envs = server_with(times, batch=2, wait=4)
    assert rewards(envs, HOLD) == pytest.approx([len(times) - 0.1])
    assert envs.batch.states.workers["free_at"][0, 0] == done_at


def test_a_new_worker_is_paid_at_once_and_serves_only_after_starting():
    envs = server_with([0, 10, 10])
    assert rewards(envs, MORE_WORKERS, HOLD, FEWER_WORKERS) == pytest.approx([1 - 0.2, 2 - 0.2, -0.1])
    assert envs.batch.states.workers["free_at"][0].tolist() == [20, 15]


def test_a_size_is_hidden_until_its_request_is_served():
    seen = []
    for sizes in ([1, 1, 1.9, 0.1], [1, 1, 1.1, 0.9]):
        envs = server_with([0, 1, 9, 9.5], sizes=sizes)
        rewards(envs, HOLD)
        seen.append(envs.observation.context.copy())
    assert np.array_equal(*seen)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.sampled_from(["steady", "daily", "bursty"]), st.sampled_from([0.01, 0.3, 8.0]), st.integers(0, 20))
def test_every_request_is_accounted_for(level, rate, seed):
    problem, rng = make_problem("autotune", level=level, rate=rate, episode_steps=60), np.random.default_rng(seed)
    envs = problem.episodes(problem.source.test.tickets[seed : seed + 1])
    state = lane_of(envs.batch.states, 0)
    while not envs.closing[0]:
        assert np.isfinite(envs.observation.context).all()
        envs.step((envs.observation.mask + rng.random((1, 7))).argmax(1))
        in_hand = state.server.queued + state.workers["on_time"].sum() + state.workers["late"].sum()
        assert state.server.arrived == state.server.served + state.server.missed + in_hand
    (result,) = envs.finished()
    assert result["return"] == pytest.approx(state.server.served - 0.015 * result["mean_workers"] * 3600)
    assert result["steps"] == 60 and 0 <= result["utilisation"] <= 1


def test_the_autoscaler_beats_the_best_fixed_setting_on_a_daily_load():
    problem = make_problem("autotune", level="daily", episode_steps=150)
    problem.rules = problem.rules[:2]
    scores = tune_rules(problem)["validation"]
    assert scores["autoscaler"] > scores["fixed"] > 0


def test_the_tuner_plays_as_a_rule_and_adds_the_workers_that_a_load_needs():
    problem = make_problem("autotune", level="steady", rate=1.0, episode_steps=200)
    kinds, tickets = {rule.name: rule.kind for rule in problem.rules}, problem.source.test.tickets[:2]
    tuned = play(problem, RuleActor(kinds["tuner"]), tickets)
    left_alone = play(problem, RuleActor(kinds["fixed"], (1, 1, 5)), tickets)
    assert tuned["return"].mean() > 1.3 * left_alone["return"].mean() and tuned["mean_workers"].mean() > 10


def test_a_tuned_rule_names_knob_values():
    positions = {"batch_position": 1, "wait_position": 2, "workers_position": 6}
    assert make_problem("autotune").formula("fixed", positions) == "batch = 2, wait = 15 s, workers = 11"


@pytest.mark.parametrize(
    ("hours", "given", "lengths"),
    [(1, {}, (2, 135)), (24, {}, (60, 108)), (24 * 8, {}, (60, 1440)), (1, {"step_seconds": 10}, (10, 27))],
)
def test_lengths_come_from_the_file_and_stay_with_the_problem(hours, given, lengths):
    problem = problem_of("time\n" + "".join(f"{hours * 3.6 * row:.1f}\n" for row in range(1000)), **given)
    require_trainable(problem)
    stored = problem.settings.as_stored()
    assert (stored["step_seconds"], stored["episode_steps"]) == lengths


@pytest.mark.parametrize(
    "text",
    [
        "time,size\n100,2\n101.5,\n300,6\n",
        "Requests\r\nTIMESTAMP;Generated Tokens\r\n"
        "2024-03-01 00:03:20.0000000;6,0\r\n\r\n2024-03-01 00:00:00;2\r\n2024-03-01 00:00:01.5;\r\n",
        "time_ms,size\n0,2\n1500,NA\n200000,6\n",
    ],
)
def test_arrivals_as_people_save_them(text):
    assert problem_of(text).simulation.world.requests.tolist() == [(0, 1), (1.5, 1), (200, 3)]


def test_the_load_multiplies_and_the_test_is_the_last_thirty_percent():
    problem = problem_of(
        "time\n" + "".join(f"{6 * second}\n" for second in range(1000)), load=2.5, step_seconds=60, episode_steps=15
    )
    world, instances = problem.simulation.world, problem.source
    assert len(world.requests) == pytest.approx(2500, abs=50)
    assert world.windows[instances.test.tickets["key"]].tolist() == [(4200, 15, 5100), (5100, 15, 6000)]
    assert (
        world.windows[instances.tuning["key"]]["last"].max()
        <= world.windows[instances.validation["key"]]["start"].min()
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,size\n1,1\n,2\n", "line 3, column time"),
        ("time,size\n1,-1\n", "negative"),
        ("time\n45000.1\n45002.3\n", "day numbers"),
        ("time\n0\n1e10\n", "the limits are"),
    ],
)
def test_a_mistake_in_the_arrivals_is_named(text, message):
    with pytest.raises(UserError, match=message):
        problem_of(text)
