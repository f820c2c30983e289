"""Pull requests whose own run has no key and cannot write."""

import pytest

from tests.support.github_project import STRANGER, evals, skill, suite, text
from tests.support.github_runner import run

HARMLESS, HARMFUL = text("sql", "GOOD, reworded"), text("sql", "Bad")


def test_a_fork_gets_to_green_and_stays_green_through_a_rebase_and_the_queue(project):
    pull = project.open(HARMLESS, fork=True)
    command, check = f"/eval {pull['head']['sha']}", project.check(pull)
    waiting = run(project, check)
    assert (waiting.status, waiting.sessions, project.github.comments) == (3, [], [])
    assert f"`{command}`" in waiting.summary and command in waiting.log
    assert "::warning" not in waiting.log

    assert run(project, project.say(pull, command, STRANGER)).sessions == []
    for vague in ("/eval", command[:16]):
        assert run(project, project.say(pull, vague)).sessions == []
        assert command in project.replies(pull)[-1]

    run(project, project.say(pull, "/eval sql"))
    assert f"/eval sql {pull['head']['sha']}" in project.replies(pull)[-1]
    run(project, project.say(pull, "/eval holdot"))
    assert "| `/eval holdout` |" in project.replies(pull)[-1]

    assert run(project, project.say(pull, command)).status == 0
    assert project.states(pull["head"]["sha"]) == ["pending", "success"]
    assert project.github.reruns == [check.id]
    assert run(project, check).status == 0

    project.commit("main", {"README.md": "Main moves on"})
    project.rebase(pull)
    for job in (project.check(pull), project.queue(pull)):
        ended = run(project, job)
        assert (ended.status, ended.sessions) == (0, [])


def test_only_the_named_commit_runs_whatever_is_pushed_in_between(project):
    pull = project.open(HARMLESS, fork=True)
    read = pull["head"]["sha"]
    command = project.say(pull, f"/eval {read}")
    swapped = project.push(pull, HARMFUL)
    check = project.check(pull)
    run(project, check)
    assert run(project, command).verdicts == [("sql", "dev", "no_drop")]
    assert (project.states(read), project.states(swapped)) == (["pending", "success"], [])
    assert "has moved on" in project.comment(pull)
    assert run(project, check).status == 3


def test_a_forks_suite_agent_and_settings_do_not_count(project):
    own = evals("sql", suite("easy", wants="Answer")) | {"agent.sh": 'echo GOOD; touch "$LAB/ran"'}
    pull = project.open(HARMFUL | own | {"skilleval.toml": "[gate]\nmargin = 0.99"}, fork=True)
    check = project.check(pull)
    run(project, check)
    ended = run(project, project.say(pull, f"/eval {pull['head']['sha']}"))
    assert ended.status == 1
    assert all(session.startswith("sql dev") for session in ended.sessions)
    assert not (project.lab / "ran").exists()
    assert run(project, check).status == 1

    run(project, project.say(pull, "/eval accept intended"))
    assert run(project, check).status == 0


def test_a_forks_new_skill_runs_its_cases_without_its_commands(project):
    cases = suite("fresh")
    cases[0]["assertions"].append({"type": "command", "command": "false"})
    cases[1]["setup"] = ["true"]
    pull = project.open(skill("fresh", cases=cases), fork=True)
    run(project, project.check(pull))
    ended = run(project, project.say(pull, f"/eval {pull['head']['sha']}"))
    assert ended.verdicts == [("fresh", "dev", "new"), ("fresh", "triggers", "skipped")]
    assert ended.report["skills"][0]["arms"]["head"]["pass_rate"] == 1
    own = {session for session in ended.sessions if session.startswith("fresh")}
    assert own == {"fresh dev 0", "fresh dev 2"}


def test_a_fork_is_validated_for_free_and_passes_when_it_changes_no_skill(project):
    broken = project.open(HARMLESS | {"skills/sql/evals/evals.json": "{"}, fork=True)
    ended = run(project, project.check(broken))
    assert ended.status == 2 and "file=skills/sql/evals/evals.json" in ended.log
    assert run(project, project.check(project.open({"README.md": "Hi"}, fork=True))).status == 0


def test_dependabot_waits_like_a_fork_and_can_be_waived_by_commit(project):
    pull = project.open(HARMLESS, author="dependabot[bot]")
    check = project.check(pull)
    assert f"/eval {pull['head']['sha']}" in run(project, check).summary
    waived = run(project, project.say(pull, f"/eval accept {pull['head']['sha']} a version bump"))
    assert waived.sessions == []
    assert run(project, check).status == 0


def test_a_rerun_and_a_command_agree_after_main_changed_the_suite(project):
    pull = project.open(HARMLESS, fork=True)
    check = project.check(pull)
    run(project, check)
    project.commit("main", evals("sql", suite("sql", cases=4)))
    project.test_merge(pull)
    run(project, project.say(pull, f"/eval {pull['head']['sha']}"))
    assert run(project, check).status == 0


def test_the_queue_measures_a_combination_that_no_record_covers(make_project):
    project = make_project(skill("sql", "GOOD\n\none\n\ntwo\n\nthree\n\nGOOD"))
    first = project.open(text("sql", "Gone\n\none\n\ntwo\n\nthree\n\nGOOD"))
    second = project.open(text("sql", "GOOD\n\none\n\ntwo\n\nthree\n\nGone"))
    assert run(project, project.check(second)).status == 0
    project.merge(first)
    assert run(project, project.queue(second)).status == 1
    assert "got worse" in project.comment(second)
    again = run(project, project.queue(second))
    assert (again.status, again.sessions) == (1, [])


@pytest.mark.parametrize("approved", [False, True])
def test_a_command_reruns_only_the_named_commits_check(project, approved):
    pull = project.open(HARMLESS, fork=True)
    read, check = pull["head"]["sha"], project.check(pull)
    run(project, check)
    project.push(pull, {"README.md": "Not read yet"})
    later = project.check(pull, approved=approved)
    if approved:
        run(project, later)
    run(project, project.say(pull, f"/eval {read}"))
    assert project.github.reruns == [check.id]


def test_no_command_starts_a_run_that_awaits_approval(project):
    pull = project.open(HARMLESS, fork=True)
    project.check(pull, approved=False)
    run(project, project.say(pull, f"/eval {pull['head']['sha']}"))
    assert project.github.reruns == []
    assert "awaits approval" in project.replies(pull)[-1]


def test_a_fork_gets_one_comment_from_waiting_to_its_result_and_back(project):
    pull = project.open(HARMLESS | {"agent.sh": 'touch "$LAB/ran"'}, fork=True)
    check = project.check(pull)
    run(project, check)
    ended = run(project, project.after(check))
    assert (ended.status, ended.sessions, (project.lab / "ran").exists()) == (0, [], False)
    assert "free checks passed" in project.comment(pull)
    assert f"```text\n/eval {pull['head']['sha']}\n```" in project.comment(pull)

    run(project, project.say(pull, "/eval accept a commit that is not named"))
    assert run(project, check).status == 3

    run(project, project.say(pull, f"/eval {pull['head']['sha']}"))
    result = project.comment(pull)
    assert run(project, check).status == 0
    run(project, project.after(check))
    assert project.comment(pull) == result and "No drop found" in result

    later = project.push(pull, HARMFUL)
    run(project, project.after(project.check(pull)))
    assert f"/eval {later}" in project.comment(pull)
    project.push(pull, HARMLESS)
    check = project.check(pull)
    assert run(project, check).status == 0
    run(project, project.after(check))
    assert "No drop found" in project.comment(pull)


def test_a_forks_comment_names_its_errors_and_no_command(project):
    pull = project.open(HARMLESS | {"skills/sql/evals/evals.json": "{"}, fork=True)
    run(project, project.after(project.check(pull)))
    assert "evals.json" in project.comment(pull)
    assert "passed" not in project.comment(pull) and "/eval " + pull["head"][
        "sha"
    ] not in project.comment(pull)


@pytest.mark.parametrize("case", ["no skill", "moved on", "not a fork"])
def test_no_comment_follows_a_check(project, case):
    files = {"README.md": "Hi"} if case == "no skill" else HARMLESS
    pull = project.open(files, fork=case != "not a fork")
    check = project.check(pull)
    if case == "moved on":
        project.push(pull, HARMFUL)
    assert run(project, project.after(check)).status == 0
    assert (project.github.comments, project.github.statuses) == ([], [])
