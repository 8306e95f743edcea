"""One policy's `report.html` and `picture.png`."""

from pathlib import Path

from allot.evaluation.results import Results
from allot.networks.policy import Policy
from allot.problems.problem import Problem
from allot.reports.picture import write_picture


def write_report(problem: Problem, policy: Policy, results: Results, folder: Path, run: Path | None = None) -> None:
    """`run` is the run folder that trained the policy, whose journal holds the learning curves."""
    write_picture(problem, policy, results, folder)
