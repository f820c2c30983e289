"""The built package works outside the checkout, with its templates, schema and skill inside."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.project import but, skill

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
UV = str(Path(sys.executable).with_name("uv"))
MACHINE = dict(os.environ)
"""Taken before the fixtures clean it: installers need this machine's index and certificates."""


def install(*command, **variables):
    subprocess.run(list(map(str, command)), env=MACHINE | variables, check=True)


def wheel_with_pip(folder):
    install(UV, "build", "--quiet", "--out-dir", folder / "dist", ROOT)
    [wheel] = (folder / "dist").glob("*.whl")
    install(sys.executable, "-m", "venv", folder / "venv")
    install(folder / "venv/bin/pip", "install", "--quiet", "--no-compile", wheel)
    return folder / "venv/bin/skilleval"


def git_url_with_uv_tool(folder):
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    source = f"git+{ROOT.as_uri()}"
    install(UV, "tool", "install", "--quiet", "--python", sys.executable, source, **places)
    return folder / "bin/skilleval"


@pytest.mark.parametrize("installed", [wheel_with_pip, git_url_with_uv_tool])
def test_installed_command_works_in_another_repository(project, tmp_path, installed):
    program = installed(tmp_path / "install")

    def run(*arguments, **variables):
        command, environment = [program, *arguments], os.environ | variables
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert run("init", "--action", "acme/skilleval@v1").returncode == 0
    assert "acme/skilleval@v1" in Path(".github/workflows/skilleval.yml").read_text()
    project.repo.write(skill(2, knows=but("beta")))
    assert run("check", *project.options()).returncode == 1
    assert "beta" in (project.out / "report.html").read_text()
    assert run("new", "--install-skill", ".claude/skills").returncode == 0
    assert Path(".claude/skills/eval-hillclimb/SKILL.md").is_file()
    assert "local" in run("demo").stderr
    typed = {"COMP_WORDS": "skilleval check --max", "COMP_CWORD": "2"}
    completed = run(**typed, _SKILLEVAL_COMPLETE="complete_bash")
    assert completed.stdout.split() == ["--max-cost"]
