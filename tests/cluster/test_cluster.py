import csv
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.envs.interface import Mix
from allot.envs.simulated import SimulatedEpisodes, tickets_for
from allot.envs.simulator import lane_of
from allot.errors import UserError
from allot.evaluation.playing import RuleActor, play
from allot.problems.cluster.orders import F1, FCFS, SAF, SJF, WFP3
from allot.problems.cluster.state import HOLD, LOG_ROW, WINDOW_ROW, allocate
from allot.problems.registry import make_problem
from tests.runs import ROOT, SHARED, TINY, allot

CAPACITY = 8
KEYS = {
    FCFS: lambda now, submit, limit, size: 0,
    SJF: lambda now, submit, limit, size: limit,
    SAF: lambda now, submit, limit, size: limit * size,
    WFP3: lambda now, submit, limit, size: -(((now - submit) / limit) ** 3) * size,
    F1: lambda now, submit, limit, size: math.log10(limit) * size + 870 * math.log10(max(submit, 1)),
}
GENERATED = make_problem("cluster", capacity=CAPACITY, episode_jobs=40)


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
    tables = {"log": np.array(rows, LOG_ROW), "windows": np.array([(0, len(rows))], WINDOW_ROW)}
    simulation = replace(GENERATED.simulation, world=GENERATED.world._replace(**tables, **world))
    return SimulatedEpisodes(
        simulation, tickets_for(range(1), len(GENERATED.source.levels)), allocate(1, len(rows), CAPACITY)
    )


def starts(rows, order, **world):
    envs = envs_of(rows, **world)
    envs.follow_rule(order, np.zeros(3))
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
    assert starts(rows, order, backfill=backfill) == plain_replay(rows, KEYS[order], backfill)


def test_backfilling_on_paper():
    # The second job has the pool from 100. The third would delay it; the fourth ends in time.
    rows = [(0, 100, 100, 6), (1, 10, 10, 8), (2, 50, 200, 2), (3, 50, 90, 2)]
    assert starts(rows, FCFS) == [0, 100, 110, 3]
    assert starts(rows, FCFS, backfill=False) == [0, 100, 110, 110]


def test_a_job_that_has_waited_max_wait_goes_first():
    rows = [(0, 10, 10, 8), (1, 99, 99, 8), *((2 + 10 * index, 10, 10, 8) for index in range(9))]
    assert starts(rows, SJF)[1] == 100
    assert starts(rows, SJF, max_wait=25.0)[1] == 30


def test_a_policy_cannot_hold_past_max_wait():
    envs = envs_of([(0, 1000, 1000, 1), (1, 5, 5, 1)], max_wait=60.0)
    envs.make_moves(np.array([1]))
    envs.make_moves(np.array([HOLD]))
    assert lane_of(envs.batch.states, 0).jobs["start"].tolist() == [0, 61]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(logs(), st.booleans(), st.randoms())
def test_any_play_keeps_within_the_pool_and_its_rewards_add_up_to_the_objective(rows, by_slowdown, random):
    envs, shaped = envs_of(rows, by_slowdown=by_slowdown, shaped=True), 0.0
    while not envs.closing.all():
        shaped += envs.step(np.array([random.choice(np.flatnonzero(envs.observation.mask[0]))])).shaped_reward[0]
    jobs, (episode,) = lane_of(envs.batch.states, 0).jobs, envs.finished()
    assert (jobs["start"] >= jobs["submit"]).all()
    for moment in jobs["start"]:
        assert jobs["size"][(jobs["start"] <= moment) & (moment < jobs["start"] + jobs["run"])].sum() <= CAPACITY
    cost = episode["bounded_slowdown"] - 1 if by_slowdown else episode["mean_wait"]
    assert [episode["return"], shaped * envs.simulation.reward_unit] == pytest.approx([-cost] * 2, abs=1e-6)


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
            keys = {"capacity": row["capacity"], "backfill": row["backfill"], "episode_jobs": 1024, "test_jobs": 3072}
            problems[key] = make_problem("cluster", data=str(SHARED / "data/jobs" / name), where=where, **keys)
        episodes = play(problems[key], RuleActor(orders[row["rule"]], ()), problems[key].source.test.tickets)
        ours = [episodes[metric].mean() for metric in ("bounded_slowdown", "mean_wait", "longest_wait")]
        expected = [float(row[metric]) for metric in ("bounded_slowdown", "mean_wait", "max_wait")]
        assert ours == pytest.approx(expected, abs=1e-3), row


def write_log(jobs, gap):
    rng = np.random.default_rng(0)
    lines = (f"j{index},{gap * index},{rng.integers(1, 400)},{rng.integers(1, 9)}" for index in range(jobs))
    Path("log.csv").write_text("job_id,submit,runtime,gpus\n" + "\n".join(lines) + "\nhuge,5,5,99\n")


def test_a_log_in_which_nothing_waits_is_not_trained_on(in_tmp):
    write_log(300, gap=500)
    with pytest.raises(UserError, match="no job of log.csv ever waits"):
        allot("train env=cluster env.data=log.csv env.capacity=8 env.episode_jobs=16")
    assert not Path("runs").exists()


def test_from_a_log_to_a_verdict_and_a_plan(in_tmp, capsys):
    write_log(300, gap=100)
    log = "env.data=log.csv env.capacity=8 env.episode_jobs=16 env.test_jobs=64"
    allot(f"train {TINY['dqn']} env=cluster {log} run_dir=run")
    results = json.loads(Path("run/results.json").read_text())
    assert (results["metric"], results["higher_is_better"]) == ("bounded_slowdown", False)
    assert "run time" in results["notes"][0] and "unbroken replay" in results["verdict"]
    assert {"p95_wait", "longest_wait", "utilisation", "wait_large"} <= results["unbroken"]["fcfs"].keys()
    assert "priority = (wait + 60)^" in capsys.readouterr().out

    allot("solve policy=run input=log.csv out=plan.csv")
    plan = list(csv.DictReader(Path("plan.csv").read_text().splitlines()))
    assert [row["job_id"] for row in plan] == [f"j{index}" for index in range(300)]
    assert all(float(row["start"]) - float(row["submit"]) == float(row["wait"]) >= 0 for row in plan)
    with pytest.raises(UserError, match="future"):
        allot("solve policy=run input=log.csv search=8")
    allot("evaluate policy=run env.test_jobs=65")
    assert "Only 64 of the 65 test jobs are scored" in capsys.readouterr().out

    write_log(20, gap=90)  # fewer jobs than the run's test had
    allot("evaluate policy=run env.data=log.csv out=next")
    results = json.loads(Path("next/results.json").read_text())
    assert results["unbroken"]["fcfs"]["steps"] >= 20 and "never sees" not in str(results["notes"])
