import pytest

from skilleval_action.core.errors import Exit
from skilleval_action.report import markdown, merging, terminal
from skilleval_action.report.schema import CaseArm
from tests.report.samples import (
    BROKE,
    CHECKS,
    FINE,
    INTENDED,
    OUTAGE,
    PROBLEMS,
    REWRITTEN,
    bare,
    changed,
    report,
)

BAD_FILES = bare("lint", "unmeasured", problems=PROBLEMS)


def comment(*skills, **fields):
    return markdown.render(report(*skills, **fields))


def test_an_edit_that_leaves_the_failing_check_is_not_an_intended_change():
    failing = {"head": CaseArm(scores=(0.6,), check_rates=(0, 1, 1))}
    edited = changed(REWRITTEN, checks=(*CHECKS[:2], "Is polite"), arms=failing)
    text = comment(changed(BROKE, cases=(*BROKE.cases, edited)))
    assert "got worse: action needed" in text
    assert "rewrites" not in text


def test_a_break_beside_an_intended_change_is_still_worse():
    breaks = (*BROKE.breaks, changed(BROKE.breaks[0], case="5"))
    text = comment(changed(INTENDED, breaks=breaks))
    assert "got worse: action needed" in text
    assert "rewrites some of the checks that now fail" in text


def test_removing_the_case_that_fails_is_an_intended_change():
    cases = tuple(changed(c, origin="removed") if c.id == "7" else c for c in BROKE.cases)
    text = comment(changed(BROKE, cases=cases))
    assert text.startswith("### ❌ The expected behaviour of `sql-review` changed")
    assert "removes the checks that now fail. Case **7** is removed." in text


def test_a_drop_of_the_suite_can_be_intended():
    text = comment(changed(INTENDED, causes=("suite",), breaks=(), regressed_cases=()))
    assert "rewrites the checks that now fail" in text


@pytest.mark.parametrize("row", [BROKE, OUTAGE, BAD_FILES])
def test_an_advisory_skill_never_blocks(row):
    made = report(changed(row, advisory=True))
    assert (made.verdict, made.exit_status) == ("pass", Exit.PASS)
    text = markdown.render(made)
    assert text.splitlines()[0].endswith("advisory, so this does not block")
    assert "/eval accept" not in text


def test_an_advisory_skill_does_not_take_the_heading_or_exit_status_from_one_that_blocks():
    made = report(changed(BROKE, advisory=True), changed(BAD_FILES, advisory=True), OUTAGE)
    assert made.exit_status == Exit.UNMEASURED
    assert markdown.render(made).startswith("### ⚠️ Could not measure `deploy`: action needed")


def test_a_green_check_gives_no_advice(capsys):
    warned = changed(FINE, problems=(PROBLEMS[1], changed(PROBLEMS[1], message="Too long.")))
    text = comment(warned)
    assert "No headroom" not in text
    assert "Too long." in text.partition("<details>")[2]
    terminal.show(report(warned))
    printed = capsys.readouterr().out
    assert "2 warnings about the files" in printed
    assert "Too long." not in printed
    assert "No headroom" in comment(warned, command="run")


@pytest.mark.parametrize(
    ("drop", "said"),
    [
        (0.141, "rules out a drop of 15 points or more"),
        (0.14, "rules out a drop of 14 points or more"),
        (None, "too small to rule out a drop"),
    ],
)
def test_a_green_says_once_what_it_rules_out_and_never_rounds_that_down(drop, said):
    assert comment(changed(FINE, detectable_drop=drop)).count(said) == 1


def test_a_partly_known_cost_is_a_lower_bound():
    partly = report(changed(FINE, cost_usd=None, known_cost_usd=1.5), known_cost_usd=1.5)
    text = markdown.render(merging.merge([partly, report(BROKE)]))
    assert "| at least $1.50 |" in text
    assert "total cost at least $2.58" in text


OPENING = "".join(f"Step {n} of the review is the same in both answers.\n" for n in range(60))


@pytest.mark.parametrize("ending", ["All is well.", ""])
def test_quoted_answers_show_the_part_that_differs(ending):
    answers = {
        "base": f"{OPENING}Add an index on customer_id.\n{OPENING}",
        "head": OPENING + ending,
    }
    sessions = tuple(changed(s, answer=answers.get(s.arm, "")) for s in BROKE.sessions)
    text = comment(changed(BROKE, sessions=sessions))
    before, after = text.split("**Before**")[1].split("**After**")
    assert "Step 59 of the review is the same in both answers.\nAdd an index" in before
    assert f"Step 59 of the review is the same in both answers.\n{ending}" in after
