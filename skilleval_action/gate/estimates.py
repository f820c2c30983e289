"""Pass rates and their differences, from the sessions that a comparison has seen."""

import math
from collections.abc import Collection, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from skilleval_action.gate import tuning
from skilleval_action.gate.observations import ARMS, Observations
from skilleval_action.gate.types import Arm, SessionResult
from skilleval_action.stats import intervals
from skilleval_action.stats.intervals import CaseScores, Interval


class _Sample(NamedTuple):
    scores: list[float]
    cached: bool


def _sample(
    seen: Observations, arm: Arm, case: int, broken: Collection[int], *, for_lift: bool = False
) -> _Sample:
    """The scores that estimate one arm of one case.

    A case that is run again for looking bad tends to look better, while a lucky one is left
    alone. So those sessions count only where they confirmed a break, or where nothing else does.
    """

    def read(results: Iterable[SessionResult]) -> list[float]:
        values = (result.score_for_lift if for_lift else result.score for result in results)
        return [value for value in values if value is not None]

    if for_lift and not seen.inputs.cases[case].in_lift:
        return _Sample([], cached=False)
    fresh = read(seen.fresh[arm][case])
    if fresh and case in broken:
        return _Sample(fresh, cached=False)
    if unbiased := read(seen.unbiased[arm][case]):
        return _Sample(unbiased, cached=False)
    cached = read(seen.cached[arm][case])
    return _Sample(cached or fresh, cached=bool(cached))


def pass_rates(
    seen: Observations, cases: Sequence[int], broken: Collection[int] = ()
) -> dict[Arm, float]:
    rates: dict[Arm, float] = {}
    for arm in ARMS:
        samples = [
            _sample(seen, arm, case, broken, for_lift=arm == "none").scores for case in cases
        ]
        if means := [fmean(sample) for sample in samples if sample]:
            rates[arm] = fmean(means)
    return rates


def difference(
    seen: Observations, other: Arm, cases: Iterable[int], broken: Collection[int] = ()
) -> Interval | None:
    """Head less the other arm, from the cases that have a score in both.

    The interval is for the whole suite: it allows for the cases that were not run.
    """
    rows = []
    for case in cases:
        head, rest = (
            _sample(seen, arm, case, broken, for_lift=other == "none") for arm in ("head", other)
        )
        coarseness = seen.inputs.cases[case].coarseness
        rows.append(CaseScores(head.scores, rest.scores, coarseness, head.cached or rest.cached))
    not_run = len(seen.rest)
    if other == "none":
        not_run += sum(
            seen.inputs.cases[case].in_lift and not seen.known("none", case) for case in seen.cases
        )
    return intervals.difference(rows, not_run)


def telling_fall(seen: Observations, cases: Sequence[int]) -> float:
    """The fall of these cases' mean score that is a sign of harm. Few or coarse ones need more."""
    noise = math.hypot(*(seen.inputs.cases[case].coarseness for case in cases)) / len(cases)
    return max(tuning.TELLING_FALL, tuning.TELLING_NOISE * noise)
