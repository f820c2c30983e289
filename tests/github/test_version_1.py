"""Workflows and records as version 1 wrote them."""

import json
from pathlib import Path

import pytest

from tests.support.github_project import skill, text
from tests.support.github_runner import run
from tests.support.github_server import now

SAMPLES = Path(__file__).parent / "version_1"


@pytest.fixture
def project(make_project):
    files = {f".github/workflows/{p.name}": p.read_text() for p in SAMPLES.glob("workflows/*")}
    project = make_project(skill("sql") | skill("docs") | skill("api"), workflow_files=files)
    project.tag("v1")
    return project


def restore(project, name, commit, number=None):
    sample = json.loads((SAMPLES / name).read_text())
    for status in sample["statuses"]:
        project.github.statuses.append(status | {"sha": commit, "created_at": now()})
    for said in sample["comments"]:
        body = said["body"].replace(sample["commit"], commit)
        project.github.add_comment(number, said["login"], body)


def test_a_pull_requests_pass_red_and_accept_still_hold(project):
    pull = project.open(text("sql", "Bad") | text("docs", "GOOD, reworded") | text("api", "Bad"))
    restore(project, "pull_request.json", pull["head"]["sha"], pull["number"])
    check = project.check(pull)
    ended = run(project, check)
    assert (ended.status, ended.sessions) == (1, [])
    assert {row["name"]: (row["verdict"], row["accepted"]) for row in ended.report["skills"]} == {
        "api": ("regressed", None),
        "docs": ("no_drop", None),
        "sql": ("regressed", {"by": "maintainer", "reason": "intended"}),
    }
    run(project, project.say(pull, "/eval accept this too"))
    assert project.github.reruns == [check.id]
    assert run(project, check).status == 0


def test_a_tags_accept_still_holds_and_makes_it_the_baseline(project):
    restore(project, "tag.json", project.commit("main", text("sql", "Bad")))
    ended = run(project, project.tag("v2"))
    assert (ended.status, ended.sessions) == (0, [])
    assert ended.report["skills"][0]["accepted"]["reason"] == "intended"
    project.commit("main", {"CHANGELOG.md": "3"})
    assert run(project, project.tag("v3")).verdicts == []


def test_the_release_workflow_gives_no_wrong_green_after_expiry(project):
    project.commit("main", text("sql", "Bad"))
    assert run(project, project.tag("v2")).status == 1
    project.github.pass_time(days=91)
    project.commit("main", {"CHANGELOG.md": "3"})
    assert run(project, project.tag("v3")).status == 1


def test_the_baseline_workflow_still_runs(project):
    warm = run(project, project.push_to_main(text("sql", "GOOD, and merged")))
    assert (warm.status, warm.verdicts) == (0, [("sql", "dev", "new")])
