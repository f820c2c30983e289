"""The gate of `skilleval check`: look once, then spend only where it looks bad."""

import numpy as np

from skilleval_action.gate import (
    decision,
    error_budget,
    sequential_test,
    small_look,
    thresholds,
    tuning,
)
from skilleval_action.gate.observations import Observations, scores, sessions_in
from skilleval_action.gate.types import Decision, Gate, GateInput, SessionEstimate


def decide(inputs: GateInput) -> Gate:
    if not inputs.cases:
        return Decision("unmeasured", obstacle="invalid_sessions")
    test = sequential_test.SequentialTest(inputs)
    obstacle = yield from test.run()
    return decision.of(test, obstacle)


def size(inputs: GateInput) -> SessionEstimate:
    seen, limits = Observations(inputs), thresholds.against(inputs)
    every = range(len(inputs.cases))
    first, whole = (sessions_in(seen.first_look(cases)) for cases in (seen.cases, every))
    needed = lift = 0
    if inputs.question != "new":
        needed = sessions_in(seen.missing("none")) if "min_lift" in limits else 0
        lift = sessions_in(seen.lift_look()) if inputs.measure_lift and not needed else 0
    # The `none` arm can be needed for any case, and a cached one is run again if it looks stale.
    most_none = len(every)
    follow_up = sum(_likely_follow_up(seen, case) for case in seen.cases)
    doubts = error_budget.sessions(inputs, len(every))
    # Without a base, only the cases that gave no answer are followed up.
    own = doubts if inputs.question == "change" else sequential_test.SECOND_TRIES * 2 * whole
    at_most = whole + most_none + own + doubts * (len(limits) + bool(inputs.earlier_drops))
    if small_look.applies(inputs):
        first, lift = len(seen.cases), 0
        at_most += first * (1 + len(small_look.STEPS))
    follow_up += tuning.LIKELY_RECOVERY * (
        len(inputs.earlier_drops.cases) + 4 * bool(inputs.earlier_drops.suite)
    )
    at_most = min(at_most, max(first, inputs.settings.max_sessions or at_most))
    likely = min(first + needed + lift + follow_up, at_most)
    return SessionEstimate(first, likely, at_most, min(lift, at_most - first))


def _likely_follow_up(seen: Observations, case: int) -> float:
    if seen.inputs.question != "change":
        return 0
    likely = tuning.LIKELY_FOLLOW_UP
    if small_look.applies(seen.inputs):
        is_stored = scores(seen.cached["base"][case])
        likely = tuning.LIKELY_SMALL_LOOK_STORED if is_stored else tuning.LIKELY_SMALL_LOOK
    checks = seen.inputs.cases[case].coarseness ** -2
    return float(np.interp(checks, tuning.LIKELY_CHECKS, likely))
