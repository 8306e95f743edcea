import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.envs.interface import Mix
from allot.envs.simulated import tickets_for
from allot.envs.simulator import lane_of
from allot.evaluation.playing import RuleActor, play
from allot.evaluation.rules import tune_rules
from allot.problems.registry import make_problem
from allot.problems.scheduling import simulator
from allot.problems.scheduling.rules import EDF, FIFO, PRIORITY, SJF
from allot.problems.scheduling.state import COMPLETED, DEFER, FUTURE, MISSED, PENDING, RUNNING
from tests.runs import ROOT, SHARED
from tests.scenarios import scheduling_of

EPISODES = [json.loads(line) for line in (ROOT / "tests/data/scheduling_episodes.jsonl").read_text().splitlines()]
REFERENCE = SHARED / "reference/scheduling"
SEEDED = settings(derandomize=True, deadline=None, max_examples=60)


def job(name, work, deadline, vram=8, priority="low", arrival=0):
    sizes = {"vram_requirement": vram, "remaining_runtime": work}
    return {"job_id": name, **sizes, "deadline": deadline, "priority": priority, "arrival": arrival}


def gpu(name="g", vram=16, speed=1.0, cost=0.0):
    return {"gpu_id": name, "vram_capacity": vram, "speed_multiplier": speed, "cost_per_step": cost}


def scenario(gpus, jobs, tick_limit=100):
    return {"scenario_id": "s", "tick_limit": tick_limit, "gpus": gpus, "jobs": jobs}


def envs_of(content, **changes):
    problem = scheduling_of(content, **changes)
    return problem.episodes(tickets_for(range(1), problem.source.level))


def make(envs, move):
    return envs.make_moves(np.array([move])).reward[0]


def play_out(envs, kind):
    while not envs.closing[0]:
        envs.make_moves(envs.rule_moves(kind, np.zeros(0)))
    return envs.finished()[0]


@st.composite
def scenarios(draw):
    gpus = [
        gpu(
            f"g{index}", draw(st.sampled_from([16, 80])), draw(st.sampled_from([0.1, 0.75, 2])), draw(st.integers(0, 2))
        )
        for index in range(draw(st.integers(1, 3)))
    ]
    jobs = []
    for index in range(draw(st.integers(1, 7))):
        arrival, vram = draw(st.integers(0, 30)), draw(st.sampled_from([8, 40, 100]))
        priority = draw(st.sampled_from(["low", "high"]))
        jobs.append(
            job(f"j{index}", draw(st.integers(1, 9)), arrival + draw(st.integers(0, 20)), vram, priority, arrival)
        )
    return scenario(gpus, jobs, draw(st.integers(1, 60)))


@pytest.mark.parametrize("episode", EPISODES, ids=lambda episode: episode["scenario"]["scenario_id"])
def test_reference_episodes_match_to_the_last_reward(episode):
    content = episode["scenario"]
    envs = envs_of(content, every_tick=True)
    state = lane_of(envs.batch.states, 0)
    job_ids, gpu_ids = [each["job_id"] for each in content["jobs"]], [each["gpu_id"] for each in content["gpus"]]
    for action, reward, valid in zip(episode["actions"], episode["rewards"], episode["valid"], strict=True):
        assert not envs.closing[0]
        invalid_before = state.pool.invalid
        move = (
            DEFER if action is None else simulator.placement(state, job_ids.index(action[0]), gpu_ids.index(action[1]))
        )
        assert make(envs, move) == reward
        assert (state.pool.invalid == invalid_before) == valid
    (result,) = envs.finished()
    ours = [result[name] for name in ("return", "cost", "completed", "missed", "invalid_actions", "mean_wait")]
    assert ours == pytest.approx(list(episode["metrics"].values()), abs=1e-3)
    names = {COMPLETED: "completed", MISSED: "missed", PENDING: "pending", RUNNING: "running"}
    assert {name: names[each.status] for name, each in zip(job_ids, state.jobs, strict=False)} == episode["status"]


@pytest.mark.parametrize(("work", "speed", "ticks"), [(1, 0.1, 10), (2.1, 0.7, 3), (1.000001, 0.1, 11), (1e-6, 1e6, 1)])
def test_rounding_adds_no_tick(work, speed, ticks):
    assert play_out(envs_of(scenario([gpu(speed=speed, cost=1)], [job("a", work, 50)])), FIFO)["cost"] == ticks


@pytest.mark.parametrize(("deadline", "completed"), [(2, 1), (1, 0)])
def test_a_deadline_is_the_last_tick_a_job_may_run(deadline, completed):
    assert play_out(envs_of(scenario([gpu()], [job("a", 3, deadline)])), FIFO)["completed"] == completed


def test_arrivals_waits_and_utilisation_on_paper():
    # a runs in ticks 0-2; b arrives at 1, waits 2 ticks, runs in 3-4; c arrives at 8 and is cut off at 10.
    # d never comes.
    jobs = [
        job("a", 3, 9),
        job("b", 2, 9, priority="high", arrival=1),
        job("c", 5, 20, arrival=8),
        job("d", 1, 40, arrival=30),
    ]
    result = play_out(envs_of(scenario([gpu(cost=0.5), gpu("tiny", vram=1)], jobs, tick_limit=10)), FIFO)
    assert result["return"] == 11 + 14 - 7 * 0.5 - 3 * 0.5  # `tiny` idles in ticks 1 and 2, and `g` in tick 2
    assert (result["completed"], result["missed"], result["unfinished"]) == (2, 0, 2)
    assert result["mean_wait"] == pytest.approx(2 / 3)
    assert result["utilisation"] == pytest.approx(7 / 20)


def test_every_reward_figure_is_a_setting():
    rewards = {
        "completed": 1000,
        "bonus": {"low": 100, "medium": 0, "high": 0},
        "missed": -30,
        "idle": -2,
        "invalid": -0.25,
    }
    envs = envs_of(scenario([gpu()], [job("a", 1, 9), job("huge", 1, 1, vram=99)]), rewards=rewards, every_tick=True)
    assert [make(envs, move) for move in (2, 1)] == [-0.25 - 2, 1100 - 30]


def test_billions_of_quiet_ticks_are_one_step():
    jobs = [job("a", 10**10, 10**12), job("b", 1, 10**12, arrival=5 * 10**11)]
    result = play_out(envs_of(scenario([gpu()], jobs, tick_limit=10**12)), EDF)
    assert (result["steps"], result["completed"]) == (2, 2)


@SEEDED
@given(scenarios(), st.sampled_from([FIFO, EDF, SJF, PRIORITY]))
def test_skipping_ticks_changes_nothing(content, kind):
    skipping, ticking = (play_out(envs_of(content, every_tick=every_tick), kind) for every_tick in (False, True))
    assert skipping["steps"] <= ticking["steps"]
    for name in ("return", *simulator.METRICS):
        assert skipping[name] == pytest.approx(ticking[name])


@SEEDED
@given(scenarios(), st.randoms(use_true_random=False))
def test_offered_slots_are_the_distinct_legal_placements_and_shaping_only_moves_credit(content, random):
    envs = envs_of(content)
    state, shaped = lane_of(envs.batch.states, 0), envs.batch.lanes["potential"][0]
    jobs, gpus = state.jobs[: state.pool.jobs], state.gpus[: state.pool.gpus]

    def kind(each, device):
        return each.vram, each.work, each.deadline, each.priority, device.vram, device.speed, device.cost

    while not envs.closing[0]:
        mask = envs.observation.mask[0]
        offered = [divmod(move - 1, len(gpus)) for move in envs.batch.moves[0, mask][1:]]
        legal = {kind(j, g) for j in jobs for g in gpus if j.status == PENDING and simulator.can_take(g, j)}
        assert {kind(jobs[j], gpus[g]) for j, g in offered} == legal
        assert np.isfinite(envs.observation.context).all() and np.isfinite(envs.observation.candidates).all()
        shaped += (
            envs.step(np.array([random.choice(np.flatnonzero(mask))])).shaped_reward[0] * envs.simulation.reward_unit
        )
    (result,) = envs.finished()
    assert result["invalid_actions"] == 0
    assert shaped == pytest.approx(result["return"])


@SEEDED
@given(scenarios())
def test_jobs_are_invisible_before_they_arrive(content):
    later = [job(f"later{index}", 50, 99, priority="high", arrival=40) for index in range(3)]
    content |= {"tick_limit": 100}
    plain, extended = (
        envs_of(content, every_tick=True),
        envs_of(content | {"jobs": content["jobs"] + later}, every_tick=True),
    )
    for _ in range(39):
        if plain.closing[0]:
            break
        mask = plain.observation.mask.copy()
        assert np.array_equal(mask, extended.observation.mask)
        assert np.array_equal(plain.observation.context, extended.observation.context)
        assert np.array_equal(plain.observation.candidates[mask], extended.observation.candidates[mask])
        assert plain.rule_moves(EDF, np.zeros(0)) == extended.rule_moves(EDF, np.zeros(0))
        for envs in (plain, extended):
            envs.step(np.flatnonzero(mask)[-1:])


def test_a_short_list_keeps_deferring_and_the_earliest_deadlines_that_can_be_met():
    jobs = [job("hopeless", 9, 1), job("late", 1, 9), job("soon", 1, 2), job("sooner", 1, 1)]
    assert envs_of(scenario([gpu()], jobs), slots=3).batch.moves[0].tolist() == [DEFER, 1 + 3, 1 + 2]


def test_identical_jobs_and_gpus_are_offered_once():
    envs = envs_of(scenario([gpu("a"), gpu("b")], [job("x", 2, 9), job("y", 2, 9)]))
    assert envs.observation.mask.sum() == 2


def test_the_plain_python_source_gives_what_the_compiled_one_does():
    problem = make_problem("scheduling")
    tickets = problem.source.test.tickets[:1]
    state, rng = lane_of(problem.simulation.allocate(tickets), 0), np.array([tickets["key"][0] << 1], np.uint64)
    problem.simulator.reset(state, problem.world, tickets[0], rng)
    total, over = 0.0, False
    while not over:
        reward, over = problem.simulator.step(
            state, problem.world, problem.simulator.rule(state, problem.world, EDF, None, rng), rng
        )
        total += reward
    assert total == play(problem, RuleActor(EDF, ()), tickets)["return"][0]


def test_the_generator_follows_its_recipe():
    states = make_problem("scheduling").training_envs(2000, 0, Mix((0, 1, 0))).batch.states
    assert set(states.pool["gpus"]) == {4} and set(states.pool["jobs"]) == {20}
    jobs, gpus = states.jobs[:, :20], states.gpus[:, :4]
    assert set(gpus["vram"][:, 0]) == {40, 80} and set(jobs["work"].flat) == set(range(2, 15))
    assert (jobs["vram"].max(1) <= gpus["vram"].max(1)).all()
    assert np.bincount(jobs["priority"].ravel()) / jobs.size == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    horizon = (jobs["work"].sum(1) / gpus["speed"].sum(1))[:, None]
    assert ((jobs["deadline"] - 0.5 - jobs["work"] / 1.5) / horizon).mean() == pytest.approx(0.4, abs=0.01)
    assert (states.pool["tick_limit"] == jobs["deadline"].max(1) + 1).all()


def test_levels_offer_arrivals_and_any_size():
    problem = make_problem("scheduling", level="big", levels={"big": {"gpus": 9, "jobs": 300, "arrival_spread": 1}})
    state = lane_of(problem.episodes(problem.source.test.tickets[:1]).batch.states, 0)
    assert (state.pool.gpus, state.pool.jobs) == (9, 300)
    assert (state.jobs[:300]["status"] == FUTURE).sum() > 280


@pytest.mark.parametrize(
    ("name", "losers"),
    [("vram_squeeze", [EDF]), ("let_one_go", [EDF, FIFO]), ("urgent_before_important", [PRIORITY, SJF])],
)
def test_each_example_teaches_what_it_says(name, losers):
    problem = make_problem("scheduling", data=str(ROOT / f"examples/scenarios/{name}.yaml"))
    rng, tickets = np.random.default_rng(0), problem.source.unseen.tickets
    tries = play(problem, lambda seen, _: (seen.mask + rng.random(seen.mask.shape)).argmax(1), tickets.repeat(500))
    for kind in losers:
        assert play(problem, RuleActor(kind, ()), tickets)["completed"][0] < tries["completed"].max()


@pytest.mark.skipif(not REFERENCE.exists(), reason="needs the reference sets")
def test_rules_on_the_reference_sets():
    with Path(REFERENCE / "scores.csv").open() as file:
        expected = {row["scenario_id"]: float(row["edf"]) for row in csv.DictReader(file)}
    generated = make_problem("scheduling")
    composite = generated.rules[-1].kind, tuple(tune_rules(generated)["parameters"]["composite"].values())
    for level, tuned in (("easy", 44.72), ("medium", 79.25), ("hard", 111.87)):
        problem = make_problem("scheduling", data=str(REFERENCE / f"{level}.jsonl"))
        returns = play(problem, RuleActor(EDF, ()), problem.source.unseen.tickets)["return"]
        assert returns.tolist() == pytest.approx([expected[name] for name in problem.workload.scenario_ids], abs=1e-3)
        assert play(problem, RuleActor(*composite), problem.source.unseen.tickets)["return"].mean() >= tuned


def test_a_randomised_instance_from_a_file_differs_each_time():
    problem = scheduling_of(*(EPISODES[0]["scenario"] | {"scenario_id": name} for name in "abc"))
    jobs = problem.training_envs(20, 0, Mix.only(problem.source.level, 4, randomised=1.0)).batch.states.jobs
    assert len(np.unique(jobs["deadline"], axis=0)) > 10
