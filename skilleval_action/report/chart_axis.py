"""Where the page draws each change and lift, as percentages of a shared axis."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from skilleval_action.report import number_format
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import Delta

STEPS = (0.05, 0.1, 0.25, 0.5)
MOST_STEPS = 5
PADDING = 6


class Axis(NamedTuple):
    step: float
    first: int
    last: int
    """In steps from zero, which is always on the axis and never at its edge."""

    def at(self, value: float) -> str:
        share = (value / self.step - self.first) / (self.last - self.first)
        return f"{PADDING + min(max(share, 0), 1) * (100 - 2 * PADDING):.2f}%"

    @property
    def ticks(self) -> list[tuple[str, str]]:
        values = [index * self.step for index in range(self.first, self.last + 1)]
        return [(self.at(value), number_format.points(value)) for value in values]


def axis(deltas: Sequence[Delta]) -> Axis:
    low = min((delta.low for delta in deltas), default=0)
    high = max((delta.high for delta in deltas), default=0)
    for step in STEPS:
        found = Axis(step, min(math.floor(low / step), -1), max(math.ceil(high / step), 1))
        if found.last - found.first <= MOST_STEPS:
            break
    return found


def tone(row: Row, delta: Delta) -> str:
    """Colour is for intervals clear of zero, and green never stands in a row that is not."""
    if delta.high < 0:
        return "bad" if row.skill.verdict == "regressed" else "warn"
    return "good" if delta.low > 0 and row.state.tone in ("good", "plain") else "plain"
