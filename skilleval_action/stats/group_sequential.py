"""What a patch did to one split, as sums over its cases.

Sums are all that the keep-or-revert rule is told. They hold nothing about any one case, so those
of the holdout split may be stored, and they add up across batches.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple, Self

from skilleval_action.core.content import Frozen
from skilleval_action.stats import intervals
from skilleval_action.stats.intervals import Interval

Goal = Literal["quality", "cost", "latency", "length"]


class Sample(NamedTuple):
    """One session. An invalid one has no score and no amount."""

    score: float | None
    amount: float | None
    """What the goal measures: the score again, dollars, seconds or characters."""
    lost: bool = False
    """It is invalid for a reason that a patch can cause, such as a time-out."""


Samples = Sequence[Sequence[Sample]]
"""For each case, its sessions."""
Measure = Literal["score", "amount", "lost"]


class PairedSums(Frozen):
    """One measure before and after a patch, over the cases that have both."""

    cases: int = 0
    before: float = 0
    """The sum of the cases' means."""
    after: float = 0
    variance: float = 0
    """Of `after - before`, were the sessions of each case dealt to the two sides at random."""
    sessions: int = 0
    """With the patch."""

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: value + getattr(other, name) for name, value in self})

    @property
    def z(self) -> float:
        """The rise in standard errors: the Cochran-Mantel-Haenszel statistic."""
        return (self.after - self.before) / math.sqrt(self.variance) if self.variance else 0


class Evidence(Frozen):
    asked: int = 0
    """Cases asked for, counted again in each batch."""
    quality: PairedSums = PairedSums()
    goal: PairedSums = PairedSums()
    lost: PairedSums = PairedSums()

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: value + getattr(other, name) for name, value in self})


def values(samples: Sequence[Sample], measure: Measure) -> list[float]:
    return [value for sample in samples if (value := getattr(sample, measure)) is not None]


def spread(sample: Sequence[float]) -> float:
    """The variance, and exactly 0 for equal values."""
    return intervals.variance(sample) if min(sample) < max(sample) else 0


def _shift(before: Samples, after: Samples, measure: Measure) -> PairedSums:
    sides = (
        (values(old, measure), values(new, measure)) for old, new in zip(before, after, strict=True)
    )
    pairs = [(old, new) for old, new in sides if old and new]
    return PairedSums(
        cases=len(pairs),
        before=sum(fmean(old) for old, _ in pairs),
        after=sum(fmean(new) for _, new in pairs),
        variance=sum(spread(old + new) * (1 / len(old) + 1 / len(new)) for old, new in pairs),
        sessions=sum(len(new) for _, new in pairs),
    )


def compare(before: Samples, after: Samples) -> Evidence:
    return Evidence(
        asked=len(after),
        quality=_shift(before, after, "score"),
        goal=_shift(before, after, "amount"),
        lost=_shift(before, after, "lost"),
    )


def gain(shift: PairedSums, goal: Goal) -> tuple[float, float]:
    """The gain and its standard error: a rise in pass rate, or else the share that is saved."""
    scale = shift.cases if goal == "quality" else -shift.before
    if not scale:
        return 0, 0
    return (shift.after - shift.before) / scale, math.sqrt(shift.variance) / abs(scale)


def interval(shift: PairedSums, goal: Goal) -> Interval:
    delta, error = gain(shift, goal)
    # Sessions that all agree do not prove that the next would.
    reach = intervals.z95() * (error or 1 / shift.sessions)
    lowest = -1 if goal == "quality" else -math.inf
    return Interval(delta, max(lowest, delta - reach), min(1, delta + reach))
