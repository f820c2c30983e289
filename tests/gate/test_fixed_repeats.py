from collections import Counter
from dataclasses import replace

import pytest

from skilleval_action.gate import fixed_repeats, power
from tests.support.trials import BAD, GOOD, INVALID, STOPPED, answers, only, trial


def run(trial, **arms):
    return power.play(fixed_repeats.decide(trial, 3), answers(**arms))


def test_it_runs_both_arms_at_fixed_repeats_and_is_never_red():
    played = run(trial(), head=BAD, none=GOOD)
    (batch,) = played.batches
    assert Counter(batch.asks) == {(arm, i): 3 for arm in ("head", "none") for i in range(4)}
    assert fixed_repeats.size(trial(), 3).at_most == 24
    decision = played.decision
    assert (decision.verdict, decision.pass_rates) == ("new", {"head": 0, "none": 1})
    assert -1 == decision.lift.low == decision.lift.delta < decision.lift.high < -0.5


def test_without_lift_only_head_runs():
    played = run(replace(trial(), measure_lift=False))
    assert (played.sessions, played.decision.pass_rates) == (12, {"head": 1})


@pytest.mark.parametrize(
    ("arms", "obstacle"),
    [
        ({"head": only(INVALID, 1)}, "invalid_sessions"),
        ({"none": INVALID}, "invalid_sessions"),
        ({"none": STOPPED}, "stopped"),
        ({"head": BAD, "none": BAD}, "no_arm_passes"),
    ],
)
def test_what_cannot_be_measured(arms, obstacle):
    decision = run(trial(), **arms).decision
    assert (decision.verdict, decision.obstacle) == ("unmeasured", obstacle)
