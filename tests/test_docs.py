"""The manual's examples work, its links lead somewhere, and its reference is current."""

import ast
import json
import os
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from skilleval_action import cli
from skilleval_action.core import settings
from skilleval_action.init import workflows
from tests.support.repo import skill_md, skilleval

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    fence = re.compile(rf"^( *)```{language}\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
    return [
        pytest.param(match[2], id=f"{page.name}-{number}")
        for page in PAGES
        for number, match in enumerate(fence.finditer(page.read_text()))
    ]


def test_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["page"]()
    assert (ROOT / "docs" / "reference.md").read_text() == generated, "Run `make docs`."


@pytest.mark.parametrize("text", examples("toml"))
def test_settings_examples_are_valid(text):
    assert settings.parse(text.encode()).model_fields_set


@pytest.mark.parametrize("text", [e for e in examples("json") if '"evals"' in e.values[0]])
def test_suite_examples_are_valid(repo, text):
    mentioned = re.findall(r"evals/[\w/-]+\.\w+", text)
    repo.write({f"example/{name}": "" for name in mentioned})
    repo.write({"example/SKILL.md": skill_md("example", "Body."), "example/evals/evals.json": text})
    result = skilleval("validate", "--json")
    assert result.exit_code == 0, result.stdout
    assert json.loads(result.stdout)["skills"][0]["cases"] == len(json.loads(text)["evals"])


@pytest.mark.parametrize("text", [e for e in examples("sh") if "skilleval " in e.values[0]])
def test_command_examples_parse(text):
    commands = typer.main.get_command(cli.build()).commands
    for line in re.findall(r"^ *skilleval (\w.*)", text.replace("\\\n", " "), re.MULTILINE):
        name, *arguments = shlex.split(re.split(r" [|>&]", line)[0], comments=True)
        assert commands[name].make_context(name, arguments).params


@pytest.mark.parametrize("text", [e for e in examples("yaml") if "steps:" in e.values[0]])
def test_workflow_examples_use_inputs_that_exist(text):
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    jobs = yaml.safe_load(text).get("jobs", {}).values()
    for step in (step for job in jobs for step in job.get("steps", ())):
        if "skilleval" in step.get("uses", ""):
            assert set(step.get("with", ())) <= set(inputs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_troubleshooting_quotes_messages_that_exist():
    trees = (ast.parse(path.read_text()) for path in (ROOT / "skilleval_action").rglob("*.py"))
    constants = (node for tree in trees for node in ast.walk(tree) if type(node) is ast.Constant)
    said = "\n".join(str(constant.value) for constant in constants)
    page = (ROOT / "docs" / "troubleshooting.md").read_text()
    quoted = "…".join(re.findall(r"^\| `(.*?)` \|", page, re.MULTILINE)).split("…")
    assert len(quoted) > 50
    assert [part for part in quoted if part.strip() not in said] == []


def test_architecture_names_modules_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text()
    packages = "|".join(package.name for package in (ROOT / "skilleval_action").iterdir())
    modules = re.findall(rf"`((?:{packages})\.\w+)`", page.replace("`report.json`", ""))
    assert len(modules) > 10
    for module in modules:
        pkgutil.resolve_name(f"skilleval_action.{module}")


def test_architectures_recipes_work_together(repo, tmp_path):
    """Each takes one new file and one registry line, in a copy of the package."""
    source = tmp_path / "source"
    shutil.copytree(ROOT / "skilleval_action", source / "skilleval_action")
    recipes = re.findall(
        r"Save this as `(\S+)`, and add `(.+?)` to .+?in\s`(\S+)`.+?```python\n(.+?)```",
        (ROOT / "docs" / "architecture.md").read_text(),
        re.DOTALL,
    )
    assert len(recipes) == 3
    for path, line, registry, code in recipes:
        (source / path).write_text(code)
        registry = source / "skilleval_action" / registry
        registry.write_text(registry.read_text().replace('\n    "', f'\n    {line}\n    "', 1))
    short = [{"type": "max_words", "value": 50}]
    quiz = [{"ask": f"Question {number}", "assertions": short} for number in range(4)]
    skill, suite = "tea/SKILL.md", "tea/evals/evals.json"
    repo.commit({skill: skill_md("tea", "Be brief."), suite: json.dumps({"quiz": quiz})})
    repo.write({skill: skill_md("tea", "word " * 60)})
    result = subprocess.run(
        [sys.executable, "-m", "skilleval_action", "check", "--agent", "echo", "--no-cache"],
        cwd=repo.root,
        env=os.environ | {"PYTHONPATH": str(source)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1, result.stdout + result.stderr
    assert "got worse" in result.stdout


def test_the_readmes_workflow_is_the_one_that_init_writes():
    written = workflows.render(workflows.Choices())[".github/workflows/skilleval.yml"]
    assert f"```yaml\n{written}```" in (ROOT / "README.md").read_text()


def test_locks_name_no_host():
    for name in ("requirements.lock", "constraints.txt"):
        assert not re.search(r"://|^--", (ROOT / name).read_text(), re.MULTILINE)
