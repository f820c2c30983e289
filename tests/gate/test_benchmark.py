"""A quick seeded cut of benchmarks/gate.py. Its bounds allow for the small samples."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import gate, gate_replay, gate_scenarios
from skilleval_action.core.settings import GateSettings
from skilleval_action.gate import power, sequential


def over_suites(scenario, cached):
    cells = [gate.measure(replace(s, cached=cached), scenario, 12) for s in gate.SUITES]
    return gate.Figures(*np.mean(cells, axis=0))


@pytest.mark.parametrize(("cached", "sessions"), [(3, 1.9), (0, 2.9)])
def test_harmless_changes_are_cheap_and_green(cached, sessions):
    figures = over_suites("same", cached)
    assert figures.red + figures.improved <= 0.03
    assert figures.sessions <= sessions
    assert figures.covered >= 0.93


@pytest.mark.parametrize(
    ("scenario", "least", "most"),
    [("drift", 0, 0.05), ("all-10", 0.45, 1), ("stale-20", 0.55, 1), ("one-case", 0.88, 1)],
)
def test_drops_are_caught_and_drift_is_not(scenario, least, most):
    figures = over_suites(scenario, 3)
    assert least <= figures.red <= most
    assert figures.sessions <= 7
    assert figures.covered >= 0.9


@pytest.mark.parametrize(
    "strain", ["bad spells", "checks fail together", "25% of head invalid", "10% of both time out"]
)
def test_strain_does_not_make_a_harmless_change_red(strain):
    assert gate.measure(gate.STRAINS[strain], "same", 40).red <= 0.05


def test_a_broken_case_is_still_found_after_the_model_has_drifted():
    reds = []
    for seed in range(30):
        pull = gate_scenarios.draw(
            np.random.default_rng(seed), gate_scenarios.Conditions(30), "one-case"
        )
        pull.rates.update(base=pull.rates["base"] * 0.8, head=pull.rates["head"] * 0.8)
        decision = power.play(sequential.decide(pull.trial()), pull.answer).decision
        reds.append(pull.broken in [case.case for case in decision.broken])
    assert np.mean(reds) >= 0.5


def test_ten_harmless_skills_share_one_limit():
    assert gate.any_red(gate_scenarios.Conditions(cases=4), ["drift"] * 10, 20) <= 0.05


def test_the_limit_holds_when_a_false_cache_sends_every_trial_on_to_look_closer():
    reds = []
    for seed in range(120):
        pull = gate_scenarios.draw(
            np.random.default_rng(seed), gate_scenarios.Conditions(4, 1), "same"
        )
        half = np.full((4, 1), 0.5)
        pull.rates.update(cache=half * 2, base=half, head=half)
        gate_ = sequential.decide(pull.trial(settings=GateSettings(false_red_rate=0.25)))
        reds.append(power.play(gate_, pull.answer).decision.verdict == "regressed")
    assert 0 < np.mean(reds) <= 0.25


@pytest.mark.parametrize("together", [0, 1])
def test_the_drop_that_a_green_rules_out_is_caught(together):
    drop, red = gate.ruled_out(gate_scenarios.Conditions(together=together), 30)
    assert drop < 0.2
    assert red >= 0.75


def test_a_sample_of_a_large_suite_catches_a_drop_of_everything():
    figures = gate.measure(gate_scenarios.Conditions(80, cached=0, first=10), "all-20", 20)
    assert min(figures.red, figures.covered) >= 0.9


def test_a_skill_that_is_ignored_now_and_then_is_caught():
    case = {"skill": ["11111110", "11111101", "11111111"], "none": ["11000010", "11100100"]}
    pulls = (
        gate_replay.draw(np.random.default_rng(seed), [case] * 10, 10, "ignored-30")
        for seed in range(20)
    )
    red, covered, *_ = np.mean([gate_replay.measure(pull, 3) for pull in pulls], axis=0)
    assert min(red, covered) >= 0.9
