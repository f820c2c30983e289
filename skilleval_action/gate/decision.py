"""Turns finished tests into a verdict, with its pass rates and intervals."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from skilleval_action.gate import (
    estimates,
    recovery_test,
    sensitivity,
    unmeasured_cases,
)
from skilleval_action.gate.observations import Observations, scores
from skilleval_action.gate.regression_test import RegressionTest
from skilleval_action.gate.sequential_test import SequentialTest
from skilleval_action.gate.types import Arm, BrokenCase, Cause, Decision, GateVerdict, Obstacle


def of(tests: SequentialTest, obstacle: Obstacle | None) -> Decision:
    if tests.red:
        decision = _regressed(tests)
    else:
        decision = _unmeasured(tests, obstacle) if obstacle else _passed(tests)
    named = {case.case for case in decision.broken}
    suspected = tests.drop.suspected() if tests.drop else []
    return replace(decision, suspected=tuple(s for s in suspected if s.case not in named))


def _numbers(
    seen: Observations,
    verdict: GateVerdict,
    cases: Sequence[int],
    broken: Sequence[BrokenCase] = (),
) -> Decision:
    named = {case.case for case in broken}
    rates = estimates.pass_rates(seen, cases, named)
    compared = seen.inputs.question == "change"
    return Decision(
        verdict,
        rates,
        change=estimates.difference(seen, "base", cases, named) if compared else None,
        lift=estimates.difference(seen, "none", cases, named) if "none" in rates else None,
        broken=tuple(broken),
        cases_run=seen.cases_run,
        failing=tuple(unmeasured_cases.failing(seen)),
        unmet=tuple(unmeasured_cases.unmet(seen)),
        detectable_drop=sensitivity.detectable_drop(seen) if compared else None,
    )


def _unmeasured(tests: SequentialTest, obstacle: Obstacle) -> Decision:
    seen = tests.seen
    doubts: list[float] = [w.sessions_to_confirm() for w in tests.regression_tests if w.doubted()]
    needs = (test.sessions_to_confirm() for test in tests.limits.values())
    doubts += [need for need in needs if need <= tests.most_sessions]
    cut_short = obstacle in ("stopped", "session_limit")
    to_finish = max(seen.unfinished, math.ceil(min(doubts, default=0)))
    return replace(
        _numbers(seen, "unmeasured", seen.cases),
        obstacle=obstacle,
        suspicious=bool(doubts) and obstacle != "no_arm_passes",
        sessions_to_finish=to_finish if cut_short else None,
        detectable_drop=None,
    )


def _passed(tests: SequentialTest) -> Decision:
    inputs, seen = tests.inputs, tests.seen
    decision = _numbers(seen, "new" if inputs.question == "new" else "no_drop", seen.cases)
    if tests.passed_small_look:
        # Base ran only where head had missed, so a comparison of the two would be slanted.
        rates: dict[Arm, float] = {"head": decision.pass_rates["head"]}
        return replace(decision, pass_rates=rates, change=None, lift=None, small_look=True)
    change, detectable = decision.change, decision.detectable_drop
    if not change:
        return decision
    if detectable is not None:
        drop = max(detectable, -change.low)
        decision = replace(decision, detectable_drop=drop if drop < 1 else None)
    improved = tests.gain.confirmed and change.delta > 0
    return replace(decision, verdict="improved") if improved else decision


def _regressed(tests: SequentialTest) -> Decision:
    seen = tests.seen
    causes: list[Cause] = []
    broken: list[BrokenCase] = []
    if tests.drop and tests.drop.confirmed:
        suite_fell = _suite_fell(seen, tests.drop)
        broken += tests.drop.broken(at_least_one=not suite_fell)
        if suite_fell or not broken:
            causes.append("suite")
        if broken:
            causes.append("case")
    if tests.faults and tests.faults.confirmed:
        causes.append("faults")
        named = {case.case for case in broken}
        found = tests.faults.broken(at_least_one=False)
        broken += [_by_faults(seen, case) for case in found if case.case not in named]
    causes += [cause for cause, test in tests.limits.items() if test.confirmed]

    if tests.unmended:
        causes.append("unmended")
    suite_fell = bool({"suite", "lift"} & {*causes}) or ("faults" in causes and not broken)
    drops = recovery_test.measure(seen, (case.case for case in broken), suite_fell=suite_fell)
    # Added cases stay out of a red's numbers, which they would dilute, unless they are its cause.
    by_added = "suite" not in causes and any(seen.inputs.cases[b.case].added for b in broken)
    decision = _numbers(seen, "regressed", seen.cases if by_added else seen.base_cases, broken)
    return replace(decision, causes=tuple(causes), drops=drops)


def _suite_fell(seen: Observations, drop: RegressionTest) -> bool:
    named = {case.case for case in drop.broken(at_least_one=False)}
    change = estimates.difference(seen, "base", seen.base_cases, named)
    if change is None:
        return False
    widespread = drop.posterior.suite > 0.5
    return (change.delta if widespread else change.high) < -seen.inputs.settings.margin


def _by_faults(seen: Observations, found: BrokenCase) -> BrokenCase:
    base, head = scores(seen.fresh["base"][found.case]), scores(seen.fresh["head"][found.case])
    before, after = (fmean(arm) if arm else None for arm in (base, head))
    return replace(found, before=before, after=after, checks=(), by_faults=True)
