import json
import os
import subprocess
from pathlib import Path

import pytest

from skilleval_action.agents import install, registry
from skilleval_action.core.errors import Exit
from tests.support.model_server import KEY, ModelServer, Reply
from tests.support.repo import skilleval


@pytest.fixture
def fake_program(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.defpath}")

    def add(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return add


def test_each_thing_that_is_wrong_comes_with_its_cure(repo, fake_program, no_sandbox):
    fake_program("claude", "echo '2.0.1 (Claude Code)'")
    repo.write({"skilleval.toml": '[skills.a.grants]\nprograms = ["flux"]\nenv = ["REGION"]'})
    result = skilleval("doctor")

    assert result.exit_code == Exit.BAD_INPUT
    for cure in (
        "apt-get install bubblewrap socat",
        f"npm install -g @anthropic-ai/claude-code@{install.pinned('claude')[1]}",
        "Set ANTHROPIC_API_KEY",
        "flux, which is granted but not installed",
        "REGION is listed under `env`, but is not set",
    ):
        assert result.output.count(cure) == 1


def test_a_missing_agent_and_a_missing_key_are_both_named(repo, monkeypatch, no_sandbox):
    monkeypatch.setenv("PATH", os.defpath)
    output = skilleval("doctor", "--agent", "codex").output

    assert "codex is not on PATH" in output
    assert "OPENAI_API_KEY" in output


def test_a_command_agent_is_tried_with_live(repo, no_sandbox):
    repo.write({"skilleval.toml": '[agent]\nkind = "command"\ncommand = ["false"]'})

    assert skilleval("doctor").exit_code == Exit.PASS
    assert "false exited with 1" in skilleval("doctor", "--live").output


@pytest.mark.slow
def test_only_live_asks_the_model_and_it_finds_a_bad_key(repo, monkeypatch):
    with ModelServer(["ready", Reply(f"{KEY} is revoked", status=401)]) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        assert skilleval("doctor").exit_code == Exit.PASS
        assert server.requests == []
        result = skilleval("doctor", "--live")

    assert "claude-sonnet-5-6 answered" in result.output
    assert "claude-haiku-5-5 gave no answer (bad_key)" in result.output
    assert KEY not in result.output


# As npm 12 does, it runs a package's script only if package.json allows that, and exits 0.
NPM = """
echo "$* | $(env | cut -d= -f1 | xargs)" >> {log}
mkdir -p node_modules/.bin
for name in claude node pi; do
  if grep -q '"@anthropic-ai/claude-code": true' package.json && [ ! -e {log}.broken ]
  then printf '#!/bin/sh\\necho 1.2.3' ; else printf '#!/bin/sh\\necho no binary 1.2.3; exit 1'
  fi > node_modules/.bin/$name
  chmod +x node_modules/.bin/$name
done
"""


def test_the_pinned_versions_are_installed_once_and_npm_sees_only_what_it_needs(
    fake_program, tmp_path, monkeypatch
):
    fake_program("npm", NPM.format(log=tmp_path / "calls"))
    (Path.home() / ".npmrc").write_text("//mirror.example.com/:_authToken=${MIRROR_TOKEN}")
    needed, private = (
        {"HTTPS_PROXY", "MIRROR_TOKEN"},
        {"ANTHROPIC_API_KEY", "DB_PASSWORD", "GH_PAT"},
    )
    for name in needed | private:
        monkeypatch.setenv(name, KEY)

    for kind in ("pi", "pi", "command"):
        assert install.main([str(tmp_path / "tools"), kind]) == Exit.PASS

    fetch, scripts = (line.split() for line in (tmp_path / "calls").read_text().splitlines())
    assert {f"{name}@{version}" for name, version in registry.get("pi").packages.items()} <= set(
        fetch
    )
    assert (needed | private) & set(fetch) == (needed | private) & set(scripts) == needed


def test_an_install_that_does_not_start_is_not_recorded(fake_program, tmp_path, capsys):
    fake_program("npm", NPM.format(log=tmp_path / "calls"))
    (tmp_path / "calls.broken").touch()

    assert install.main([str(tmp_path / "tools"), "claude"]) == Exit.BAD_INPUT
    assert "no binary" in capsys.readouterr().err
    (tmp_path / "calls.broken").unlink()
    assert install.main([str(tmp_path / "tools"), "claude"]) == Exit.PASS
    assert subprocess.run([tmp_path / "tools/node_modules/.bin/claude"]).returncode == 0


def test_a_failed_install_says_why_and_is_tried_again(fake_program, tmp_path, capsys):
    fake_program("npm", "echo 'no route to the registry' >&2; exit 1")

    assert [install.main([str(tmp_path / "tools"), "codex"]) for _ in range(2)] == [2, 2]
    assert capsys.readouterr().err.count("no route to the registry") == 2


def test_the_version_is_read_without_starting_the_agent(tmp_path):
    package = tmp_path / "node_modules/@openai/codex"
    package.mkdir(parents=True)
    (package / "package.json").write_text(json.dumps({"name": "@openai/codex", "version": "1.2.3"}))
    (package / "codex").touch(0o755)

    assert install.version("codex", {"PATH": str(package)}) == "1.2.3"
