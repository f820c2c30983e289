import pytest

from skilleval_action.core.errors import InputError
from skilleval_action.report import merging
from tests.report.samples import BROKE, FINE, OUTAGE, changed, report


def test_rows_and_spending_add_up():
    merged = merging.merge(
        [report(FINE, notes=("a",), seconds=10), report(BROKE, notes=("a", "b"), seconds=30)]
    )
    assert [skill.name for skill in merged.skills] == ["changelog", "sql-review"]
    assert (merged.sessions.run, merged.sessions.cached, merged.sessions.invalid) == (37, 8, 1)
    assert (merged.cost_usd, merged.seconds, merged.notes) == (pytest.approx(1.48), 30, ("a", "b"))


@pytest.mark.parametrize(
    ("parts", "verdict"),
    [
        ([report(FINE), report()], "pass"),
        ([report(FINE), report(OUTAGE)], "error"),
        ([report(FINE), report(verdict="error")], "error"),
        ([report(OUTAGE), report(BROKE)], "fail"),
    ],
)
def test_the_worst_verdict_stands(parts, verdict):
    assert merging.merge(parts).verdict == verdict


def test_one_unknown_cost_makes_the_total_unknown():
    assert merging.merge([report(BROKE), report(changed(FINE, cost_usd=None))]).cost_usd is None


@pytest.mark.parametrize("parts", [[], [report(FINE), report(BROKE, head="f" * 40)]])
def test_reports_that_are_not_of_one_run_are_refused(parts):
    with pytest.raises(InputError):
        merging.merge(parts)
