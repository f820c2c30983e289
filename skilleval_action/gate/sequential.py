"""The gate of `skilleval check`: look once, then spend only where it looks bad."""

from skilleval_action.gate import decision, error_budget, sequential_test, thresholds
from skilleval_action.gate.observations import Observations, sessions_in
from skilleval_action.gate.types import Decision, Gate, GateInput, SessionEstimate

LIKELY_FOLLOW_UP = 0.6
"""Sessions a case that a harmless pull request spends after the first look."""
LIKELY_RECOVERY = 8
"""Sessions that show a broken case to be mended. A whole suite takes about four times as many."""


def decide(trial: GateInput) -> Gate:
    if not trial.cases:
        return Decision("unmeasured", obstacle="invalid_sessions")
    course = sequential_test.SequentialTest(trial)
    obstacle = yield from course.run()
    return decision.of(course, obstacle)


def size(trial: GateInput) -> SessionEstimate:
    ledger, limits = Observations(trial), thresholds.against(trial)
    first = sessions_in(ledger.first_look())
    none = 0 if trial.question == "new" else sessions_in(ledger.missing("none"))
    needed = none if "min_lift" in limits else 0
    lift = none - needed if trial.measure_lift else 0
    # A cached `none` arm is measured again when it looks stale.
    most_none = len(trial.cases) if trial.measure_lift else none
    follow_up = 0 if trial.question == "lift" else LIKELY_FOLLOW_UP * len(trial.cases)
    doubts = error_budget.sessions(trial)
    # Without a base, only the cases that gave no answer are followed up.
    own = doubts if trial.question == "change" else sequential_test.SECOND_TRIES * 2 * first
    at_most = first + most_none + own + doubts * (len(limits) + bool(trial.earlier_drops))
    follow_up += LIKELY_RECOVERY * (
        len(trial.earlier_drops.cases) + 4 * bool(trial.earlier_drops.suite)
    )
    at_most = min(at_most, max(first, trial.settings.max_sessions or at_most))
    likely = min(first + needed + lift + follow_up, at_most)
    return SessionEstimate(first, likely, at_most, min(lift, at_most - first))
