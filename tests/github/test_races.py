"""Two runs that write the comment at the same moment."""

import shutil

import pytest

from tests.support.github_project import skill, suite, text
from tests.support.github_runner import Runner, run

HARMLESS, HARMFUL = text("sql", "GOOD, reworded"), text("sql", "Bad")


def interleave(project, outer, method, path, inner):
    """`inner` reads and writes the comment between `outer`'s reading and its writing."""
    for runner in (outer, inner):
        assert runner.stage("report") == 0
    finished = []
    project.github.before(method, path, lambda: finished.append(inner.stage_apart("publish")))
    ended = outer.ended(outer.stage("publish"))
    assert finished in ([0], [1]), inner.log
    return ended


@pytest.mark.parametrize(("method", "path"), [("POST", "/statuses/"), ("PATCH", "/comments/")])
def test_an_accept_survives_a_run_that_overwrites_it(project, method, path):
    pull = project.open(HARMFUL)
    check = project.check(pull)
    run(project, check)
    rerun = Runner(project, check).measure()
    accept = Runner(project, project.say(pull, "/eval accept intended")).measure()
    assert interleave(project, rerun, method, path, accept).status == 0
    assert "Accepted by" in project.comment(pull)
    assert run(project, check).status == 0


def test_two_first_comments_become_one_with_both_results(make_project):
    project = make_project(
        skill("sql", "GOOD RARE", suite("sql") + suite("sql", "holdout", "RARE"))
    )
    pull = project.open(text("sql", "GOOD"))
    check = project.check(pull)
    project.finish(check, passed=False)
    dev = Runner(project, check).measure()
    holdout = Runner(project, project.say(pull, "/eval holdout")).measure()
    assert interleave(project, dev, "POST", "/comments", holdout).status == 1
    assert "got worse" in project.comment(pull)
    again = run(project, check)
    assert (again.status, again.sessions) == (1, [])


def test_an_earlier_commits_red_survives_the_newer_run_overwriting_it(project):
    pull = project.open(HARMLESS)
    run(project, project.check(pull))
    project.push(pull, HARMFUL)
    stale = Runner(project, project.check(pull)).measure()
    project.push(pull, text("sql", "GOOD, once more"))
    interleave(project, Runner(project, project.check(pull)).measure(), "PATCH", "/comm", stale)

    shutil.rmtree(project.folder / "caches")
    project.push(pull, HARMFUL)
    again = run(project, project.check(pull))
    assert (again.status, again.sessions) == (1, [])
