import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.stats import trigger_rates


def test_rates_have_wilson_intervals():
    rates = trigger_rates.rates(true_pos=8, false_pos=2, false_neg=0, true_neg=18)
    assert rates.precision == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    assert rates.recall == pytest.approx((1, 0.6756, 1), abs=1e-4)
    assert rates.f1.value == pytest.approx(2 * 0.8 / 1.8)
    assert rates.false_trigger_rate.value == 0.1


def test_a_rate_with_nothing_to_count_is_missing():
    rates = trigger_rates.rates(0, 0, 0, 5)
    assert (rates.precision, rates.recall, rates.f1) == (None, None, None)


@given(st.tuples(*[st.integers(0, 1000)] * 4))
def test_intervals_have_width_and_hold_their_rate(counts):
    for rate in filter(None, vars(trigger_rates.rates(*counts)).values()):
        assert 0 <= rate.low <= rate.value <= rate.high <= 1
        assert rate.low < rate.high
