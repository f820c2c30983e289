"""The whole pool meets a provider's faults, with the real claude."""

import threading
import time

import pytest

from skilleval_action.runner import pace, session
from tests.support.model_server import ModelServer, Reply
from tests.support.project import case, skill, suite

CASES = [case(f"topic{number}") for number in range(6)]


@pytest.fixture
def check(project, monkeypatch):
    project.on_main({"skilleval.toml": None, **suite(*CASES)})
    project.repo.write(skill(2))

    def run(script, *options):
        with ModelServer(script) as server:
            for name, value in server.environ().items():
                monkeypatch.setenv(name, value)
            return project.check(*options), server.requests

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(status=401), "refused the key"),
        (Reply("Your credit balance is too low", status=400), "no credit"),
        (Reply(status=404), "does not know the model"),
        (Reply(status=429, headers={"retry-after": "900"}), "asked to wait 900 s"),
    ],
)
def test_fault_that_every_session_would_meet_stops_the_run(check, reply, cause):
    result, requests = check([reply], "--jobs", "2")
    assert (result.exit_code, result.row["verdict"]) == (3, "unmeasured")
    assert cause in result.row["why"]
    assert len(requests) <= 2


@pytest.mark.slow
def test_outage_stops_the_run_and_the_next_one_passes(check):
    result, _ = check([Reply(status=500)], "--jobs", "6")
    assert (result.exit_code, "could not be reached" in result.row["why"]) == (3, True)
    assert check([Reply("the answer about it")])[0].exit_code == 0


@pytest.mark.slow
def test_one_429_holds_back_every_new_session(check, monkeypatch):
    started, refused, first = [], [], threading.Lock()
    execute = session.execute
    monkeypatch.setattr(
        session, "execute", lambda *job: started.append(time.monotonic()) or execute(*job)
    )

    def script(_):
        if first.acquire(blocking=False):
            refused.append(time.monotonic())
            return Reply(status=429, headers={"retry-after": "4"})
        return Reply("the answer about it", delay=1)

    result, _ = check(script, "--jobs", "3")
    assert (result.exit_code, result.report["sessions"]["invalid"]) == (0, 0)
    assert min(started[3:]) >= refused[0] + 4


def test_missing_key_is_named_and_nothing_is_sent(project, monkeypatch, tmp_path):
    monkeypatch.setenv("SKILLEVAL_TOOLS", str(tmp_path / "tools"))
    project.repo.write({"skilleval.toml": None, **skill(2)})
    result = project.check()
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
    assert "ANTHROPIC_API_KEY" in result.stderr


def test_width_halves_once_for_each_pause_and_grows_back():
    width = pace.Pace(jobs=16)
    for _ in range(5):
        width.throttled(retry_after=60)
    assert (width.allowed, round(width.pause_left)) == (8, 60)
    for _ in range(100):
        width.succeeded()
    assert width.allowed == 16
