"""An accept outlasts later pushes, unless something else breaks."""

import shutil

import pytest

from tests.support.github_project import evals, skill, suite, text
from tests.support.github_runner import run
from tests.support.repo import skill_md

WORDS = ("ONE", "TWO", "THREE", "FOUR")
CASES = [suite("sql", wants=word, cases=4)[n] for n, word in enumerate(WORDS)]


@pytest.fixture
def project(make_project):
    return make_project(skill("sql", "ONE TWO THREE FOUR", CASES))


def push(project, pull, files):
    project.push(pull, files)
    return run(project, project.check(pull))


def accepted(project, files):
    pull = project.open(files)
    assert run(project, project.check(pull)).status == 1
    run(project, project.say(pull, "/eval accept ONE is retired"))
    return pull


def test_a_version_bump_and_a_harmless_edit_stay_green_and_another_break_is_red(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    bumped = skill_md("sql", "TWO THREE FOUR").replace("---\n", "---\nversion: 2\n", 1)
    ended = push(project, pull, {"skills/sql/SKILL.md": bumped})
    assert (ended.status, ended.sessions) == (0, [])

    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 0
    assert "ONE is retired" in project.comment(pull)
    assert "the accepted version" in project.comment(pull)

    red = push(project, pull, text("sql", "THREE FOUR"))
    assert red.status == 1
    assert [r["regressed_cases"] for r in red.report["skills"] if not r["accepted"]] == [["dev1"]]

    run(project, project.say(pull, "/eval accept TWO too"))
    assert push(project, pull, text("sql", "THREE FOUR, reworded")).status == 0
    assert "ONE is retired" in project.comment(pull) and "TWO too" in project.comment(pull)


def test_it_holds_through_a_rebase_a_lost_cache_and_the_queue(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 0
    project.commit("main", {"README.md": "Main moves on"})
    project.rebase(pull)
    shutil.rmtree(project.folder / "caches")
    for job in (project.check(pull), project.queue(pull)):
        ended = run(project, job)
        assert (ended.status, ended.sessions) == (0, [])


def test_where_the_accepted_version_fails_most_cases_the_rest_still_gate(project):
    pull = accepted(project, text("sql", "FOUR"))
    assert push(project, pull, text("sql", "FOUR, reworded")).status == 0
    assert push(project, pull, text("sql", "Nothing")).status == 1


def test_it_does_not_cover_cases_that_stop_working_for_every_version(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    shutil.rmtree(project.folder / "caches")
    (project.lab / "hook").write_text("echo The server is missing; exit 0")
    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 3


def test_it_lapses_when_the_base_branch_changes_the_suite(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    project.commit("main", evals("sql", CASES[:3]))
    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 1


def test_a_red_that_was_not_accepted_is_no_earlier_version(project):
    pull = accepted(project, text("sql", "TWO THREE FOUR"))
    assert push(project, pull, text("sql", "THREE FOUR")).status == 1
    assert push(project, pull, text("sql", "THREE FOUR, reworded")).status == 1


def test_a_forks_later_edit_still_waits_for_a_maintainer(project):
    pull = project.open(text("sql", "TWO THREE FOUR"), fork=True)
    run(project, project.check(pull))
    run(project, project.say(pull, f"/eval {pull['head']['sha']}"))
    run(project, project.say(pull, "/eval accept intended"))
    assert push(project, pull, text("sql", "TWO THREE FOUR, reworded")).status == 3
    assert run(project, project.say(pull, f"/eval {pull['head']['sha']}")).status == 0
    assert run(project, project.check(pull)).status == 0
