"""Blame as `skilleval check` runs it."""

import shlex

import pytest

from tests.support import judge
from tests.support.project import AGENT, SETTINGS, TOPICS, case, suite
from tests.support.repo import skill_md

FILE = "skills/demo/SKILL.md"
NOTES = [f"Note {number} is old." for number in range(4)]
BASE = [line for pair in zip(NOTES, (f"knows {t}." for t in TOPICS), strict=True) for line in pair]


def version(changes=()):
    """Eight rules under a heading each, with these replaced or, for None, deleted."""
    lines = (dict(changes).get(line, line) for line in BASE)
    body = "".join(f"# {at}\n" + (f"{line}\n" if line else "") for at, line in enumerate(lines))
    return {FILE: skill_md("demo", f"{body}# End\nversion 1")}


def reworded(**harms):
    """Eight hunks, in which these topics get another mood or, for None, are deleted."""
    changes = {note: note.replace("old", "new") for note in NOTES}
    changes |= {f"knows {topic}.": f"It knows {topic}." for topic in TOPICS}
    return version(changes | {f"knows {t}.": mood and f"{mood} {t}." for t, mood in harms.items()})


def named(row, head):
    """The text of each line that is blamed."""
    texts = {"head": head[FILE].split("\n"), "base": version()[FILE].split("\n")}
    assert all(one["file"] == FILE and not one["end_line"] for one in row["blame"])
    return sorted(texts[one["side"]][one["line"] - 1] for one in row["blame"])


@pytest.fixture
def project(project):
    project.on_main(version())
    return project


@pytest.mark.parametrize(
    ("harms", "lines"),
    [
        ({"beta": "forgets"}, ["forgets beta."]),
        ({"gamma": None}, ["knows gamma."]),
        ({"delta": "crashes"}, ["crashes delta."]),
        ({"alpha": "forgets", "delta": None}, ["forgets alpha.", "knows delta."]),
    ],
)
def test_a_red_names_the_hunks_that_caused_it_and_a_rerun_is_free(project, harms, lines):
    project.repo.commit(head := reworded(**harms))

    first = project.check()
    served = project.served()
    again = project.check()

    assert (first.exit_code, named(first.row, head), first.row["blame_note"]) == (1, lines, "")
    assert all(3 <= one["undone"]["met"] == one["undone"]["sessions"] for one in first.row["blame"])
    assert first.report["sessions"]["run"] == len(served)
    assert (again.row["blame"], project.served()) == (first.row["blame"], [])


def test_two_hunks_that_each_break_one_case_are_both_named(project):
    head = version({NOTES[0]: "crashes beta.", NOTES[2]: "Other.", "knows beta.": "forgets beta."})
    project.repo.commit(head)
    assert named(project.check().row, head) == ["crashes beta.", "forgets beta."]


def test_a_lone_hunk_is_named_without_a_session(project):
    project.repo.commit(head := version({"knows beta.": "forgets beta."}))
    result = project.check()
    assert named(result.row, head) == ["forgets beta."]
    assert result.report["sessions"]["run"] == len(result.row["sessions"])


def test_when_more_than_three_hunks_must_be_undone_none_is_guessed(project):
    project.repo.commit(version({note: f"crashes beta. {note}" for note in NOTES}))
    row = project.check().row
    assert (row["verdict"], row["blame"]) == ("regressed", [])
    assert "No few lines" in row["blame_note"]


def test_short_of_money_the_verdict_stands_and_a_higher_cap_pays_only_for_blame(project):
    project.set(cost=0.01)
    project.repo.commit(head := reworded(beta="forgets"))
    whole = project.run("check", "--no-cache")
    verdict_sessions = len(whole.row["sessions"])
    assert whole.row["cost_usd"] == pytest.approx(0.01 * len(project.served()))

    short = project.check("--max-cost", 0.01 * (verdict_sessions + 3))
    assert (short.exit_code, short.row["breaks"]) == (1, whole.row["breaks"])
    assert (short.row["blame"], "cap ran out" in short.row["blame_note"]) == ([], True)

    assert "Nothing to run" not in project.check("--dry-run").stdout
    rest = project.check()
    assert named(rest.row, head) == ["forgets beta."]
    assert len(project.served()) == whole.report["sessions"]["run"]


def test_a_green_is_not_searched(project):
    project.repo.commit(reworded())
    result = project.check()
    assert (result.exit_code, result.row["blame"], result.row["blame_note"]) == (0, [], "")
    assert len(project.served()) == len(result.row["sessions"])


def test_holdout_is_not_searched(project):
    cases = [case("alpha"), *(case(topic, split="holdout") for topic in TOPICS[1:])]
    project.on_main(suite(*cases))
    project.repo.commit(reworded(beta="forgets"))
    rows = project.check("--include-holdout").report["skills"]
    [row] = [row for row in rows if row["split"] == "holdout"]
    assert (row["verdict"], row["blame"], row["blame_note"]) == ("regressed", [], "")
    sessions = sum(arm["sessions"] for row in rows for arm in row["arms"].values())
    assert len(project.served()) == sessions


@pytest.mark.parametrize(("failures", "lines"), [(2, ["forgets beta."]), (99, [])])
def test_a_judge_that_fails_during_the_search_never_changes_the_verdict(project, failures, lines):
    script = '[ "$(cat "$STAGE/calls" | wc -l)" -ge "$(cat "$STAGE/after")" ] && '
    script += f'[ "$(cat "$STAGE/failed" | wc -l)" -lt {failures} ] && '
    script += '{ echo >> "$STAGE/failed"; echo garbled; exit; }\n'
    script += f'echo >> "$STAGE/calls"; exec {shlex.join(judge.COMMAND)}\n'
    settings = SETTINGS + '[judge]\ncommand = ["sh", "judge.sh"]\nenv = ["STAGE"]\n'
    cases = [case("alpha"), case("beta", assertions=['It gives "the answer".'])]
    project.on_main({"judge.sh": script, "skilleval.toml": settings, **suite(*cases)})
    project.repo.commit(head := reworded(beta="forgets"))
    project.set(after=999)
    sessions = project.run("check", "--no-cache").row["sessions"]
    project.set(after=sum(session["case"] == "beta" for session in sessions), calls=None)

    result = project.check("--jobs", 1)

    assert (result.exit_code, named(result.row, head)) == (1, lines)
    assert ("stopped early" in result.row["blame_note"]) == (not lines)


def test_an_ignored_file_that_does_the_harm_is_named_beside_the_lone_hunk(project):
    notes = "skills/demo/notes.txt"
    agent = AGENT.replace('/SKILL.md")', '/notes.txt" "$SKILLEVAL_SKILL_DIR/SKILL.md")')
    settings = 'ignore = ["*.txt"]\n' + SETTINGS
    project.on_main({"agent.sh": agent, "skilleval.toml": settings, notes: "Fine.\n"})
    project.repo.commit(version({NOTES[0]: "Note 0 is new."}) | {notes: "crashes beta.\n"})
    assert [one["file"] for one in project.check().row["blame"]] == [FILE, notes]


def test_a_paragraph_that_is_deleted_beside_a_reworded_one_is_named(project):
    rest = "\n\nknows beta. knows gamma. knows delta.\nversion 1"
    project.on_main({FILE: skill_md("demo", f"# Old\n\nknows alpha.{rest}")})
    project.repo.commit({FILE: skill_md("demo", f"# New{rest}")})
    blame = project.check().row["blame"]
    deleted = [
        range(b["line"], (b["end_line"] or b["line"]) + 1) for b in blame if b["side"] == "base"
    ]
    assert any(7 in lines for lines in deleted)
