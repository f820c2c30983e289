"""`new --keep`, on reports that are written by hand, as a stranger's could be."""

import json

import pytest

from skilleval_action.report import escaping, output_folder, probe_cases

AWKWARD = "Fix <!-- this -->, ##[error] and \u202e in " + "`" * 12 + " für mich."


def rule(outcome="gained", prompt="Who does what?", **more):
    place = {"file": "skills/notes/SKILL.md", "line": 5, "asked_by": "head"}
    probe = {"prompt": prompt, "claims": ["Names an owner"]}
    return {**place, "rule": "Names owners", "outcome": outcome, **probe, **more}


def write_report(notes, *rules, folder="skilleval-report", path="skills/notes"):
    row = {"name": "notes", "path": path, "verdict": "no_drop", "rules": rules}
    report = {"version": 1, "verdict": "pass", "skills": [row]}
    notes.repo.write({f"{folder}/report.json": report})
    return notes.repo.root / folder


def test_telling_probes_start_a_suite_as_tagged_dev_cases_and_only_once(notes):
    files = {"docs/call.txt": "Bo will call."}
    write_report(
        notes,
        rule(files=files),
        rule(files=files, claims=["Gives a date"]),
        rule("lost", "Sum it up."),
        rule(case="3", prompt=""),
        *(rule(outcome, outcome) for outcome in ("no_effect", "dropped", "unclear", "kept")),
    )

    assert "Added 2 cases" in notes.new("--keep").stdout

    first, second = notes.suite.cases
    assert [check.text for check in first.rubric.checks] == ["Names an owner", "Gives a date"]
    assert first.task.fixtures["docs/call.txt"].text == "Bo will call."
    assert (second.task.prompt, second.name) == ("Sum it up.", "Names owners")
    assert (second.tags, second.split_stated) == (("probe", "model-written"), True)
    before = notes.snapshot()
    again = notes.new("--keep")
    assert (again.exit_code, notes.snapshot()) == (0, before)
    assert "2 already in the suite" in again.stdout


def test_a_downloaded_report_adds_to_a_suite_that_is_split(notes):
    notes.write_cases([1, 2])
    notes.write({"split.json": {"train": [1], "test": [2]}})
    folder = write_report(notes, rule(), folder="download")
    before = notes.snapshot()
    assert "Would add 1 case" in notes.new("--report", folder, "--dry-run").stdout
    assert notes.snapshot() == before

    notes.new("--keep", "--report", folder / "report.json")

    assert list(notes.splits.values()) == ["dev", "holdout", "dev"]


def test_pasting_the_comments_text_gives_the_same_cases(notes):
    [row] = output_folder.read(write_report(notes, rule(prompt=AWKWARD))).skills
    notes.new("--keep")
    pasted = escaping.fence(probe_cases.as_text(row)).split("\n")[1:-1]
    assert json.loads("\n".join(pasted)) == notes.json()
    assert notes.suite.cases[0].task.prompt == AWKWARD


@pytest.mark.parametrize("path", ["../out", "/etc/x", ".git/hooks/x", ".claude/settings.json"])
def test_a_file_that_a_probe_could_not_have_had_is_not_kept(notes, path):
    write_report(notes, rule(files={path: "x"}), rule(prompt="Fine."))
    assert "1 too large, or with a path" in notes.new("--keep").stdout
    assert [case.task.prompt for case in notes.suite.cases] == ["Fine."]


def test_a_report_adds_claims_only_and_no_secret_or_file_of_the_repository(notes, token):
    notes.write_cases([1])
    write_report(
        notes,
        rule(claims=["command_passes:make"], setup=["make"]),
        rule(prompt="Read it.", claims=["SKILL.md"]),
        rule(prompt=f"Use {token}"),
        rule(prompt="x" * 10_000),
    )
    notes.new("--keep")
    _, kept = notes.suite.cases
    assert [(c.type, c.text) for c in kept.rubric.checks] == [("claim", "command_passes:make")]
    assert not kept.task.setup_commands


def test_with_nothing_to_keep_it_says_why_and_starts_no_suite(notes):
    assert "no report there" in notes.new("--keep").stderr
    write_report(notes, rule(), path="skills/other")
    assert "no probes of skills/notes" in notes.new("--keep").stderr
    write_report(notes, rule("no_effect"))
    assert "Nothing to keep" in notes.new("--keep").stdout
    assert notes.snapshot() == {}
