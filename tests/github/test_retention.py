"""What must outlast GitHub's retention of statuses and runs."""

import shutil

import pytest

from tests.support.github_project import MAINTAINER, STRANGER, skill, suite, text
from tests.support.github_runner import run

WITH_HOLDOUT = skill("sql", "GOOD RARE", suite("sql") + suite("sql", "holdout", "RARE"))
OVERFIT, HARMFUL = text("sql", "GOOD"), text("sql", "Bad")
READ_ONLY = {"contents": "read", "pull-requests": "read", "statuses": "write"}
both_tokens = pytest.mark.parametrize("permissions", [None, READ_ONLY], ids=["write", "read"])


def expire(project):
    project.github.pass_time(days=91)
    shutil.rmtree(project.folder / "caches", ignore_errors=True)
    assert project.github.statuses == []


def release(project, name, files, permissions=None):
    project.commit("main", files)
    return run(project, project.tag(name), permissions=permissions)


@both_tokens
def test_a_failed_tag_is_no_baseline_once_its_statuses_expire(make_project, permissions):
    project = make_project(WITH_HOLDOUT)
    assert release(project, "v1", {}, permissions).status == 0
    failed = release(project, "v2", OVERFIT, permissions)
    assert (failed.status, "`contents: write`" in failed.log) == (1, bool(permissions))
    expire(project)
    assert release(project, "v3", {}, permissions).verdicts == [("sql", "holdout", "regressed")]


@both_tokens
def test_a_passed_tag_is_still_a_baseline_once_its_statuses_expire(make_project, permissions):
    project = make_project(WITH_HOLDOUT | OVERFIT)
    project.tag("v1")
    assert release(project, "v2", text("sql", "GOOD RARE"), permissions).status == 0
    expire(project)
    ended = release(project, "v3", OVERFIT, permissions)
    assert (ended.status, ended.report["skills"][0]["against"]) == (1, "v2")


def test_an_old_first_tag_with_no_result_leaves_no_skill_unmeasured(make_project, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    project = make_project(WITH_HOLDOUT)
    project.tag("v1")
    assert release(project, "v2", {}).verdicts == [("sql", "holdout", "new")]


def test_a_tag_from_before_skilleval_is_a_baseline(make_project):
    project = make_project(WITH_HOLDOUT)
    project.commit("main", dict.fromkeys(project.workflows))
    project.tag("v1")
    project.commit("main", OVERFIT)
    project.tag("v2")
    ended = release(project, "v3", project.workflows)
    assert (ended.status, ended.sessions) == (0, [])


def test_a_tag_that_only_its_pull_request_gated_is_a_baseline(make_project):
    project = make_project(WITH_HOLDOUT)
    project.tag("v1")
    pull = project.open(text("sql", "GOOD RARE, reworded"), branch="release/2")
    assert run(project, project.check(pull)).status == 0
    project.merge(pull)
    project.tag("v2")
    expire(project)
    assert release(project, "v3", {}).verdicts == []


def test_a_tags_red_and_its_accept_outlast_the_statuses(make_project):
    project = make_project(WITH_HOLDOUT)
    project.tag("v1")
    release(project, "v2", OVERFIT)
    expire(project)
    accepted = run(project, project.dispatch(accept="wanted"))
    assert (accepted.status, accepted.sessions) == (0, [])
    expire(project)
    assert release(project, "v3", {}).verdicts == []


@pytest.mark.parametrize("obstacle", ["expiry", "search lags"])
def test_a_release_finds_an_accepted_version(make_project, obstacle):
    project = make_project(WITH_HOLDOUT)
    project.tag("v1")
    pull = project.open(HARMFUL, fork=True)
    run(project, project.say(pull, f"/eval {pull['head']['sha']}"))
    run(project, project.say(pull, "/eval accept a new direction"))
    project.merge(pull)
    if obstacle == "expiry":
        expire(project)
    else:
        project.github.unindexed.add(pull["number"])
    assert release(project, "v2", {}).status == 0


def test_an_open_pull_requests_red_and_accept_outlast_the_statuses(project):
    pull = project.open(HARMFUL)
    run(project, project.check(pull))
    expire(project)
    red = run(project, project.check(pull))
    assert (red.status, red.sessions) == (1, [])
    run(project, project.say(pull, "/eval accept intended"))
    expire(project)
    accepted = run(project, project.check(pull))
    assert (accepted.status, accepted.sessions) == (0, [])


def test_without_a_seal_an_accept_needs_a_maintainers_own_comment(project):
    pull = project.open(HARMFUL)
    run(project, project.check(pull))
    run(project, project.say(pull, "/eval accept intended"))
    expire(project)
    (said,) = (c for c in project.github.comments if c["user"]["login"] == MAINTAINER)
    said["user"]["login"] = STRANGER
    assert run(project, project.check(pull)).status == 1


def test_without_a_seal_a_pass_is_measured_again(project):
    pull = project.open(text("sql", "GOOD, reworded"))
    run(project, project.check(pull))
    expire(project)
    assert run(project, project.check(pull)).sessions
