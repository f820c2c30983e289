"""A skill that changes with its set-up gets one verdict, on GitHub and in the CLI."""

import json

import pytest

from tests.support.github_project import AGENT, SETTINGS, evals, skill, suite, text
from tests.support.github_runner import run
from tests.support.repo import skilleval

TOLD = AGENT.replace("cat ./*.txt", 'cat "$SKILLEVAL_SYSTEM_FILE"')
BIG = SETTINGS.replace("[agent]", '[[agent]]\nmodel = "big"\ninstructions = ["AGENTS.md"]')
SMALL = '[[agent]]\nkind = "command"\ncommand = ["sh", "agent.sh"]\nenv = ["LAB"]\n'
# One check needs a word of the instructions and a word of the skill.
CHECKS = [{"type": "regex", "value": "(?s)STAGING.*DEPLOY"}, {"type": "contains", "value": "GOOD"}]
CASES = [case | {"assertions": CHECKS} for case in suite("ship", cases=4)]
BASE = {"agent.sh": TOLD, "skilleval.toml": BIG, "AGENTS.md": "STAGING"}


def edit(instructions, body):
    return {"AGENTS.md": instructions} | text("ship", body)


@pytest.fixture
def project(make_project):
    return make_project(BASE | skill("ship", "GOOD DEPLOY", CASES))


@pytest.fixture(params=["github", "cli"])
def check(request, project, monkeypatch):
    def on_github(files):
        ended = run(project, project.check(project.open(files)))
        return ended.status, ended.report["skills"]

    def in_the_cli(files):
        project.open(files)
        monkeypatch.chdir(project.repo.root)
        monkeypatch.setenv("LAB", str(project.lab))
        out = project.folder / "out"
        result = skilleval("check", "-y", "--no-cache", "--out", str(out))
        return result.exit_code, json.loads((out / "report.json").read_text())["skills"]

    return on_github if request.param == "github" else in_the_cli


def rates(row):
    return [row["arms"][arm]["pass_rate"] for arm in ("base", "head")]


@pytest.mark.parametrize(
    ("files", "status", "after"),
    [
        (edit("Hello", "GOOD"), 1, 0.5),
        (edit("Hello", "GOOD DEPLOY, reworded"), 1, 0.5),
        (edit("STAGING DEPLOY", "GOOD"), 0, 1),
        (edit("Hello", "GOOD STAGING DEPLOY"), 0, 1),
    ],
    ids=["both harmed", "instructions harmed", "moved out of the skill", "moved into the skill"],
)
def test_what_main_has_is_compared_with_what_it_will_have(project, check, files, status, after):
    ended, [row] = check(files)
    assert (ended, row["name"], rates(row), row["blame"]) == (status, "ship", [1, after], [])
    assert row["verdict"] == ("regressed" if status else "no_drop")


def test_an_added_agent_does_not_block(check):
    status, rows = check({"skilleval.toml": BIG.replace("[[agent]]", SMALL + "[[agent]]")})
    assert (status, [row["verdict"] for row in rows]) == (0, ["skipped"])
    assert "an added agent" in rows[0]["why"]


def test_an_added_agent_is_not_taken_for_the_one_whose_instructions_changed(check):
    added = {"skilleval.toml": BIG.replace("[[agent]]", SMALL + "[[agent]]")}
    status, rows = check(added | edit("STAGING DEPLOY", "GOOD"))
    assert status == 0
    assert [rates(row) for row in rows if row["agent"] and row["agent"]["model"]] == [[1, 1]]


def test_its_limits_and_program_stay_those_of_base(project, check):
    limited = {"skilleval.toml": BIG.replace("[forks]", "timeout = 0.001\n[forks]")}
    status, rows = check(limited | {"agent.sh": "exit 1"} | edit("STAGING DEPLOY", "GOOD"))
    assert (status, [rates(row) for row in rows if row["name"] == "ship"]) == (0, [[1, 1]])


def test_the_other_skills_share_a_row_and_no_case_is_in_two(project, check):
    project.commit("main", skill("sql"))
    _, rows = check(edit("STAGING DEPLOY", "GOOD"))
    prompts = {row["name"]: {case["prompt"].split()[0] for case in row["cases"]} for row in rows}
    assert prompts == {"ship": {"ship"}, "set-up": {"sql"}}


def test_a_slight_edit_does_not_shrink_the_look_at_the_set_up(check):
    description = text("ship", "GOOD DEPLOY")["skills/ship/SKILL.md"].replace(
        "description: ", "description: Also, "
    )
    _, rows = check({"AGENTS.md": "STAGING, reworded", "skills/ship/SKILL.md": description})
    [row] = [row for row in rows if row["split"] == "dev"]
    assert (row["case_count"], row["small_look"]) == (4, False)


def test_new_instructions_with_new_checks_are_an_intended_change_that_then_gates(project):
    checks = [{"type": "regex", "value": "(?s)LIVE.*DEPLOY"}, CHECKS[1]]
    rewritten = evals("ship", [case | {"assertions": checks} for case in CASES])
    pull = project.open({"AGENTS.md": "LIVE"} | rewritten)
    assert run(project, project.check(pull)).verdicts == [("ship", "dev", "regressed")]
    assert "The expected behaviour of `ship` changed" in project.comment(pull)
    assert "it scores **100%**" in project.comment(pull)
    run(project, project.say(pull, "/eval accept we are live"))
    project.push(pull, {"AGENTS.md": "LIVE, reworded"})
    assert run(project, project.check(pull)).status == 0
    project.push(pull, {"AGENTS.md": "Hello"})
    assert run(project, project.check(pull)).status == 1


def test_a_skills_accept_does_not_cover_a_later_change_of_its_set_up(make_project):
    cases = [*CASES, *(case | {"id": "old"} for case in suite("old", wants="OLD", cases=1))]
    project = make_project(BASE | skill("ship", "GOOD DEPLOY OLD", cases))
    pull = project.open(text("ship", "GOOD DEPLOY"))
    run(project, project.check(pull))
    assert run(project, project.say(pull, "/eval accept retired")).status == 0
    project.push(pull, {"AGENTS.md": "Hello"})
    assert run(project, project.check(pull)).status == 1


def test_a_fork_chooses_no_instructions_for_its_skill(project):
    pull = project.open(edit("STAGING DEPLOY", "GOOD"), fork=True)
    run(project, project.check(pull))
    ended = run(project, project.say(pull, f"/eval {pull['head']['sha']}"))
    assert ("ship", "dev", "regressed") in ended.verdicts


def test_instructions_that_name_the_evals_reach_no_session_of_the_skill(project):
    naming = {"skilleval.toml": BIG.replace('"AGENTS.md"', '"AGENTS.md", "skills/ship/evals"')}
    ended = run(project, project.check(project.open(naming | text("ship", "GOOD"))))
    assert sorted(ended.verdicts) == [("set-up", "dev", "unmeasured"), ("ship", "dev", "regressed")]


def test_a_release_runs_the_skill_in_the_set_up_that_it_will_have(project):
    project.tag("v1")
    pull = project.open(edit("STAGING DEPLOY", "GOOD"), branch="release/2")
    ended = run(project, project.check(pull))
    assert (ended.status, ended.verdicts) == (0, [("ship", "dev", "no_drop")])
