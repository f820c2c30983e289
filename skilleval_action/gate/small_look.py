"""A small look: head runs alone, and more sessions go only to the cases that seem to have fallen.

Its sessions are not paired, so it can clear a comparison but never make it red.
"""

from collections.abc import Callable, Sequence
from statistics import fmean

from skilleval_action.gate import estimates, thresholds, tuning
from skilleval_action.gate.observations import (
    BatchResults,
    GateStep,
    Observations,
    SessionCountsByCase,
    scores,
)
from skilleval_action.gate.types import Arm, GateInput, Purpose, SessionResult

STEPS: Sequence[tuple[Arm, int]] = ("base", 1), ("head", 2), ("base", 2), ("head", 3), ("base", 3)
"""After head's first session, each step brings one arm of the doubted cases up to this many."""


def applies(inputs: GateInput) -> bool:
    """Floors, limits and earlier drops need both arms of every case."""
    needs_pairs = thresholds.against(inputs) or inputs.earlier_drops
    return inputs.small_look and inputs.question == "change" and not needs_pairs


def clears(seen: Observations, on_batch: Callable[[BatchResults], None]) -> GateStep[bool]:
    """Take the steps, and return whether all sessions were graded and no case is in doubt."""
    once: SessionCountsByCase = {case: {"head": 1} for case in seen.cases}
    on_batch((yield from seen.run(Purpose.FIRST_LOOK, "head runs each case once", once)))
    for arm, count in STEPS:
        if not _all_graded(seen):
            return False
        if order := {i: {arm: 1} for i in _doubted(seen) if len(seen.known(arm, i)) < count}:
            on_batch((yield from seen.run(Purpose.CONFIRM, "head missed a check", order, {})))
    return _all_graded(seen) and not _doubted(seen)


def _all_graded(seen: Observations) -> bool:
    results = (result for arm in seen.fresh.values() for case in arm for result in case)
    return not (seen.obstacle or any(result.score is None or result.faults for result in results))


def _doubted(seen: Observations) -> list[int]:
    """The cases that seem to have fallen, alone or together. Until base runs, it is perfect."""
    gaps = {
        case: fmean(scores(seen.known("base", case)) or [1])
        - fmean(scores(seen.fresh["head"][case]))
        for case in seen.cases
    }
    fell_together = fmean(gaps.values()) > estimates.telling_fall(seen, seen.cases)
    return [
        case for case, gap in gaps.items() if (fell_together and gap > 0) or _fell(seen, case, gap)
    ]


def _fell(seen: Observations, case: int, gap: float) -> bool:
    """Whether head has lost one of the case's checks, or much of its score."""
    shape, head, base = seen.inputs.cases[case], seen.fresh["head"][case], seen.known("base", case)
    if gap > (tuning.LOST_CHECK * shape.coarseness if len(head) > 1 else 0):
        return True
    counted = (at for at, value in enumerate(shape.check_values) if value)
    return any(_met(base, at) - _met(head, at) > tuning.LOST_CHECK for at in counted)


def _met(results: Sequence[SessionResult], check: int) -> float:
    """The share of sessions that did not miss a check."""
    return fmean([r.checks[check] is not False for r in results if check < len(r.checks)] or [1])
