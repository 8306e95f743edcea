import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from allot.errors import UserError
from allot.problems.scheduling.files import read_workload, workload_from_scenarios
from allot.problems.scheduling.rules import FIFO
from allot.problems.scheduling.settings import WorkloadSettings
from tests.scenarios import scheduling_of

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
DEFAULTS = yaml.safe_load((ROOT / "conf/env/scheduling.yaml").read_text())
GPU = {"gpu_id": "g", "vram_capacity": 24, "speed_multiplier": 1.5, "cost_per_step": 0.25}
JOB = {"job_id": "a", "vram_requirement": 8, "remaining_runtime": 3, "deadline": 9, "priority": "high"}


def log_settings(**changes):
    values = {key: changes.get(key, DEFAULTS[key]) for key in WorkloadSettings.model_fields}
    values |= {key: DEFAULTS[key] | values[key] for key in ("columns", "gpus")}
    return WorkloadSettings.checked(values, "env")


def read(folder, text, name="log.csv", **changes):
    (folder / name).write_text(text)
    return read_workload(folder / name, log_settings(**changes))


def scenario(*jobs, name="s"):
    return {"scenario_id": name, "tick_limit": 20, "gpus": [GPU], "jobs": list(jobs)}


def regular_log(count, gap, runtime):
    return "submit,duration\n" + "".join(f"{index * gap},{runtime}\n" for index in range(count))


def says(workload, words):
    return any(words in note for note in workload.notes)


@pytest.mark.parametrize(
    ("name", "dump"),
    [
        ("a.json", json.dumps),
        ("a.JSON", lambda scenarios: json.dumps({"scenarios": scenarios}, indent=2).upper().replace('"S"', '"s"')),
        ("a.jsonl", lambda scenarios: "\n".join(map(json.dumps, scenarios))),
        ("a.yaml", yaml.safe_dump),
        ("a.yml", yaml.safe_dump_all),
    ],
)
def test_scenarios_in_each_format(tmp_path, name, dump):
    late, early = JOB | {"job_id": 1, "arrival": 4}, JOB | {"job_id": 2, "priority": "Low"}
    workload = read(tmp_path, dump([scenario(late, early), scenario(early, name=7)]), name)
    assert workload.jobs.tolist() == [(8, 3, 0, 9, 0), (8, 3, 4, 9, 2), (8, 3, 0, 9, 0)]
    assert workload.gpus.tolist() == [(24, 1.5, 0.25)] * 2
    assert workload.scenarios.tolist() == [(0, 2, 0, 1, 0, 20), (2, 1, 1, 1, 0, 20)]
    assert (workload.job_ids, workload.scenario_ids) == (["2", "1", "2"], ["s", "7"])
    assert workload.notes == []


def test_oddities_of_scenarios_are_noted():
    job = JOB | {"vram_requirement": 80, "owner": "ann"}
    workload = workload_from_scenarios([scenario(job, name=index) for index in range(10)])
    assert says(workload, "not used: owner") and says(workload, "enough VRAM for 10 jobs")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arival": 2}, "arival is not a field. Write arrival"),
        ({"arrival_in_ticks": 2}, "Write arrival"),
        ({"job_id": "a"}, "jobs number 1 and 2 have the same id"),
        ({"deadline": None}, "job b: deadline is missing"),
        ({"deadline": 2.5}, "whole number"),
        ({"arrival": 10}, "at least its arrival"),
        ({"remaining_runtime": 0}, "remaining_runtime is 0"),
        ({"vram_requirement": math.nan}, "vram_requirement is nan"),
        ({"vram_requirement": True}, "vram_requirement is True"),
        ({"priority": "urgent"}, "job b: priority is 'urgent'.*'low', 'medium' or 'high'"),
    ],
)
def test_a_mistake_in_a_scenario_is_named(tmp_path, change, message):
    scenarios = [scenario(JOB, name="fine"), scenario(JOB, JOB | {"job_id": "b"} | change)]
    with pytest.raises(UserError, match=f"a.jsonl, line 2, scenario s[,:] .*{message}"):
        read(tmp_path, "\n".join(map(json.dumps, scenarios)), "a.jsonl")


def test_a_plan_accounts_for_jobs_that_were_never_placed():
    unfit, late = (
        JOB | {"job_id": "unfit", "vram_requirement": 80},
        JOB | {"job_id": "late", "arrival": 30, "deadline": 40},
    )
    problem = scheduling_of(scenario(unfit, late, JOB))
    played = problem.episodes(problem.source.planned)
    played.follow_rule(FIFO, ())
    assert list(problem.named_plan(played.state_of(0), 0)) == [
        ("s", 0, "a", "g", 1, "completed"),
        ("s", "", "unfit", "", "", "missed"),
        ("s", "", "late", "", "", "unfinished"),
    ]


def test_scenarios_do_not_pay_for_pandas():
    code = "import sys, allot.problems.scheduling.files; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_log_worked_out_on_paper(tmp_path):
    text = """id,submit,start,end,gpus,vram,qos,due
        late,125,130,155,1,16,LS,165
        first,100,200,300,0.5,,,
        waiting,90,,,1,8,BE,
        cpu,90,90,100,0,0,BE,
        wide,90,90,1890,2,8,BE,
        running,90,95,,1,8,BE,
        instant,90,95,95,1,8,BE,
        service,90,100,7300,1,8,BE,
        huge,90,100,200,1,81,BE,"""
    workload = read(
        tmp_path,
        text,
        columns={"priority": "qos"},
        priorities={"LS": "high", "BE": "low"},
        gpus={"count": [1, 2], "vram_capacity": [80, 24]},
        deadline_kind="absolute",
        max_run_hours=1,
    )
    assert workload.job_ids == ["first", "late"]
    assert workload.jobs.tolist() == [(0, 10, 0, 19, 1), (16, 2.5, 2, 5, 2)]
    assert workload.gpus.tolist() == [(80, 1, 0), (24, 1, 0), (24, 1, 0)]
    assert sum(note.startswith("Left out") for note in workload.notes) == 7
    assert says(workload, "several GPUs: 1 row (11.1%), 1.00 GPU hours (32.8%); first on line 6")
    for assumption in ("Deadline missing for 1 job", "VRAM missing", "Priority missing", "Part of a GPU", "known"):
        assert says(workload, assumption)


@pytest.mark.parametrize(
    ("arrival", "deadline", "kind"),
    [
        ("1000", "60", "auto"),
        ("10", "60", "relative"),
        ("10", "70", "absolute"),
        ("10", "00:01:00", "auto"),
        ("1700000000", "1700000060", "auto"),
        ("2024-01-31 10:00:00", "60", "auto"),
        ("2024-01-31 10:00:00", "2024-01-31 10:01:00", "auto"),
    ],
)
def test_each_way_of_giving_a_minute_until_the_deadline(tmp_path, arrival, deadline, kind):
    workload = read(tmp_path, f"submit,duration,deadline\n{arrival},15,{deadline}\n", deadline_kind=kind)
    assert workload.jobs["deadline"].tolist() == [5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("submit,duration,deadline\n10,5,70", "env.deadline_kind=absolute or relative"),
        ("id,submit,duration\na,1,5\n\na,2,5", "line 4, column id: 'a' is already the id on line 2"),
        ("id,submit,duration\na,1,5\nTotal,1,5", "line 3.*totals"),
        ("submit,duration\n1,-5", "line 2, column duration: '-5' is negative"),
        ("submit,duration\n,5", "line 2, column submit"),
        ("submit,start,end\n1,9,8", "line 2, column end: '8' is before the row's start"),
        ("submit,start,end\n1,9,2024-01-31", "cannot be compared"),
        ("submit,duration,priority\n1,5,urgent", "line 2, column priority: 'urgent'.*env.priorities"),
        ("submit,start\n1,5", "no runtime column"),
        ("submit,duration,gpus\n1,5,8", "no job that can be used.*several GPUs"),
    ],
)
def test_a_mistake_in_a_log_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_a_pool_needs_a_value_for_each_kind():
    with pytest.raises(UserError, match=r"env\.gpus: vram_capacity needs one value"):
        log_settings(gpus={"count": 2, "vram_capacity": [80, 24]})


@pytest.mark.parametrize(
    ("gap", "runtime", "idle_pool", "long_tick"),
    [(100, 800, True, False), (100, 810, False, False), (1, 20, False, True)],
)
def test_warnings(tmp_path, gap, runtime, idle_pool, long_tick):
    workload = read(tmp_path, regular_log(100, gap, runtime), gpus={"count": 8}, episode_jobs=64)
    assert (says(workload, "nothing competes"), says(workload, "bottleneck")) == (idle_pool, long_tick)


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 10**6), st.integers(1, 10**5), st.integers(0, 2)), min_size=1, max_size=20),
    st.sampled_from([0.1, 7, 10, 60]),
)
def test_rounding_never_costs_a_deadline(tmp_path_factory, tenths, tick_seconds):
    rows = [f"{1.7e9 + at / 10:.1f},{run / 10},{1.7e9 + (at + run + spare) / 10:.1f}" for at, run, spare in tenths]
    text = "\n".join(["submit,duration,deadline", *rows])
    jobs = read(tmp_path_factory.getbasetemp(), text, tick_seconds=tick_seconds).jobs
    assert len(jobs) == len(rows) and jobs["arrival"][0] == 0 and (np.diff(jobs["arrival"]) >= 0).all()
    assert (jobs["arrival"] + np.ceil(jobs["work"] - 1e-9) - 1 <= jobs["deadline"]).all()


@pytest.mark.parametrize(
    ("file", "experiment", "jobs"),
    [
        ("data/jobs/chronus_slo.csv", "chronus", 28_319),
        ("data/jobs/alibaba_pods.csv", "alibaba", 6_054),
        ("reference/scheduling/easy.jsonl", None, 640),
        ("reference/scheduling/medium.jsonl", None, 1_280),
        ("reference/scheduling/hard.jsonl", None, 2_560),
    ],
)
def test_public_files(file, experiment, jobs):
    if not (SHARED / file).exists():
        pytest.skip(f"{file} is not here")
    changes = yaml.safe_load((ROOT / f"conf/experiment/{experiment}.yaml").read_text())["env"] if experiment else {}
    workload = read_workload(SHARED / file, log_settings(**changes))
    assert len(workload.jobs) == jobs and not says(workload, "Warning")
