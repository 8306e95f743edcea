"""`allot export format=slurm`. `benchmarks/slurm_ranks.py` checks the same files in a real Slurm."""

import runpy
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import allot
from allot.networks.policy import Policy
from allot.problems.cluster.slurm.quoting import lua_string
from allot.problems.cluster.slurm_conf import read_slurm_conf
from allot.problems.cluster.state import DAY, HOUR, WEEK
from allot.problems.registry import make_problem
from benchmarks.queue_orders import PARAMETERS, Queued, replayed_order, rule_book
from tests import runs

pytestmark = pytest.mark.usefixtures("in_tmp")
STORED = runs.ROOT / "tests/data/stored"
LUA = next(filter(None, map(shutil.which, ("lua", "lua5.1", "lua5.3", "lua5.4", "luajit"))), None)
needs_lua = pytest.mark.skipif(LUA is None, reason="needs Lua")
PROCESSORS = [{"partitions": [], "size": 64, "unit": "processors"}]
BOTH = [{"partitions": ["main"], "size": 64, "unit": "processors"}, {"partitions": ["gpu"], "size": 16, "unit": "gpus"}]
AWKWARD = "a\"b'\\ ]] -- é\nos.exit(3) {{ 1 }} `x` %d"
NOW = 52 * WEEK  # the span of the log in `rule_book`


def exported(recommended, pools=PROCESSORS, parameters=PARAMETERS, rule=None, **settings):
    Path("rules.pt").write_bytes(rule_book(recommended, pools, parameters, **settings).encoded())
    out = allot.export("rules.pt", format="slurm", rule=rule)
    return {path.name: path.read_text() for path in out.iterdir() if not path.name.startswith(".")}


def policy_with(recommended, proposed):
    book, policy = rule_book(recommended, PROCESSORS), Policy.load(STORED / "format1_cluster_ppo")
    return replace(policy, env=book.env, rules=book.rules | {"proposed": proposed})


def mixed_queue(count=40):
    rng = np.random.default_rng(0)
    submits = np.sort(NOW - rng.choice(int(2 * DAY), count, replace=False)).tolist()
    return [Queued(at, 60 * int(rng.choice([1, 30, 60, 720, 2880])), int(rng.integers(1, 65))) for at in submits]


@pytest.mark.parametrize(
    ("rule", "pools", "settings", "program"),
    [
        ("fitted_formula", PROCESSORS, {}, ["job_submit.lua"]),
        ("fitted_formula", PROCESSORS, {"max_wait": DAY}, ["rank_jobs.py"]),
        ("multifactor", PROCESSORS, {}, []),
        ("multifactor", BOTH, {}, ["job_submit.lua"]),
        ("sjf_capped", BOTH, {}, ["rank_jobs.py"]),
        ("fcfs", PROCESSORS, {"today": "sjf", "max_wait": DAY}, []),
    ],
)
def test_each_order_gets_the_files_that_it_needs_and_leaves_none_of_the_last(rule, pools, settings, program):
    exported("wfp3")
    files = exported(rule, pools, **settings)
    assert sorted(files) == sorted(["README.md", "slurm.conf", *program])
    assert ("JobSubmitPlugins=lua" in files["slurm.conf"]) == ("job_submit.lua" in program)
    assert ("Clear the site factors" in files["README.md"]) == bool(program)


def test_keeping_todays_way_is_only_a_page_unless_the_rule_is_asked_for(capsys):
    assert list(exported("fcfs")) == ["README.md"]
    assert "nothing to change" in capsys.readouterr().out
    assert "slurm.conf" in exported("fcfs", rule="fcfs")


def test_a_recommended_policy_gives_way_to_the_best_rule(capsys):
    out = allot.export(policy_with("policy", "saf"), format="slurm", out="a")
    assert "The policy is recommended, but" in capsys.readouterr().out
    assert "order saf" in (out / "job_submit.lua").read_text()
    assert not (allot.export(policy_with("policy", "fcfs"), format="slurm", out="b") / "slurm.conf").exists()
    allot.export(policy_with("saf", "saf"), format="slurm", out="c")
    assert "rule=policy" not in capsys.readouterr().out


def test_a_model_is_written_all_the_same_when_a_rule_is_recommended(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "allot.networks.export", None)  # tracing takes seconds
    for rule, is_said in ((None, True), ("policy", False)):
        with pytest.raises(allot.UserError, match="Export needs"):
            allot.export(policy_with("saf", "saf"), rule=rule)
        assert ("The rule saf is recommended" in capsys.readouterr().out) == is_said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("policy=policy.pt format=slurm rule=policy", "cannot run a policy"),
        ("policy=rules.pt format=slurm rule=sjff", "Did you mean sjf"),
        ("policy=rules.pt format=slrum", "Did you mean slurm"),
        ("policy=rules.pt format=slurm out=x.onnx", "writes a folder"),
        ("policy=rules.pt format=slurm out=mine", "slurm.conf exists"),
        ("policy=rules.pt format=slurm rule=formula", "damaged"),
        ("policy=rules.pt", "no policy.*format=slurm"),
        ("policy=policy.pt rule=sjf", "no ONNX form"),
        (f"policy={STORED}/format1_cluster_ppo format=slurm", "allot evaluate env=cluster"),
        (f"policy={STORED}/format1_scheduling_dqn format=slurm", "does not apply to env=scheduling"),
    ],
)
def test_mistakes_get_a_message_and_no_file(line, message):
    parameters = PARAMETERS | {"formula": PARAMETERS["formula"] | {"wait_power": "print(1)"}}
    Path("rules.pt").write_bytes(rule_book("saf", PROCESSORS, parameters).encoded())
    policy_with("policy", "saf").save(Path("policy.pt"))
    Path("mine").mkdir()
    Path("mine/slurm.conf").write_text("ClusterName=mine")
    before = runs.files_in(".")
    keys = dict(word.split("=") for word in line.split())
    with pytest.raises(allot.UserError, match=message):
        allot.export(keys.pop("policy"), keys)
    assert runs.files_in(".") == before


@pytest.mark.parametrize(
    ("size", "fair_share", "max_age", "half_life"),
    [(29.79, 50.28, 406.0, "14-0"), (-48, 200, 672, "0"), (0, 0.02, 24.25, "90")],
)
def test_multifactor_reads_back_as_it_was_tuned(size, fair_share, max_age, half_life):
    Path("today.conf").write_text(f"PriorityType=priority/multifactor\nPriorityDecayHalfLife={half_life}\n")
    today = read_slurm_conf("today.conf")
    tuned = {"size_hours": size, "fair_share_hours": fair_share, "max_age_hours": max_age}
    files = exported("multifactor", parameters={"multifactor": tuned}, slurm_conf=today.model_dump(mode="json"))
    read = read_slurm_conf("slurm/slurm.conf")
    assert read.model_dump(include=set(tuned)) == pytest.approx(tuned)
    assert read.half_life_hours == today.half_life_hours and read.backfills
    assert "NO_FAIR_TREE" in files["slurm.conf"] and not any("leaves out" in note for note in read.notes)


def test_pools_and_their_units_are_saved_from_the_log():
    rows = [f"{job},{60 * job},30,{600 * job},4,{job % 2},{'gpu' if job % 2 else 'main'}" for job in range(1, 201)]
    Path("jobs.csv").write_text("\n".join(["job_id,submit,runtime,time_limit,cpus,gpus,partition", *rows]))
    facts = make_problem("cluster", data="jobs.csv", capacity={"main": 64, "gpu": 16}).deployment_facts()
    assert facts == {"pools": BOTH, "longest_limit": 120_000, "span": 199 * 60, "lacks_limits": False}
    facts = make_problem("cluster", data="jobs.csv", capacity=16, where={"partition": "gpu"}).deployment_facts()
    assert facts["pools"] == BOTH[1:]
    Path("jobs.swf").write_text(
        "; MaxProcs: 64\n" + "".join(f"{job} {job} 0 9 2 -1 -1 2 60{' -1' * 9}\n" for job in range(1, 201))
    )
    assert make_problem("cluster", data="jobs.swf").deployment_facts()["pools"] == PROCESSORS


def script_with(monkeypatch, rows, others=()):
    """The exported script's names, with Slurm's commands answered from these."""
    answers = {"squeue": "".join("|".join(map(str, row)) + "|1|1|OK|\n" for row in rows), **dict(others)}
    script = runpy.run_path("slurm/rank_jobs.py")
    monkeypatch.setitem(script["main"].__globals__, "slurm", lambda program, *_: answers[program])
    monkeypatch.setattr(time, "time", lambda: NOW)
    return script


def ids_in(updates):
    return [update.split()[1].removeprefix("JobId=") for update in updates]


@pytest.mark.parametrize("rule", [rule for rule in PARAMETERS if rule != "fcfs"])
def test_the_script_ranks_as_the_replay_does(rule, monkeypatch):
    jobs = mixed_queue()
    exported(rule, max_wait=36 * HOUR)
    rows = [
        (index, "main", int(job.submit), f"{job.limit // 60}:00", job.size, "", 1, "lab", "ann")
        for index, job in enumerate(jobs)
    ]
    updates = script_with(monkeypatch, rows, {"sshare": "lab||\n lab|ann|0.5\n"})["updates_to_rank"]()
    overdue = [index for index, job in enumerate(jobs) if NOW - job.submit >= 36 * HOUR]
    others = [index for index in replayed_order(rule, PARAMETERS[rule], jobs, 64, NOW) if index not in overdue]
    assert overdue and ids_in(updates) == [str(index) for index in overdue + others]


def test_the_script_reads_each_kind_of_job_and_spares_those_that_need_no_update(monkeypatch):
    exported("sjf_capped", [*BOTH, {"partitions": [AWKWARD], "size": 2, "unit": "gpus"}])
    came = int(NOW) - 60
    rows = [
        (1, "main", came, "UNLIMITED", 1, "", 2, "lab", "ann"),  # last, as it already is
        (2, "main", came, "1-00:00:00", 1, "", 1, "lab", "ann"),
        (3, "other", came, "1:00", 1, "", 1, "lab", "ann"),  # as an hour's job
        ("4_[1-9%2]", "other,gpu", came, "30:00", 1, "cpu=1,gres/gpu=2", 1, "lab", "ann"),
        (5, "main", came, "1:00", 1, "", 0, "lab", "ann"),  # held
        (6, "main", "N/A", "1:00", 1, "", 1, "lab", "ann"),
        (7, "main", came + 600, "1:00", 1, "", 1, "lab", "ann"),
    ]
    script = script_with(monkeypatch, rows, {"scontrol": "AccountingStorageTRES = cpu,gres/gpu\n"})
    assert ids_in(script["updates_to_rank"]()) == ["4_[1-9]", "3", "2"]
    assert script["POOLS"][2].partitions == [AWKWARD]
    with pytest.raises(SystemExit, match="Add gres/gpu"):
        script_with(monkeypatch, rows, {"scontrol": "AccountingStorageTRES = cpu\n"})["updates_to_rank"]()


SLURM_IN_LUA = """
slurm = { SUCCESS = 0, NO_VAL = 4294967294, NO_VAL16 = 65534, JOB_SHARED_NONE = 0, log_error = error }
partitions = {
    main = { flag_default = 1, default_time = 120, max_time = 600, total_cpus = 64, total_nodes = 4 },
    gpu = { flag_default = 0, default_time = slurm.NO_VAL, max_time = 600 },
}
function submit(job) assert(slurm_job_submit(job, partitions, 1) == 0) print(job.site_factor) end
function modify(change, job) assert(slurm_job_modify(change, job, partitions, 1) == 0) print(change.site_factor) end
"""


def lua(*lines, before=""):
    script = "\n".join([SLURM_IN_LUA, before, 'dofile("slurm/job_submit.lua")', *lines])
    done = subprocess.run([LUA, "-"], input=script, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout.split()


@needs_lua
@pytest.mark.parametrize("rule", ["fitted_formula", "sjf", "saf"])
def test_site_factors_rank_as_the_replay_does(rule):
    jobs, has_age = mixed_queue(), "PriorityWeightAge=0" not in exported(rule)["slurm.conf"]
    factors = lua(*(f"submit{{ time_limit = {job.limit // 60}, min_cpus = {job.size} }}" for job in jobs))
    priorities = [int(factor) + has_age * (NOW - job.submit) for factor, job in zip(factors, jobs, strict=True)]
    ranked = sorted(range(len(jobs)), key=lambda index: -priorities[index])
    assert ranked == replayed_order(rule, PARAMETERS[rule], jobs, 64, NOW)


@needs_lua
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_most_extreme_jobs_fit_slurms_32_bits(sign):
    formula = {"hours": 200, "wide_factor": 3, "width_weight": 12 * sign, "share_weight": 20 * sign}
    for rule in ("fitted_formula", "saf"):
        exported(rule, [PROCESSORS[0] | {"size": 10**7}], PARAMETERS | {"fitted_formula": formula})
        jobs = [
            f"submit{{ time_limit = {limit}, min_cpus = {size} }}" for limit in (1, 2**32 - 1) for size in (1, 10**9)
        ]
        assert all(0 < int(factor) < 2**31 - 365 * DAY for factor in lua(*jobs))


@needs_lua
def test_every_way_to_ask_for_the_same_job_gets_the_same_factor():
    exported("fitted_formula", [*BOTH, BOTH[1] | {"partitions": [AWKWARD]}])
    eight_gpus = [
        'tres_per_job = "gres:gpu:8", time_limit = 600',
        'tres_per_job = "gres/gpu:a100:6,gres/gpu:1g.5gb:2,gres/gpumem:40"',  # the partition's maximum is its limit
        'tres_per_node = "gres/gpu", min_nodes = 8',
        'tres_per_node = "gpu:4", num_tasks = 6, ntasks_per_node = 3',
        'tres_per_task = "cpu=3,gres/gpu=2", num_tasks = 4',
        'tres_per_socket = "gres/gpu:2", min_nodes = 2, sockets_per_node = 2',
        "num_tasks = 16, ntasks_per_tres = 2",
    ]
    on_gpus = lua(
        *(f'submit{{ partition = "gpu", {job} }}' for job in eight_gpus),
        f"submit{{ partition = {lua_string('other,' + AWKWARD)}, {eight_gpus[0]} }}",
    )
    assert len(set(on_gpus)) == 1
    on_processors = lua(
        "submit{ min_cpus = 32, time_limit = 120 }",
        "submit{ num_tasks = 8, cpus_per_task = 4, time_limit = slurm.NO_VAL, min_nodes = slurm.NO_VAL }",
        "submit{ min_nodes = 2, shared = 0, cpus_per_task = slurm.NO_VAL16 }",
    )
    assert len(set(on_processors)) == 1
    unreplayed = lua('submit{ partition = "gpu" }', 'submit{ partition = "other", time_limit = 5, min_cpus = 9 }')
    assert len(set(unreplayed)) == 1 and len({*on_gpus, *on_processors, *unreplayed}) == 3


@needs_lua
def test_a_change_gets_the_factor_of_a_new_job():
    exported("fitted_formula", BOTH)
    queued = 'partition = "gpu", time_limit = 500, tres_per_task = "gres/gpu:2", tres_fmt_req_str = "cpu=4,gres/gpu=8"'
    new, changed, enrolled, untouched, array = lua(
        'submit{ partition = "gpu", time_limit = 500, tres_per_job = "gres/gpu:8" }',
        f"modify({{ time_limit = 500 }}, {{ {queued}, time_limit = 9, site_factor = 7 }})",
        f"modify({{}}, {{ {queued}, site_factor = 0 }})",
        f"modify({{}}, {{ {queued}, site_factor = 7 }})",
        f"modify({{ time_limit = 1 }}, {{ {queued}, array_job_id = 4 }})",
    )
    assert new == changed == enrolled and untouched == array == "nil"
    new, whole_nodes = lua("submit{ time_limit = 5, min_cpus = 16 }", "submit{ time_limit = 9, shared = 0 }")
    assert lua(f"modify({{ time_limit = 5 }}, {{ time_limit = 9, site_factor = {whole_nodes} }})") == [new]


@needs_lua
def test_the_sites_own_script_goes_first():
    exported("fitted_formula", BOTH)
    (new,) = lua('submit{ partition = "gpu", time_limit = 500, tres_per_job = "gres/gpu:8" }')
    own = 'function slurm_job_submit(job) job.partition = "gpu" return job.time_limit and 0 or 17 end'
    refusal = "print(slurm_job_submit({}, partitions, 1))"
    assert lua('submit{ time_limit = 500, tres_per_job = "gres/gpu:8" }', refusal, before=own) == [new, "17"]


def test_an_export_repeats_the_warnings_of_its_evaluation(in_tmp, capsys):
    book = rule_book("sjf", BOTH)
    book.rules["warnings"] = {"sjf": ["It breaks a guard under many reservations."]}
    book.rules["deployment"]["lacks_limits"] = True
    Path("rules.pt").write_bytes(book.encoded())
    allot.export("rules.pt", format="slurm", out="slurm")
    for text in (capsys.readouterr().out, Path("slurm/README.md").read_text()):
        assert "breaks a guard under many reservations" in text and "true run times stood in" in text
