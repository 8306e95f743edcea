"""One evaluation's `report.html` and `picture.png`."""

from pathlib import Path
from typing import Any

from allot.evaluation.results import Results
from allot.evaluation.verdicts import called, statements
from allot.metric import Metric
from allot.networks.policy import Policy
from allot.problems.problem import Problem
from allot.problems.simulated import SimulatedProblem
from allot.reports import tables
from allot.reports.curves import training_curve, validation_curve
from allot.reports.forest import forest
from allot.reports.pages import render_page
from allot.reports.picture import as_png, draw_panels, typical_instance
from allot.runs.adoption import adopt_files
from allot.runs.history import History
from allot.runs.names import PICTURE, REPORT
from allot.runs.ownership import Output, writer_of


def write_report(problem: Problem, policy: Policy, results: Results, folder: Path, run: Path | None = None) -> None:
    """`run` is the run folder that trained the policy, which holds the learning curves."""
    folder, run = Path(folder), run and Path(run)
    adopt_files(folder)
    output = Output(folder, writer_of(folder, REPORT) or "evaluate")
    output.write(report_files(problem, policy, results, History.read(run), run))


def report_files(
    problem: Problem, policy: Policy | None, results: Results, history: History, run: Path | None
) -> dict[str, bytes]:
    names, shown = problem.instance_names(results.sample.tickets), typical_instance(results)
    panels = draw_panels(problem, policy, results, shown) if isinstance(problem, SimulatedProblem) else []
    differences = {tables.row_label(results, name): results.differences[name] for name in results.rivals}
    page = render_page(
        "report.html",
        title=f"Allot: {problem.settings.name}",
        facts=_facts(problem, policy, run),
        results=results,
        direction=tables.direction(results.metric),
        scores=tables.scores_table(results),
        differences=forest(results.metric, differences),
        remarks=tables.remarks(results),
        statements=statements(results),
        subject=called(results.subject),
        guards=tables.guards_table(results),
        measures=tables.measures_table(results),
        metric_meanings=tables.meanings([results.metric]),
        measure_meanings=tables.meanings(results.reported),
        rule_meanings={
            rule.name: rule.meaning for rule in problem.rules if rule.meaning and rule.name in results.scores
        },
        groups=tables.groups_table(results),
        losses=tables.losses_table(results, results.parts[results.subject].names if results.parts else names),
        curves=_curves(history, policy, results.metric) if policy else {},
        pictured=names[shown],
        pictures={panel.title: as_png(panel) for panel in panels},
    )
    return {REPORT: page, PICTURE: as_png(*panels)} if panels else {REPORT: page}


def _facts(problem: Problem, policy: Policy | None, run: Path | None) -> list[str]:
    """Files go by their names alone: a report gets passed round."""
    source = problem.source
    level = "mixed" if source.level is None else source.levels[source.level]
    facts: dict[str, Any] = {
        "environment": getattr(problem.settings, "id", None),
        "level": level if source.file is None and len(source.levels) > 1 else None,
        "data": source.file and source.file.path.name,
        "run": run and run.resolve().name,
        "policy of step": policy and f"{policy.step:,}",
    }
    return [f"{name} {value}" for name, value in facts.items() if value]


def _curves(history: History, policy: Policy, judged_by: Metric) -> dict[str, bytes]:
    if history.metric is None or not len(history.validation.steps):
        return {}
    metric = judged_by if judged_by.name == history.metric else Metric(history.metric)
    curves = {"Validation score by step": validation_curve(history, metric, policy.rules["best"], policy.step)}
    if f"train/{metric.name}" in history.series:
        curves["Training score by step"] = training_curve(history, metric)
    return curves
