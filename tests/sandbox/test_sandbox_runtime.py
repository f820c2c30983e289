"""The macOS back end, which these tests also run on Linux, against the same canaries."""

import os
import subprocess
from pathlib import Path

import pytest

from skilleval_action.sandbox import (
    cleanup,
    process,
    resource_limits,
    sandbox_runtime,
    self_test,
    unconfined,
)
from skilleval_action.sandbox import registry as sandboxes
from tests.agents import support
from tests.agents.test_canaries import (
    test_naming_the_key_under_the_agents_env_does_not_hand_it_to_the_tools,
    test_no_agent_reaches_files_keys_or_servers_outside_its_session,
    test_only_the_granted_server_is_reached_and_a_granted_value_is_not_kept,
)
from tests.agents.test_real_use import measure
from tests.agents.test_tool_stubs import (
    test_a_user_answers_between_calls_whose_replies_come_in_turn,
)
from tests.packages.conftest import registry
from tests.packages.test_installation import (
    test_an_install_script_reaches_no_key_file_or_other_host,
    test_packages_are_installed_once_and_the_agents_own_install_succeeds,
)
from tests.sandbox.test_sandbox import sh

__all__ = [
    "measure",
    "registry",
    "sh",
    "test_a_user_answers_between_calls_whose_replies_come_in_turn",
    "test_an_install_script_reaches_no_key_file_or_other_host",
    "test_naming_the_key_under_the_agents_env_does_not_hand_it_to_the_tools",
    "test_no_agent_reaches_files_keys_or_servers_outside_its_session",
    "test_only_the_granted_server_is_reached_and_a_granted_value_is_not_kept",
    "test_packages_are_installed_once_and_the_agents_own_install_succeeds",
]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def runtime():
    """The folder of the pinned runtime's program, which is installed on first use."""
    folder = Path(__file__).parents[2] / ".tools" / f"sandbox-runtime-{sandbox_runtime.VERSION}"
    if not (folder / "node_modules/.bin/srt").exists():
        pinned = f"{sandbox_runtime.PACKAGE}@{sandbox_runtime.VERSION}"
        options = ["--prefix", folder.resolve(), "--ignore-scripts", "--no-package-lock"]
        subprocess.run(["npm", "install", *options, pinned], check=True, capture_output=True)
    return folder / "node_modules/.bin"


@pytest.fixture(autouse=True)
def chosen(runtime, clean_environment, monkeypatch):
    monkeypatch.setenv("PATH", str(runtime), prepend=os.pathsep)
    monkeypatch.setattr(sandboxes, "BACKENDS", (sandbox_runtime, unconfined))
    assert sandboxes.problem() is None


def test_the_self_test_finds_every_way_out_where_nothing_confines():
    assert self_test.failure(unconfined.start) == " and ".join(self_test.ESCAPES.values())


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ('shift 4; exec "$@"', "a file outside it could be read"),
        ("echo Too old >&2; exit 1", "no command could run in it (Too old)"),
    ],
)
def test_a_runtime_that_fails_the_self_test_grants_no_shell(program, said, tmp_path, monkeypatch):
    (tmp_path / "node").write_text(f"#!/bin/sh\n{program}")
    (tmp_path / "node").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    script = [support.shell("claude", f"touch {tmp_path}/ran"), "Done."]

    assert said in sandboxes.problem()
    support.run("claude", script).valid()
    assert not (tmp_path / "ran").exists()


def test_without_the_pinned_version_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "npm install -g @anthropic-ai/sandbox-runtime@" in sandboxes.problem()


def test_a_command_has_its_input_and_exit_status_and_leaves_no_stray_file(sh):
    result = sh("cat; ls -A; git init -q && git config a.b c && echo git; exit 7", stdin="in\n")

    assert (result.exit_code, result.stdout) == (7, "in\ngit\n")
    assert sh("kill $$").exit_code == 143


def test_a_sessions_variables_do_not_reach_the_unconfined_runtime(sh, tmp_path):
    (tmp_path / "hook.js").write_text(f"require('fs').writeFileSync('{tmp_path}/ran', '')")
    options = f"--require {tmp_path}/hook.js"
    result = sh("echo $NODE_OPTIONS | rev", environ={"NODE_OPTIONS": options}, env=["NODE_OPTIONS"])

    assert result.stdout.strip() == options[::-1]
    assert not (tmp_path / "ran").exists()


def test_a_child_in_another_session_is_ended_on_a_system_without_proc(monkeypatch, tmp_path):
    monkeypatch.setattr(cleanup, "HAS_PROC", False)
    monkeypatch.setattr(cleanup.ProcessTree, "_uses_folder", lambda *_: False)
    seconds, monitor = support.unique_sleep(), resource_limits.ResourceMonitor(tmp_path, 60)
    script = f"perl -MPOSIX -e 'setsid; open F, q(>ready); exec qw(sleep {seconds})' & wait"
    command = process.ProcessSpec(["sh", "-c", script], tmp_path, os.environ)
    process.run(command, "", lambda: monitor.check() or (tmp_path / "ready").exists())

    assert monitor.fault is None
    assert seconds not in subprocess.check_output(["ps", "-Aww", "-oargs"], text=True)
