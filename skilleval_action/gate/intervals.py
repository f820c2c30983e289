"""Pass rates, and 95% intervals for the difference between two arms."""

import math
from collections.abc import Collection, Iterable, Sequence

from skilleval_action.gate.ledger import ARMS, Ledger, scores
from skilleval_action.gate.model import Arm, CaseShape, Interval

Z = 1.96
CACHE_DRIFT = 0.05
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


def _sample(
    ledger: Ledger, arm: Arm, case: int, broken: Collection[int]
) -> tuple[list[float], bool]:
    if case in broken and (fresh := scores(ledger.fresh[arm][case])):
        return fresh, False
    return ledger.sample(arm, case)


def pass_rates(
    ledger: Ledger, cases: Sequence[int], broken: Collection[int] = ()
) -> dict[Arm, float]:
    rates: dict[Arm, float] = {}
    for arm in ARMS:
        samples = [_sample(ledger, arm, case, broken)[0] for case in cases]
        if means := [mean(sample) for sample in samples if sample]:
            rates[arm] = mean(means)
    return rates


def difference(
    ledger: Ledger, other: Arm, cases: Iterable[int], broken: Collection[int] = ()
) -> Interval | None:
    """Head less the other arm, over the cases that have a score in both."""
    rows, cached = [], 0
    for case in cases:
        head, old_head = _sample(ledger, "head", case, broken)
        rest, old_rest = _sample(ledger, other, case, broken)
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
    # Sessions that all agree do not prove that the next would: allow one surprise in each arm.
    surprise = mean([row[2] for row in rows]) * sum(
        (math.fsum(1 / len(row[arm]) for row in rows) / count) ** 2 for arm in (0, 1)
    )
    reach = Z * math.sqrt(noise + surprise + (CACHE_DRIFT * cached) ** 2) / count
    return Interval(delta, max(-1.0, delta - reach), min(1.0, delta + reach))
