"""docs/getting-started.md, followed line by line, with a script in place of the model."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support import github_project, github_runner, judge
from tests.support.repo import skilleval

PAGE = (Path(__file__).parents[2] / "docs" / "getting-started.md").read_text()
SKILL_FILE = "skills/actions/SKILL.md"
SKILL = re.search(r"```markdown\n(.*?)```", PAGE, re.DOTALL)[1]
SHORTER = re.sub(r".*UNASSIGNED.*\n", "", SKILL)
MENDED = SHORTER + re.search(r"such as ``(.*?)``", PAGE)[1] + "\n"
AGENT = """\
knows() { grep -qs "$1" "$SKILLEVAL_SKILL_DIR/SKILL.md"; }
knows UNASSIGNED && nobody=UNASSIGNED
knows 'no date' && undated='(no date)'
case $(cat) in
*Ana*) echo 'Ana: send the deck (date: Friday)' ;;
*Bo*) echo "Bo: look into pricing $undated" ;;
*Kit*) echo "${nobody:-Kit}: update the wiki, as Kit said (Monday)" ;;
*) echo "${nobody:-Team}: book a room $undated" ;;
esac
"""
SETTINGS = f"""\
[agent]
kind = "command"
command = ["sh", "agent.sh"]
[judge]
command = {json.dumps(judge.COMMAND)}
"""


def follow(title):
    """Run a step's commands. The last one's result."""
    step = PAGE.split(f". {title}\n")[1].split("\n## ")[0]
    *earlier, last = (
        skilleval(*shlex.split(line)) for line in re.findall(r"(?m)^skilleval (.*)", step)
    )
    assert not any(result.exit_code for result in earlier)
    return last


@pytest.fixture
def with_suite(repo):
    repo.write({SKILL_FILE: SKILL, "agent.sh": AGENT, "skilleval.toml": SETTINGS})
    assert "0 errors, 0 warnings" in follow("A suite").stdout
    repo.commit()
    return repo


@pytest.mark.slow
def test_a_skill_without_evals_gets_a_baseline_a_red_check_and_a_green_fix(with_suite):
    out = with_suite.root / "skilleval-report"
    assert follow("A baseline").exit_code == 0
    assert json.loads((out / "report.json").read_text())["skills"][0]["lift"]["low"] > 0

    with_suite.git("switch", "-qc", "shorter")
    with_suite.write({SKILL_FILE: SHORTER})
    assert follow("A red check").exit_code == 1
    [row] = json.loads((out / "report.json").read_text())["skills"]
    assert sorted(row["regressed_cases"]) == ["3", "4"]
    page = (out / "report.html").read_text()
    assert all(words in page for words in ("Compare answers", "What changed", "Never guess one"))

    with_suite.write({SKILL_FILE: MENDED})
    assert follow("A green fix").exit_code == 0


@pytest.mark.slow
def test_a_pull_request_gets_the_same_verdicts(with_suite, tmp_path):
    files = {
        name: (with_suite.root / name).read_text() for name in with_suite.git("ls-files").split()
    }
    project = github_project.Project(tmp_path / "hosted", files)
    try:
        pull = project.open({SKILL_FILE: SHORTER})
        assert github_runner.run(project, project.check(pull)).status == 1
        assert "`actions` got worse" in project.comment(pull)

        project.push(pull, {SKILL_FILE: MENDED})
        assert github_runner.run(project, project.check(pull)).status == 0
        assert "No drop found" in project.comment(pull)
    finally:
        project.github.close()


@pytest.mark.slow
def test_a_starter_is_skipped_and_never_passed(repo):
    repo.commit({SKILL_FILE: SKILL, "agent.sh": AGENT, "skilleval.toml": SETTINGS})
    skilleval("new", "actions")
    repo.commit()
    repo.write({SKILL_FILE: SHORTER})
    skilleval("check")
    [row] = json.loads((repo.root / "skilleval-report/report.json").read_text())["skills"]
    assert row["verdict"] == "skipped"
