"""A quick seeded cut of benchmarks/blame.py."""

import pytest

from benchmarks import blame


@pytest.mark.parametrize("harm", blame.HARMS)
@pytest.mark.parametrize("rates", [(1, 0), (0.9, 0.1)])
def test_the_right_hunks_of_eight_are_named(harm, rates):
    figures = blame.measure(blame.HARMS[harm], *rates, runs=150)
    assert figures.right >= 0.9
    assert figures.wrong <= 0.03


@pytest.mark.parametrize("harm", blame.HARMS)
def test_a_faint_drop_gets_no_hunk_rather_than_a_wrong_one(harm):
    assert blame.measure(blame.HARMS[harm], 0.75, 0.45, runs=150).wrong <= 0.03


def test_a_false_red_seldom_gets_a_hunk():
    assert blame.measure(blame.NOISE, 0.6, 0.6, runs=150).wrong <= 0.1


def test_each_further_halving_takes_a_few_sessions():
    small, large = (blame.measure(blame.HARMS["one hunk"], 0.95, 0.05, 100, n) for n in (8, 128))
    assert small.sessions <= 18
    assert (large.sessions - small.sessions) / 4 <= 4
