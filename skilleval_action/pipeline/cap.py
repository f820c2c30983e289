"""Spends a cap that cannot cover everything: on whole comparisons, the riskiest first."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from skilleval_action.core.text import count

if TYPE_CHECKING:
    from skilleval_action.pipeline.estimate import ComparisonEstimate

WORTH_STARTING = 20
"""The fewest sessions for which a comparison is begun that the cap cannot finish."""
NOT_REACHED = (
    "It was not reached within the cap of ${cap:.2f}, and would take about {sessions}{cost}. "
    "A higher cap goes on from here."
)


def whole(forecasts: Iterable["ComparisonEstimate"], money: float) -> list["ComparisonEstimate"]:
    """Select the comparisons whose verdicts the money is likely to pay for.

    They come riskiest first. One that does not fit gives way to the next that does.
    """
    chosen = []
    for one in forecasts:
        if _fits(one, one.to_verdict, money):
            chosen.append(one)
            money -= one.cost_of(one.to_verdict) or 0
    return chosen


def next_to_start(
    forecasts: Sequence["ComparisonEstimate"], money: float, *, is_first: bool
) -> list["ComparisonEstimate"]:
    """Select what to start with the money that is left, once all that was started has ended.

    If the cap can finish nothing, the riskiest comparison gets it: its sessions are stored, and
    may already show a drop. Holdout's are not stored, and a part of a benchmark is of no use.
    """
    may_finish = [one for one in forecasts if _fits(one, one.sessions.first_look, money)]
    in_part = [
        one
        for one in (forecasts if is_first else ())
        if not (one.comparison.private or one.comparison.repeats)
        if _fits(one, WORTH_STARTING, money)
    ]
    return whole(forecasts, money) or may_finish[:1] or in_part[:1]


def not_reached(forecast: "ComparisonEstimate", cap: float) -> str:
    """Say why a comparison was not started, and what it would take."""
    cost = forecast.cost_of(forecast.sessions.likely)
    sessions = count(math.ceil(forecast.sessions.likely), "session")
    return NOT_REACHED.format(cap=cap, sessions=sessions, cost=f" and ${cost:.2f}" if cost else "")


def _fits(forecast: "ComparisonEstimate", sessions: float, money: float) -> bool:
    """An unknown cost fits."""
    return round(forecast.cost_of(sessions) or 0, 6) <= round(max(0, money), 6)
