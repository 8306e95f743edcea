"""Results as cells of text, which the terminal and the report both show."""

from collections.abc import Iterable, Sequence

import numpy as np

from allot.data.text import counted
from allot.evaluation.choice import mean_metrics
from allot.evaluation.results import Results
from allot.evaluation.statistics import Interval
from allot.evaluation.verdicts import called
from allot.metric import Metric
from allot.problems.problem import Problem
from allot.shown import ShownTable, Strong, spoken

NO_VALUE = "-"
MOST_LOSSES = 10


def direction(metric: Metric) -> str:
    return f"{'higher' if metric.higher_is_better else 'lower'} is better"


def span(metric: Metric, interval: Interval | None, signed: bool = True) -> str:
    return " to ".join(metric.show(end, signed) for end in interval or ())


def row_label(results: Results, name: str) -> str:
    return f"{name} *" if name == results.rules["best"] else name


def instance_noun(results: Results) -> str:
    return results.parts[results.subject].noun if results.parts else "instance"


def scores_table(results: Results) -> ShownTable:
    metric, subject, count = results.metric, results.subject, counted(results.instances, instance_noun(results))
    rows = {subject: [Strong(row_label(results, subject)), Strong(metric.show(results.scores[subject])), "", ""]}
    rows |= {name: [row_label(results, name), *_against(results, name)] for name in results.rivals}
    headings = ["", spoken(metric.name), f"{subject} minus rule", "95% interval"]
    best = "the best rule on validation"
    if results.guards:
        headings += ["guards on validation", "guards here"]
        best += " that keeps the guards"
        for name, row in rows.items():
            here = [guard.metric.name for guard in results.broken_guards(name)]
            row += [_broken(results.rules.get("broken", {}).get(name)), _broken(here)]
    scored = f"One unbroken replay of {count}" if results.parts else f"Means over {count}"
    return ShownTable(f"{scored}; {direction(metric)}. * is {best}.", headings, list(rows.values()))


def guards_table(results: Results) -> ShownTable | None:
    today, rows = results.baseline, []
    names = [name for name in dict.fromkeys((results.chosen, results.subject)) if name != today]
    for guard in results.guards:
        metric, todays = guard.metric, results.metrics[today].get(guard.metric.name)
        if todays is not None:
            values = todays, guard.limit(todays), *(results.metrics[name][metric.name] for name in names)
            margin = (
                f"{100 * guard.margin:g} percentage point{'' if guard.margin == 0.01 else 's'}"
                if metric.is_share
                else f"× {guard.margin:g}"
            )
            rows.append((spoken(metric.name), margin, *map(metric.show, values)))
    caption = "The guards: how much worse than today's way each measure may get (env.guards)."
    return ShownTable(caption, ("", "margin", today, "limit", *names), rows) if rows else None


def measures_table(results: Results) -> ShownTable | None:
    names = results.subject, *results.rivals
    columns = [
        _best_in_bold(metric, [results.metrics[name].get(metric.name) for name in names]) for metric in results.reported
    ]
    table = ShownTable(
        "Other measures." if results.parts else "Other measures, each a mean over the instances that have it.",
        ("", *(spoken(metric.name) for metric in results.reported)),
        [(row_label(results, name), *cells) for name, *cells in zip(names, *columns, strict=True)],
    )
    return table if results.reported else None


def groups_table(results: Results) -> ShownTable | None:
    subject, opponent, show = results.subject, results.opponent, results.metric.show
    rows = [
        (label, f"{group.instances:,}", show(group.scores[subject]), *_against(group, opponent))
        for label, group in results.by_group().items()
    ]
    headings = results.grouped_by, "count", subject, opponent, "difference", "95% interval"
    caption = f"How {called(subject)} does against {opponent}, by {results.grouped_by}."
    return ShownTable(caption, headings, rows) if rows else None


def losses_table(results: Results, instance_names: Sequence[str]) -> ShownTable:
    metric, subject, opponent, noun = results.metric, results.subject, results.opponent, instance_noun(results)
    ours, theirs, show = results.per_instance(subject), results.per_instance(opponent), metric.show
    lead = metric.sign * (ours - theirs)
    wins, ties, losses = (int(count.sum()) for count in (lead > 0, lead == 0, lead < 0))
    return ShownTable(
        f"{noun.capitalize()}s against {opponent}: {wins:,} won, {ties:,} tied and {losses:,} lost.",
        (noun, subject, opponent, "difference"),
        [
            (instance_names[at], show(ours[at]), show(theirs[at]), show(ours[at] - theirs[at], signed=True))
            for at in lead.argsort(kind="stable")[: min(losses, MOST_LOSSES)]
        ],
    )


def meanings(metrics: Iterable[Metric]) -> dict[str, str]:
    return {spoken(metric.name): metric.meaning for metric in metrics if metric.meaning}


def remarks(results: Results) -> list[str]:
    """Findings that fit no table."""
    found, subject = [], results.subject
    if results.optimum:
        names = dict.fromkeys((subject, results.opponent))
        shares = (f"{name} {results.scores[name] / results.optimum:.2%}" for name in names)
        found.append(f"Of the exact optimum, {results.metric.show(results.optimum)}: {', '.join(shares)}.")
    if results.solved is not None:
        (score, bound, proved), show = results.exact, results.metric.show
        found.append(f"The exact solver's plans score {show(score)}, with {proved:,} proved optimal.")
        if bound is not None:
            gap = show(bound - results.scores[subject])
            found[-1] += f" No plans can pass {show(bound)}, {gap} above {called(subject)}."
    if results.unseen_states is not None:
        found.append(f"{results.unseen_states:.1%} of the states met here were never seen in training.")
    return found


def plan_summary(problem: Problem, episodes: np.ndarray) -> str:
    """How the plans that `allot solve` wrote turn out."""
    means = mean_metrics(episodes)
    metrics = {metric.name: metric for metric in (problem.metric, *problem.reported) if metric.name in means}
    shown = ", ".join(f"{spoken(name)} {metric.show(means[name])}" for name, metric in metrics.items())
    return (
        f"This plan gives: {shown}."
        if len(episodes) == 1
        else f"These {len(episodes):,} plans give, on average: {shown}."
    )


def _against(results: Results, rule: str) -> tuple[str, str, str]:
    (mean, interval), metric = results.differences[rule], results.metric
    return metric.show(results.scores[rule]), metric.show(mean, signed=True), span(metric, interval)


def _broken(guards: Sequence[str] | None) -> str:
    if not guards:
        return NO_VALUE if guards is None else "kept"
    return f"breaks {spoken(guards[0])}" + (f" and {len(guards) - 1} more" if guards[1:] else "")


def _best_in_bold(metric: Metric, values: Sequence[float | None]) -> list[str]:
    cells = [NO_VALUE if value is None else metric.show(value) for value in values]
    if len(set(cells) - {NO_VALUE}) < 2:
        return cells
    best = metric.show(metric.sign * max(metric.sign * value for value in values if value is not None))
    return [Strong(cell) if cell == best else cell for cell in cells]
