"""However a run ends, and whatever a session takes, the machine is left as it was."""

import os
import signal
import subprocess
import sys

import pytest

from skilleval_action.sandbox import resource_limits, temp_folders
from tests.agents import support
from tests.support.project import AGENT, case, suite

HOLD_MEMORY = "python3 -c \"import time; b = b'x' * 60_000_000; time.sleep(20)\""
GREEDY = {
    "memory": f"for n in 1 2 3; do {HOLD_MEMORY} & done; wait",
    "processes": "for n in $(seq 60); do (sleep 20 &); done; sleep 20",
}


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(resource_limits, "MAX_MEMORY_BYTES", 150_000_000, raising=False)
    monkeypatch.setattr(resource_limits, "MAX_THREADS", 40, raising=False)


def start(project, temporary):
    argv = [sys.executable, "-m", "skilleval_action", "run", "demo", *project.options()]
    environ = {**os.environ, "TMPDIR": str(temporary)}
    return subprocess.Popen(argv, env=environ, stdout=subprocess.DEVNULL, start_new_session=True)


def with_command_check(command):
    return suite(case("alpha", assertions=[{"type": "command", "command": command}]))


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("where", ["agent", pytest.param("sandbox", marks=pytest.mark.slow)])
def test_a_killed_run_leaves_no_process_and_no_folder(project, nothing_is_left, where, number):
    child, daemon = support.unique_sleep(), support.unique_sleep()
    script = f"trap '' HUP TERM; (cd /; setsid sleep {daemon} &); sleep {child}"
    project.repo.commit({"agent.sh": script} if where == "agent" else with_command_check(script))

    with start(project, nothing_is_left) as run:
        began = support.eventually(lambda: support.running(child) and support.running(daemon))
        os.killpg(run.pid, number)

    assert began
    assert support.eventually(lambda: not (support.running(child) or support.running(daemon)), 20)
    assert support.eventually(lambda: not list(nothing_is_left.iterdir()), 20)


def test_a_run_removes_abandoned_folders_and_no_others(project, tmp_path):
    temporary = tmp_path / "temporary"
    for name in ("skilleval-abandoned", "skilleval-report"):
        (temporary / name).mkdir(parents=True)
    (temporary / "skilleval-abandoned" / temp_folders.LOCK).touch()
    with temp_folders.folder() as made:
        in_use = made.rename(temporary / "skilleval-in-use")
        assert start(project, temporary).wait() == 0
        assert {path.name for path in temporary.iterdir()} == {in_use.name, "skilleval-report"}


@pytest.mark.parametrize("what", GREEDY)
def test_a_session_that_takes_too_much_is_the_only_invalid_one(project, small_limits, what):
    agent = AGENT.replace("says hangs && sleep 60", f'[ "$topic" = beta ] && {{ {GREEDY[what]}; }}')
    project.repo.commit({"agent.sh": agent, **suite(case("alpha"), case("beta"))})
    project.run("run", "demo", "--runs", "1")
    sessions = (project.out / "sessions.jsonl").read_text().splitlines()

    assert {'"beta"' in line for line in sessions} == {True, False}
    for line in sessions:
        assert ("workspace_limit" in line and what in line) == ('"beta"' in line), line


@pytest.mark.slow
@pytest.mark.parametrize("what", GREEDY)
def test_the_limits_hold_in_the_sandbox(project, small_limits, what):
    project.repo.commit(with_command_check(GREEDY[what]))
    project.run("run", "demo", "--runs", "1")
    sessions = (project.out / "sessions.jsonl").read_text()

    assert ("bytes of memory" if what == "memory" else "processes and threads") in sessions


def test_memory_that_processes_share_is_counted_once(project, small_limits):
    forks = "import os, time; b = b'x' * 60_000_000; os.fork(); os.fork(); time.sleep(1)"
    project.repo.commit({"agent.sh": f'python3 -c "{forks}"\n{AGENT}', **suite(case("alpha"))})

    assert project.run("run", "demo", "--runs", "1").report["sessions"]["invalid"] == 0


@pytest.mark.slow
def test_a_real_agents_tool_is_held_to_the_limits(monkeypatch):
    monkeypatch.setattr(resource_limits, "MAX_THREADS", 100, raising=False)
    command = "for n in $(seq 120); do sleep 20 & done; wait"
    result = support.run("claude", [support.shell("claude", command), "Done."])

    assert result.outcome.reason == "workspace_limit" and "processes" in result.outcome.detail
    assert result.requests
