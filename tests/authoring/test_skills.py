"""The skills in skills/: they are valid, they name only what exists, and their checks work."""

import json
import re
import shlex
import shutil
import typing
from collections import defaultdict
from pathlib import Path

import pytest
import typer.main

from skilleval_action import cli
from skilleval_action.authoring import working_copy
from skilleval_action.checks import registry
from tests.authoring import takes
from tests.support import judge
from tests.support.repo import skilleval

SKILLS = Path(__file__).parents[2] / "skills"
HILLCLIMB = SKILLS / "eval-hillclimb"
INSTRUCTIONS = "\n".join(
    path.read_text() for path in (HILLCLIMB / "SKILL.md", *HILLCLIMB.glob("references/*"))
)
CHECK_TYPES = {
    name
    for check in typing.get_args(typing.get_args(registry.Check)[0])
    for name in typing.get_args(check.model_fields["type"].annotation)
}
SETTINGS = f"""\
[agent]
kind = "command"
command = ["sh", "agent.sh"]
env = ["STAGE"]
[judge]
command = {json.dumps(judge.COMMAND)}
"""
AGENT = Path(__file__).with_name("player.sh").read_text()


@pytest.fixture
def bundled(repo):
    shutil.copytree(SKILLS, repo.root / "skills")
    repo.write({"agent.sh": AGENT, "skilleval.toml": SETTINGS})
    return lambda name: working_copy.find(repo.root, name, {}).suite


@pytest.fixture
def play(bundled, tmp_path, monkeypatch):
    """Runs the scripts on their cases. Each check, with the verdicts that it gave."""
    monkeypatch.setenv("STAGE", str(tmp_path))

    def run(name, scripts):
        cases = {case.id: case for case in bundled(name).cases}
        for case_id, listed in scripts.items():
            opening = cases[case_id].task.prompt.split("\n")[0]
            (stage := tmp_path / re.sub("[^a-z]", "", opening)[:100]).mkdir()
            for number, script in enumerate(listed):
                (stage / f"take{number}").write_text(script + "\n")
        runs = (max(map(len, scripts.values())) + 1) // 2
        out = tmp_path / "out"
        options = ("--ids", ",".join(scripts), "--runs", runs, "--no-cache", "--out", out)
        result = skilleval("run", name, *options)
        assert result.exit_code == 0, result.output
        verdicts = defaultdict(set)
        for session in json.loads((out / "report.json").read_text())["skills"][0]["sessions"]:
            checks = cases[session["case"]].rubric.checks
            for check, outcome in zip(checks, session["checks"], strict=True):
                verdicts[session["case"], check.type, check.text].add(outcome["met"])
        assert {case_id for case_id, *_ in verdicts} == set(scripts)
        return verdicts

    return run


def one_sided(verdicts):
    return [check for check, seen in verdicts.items() if not {True, False} <= seen]


@pytest.mark.slow
def test_every_skill_validates_without_a_warning(bundled):
    found = json.loads(skilleval("validate", "--json").stdout)["skills"]
    assert {skill["path"]: skill["problems"] for skill in found} == {
        f"skills/{folder.name}": [] for folder in SKILLS.iterdir()
    }


def test_the_examples_show_every_kind_of_check(bundled):
    cases = [case for name in takes.EXAMPLES for case in bundled(name).cases]
    assert {check.type for case in cases for check in case.rubric.checks} == CHECK_TYPES


@pytest.mark.slow
@pytest.mark.parametrize("name", takes.EXAMPLES)
def test_each_check_of_an_example_passes_and_fails(bundled, play, name):
    known = {
        case.id: [f"printf %s {shlex.quote(a)}" for a in (*case.good_answers, *case.bad_answers)]
        for case in bundled(name).cases
    }
    assert one_sided(play(name, known | takes.EXAMPLES[name])) == []


@pytest.mark.slow
def test_the_patterns_of_the_hillclimb_suite_pass_and_fail(repo, play):
    repo.write({"skills/eval-hillclimb/evals/split.json": None})
    verdicts = play("eval-hillclimb", takes.HILLCLIMB)
    assert [check for check in one_sided(verdicts) if check[1] != "claim"] == []


def test_the_hillclimb_suite_follows_the_skills_own_advice(bundled):
    suite = bundled("eval-hillclimb")
    assert 20 <= len(suite.cases) <= 60
    assert all(case.why_hard and case.source and case.split_stated for case in suite.cases)
    assert {case.split for case in suite.cases} == {"dev", "holdout"}
    assert {query.should_trigger for query in suite.triggers} == {True, False}


def test_every_command_line_in_the_hillclimb_skill_parses():
    commands = typer.main.get_command(cli.build()).commands
    lines = re.findall(r"(?m)(?:^|`)skilleval ([^`\n]+)", INSTRUCTIONS)
    assert len(lines) > 20
    for name, *arguments in map(shlex.split, lines):
        if arguments:
            commands[name].make_context(name, arguments)
        assert name in commands


def test_every_option_and_check_type_that_the_hillclimb_skill_names_exists():
    commands = typer.main.get_command(cli.build()).commands
    for page, names in (("build-eval", ("new", "run", "grade")), ("hillclimb", ("hillclimb",))):
        text = (HILLCLIMB / "SKILL.md").read_text() + (
            HILLCLIMB / f"references/{page}.md"
        ).read_text()
        known = {option for name in names for p in commands[name].params for option in p.opts}
        assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text)) <= known
    assert set(re.findall(r'"type": "(\w+)"', INSTRUCTIONS)) <= CHECK_TYPES
