"""A small look runs base only where head misses, and leaves red to paired sessions."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import gate_scenarios
from benchmarks.gate_scenarios import Conditions
from skilleval_action.gate import power, sequential
from skilleval_action.gate.types import Drops
from tests.support.trials import (
    BAD,
    CRASH,
    GOOD,
    HALF,
    INVALID,
    STOPPED,
    decide,
    missing,
    only,
    play,
    trial,
)


def small(**options):
    return replace(trial(20, comparisons=10, **options), first=(3, 7), small_look=True)


def asked(played):
    return [sorted(batch.asks) for batch in played.batches]


def test_a_perfect_head_needs_no_base():
    played = play(small())
    assert asked(played) == [[("head", 3), ("head", 7)]]
    assert (played.decision.verdict, played.decision.pass_rates) == ("no_drop", {"head": 1})
    assert (played.decision.change, played.decision.detectable_drop) == (None, None)


def test_a_miss_that_base_has_too_takes_one_session_and_shows_no_figure_for_base():
    played = play(small(), head=only(HALF, 7), base=only(HALF, 7))
    assert asked(played)[1:] == [[("base", 7)]]
    assert (played.decision.pass_rates, played.decision.change) == ({"head": 0.75}, None)


def test_a_miss_that_a_stored_base_has_too_takes_no_session():
    played = play(small(cached={"base": HALF}), head=HALF)
    assert (played.sessions, played.decision.verdict) == (2, "no_drop")


def test_a_flaky_check_is_cleared_by_one_more_session():
    results = itertools.chain([missing(1)], itertools.repeat(GOOD))
    played = play(small(), head=lambda case: next(results) if case == 3 else GOOD)
    assert asked(played)[1:] == [[("base", 3)], [("head", 3)]]
    assert played.decision.verdict == "no_drop"


@pytest.mark.parametrize("head", [missing(2), HALF, BAD, CRASH])
def test_a_broken_case_is_confirmed_on_pairs(head):
    decision = decide(small(), head=only(head, 7))
    assert [broken.case for broken in decision.broken] == [7]
    assert not decision.small_look and decision.broken[0].sessions >= 8


@pytest.mark.parametrize(("comparisons", "broken"), [(1, {7, 1, 9, 17}), (10, {7})])
def test_a_red_small_look_widens_unless_it_is_one_of_many(comparisons, broken):
    inputs = replace(small(), comparisons=comparisons)
    assert {one.case for one in decide(inputs, head=only(BAD, 7, 1, 9, 17)).broken} == broken


@pytest.mark.parametrize("result", [INVALID, STOPPED, BAD])
def test_what_was_not_measured_is_not_green(result):
    assert decide(small(), head=result, base=result, none=result).verdict == "unmeasured"


@pytest.mark.parametrize(
    "inputs",
    [small(min_pass_rate=0.5), replace(small(), earlier_drops=Drops(cases={3: 0.5}))],
    ids=["a floor", "an earlier drop"],
)
def test_what_needs_both_arms_gets_them_at_once(inputs):
    assert ("base", 3) in asked(play(inputs))[0]


@pytest.mark.parametrize(("checks", "cached"), [(1, 0), (5, 0), (5, 1)])
def test_the_estimate_is_near_what_harmless_changes_take(checks, cached):
    rows = []
    for seed in range(1200):
        conditions = Conditions(12, checks, cached, first=2)
        pull = gate_scenarios.draw(np.random.default_rng(seed), conditions, "same")
        inputs = pull.trial(small_look=True, comparisons=10)
        played, size = power.play(sequential.decide(inputs), pull.answer), sequential.size(inputs)
        assert played.sessions <= size.at_most
        rows.append((played.sessions, size.likely, played.decision.verdict == "regressed"))
    sessions, likely, red = np.mean(rows, axis=0)
    assert sessions == pytest.approx(likely, rel=0.2)
    assert red <= 0.05 / 10


@pytest.mark.parametrize("head", [HALF, BAD])
def test_a_new_skill_that_does_harm_is_red_though_few_cases_start_without_it(head):
    inputs = replace(trial(30, "new"), lift_cases=10)
    assert play(inputs).sessions == sequential.size(inputs).likely == 40
    assert decide(inputs, head=head, none=GOOD).causes == ("lift",)
