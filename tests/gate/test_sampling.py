"""A suite that starts with some of its cases."""

from dataclasses import replace

import pytest

from skilleval_action.gate import sequential
from skilleval_action.gate.types import Drops
from tests.support.trials import BAD, CRASH, GOOD, HALF, decide, missing, only, play, trial

FIRST = tuple(range(30, 40))
warm_and_cold = pytest.mark.parametrize("cached", [{"base": GOOD}, {}], ids=["warm", "cold"])


def sampled(**options):
    return replace(trial(80, **options), first=FIRST, lift_cases=3)


def test_a_harmless_change_runs_the_first_cases_and_a_few_for_the_lift():
    played, size = play(sampled()), sequential.size(sampled())
    assert (played.decision.verdict, played.decision.cases_run) == ("no_drop", FIRST)
    assert (played.sessions, size.first_look, size.lift) == (23, 20, 3)
    assert size.likely < 32


def test_stored_cases_count_towards_the_lift():
    assert play(sampled(cached={"base": GOOD, "none": HALF})).sessions == 10


def test_a_sampled_green_claims_less_than_the_same_sessions_of_a_whole_suite():
    sample, whole = decide(sampled()), decide(trial(10))
    assert sample.change.low < whole.change.low
    assert sample.lift.low < whole.lift.low
    assert sample.detectable_drop > whole.detectable_drop


def test_added_cases_and_earlier_drops_always_run():
    inputs = replace(sampled(added=1), earlier_drops=Drops(cases={70: 0.5}))
    assert decide(inputs).cases_run == (*FIRST, 70, 80)


@warm_and_cold
def test_the_look_widens_for_as_long_as_it_finds_broken_cases(cached):
    decision = decide(sampled(cached=cached), head=only(BAD, 33, 4, 25))
    assert {broken.case for broken in decision.broken} == {33, 4, 25}
    assert len(decision.cases_run) == 80
    assert len(decide(sampled(cached=cached), head=only(BAD, 33)).cases_run) == 20


@warm_and_cold
def test_a_drop_of_everything_does_not_take_the_whole_suite(cached):
    decision = decide(sampled(cached=cached), head=HALF)
    assert ("suite" in decision.causes, len(decision.cases_run)) == (True, 20)


def test_a_floor_is_judged_on_the_whole_suite():
    hard_first = only(HALF, *FIRST)
    assert decide(sampled(min_pass_rate=0.8), head=hard_first, base=hard_first).causes == ()
    assert decide(sampled(min_pass_rate=0.8), head=HALF, base=HALF).causes == ("min_pass_rate",)
    assert decide(sampled(min_lift=0.7)).causes == ("min_lift",)


def test_first_cases_that_no_arm_can_do_are_made_up_for():
    crashing = only(CRASH, *FIRST[:7])
    decision = decide(sampled(), head=crashing, base=crashing)
    assert (decision.verdict, decision.failing) == ("no_drop", FIRST[:7])


@warm_and_cold
@pytest.mark.parametrize("other", [missing(0), HALF, BAD])
def test_a_red_names_every_case_that_broke(cached, other):
    results = {2: BAD, 7: other}
    decision = decide(trial(10, cached=cached), head=lambda case: results.get(case, GOOD))
    assert ({broken.case for broken in decision.broken}, decision.suspected) == ({2, 7}, ())


def test_what_fell_but_could_not_be_confirmed_is_listed():
    decision = decide(trial(10, max_sessions=24), head=only(BAD, 2))
    (fell,) = decision.suspected
    assert (decision.broken, fell.case, fell.before, fell.after) == ((), 2, 1, 0)


@pytest.mark.parametrize("head", [GOOD, only(BAD, 33)])
def test_the_first_batch_announces_the_lift(head):
    first, *_, last = play(sampled(), head=head).batches
    assert first.later == last.asks == [("none", case) for case in FIRST[:3]]
