import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilleval_action.core.settings import GateSettings
from skilleval_action.gate import power, sequential
from skilleval_action.gate.types import CaseShape, GateInput, SessionResult
from skilleval_action.stats import e_values

shares = st.floats(0, 1)
chances = st.sampled_from([0, 0.1, 0.5, 0.9, 1])
shapes = st.builds(
    lambda checks, added: CaseShape(*zip(*checks, strict=True), added),
    st.lists(st.tuples(st.sampled_from([0, 0.01, 1, 50]), st.booleans()), min_size=1, max_size=6),
    st.booleans(),
)
gate_settings = st.builds(
    GateSettings,
    false_red_rate=st.sampled_from([0.001, 0.05, 0.25]),
    margin=st.sampled_from([0, 0, 0.05, 0.9]),
    max_sessions=st.none() | st.integers(1, 60),
    min_pass_rate=st.none() | chances,
    min_lift=st.none() | st.sampled_from([-1, 0, 0.3, 1]),
    max_cost_growth=st.none() | chances,
    seed=st.integers(0, 9),
)


@settings(max_examples=150)
@given(
    question=st.sampled_from(["change", "change", "new", "lift"]),
    cases=st.lists(shapes, min_size=1, max_size=6),
    chosen=gate_settings,
    rates=st.fixed_dictionaries(dict.fromkeys(["head", "base", "none"], chances)),
    trouble=st.sampled_from([0, 0, 0.2, 0.9]),
    money=st.sampled_from([5, 20, math.inf, math.inf]),
)
def test_any_trial_ends_within_its_size_with_sound_numbers_and_replays(
    question, cases, chosen, rates, trouble, money
):
    def run():
        luck, count = random.Random(chosen.seed), itertools.count()

        def session(arm, case):
            faults = luck.random() < trouble
            if luck.random() < trouble:
                return SessionResult(None, faults=faults)
            met = tuple(luck.random() < rates[arm] for _ in cases[case].weights)
            return SessionResult(power.score(cases[case], met), met, faults, cost_usd=luck.random())

        def answer(batch):
            stopped = SessionResult(None, stopped=True)
            return [session(*ask) if next(count) < money else stopped for ask in batch.asks]

        cached = {
            arm: [[session(arm, i) for _ in range(luck.randrange(3))] for i in range(len(cases))]
            for arm in ("head" if question == "lift" else "base", "none")
        }
        trial = GateInput(question, cases, chosen, cached)
        return sequential.size(trial), power.play(sequential.decide(trial), answer)

    size, played = run()
    decision = played.decision
    assert run() == (size, played)
    assert size.first_look <= size.likely <= size.at_most
    assert played.sessions <= min(size.at_most, chosen.max_sessions or math.inf)
    assert (decision.verdict == "regressed") == bool(decision.causes)
    assert (decision.verdict == "unmeasured") == bool(decision.obstacle)
    assert question != "lift" or decision.verdict != "regressed"
    for interval in filter(None, (decision.change, decision.lift)):
        assert -1 <= interval.low <= interval.delta <= interval.high <= 1
        assert interval.low < interval.high


@given(st.lists(shares, min_size=2, max_size=6), st.integers(1, 5), st.floats(0, 200))
def test_a_bet_permutation_is_fair_when_the_arms_are_alike(values, split, tilt):
    split = min(split, len(values) - 1)
    blocks = [(order[:split], order[split:]) for order in itertools.permutations(values)]
    assert e_values.permutation(blocks, np.full((len(blocks), 1), tilt)).mean() == pytest.approx(1)


@given(st.lists(shares, min_size=4, max_size=4), shares, st.floats(0, 200))
def test_a_better_head_never_raises_the_payoff(values, gain, tilt):
    base, head = values[:2], values[2:]
    blocks = [(base, head), (base, [head[0] + gain, head[1]])]
    before, after = e_values.permutation(blocks, np.full((2, 1), tilt))
    assert after <= before + 1e-9


@given(shares, shares, st.floats(0, 0.9))
def test_a_bet_paired_gaps_is_fair_when_the_drop_is_the_margin(base, kept, fraction):
    head = base * kept
    outcomes = list(itertools.product((0, 1), repeat=2))
    blocks = [([b], [h]) for b, h in outcomes]
    weights = [(base if b else 1 - base) * (head if h else 1 - head) for b, h in outcomes]
    payoffs = e_values.paired_gaps(blocks, np.full((4, 1), fraction), base - head)
    assert weights @ payoffs[:, 0] == pytest.approx(1)


@given(st.lists(shares, min_size=2, max_size=5), st.floats(0, 0.97))
def test_a_stake_split_between_sets_of_cases_is_fair(beliefs, swing):
    payoffs = itertools.product((1 - swing, 1 + swing), repeat=2)
    logs = [e_values.subset_mixture(np.array(beliefs), [0, 1], np.array(pair)) for pair in payoffs]
    assert np.exp(logs).mean() == pytest.approx(1, abs=1e-5)


@given(st.lists(shares, min_size=1, max_size=4))
def test_a_bet_on_a_mean_of_zero_does_not_gain_from_cases_that_differ(rates):
    floor, expected = sum(rates) / len(rates), 0
    for met in itertools.product((0, 1), repeat=len(rates)):
        bets = e_values.MeanEProcess()
        bets.add([floor - score for score in met])
        chance = math.prod(r if m else 1 - r for r, m in zip(rates, met, strict=True))
        expected += chance * math.exp(bets.log_evidence)
    assert expected <= 1 + 1e-6
