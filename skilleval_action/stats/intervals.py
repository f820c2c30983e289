"""The 95% interval of the difference between two sets of scores on the same cases."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

PSEUDO_SESSIONS = 0.6
"""Contrary sessions that each side is assumed to have had, as in Agresti and Caffo's interval."""
WIDENING = 1.1
"""Allows for the noise being estimated, and for the results having decided when to stop."""
USUAL_NOISE_WEIGHT = 10
"""How many sessions an assumed noise counts for."""
CACHE_DRIFT = 0.06
"""The standard deviation allowed for a model that has changed since a score was cached."""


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
    """The mean of after minus before, over the cases that have scores on both sides."""
    rows = [case for case in cases if case.after and case.before]
    if not rows:
        return None
    count = len(rows)
    gaps = [fmean(row.after) - fmean(row.before) for row in rows]
    delta = fmean(gaps)
    noise = 0.0
    for (after, before, *_), gap in zip(rows, gaps, strict=True):
        if len(after) > 1 and len(before) > 1:
            noise += variance(after) / len(after) + variance(before) / len(before)
        else:  # One session shows no spread. The spread between cases is at least as large.
            noise += (gap - delta) ** 2 * count / max(1, count - 1)
    # Sessions that all agree do not prove that the next would.
    afters, befores, coarseness, cached = zip(*rows, strict=True)
    thinness = sum(fmean([1 / len(scores) for scores in side]) ** 2 for side in (afters, befores))
    unseen = PSEUDO_SESSIONS * fmean(coarseness) * thinness
    between = (variance(gaps) * count if count > 1 else 0) + 1
    unseen += between * not_run / (count + not_run)
    reach = WIDENING * z95() * math.sqrt(noise + unseen + (CACHE_DRIFT * sum(cached)) ** 2) / count
    return Interval(delta, max(-1.0, delta - reach), min(1.0, delta + reach))
