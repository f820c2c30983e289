"""The targets of the keep-or-revert rule, on the suites of benchmarks/hillclimb.py."""

import pytest

from benchmarks import hillclimb
from skilleval_action.hillclimb.keep_rule import Objective

pytestmark = pytest.mark.slow

BOTH_SPLITS_THREE_TIMES = 3 * hillclimb.CASES


def simulated(name, checks=5):
    return hillclimb.means(hillclimb.QUALITY[name], checks, Objective(), patches=1500, seed=11)


@pytest.mark.parametrize("checks", [5, 1])
@pytest.mark.parametrize("name", ["useless", "overfit"])
def test_a_useless_or_overfit_patch_is_kept_at_most_one_time_in_twenty(name, checks):
    assert simulated(name, checks)["kept"] <= 0.05


@pytest.mark.parametrize("name", ["10 points, everywhere", "10 points, in a few checks"])
def test_a_gain_of_ten_points_is_kept_four_times_in_five(name):
    found = simulated(name)
    assert found["kept"] - found["too_noisy"] >= 0.8
    assert found["covered"] >= 0.93


def test_a_useless_patch_costs_at_most_half_of_fixed_repeats():
    assert simulated("useless")["sessions"] <= BOTH_SPLITS_THREE_TIMES / 2
