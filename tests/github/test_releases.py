"""Holdout, release pull requests and the gate on a tag."""

import base64
import json
import shutil
import zlib

import pytest

from skilleval_action.core.content import File, write_files
from skilleval_action.github import tag_records
from skilleval_action.pipeline import results
from tests.support.github_project import evals, skill, suite, text
from tests.support.github_runner import Runner, run
from tests.support.github_server import Fault

WITH_HOLDOUT = skill("sql", "GOOD RARE", suite("sql") + suite("sql", "holdout", "RARE"))
OVERFIT = text("sql", "GOOD")


def splits(ended):
    return {session.split()[1] for session in ended.sessions}


@pytest.fixture
def released(make_project):
    project = make_project(WITH_HOLDOUT | skill("docs"))
    project.tag("v1")
    return project


def test_holdout_runs_on_request_once_and_its_red_blocks(released):
    project, pull = released, released.open(OVERFIT)
    check = project.check(pull)
    assert splits(run(project, check)) == {"dev"}

    looked = run(project, project.say(pull, "/eval holdout"))
    assert (looked.status, splits(looked), project.github.reruns) == (1, {"holdout"}, [check.id])
    for job in (check, project.say(pull, "/eval holdout")):
        ended = run(project, job)
        assert ended.sessions == []
        assert ended.verdicts == [("sql", "dev", "no_drop"), ("sql", "holdout", "regressed")]

    project.push(pull, text("sql", "GOOD RARE again"))
    assert splits(run(project, project.check(pull))) == {"dev"}
    second = run(project, project.say(pull, "/eval holdout"))
    assert [row["holdout_looks"] for row in second.report["skills"]] == [None, 2]
    assert "2 looks at holdout" in project.comment(pull)


def test_the_release_label_gates_all_that_changed_since_the_tag(released):
    project = released
    project.commit("main", OVERFIT | text("docs", "GOOD, reworded"))
    pull = project.open({"CHANGELOG.md": "2"})
    unlabelled = project.check(pull)
    project.label(pull, "Release")
    ended = run(project, unlabelled)
    assert ended.verdicts == [("docs", "dev", "no_drop"), ("sql", "holdout", "regressed")]
    assert "against v1" in project.comment(pull)
    assert "`skilleval split skills/docs`" in project.comment(pull)

    other = run(project, project.label(pull, "documentation"))
    assert (other.status, other.sessions) == (1, [])

    project.push(pull, text("sql", "GOOD RARE, mended"))
    assert run(project, project.check(pull)).status == 0

    project.merge(pull)
    gate = run(project, project.tag("v2"))
    assert (gate.status, gate.sessions, gate.outputs["verdict"]) == (0, [], "pass")


def test_before_any_tag_a_release_branch_finds_every_skill_new(make_project):
    project = make_project(WITH_HOLDOUT)
    pull = project.open({"CHANGELOG.md": "1"}, branch="release/1")
    assert run(project, project.check(pull)).verdicts == [("sql", "holdout", "new")]
    fork = project.open({"CHANGELOG.md": "1"}, branch="release/2", fork=True)
    assert run(project, project.check(fork)).status == 0


def test_cases_moved_to_holdout_since_the_tag_stay_unseen(make_project):
    project = make_project(skill("sql", cases=suite("sql", cases=6)))
    project.tag("v1")
    cases = suite("sql", cases=6)
    moved = cases[:3] + [case | {"split": "holdout"} for case in cases[3:]]
    project.commit("main", text("sql", "GOOD, reworded") | evals("sql", moved))
    ended = run(project, project.dispatch())
    assert ended.verdicts == [("sql", "holdout", "no_drop")]
    assert "sql dev 4" in ended.sessions and "sql dev 4" not in json.dumps(ended.report)


def test_a_release_compares_with_the_latest_accepted_version(released):
    project, intended = released, released.open(text("sql", "Rewritten"))
    run(project, project.check(intended))
    run(project, project.say(intended, "/eval accept a new direction"))
    project.merge(intended)
    project.commit("main", text("sql", "Rewritten, with RARE"))
    ended = run(project, project.tag("v2"))
    assert ended.verdicts == [("sql", "holdout", "improved")]
    assert "accepted pull request 1" in ended.summary


def test_a_red_tag_stays_red_and_is_no_baseline_until_it_is_accepted(released):
    project = released
    failed = project.commit("main", OVERFIT)
    assert run(project, project.tag("v2")).status == 1
    assert project.states(failed, tag_records.CONTEXT) == ["failure"]
    shutil.rmtree(project.folder / "caches")
    again = run(project, project.dispatch())
    assert (again.status, again.sessions) == (1, [])
    assert "`/eval accept" not in again.summary

    project.commit("main", {"CHANGELOG.md": "Once more"})
    tag = project.tag("v2.1")
    assert run(project, tag).status == 1
    assert run(project, project.dispatch(accept="known: and wanted")).status == 0
    rerun = run(project, tag)
    assert (rerun.status, rerun.sessions) == (0, [])
    assert "known: and wanted" in rerun.summary


def test_a_release_fails_closed(released, no_waiting):
    project, pull = released, released.open({"CHANGELOG.md": "2"})
    under_way = Runner(project, project.check(pull)).measure()
    job = project.label(pull, "release")
    assert under_way.finish().status == 3
    assert run(project, job, holdout_path="missing").status == 2
    project.github.faults.append(Fault("GET", "/search", 503))
    assert run(project, job).status == 3


CANARY = "CANARY-7f3a"
SECRET_CASES = [
    {
        "id": f"{CANARY}-{n}",
        "prompt": f"sql holdout {CANARY} {n}",
        "split": "holdout",
        "files": [{"path": f"{CANARY}.txt", "content": f"{CANARY} fixture"}],
        "assertions": [{"type": "regex", "value": f"RARE|{CANARY}-absent"}],
    }
    for n in range(3)
]


def with_holdout_folder(project, job, cases=SECRET_CASES):
    runner = Runner(project, job, holdout_path="private")
    content = json.dumps({"evals": cases}).encode()
    write_files({"private/skills/sql/evals/evals.json": File(data=content)}, runner.workspace)
    return runner


def published(project, runner):
    """Everything that others can read, with the comment's packed records opened."""
    bodies = [comment["body"] for comment in project.github.comments]
    packed = [body.split()[4] for body in bodies if body.startswith("<!-- skilleval v1")]
    files = [runner.folder / "summary", runner.folder / "output"]
    files += [*(runner.folder / "temp").rglob("*"), *runner.cache.rglob("*")]
    return [
        runner.log,
        json.dumps([request.body for request in project.github.requests]),
        *(zlib.decompress(base64.b64decode(one)).decode() for one in packed),
        *(f"{path} {path.read_text()}" for path in files if path.is_file()),
    ]


@pytest.mark.parametrize("where", ["repository", "folder"])
@pytest.mark.parametrize("path", ["red", "agent fails", "bad check", "own fault"])
def test_no_holdout_text_is_published(make_project, monkeypatch, where, path):
    cases = json.loads(json.dumps(SECRET_CASES))
    if path == "bad check":
        cases[0]["assertions"] = [{"type": "regex", "value": f"({CANARY}"}]
    inside = cases if where == "repository" else []
    project = make_project(skill("sql", "GOOD RARE", suite("sql", cases=1) + inside))
    project.tag("v1")
    if path == "agent fails":
        (project.lab / "hook").write_text('echo "$prompt" >&2; echo "$prompt"; exit 1')
    if path == "own fault":
        monkeypatch.setattr(results, "build", lambda contest, _: int(str(contest.comparison.cases)))
    job = project.label(project.open(OVERFIT), "release")
    runner = Runner(project, job) if inside else with_holdout_folder(project, job, cases)
    # A faulty case that base has too is left out, and the others still gate.
    refused = path == "bad check" and not inside
    assert runner.stage() == (2 if refused else 1 if path in ("red", "bad check") else 3)
    assert (CANARY in "".join(project.sessions)) == (not refused)
    assert [text for text in published(project, runner) if CANARY in text] == []


def test_a_forks_release_goes_by_what_was_found_with_the_private_folder(make_project):
    project = make_project(skill("sql", "GOOD RARE"))
    project.tag("v1")
    pull = project.open(text("sql", "GOOD RARE, reworded"), fork=True)
    check = project.label(pull, "release")
    assert run(project, check, holdout_path="private").status == 3
    assert (
        with_holdout_folder(project, project.say(pull, f"/eval {pull['head']['sha']}")).stage() == 0
    )
    rerun = run(project, check, holdout_path="private")
    assert rerun.verdicts == [("sql", "dev", "no_drop"), ("sql", "holdout", "no_drop")]


@pytest.mark.parametrize("event", ["merged", "open", "workflow_run", "repository_dispatch"])
def test_release_mode_gates_on_any_event(released, event):
    project, pull = released, released.open(OVERFIT)
    if event == "open":
        job = project.call_gate("pull_request", {"action": "opened", "pull_request": pull})
        job.sha, job.ref = pull["merge_commit_sha"], "refs/pull/1/merge"
    else:
        project.merge(pull)
        job = project.call_gate(event, {})
    if event == "merged":
        job.event, job.payload = "pull_request", {"action": "closed", "pull_request": pull}
    if event == "workflow_run":
        built = {"event": "push", "head_sha": job.sha, "head_repository": pull["base"]["repo"]}
        project.commit("main", text("sql", "GOOD RARE"))
        job = project.call_gate(event, {"workflow_run": built})
    ended = run(project, job)
    assert (ended.status, ended.outputs["verdict"]) == (1, "fail")
    assert ("sql", "holdout", "regressed") in ended.verdicts


def test_release_mode_does_not_run_what_a_forks_workflow_built(released):
    project, pull = released, released.open(OVERFIT, fork=True)
    head = pull["head"]
    built = {"event": "pull_request", "head_sha": head["sha"], "head_repository": head["repo"]}
    job = project.call_gate("workflow_run", {"workflow_run": built})
    ended = run(project, job)
    assert (ended.report["head"], ended.status) == (job.sha, 0)
