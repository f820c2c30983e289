"""Finds the cases that no arm could do here, which say nothing of the change."""

from collections.abc import Sequence

from skilleval_action.gate.observations import ARMS, Observations, scores
from skilleval_action.gate.types import Arm, CaseShape, SessionResult


def failing(seen: Observations) -> list[int]:
    """The cases on which every session of both compared arms crashed or could not start."""
    arms: tuple[Arm, ...] = ("head",) if seen.inputs.question == "lift" else ("head", seen.baseline)
    return [case for case in seen.cases if all(_all_fail(seen.known(arm, case)) for arm in arms)]


def _all_fail(results: Sequence[SessionResult]) -> bool:
    return bool(results) and all(result.failed for result in results)


def unmet(seen: Observations) -> list[int]:
    """The cases in which no arm beat an empty answer, or got far without what it lacked."""
    if seen.inputs.is_routing:  # A skill that stays silent is measured, and found wanting.
        return []
    # If base passed once and fails now, something has gone missing since `none` was cached.
    base_passed = any(any(scores(cached)) for cached in seen.cached["base"])

    def latest(arm: Arm, case: int) -> Sequence[SessionResult]:
        fresh = seen.fresh[arm][case]
        outdated = scores(fresh) or (arm == "none" and base_passed)
        return fresh if outdated else seen.cached[arm][case]

    found = []
    for case, shape in enumerate(seen.inputs.cases):
        by_arm = {arm: [r for r in latest(arm, case) if r.score is not None] for arm in ARMS}
        results = [result for of_arm in by_arm.values() for result in of_arm]
        is_idle = results and not any(_does_some_work(shape, result) for result in results)
        lacked = {result.lacked for result in (*by_arm["head"], *by_arm["base"])} == {True}
        if is_idle or (lacked and _half_is_never_met(shape, results)):
            found.append(case)
    return found


def _does_some_work(shape: CaseShape, result: SessionResult) -> bool:
    if not result.score or all(shape.met_by_empty):
        return bool(result.score)
    checks = zip(result.checks, shape.met_by_empty, strict=False)
    free = sum(w for w, empty in zip(shape.weights, shape.met_by_empty, strict=True) if empty)
    # A custom grader can give partial credit for a check that it does not call met.
    partial = result.score * sum(shape.weights) > free + 1e-9
    return partial or any(met and not empty for met, empty in checks)


def _half_is_never_met(shape: CaseShape, results: Sequence[SessionResult]) -> bool:
    """Whether checks that no session met are worth half of what an empty answer misses."""
    met = {at for result in results for at, passed in enumerate(result.checks) if passed}
    free = {at for at, empty in enumerate(shape.met_by_empty) if empty}
    values = {at: value for at, value in enumerate(shape.check_values) if at not in free}
    never = sum(value for at, value in values.items() if at not in met)
    return never > 0 and 2 * never >= sum(values.values()) - 1e-9


def cases(seen: Observations) -> list[int]:
    """Every case that was not measured."""
    return sorted({*failing(seen), *unmet(seen)})


def too_many(seen: Observations, unmeasured: Sequence[int]) -> bool:
    """Whether what is left is too little for a verdict."""
    # Added cases cannot stand in for base's.
    lost = set(unmeasured)
    return 2 * sum(case in lost for case in seen.base_cases) > len(seen.base_cases)
