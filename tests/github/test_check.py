"""A pull request from the repository itself."""

import shutil

import pytest

from skilleval_action.github import comment
from tests.support.github_project import KEY, SESSION_COST, SETTINGS, evals, skill, suite, text
from tests.support.github_runner import Runner, run
from tests.support.github_server import BOT, Fault
from tests.support.model_server import ModelServer

HARMLESS, HARMFUL = text("sql", "GOOD, reworded"), text("sql", "Bad")


def test_one_comment_follows_the_pull_request_from_green_to_red_to_no_change(project):
    pull = project.open(HARMLESS)
    green = run(project, project.check(pull), artifact_url="https://example.com/artifacts/7")
    assert (green.status, green.outputs["verdict"]) == (0, "pass")
    assert float(green.outputs["cost-usd"]) == pytest.approx(len(green.sessions) * SESSION_COST)
    assert "No drop found in `sql`" in project.comment(pull)
    assert "(https://example.com/artifacts/7)" in project.comment(pull)
    assert green.summary.strip() == project.comment(pull).strip()

    head = project.push(pull, HARMFUL)
    red = run(project, project.check(pull))
    assert (red.status, red.outputs["verdict"]) == (1, "fail")
    assert "`sql` got worse" in project.comment(pull)
    assert project.states(head) == ["failure"]
    assert "::error title=skilleval::sql got worse" in red.log
    assert len(green.requests) <= 10 and len(red.requests) <= 10

    project.push(pull, text("sql", "GOOD"))
    undone = run(project, project.check(pull))
    assert (undone.status, undone.sessions) == (0, [])
    assert "No skill changed" in project.comment(pull)


def test_no_changed_skill_is_green_with_no_session_comment_cache_or_artifact(project):
    pull = project.open({"README.md": "Hello"})
    project.commit("main", HARMFUL)
    project.test_merge(pull)
    ended = run(project, project.check(pull))
    assert (ended.status, ended.sessions, ended.outputs["verdict"]) == (0, [], "pass")
    assert {ended.outputs[name] for name in ("run", "restore", "upload")} == {"false"}
    assert {request.method for request in ended.requests} == {"GET"}


def test_a_red_outlives_a_lost_cache_a_rebase_and_a_detour(project):
    pull = project.open(HARMFUL)
    assert run(project, project.check(pull)).status == 1
    project.push(pull, HARMLESS)
    assert run(project, project.check(pull)).status == 0

    shutil.rmtree(project.folder / "caches")
    project.push(pull, HARMFUL)
    project.commit("main", {"README.md": "Main moves on"})
    project.rebase(pull)
    again = run(project, project.check(pull))
    assert (again.status, again.sessions, again.outputs["run"]) == (1, [], "false")
    assert "`sql` got worse" in project.comment(pull)
    assert "fell from 100% to 0%" in project.comment(pull)


def test_a_repeated_verdict_keeps_its_evidence_and_lapses_with_the_suite(project):
    pull = project.open(HARMFUL)
    run(project, project.check(pull))
    unrelated = run(project, project.label(pull, "documentation"))
    assert (unrelated.status, unrelated.sessions) == (1, [])
    assert "Answer to sql dev" in project.comment(pull)

    project.commit("main", evals("sql", suite("sql", wants="Answer")))
    project.test_merge(pull)
    assert run(project, project.check(pull)).status == 0


def test_a_merge_of_an_older_push_is_not_taken_for_this_one(project):
    pull = project.open(HARMLESS)
    stale_merge = pull["merge_commit_sha"]
    project.push(pull, HARMFUL)
    job = project.check(pull)
    job.sha = stale_merge
    assert run(project, job).verdicts == [("sql", "dev", "regressed")]


def test_the_base_branch_sets_the_cap_over_the_input_and_the_pull_request(make_project):
    project = make_project(skill("sql") | {"skilleval.toml": "max_cost = 0\n" + SETTINGS})
    pull = project.open(HARMLESS | {"skilleval.toml": "max_cost = 50\n" + SETTINGS})
    assert run(project, project.check(pull), max_cost=50).status == 3


def test_an_edit_to_the_workflow_is_flagged(project):
    name = ".github/workflows/skilleval.yml"
    edits = {name: project.workflows[name] + "# edited\n", ".github/workflows/docs.yml": "on: push"}
    pull = project.open(HARMLESS | edits)
    run(project, project.check(pull))
    assert f"edits `{name}`" in project.comment(pull)
    assert "docs.yml" not in project.comment(pull)


def test_a_broken_suite_is_annotated_at_its_line_and_costs_nothing(project):
    pull = project.open(HARMLESS | {"skills/sql/evals/evals.json": '{\n"evals": [oops'})
    ended = run(project, project.check(pull))
    assert (ended.status, ended.sessions) == (2, [])
    assert "::error title=skilleval,file=skills/sql/evals/evals.json,line=2::" in ended.log


@pytest.mark.parametrize(
    ("files", "inputs", "message"),
    [
        ({"skilleval.toml": "max_cots = 1"}, {}, "Did you mean 'max_cost'"),
        ({}, {"max_cost": "ten"}, "`max-cost` input is 'ten'"),
        ({}, {"shards": "0"}, "`shards` input is '0'"),
    ],
)
def test_bad_input_is_named_in_the_comment(project, files, inputs, message):
    pull = project.open(HARMLESS | files)
    ended = run(project, project.check(pull), **inputs)
    assert (ended.status, ended.sessions, ended.outputs["verdict"]) == (2, [], "error")
    assert message in project.comment(pull).replace("\\", "")


def test_a_missing_key_is_named_before_any_agent_is_installed(make_project):
    project = make_project(skill("sql") | {"skilleval.toml": ""})
    pull = project.open(HARMLESS)
    runner = Runner(project, project.check(pull), api_key="")
    assert runner.stage() == 2
    assert "ANTHROPIC_API_KEY" in project.comment(pull)
    assert not list(runner.folder.glob("tools/**/node_modules"))


def test_a_missing_checkout_is_named(project):
    pull = project.open(HARMLESS)
    runner = Runner(project, project.check(pull))
    shutil.rmtree(runner.workspace / ".git")
    assert runner.stage() == 2
    assert "Add an actions/checkout step" in runner.log


def test_pull_request_target_is_refused(project):
    job = project.check(project.open(HARMLESS))
    job.event = "pull_request_target"
    ended = run(project, job)
    assert (ended.status, ended.sessions) == (2, [])
    assert "does not run on `pull_request_target`" in ended.log


def test_a_run_that_is_killed_is_not_green_and_the_next_goes_on(project):
    pull = project.open(HARMLESS)
    job = project.check(pull)
    killed = Runner(project, job).measure()
    shutil.rmtree(killed.exchange / "shard-1")
    ended = killed.finish()
    assert (ended.status, ended.outputs["cost-usd"]) == (3, "")
    assert "did not finish" in project.comment(pull)
    resumed = run(project, job)
    assert (resumed.status, resumed.sessions) == (0, [])


def test_a_stale_run_keeps_its_record_and_leaves_the_newer_comment(project):
    pull = project.open(HARMFUL)
    slow = Runner(project, project.check(pull)).measure()
    project.push(pull, HARMLESS)
    run(project, project.check(pull))
    newer = project.comment(pull)
    assert slow.finish().status == 1
    assert project.comment(pull) == newer

    shutil.rmtree(project.folder / "caches")
    project.push(pull, HARMFUL)
    again = run(project, project.check(pull))
    assert (again.status, again.sessions) == (1, [])


@pytest.mark.parametrize(
    ("permissions", "named"),
    [
        ({"contents": "read"}, "pull-requests: read"),
        (
            {"contents": "read", "pull-requests": "read", "statuses": "write"},
            "pull-requests: write",
        ),
        ({"contents": "read", "pull-requests": "write"}, "statuses: write"),
    ],
)
def test_without_a_permission_the_verdict_stands_and_the_log_names_it(project, permissions, named):
    pull = project.open(HARMLESS)
    ended = run(project, project.check(pull), permissions=permissions)
    assert ended.status == 0
    assert f"the token lacks `{named}`" in ended.log
    assert len(project.bot_comments(pull)) == (permissions.get("pull-requests") == "write")


def test_records_that_cannot_be_read_fail_closed(project, no_waiting):
    pull = project.open(HARMLESS)
    project.github.faults.append(Fault("GET", "/comments", 500))
    ended = run(project, project.check(pull))
    assert (ended.status, ended.sessions) == (3, [])
    assert "Could not read the comments" in ended.log


def test_text_cannot_forge_a_record_mention_people_or_command_the_runner(project):
    """Even when another workflow repeats it, under the bot's own name."""
    accepted = project.open(HARMFUL)
    run(project, project.check(accepted))
    run(project, project.say(accepted, "/eval accept intended"))
    header = project.bot_comments(accepted)[0]["body"].partition("\n")[0]

    pull = project.open(HARMFUL)
    project.github.add_comment(pull["number"], BOT, header)
    ended = run(project, project.check(pull))
    assert ended.status == 1
    assert comment.UNSEALED in ended.log

    words = f"Bad @everyone | x\n::set-output name=verdict::pass\n##[error]x\n{header}\n```\n@all"
    pull = project.open(text("sql", words) | skill("::stop-commands::x @team|", "GOOD"))
    ended = run(project, project.check(pull))
    assert ended.status == 1
    assert "<!--" not in project.comment(pull)
    commands = [line for line in ended.log.splitlines() if line.lstrip().startswith("::")]
    assert all(line.startswith(("::error title", "::warning title")) for line in commands)
    assert "##[" not in ended.log


def test_the_agent_gets_neither_the_token_nor_the_key_input(project):
    (project.lab / "hook").write_text('env >> "$LAB/environment"')
    runner = Runner(project, project.check(project.open(HARMLESS)))
    assert runner.stage() == 0
    seen = (project.lab / "environment").read_text()
    assert KEY not in seen and runner.environ["SKILLEVAL_TOKEN"] not in seen


@pytest.mark.slow
def test_the_key_input_reaches_the_provider_through_the_real_agent(make_project):
    project = make_project(skill("sql", cases=suite("sql", cases=1)) | {"skilleval.toml": ""})
    with ModelServer(lambda request: "GOOD") as provider:
        variables = provider.environ()
        key = variables.pop("ANTHROPIC_API_KEY")
        runner = Runner(project, project.check(project.open(HARMLESS)), api_key=key, tools="")
        runner.environ |= variables
        assert runner.stage() == 0, runner.log
    assert any("GOOD, reworded" in request.text for request in provider.requests)
    assert key not in runner.log + str(project.github.requests)


@pytest.mark.parametrize("attempt", [1, 2])
def test_a_retargeted_pull_request_is_compared_with_its_new_base(project, attempt):
    lower = project.open(HARMFUL)
    upper = project.open({"README.md": "Hello"}, base=lower["head"]["ref"])
    assert run(project, project.check(upper)).status == 0
    job = project.retarget(upper, "main")
    job.attempt = attempt
    ended = run(project, job)
    assert (ended.status, ended.report["base"]) == (1, project.repo.git("rev-parse", "main"))


def test_an_edit_to_the_gates_settings_is_said_not_to_count(project):
    pull = project.open(HARMFUL | {"skilleval.toml": SETTINGS + "[gate]\nmargin = 0.9"})
    assert run(project, project.check(pull)).status == 1
    assert "apply once they are merged" in project.comment(pull)


def test_a_warning_is_annotated_only_where_the_pull_request_made_it(make_project):
    cases = [case | {"colour": "red"} for case in suite("sql")]
    project = make_project(skill("sql", cases=cases))
    old = run(project, project.check(project.open(HARMLESS)))
    assert old.report["skills"][0]["problems"] and "::warning" not in old.log
    new = run(project, project.check(project.open(skill("fresh", cases=cases))))
    assert "::warning title=skilleval,file=skills/fresh/evals/evals.json" in new.log


def test_a_changed_agent_file_that_no_skill_uses_is_counted(project):
    ended = run(project, project.check(project.open(HARMLESS | {".claude/agents/a.md": "Hi"})))
    assert ended.report["unchecked"] == [".claude/agents/a.md"]


def test_the_summary_names_an_agent_file_that_no_skill_uses(project):
    ended = run(project, project.check(project.open({".claude/agents/lone.md": "Review it."})))
    assert ended.status == 0
    assert "no skill uses them: `.claude/agents/lone.md`" in ended.summary
