"""Time and memory to read a generated cluster log in each format: python -m benchmarks.log_reading [JOBS]."""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from random import Random

import yaml

from allot.problems.cluster.replay import read_log
from allot.problems.cluster.settings import ClusterSettings
from allot.settings import CONF

HEADERS = {
    "swf": "; MaxProcs: 64",
    "csv": "job_id,submit_time,duration,time_limit,num_gpus,partition",
    "jsonl": "",
    "sacct": "JobID|Partition|Submit|Start|End|Elapsed|Timelimit|NCPUS|ReqTRES|AllocTRES",
}


def lines(log_format: str, jobs: int) -> Iterator[str]:
    random = Random(0)
    yield HEADERS[log_format]
    for job in range(1, jobs + 1):
        submit, wait, run, size = 30 * job, random.randrange(600), random.randrange(1, 86400), 2 ** random.randrange(4)
        dates = [
            (datetime(2024, 1, 1) + timedelta(seconds=submit + after)).isoformat() for after in (0, wait, wait + run)
        ]
        if log_format == "swf":
            yield f"{job} {submit} {wait} {run} {size} -1 -1 {size} 86400 -1 1 {job % 90} 1 -1 1 1 -1 -1"
        elif log_format == "csv":
            yield f"job-{job},{dates[0]},{run},86400,{size},gpu"
        elif log_format == "jsonl":
            yield json.dumps(
                {"job_id": job, "submit_time": dates[0], "duration": run, "time_limit": 86400, "gpus": size}
            )
        else:
            tres = f"billing={8 * size},cpu={8 * size},gres/gpu:a100={size},gres/gpu={size},mem={job % 500}G,node=1"
            yield f"{job}|gpu|{'|'.join(dates)}|{timedelta(seconds=run)!s:0>8}|1-00:00:00|{8 * size}|{tres}|{tres}"


def measure(path: Path) -> str:
    defaults = yaml.safe_load((CONF / "env" / "cluster.yaml").read_text())
    known = {key: value for key, value in defaults.items() if key in ClusterSettings.model_fields}
    settings = ClusterSettings.checked(known | {"capacity": 64})
    before, started = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
    log = read_log(path, settings)
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF)
    processor_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return (
        f"{path.suffix[1:]}: {len(log.rows):,} jobs in {seconds:.1f} s ({processor_seconds:.1f} s of processor time), "
        f"{(after.ru_maxrss - before.ru_maxrss) / 1024:.0f} MB above imports"
    )


def main(jobs: int) -> None:
    for log_format in HEADERS:
        # A fresh process for each, since peak memory never falls.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as process:
            path = Path(folder) / f"log.{log_format}"
            with path.open("w") as file:
                file.writelines(f"{line}\n" for line in lines(log_format, jobs))
            print(process.submit(measure, path).result(), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
