"""The real action.yml and the workflows that `init` writes, under act."""

import re
import shutil

import pytest

from skilleval_action.init import workflows
from tests.support import downloads, github_openapi
from tests.support.act import Act
from tests.support.github_project import (
    ACTION,
    KEY,
    PROBES,
    SETTINGS,
    STRANGER,
    probe,
    skill,
    suite,
    text,
)
from tests.support.github_runner import run
from tests.support.github_server import Request
from tests.support.repo import skill_md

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
    assert "No drop found" in project.comment(pull) and "/artifacts/8" in project.comment(pull)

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


def test_a_repository_with_no_evals_and_the_readmes_workflow_gets_a_probe_comment(
    act, make_project
):
    readme = (downloads.ROOT / "README.md").read_text()
    workflow = re.search(r"```yaml\n(name: skilleval\n.*?)```", readme, re.DOTALL)[1]
    files = {".github/workflows/skilleval.yml": workflow.replace(workflows.ACTION, ACTION)}
    kept, warn, confirm = "Name the topic.", "Warn about auto-commit.", "Confirm the plan first."
    project = make_project(text("kafka-client", f"{kept}\n\n{warn}") | PROBES, workflow_files=files)
    project.write_probes(
        probe("Confirms the plan before writing files", after=confirm),
        probe("Warns about auto-commit", before=warn),
        probe("Names the topic", kept, kept),
    )
    pull = project.open(text("kafka-client", f"{confirm}\n\n{kept}"))
    ended = act.run(project, project.check(pull, "opened"))
    assert ended.passed, ended.log
    comment = project.comment(pull)
    assert "Confirms the plan before writing files" in comment and "now followed" in comment
    assert "Warns about auto-commit" in comment and "/artifacts/8" in comment
    assert (ended.artifacts / "skilleval-report.html/skilleval-report.html").is_file()


def test_an_accept_outlasts_a_version_bump_and_a_harmless_edit_and_the_merge_warms(
    act, make_project
):
    def version(first):
        return skill("sql", f"GOOD {first}", [*suite("sql"), *suite("one", "dev", first, 4)[3:]])

    project = make_project(version("OLD"))
    pull = project.open(version("NEW"))
    check = project.check(pull)
    assert not act.run(project, check).passed
    assert "/eval accept" in project.comment(pull)
    assert act.run(project, project.say(pull, "/eval accept OLD is retired")).passed

    bumped = skill_md("sql", "GOOD NEW").replace("---\n", "---\nversion: 2\n", 1)
    project.push(pull, {"skills/sql/SKILL.md": bumped})
    free = act.run(project, project.check(pull))
    assert (free.passed, free.sessions) == (True, []), free.log
    project.push(pull, text("sql", "GOOD NEW, reworded"))
    harmless = act.run(project, project.check(pull))
    assert harmless.passed and harmless.sessions, harmless.log
    assert "OLD is retired" in project.comment(pull)

    merged = act.run(project, project.merge(pull))
    assert (merged.passed, merged.sessions) == (True, []), merged.log
    warm = run(project, project.check(project.open(text("sql", "GOOD NEW, once more"))))
    assert warm.report["sessions"]["cached"] > 0


def test_a_fork_gets_its_comment_and_an_advisory_skill_never_blocks(act, make_project):
    advisory = {"skilleval.toml": SETTINGS + '[skills."skills/docs"]\nadvisory = true\n'}
    project = make_project(skill("sql") | skill("docs") | advisory)
    fork = project.open(HARMLESS, fork=True)
    commented = act.run(project, project.after(project.check(fork)))
    assert (commented.passed, commented.sessions) == (True, []), commented.log
    assert f"\n/eval {fork['head']['sha']}\n" in project.comment(fork)

    pull = project.open(text("docs", "Bad"))
    assert act.run(project, project.check(pull)).passed
    assert "got worse" in project.comment(pull)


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
