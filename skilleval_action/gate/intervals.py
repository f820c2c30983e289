"""Pass rates, and 95% intervals for the difference between two arms."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from skilleval_action.gate.observations import ARMS, Observations
from skilleval_action.gate.types import Arm, CaseShape, Interval, SessionResult

Z = 1.96
SURPRISES = 0.6
"""Contrary sessions that each arm is assumed to have had, as in Agresti and Caffo's interval."""
STOPPING = 1.1
"""Widens the interval, since the noise is estimated and the results decided when to stop."""
CACHE_DRIFT = 0.06
"""The standard deviation allowed for a model that has changed since the cache was filled."""


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def variance(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1)


def stakes(shape: CaseShape) -> list[float]:
    """The score that is lost by missing each check."""
    total = sum(shape.weights)
    return [
        1.0 if hard else weight / total if total else 0.0
        for weight, hard in zip(shape.weights, shape.hard, strict=True)
    ] or [1.0]


def coarseness(shape: CaseShape) -> float:
    """1 for a score that is all or nothing; less for one that is spread over many checks."""
    return min(1.0, math.hypot(*stakes(shape))) or 1.0


class _Sample(NamedTuple):
    scores: list[float]
    cached: bool


def _sample(
    ledger: Observations, arm: Arm, case: int, broken: Collection[int], *, for_lift: bool = False
) -> _Sample:
    """A case that is run again for looking bad tends to look better, while a lucky one is left
    alone. So those sessions count only where they confirmed a break, or where nothing else does.
    """

    def read(results: Iterable[SessionResult]) -> list[float]:
        values = (result.score_for_lift if for_lift else result.score for result in results)
        return [value for value in values if value is not None]

    if for_lift and not ledger.trial.cases[case].in_lift:
        return _Sample([], cached=False)
    fresh = read(ledger.fresh[arm][case])
    if fresh and case in broken:
        return _Sample(fresh, cached=False)
    if surveyed := read(ledger.survey[arm][case]):
        return _Sample(surveyed, cached=False)
    cached = read(ledger.cached[arm][case])
    return _Sample(cached or fresh, cached=bool(cached))


def pass_rates(
    ledger: Observations, cases: Sequence[int], broken: Collection[int] = ()
) -> dict[Arm, float]:
    rates: dict[Arm, float] = {}
    for arm in ARMS:
        samples = [
            _sample(ledger, arm, case, broken, for_lift=arm == "none").scores for case in cases
        ]
        if means := [mean(sample) for sample in samples if sample]:
            rates[arm] = mean(means)
    return rates


def difference(
    ledger: Observations, other: Arm, cases: Iterable[int], broken: Collection[int] = ()
) -> Interval | None:
    """Head less the other arm, over the cases that have a score in both."""
    rows, cached = [], 0
    for case in cases:
        head, old_head = _sample(ledger, "head", case, broken, for_lift=other == "none")
        rest, old_rest = _sample(ledger, other, case, broken, for_lift=other == "none")
        if head and rest:
            rows.append((head, rest, coarseness(ledger.trial.cases[case])))
            cached += old_head or old_rest
    if not rows:
        return None
    count = len(rows)
    gaps = [mean(head) - mean(rest) for head, rest, _ in rows]
    delta = mean(gaps)
    noise = 0.0
    for (head, rest, _), gap in zip(rows, gaps, strict=True):
        if len(head) > 1 and len(rest) > 1:
            noise += variance(head) / len(head) + variance(rest) / len(rest)
        else:  # One session shows no spread. The spread between cases is at least as large.
            noise += (gap - delta) ** 2 * count / max(1, count - 1)
    # Sessions that all agree do not prove that the next would.
    heads, rests, steps = zip(*rows, strict=True)
    thinness = sum(mean([1 / len(sample) for sample in arm]) ** 2 for arm in (heads, rests))
    surprise = SURPRISES * mean(steps) * thinness
    reach = STOPPING * Z * math.sqrt(noise + surprise + (CACHE_DRIFT * cached) ** 2) / count
    return Interval(delta, max(-1.0, delta - reach), min(1.0, delta + reach))
