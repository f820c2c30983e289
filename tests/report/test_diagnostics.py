import pytest

from skilleval_action.report import diagnostics, rows
from tests.report.samples import BROKE, FINE, OUTAGE, changed, measured, report


def found(skill):
    (row,) = rows.of(report(skill))
    return {each.title: each for each in diagnostics.of(row)}


@pytest.mark.parametrize(
    ("title", "places"),
    [
        ("Always fails", (("9", None),)),
        ("Flaky", (("2", 1),)),
        ("Passes without the skill", (("2", 2), ("5", 2), ("7", 2))),
    ],
)
def test_weak_cases_and_checks_are_named(title, places):
    assert found(BROKE)[title].places == places


def test_one_session_is_no_evidence_of_always_failing():
    assert found(measured("s", "new", {("1", ""): {"head": ["000"]}})) == {}


def test_spread_is_the_pooled_standard_deviation_within_cases():
    cases = {(str(n), ""): {"head": ["111", "000"]} for n in range(4)}
    line = str(found(measured("s", "new", cases))["Run-to-run spread"].line)
    assert "about 71 points" in line
    assert "about 35 points" in line


def test_no_headroom_says_what_to_aim_at_instead():
    assert "cost, latency or length" in str(found(FINE)["No headroom"].line)
    assert "No headroom" not in found(BROKE)


def test_lift_is_set_against_its_tokens():
    assert "+36 points of lift for 2,000 more tokens" in str(
        found(BROKE)["Lift for its tokens"].line
    )


def test_wrong_routing_points_to_the_description():
    (only,) = found(changed(BROKE, split="triggers")).values()
    assert str(only.line).startswith("3 of 4 queries went the wrong way")
    assert "description" in str(only.line)


def test_nothing_is_made_up_for_a_skill_that_was_not_measured():
    assert found(OUTAGE) == {}
