import json
from xml.etree import ElementTree

import pytest

from skilleval_action.report import annotations, junit, markdown, terminal
from skilleval_action.report.schema import Report
from tests.report.samples import (
    ACCEPTANCE,
    BLAMED,
    BROKE,
    FINE,
    LOST,
    PROBED,
    RULES,
    SKIPPED,
    STATES,
    changed,
    report,
)


def comment(*skills):
    return (
        markdown.render(report(*skills))
        .replace("\u00a0", " ")
        .replace("&nbsp;", " ")
        .replace("&ensp;", "")
    )


def test_rules_lead_the_comment_with_what_wants_a_look_first():
    assert comment(PROBED).splitlines()[4:8] == [
        "| Warns about auto-commit (deleted SKILL.md:77) "
        "| 2/2 → 0/2 ⚠️ **no longer done**: meant? |",
        "| Skips questions already answered (SKILL.md:39) | 0/2 → 0/2 ⚠️ **not followed** |",
        "| Confirms the plan before writing files (SKILL.md:41) | 0/2 → 2/2 now followed |",
        "| Closes the consumer on shutdown (SKILL.md:12) | 2/2 still followed |",
    ]


def test_the_terminal_shows_the_same(capsys):
    terminal.show(report(PROBED))
    printed = capsys.readouterr().out
    assert (
        "! Warns about auto-commit (deleted SKILL.md:77): 2/2 → 0/2, no longer done: meant?"
    ) in printed
    assert "model-written" in printed
    assert "`skilleval new skills/kafka-client --keep` keeps 1 probe in the suite." in printed
    assert "No probe tested references/tls.md:8–12." in printed


@pytest.mark.parametrize(
    ("outcome", "heading"),
    [
        ("gained", "1 behaviour changed in `kafka-client`: no action needed"),
        ("no_effect", "Probes found no change in what `kafka-client` does: no action needed"),
        ("unclear", "The probes of `kafka-client` gave no clear result: no action needed"),
    ],
)
def test_a_skill_with_probes_and_no_evals_has_a_result(outcome, heading):
    text = comment(changed(PROBED, why=SKIPPED.why, rules=(changed(RULES[0], outcome=outcome),)))
    assert text.splitlines()[0].endswith(heading)
    assert "skipped" not in text.lower()
    assert "total cost $0.60" in text


def test_missing_probes_are_said_to_be_missing():
    text = comment(changed(SKIPPED, probes_note="The writer failed", cost_usd=0.05))
    assert "The writer failed." in text
    assert "total cost $0.05" in text


def test_a_probes_answers_are_folded_and_show_its_outcome():
    folded = comment(changed(PROBED, rules=RULES[:1])).partition("<details>")[2]
    before, after = folded.split("**Before**")[1].split("**After**")
    assert "✗ Missed" in before
    assert "✓ Met" in after


def test_probes_are_folded_as_cases_whole_or_not_at_all():
    prompt = "Say <!-- this --> to @me ##[now]"
    folded = comment(changed(PROBED, rules=(changed(RULES[0], prompt=prompt),)))
    (case,) = json.loads(folded.split("```json")[1].split("```")[0])["evals"]
    assert case["prompt"] == prompt
    large = comment(changed(PROBED, rules=(changed(RULES[0], files={"a": "x" * 70_000}),)))
    assert "```json" not in large
    assert "`skilleval new skills/kafka-client --keep --report DIR`" in large
    assert "Answers before and after" in large


def test_a_rule_whose_case_broke_is_told_once():
    rule = changed(LOST.rules[1], case="7")
    text = comment(changed(BLAMED, causes=("case", "rule_lost"), rules=(rule,)))
    assert "no longer followed**" in text
    assert "still asks for" not in text
    assert text.count("**Prompt**") == 1


def test_a_blamed_deletion_is_told_as_one():
    (hunk,) = BLAMED.blame
    deleted = changed(hunk, side="base", line=7, end_line=None)
    assert "Restoring the deleted **SKILL.md:7** brings" in comment(
        changed(BLAMED, blame=(deleted,))
    )
    assert "Undoing **SKILL.md:41–43** and the deletion of **SKILL.md:7** brings" in comment(
        changed(BLAMED, blame=(hunk, deleted))
    )


def test_blame_that_explains_only_a_part_says_so():
    text = comment(changed(BLAMED, blame_note="That does not mend it all"))
    assert "(3 of 3 sessions). That does not mend it all." in text


def test_rules_from_a_record_need_no_sessions():
    rules = tuple(changed(rule, sessions=(), prompt="", claims=()) for rule in LOST.rules)
    text = comment(changed(LOST, rules=rules))
    assert "no longer followed" in text
    assert "Answers before and after" not in text


def test_the_rules_of_many_skills_fit_and_the_lost_one_stays_open():
    rows = [changed(PROBED, name=f"s{n}", path=f"s{n}") for n in range(300)]
    text = comment(*rows, LOST)
    assert len(text.encode()) <= 60_000
    assert "(`kafka-client`, SKILL.md:12) | 4/4 → 0/4" in text.partition("<details>")[0]


def test_no_blame_is_said_and_not_guessed():
    text = comment(changed(BROKE, blame_note="Undoing parts of the edit did not mend it"))
    assert "customer_id”. Undoing parts of the edit did not mend it." in text


def test_every_broken_case_is_named_in_the_suites_order():
    ids = [str(number) for number in range(1, 15)]
    cases = tuple(changed(BROKE.cases[2], id=each) for each in ids)
    breaks = tuple(changed(BROKE.breaks[0], case=each, after=0.5 / int(each)) for each in ids)
    text = comment(changed(BROKE, cases=cases, breaks=breaks))
    assert f"Cases **{'**, **'.join(ids[:-1])}** and **14** fell" in text


def listed(*skills):
    return [(a.level, a.lines.line, a.title) for a in annotations.of(report(*skills))]


def test_annotations_are_errors_only_for_what_blocks():
    assert listed(PROBED, FINE, LOST) == [
        ("error", 41, "This change made the skill worse"),
        ("error", 12, "Rule no longer followed"),
        ("warning", 77, "No longer done: is that meant?"),
        ("warning", 39, "Rule not followed"),
    ]
    for excused in (changed(LOST, advisory=True), changed(LOST, accepted=ACCEPTANCE)):
        assert {level for level, _, _ in listed(excused)} == {"warning"}
    (blamed,) = annotations.of(report(BLAMED))
    assert blamed.message == "Undoing SKILL.md:41–43 mends case 7 in sql-review."


def test_a_dropped_rule_is_an_error_where_that_blocks():
    row = changed(PROBED, verdict="regressed", causes=("rule_dropped",))
    assert [level for level, _, _ in listed(row)] == ["error", "warning"]
    assert "The edit removes “Warns about auto-commit”" in comment(row)


@pytest.mark.parametrize(
    ("state", "failed"),
    [
        ("lost", ["verdict", "rule Closes the consumer on shutdown (SKILL.md:12)"]),
        ("probes_only", []),
        ("advisory", []),
    ],
)
def test_junit_fails_only_for_what_blocks(state, failed):
    root = ElementTree.fromstring(junit.render(STATES[state]))
    assert [test.get("name") for test in root.findall(".//testcase[failure]")] == failed


def test_rules_and_blame_survive_being_saved():
    made = report(LOST)
    assert markdown.render(Report.model_validate_json(made.model_dump_json())) == markdown.render(
        made
    )
