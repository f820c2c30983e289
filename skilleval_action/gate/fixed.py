"""The benchmark of `skilleval run`: with and without the skill, at fixed repeats."""

from skilleval_action.gate import intervals
from skilleval_action.gate.ledger import Ledger, scores, sessions_in
from skilleval_action.gate.model import Arm, Decision, Gate, Obstacle, Purpose, Size, Trial


def _order(trial: Trial, repeats: int) -> dict[int, dict[Arm, int]]:
    arms: tuple[Arm, ...] = ("head", "none") if trial.measure_lift else ("head",)
    return {case: dict.fromkeys(arms, repeats) for case in range(len(trial.cases))}


def size(trial: Trial, repeats: int) -> Size:
    sessions = sessions_in(_order(trial, repeats))
    return Size(first_look=sessions, likely=sessions, at_most=sessions, lift=0)


def decide(trial: Trial, repeats: int) -> Gate:
    """One batch. The verdict is `new` or `unmeasured`."""
    ledger = Ledger(trial)
    yield from ledger.run(Purpose.FIRST_LOOK, _order(trial, repeats))
    rates = intervals.pass_rates(ledger, ledger.cases)
    lift = intervals.difference(ledger, "none", ledger.cases)
    answered = rates and all(scores(results) for results in ledger.fresh["head"])
    obstacle: Obstacle | None = ledger.obstacle
    if not obstacle and (not answered or (trial.measure_lift and lift is None)):
        obstacle = "invalid_sessions"
    if not obstacle and trial.measure_lift and not any(rates.values()):
        obstacle = "no_arm_passes"
    return Decision(
        "unmeasured" if obstacle else "new",
        pass_rates=rates,
        lift=lift,
        obstacle=obstacle,
        sessions_to_finish=ledger.unfinished or None,
    )
