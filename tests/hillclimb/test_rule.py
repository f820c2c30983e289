import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.hillclimb import keep_rule
from skilleval_action.hillclimb.keep_rule import Objective
from skilleval_action.stats import group_sequential
from skilleval_action.stats.group_sequential import Sample

FAIL, PASS = Sample(0, 0), Sample(1, 1)
CRASH, OUTAGE = Sample(None, None, lost=True), Sample(None, None)


def ruled(train, holdout=None, **aim):
    """Each split is (before, after), as one sample for each case that every repeat gives."""
    rule, looks = keep_rule.decide(Objective(**aim)), []
    try:
        look = next(rule)
        while True:
            looks.append(look)
            before, after = train if look.split == "train" else holdout
            earlier = max(3, look.runs) if look.split == "train" else look.runs
            evidence = group_sequential.compare(
                [[sample] * earlier for sample in before],
                [[sample] * look.runs for sample in after],
            )
            look = rule.send(evidence)
    except StopIteration as end:
        return end.value, looks


def passing(count, of=10):
    return [PASS] * count + [FAIL] * (of - count)


@pytest.mark.parametrize(
    ("holdout_after", "verdict"), [(9, "kept"), (6, "kept"), (5, "overfit"), (2, "worse")]
)
def test_a_gain_on_train_is_kept_only_if_holdout_gains_too(holdout_after, verdict):
    ruling, _ = ruled((passing(5), passing(9)), (passing(5), passing(holdout_after)))
    assert ruling.verdict == verdict


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        (passing(5), "stall"),
        (passing(1), "worse"),
        ([PASS] * 7 + [CRASH] * 3, "worse"),
        ([PASS] * 6 + [OUTAGE] * 4, "unmeasured"),
    ],
)
def test_a_patch_that_does_not_win_on_train_ends_after_one_look(after, verdict):
    ruling, looks = ruled((passing(5), after))
    assert (ruling.verdict, ruling.holdout, looks) == (verdict, None, [("train", 1)])


def costing(amount, passes=10):
    return [Sample(sample.score, amount) for sample in passing(passes)]


def test_a_saving_is_kept_once_quality_is_shown_to_hold():
    sides = costing(1.0), costing(0.7)
    ruling, looks = ruled(sides, sides, goal="cost")
    assert ruling.verdict == "kept"
    assert group_sequential.gain(ruling.holdout.goal, "cost")[0] == pytest.approx(0.3)
    assert sum(look.runs for look in looks if look.split == "holdout") >= 4


def test_no_sign_of_a_loss_is_not_proof_that_quality_holds():
    sides = costing(1.0), costing(0.7)
    ruling, _ = ruled(sides, sides, goal="cost", margin=0.02)
    assert (ruling.verdict, ruling.finding) == ("stall", "unproven")


def test_a_saving_that_costs_quality_on_holdout_is_worse():
    ruling, _ = ruled((costing(1.0), costing(0.5)), (costing(1.0), costing(0.5, 7)), goal="cost")
    assert ruling.verdict == "worse"


@pytest.mark.parametrize("runs", [3, 4, 7, 8, 30])
def test_holdout_never_takes_more_runs_than_allowed(runs):
    swapped = [PASS, FAIL] * 2, [FAIL, PASS] * 2
    ruling, looks = ruled((passing(0), passing(9)), swapped, runs=runs, min_gain=0.01)
    assert ruling.verdict == "overfit"
    assert sum(look.runs for look in looks if look.split == "holdout") == runs


def test_noise_matches_the_spread_of_real_differences():
    chance = random.Random(1)

    def side(runs):
        return [[chance.choice((PASS, FAIL)) for _ in range(runs)] for _ in range(40)]

    # Two standard errors of a difference between means of 80 coin tosses.
    assert keep_rule.noise(side(20), Objective()).gain(80) == pytest.approx(
        2 * (0.5 / 80) ** 0.5, rel=0.05
    )


scores = st.lists(st.sampled_from([0, 0.2, 0.6, 1]), min_size=1, max_size=4)


@given(st.lists(st.tuples(scores, scores), min_size=1, max_size=8))
def test_an_interval_has_width_stays_in_range_and_mirrors(cases):
    before, after = ([[Sample(s, s) for s in case[side]] for case in cases] for side in (0, 1))
    shift, mirrored = (
        group_sequential.compare(*sides).goal for sides in ((before, after), (after, before))
    )
    interval = group_sequential.interval(shift, "quality")
    assert -1 <= interval.low <= interval.delta <= interval.high <= 1
    assert interval.low < interval.high
    assert shift.z == pytest.approx(-mirrored.z)
