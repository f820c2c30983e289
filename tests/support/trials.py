"""Trials with scripted results, for the gate's tests."""

from dataclasses import replace

from skilleval_action.core.settings import GateSettings
from skilleval_action.gate import power, sequential
from skilleval_action.gate.types import CaseShape, GateInput, SessionResult

SHAPE = CaseShape((1.0,) * 4, (False,) * 4)
INVALID = SessionResult(None)
CRASH = SessionResult(None, faults=2)
STOPPED = SessionResult(None, stopped=True)


def missing(*checks, **fields):
    met = tuple(check not in checks for check in range(4))
    return SessionResult(sum(met) / 4, met, **fields)


GOOD, HALF, BAD = missing(), missing(0, 1), missing(0, 1, 2, 3)


def trial(cases=4, question="change", *, added=0, cached=None, comparisons=1, **settings):
    """`cached` gives an arm's result, which each case then has three times."""
    shapes = [SHAPE] * cases + [replace(SHAPE, added=True)] * added
    earlier = {arm: [[result] * 3] * len(shapes) for arm, result in (cached or {}).items()}
    return GateInput(question, shapes, GateSettings(**settings), earlier, comparisons)


def answers(head=GOOD, base=GOOD, none=HALF):
    """Each arm is a result, or a function from a case to one."""
    arms = {"head": head, "base": base, "none": none}

    def answer(batch):
        return [arms[arm](case) if callable(arms[arm]) else arms[arm] for arm, case in batch.asks]

    return answer


def only(result, *cases, otherwise=GOOD):
    return lambda case: result if case in cases else otherwise


def play(trial, **arms):
    return power.play(sequential.decide(trial), answers(**arms))


def decide(trial, **arms):
    return play(trial, **arms).decision
