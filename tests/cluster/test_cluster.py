import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.envs.interface import Mix
from allot.envs.simulated import SimulatedEpisodes, tickets_for
from allot.envs.simulator import lane_of
from allot.problems.cluster.orders import F1, FCFS, FITTED, SAF, SJF, WFP3
from allot.problems.cluster.rules import CAPPED, MULTIFACTOR
from allot.problems.cluster.state import HOLD, LOG_ROW, PRICES, WINDOW_ROW, allocate
from allot.problems.registry import make_problem
from tests.runs import ROOT, SHARED

CAPACITY = 8
KEYS = {
    FCFS: lambda now, submit, limit, size: 0,
    SJF: lambda now, submit, limit, size: limit,
    SAF: lambda now, submit, limit, size: limit * size,
    WFP3: lambda now, submit, limit, size: -(((now - submit) / limit) ** 3) * size,
    F1: lambda now, submit, limit, size: math.log10(limit) * size + 870 * math.log10(max(submit, 1)),
    FITTED: lambda now, submit, limit, size: (
        submit
        + 36 * math.log(max(limit, 60) / 3600) * (1 + math.log(size, CAPACITY))
        + 36 * (7 * size / CAPACITY - 3 * math.log(size, CAPACITY))
    ),
}
FORMULA = (0.01, 2, -3, 7)  # that of KEYS
GENERATED = make_problem("cluster", capacity=CAPACITY, episode_jobs=40, guided=True)


@st.composite
def logs(draw):
    """Rows of submit time, run time, limit and size."""
    whole = st.integers
    rows = draw(
        st.lists(st.tuples(whole(0, 9), whole(1, 40), whole(0, 30), whole(1, CAPACITY)), min_size=1, max_size=40)
    )
    submits = np.cumsum([row[0] for row in rows]).tolist()
    return [(submit, run, run + extra, size) for submit, (_, run, extra, size) in zip(submits, rows, strict=True)]


def envs_of(rows, **world):
    log, windows = np.zeros(len(rows), LOG_ROW), np.zeros(1, WINDOW_ROW)
    for name, column in zip(("submit", "run", "estimate", "size", "user"), zip(*rows, strict=True), strict=False):
        log[name] = column
    windows["jobs"] = len(rows)
    world = GENERATED.world._replace(log=log, windows=windows, **world)
    states = allocate(1, len(rows), world, users=log["user"].max() + 1)
    return SimulatedEpisodes(
        replace(GENERATED.simulation, world=world), tickets_for(range(1), len(world.loads)), states
    )


def starts(rows, order, parameters=FORMULA, **world):
    envs = envs_of(rows, **world)
    envs.follow_rule(order, parameters)
    return lane_of(envs.batch.states, 0).jobs["start"].tolist()


def plain_replay(rows, key, backfill):
    """The definition, with a queue that is sorted anew at every moment."""
    begun, now = {}, rows[0][0]
    while len(begun) < len(rows):
        running = [job for job in begun if begun[job] + rows[job][1] > now]
        free, reserved_at, spare = CAPACITY - sum(rows[job][3] for job in running), None, 0
        waiting = [job for job, row in enumerate(rows) if row[0] <= now and job not in begun]
        for job in sorted(waiting, key=lambda job: key(now, rows[job][0], *rows[job][2:])):
            _, _, limit, size = rows[job]
            if size <= free and (reserved_at is None or now + limit <= reserved_at or size <= spare):
                begun[job], free = now, free - size
                spare -= size * (reserved_at is not None and now + limit > reserved_at)
                running.append(job)
            elif not backfill:
                break
            elif reserved_at is None:
                ends = [(begun[other] + rows[other][2], rows[other][3]) for other in running]
                free_at = {time: free + sum(units for end, units in ends if end <= time) for time, _ in ends}
                reserved_at = min(time for time, units in free_at.items() if units >= size)
                spare = free_at[reserved_at] - size
        moments = [row[0] for row in rows] + [begun[job] + rows[job][1] for job in begun]
        now = min(moment for moment in moments if moment > now)
    return [begun[job] for job in range(len(rows))]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(logs(), st.sampled_from(list(KEYS)), st.booleans())
def test_the_tree_starts_jobs_when_a_sorted_queue_would(rows, order, backfill):
    assert starts(rows, order, reservations=int(backfill)) == plain_replay(rows, KEYS[order], backfill)


def replay_on_a_calendar(rows, key, reservations):
    """Several reservations by their definition, on a calendar of the units that are free in each second."""
    begun, now = {}, rows[0][0]
    while len(begun) < len(rows):
        free, left = np.full(5000, CAPACITY), reservations
        for job, start in begun.items():
            free[: start + rows[job][2] - now] -= rows[job][3] * (start + rows[job][1] > now)
        waiting = [job for job, row in enumerate(rows) if row[0] <= now and job not in begun]
        for job in sorted(waiting, key=lambda job: key(now, rows[job][0], *rows[job][2:])):
            _, _, limit, size = rows[job]
            delay = next(second for second in range(len(free)) if free[second : second + limit].min() >= size)
            if delay == 0:
                begun[job] = now
            elif left == 0:
                continue
            else:
                left -= 1
            free[delay : delay + limit] -= size
        moments = [row[0] for row in rows] + [begun[job] + rows[job][1] for job in begun]
        now = min(moment for moment in moments if moment > now)
    return [begun[job] for job in range(len(rows))]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(logs(), st.sampled_from([FCFS, SJF]), st.sampled_from([2, 3, 500]))
def test_several_reservations_start_jobs_when_a_calendar_would(rows, order, reservations):
    rows = rows[:16]
    assert starts(rows, order, reservations=reservations) == replay_on_a_calendar(rows, KEYS[order], reservations)


def test_a_second_reservation_protects_the_second_job_in_line():
    # The last job fits beside the first in line, but would keep the second waiting.
    rows = [(0, 100, 100, 6), (1, 10, 10, 6), (2, 10, 10, 8), (3, 500, 500, 2)]
    assert starts(rows, FCFS) == [0, 100, 503, 3]
    assert starts(rows, FCFS, reservations=2) == [0, 100, 110, 120]


def test_a_capped_order_serves_a_job_that_has_waited_past_the_cap():
    rows = [(0, 10, 10, 8), (1, 99, 99, 8), *((2 + 10 * index, 10, 10, 8) for index in range(9))]
    assert starts(rows, CAPPED + SJF, [25 / 3600])[1] == 30


def test_multifactor_weighs_age_size_and_fair_share():
    # User 0 has filled the pool for an hour. Three jobs wait that cannot run together.
    rows = [(0, 3600, 3600, 8, 0), (1, 10, 10, 5, 0), (1800, 10, 10, 8, 0), (3000, 10, 10, 6, 1)]

    def order(size_hours, fair_share_hours, max_age_hours):
        return np.argsort(starts(rows, MULTIFACTOR, [size_hours, fair_share_hours, max_age_hours]))[1:].tolist()

    assert order(0, 0, 24) == [1, 2, 3]
    assert order(2, 0, 24) == [2, 1, 3]
    assert order(2, 0, 0.1) == [2, 3, 1]
    # Their factors are a quarter and 1, and their ages differ by five sixths of an hour.
    assert order(0, 1.1, 24)[0] == 1 and order(0, 1.12, 24)[0] == 3


def test_backfilling_on_paper():
    # The second job has the pool from 100. The third would delay it; the fourth ends in time.
    rows = [(0, 100, 100, 6), (1, 10, 10, 8), (2, 50, 200, 2), (3, 50, 90, 2)]
    assert starts(rows, FCFS) == [0, 100, 110, 3]
    assert starts(rows, FCFS, reservations=0) == [0, 100, 110, 110]


def test_a_job_that_has_waited_max_wait_goes_first():
    rows = [(0, 10, 10, 8), (1, 99, 99, 8), *((2 + 10 * index, 10, 10, 8) for index in range(9))]
    assert starts(rows, SJF)[1] == 100
    assert starts(rows, SJF, max_wait=25.0)[1] == 30


def test_a_policy_cannot_hold_past_max_wait():
    envs = envs_of([(0, 1000, 1000, 1), (1, 5, 5, 1)], max_wait=60.0, guide=np.zeros(0))
    envs.make_moves(np.array([1]))
    envs.make_moves(np.array([HOLD]))
    assert lane_of(envs.batch.states, 0).jobs["start"].tolist() == [0, 61]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(logs(), st.booleans(), st.randoms())
def test_any_play_keeps_within_the_pool_and_its_rewards_add_up_to_the_objective(rows, by_slowdown, random):
    envs, shaped = envs_of(rows, by_slowdown=by_slowdown, in_training=True), 0.0
    while not envs.closing.all():
        shaped += envs.step(np.array([random.choice(np.flatnonzero(envs.observation.mask[0]))])).shaped_reward[0]
    jobs, (episode,) = lane_of(envs.batch.states, 0).jobs, envs.finished()
    assert (jobs["start"] >= jobs["submit"]).all()
    for moment in jobs["start"]:
        assert jobs["size"][(jobs["start"] <= moment) & (moment < jobs["start"] + jobs["run"])].sum() <= CAPACITY
    cost = episode["bounded_slowdown"] - 1 if by_slowdown else episode["mean_wait"]
    assert [episode["return"], shaped * envs.simulation.reward_unit] == pytest.approx([-cost] * 2, abs=1e-6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(logs(), st.randoms())
def test_in_training_waits_are_also_charged_for_the_guards(rows, random):
    prices = np.array([(0.5, 2.0, 3.0, 20.0)], PRICES)
    envs = envs_of(rows, by_slowdown=False, in_training=True, prices=prices)
    while not envs.closing.all():
        envs.step(np.array([random.choice(np.flatnonzero(envs.observation.mask[0]))]))
    jobs = lane_of(envs.batch.states, 0).jobs
    waits = jobs["start"] - jobs["submit"]
    costs = 1.5 * waits + 2 * waits * (jobs["size"] > 2) + 3 * (waits - 20).clip(0)
    assert envs.finished()["return"][0] == pytest.approx(-costs.mean(), abs=1e-6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(logs())
def test_the_policy_sees_neither_true_run_times_nor_later_jobs(rows):
    horizon = rows[len(rows) // 2][0]
    # Nothing ends before the horizon in either log, so until then a scheduler could not tell them apart.
    one = [(submit, 1000 + run, 2000 + limit, size) for submit, run, limit, size in rows]
    other = [(submit, 1500, limit, size if submit <= horizon else 1) for submit, _, limit, size in one]
    ours, theirs = envs_of(one), envs_of(other)
    while not ours.closing[0] and ours.batch.states.pool["now"][0] <= horizon:
        mask = ours.observation.mask.copy()
        assert np.array_equal(mask, theirs.observation.mask)
        assert np.array_equal(ours.observation.context, theirs.observation.context)
        assert np.array_equal(ours.observation.candidates[mask], theirs.observation.candidates[mask])
        for envs in (ours, theirs):
            envs.step(np.flatnonzero(mask[0])[-1:])


def test_generated_windows_give_finite_features():
    envs = GENERATED.training_envs(16, 0, Mix((1.0, 1.0, 1.0), 0.5))
    for _ in range(200):
        envs.step(envs.observation.mask.shape[1] - 1 - envs.observation.mask[:, ::-1].argmax(1))
        assert np.isfinite(envs.observation.context).all() and np.isfinite(envs.observation.candidates).all()
    assert (envs.finished()["bounded_slowdown"] >= 1).all()


@pytest.mark.skipif(not SHARED.exists(), reason="the public logs are not part of the repository")
def test_the_reference_figures_are_reproduced():
    problems, orders = {}, {rule.name: rule.kind for rule in GENERATED.rules}
    for row in csv.DictReader((ROOT / "tests/data/cluster_rules.csv").read_text().splitlines()):
        name, key = row["log"].split()[0].split(":")[0], (row["log"], row["backfill"])
        if key not in problems:
            where = "cluster:6c71a0" if "philly" in name else None
            keys = {"capacity": row["capacity"], "backfill": row["backfill"]}
            problems[key] = make_problem("cluster", data=str(SHARED / "data/jobs" / name), where=where, **keys)
        world = problems[key].world
        windows = np.zeros(3, WINDOW_ROW)  # each on an empty pool
        windows["jobs"] = 1024
        windows["first_job"] = windows["first_left_over"] = len(world.log) - 1024 * np.arange(1, 4)
        simulation = replace(problems[key].simulation, world=world._replace(windows=windows))
        states = allocate(3, 1024, world, world.log["user"].max() + 1)
        envs = SimulatedEpisodes(simulation, tickets_for(range(3), len(world.loads)), states)
        envs.follow_rule(orders[row["rule"]], ())
        episodes = envs.finished()
        ours = [episodes[metric].mean() for metric in ("bounded_slowdown", "mean_wait", "longest_wait")]
        expected = [float(row[metric]) for metric in ("bounded_slowdown", "mean_wait", "max_wait")]
        assert ours == pytest.approx(expected, abs=1e-3), row
