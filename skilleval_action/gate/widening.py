"""Decides when a comparison that started with some of its cases takes up more."""

import math
from collections.abc import Iterable, Sequence

from skilleval_action.gate import estimates, tuning, unmeasured_cases
from skilleval_action.gate.observations import Observations, within
from skilleval_action.gate.regression_test import RegressionTest
from skilleval_action.gate.thresholds import ThresholdTest


def next_cases(
    seen: Observations,
    latest: Sequence[int],
    tests: Sequence[RegressionTest],
    limits: Iterable[ThresholdTest],
) -> list[int]:
    """The cases to take up next: as many again, if the latest ones show a sign of harm."""
    if seen.obstacle or not seen.rest:
        return []
    # A floor or limit is on the whole suite, so a sample that misses it proves nothing.
    missed = any(limit.sessions_to_confirm() < math.inf for limit in limits)
    if missed and not any(test.confirmed for test in tests):
        return seen.rest
    unmeasured = unmeasured_cases.too_many(seen, unmeasured_cases.cases(seen))
    if not (unmeasured or _shows_harm(seen, latest, tests)):
        return []
    count = max(tuning.FEWEST_MORE_CASES, len(seen.base_cases))
    return list(within(seen.first_look(seen.rest[:count]), seen.room))


def _shows_harm(seen: Observations, latest: Sequence[int], tests: Iterable[RegressionTest]) -> bool:
    are_first = len(latest) == len(seen.cases)
    for test in tests:
        if test.confirmed and seen.inputs.small_look and seen.inputs.comparisons >= tuning.MANY:
            return False  # The others need the money, and often show the same harm.
        if test.confirmed and (are_first or test.posterior.suite > 0.5):
            return are_first  # Once harm is known to be widespread, more cases add only cost.
        fallen = (*test.broken(at_least_one=False), *test.suspected())
        if {*test.doubted(), *(found.case for found in fallen)}.intersection(latest):
            return True
    change = estimates.difference(seen, "base", latest)
    least = seen.inputs.settings.margin + estimates.telling_fall(seen, latest)
    return bool(change and change.delta < -least)
