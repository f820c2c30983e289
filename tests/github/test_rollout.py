"""Advisory mode, and leaving a skill out. Both come from the base branch."""

import pytest

from tests.support.github_project import SETTINGS, skill, text
from tests.support.github_runner import run

HARMFUL = text("sql", "Bad")
ADVISORY = {"skilleval.toml": SETTINGS + '[skills."skills/sql"]\nadvisory = true\n'}
ALL_ADVISORY = {"skilleval.toml": "advisory = true\n" + SETTINGS}
LEFT_OUT = {"skilleval.toml": SETTINGS + '[skills."skills/sql"]\nenabled = false\n'}


@pytest.mark.parametrize("settings", [ADVISORY, ALL_ADVISORY])
def test_an_advisory_red_is_shown_and_blocks_once_base_says_so(make_project, settings):
    project = make_project(skill("sql") | settings)
    pull = project.open(HARMFUL)
    ended = run(project, project.check(pull))
    assert (ended.status, ended.outputs["verdict"]) == (0, "pass")
    assert "got worse" in project.comment(pull) and "::error" not in ended.log
    assert project.states(pull["head"]["sha"]) == ["success"]

    project.commit("main", {"skilleval.toml": SETTINGS})
    ended = run(project, project.check(pull))
    assert (ended.status, ended.sessions) == (1, [])


@pytest.mark.parametrize("trouble", ["fork", "outage", "broken evals", "no key"])
def test_an_advisory_skill_never_blocks(make_project, trouble):
    keyed = {"skilleval.toml": "advisory = true"} if trouble == "no key" else {}
    project = make_project(skill("sql") | ADVISORY | keyed)
    (project.lab / "hook").write_text("exit 1")
    broken = {"skills/sql/evals/evals.json": "{"} if trouble == "broken evals" else {}
    pull = project.open(HARMFUL | broken, fork=trouble == "fork")
    ended = run(project, project.check(pull), api_key="")
    assert (ended.status, ended.verdicts) == (0, [("sql", "dev", "unmeasured")])
    assert "::error" not in ended.log


def test_another_skill_still_blocks(make_project):
    project = make_project(skill("sql") | skill("docs") | ADVISORY)
    assert run(project, project.check(project.open(HARMFUL | text("docs", "Bad")))).status == 1


def test_an_advisory_red_passes_the_release_gate(make_project):
    project = make_project(skill("sql") | ADVISORY)
    project.tag("v1")
    commit = project.commit("main", HARMFUL)
    assert run(project, project.tag("v2")).status == 0
    assert {one["state"] for one in project.github.statuses if one["sha"] == commit} == {"success"}


def test_a_skill_that_is_left_out_costs_nothing(make_project):
    project = make_project(skill("sql") | LEFT_OUT)
    ended = run(project, project.check(project.open(HARMFUL)))
    assert (ended.status, ended.sessions) == (0, [])


@pytest.mark.parametrize("settings", [ADVISORY, ALL_ADVISORY, LEFT_OUT])
def test_a_pull_request_cannot_choose_either_for_itself(project, settings):
    assert run(project, project.check(project.open(HARMFUL | settings))).status == 1
