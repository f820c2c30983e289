"""Ranks a benchmark's skills by their lift for what they add to a session's cost."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from skilleval_action.report.number_format import interval, points
from skilleval_action.report.rows import Row

CENT, THOUSAND_TOKENS = 0.01, 1000
NOTHING = "nothing"


class Ranked(NamedTuple):
    row: Row
    lift: str
    may_be_noise: bool
    added: str
    value: str
    """Points of lift for each unit of added cost."""


class Ranking(NamedTuple):
    unit: str
    entries: list[Ranked]


def of(rows: Sequence[Row]) -> Ranking:
    """Rank in dollars if every skill's are known, otherwise in tokens."""
    lifts = {row: row.skill.lift for row in rows if row.skill.lift and row.skill.split == "dev"}
    dollars = {row: _added(row, "mean_cost_usd") for row in lifts}
    in_dollars = None not in dollars.values() and any(dollars.values())
    added = dollars if in_dollars else {row: _added(row, "mean_tokens") for row in lifts}
    unit = CENT if in_dollars else THOUSAND_TOKENS
    ranked = []
    for row, lift in lifts.items():
        if (extra := added[row]) is None:
            continue
        amount = f"{extra / CENT:,.2f}¢" if in_dollars else f"{extra:,.0f} tokens"
        if extra > 0:
            value = lift.delta * unit / extra
            shown = amount, points(value, 1)
        else:
            value = math.inf if lift.delta > 0 else lift.delta
            shown = NOTHING, "free" if lift.delta > 0 else "no lift"
        entry = Ranked(row, interval(lift), lift.low <= 0 <= lift.high, *shown)
        # A cheap skill would otherwise come first on a lift that is only noise.
        ranked.append(((lift.low > 0, value, lift.delta), entry))
    ranked.sort(key=lambda pair: pair[0], reverse=True)
    return Ranking("cent" if in_dollars else "1,000 tokens", [entry for _, entry in ranked])


def _added(row: Row, field: str) -> float | None:
    head, none = getattr(row.skill.arm("head"), field), getattr(row.skill.arm("none"), field)
    return None if head is None or not none else float(head - none)
