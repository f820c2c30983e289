from dataclasses import replace

import pytest

from skilleval_action.gate import power
from skilleval_action.gate.types import CaseShape, GateInput
from tests.support.trials import BAD, GOOD, trial


def test_a_suite_can_be_too_small_to_show_anything():
    assert power.too_small(GateInput("change", [CaseShape((1,), (False,))] * 3))
    assert not power.too_small(trial(4))
    assert not power.too_small(trial(4, "new"))


@pytest.mark.parametrize("hopeless", [trial(cached={"base": BAD}), trial(max_sessions=10)])
def test_nothing_is_detectable_without_passes_to_lose_or_sessions_to_confirm(hopeless):
    assert power.detectable_drop(hopeless) is None


def test_noise_and_a_margin_raise_the_detectable_drop():
    steady = trial(cached={"base": GOOD})
    noisy = replace(steady, cached={"base": [[GOOD, BAD, GOOD]] * 4})
    tolerant = trial(cached={"base": GOOD}, margin=0.1)
    assert power.detectable_drop(steady) < power.detectable_drop(noisy)
    assert power.detectable_drop(steady) + 0.1 <= power.detectable_drop(tolerant)


def test_more_checks_buy_power_without_sessions_and_more_cases_with_them():
    now, more_checks, more_cases, *_ = power.options(trial())
    assert (more_checks.checks, more_checks.sessions) == (8, now.sessions)
    assert (more_cases.cases, more_cases.sessions) == (8, 2 * now.sessions)
    assert max(more_checks.detectable_drop, more_cases.detectable_drop) < now.detectable_drop


def test_simulating_the_gate_bears_out_the_formula():
    known = trial(6, cached={"base": GOOD})
    drop = power.detectable_drop(known)
    harmless, suite, case = power.simulate(known, [drop], pulls=60)
    assert (harmless.drop, suite.drop) == pytest.approx((0, drop))
    assert harmless.red <= 0.05
    assert suite.red >= 0.65
    assert case.red >= 0.95
    assert harmless.sessions < suite.sessions


def test_a_simulated_drop_has_its_size_with_hard_checks_too():
    hard = GateInput("change", [CaseShape((1, 2, 3), (True, True, False))] * 10)
    assert power.simulate(hard, [0.1], pulls=3)[1].drop == pytest.approx(0.1)
