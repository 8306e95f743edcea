"""No score includes what the policy was trained or validated on."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import allot as api
from allot.data.seen import DataFile, Exposure, FileDigest, Identity, seen_records
from allot.errors import UserError
from allot.evaluation.saved import prepare_contest, problem_of
from allot.evaluation.statistics import paired_difference
from allot.networks.policy import Policy
from tests.runs import ROOT, TINY, allot, learner_of

pytestmark = pytest.mark.usefixtures("in_tmp", "quick_runs")
LOG = f"{TINY['ppo']} env.data=log.csv env.episode_jobs=10 env.test_instances=99"
HEADER = "job_id,submit,duration,gpus\n"


def jobs(count=200, seed=0, longest=900):
    runs = np.random.default_rng(seed).integers(60, longest, count)
    return [f"j{row},{30 * row},{run},1\n" for row, run in enumerate(runs)]


def write_log(rows, name="log.csv"):
    Path(name).write_text(HEADER + "".join(rows))


def policy_of(overrides):
    """As training would save it."""
    learner = learner_of(overrides)
    learner.rules = {"parameters": {}, "best": "any"}
    learner.policy().save("policy.pt")
    return Policy.load("policy.pt")


def scored_jobs(policy, include_seen=False, **changes):
    problem, _, sample = prepare_contest(policy, changes, include_seen)
    windows, ids = problem.source.windows, problem.workload.job_ids
    keys = sample.tickets["key"]
    return [int(ids[at][1:]) for key in keys for at in range(windows.starts[key], windows.stops[key])], sample.notes


def test_a_filter_that_moves_the_split_scores_no_seen_job():
    rows = jobs()
    rows[165:] = [f"j{row},{30 * row},9000,1\n" for row in range(165, 200)]
    write_log(rows)
    policy = policy_of(LOG)
    assert scored_jobs(policy)[0] == list(range(160, 200))
    scored, notes = scored_jobs(policy, max_run_hours=1)
    assert scored == list(range(160, 165)) and "Only 5 of the" in " ".join(notes)

    rows[160:] = [f"j{row},{30 * row},9000,1\n" for row in range(160, 200)]
    write_log(rows)
    with pytest.raises(UserError, match="nothing is left to score.*include_seen=true"):
        scored_jobs(policy_of(LOG), max_run_hours=1)


def test_of_a_grown_log_only_the_unseen_part_is_scored():
    write_log(jobs(230)[:200])
    policy = policy_of(LOG)
    write_log(jobs(230))
    for changes in ({}, {"data": "log.csv"}, {"data": "log.csv", "time_unit": "minutes"}):
        scored, notes = scored_jobs(policy, **changes)
        assert scored == list(range(160, 230)) and "Only 70 of the 230 jobs" in " ".join(notes)
    scored, notes = scored_jobs(policy, include_seen=True)
    assert scored == list(range(230)) and "flatters" in " ".join(notes)


def test_seen_jobs_are_found_in_a_file_that_was_cut_sorted_and_saved_another_way():
    write_log(jobs(230)[:200])
    policy = policy_of(LOG)
    Path("export.csv").write_text((HEADER + "".join(jobs(230)[:99:-1])).replace(",", ";"))
    Path("log.csv").unlink()
    assert scored_jobs(policy, data="export.csv")[0] == list(range(160, 230))


def test_another_log_with_the_same_ids_and_clock_is_scored_whole():
    write_log(jobs(longest=120))
    write_log(other := jobs(seed=1, longest=120), "other.csv")
    assert set(other[:160]) & set(jobs(longest=120))  # some agree by chance
    assert scored_jobs(policy_of(LOG), data="other.csv")[0] == list(range(200))


def test_a_policy_of_format_1_finds_what_it_saw_in_its_grown_file():
    write_log(jobs(230)[:200])
    policy_of(LOG)
    content = torch.load("policy.pt")
    del content["exposures"]
    torch.save(content | {"format_version": 1}, "policy.pt")
    write_log(jobs(230))
    assert scored_jobs(Policy.load("policy.pt"))[0] == list(range(160, 230))
    write_log(jobs(seed=1))
    with pytest.raises(UserError, match="does not record what it saw"):
        scored_jobs(Policy.load("policy.pt"))


def test_start_from_hands_on_what_was_seen_also_through_a_resume():
    write_log(jobs(300))
    allot(f"train {LOG} steps=64 run_dir=first")
    write_log(jobs(300)[:100], "early.csv")
    with pytest.raises(UserError, match="start_from= has already seen"):
        allot(f"train {LOG} env.data=early.csv start_from=first")

    write_log(jobs(300)[:280], "most.csv")
    allot(f"train {LOG} env.data=most.csv start_from=first steps=64 run_dir=second")
    Path("first/policy.pt").unlink()
    allot("train resume=second steps=128")
    assert len(json.loads(Path("second/results.json").read_text())["per_instance"]["policy"]) == 4
    assert scored_jobs(Policy.load("second"))[0] == list(range(240, 280))
    assert scored_jobs(Policy.load("second"), data="log.csv")[0] == list(range(240, 300))


def test_other_lots_score_no_seen_wafer():
    rng = np.random.default_rng(0)
    dies = [(wafer, x, y) for wafer in range(60) for x in range(6) for y in range(6)]
    rows = (f"w{wafer},{wafer // 3},{x},{y},{rng.choice(['pass', 'fail'])}\n" for wafer, x, y in dies)
    Path("dies.csv").write_text("wafer,lot,x,y,result\n" + "".join(rows))
    policy = policy_of(f"{TINY['ppo']} env=inspection env.data=dies.csv")

    def wafers(problem, tickets):
        lots = problem.world.lots[tickets["key"]].tolist()
        return {problem.maps.names[at].split("/")[-1] for first, count in lots for at in range(first, first + count)}

    own = problem_of(policy, {})
    problem, _, sample = prepare_contest(policy, {"columns": {"lot": False}})
    assert set() < wafers(problem, sample.tickets) <= wafers(own, own.source.test.tickets)


def roadmap(number, **terms):
    sizes = np.random.default_rng(number).integers(1, 30, (5, 2)).tolist()
    items = [{"id": f"i{at}", "value": value, "effort": effort, "risk": 0} for at, (value, effort) in enumerate(sizes)]
    return {"roadmap_id": f"r{number}", "items": items} | terms


def test_copies_of_training_instances_are_left_out_of_the_test_and_of_other_files():
    roadmaps = [roadmap(number) for number in range(20)]
    roadmaps[19] = roadmaps[0] | {"roadmap_id": "copy"}
    Path("set.json").write_text(json.dumps(roadmaps))
    policy = policy_of(f"{TINY['ppo']} env=ordering env.data=set.json")
    Path("later.json").write_text(json.dumps([roadmap(number) for number in (25, 3, 17)]))
    for changes, names in (({}, ["r16", "r17", "r18"]), ({"data": "later.json"}, ["r25", "r17"])):
        problem, _, sample = prepare_contest(policy, changes)
        assert problem.instance_names(sample.tickets) == names


def test_requests_that_were_seen_are_not_scored_under_another_step():
    times = np.random.default_rng(0).uniform(0, 6000, 500).round(2)
    Path("requests.csv").write_text("time\n" + "".join(f"{time}\n" for time in times))
    policy = policy_of(f"{TINY['ppo']} env=autotune env.data=requests.csv env.episode_steps=5")
    problem, _, sample = prepare_contest(policy, {"data": "requests.csv", "step_seconds": 10})
    assert 4100 < problem.simulation.world.windows[sample.tickets["key"]]["start"].min() < 4250


def test_typed_figures_go_before_a_files_own_and_those_before_stored_ones():
    Path("set.json").write_text(json.dumps([roadmap(number, budget=50) for number in range(20)]))
    policy = policy_of(f"{TINY['ppo']} env=ordering env.data=set.json env.budget=11")
    Path("later.json").write_text(json.dumps([roadmap(30, budget=22), roadmap(31)]))

    def budgets(**changes):
        return problem_of(policy, changes).world.roadmaps["budget"].tolist()

    assert budgets() == [11] * 20
    assert budgets(data="later.json") == [22, 11]
    assert budgets(data="later.json", budget=33) == [33, 33]


def test_the_commands_say_what_was_left_out(capsys):
    write_log(jobs())
    allot(f"train {LOG} steps=64 run_dir=run")
    results = api.evaluate("run", {"env.data": "log.csv", "tracking.enabled": False})
    assert results.instances == 4 and "Only 40 of the 200 jobs of this file" in capsys.readouterr().out
    assert results.differences["fifo"] == paired_difference(
        results.per_instance("policy"), results.per_instance("fifo"), consecutive=True
    )
    allot("solve policy=run input=log.csv out=null")
    assert "Part of this file was trained or tuned on" in capsys.readouterr().out


def correlated(count, correlation, rng):
    series = rng.normal(size=count)
    for at in range(1, count):
        series[at] = correlation * series[at - 1] + np.sqrt(1 - correlation**2) * series[at]
    return series


@pytest.mark.parametrize("count", [12, 40, 150])
@pytest.mark.parametrize(("correlation", "noise"), [(0, 0), (0.5, 0), (0.8, 0), (0.8, 1)])
def test_the_interval_of_consecutive_windows_covers_the_truth(count, correlation, noise):
    rng, nothing = np.random.default_rng(0), np.zeros(count)
    trials = [correlated(count, correlation, rng) + noise * rng.normal(size=count) for _ in range(400)]

    def coverage(consecutive):
        return np.mean([not paired_difference(each, nothing, consecutive=consecutive).clear_sign for each in trials])

    assert coverage(consecutive=True) >= 0.9
    assert correlation == 0 or coverage(consecutive=False) < 0.85


def test_a_clear_lead_on_consecutive_windows_is_still_seen():
    lead = 1 + np.random.default_rng(0).normal(size=40)
    assert paired_difference(lead, np.zeros(40), consecutive=True).clear_sign == 1
    assert paired_difference(np.ones(5), np.ones(5), consecutive=True).interval == (0, 0)


def test_a_stored_policy_still_recognises_the_jobs_that_it_saw():
    stored = ROOT / "tests/data/stored/format2_scheduling_log_ppo"
    header, *rows = (stored / "log.csv").read_text().splitlines(keepends=True)
    Path("reversed.csv").write_text(header + "".join(rows[::-1]))
    assert scored_jobs(Policy.load(stored), data="reversed.csv")[0] == list(range(80, 100))
    shifted = (f"{job},{int(submit) + 7},{run}" for job, submit, run in (row.split(",") for row in rows))
    Path("shifted.csv").write_text(header + "".join(shifted))
    assert scored_jobs(Policy.load(stored), data="shifted.csv")[0] == list(range(80, 100))


def recognised(earlier, later):
    """Which rows of one log are taken for those of another. Each is a pair of times and figures."""
    old, new = (Identity.of_events(np.arange(len(log[0])), *log) for log in (earlier, later))
    files, everything = [DataFile(Path("log"), FileDigest(1, name)) for name in "ab"], np.ones(len(old.places), bool)
    return seen_records(files[1], new, [Exposure.to(files[0], old, everything, everything)])


def random_log(seed, gap, figures, count=3000):
    rng = np.random.default_rng(seed)
    return rng.exponential(gap, count).cumsum().round(), rng.choice(np.array(figures, float), count)


KINDS_OF_LOG = [(0.01, [np.nan]), (1, [np.nan]), (3, [np.nan]), (1, [10, 30, 60]), (0.1, [1] * 19 + [2])]


@pytest.mark.parametrize(("gap", "figures"), [*KINDS_OF_LOG, (200, range(1, 4000))])
@pytest.mark.parametrize("seed", range(3))
def test_a_log_of_the_same_period_is_told_from_a_part_or_a_sample(gap, figures, seed):
    times, runs = log = random_log(seed, gap, figures)
    assert not recognised(log, random_log(seed + 10, gap, figures, 2000)).any()
    assert recognised((times[:2000], runs[:2000]), (times[1000:], runs[1000:]))[:1000].all()
    assert recognised(log, (times[::3], runs[::3])).all()
    assert recognised((times[::3], runs[::3]), log)[::3].all()


@pytest.mark.parametrize("change", [lambda times: times + 3600, lambda times: times // 60 * 60])
def test_jobs_are_recognised_when_their_times_are_shifted_or_rounded(change):
    times, runs = random_log(0, 200, range(1, 4000), 1000)
    seen = recognised((times[:800], runs[:800]), (change(times[100:]), runs[100:]))
    assert np.flatnonzero(seen).tolist() == list(range(700))


def test_a_timetable_of_another_week_is_new():
    times, runs = np.arange(1000.0) * 60, np.arange(1000.0) % 50
    assert not recognised((times, runs), (times + 604_800, runs)).any()
