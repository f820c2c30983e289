"""docs/getting-started.md, followed line by line, with scripts in place of the models."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support import github_project, github_runner, judge
from tests.support.repo import skilleval

PAGE = (Path(__file__).parents[2] / "docs" / "getting-started.md").read_text()
SKILL_FILE = "skills/actions/SKILL.md"


def patched(text, diff):
    """Apply one of the page's diffs, whose added lines go before the next unchanged line."""
    for added, unchanged in re.findall(r"(?m)((?:^\+.*\n)+) (.*\n)", diff):
        text = text.replace(unchanged, re.sub(r"(?m)^\+", "", added) + unchanged)
    for removed in re.findall(r"(?m)^-(.*\n)", diff):
        text = text.replace(f"\n{removed}", "")
    return text


FIRST = re.search(r"```markdown\n(.*?)```", PAGE, re.DOTALL)[1]
GOOD_EDIT, BAD_EDIT = re.findall(r"```diff\n(.*?)```", PAGE, re.DOTALL)
IMPROVED = patched(FIRST, GOOD_EDIT)
HARMED = patched(IMPROVED, BAD_EDIT)
MENDED = re.sub(r"Always.*\n", "", HARMED)
GUILTY_LINE = HARMED[: HARMED.index("Always")].count("\n") + 1

AGENT = """\
knows() { grep -qs "$1" "$SKILLEVAL_SKILL_DIR/SKILL.md"; }
knows UNASSIGNED && ! knows Always && nobody=UNASSIGNED
knows 'no date' && undated='(no date)'
case $(cat) in
*Ana*) echo 'Ana: send the deck (Friday)' ;;
*Bo*) echo "Bo: look into pricing $undated" ;;
*Kit*) echo "${nobody:-Kit}: update the wiki (Monday)" ;;
*) echo "${nobody:-Lee}: book a room (Tuesday)" ;;
esac
! knows 'number of' || echo '1 action in all'
"""
WRITER = "grep -q 'Be brief' && echo '{\"rules\": []}' || cat \"$1\"\n"


def rule(name, before, after, notes, phrase):
    return {
        "rule": name,
        "before": before,
        "after": after,
        "prompt": f"Actions, please: {notes}",
        "claims": [f'Says "{phrase}"'],
    }


RULES = [
    rule(
        "Leaves a task that nobody took unassigned",
        None,
        "When nobody took a task",
        "Lee thinks someone should book a room by Tuesday.",
        "UNASSIGNED",
    ),
    rule(
        "Marks a task that has no date",
        None,
        "When no date was given",
        "Bo will look into pricing.",
        "(no date)",
    ),
    rule(
        "Ends with the number of actions",
        "End with the number of actions",
        None,
        "Ana will send the deck by Friday.",
        "1 action",
    ),
    rule(
        "Starts each line with the owner",
        "List each action on a line of its own",
        "List each action on a line of its own",
        "Ana sends the deck on Friday.",
        "Ana:",
    ),
]
FILES = {
    SKILL_FILE: FIRST,
    "agent.sh": AGENT,
    "writer.sh": WRITER,
    "rules.json": json.dumps({"rules": RULES}),
    "skilleval.toml": f"""\
[agent]
kind = "command"
command = ["sh", "agent.sh"]
[judge]
command = {json.dumps(judge.COMMAND)}
[probes]
command = ["sh", "writer.sh", "rules.json"]
""",
}


def follow(title):
    """Run a step's commands. The last one's result."""
    step = PAGE.split(f". {title}\n")[1].split("\n## ")[0]
    *earlier, last = (
        skilleval(*shlex.split(line)) for line in re.findall(r"(?m)^skilleval (.*)", step)
    )
    assert not any(result.exit_code for result in earlier)
    return last


def last_row(repo):
    [row] = json.loads((repo.root / "skilleval-report/report.json").read_text())["skills"]
    return row


@pytest.fixture
def edited(repo):
    repo.commit(FILES)
    repo.git("switch", "-qc", "gaps")
    repo.write({SKILL_FILE: IMPROVED})
    assert follow("An edit").exit_code == 0
    return repo


@pytest.fixture
def harmed(edited):
    assert "0 errors, 0 warnings" in follow("A suite").stdout
    edited.commit()
    edited.git("switch", "-q", "main")
    edited.git("merge", "-q", "gaps")
    edited.git("switch", "-qc", "brief")
    edited.write({SKILL_FILE: HARMED})
    assert follow("A red check").exit_code == 1
    return edited


@pytest.mark.slow
def test_a_skill_with_no_evals_is_probed(edited):
    outcomes = sorted(rule["outcome"] for rule in last_row(edited)["rules"])
    assert outcomes == ["dropped", "gained", "gained", "kept"]


@pytest.mark.slow
def test_kept_probes_catch_a_later_edit_and_name_its_line(harmed):
    row = last_row(harmed)
    assert (len(row["cases"]), len(row["regressed_cases"])) == (3, 2)
    assert [hunk["line"] for hunk in row["blame"]] == [GUILTY_LINE]


@pytest.mark.slow
def test_deleting_that_line_is_green(harmed):
    harmed.write({SKILL_FILE: MENDED})
    assert follow("A green fix").exit_code == 0


@pytest.mark.slow
def test_a_pull_request_gets_the_same_verdicts(harmed, tmp_path):
    files = {name: (harmed.root / name).read_text() for name in harmed.git("ls-files").split()}
    project = github_project.Project(tmp_path / "hosted", files | {SKILL_FILE: IMPROVED})
    try:
        pull = project.open({SKILL_FILE: HARMED})
        assert github_runner.run(project, project.check(pull)).status == 1
        assert "`actions` got worse" in project.comment(pull)
        assert f"SKILL.md:{GUILTY_LINE}" in project.comment(pull)

        project.push(pull, {SKILL_FILE: MENDED})
        assert github_runner.run(project, project.check(pull)).status == 0
        assert "No drop found" in project.comment(pull)
    finally:
        project.github.close()


@pytest.mark.slow
def test_a_starter_is_skipped_and_never_passed(repo):
    repo.commit(FILES | {"skilleval.toml": FILES["skilleval.toml"] + "enabled = false\n"})
    skilleval("new", "actions")
    repo.commit()
    repo.write({SKILL_FILE: IMPROVED})
    skilleval("check")
    assert last_row(repo)["verdict"] == "skipped"
