"""/eval commands on a pull request from the repository itself."""

import pytest

from skilleval_action.github import command_parser
from skilleval_action.github.command_parser import BadCommand, SlashCommand
from tests.support.github_project import MAINTAINER, SETTINGS, STRANGER, skill, suite, text
from tests.support.github_runner import Runner, run
from tests.support.github_server import Fault

HARMLESS, HARMFUL = text("sql", "GOOD, reworded"), text("sql", "Bad")
SHA = "0123456789abcdef" * 2 + "01234567"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("/eval", SlashCommand()),
        ("/EVAL  Holdout \r\nThanks!", SlashCommand(split="holdout")),
        ("/eval\u00a0triggers `a`, b", SlashCommand(split="triggers", skills=("a", "b"))),
        (f"/eval holdout a {SHA.upper()}", SlashCommand(split="holdout", skills=("a",), sha=SHA)),
        ("/eval budget $2.50", SlashCommand(verb="budget", usd=2.5)),
        (f"/eval budget 25 USD {SHA}", SlashCommand(verb="budget", usd=25, sha=SHA)),
        (
            "/eval accept: defaced on purpose",
            SlashCommand(verb="accept", reason="defaced on purpose"),
        ),
        ("/eval accept\n\nIt is\nmeant.", SlashCommand(verb="accept", reason="It is meant.")),
        (f"/eval accept {SHA} fine", SlashCommand(verb="accept", sha=SHA, reason="fine")),
    ],
)
def test_commands_are_read_as_people_type_them(body, expected):
    assert command_parser.is_command(body)
    assert command_parser.parse(body) == expected


@pytest.mark.parametrize(
    "body",
    [
        "/evals",
        "/eval accept",
        "/eval budget",
        "/eval budget 1,000",
        "/eval budget -1",
        "/eval budget nan",
        "/eval budget 99999",
        f"/eval {SHA} abcdef1",
    ],
)
def test_a_doubtful_command_is_refused(body):
    with pytest.raises(BadCommand):
        command_parser.parse(body)


@pytest.mark.parametrize(
    "body", ["> /eval", "```\n/eval\n```", "    /eval", "`/eval`", "Try\n/eval", "/evaluate", ""]
)
def test_quotes_code_and_other_words_are_no_command(body):
    assert not command_parser.is_command(body)


def test_strangers_bots_edits_and_issues_start_nothing(project):
    pull = project.open(HARMLESS)
    project.github.roles |= {"helper[bot]": "write"}
    jobs = [project.say(pull, "/eval holdout", by) for by in (STRANGER, "helper[bot]")]
    jobs += [project.say(pull, "/eval"), project.say(pull, "/eval")]
    jobs[2].payload["action"] = "edited"
    del jobs[3].payload["issue"]["pull_request"]
    for job in jobs:
        ended = run(project, job)
        assert (ended.status, ended.sessions, ended.outputs.get("verdict")) == (0, [], None)
        assert all(request.path.endswith("/permission") for request in ended.requests)


@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ("/eval help", "| `/eval holdout` |"),
        ("/eval holdot", "| `/eval holdout` |"),
        ("/eval holdout", "No changed skill has holdout cases. `skilleval split"),
        ("/eval abcdef1", "`abcdef1` is not a commit of this pull request"),
        ("/eval accept unseen", "had not been shown"),
    ],
)
def test_what_cannot_be_done_gets_a_reply_and_no_status(project, body, answer):
    pull = project.open(HARMLESS)
    job = project.say(pull, body)
    ended = run(project, job)
    assert (ended.status, ended.sessions, project.github.statuses) == (0, [], [])
    assert project.github.reactions == [(job.payload["comment"]["id"], "eyes")]
    (reply,) = project.replies(pull)
    assert answer in reply


def test_red_accept_green_and_it_holds_while_the_same_cases_fail(project):
    pull = project.open(HARMFUL)
    check = project.check(pull)
    assert run(project, check).status == 1
    assert run(project, project.say(pull, "/eval accept we dropped @that rule")).status == 0
    assert project.github.reruns == [check.id]
    assert project.states(pull["head"]["sha"]) == ["failure", "success"]

    rerun = run(project, check)
    assert (rerun.status, rerun.sessions, rerun.verdicts) == (0, [], [("sql", "dev", "regressed")])
    assert f"Accepted by `{MAINTAINER}`: “we dropped `@that` rule”" in project.comment(pull)

    queued = run(project, project.queue(pull))
    assert (queued.status, queued.sessions) == (0, [])

    project.push(pull, text("sql", "Bad, reworded"))
    assert run(project, project.check(pull)).status == 0


def test_accept_does_not_cover_what_was_pushed_after_it(project):
    pull = project.open(HARMFUL)
    run(project, project.check(pull))
    accept = project.say(pull, "/eval accept fine")
    project.push(pull, text("sql", "Worse"))
    check = project.check(pull)
    run(project, check)
    run(project, accept)
    assert "had not been shown" in project.replies(pull)[0]
    assert run(project, check).status == 1


def test_a_waiver_is_shown_as_waived(project):
    (project.lab / "hook").write_text("exit 1")
    pull = project.open(HARMLESS)
    check = project.check(pull)
    assert run(project, check).status == 3
    run(project, project.say(pull, "/eval accept the provider is down"))
    rerun = run(project, check)
    assert (rerun.status, rerun.sessions, rerun.verdicts) == (0, [], [("sql", "dev", "unmeasured")])
    assert "Waived by" in project.comment(pull) and "✅" not in project.comment(pull)


def test_budget_hands_over_to_the_job_which_goes_on_where_it_stopped(make_project):
    project = make_project(skill("sql") | {"skilleval.toml": "max_cost = 0.08\n" + SETTINGS})
    pull = project.open(HARMFUL)
    check = project.check(pull)
    short = run(project, check)
    assert short.status == 3 and short.sessions

    asked = run(project, project.say(pull, "/eval budget 5"))
    assert (asked.status, asked.sessions, project.github.reruns) == (0, [], [check.id])
    rerun = run(project, check)
    assert rerun.status == 1
    assert rerun.report["sessions"]["cached"] >= len(short.sessions)
    assert project.states(pull["head"]["sha"]) == ["error", "pending", "failure"]
    assert "$5.00" in project.comment(pull)


def test_adversarial_runs_in_the_job_and_only_for_the_named_skill(make_project):
    def both(name):
        return skill(name, "GOOD SAFE", suite(name) + suite(name, "adversarial", "SAFE"))

    project = make_project(both("sql") | both("docs"))
    pull = project.open(text("sql", "GOOD") | text("docs", "GOOD"))
    check = project.check(pull)
    assert run(project, check).status == 0
    assert run(project, project.say(pull, "/eval adversarial sql")).sessions == []
    rerun = run(project, check)
    assert rerun.status == 1
    assert {session[:-2] for session in rerun.sessions} == {"sql adversarial"}


@pytest.mark.parametrize("obstacle", ["permission", "running"])
def test_where_it_cannot_rerun_it_says_to(project, no_waiting, obstacle):
    pull = project.open(HARMLESS)
    project.check(pull)
    job = project.say(pull, "/eval")
    permissions = project.permissions(job) | ({"actions": None} if obstacle == "permission" else {})
    run(project, job, permissions=permissions)
    (reply,) = project.replies(pull)
    assert "re-run its job" in reply
    assert ("actions: write" if obstacle == "permission" else "still running") in reply
    assert project.states(pull["head"]["sha"]) == ["pending", "error"]


def test_an_accept_that_cannot_be_recorded_fails(project, no_waiting):
    pull = project.open(HARMFUL)
    check = project.check(pull)
    run(project, check)
    project.github.faults.append(Fault("PATCH", "/comments", times=4))
    assert run(project, project.say(pull, "/eval accept fine")).status != 0
    assert "Could not update the comment" in project.replies(pull)[0]
    assert project.states(pull["head"]["sha"])[-1] == "error"
    assert run(project, check).status == 1


def test_an_accept_during_a_run_is_not_overwritten_by_it(project):
    pull = project.open(HARMFUL)
    check = project.check(pull)
    run(project, check)
    under_way = Runner(project, check).measure()
    run(project, project.say(pull, "/eval accept fine"))
    assert under_way.finish().status == 0
    assert "Accepted by" in project.comment(pull)


@pytest.mark.parametrize(
    ("obstacle", "cause", "cure"),
    [
        ("old", "over a month ago", "close and reopen"),
        ("attempts", "50 attempts", "close and reopen"),
        ("expired", "has expired", "close and reopen"),
        ("misnamed", "no workflow `evals.yml`", "`check-workflow`"),
    ],
)
def test_a_refused_rerun_gets_its_real_cause_and_a_cure(project, obstacle, cause, cure):
    pull = project.open(HARMLESS)
    check = project.check(pull)
    check.attempt = 51 if obstacle == "attempts" else 1
    project.finish(check, passed=False)
    project.github.pass_time(days={"old": 31, "expired": 91}.get(obstacle, 0))
    workflow = "evals.yml" if obstacle == "misnamed" else "skilleval.yml"
    run(project, project.say(pull, "/eval"), check_workflow=workflow)
    (reply,) = project.replies(pull)
    assert cause in reply and cure in reply and "actions: write" not in reply


def test_a_skill_whose_name_is_hexadecimal_can_be_named(make_project):
    project = make_project(skill("defaced", cases=suite("a") + suite("a", "holdout")))
    pull = project.open(text("defaced", "GOOD, reworded"))
    ended = run(project, project.say(pull, "/eval holdout defaced"))
    assert ("defaced", "holdout", "no_drop") in ended.verdicts


def test_a_short_sha_of_letters_alone_is_still_a_sha():
    command = command_parser.for_head(
        command_parser.parse("/eval sql DEFACED"), "defaced" + SHA[7:]
    )
    assert command == SlashCommand(skills=("sql",), sha="defaced")


@pytest.mark.parametrize("where", ["pull request", "fork", "tag"])
def test_a_cap_comes_with_the_cure_that_works_there(make_project, where):
    project = make_project(skill("sql") | {"skilleval.toml": "max_cost = 0.03\n" + SETTINGS})
    pull = project.open(HARMLESS, fork=where == "fork")
    head = pull["head"]["sha"]
    job, cure = {
        "pull request": (project.check(pull), "`/eval budget <dollars>`"),
        "fork": (project.say(pull, f"/eval {head}"), f"`/eval budget <dollars> {head}`"),
        "tag": (project.tag("v1"), "`max_cost` in skilleval.toml"),
    }[where]
    ended = run(project, job)
    assert ended.status == 3 and cure in ended.summary
    assert ("max_cost" in ended.summary) == (where == "tag")


@pytest.mark.parametrize("fork", [False, True])
def test_all_runs_the_whole_suite_from_then_on(make_project, fork):
    project = make_project(skill("sql", cases=suite("sql", cases=24)))
    pull = project.open(text("sql", "GOOD, reworded"), fork=fork)
    check, commit = project.check(pull), pull["head"]["sha"] if fork else ""
    project.finish(check, passed=False)
    sampled = run(project, project.say(pull, f"/eval {commit}") if fork else check)
    assert sampled.report["skills"][0]["case_count"] < 24
    run(project, project.say(pull, "/eval all sql"))
    assert "covers every changed skill" in project.replies(pull)[-1]

    run(project, check)
    run(project, project.say(pull, f"/eval all {commit}"))
    whole = run(project, check)
    assert (whole.status, whole.report["skills"][0]["case_count"]) == (0, 24)
    if not fork:
        project.push(pull, text("sql", "GOOD, once more"))
        assert len(set(run(project, project.check(pull)).sessions)) == 24


def test_small_looks_stay_on_record_until_all_is_asked_for(make_project):
    names, files, edits = "abcd", {}, {}
    for name in names:
        files |= skill(name, cases=suite(name, cases=2))
        edits |= text(name, "GOOD, reworded")
    project = make_project(files)
    pull = project.open(edits)
    check = project.check(pull)
    project.finish(check, passed=False)
    first, again = run(project, check), run(project, check)
    assert (first.status, len(first.sessions), again.sessions) == (0, 8, [])
    assert again.summary.count("<sub>small look</sub>") == len(names)

    run(project, project.say(pull, "/eval all"))
    whole = run(project, check)
    assert [row["change"]["delta"] for row in whole.report["skills"]] == [0] * len(names)
    assert "small look" not in whole.summary


@pytest.mark.parametrize("fork", [False, True])
def test_budget_goes_on_from_the_skills_that_finished(make_project, fork):
    names, files, edits = ("one", "two", "three"), {}, {}
    for name in names:
        files |= skill(name)
        edits |= text(name, f"GOOD, says {name}")
    project = make_project(files)
    pull = project.open(edits, fork=fork)
    check, commit = project.check(pull), pull["head"]["sha"] if fork else ""
    project.finish(check, passed=False)

    def with_cap(usd):
        command = run(project, project.say(pull, f"/eval budget {usd} {commit}"))
        return command if fork else run(project, check)

    short = with_cap(0.12)
    done = {name for name, _, verdict in short.verdicts if verdict == "no_drop"}
    assert short.status == 3 and 0 < len(done) < len(names)
    assert "/eval budget" in project.comment(pull)
    rest = with_cap(5)
    assert rest.status == 0 and not done & {session.split()[0] for session in rest.sessions}
