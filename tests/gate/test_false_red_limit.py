"""The gate never goes red on less evidence than the false-red limit calls for."""

import random

import pytest

from skilleval_action.core.settings import GateSettings
from skilleval_action.gate.sequential_test import SequentialTest
from skilleval_action.gate.types import CaseShape, Drops, GateInput, SessionResult
from tests.support.trials import GOOD, play, trial

ONE_CHECK = CaseShape((1.0,), (False,))
MET, MISSED = SessionResult(1.0, (True,)), SessionResult(0.0, (False,))


def chance_of_red(limit, comparisons, loser):
    """When each pair's loser is a coin's toss, for a gate that looks after every pair."""

    def chance(history):
        settings, cached = GateSettings(false_red_rate=limit), {"base": [[MET] * 6]}
        tests = SequentialTest(GateInput("change", [ONE_CHECK], settings, cached, comparisons))
        for head_lost in history:
            arms = (
                {"base": [MET], "head": [loser]} if head_lost else {"base": [loser], "head": [MET]}
            )
            for test in tests.regression_tests:
                test.update({0: arms})
        if tests.red or len(history) == 10:
            return float(tests.red)
        # Leaving out histories that head has mostly won can only lower the result.
        won = chance([*history, False]) if history.count(False) < 1 else 0
        return (chance([*history, True]) + won) / 2

    return chance([])


@pytest.mark.parametrize(("limit", "comparisons"), [(0.05, 1), (0.2, 1), (0.25, 4), (0.1, 2)])
def test_luck_is_red_within_the_limit_and_not_far_below_it(limit, comparisons):
    share = limit / comparisons
    assert share / 8 < chance_of_red(limit, comparisons, MISSED) <= 0.9 * share


def test_lost_sessions_have_a_tenth_of_the_limit():
    assert 0 < chance_of_red(0.25, 1, SessionResult(None, faults=1)) <= 0.025


def share_red(trials, **arms):
    return sum(play(one, **arms).decision.verdict == "regressed" for one in trials) / len(trials)


def test_answers_that_often_cannot_be_graded_are_red():
    chance = random.Random(1)

    def head(_):
        return SessionResult(None, faults=1) if chance.random() < 1 / 3 else GOOD

    assert share_red([trial(10, seed=seed) for seed in range(30)], head=head) >= 0.9


@pytest.mark.parametrize(("rate", "least", "most"), [(0.95, 0, 0.06), (0.7, 0.92, 1)])
def test_confirmed_drop_stays_red_until_it_is_mended(rate, least, most):
    chance = random.Random(2)

    def arm(rate):
        return lambda _: MET if chance.random() < rate else MISSED

    trials = [
        GateInput("change", [ONE_CHECK] * 4, GateSettings(seed=seed), earlier_drops=Drops(0.3))
        for seed in range(60)
    ]
    assert least <= share_red(trials, head=arm(rate), base=arm(0.95)) <= most
