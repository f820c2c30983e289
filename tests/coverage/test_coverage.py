"""`skilleval coverage`, with a `command` writer that gives a prepared reply."""

import json

import pytest

from tests.support.project import SETTINGS, case, suite
from tests.support.repo import skill_md, skilleval

WRITER = """\
cat >> "$STAGE/requests"
echo '{"cost_usd": 0.01}' > "$SKILLEVAL_USAGE_FILE"
cat "$STAGE/reply"
"""
PROBES = '[probes]\ncommand = ["sh", "writer.sh"]\nenv = ["STAGE"]\n'
BODY = """\
# Demo
## Alpha
knows alpha.

```
# not a heading
```
## Again
Be sure to give an answer.
## Style
Write short sentences.
## End
version 1"""
RULES = [
    {"rule": "Answers about alpha", "quotation": "knows alpha", "case": "alpha"},
    {"rule": "Is brief", "quotation": "write *short* sentences", "case": None},
    {"rule": "Gives an answer", "quotation": "Be sure to give an answer.", "case": "alpha"},
    {"rule": "Answers about beta", "quotation": "Dates are ISO", "case": "secret"},
]


@pytest.fixture
def project(project):
    files = {"writer.sh": WRITER, "skilleval.toml": SETTINGS + PROBES}
    files["skills/demo/SKILL.md"] = skill_md("demo", BODY)
    files["skills/demo/dates.md"] = "# Dates\n\nDates are ISO.\n"
    project.on_main(files | suite(case("alpha"), case("secret", split="holdout")))
    project.set(reply=json.dumps({"rules": RULES}))
    return project


def coverage(project, *options):
    return skilleval("coverage", "demo", "--cache", project.cache, *options)


def requests(project):
    log = project.stage / "requests"
    return log.read_text() if log.exists() else ""


def test_each_rule_has_its_line_and_its_dev_case_or_none(project):
    result = coverage(project)

    assert result.exit_code == 0
    assert result.stdout.startswith(
        "Tested\n"
        "  SKILL.md:7   Answers about alpha (case alpha)\n"
        "  SKILL.md:13  Gives an answer (case alpha)\n\n"
        "No case, most important first\n"
        "  SKILL.md:15  Is brief\n"
        "  dates.md:3   Answers about beta\n\n"
        "demo: dev cases test 2 of 4 rules (50%). This is a model's reading"
    )
    assert "answer about" in requests(project)
    assert "secret" not in requests(project)
    assert project.served() == []


def test_a_reading_is_paid_for_once_and_again_when_the_suite_changes(project):
    first = json.loads(coverage(project, "--json").stdout)
    again = json.loads(coverage(project, "--json").stdout)
    project.repo.write(suite(case("alpha"), case("beta")))
    changed = json.loads(coverage(project, "--json").stdout)

    assert [found["cost_usd"] for found in (first, again, changed)] == [0.01, 0, 0.01]
    assert (again["rules"], again["share"]) == (first["rules"], 0.5)


def test_false_and_malformed_rules_are_left_out_and_the_rest_stay_text(project):
    loud = {"rule": "\x1b[2J\n::error::x", "quotation": "knows alpha", "case": 7}
    bad = [{"rule": "Sings", "quotation": "Always sing"}, {"rule": "x" * 999}, "text", None]
    project.set(reply=json.dumps({"rules": [loud, *bad]}))
    shown = coverage(project).stdout
    assert "test 0 of 1 rule " in shown
    assert "Left out: 4 rules" in shown
    assert "\x1b" not in shown
    assert "\n::" not in shown


@pytest.mark.parametrize("reply", ["Sorry.", '{"rules": []}', '{"rules": 1}'])
def test_a_reply_with_no_rules_gives_no_share_and_is_not_stored(project, reply):
    project.set(reply=reply)
    result = coverage(project)
    assert (result.exit_code, result.stdout) == (3, "")
    project.set(reply=json.dumps({"rules": RULES}))
    assert coverage(project).exit_code == 0


def test_prove_tells_guarded_text_from_text_that_earns_nothing_and_a_rerun_is_free(project):
    first = json.loads(coverage(project, "--prove", "--json").stdout)
    served = project.served()
    again = coverage(project, "--prove")

    assert [(s["heading"], s["line"], s["end_line"], s["finding"]) for s in first["sections"]] == [
        ("Alpha", 6, 11, "guarded"),
        ("Again", 12, 13, "not_needed"),
        ("Style", 14, 15, "unguarded"),
        ("End", 16, 17, "unguarded"),
        ("", 1, 3, "unguarded"),
    ]
    assert len([line for line in served if line.endswith(" alpha")]) == 2 + 5 * 2 + 6
    assert not any("secret" in line for line in served)
    assert "SKILL.md:6-11  Alpha (about " in again.stdout
    assert (again.exit_code, project.served()) == (0, [])


def test_prove_calls_nothing_needless_when_the_cases_fail_anyway(project):
    project.set(stumped=1)
    sections = json.loads(coverage(project, "--prove", "--json").stdout)["sections"]
    assert {section["finding"] for section in sections} == {"unclear"}


def test_prove_says_what_the_cap_left_unmeasured(project):
    project.set(cost=0.01)
    result = coverage(project, "--prove", "--json", "--max-cost", 0.145)
    found = json.loads(result.stdout)
    assert (result.exit_code, found["sections"][0]["finding"]) == (3, "unmeasured")
    assert found["cost_usd"] <= 0.145


def test_a_dry_run_spends_nothing(project):
    shown = coverage(project, "--prove", "--dry-run").stdout
    assert "1 request" in shown
    assert "each of 5 sections: 12 sessions" in shown
    assert (requests(project), project.served()) == ("", [])


@pytest.mark.parametrize(
    ("files", "cause"),
    [({"skilleval.toml": SETTINGS}, "[probes]"), (suite(case("a", split="holdout")), "dev cases")],
)
def test_what_is_missing_is_named(project, files, cause):
    project.repo.write(files)
    result = coverage(project, "--prove")
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_prove_calls_no_section_needless_whose_own_case_fails_anyway(project):
    project.repo.write(suite(case("alpha"), case("omega")))
    project.set(reply=json.dumps({"rules": [RULES[0], RULES[2] | {"case": "omega"}]}))
    sections = json.loads(coverage(project, "--prove", "--json").stdout)["sections"]
    assert [section["finding"] for section in sections[:2]] == ["guarded", "unclear"]
