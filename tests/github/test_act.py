"""The real action.yml and the workflows that `init` writes, under act."""

import shutil

import pytest

from tests.support import github_openapi
from tests.support.act import Act
from tests.support.github_project import KEY, STRANGER, skill, suite, text
from tests.support.github_runner import run
from tests.support.github_server import Request

pytestmark = pytest.mark.slow

HARMLESS, HARMFUL = text("sql", "GOOD, reworded"), text("sql", "Bad")
WITH_HOLDOUT = skill("sql", "GOOD RARE", suite("sql") + suite("CANARY", "holdout", "RARE"))


@pytest.fixture(scope="module")
def act(tmp_path_factory):
    return Act(tmp_path_factory.mktemp("act"))


def assert_unpublished(words, project, ended):
    folders = (project.folder / "artifacts", project.folder / "caches")
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    for content in (ended.log, str(project.github.requests), *(path.read_text() for path in files)):
        assert words not in content


def test_green_then_red_then_accept_then_green_then_the_queue(act, project):
    # None of these may be picked up by the action's Python, pip or uv.
    traps = dict.fromkeys(("github.py", "typer.py", "pip.py", "uv.toml"), "raise SystemExit(9)")
    pull = project.open(HARMLESS | traps)
    green = act.run(project, project.check(pull, "opened"))
    assert green.passed, green.log
    assert "No drop found" in project.comment(pull) and "/artifacts/7" in project.comment(pull)

    project.push(pull, HARMFUL)
    check = project.check(pull)
    red = act.run(project, check)
    assert (red.passed, red.report["verdict"]) == (False, "fail"), red.log
    assert red.report["sessions"]["cached"] > 0
    assert "got worse" in project.comment(pull)
    assert len(green.requests) <= 10 and len(red.requests) <= 10
    assert_unpublished(KEY, project, red)

    assert act.run(project, project.say(pull, "/eval accept intended")).passed
    assert project.github.reruns == [check.id]
    shutil.rmtree(project.folder / "caches")
    for job in (check, project.queue(pull)):
        ended = act.run(project, job)
        assert (ended.passed, ended.sessions) == (True, []), ended.log
        assert "Run the evals" not in ended.log
    assert "Accepted by" in project.comment(pull)


def test_the_release_label_then_a_push_then_the_tag(act, make_project):
    project = make_project(WITH_HOLDOUT)
    project.tag("v1")
    project.commit("main", text("sql", "GOOD"))
    pull = project.open({"CHANGELOG.md": "2"})
    red = act.run(project, project.label(pull, "release"))
    assert [(row["split"], row["verdict"]) for row in red.report["skills"]] == [
        ("holdout", "regressed")
    ]
    assert not red.passed and "CANARY holdout 0" in red.sessions
    assert_unpublished("CANARY", project, red)

    project.push(pull, text("sql", "GOOD RARE, mended"))
    assert act.run(project, project.check(pull)).passed
    project.merge(pull)
    gate = act.run(project, project.tag("v2"))
    assert (gate.passed, gate.sessions) == (True, []), gate.log


def test_holdout_by_a_stranger_and_by_a_maintainer(act, make_project):
    project = make_project(WITH_HOLDOUT)
    pull = project.open(text("sql", "GOOD"))
    check = project.check(pull)
    run(project, check)
    ignored = act.run(project, project.say(pull, "/eval holdout", STRANGER))
    assert (ignored.passed, ignored.sessions, len(ignored.requests)) == (True, [], 1)

    looked = act.run(project, project.say(pull, "/eval holdout"))
    assert "CANARY holdout 0" in looked.sessions, looked.log
    assert project.states(pull["head"]["sha"]) == ["success", "pending", "failure"]
    assert project.github.reruns == [check.id]
    assert_unpublished("CANARY", project, looked)


def test_a_fork_through_to_green_with_a_push_between_comment_and_run(act, project):
    pull = project.open(HARMLESS, fork=True)
    read = pull["head"]["sha"]
    waiting = act.run(project, project.check(pull))
    assert not waiting.passed and f"/eval {read}" in waiting.log

    command = project.say(pull, f"/eval {read}")
    project.push(pull, HARMFUL)
    swapped = project.check(pull)
    run(project, swapped)
    assert act.run(project, command).passed
    assert project.states(read) == ["pending", "success"]
    assert run(project, swapped).status == 3

    project.push(pull, HARMLESS)
    green = act.run(project, project.check(pull))
    assert (green.passed, green.sessions) == (True, []), green.log


def test_a_cancel_keeps_what_was_paid_for_and_the_rerun_goes_on(act, project):
    # GitHub cancels with a SIGINT to the step's process, whereas act kills it. So the fifth
    # session sends that signal to the step that started it.
    (project.lab / "hook").write_text(
        '[ "$(wc -l < "$LAB/sessions")" -lt 5 ] || { kill -INT $PPID; sleep 60; }'
    )
    pull = project.open(HARMFUL)
    check = project.check(pull)
    cancelled = act.run(project, check)
    assert (cancelled.passed, cancelled.report["verdict"]) == (False, "error"), cancelled.log
    assert "cancel" in project.comment(pull)

    (project.lab / "hook").unlink()
    resumed = act.run(project, check)
    assert resumed.report["verdict"] == "fail"
    assert resumed.report["sessions"]["cached"] >= 3


def test_three_shards_with_one_lost(act, make_project):
    project = make_project(skill("a") | skill("b") | skill("c"), shards=3)
    pull = project.open(text("a", "GOOD!") | text("b", "GOOD!") | text("c", "GOOD!"))
    ended = act.run(project, project.check(pull), LAB_LOST_ARTIFACT="skilleval-part-2")
    verdicts = sorted(row["verdict"] for row in ended.report["skills"])
    assert (ended.passed, verdicts) == (False, ["no_drop", "no_drop", "unmeasured"]), ended.log
    assert "Could not measure" in project.comment(pull)


def test_no_changed_skill_on_a_runner_without_a_usable_python(act, project):
    pull = project.open({"README.md": "Hello"})
    ended = act.run(project, project.check(pull), python=shutil.which("false"))
    assert ended.passed and "setup-python was needed" in ended.log, ended.log
    assert (project.github.comments, ended.artifacts.exists()) == ([], False)


@pytest.mark.parametrize(
    "wrong",
    [
        Request("POST", "/repos/o/r/statuses/abc", {}, {"state": "neutral"}),
        Request("GET", "/repos/o/r/pulls/1", {"colour": "red"}, None),
        Request("GET", "/repos/o/r/nothing/here", {}, None),
    ],
)
def test_the_openapi_check_can_fail(wrong):
    with pytest.raises(Exception, match=r"neutral|colour|GitHub has no"):
        github_openapi.validate(wrong)
