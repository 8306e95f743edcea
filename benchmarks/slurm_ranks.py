"""Does a real Slurm rank a queue as the replay does, given the exported files? python -m benchmarks.slurm_ranks [CASE]

It needs root, and Debian's packages; without them it names them. It exits with 1 if a check fails.
"""

import io
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import allot
from allot.problems.cluster.slurm.deployment import CONF, ENROL_COMMAND, LUA, RESET_COMMAND, SCRIPT
from allot.problems.cluster.slurm.methods import YEAR
from allot.problems.cluster.state import DAY, HOUR
from benchmarks.local_slurm import GPUS, PROCESSORS, USERS, LocalSlurm, local_slurm
from benchmarks.queue_orders import PARAMETERS, Queued, Ran, replayed_order, rule_book

JOBS, QUEUED_BEFORE = 200, 20  # the oldest are there before the files are installed
OLDEST = 4 * DAY
MINUTES = (1, 5, 10, 30, 60, 90, 240, 720, 1440, 2880)
LIMITS_UNASKED = {"main": 2 * HOUR, "gpu": 3 * DAY, "open": YEAR}  # a default, a maximum, and neither
OLD_LINES = "PriorityType=priority/multifactor\nPriorityWeightAge=604800\n"
OWN_LUA = """
function slurm_job_submit(job) job.comment = "seen" return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end
dofile("%s")
"""
# Slurm rounds the site factor and the sum. Fair share also decays in steps there, and smoothly in the replay.
ROUNDING, FAIR_SHARE_ROUNDING = 2, 60  # points


class Request(NamedTuple):
    options: str
    size: int


def processors(rng: np.random.Generator) -> Request:
    tasks, each = int(rng.integers(1, 17)), int(rng.integers(1, 5))
    forms = [
        Request(f"--ntasks={tasks}", tasks),
        Request(f"--ntasks={tasks} --cpus-per-task={each}", tasks * each),
        Request(f"--nodes=1 --ntasks-per-node={tasks} --cpus-per-task={each}", tasks * each),
        Request(f"--cpus-per-task={tasks}", tasks),
        Request(f"--mincpus={tasks}", tasks),
        Request("", 1),
    ]
    return forms[rng.integers(len(forms))]


def processors_or_node(rng: np.random.Generator) -> Request:
    return Request("--nodes=1 --exclusive", PROCESSORS) if rng.random() < 0.1 else processors(rng)


def gpus(rng: np.random.Generator) -> Request:
    tasks, each = int(rng.integers(1, 5)), int(rng.integers(1, 5))
    count = tasks * each
    forms = [
        Request("--gres=gpu", 1),
        Request(f"--gres=gpu:{count}", count),
        Request(f"--gres=gpu:a100:{count} --cpus-per-task=3", count),
        Request(f"--gpus={count}", count),
        Request(f"--gpus=a100:{count}", count),
        Request(f"--nodes=1 --gpus-per-node={count}", count),
        Request(f"--ntasks={tasks} --gpus-per-task={each}", count),
        Request(f"--sockets-per-node=1 --gpus-per-socket={count}", count),
    ]
    return forms[rng.integers(len(forms))]


def whole_nodes(rng: np.random.Generator) -> Request:
    nodes = int(rng.integers(1, 17))
    return Request(f"--nodes={nodes} --ntasks-per-node={PROCESSORS}", nodes * PROCESSORS)


class Case(NamedTuple):
    rule: str
    pools: list[dict[str, Any]]
    requests: Mapping[str, Callable[[np.random.Generator], Request]]  # by partition
    parameters: Mapping[str, float] = {}  # in place of the tuned ones
    more_lines: str = ""
    max_wait: float | None = None
    is_exact: bool = True


def pool(size: int, unit: str, *partitions: str) -> dict[str, Any]:
    return {"size": size, "unit": unit, "partitions": partitions}


ON_PROCESSORS = [pool(PROCESSORS, "processors")], dict.fromkeys(("main", "open"), processors_or_node)
ON_GPUS = [pool(GPUS, "gpus")], {"gpu": gpus}
ON_BOTH = (
    [pool(PROCESSORS, "processors", "main"), pool(GPUS, "gpus", "gpu")],
    {"main": processors_or_node, "gpu": gpus},
)
# Slurm's size factor counts nodes too, so it is exact only for whole nodes. These are declared, and never run.
ON_NODES = [pool(16 * PROCESSORS, "processors")], {"main": whole_nodes}
MORE_NODES = f"NodeName=spare[1-15] NodeAddr={','.join(['127.0.0.1'] * 15)} Port=1-15 CPUs={PROCESSORS} State=DOWN\n"
CASES = {
    "formula_processors": Case("fitted_formula", *ON_PROCESSORS),
    "formula_gpus": Case("fitted_formula", *ON_GPUS),
    "formula_partitions": Case("fitted_formula", *ON_BOTH),
    "saf": Case("saf", *ON_PROCESSORS),
    "cron_wfp3_capped": Case("wfp3_capped", *ON_BOTH),
    "cron_multifactor": Case("multifactor", *ON_GPUS, max_wait=2 * OLDEST),
    "multifactor_gpus": Case("multifactor", *ON_GPUS),
    "multifactor_part_nodes": Case(
        "multifactor", [pool(PROCESSORS, "processors")], {"main": processors}, is_exact=False
    ),
    "multifactor_nodes": Case("multifactor", *ON_NODES, more_lines=MORE_NODES),
    "multifactor_small_first": Case("multifactor", *ON_NODES, {"size_hours": -20, "max_age_hours": 48}, MORE_NODES),
}


class Submitted(NamedTuple):
    id: int
    partition: str
    limit: float
    size: int
    user: int


def use_cluster(slurm: LocalSlurm) -> list[Ran]:
    """Users run jobs of a few minutes on different days, which gives them different fair shares."""
    history = []
    slurm.configure(f"{OLD_LINES}AccountingStorageEnforce=limits\n")  # or a job's last minutes are not charged
    for days_ago, user, size in ((12, 0, 64), (9, 1, 8), (7, 2, 40), (5, 3, 16)):
        slurm.set_clock(days_ago * DAY)
        slurm.restart()
        job = slurm.submit(f"--ntasks={size}", USERS[user])
        state = f"squeue --noheader --states=all --jobs={job} --Format=State,StartTime,EndTime"
        slurm.wait_for(lambda state=state: "RUNNING" in slurm.run(state))
        slurm.set_clock(days_ago * DAY - 180)
        slurm.run(f"scancel {job}")
        slurm.wait_for(lambda state=state: "CANCELLED" in slurm.run(state))
        _, start, end = slurm.run(state).split()
        history.append(Ran(float(start), float(end), size, user))
        slurm.restart()
    slurm.run("scontrol update NodeName=node State=DRAIN Reason=benchmark")  # so that the queue stays as it is
    return history


def submit(slurm: LocalSlurm, case: Case, rng: np.random.Generator, age: float, is_early: bool = False) -> Submitted:
    """Some jobs have no limit, some are arrays, and some have their limit lowered."""
    partition, user = str(rng.choice(list(case.requests))), int(rng.integers(len(USERS)))
    options, size = case.requests[partition](rng)
    if is_early and "--exclusive" in options:  # the Lua cannot see that of a job that is already queued
        options, size = processors(rng)
    options += "" if partition == "main" else f" --partition={partition}"
    limit, minutes = LIMITS_UNASKED[partition], int(rng.choice(MINUTES))
    is_lowered = rng.random() < 0.15
    if is_lowered or rng.random() < 0.85:
        limit, options = 60 * minutes, f"{options} --time={4000 if is_lowered else minutes}"
    if rng.random() < 0.1:
        options += " --array=1-5%2"
    slurm.set_clock(age)
    job = slurm.submit(options, USERS[user])
    if is_lowered:
        slurm.run(f"scontrol update JobId={job} TimeLimit={minutes}", "root" if "--array" in options else USERS[user])
    if "--array" in options:
        slurm.wait_until_all_age()
    return Submitted(job, partition, limit, size, user)


def install(slurm: LocalSlurm, case: Case, files: Path) -> None:
    """As the exported page says. With several pools, the Lua goes after a script of the site's own."""
    if (files / LUA).exists() and len(case.pools) > 1:
        (slurm.folder / LUA).write_text(OWN_LUA % (files / LUA))
    elif (files / LUA).exists():
        shutil.copy(files / LUA, slurm.folder)
    slurm.configure(case.more_lines + (files / CONF).read_text())
    if (files / LUA).exists():
        slurm.run(ENROL_COMMAND)


def by_job(slurm: LocalSlurm, command: str) -> dict[int, int]:
    rows = [line.split() for line in slurm.run(command).splitlines()]
    return {int(job): int(value) for job, value in rows}


def compare(priorities: Mapping[int, int], replayed: Sequence[int]) -> tuple[int, int]:
    """The pairs of jobs that Slurm has the other way round, and the widest gap in priority of any such pair."""
    slurms = {job: (-priorities[job], job) for job in replayed}  # on a tie, it takes the older
    gaps = [
        priorities[later] - priorities[job] for job, later in combinations(replayed, 2) if slurms[later] < slurms[job]
    ]
    return len(gaps), max(gaps, default=0)


def take_back(slurm: LocalSlurm, case: Case, files: Path) -> bool:
    (slurm.folder / LUA).unlink(missing_ok=True)
    slurm.configure(case.more_lines + OLD_LINES)
    if (files / SCRIPT).exists():
        slurm.run(f"{sys.executable} {files / SCRIPT} --reset")
    elif (files / LUA).exists():
        slurm.run(RESET_COMMAND)
    slurm.restart()
    priorities, factors = (by_job(slurm, f"sprio --noheader --format='%i %{field}'") for field in "YS")
    return len(factors) == JOBS and not any(factors.values()) and not compare(priorities, sorted(priorities))[0]


def check(slurm: LocalSlurm, name: str, case: Case, history: Sequence[Ran]) -> bool:
    files, parameters = slurm.folder / name, PARAMETERS[case.rule] | case.parameters
    saved = rule_book(case.rule, case.pools, {case.rule: parameters}, max_wait=case.max_wait)
    (slurm.folder / "rules.pt").write_bytes(saved.encoded())
    with redirect_stdout(io.StringIO()):
        allot.export(slurm.folder / "rules.pt", format="slurm", out=files)

    rng = np.random.default_rng(0)
    ages = np.sort(rng.uniform(0.1 * HOUR, OLDEST, JOBS))[::-1]
    slurm.set_clock(OLDEST)
    slurm.configure(case.more_lines + OLD_LINES)
    jobs = [submit(slurm, case, rng, age, is_early=True) for age in ages[:QUEUED_BEFORE]]
    install(slurm, case, files)
    jobs += [submit(slurm, case, rng, age) for age in ages[QUEUED_BEFORE:]]
    slurm.wait_until_all_age()
    slurm.set_clock(0)
    slurm.restart()
    now = time.time()
    if (files / SCRIPT).exists():
        slurm.run(f"{sys.executable} {files / SCRIPT}")
    priorities = by_job(slurm, "sprio --noheader --format='%i %Y'")
    eligible = by_job(slurm, "squeue --noheader --Format=JobID,EligibleTime")

    pairs = swapped = widest = 0
    for each in case.pools:
        own = [job for job in jobs if job.partition in (each["partitions"] or case.requests)]
        queued = [Queued(eligible[job.id], job.limit, job.size, job.user) for job in own]
        order = replayed_order(case.rule, parameters, queued, each["size"], now, history, len(USERS))
        count, gap = compare(priorities, [own[index].id for index in order])
        pairs, swapped, widest = pairs + len(own) * (len(own) - 1) // 2, swapped + count, max(widest, gap)
    is_undone = take_back(slurm, case, files)
    slurm.forget_jobs()
    print(
        f"{name:<26}{len(priorities):>5}{pairs:>8,}{swapped:>9,}{widest:>12,}  {'yes' if is_undone else 'NO'}",
        flush=True,
    )
    rounding = FAIR_SHARE_ROUNDING if case.rule == "multifactor" else ROUNDING
    agrees = not swapped if (files / SCRIPT).exists() else widest <= rounding  # the script's points are places
    return is_undone and (agrees or not case.is_exact)


def main(names: Sequence[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder, local_slurm(Path(folder)) as slurm:
        print(slurm.run("sprio --version"), end="")
        history = use_cluster(slurm)
        print(f"{'Case':<26}{'Jobs':>5}{'Pairs':>8}{'Swapped':>9}{'Widest gap':>12}  Taken back")
        passed = [check(slurm, name, CASES[name], history) for name in names]
    return all(passed)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemons are stopped
    if not set(sys.argv[1:]) <= CASES.keys():
        sys.exit(f"The cases are: {' '.join(CASES)}")
    sys.exit(0 if main(sys.argv[1:] or list(CASES)) else 1)
