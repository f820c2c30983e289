"""Each peer's rule for red, as a function of three sessions a case from base and from head.

The simulation applies these, and every real run is checked against them.
"""

import functools
import statistics
from collections.abc import Callable, Sequence

from benchmarks.side_by_side import scenarios

Arm = Sequence[Sequence[scenarios.Checks]]
FALSE_RED_LIMIT = 0.05
CALIBRATION_PULLS = 2000


def sample(suite: scenarios.Suite, quality: scenarios.Quality, label: str) -> Arm:
    return [
        [suite.session(quality, case, (label, repeat))[0] for repeat in range(scenarios.REPEATS)]
        for case in suite.cases
    ]


def _passes(arm: Arm) -> list[int]:
    return [sum(map(all, sessions)) for sessions in arm]


def pass_rate(arm: Arm) -> float:
    """A session passes when it meets every check."""
    return sum(_passes(arm)) / (len(arm) * scenarios.REPEATS)


def lowest_pass_rate(arm: Arm) -> float:
    return min(_passes(arm)) / scenarios.REPEATS


def lowest_score(arm: Arm) -> float:
    return min(statistics.fmean(map(statistics.fmean, sessions)) for sessions in arm)


@functools.cache
def tolerance(measure: Callable[[Arm], float], size: int) -> float:
    """The tightest that keeps false reds within the limit, for a tool that takes a threshold."""
    suites = (scenarios.suite(f"calibration {pull}", size) for pull in range(CALIBRATION_PULLS))
    drops = sorted(
        measure(sample(suite, "same", "base")) - measure(sample(suite, "same", "head"))
        for suite in suites
    )
    # A little over, so that a drop of exactly this size passes however it is rounded.
    return drops[round(len(drops) * (1 - FALSE_RED_LIMIT))] + 0.002


def beyond_tolerance(measure: Callable[[Arm], float], base: Arm, head: Arm) -> bool:
    return measure(base) - measure(head) > tolerance(measure, len(base))


def any_case_lower(base: Arm, head: Arm) -> bool:
    return any(after < before for before, after in zip(_passes(base), _passes(head), strict=True))


def pooled_fisher(base: Arm, head: Arm) -> bool:
    before, after = sum(_passes(base)), sum(_passes(head))
    return after < before and _fisher(before, after, len(base) * scenarios.REPEATS) < 0.05


@functools.cache
def _fisher(before: int, after: int, sessions: int) -> float:
    from scipy import stats

    return stats.fisher_exact([[before, sessions - before], [after, sessions - after]]).pvalue
