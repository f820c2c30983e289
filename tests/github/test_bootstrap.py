"""The action's set-up scripts, on runners that are made of a few stand-in programs."""

import shutil
import subprocess
import sys

import pytest

from tests.support.downloads import ROOT

SCRIPTS = ROOT / "skilleval_action/github/bootstrap"
REAL = ("bash", "env", "true", "cat", "cp", "chmod", "sleep", "tail", "mkdir", "mktemp", "rm")
INSTALLS = 'case "$*" in *install*) cp "$HOME"/packages/* "$HOME/bin" ;; esac'


class Runner:
    def __init__(self, home):
        self.home = home
        self.add("id", "echo 0")
        self.add("tee", 'cat > "$HOME/switched"')
        self.add("timeout", f'shift 3; exec {shutil.which("timeout")} "${{LIMIT:-60}}" "$@"')
        for name in ("bwrap", "socat"):
            self.add(name, "", "packages")
        for name in (*REAL, "mv", "ln"):
            (home / "bin" / name).symlink_to(shutil.which(name))

    def add(self, name, script, folder="bin"):
        path = self.home / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def run(self, script, **variables):
        environ = {
            "PATH": str(self.home / "bin"),
            **dict.fromkeys(("HOME", "RUNNER_TEMP", "RUNNER_TOOL_CACHE"), self.home),
            "RUNNER_ENVIRONMENT": "github-hosted",
            "RUNNER_OS": "Linux",
            "GITHUB_ACTION_PATH": ROOT,
            "GITHUB_OUTPUT": self.home / "output",
        }
        argv = ["bash", SCRIPTS / script]
        return subprocess.run(
            argv, env=environ | variables, capture_output=True, text=True, timeout=25
        )

    def python(self, pip):
        """Like setup-python's outside GitHub's own folder, it needs to be told of its library."""
        self.add("libpython3.12.so.1.0", "", "tools/lib")
        script = f"""
            case :$LD_LIBRARY_PATH: in
              *:{self.home}/tools/lib:*) ;;
              *) echo "libpython3.12.so.1.0: cannot open shared object file" >&2; exit 127 ;;
            esac
            case "$*" in
              *"-m pip"*) {pip} ;;
              *"-m venv"*) {sys.executable} "$@"; ln -sf "$0" "$HOME/skilleval-python/bin/python" ;;
              *importlib*) echo identity "$0" ;;
              *) echo started "$@" ;;
            esac"""
        return self.add("python", script, "tools/bin")


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


def test_root_in_a_container_installs_the_sandbox_without_sudo(runner):
    runner.add("apt-get", INSTALLS)
    ended = runner.run("sandbox.sh")
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")
    assert (runner.home / "bin/bwrap").exists()


def test_a_hosted_runner_uses_sudo_and_allows_user_namespaces(runner):
    runner.add("id", "echo 1001")
    runner.add("sudo", 'shift; BY_SUDO=1 exec "$@"')
    runner.add("apt-get", f'[ -n "$BY_SUDO" ] && {INSTALLS}')
    runner.add("bwrap", '[ -e "$HOME/switched" ]', "packages")
    assert runner.run("sandbox.sh").stdout == ""


@pytest.mark.parametrize(
    ("programs", "variables", "said"),
    [
        ({"apt-get": INSTALLS, "id": "echo 1001"}, {}, "cannot use sudo. Install bubblewrap"),
        ({}, {}, "no apt-get. Install bubblewrap"),
        ({"apt-get": "exit 100"}, {}, "apt-get failed"),
        ({"apt-get": "sleep 30"}, {"LIMIT": "0.1"}, "did not finish"),
        ({"apt-get": INSTALLS}, {"RUNNER_ENVIRONMENT": "self-hosted"}, "Install bubblewrap"),
        ({}, {"RUNNER_OS": "macOS"}, "needs a Linux runner"),
        ({"socat": "", "bwrap": "echo No proc >&2; exit 1"}, {}, "(No proc). A job in a container"),
    ],
)
def test_a_runner_that_cannot_have_a_sandbox_is_told_why(runner, programs, variables, said):
    for name, script in programs.items():
        runner.add(name, script)
    ended = runner.run("sandbox.sh", **variables)
    assert ended.returncode == 0 and said in ended.stdout


def test_the_fallback_python_finds_its_library_in_later_steps_too(runner):
    (runner.home / "skilleval/identity").mkdir(parents=True)
    ended = runner.run("python.sh", SKILLEVAL_BASE_PYTHON=runner.python("exit 1"))
    assert ended.returncode == 0, ended

    python = (runner.home / "output").read_text().strip().removeprefix("python=")
    assert subprocess.check_output([python, "-I", "x"], env={}, text=True) == "started -I x\n"


def test_a_fallback_python_that_does_not_start_shows_its_own_message(runner):
    python = runner.add("python", "echo GLIBC_2.38 not found >&2; exit 1")
    ended = runner.run("python.sh", SKILLEVAL_BASE_PYTHON=python)
    assert ended.returncode == 2 and "GLIBC_2.38 not found" in ended.stdout


def test_a_download_that_stalls_is_ended_and_leaves_nothing_half_installed(runner):
    ended = runner.run("python.sh", SKILLEVAL_BASE_PYTHON=runner.python("sleep 30"), LIMIT="0.1")
    assert ended.returncode == 2 and "did not finish" in ended.stdout
    assert list((runner.home / "skilleval").iterdir()) == []
