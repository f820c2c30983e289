"""Small drops that each pass show against the last version that passed in full."""

import shutil

import pytest

from tests.support.github_project import SETTINGS, skill, suite, text
from tests.support.github_runner import run

WORDS = [f"rule-{n:02}" for n in range(40)]


def version(lost):
    return text("sql", "\n".join(WORDS[lost:]))


@pytest.fixture
def project(make_project):
    """Four cases that check every rule, so that one is worth 2.5 points, within the margin."""
    cases = suite("sql", cases=4)
    for case in cases:
        case["assertions"] = [{"type": "contains", "value": word} for word in WORDS]
    settings = {"skilleval.toml": SETTINGS + "[gate]\nmargin = 0.05\n"}
    project = make_project(skill("sql", cases=cases) | version(0) | settings)
    assert run(project, project.schedule()).status == 0
    return project


def eroded(ended):
    return [row for row in ended.report["skills"] if row["against"] and row["change"]]


@pytest.mark.slow
def test_twenty_green_pull_requests_add_up_to_a_red_that_names_them(project):
    merges = []
    for lost in range(1, 21):
        pull = project.open(version(lost))
        assert run(project, project.check(pull)).status == 0, lost
        project.merge(pull)
        merges.append(pull["merge_commit_sha"][:7])
    shutil.rmtree(project.folder / "caches")
    project.github.pass_time(days=91)
    for job in (project.schedule(), project.tag("v1")):
        ended = run(project, job)
        assert ended.status == 1
        assert eroded(ended)[0]["change"]["delta"] == pytest.approx(-0.5)
        assert "20 commits" in ended.summary and all(one in ended.summary for one in merges)


def test_a_scheduled_pass_with_a_lower_score_does_not_lower_the_bar(project):
    first = project.repo.git("rev-parse", "main")[:7]
    project.commit("main", version(1))
    assert run(project, project.schedule()).status == 0
    harmful = project.commit("main", version(20))
    red = run(project, project.schedule())
    assert red.status == 1 and first in eroded(red)[0]["against"]
    assert "2 commits" in red.summary and harmful[:7] in red.summary


def test_a_version_that_is_no_worse_becomes_the_bar(project):
    project.commit("main", text("sql", " ".join(WORDS)))
    assert len(eroded(run(project, project.schedule()))) == 1
    assert eroded(run(project, project.schedule())) == []


def test_a_rename_keeps_the_bar(project):
    project.repo.git("mv", "skills/sql", "skills/query")
    body = (project.repo.root / "skills/query/SKILL.md").read_text()
    project.commit("main", {"skills/query/SKILL.md": body.replace("rule-0", "gone-0")})
    assert run(project, project.schedule()).status == 1


@pytest.mark.parametrize("where", ["pull request", "release gate"])
def test_an_accepted_drop_becomes_the_bar(project, where):
    pull = project.open(version(20))
    if where == "pull request":
        run(project, project.check(pull))
        run(project, project.say(pull, "/eval accept intended"))
    project.merge(pull)
    if where == "release gate":
        assert run(project, project.schedule()).status == 1
        assert run(project, project.dispatch()).status == 1
        assert run(project, project.dispatch(accept="intended")).status == 0
    assert run(project, project.schedule()).status == 0


def test_a_job_that_cannot_keep_the_version_says_so(make_project):
    project = make_project()
    ended = run(project, project.schedule(), permissions={"contents": "read"})
    assert ended.status == 0 and "contents: write" in ended.log
