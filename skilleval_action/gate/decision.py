"""From a finished inquiry to the decision and its numbers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from skilleval_action.gate import (
    error_budget,
    intervals,
    recovery_test,
    sensitivity,
    unmeasured_cases,
)
from skilleval_action.gate.observations import Observations, scores
from skilleval_action.gate.regression_test import RegressionTest
from skilleval_action.gate.sequential_test import SequentialTest
from skilleval_action.gate.types import BrokenCase, Cause, Decision, GateVerdict, Obstacle


def of(inquiry: SequentialTest, obstacle: Obstacle | None) -> Decision:
    if inquiry.red:
        return _regressed(inquiry)
    return _unmeasured(inquiry, obstacle) if obstacle else _passed(inquiry)


def _numbers(
    ledger: Observations,
    verdict: GateVerdict,
    cases: Sequence[int],
    broken: Sequence[BrokenCase] = (),
) -> Decision:
    named = {case.case for case in broken}
    rates = intervals.pass_rates(ledger, cases, named)
    compared = ledger.trial.question == "change"
    return Decision(
        verdict,
        rates,
        change=intervals.difference(ledger, "base", cases, named) if compared else None,
        lift=intervals.difference(ledger, "none", cases, named) if "none" in rates else None,
        broken=tuple(broken),
        failing=tuple(unmeasured_cases.failing(ledger)),
        unmet=tuple(unmeasured_cases.unmet(ledger)),
        detectable_drop=sensitivity.detectable_drop(ledger) if compared else None,
    )


def _unmeasured(inquiry: SequentialTest, obstacle: Obstacle) -> Decision:
    ledger = inquiry.ledger
    doubts: list[float] = [w.sessions_to_confirm() for w in inquiry.watches if w.doubted()]
    needs = (test.sessions_to_confirm() for test in inquiry.limits.values())
    doubts += [need for need in needs if need <= error_budget.sessions(inquiry.trial)]
    cut_short = obstacle in ("stopped", "session_limit")
    to_finish = max(ledger.unfinished, math.ceil(min(doubts, default=0)))
    return replace(
        _numbers(ledger, "unmeasured", ledger.cases),
        obstacle=obstacle,
        suspicious=bool(doubts) and obstacle != "no_arm_passes",
        sessions_to_finish=to_finish if cut_short else None,
        detectable_drop=None,
    )


def _passed(inquiry: SequentialTest) -> Decision:
    trial, ledger = inquiry.trial, inquiry.ledger
    decision = _numbers(ledger, "new" if trial.question == "new" else "no_drop", ledger.cases)
    # An interval is stretched so as not to claim what the verdict could not confirm.
    change, lift = decision.change, decision.lift
    if lift and trial.question == "new":
        return replace(decision, lift=replace(lift, high=max(lift.high, -trial.settings.margin)))
    if not change:
        return decision
    if inquiry.gain.confirmed and change.delta > 0:
        return replace(decision, verdict="improved", change=replace(change, low=max(change.low, 0)))
    low, high = min(change.low, 0.0), max(change.high, -trial.settings.margin)
    return replace(decision, change=replace(change, low=low, high=high))


def _regressed(inquiry: SequentialTest) -> Decision:
    ledger = inquiry.ledger
    causes: list[Cause] = []
    broken: list[BrokenCase] = []
    if inquiry.drop and inquiry.drop.confirmed:
        suite_fell = _suite_fell(ledger, inquiry.drop)
        broken += inquiry.drop.broken(at_least_one=not suite_fell)
        if suite_fell or not broken:
            causes.append("suite")
        if broken:
            causes.append("case")
    if inquiry.faults and inquiry.faults.confirmed:
        causes.append("faults")
        named = {case.case for case in broken}
        found = inquiry.faults.broken(at_least_one=False)
        broken += [_by_faults(ledger, case) for case in found if case.case not in named]
    causes += [cause for cause, test in inquiry.limits.items() if test.confirmed]

    if inquiry.unmended:
        causes.append("unmended")
    suite_fell = bool({"suite", "lift"} & {*causes}) or ("faults" in causes and not broken)
    drops = recovery_test.measure(ledger, (case.case for case in broken), suite_fell=suite_fell)
    # Added cases stay out of a red's numbers, which they would dilute, unless they are its cause.
    by_added = "suite" not in causes and any(ledger.trial.cases[b.case].added for b in broken)
    decision = _numbers(
        ledger, "regressed", ledger.cases if by_added else ledger.base_cases, broken
    )
    # A confirmed fall rules out the part of its interval that is above zero.
    change, lift = decision.change, decision.lift
    if change and "suite" in causes and change.delta < 0:
        change = replace(change, high=min(change.high, 0.0))
    if lift and "lift" in causes and lift.delta < 0:
        lift = replace(lift, high=min(lift.high, 0.0))
    return replace(decision, change=change, lift=lift, causes=tuple(causes), drops=drops)


def _suite_fell(ledger: Observations, drop: RegressionTest) -> bool:
    named = {case.case for case in drop.broken(at_least_one=False)}
    change = intervals.difference(ledger, "base", ledger.base_cases, named)
    if change is None:
        return False
    widespread = drop.belief.suite > 0.5
    return (change.delta if widespread else change.high) < -ledger.trial.settings.margin


def _by_faults(ledger: Observations, found: BrokenCase) -> BrokenCase:
    base, head = scores(ledger.fresh["base"][found.case]), scores(ledger.fresh["head"][found.case])
    before, after = (fmean(arm) if arm else None for arm in (base, head))
    return replace(found, before=before, after=after, checks=(), by_faults=True)
