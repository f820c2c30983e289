"""The 95% interval of the difference between two sets of scores on the same cases."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

USUAL_NOISE = 0.06
"""The variance of one check between sessions, in published and in simulated suites."""
USUAL_NOISE_WEIGHT = 10
"""How many sessions an assumed noise counts for."""
CHANGE_NOISE = (0.05, 0.6)
"""The variance that a change of 1 adds to a score: for any score, and times coarseness squared."""
BETWEEN_CASES = 0.45
"""The variance between cases that a change of 1 adds, since it may fall on a few of them."""
CACHE_DRIFT = 0.045
"""The standard deviation allowed for a model that has got better since a score was cached."""


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% interval, as fractions."""

    delta: float
    low: float
    high: float


class CaseScores(NamedTuple):
    """One case's scores on the two sides."""

    after: Sequence[float]
    before: Sequence[float]
    coarseness: float = 1
    """1 for a score that is all or nothing; less for one that is spread over many checks."""
    cached: bool = False
    """One side's scores are from an earlier run."""

    @property
    def gap(self) -> float:
        return fmean(self.after) - fmean(self.before)


@functools.cache
def z95() -> float:
    """The normal quantile of a two-sided 95% interval, to the usual two decimals."""
    from scipy.special import ndtri

    return round(float(ndtri(0.975)), 2)


def variance(values: Sequence[float]) -> float:
    """The sample variance."""
    centre = fmean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1)


def pooled_noise(samples: Iterable[tuple[Sequence[float], float]], usual: float) -> float:
    """The variance of a score of coarseness 1, from samples of scores and their coarseness.

    With few repeats it stays near `usual`.
    """
    squares, freedom = usual * USUAL_NOISE_WEIGHT, USUAL_NOISE_WEIGHT
    for scores, coarseness in samples:
        if len(scores) > 1:
            squares += variance(scores) * (len(scores) - 1) / coarseness**2
            freedom += len(scores) - 1
    return squares / freedom


def difference(cases: Iterable[CaseScores], not_run: int = 0) -> Interval | None:
    """The mean of after minus before, over the cases that have scores on both sides.

    The interval is for these cases and `not_run` more, taken to be like them. As in Wilson's
    interval, each end allows for the noise that there would be if it were the truth, so sessions
    that all agree still leave room.
    """
    rows = [case for case in cases if case.after and case.before]
    if not rows:
        return None
    count, share_not_run = len(rows), not_run / (len(rows) + not_run)
    gaps = [row.gap for row in rows]
    delta = fmean(gaps)
    noise = _session_noise(rows) / count**2
    if count > 1:
        noise += share_not_run * variance(gaps) / count
    least, coarse = CHANGE_NOISE
    added = (
        (least + coarse * row.coarseness**2) / min(len(row.after), len(row.before)) for row in rows
    )
    slope = (fmean(added) + BETWEEN_CASES * share_not_run) / count
    # A cached score that is too low hides a drop. One that is too high gets its case run again.
    drift = (CACHE_DRIFT * fmean(row.cached for row in rows)) ** 2
    low, high = delta - _reach(noise + drift, slope), delta + _reach(noise, slope)
    return Interval(delta, max(-1.0, low), min(1.0, high))


def _session_noise(rows: Sequence[CaseScores]) -> float:
    """The variance of the sum of the cases' gaps."""
    sides = [(side, row.coarseness) for row in rows for side in (row.after, row.before)]
    # One session shows no spread. That of other sessions, or between cases, stands in for it.
    single = pooled_noise(sides, USUAL_NOISE)
    thin = [row for row in rows if min(len(row.after), len(row.before)) == 1]
    if len(thin) > 1:
        scale = fmean(r.coarseness**2 * (1 / len(r.after) + 1 / len(r.before)) for r in thin)
        single = max(single, variance([row.gap for row in thin]) / scale)
    return sum(
        variance(side) / len(side) if len(side) > 1 else single * coarseness**2
        for side, coarseness in sides
    )


def _reach(noise: float, slope: float) -> float:
    """The distance r that is 1.96 standard errors, where the variance is noise + slope * r."""
    half = z95() ** 2 * slope / 2
    return half + math.sqrt(half**2 + z95() ** 2 * noise)
