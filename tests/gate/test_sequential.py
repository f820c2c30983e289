import itertools
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from skilleval_action.gate import power, sequential
from skilleval_action.gate.types import Purpose
from tests.support.trials import (
    BAD,
    CRASH,
    GOOD,
    HALF,
    INVALID,
    STOPPED,
    answers,
    decide,
    missing,
    only,
    play,
    trial,
)

warm_and_cold = pytest.mark.parametrize("cached", [{"base": GOOD}, {}], ids=["warm", "cold"])


def spending(played):
    return [(b.purpose, Counter(ask.arm for ask in b.asks)) for b in played.batches]


def stopping(purpose, **arms):
    answer = answers(**arms)
    return lambda batch: [STOPPED] * len(batch.asks) if batch.purpose == purpose else answer(batch)


def test_a_harmless_change_takes_one_session_a_case_when_the_rest_is_cached():
    played = play(trial(10, cached={"base": GOOD, "none": HALF}))
    assert spending(played) == [(Purpose.FIRST_LOOK, {"head": 10})]
    decision = played.decision
    assert decision.verdict == "no_drop"
    assert decision.pass_rates == {"head": 1, "base": 1, "none": 0.5}
    assert decision.change.low < decision.change.delta == 0 < decision.change.high
    assert 0 < decision.lift.low < decision.lift.delta == 0.5
    assert 0.05 < decision.detectable_drop < 0.2


def test_only_what_is_not_cached_runs_and_none_comes_last():
    cached = {"base": [[GOOD], [], [INVALID], [GOOD] * 6], "none": [[HALF]]}
    assert spending(play(replace(trial(), cached=cached))) == [
        (Purpose.FIRST_LOOK, {"head": 4, "base": 2}),
        (Purpose.LIFT, {"none": 3}),
    ]


@warm_and_cold
@pytest.mark.parametrize("cases", [1, 4, 200])
def test_a_broken_case_is_named_with_its_checks(cases, cached):
    played = play(trial(cases, cached=cached), head=only(missing(1, 3), 0))
    (broken,) = played.decision.broken
    assert played.decision.verdict == "regressed"
    assert (broken.case, broken.before, broken.after, broken.checks) == (0, 1, 0.5, (1, 3))
    assert played.decision.change.delta == pytest.approx(-0.5 / cases)
    assert broken.sessions <= 18


@warm_and_cold
def test_confirmation_spends_only_on_the_cases_that_look_bad(cached):
    played = play(trial(30, cached=cached), head=only(BAD, 7, 21))
    confirming = [b for b in played.batches if b.purpose == Purpose.CONFIRM]
    assert {ask.case for batch in confirming for ask in batch.asks} == {7, 21}
    assert [broken.case for broken in played.decision.broken] == [7, 21]


@warm_and_cold
def test_a_drop_of_the_suite_has_an_interval_that_agrees(cached):
    checks = itertools.cycle([0, 1, 2])
    decision = decide(trial(10, cached=cached), head=lambda case: missing(next(checks)))
    assert "suite" in decision.causes
    assert decision.change.low < decision.change.delta == -0.25 < decision.change.high <= 0


def test_a_broken_case_is_red_whatever_else_improved():
    decision = decide(trial(20), head=only(BAD, 3), base=only(GOOD, 3, otherwise=BAD))
    assert (decision.causes, decision.broken[0].case) == (("case",), 3)


def test_a_few_cases_can_break_in_a_suite_that_mostly_fails():
    decision = decide(
        trial(60), head=only(HALF, 3, otherwise=BAD), base=only(GOOD, 3, otherwise=BAD)
    )
    assert [broken.case for broken in decision.broken] == [3]


def test_cached_scores_alone_never_make_it_red():
    decision = decide(trial(30, cached={"base": GOOD}), head=HALF, base=HALF)
    assert (decision.verdict, decision.change.delta) == ("no_drop", 0)


def test_checks_that_trade_places_within_a_case_are_no_drop():
    assert decide(trial(), head=missing(0), base=missing(1)).verdict == "no_drop"


def test_added_cases_can_break():
    decision = decide(trial(4, added=2), head=only(BAD, 5))
    assert [broken.case for broken in decision.broken] == [5]
    assert decision.change.delta < 0


def test_added_cases_neither_mask_nor_dilute_a_drop():
    decision = decide(
        trial(4, added=60),
        head=only(HALF, 0, 1, 2, 3),
        base=only(GOOD, 0, 1, 2, 3, otherwise=BAD),
    )
    assert (decision.verdict, decision.change.delta) == ("regressed", -0.5)


@pytest.mark.parametrize(("margin", "verdict"), [(0.1, "regressed"), (0.25, "no_drop")])
def test_a_margin_tolerates_a_drop_of_its_size(margin, verdict):
    assert decide(trial(10, margin=margin), head=missing(0)).verdict == verdict


def test_a_margin_does_not_hide_a_case_that_fell_further():
    assert decide(trial(20, margin=0.1), head=only(BAD, 2)).causes == ("case",)


def test_more_skills_take_more_evidence():
    alone, shared = (decide(trial(comparisons=n), head=only(BAD, 0)) for n in (1, 100))
    assert alone.broken[0].sessions < shared.broken[0].sessions


def test_improved_needs_fresh_evidence():
    assert decide(trial(cached={"base": BAD}), base=BAD).verdict == "improved"
    stale = decide(trial(cached={"base": BAD}))
    assert (stale.verdict, stale.change.delta) == ("no_drop", 0)


@warm_and_cold
@pytest.mark.parametrize("cases", [1, 10])
@pytest.mark.parametrize("fault", [CRASH, replace(GOOD, faults=1)], ids=["always", "then answers"])
def test_a_head_that_faults_is_worse(cases, fault, cached):
    assert decide(trial(cases, cached=cached), head=fault).causes == ("faults",)


def test_crashing_on_the_case_that_base_fails_is_worse():
    decision = decide(trial(10), head=only(CRASH, 4), base=only(BAD, 4))
    (broken,) = decision.broken
    assert (broken.case, broken.before, broken.after, broken.by_faults) == (4, 0, None, True)


def test_mending_a_base_that_crashes_passes():
    assert decide(trial(), base=only(CRASH, 1)).verdict == "no_drop"


@warm_and_cold
@pytest.mark.parametrize(
    "arms",
    [
        {"head": INVALID, "base": INVALID},
        {"head": CRASH, "base": CRASH},
        {"head": only(INVALID, 2)},
        {"head": only(CRASH, 0, 1, 2), "base": only(CRASH, 0, 1, 2)},
        {"head": BAD, "base": INVALID},
        {"head": only(BAD, 2), "base": only(INVALID, 2)},
    ],
)
def test_too_few_valid_sessions_are_neither_green_nor_worse(arms, cached):
    played = play(trial(cached=cached), **arms)
    decision = played.decision
    assert (decision.verdict, decision.obstacle) == ("unmeasured", "invalid_sessions")
    assert played.sessions <= 40


def test_one_invalid_session_gets_a_second_try():
    results = itertools.chain([INVALID], itertools.repeat(GOOD))
    assert decide(trial(), head=lambda case: next(results)).verdict == "no_drop"


@pytest.mark.parametrize("question", ["change", "new", "lift"])
def test_a_suite_that_no_arm_can_do_is_unmeasured(question):
    hopeless = replace(trial(question=question), measure_lift=False)
    assert decide(hopeless, head=BAD, base=BAD, none=BAD).obstacle == "no_arm_passes"


def test_a_suite_that_only_none_can_do_is_measured():
    assert decide(trial(), head=BAD, base=BAD, none=GOOD).verdict == "no_drop"


def test_a_suite_that_has_stopped_working_since_the_cache_was_filled_is_unmeasured():
    stale = trial(cached={"base": GOOD, "none": HALF})
    assert decide(stale, head=BAD, base=BAD, none=BAD).obstacle == "no_arm_passes"


@pytest.mark.parametrize(
    ("purpose", "suspicious"), [(Purpose.FIRST_LOOK, False), (Purpose.CONFIRM, True)]
)
def test_running_out_of_money_says_what_it_would_take_to_finish(purpose, suspicious):
    played = power.play(sequential.decide(trial()), stopping(purpose, head=only(BAD, 1)))
    decision = played.decision
    assert (decision.verdict, decision.obstacle) == ("unmeasured", "stopped")
    assert decision.suspicious == suspicious
    assert 4 <= decision.sessions_to_finish <= 30
    assert played.batches[-1].purpose == purpose


@pytest.mark.parametrize(("head", "verdict"), [(GOOD, "no_drop"), (BAD, "regressed")])
def test_losing_the_lift_batch_leaves_the_verdict(head, verdict):
    decision = power.play(sequential.decide(trial()), stopping(Purpose.LIFT, head=head)).decision
    assert (decision.verdict, decision.lift) == (verdict, None)
    assert "none" not in decision.pass_rates


@pytest.mark.parametrize(
    ("limit", "head", "obstacle", "sessions"),
    [(7, GOOD, "session_limit", 0), (8, GOOD, None, 8), (9, only(BAD, 0), "session_limit", 8)],
)
def test_the_limit_on_sessions(limit, head, obstacle, sessions):
    played = play(trial(max_sessions=limit), head=head)
    assert (played.decision.obstacle, played.sessions) == (obstacle, sessions)


@pytest.mark.parametrize(
    ("settings", "causes"),
    [
        ({"min_pass_rate": 0.9}, ("min_pass_rate",)),
        ({"min_pass_rate": 0.75}, ()),
        ({"min_lift": 0.5}, ("min_lift",)),
        ({"min_lift": 0.25}, ()),
    ],
)
def test_floors(settings, causes):
    decision = decide(trial(**settings), head=missing(0), base=missing(0))
    assert (decision.causes, decision.verdict) == (causes, "regressed" if causes else "no_drop")


@pytest.mark.parametrize("warm", [True, False])
@pytest.mark.parametrize(
    ("setting", "field", "cause"),
    [
        ("max_cost_growth", "cost_usd", "cost"),
        ("max_token_growth", "tokens", "tokens"),
        ("max_time_growth", "seconds", "time"),
    ],
)
def test_limits_on_growth(setting, field, cause, warm):
    base = missing(**{field: 100})
    limited = trial(cached={"base": base} if warm else {}, **{setting: 0.5})
    assert decide(limited, base=base, head=missing(**{field: 160})).causes == (cause,)
    assert decide(limited, base=base, head=missing(**{field: 150})).verdict == "no_drop"


def test_a_new_skill_is_red_only_when_it_is_worse_than_none():
    new = trial(question="new")
    helpful = play(new)
    assert spending(helpful) == [(Purpose.FIRST_LOOK, {"head": 4, "none": 4})]
    assert (helpful.decision.verdict, helpful.decision.change) == ("new", None)
    assert decide(new, head=only(BAD, 0)).verdict == "new"
    harmful = decide(new, head=BAD)
    assert harmful.causes == ("lift",)
    assert harmful.lift.high <= 0


def test_a_change_to_evals_alone_is_never_worse_and_reuses_head():
    played = play(trial(question="lift", cached={"head": HALF}, min_pass_rate=0.9), none=GOOD)
    assert spending(played) == [(Purpose.LIFT, {"none": 4})]
    assert (played.decision.verdict, played.decision.lift.delta) == ("no_drop", -0.5)


def test_the_seed_fixes_the_order_of_arms_on_any_machine():
    def order(seed):
        return "".join(ask.arm[0] for ask in play(trial(seed=seed)).batches[0].asks)

    assert order(0) == "bhbhbhbh"
    assert order(1) != order(0)


def test_the_gate_does_not_import_scipy():
    code = "import sys, skilleval_action.gate.power; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
