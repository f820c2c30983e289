"""How often a probed rule is red, on a small run of the benchmark."""

import pytest

from benchmarks import probes


@pytest.mark.parametrize("scenario", probes.HARMLESS, ids=lambda scenario: scenario.name)
def test_harmless_change_stays_within_the_false_red_limit(scenario):
    assert probes.measure(scenario, 60 if scenario.cases else 300)[0] <= probes.LIMIT


@pytest.mark.parametrize("cases", [0, 4])
def test_rule_that_stops_being_followed_is_red_nine_times_in_ten(cases):
    scenario = probes.Scenario("lost", [(0.9, 0.1), (0.9, 0.9)], cases=cases)
    assert probes.measure(scenario, 200)[0] >= 0.9
