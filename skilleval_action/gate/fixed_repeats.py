"""The benchmark of `skilleval run`: with and without the skill, at fixed repeats."""

from dataclasses import replace

from skilleval_action.gate import estimates, unmeasured_cases
from skilleval_action.gate.observations import Observations, scores, sessions_in
from skilleval_action.gate.types import (
    Arm,
    Decision,
    Gate,
    GateInput,
    Obstacle,
    Purpose,
    SessionEstimate,
)


def _order(inputs: GateInput, repeats: int) -> dict[int, dict[Arm, int]]:
    arms: tuple[Arm, ...] = ("head", "none") if inputs.measure_lift else ("head",)
    return {case: dict.fromkeys(arms, repeats) for case in range(len(inputs.cases))}


def size(inputs: GateInput, repeats: int) -> SessionEstimate:
    sessions = sessions_in(_order(inputs, repeats))
    return SessionEstimate(first_look=sessions, likely=sessions, at_most=sessions, lift=0)


def decide(inputs: GateInput, repeats: int) -> Gate:
    """Run all sessions in one batch. The verdict is `new` or `unmeasured`."""
    seen = Observations(replace(inputs, first=None))
    yield from seen.run(Purpose.FIRST_LOOK, "fixed repeats", _order(inputs, repeats))
    rates = estimates.pass_rates(seen, seen.cases)
    lift = estimates.difference(seen, "none", seen.cases)
    failing, unmet = unmeasured_cases.failing(seen), unmeasured_cases.unmet(seen)
    heads = (results for case, results in enumerate(seen.fresh["head"]) if case not in failing)
    answered = rates and all(map(scores, heads)) and not unmeasured_cases.too_many(seen, failing)
    wants_lift = inputs.measure_lift and any(case.in_lift for case in inputs.cases)
    obstacle: Obstacle | None = seen.obstacle
    if not obstacle and (not answered or (wants_lift and lift is None)):
        obstacle = "invalid_sessions"
    if not obstacle and inputs.measure_lift and unmeasured_cases.too_many(seen, unmet):
        obstacle = "no_arm_passes"
    return Decision(
        "unmeasured" if obstacle else "new",
        pass_rates=rates,
        lift=lift,
        cases_run=seen.cases_run,
        failing=tuple(failing),
        unmet=tuple(unmet),
        obstacle=obstacle,
        sessions_to_finish=seen.unfinished or None,
    )
