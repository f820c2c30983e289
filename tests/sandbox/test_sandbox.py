import os
import socket
import venv

import pytest

from skilleval_action.core.outcome import Reason
from skilleval_action.core.settings import Grants
from skilleval_action.sandbox import (
    bubblewrap,
    commands,
    process,
    resource_limits,
    visible_programs,
)
from skilleval_action.sandbox.base import SandboxContents
from tests.agents import support
from tests.support.model_server import ModelServer


@pytest.fixture
def sh(tmp_path):
    workspace = tmp_path / "session" / "workspace"
    workspace.mkdir(parents=True)

    def run(command, timeout=60, stdin="", environ=None, **grants):
        home, variables = workspace.parent / "home", {**os.environ, **(environ or {})}
        argv = ["sh", "-c", command]
        return commands.run(
            argv,
            SandboxContents(workspace, home),
            Grants(**grants),
            variables,
            timeout=timeout,
            stdin=stdin,
        )

    return run


def test_without_a_sandbox_nothing_is_run(sh, no_sandbox, tmp_path):
    result = sh(f"touch {tmp_path}/ran")

    assert (result.exit_code, result.reason) == (None, Reason.NOT_GRANTED)
    assert "apt-get install" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_a_bubblewrap_that_is_refused_is_named_with_its_cure(tmp_path, monkeypatch):
    for name in ("bwrap", "socat"):
        (tmp_path / name).write_text("#!/bin/sh\necho 'uid map: Permission denied' >&2; exit 1")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "Permission denied" in bubblewrap.problem()
    assert "apparmor_restrict_unprivileged_userns=0" in bubblewrap.problem()


@pytest.mark.slow
class TestInTheSandbox:
    def test_a_command_has_fixed_paths_its_input_and_its_own_exit_status(self, sh):
        result = sh("cat; pwd; echo $HOME; id -un; exit 7", stdin="in\n")

        assert result.stdout.split() == ["in", "/session/workspace", "/session/home", "agent"]
        assert result.exit_code == 7

    def test_only_the_allow_list_is_there_and_only_its_own_folders_are_writable(self, sh):
        seen = sh("ls -d /home /root /var /opt /usr/src /etc/shadow").stdout
        writable = sh(
            "for d in / /usr/bin /etc /dev /session . ~ /tmp; do touch $d/x && echo $d; done"
        )

        assert seen == ""
        assert writable.stdout.split() == [".", "/session/home", "/tmp"]
        assert int(sh("ls -d /proc/[0-9]* | wc -l").stdout) < 6

    def test_a_timeout_ends_children_that_ignore_signals_and_leave_the_group(self, sh):
        seconds = support.unique_sleep()
        result = sh(f"trap '' TERM; setsid sleep {seconds} & sleep {seconds}", timeout=0.5)

        assert (result.exit_code, result.reason) == (None, Reason.TIMEOUT)
        assert support.eventually(lambda: not support.running(seconds), 2)

    def test_a_cancel_ends_a_command_too(self, sh):
        control = support.Control()
        control.reason = Reason.CANCELLED
        with resource_limits.cancellable_by(control):
            assert sh("sleep 600").reason == Reason.CANCELLED

    def test_endless_output_is_bounded(self, sh):
        result = sh("yes")

        assert result.reason == Reason.OUTPUT_LIMIT
        assert len(result.stdout) < 1.1 * process.MAX_OUTPUT_BYTES

    def test_a_granted_program_comes_with_its_libraries_and_nothing_else(self, sh, tmp_path):
        texts = {"bin/tide": '#!/bin/sh\ncd "$(dirname "$(realpath "$0")")/.."; cat lib/a share/b'}
        for path, text in (texts | {"lib/a": "library", "share/b": "keyring"}).items():
            (file := tmp_path / "prefix" / path).parent.mkdir(parents=True)
            file.write_text(text)
            file.chmod(0o755)
        environ = {"PATH": str(tmp_path / "prefix/bin")}

        assert sh("tide", environ=environ).exit_code == 127
        assert sh("tide", environ=environ, programs=["tide"]).stdout == "library"

    def test_a_granted_python_brings_its_virtual_environment(self, sh, tmp_path):
        venv.create(tmp_path / "venv", symlinks=True)
        (packages,) = (tmp_path / "venv/lib").glob("*/site-packages")
        (packages / "tides.py").write_text("print('high')")
        result = sh("python -m tides", programs=[str(tmp_path / "venv/bin/python")])

        assert result.stdout == "high\n", result.stderr

    def test_a_checkout_among_the_systems_files_is_hidden(self, sh, repo, monkeypatch):
        repo.write({"evals.json": "EVALS-CANARY", "../tool.txt": "system file"})
        monkeypatch.setattr(
            visible_programs, "SYSTEM", (*visible_programs.SYSTEM, repo.root.parent)
        )
        command, system = f"cat {repo.root}/evals.json {repo.root}/../tool.txt", bubblewrap._system
        monkeypatch.setattr(bubblewrap, "_system", system.__wrapped__)

        assert sh(command).stdout == "system file"
        monkeypatch.chdir("/")
        assert sh(command).stdout == "EVALS-CANARYsystem file"

    def test_the_proxy_serves_granted_hosts_and_names_the_setting_to_others(self, sh):
        with ModelServer() as allowed, ModelServer() as other:
            curl = "curl -s --noproxy ''"
            command = (
                f"{curl} {allowed.url}/plain; {curl} -p {allowed.url}/tunnel; {curl} {other.url}"
            )
            result = sh(command, hosts=[allowed.url])

        assert (allowed.others, other.others) == (["GET /plain", "GET /tunnel"], [])
        assert "is not in grants.hosts" in result.stdout

    def test_an_abstract_socket_of_the_machine_is_out_of_reach(self, sh):
        name = f"skilleval-test-{os.getpid()}"
        with socket.create_server(f"\0{name}", family=socket.AF_UNIX):
            assert "refused" in sh(f"/run/socat -u /dev/null ABSTRACT-CONNECT:{name}").stderr
