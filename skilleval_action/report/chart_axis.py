"""The axis of a chart of differences, for the report's page and hillclimb's."""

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
    """The ends, in steps from zero."""

    @classmethod
    def covering(cls, low: float, high: float, step: float) -> "Axis":
        return cls(step, math.floor(low / step), math.ceil(high / step))

    def share(self, value: float) -> float:
        """How far along the axis a value is, from 0 to 1. One beyond an end is at that end."""
        return min(max((value / self.step - self.first) / (self.last - self.first), 0), 1)

    def at(self, value: float) -> str:
        """The value's position on the report's page, as a CSS percentage."""
        return f"{PADDING + self.share(value) * (100 - 2 * PADDING):.2f}%"

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's value and label."""
        values = (index * self.step for index in range(self.first, self.last + 1))
        return [(value, number_format.points(value)) for value in values]


def axis(deltas: Sequence[Delta]) -> Axis:
    """The finest axis that holds these intervals, and zero away from its ends."""
    low = min((delta.low for delta in deltas), default=0)
    high = max((delta.high for delta in deltas), default=0)
    axes = [Axis.covering(min(low, -step), max(high, step), step) for step in STEPS]
    return next((each for each in axes if each.last - each.first <= MOST_STEPS), axes[-1])


def tone(row: Row, delta: Delta) -> str:
    """Choose an interval's colour: none if it holds zero, and green only in a row that passed."""
    if delta.high < 0:
        return "bad" if row.skill.verdict == "regressed" else "warn"
    return "good" if delta.low > 0 and row.state.tone in ("good", "plain") else "plain"
