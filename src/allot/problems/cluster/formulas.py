"""Tuned orders in words."""

from collections.abc import Mapping

from allot.problems.cluster.state import HOUR
from allot.shown import in_words


def in_plain_words(parameters: Mapping[str, float]) -> str | None:
    match parameters:
        case {"wait_power": wait, "limit_power": limit, "size_power": size}:
            priority = f"(wait + 60)^{wait:g} / (limit^{limit:g} × size^{size:g})"
            return f"highest priority first, where priority = {priority}, with times in seconds"
        case {"cap_hours": hours}:
            return f"jobs that have waited {in_words(hours * HOUR)} go first, oldest first"
        case {"size_hours": size, "fair_share_hours": fair_share, "max_age_hours": max_age}:
            terms = (
                f"min(hours waited, {max_age:.4g}){_term(size, 'share of the pool')}{_term(fair_share, 'fair share')}"
            )
            return f"highest priority first, where priority = {terms}"
        case {"hours": hours, "wide_factor": factor, "width_weight": width, "share_weight": share}:
            terms = _term(hours * (factor - 1), "length × width") + _term(hours * width, "width")
            return (
                f"each job queues as if it had come {hours:.3g} × length{terms}{_term(hours * share, 'share')} hours "
                "later, where length = ln(time limit in hours), width = ln(size) / ln(pool) and share = size / pool"
            )
    return None


def _term(weight: float, name: str) -> str:
    return f" {'-' if weight < 0 else '+'} {abs(weight):.3g} × {name}"
