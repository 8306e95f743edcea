"""Results in sentences: what to do, what it gains and who pays, and how the policy fares against the rules."""

from allot.evaluation.choice import POLICY
from allot.evaluation.standings import Standings
from allot.metric import Guard
from allot.shown import spoken

MUCH_WORSE = 2  # times; the verdict names such side effects
NOTICEABLY_WORSE = 1.05


def statements(results: Standings) -> list[str]:
    """Where today's way is known, the advice comes first. Elsewhere, the policy against the best rule is the news."""
    on_policy = _on_policy(results) if results.subject == POLICY else ""
    if results.today is None:
        return [on_policy or _on_best_rule(results), _what_to_do(results)]
    findings = results.findings
    advice = [_what_to_do(results)]
    if results.recommended != results.today:
        advice += [_what_it_gains(results), _who_pays(results), findings.robustness]
    return [statement for statement in (findings.caveat, *advice, on_policy) if statement]


def standing(results: Standings) -> int:
    if results.recommended != results.chosen:
        return -1
    if results.today is not None:
        return results.standing_of(results.chosen, results.today) if results.findings.is_robust else 0
    return min(results.standing_of(results.subject, rival) for rival in (results.opponent, _top_rule(results)))


def called(name: str) -> str:
    return "the policy" if name == POLICY else name


def breach(guard: Guard, value: float, todays: float) -> str:
    show = guard.metric.show
    return f"{spoken(guard.metric.name)} {show(value)}, where the guard allows {show(guard.limit(todays))}"


def _what_to_do(results: Standings) -> str:
    chosen, baseline = results.chosen, results.baseline
    keep = f"Keep today's way, {baseline}" if results.today else f"Use the rule {baseline}"
    if results.recommended != chosen:
        harm = _breaches(results, chosen) or f"it is clearly worse in {spoken(results.metric.name)}"
        hope = f"{called(chosen)} was best on validation, but" if "chosen" in results.rules else "the policy"
        return f"{keep}: {hope} did not hold on the test ({harm})."
    if chosen != baseline:
        what = "the policy" if chosen == POLICY else f"the rule {chosen}"
        return f"Use {what}" + (f" in place of today's way, {baseline}." if results.today else ".")
    if len(results.episodes) == 1 or (results.today is None and results.subject != POLICY):
        return f"{keep}."
    return f"{keep}: nothing is clearly better on validation{' within the guards' if results.guards else ''}."


def _what_it_gains(results: Standings) -> str:
    chosen, today, metric = results.chosen, results.baseline, results.metric
    ours, todays = results.scores[chosen], results.scores[today]
    interval = results.difference(chosen, today).interval
    if results.findings.caveat and todays > 0:
        change = f"to {ours / todays:.2f} times today's"
        ends = [f"{1 + end / todays:.2f}" for end in interval or ()]
    else:
        change = f"from {metric.show(todays)} to {metric.show(ours)}"
        ends = [metric.show(end, signed=True) for end in interval or ()]
        if ends:
            ends = [f"of the change {ends[0]}", ends[1] + (" points" if metric.is_share else "")]
    gain = f"it takes the {spoken(metric.name)} {change}" + (f" (95% interval {' to '.join(ends)})" if ends else "")
    guards = ", and keeps every guard" if results.guards else ""
    if results.standing_of(chosen, today) > 0:
        return f"The test confirms that: {gain}{guards}."
    return f"On the test {gain}{guards}, but that gain is not clear."


def _who_pays(results: Standings) -> str:
    if results.findings.payers:
        return results.findings.payers
    ours, todays = results.metrics[results.chosen], results.metrics[results.baseline]
    prices = [
        f"{spoken(metric.name)} {metric.show(ours[metric.name])} against {metric.show(todays[metric.name])}"
        for metric in results.reported
        if metric.name in _worse(results, results.chosen, results.baseline, NOTICEABLY_WORSE)
    ]
    return f"It pays with {'; '.join(prices)}." if prices else "No other reported measure is over 5% worse."


def _on_best_rule(results: Standings) -> str:
    if not results.rivals:
        return f"{results.subject} is the only rule."
    opening = f"The best rule on validation, {results.subject},"
    return _judged(results, results.rivals[0], f"the top other rule here, {results.rivals[0]}", opening)


def _on_policy(results: Standings) -> str:
    best, top = results.rules["best"], _top_rule(results)
    verdict = _judged(results, best, f"the best rule, {best}")
    against_best, against_top = (results.standing_of(POLICY, rule) for rule in (best, top))
    if results.scores[top] != results.scores[best] and against_top < max(against_best, 1):
        verdict += " " + _judged(results, top, f"{top}, the top rule on these instances")
    if results.chosen != POLICY and (breaches := _breaches(results, POLICY)):
        verdict += f" It is not safe: {breaches}."
    elif prices := _worse(results, POLICY, best, MUCH_WORSE):
        verdict += f" It is over twice as bad as {best} in: {spoken(', '.join(prices))}."
    return verdict


def _top_rule(results: Standings) -> str:
    """On these instances, of those that keep the guards."""
    return next((name for name in results.rivals if not results.broken_guards(name)), results.opponent)


def _judged(results: Standings, rule: str, description: str, opening: str = "The policy") -> str:
    difference, metric = results.differences[rule], results.metric
    size = metric.show(difference.mean, signed=True) + (" points" if metric.is_share else "")
    if difference.interval is None:
        return f"One instance is too few for a verdict against {description}: {size}."
    low, high = (metric.show(end, signed=True) for end in difference.interval)
    relation = {1: "beats", 0: "is not clearly different from", -1: "loses to"}[metric.sign * difference.clear_sign]
    return f"{opening} {relation} {description}: {size} (95% interval {low} to {high})."


def _breaches(results: Standings, name: str) -> str:
    ours, todays = results.metrics[name], results.metrics[results.baseline]
    broken = results.broken_guards(name)
    return "; ".join(breach(guard, ours[guard.metric.name], todays[guard.metric.name]) for guard in broken)


def _worse(results: Standings, name: str, other: str, factor: float) -> list[str]:
    """The other measures in which the first is worse by more than that factor."""
    ours, theirs = results.metrics[name], results.metrics[other]
    worse = []
    for metric in results.reported:
        if metric.name in ours and metric.name in theirs:
            own, others = ours[metric.name], theirs[metric.name]
            larger, smaller = (others, own) if metric.higher_is_better else (own, others)
            if smaller >= 0 and larger > factor * smaller:
                worse.append(metric.name)
    return worse
