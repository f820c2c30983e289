"""The benchmark of `skilleval run`: with and without the skill, at fixed repeats."""

from skilleval_action.gate import intervals, unmeasured_cases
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


def _order(trial: GateInput, repeats: int) -> dict[int, dict[Arm, int]]:
    arms: tuple[Arm, ...] = ("head", "none") if trial.measure_lift else ("head",)
    return {case: dict.fromkeys(arms, repeats) for case in range(len(trial.cases))}


def size(trial: GateInput, repeats: int) -> SessionEstimate:
    sessions = sessions_in(_order(trial, repeats))
    return SessionEstimate(first_look=sessions, likely=sessions, at_most=sessions, lift=0)


def decide(trial: GateInput, repeats: int) -> Gate:
    """One batch. The verdict is `new` or `unmeasured`."""
    ledger = Observations(trial)
    yield from ledger.run(Purpose.FIRST_LOOK, "fixed repeats", _order(trial, repeats))
    rates = intervals.pass_rates(ledger, ledger.cases)
    lift = intervals.difference(ledger, "none", ledger.cases)
    failing, unmet = unmeasured_cases.failing(ledger), unmeasured_cases.unmet(ledger)
    heads = (results for case, results in enumerate(ledger.fresh["head"]) if case not in failing)
    answered = rates and all(map(scores, heads)) and not unmeasured_cases.too_many(ledger, failing)
    wants_lift = trial.measure_lift and any(case.in_lift for case in trial.cases)
    obstacle: Obstacle | None = ledger.obstacle
    if not obstacle and (not answered or (wants_lift and lift is None)):
        obstacle = "invalid_sessions"
    if not obstacle and trial.measure_lift and unmeasured_cases.too_many(ledger, unmet):
        obstacle = "no_arm_passes"
    return Decision(
        "unmeasured" if obstacle else "new",
        pass_rates=rates,
        lift=lift,
        failing=tuple(failing),
        unmet=tuple(unmet),
        obstacle=obstacle,
        sessions_to_finish=ledger.unfinished or None,
    )
