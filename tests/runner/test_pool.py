"""The whole pool meets a provider's faults, with the real claude."""

import re
import threading
import time

import pytest

from skilleval_action.core import retry
from skilleval_action.runner import rate_limit, session
from tests.support.model_server import KEY, ModelServer, Reply
from tests.support.project import case, skill, suite

CASES = [case(f"topic{number}") for number in range(6)]
RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "700s"}
GEMINI_429 = {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [RETRY_INFO]}}


@pytest.fixture
def check(project, monkeypatch):
    project.on_main({"skilleval.toml": None, **suite(*CASES)})
    project.repo.write(skill(2))

    def run(script, *options):
        with ModelServer(script) as server:
            for name, value in server.environ().items():
                monkeypatch.setenv(name, value)
            monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", server.url)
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
        (Reply(status=429, body=GEMINI_429), "asked to wait 700 s"),
        (Reply(status=429, body=[GEMINI_429]), "asked to wait 700 s"),
        (Reply("Please try again in 6m20.4s.", status=429), "asked to wait 380 s"),
    ],
)
def test_fault_that_every_session_would_meet_stops_the_run(check, reply, cause):
    result, requests = check([reply], "--jobs", "2")
    requests = [request for request in requests if "You write probes" not in request.text]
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
    width = rate_limit.RateLimiter(jobs=16)
    for _ in range(5):
        width.throttled(retry_after=60)
    assert (width.allowed, round(width.pause_left)) == (8, 60)
    for _ in range(100):
        width.succeeded()
    assert width.allowed == 16


@pytest.mark.slow
def test_sessions_five_times_dearer_than_the_guess_end_within_the_cap(check, project):
    project.on_main(suite(*(case(f"topic{number}") for number in range(10))))
    project.repo.write(skill(3))

    def script(request):
        dear = {"input_tokens": 120_000, "delay": 0.2}
        if request.text.count("tool_result") < 2:
            return Reply(tool="Glob", input={"pattern": "*"}, **dear)
        return Reply("the answer about it", **dear)

    result, requests = check(script)
    at_most = float(re.search(r"At most: .*?\$([\d.]+)", result.stderr)[1])
    assert 9 < result.report["cost_usd"] <= at_most == 10
    assert result.report["sessions"]["invalid"] == 0
    sessions = [request for request in requests if "You write probes" not in request.text]
    assert len(sessions) == 3 * result.report["sessions"]["run"]


@pytest.mark.slow
def test_a_session_that_never_ends_stops_short_of_the_cap(check):
    endless = Reply(tool="Glob", input={"pattern": "*"}, input_tokens=150_000)
    result, _ = check([endless], "--max-cost", "2")
    assert (result.exit_code, 1.5 < result.report["cost_usd"] <= 2) == (3, True)


def limited(refusal, requests, seconds):
    """A script that answers so many requests in any so many seconds."""
    answered, lock = [], threading.Lock()

    def script(_):
        with lock:
            if sum(time.monotonic() - at < seconds for at in answered) >= requests:
                return refusal
            answered.append(time.monotonic())
        return Reply("the answer about it")

    return script


@pytest.mark.slow
@pytest.mark.parametrize("bedrock", [False, True])
def test_a_rate_limit_that_names_no_delay_only_slows_the_run(check, monkeypatch, bedrock):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(rate_limit, "LONGEST_OWN_PAUSE_SECONDS", 1)
    if bedrock:
        monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
        monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    refusal = Reply(broken="throttled") if bedrock else Reply(status=429)
    result, requests = check(limited(refusal, requests=4, seconds=4))
    assert (result.exit_code, result.report["sessions"]["invalid"]) == (0, 0)
    assert any(request.reply is refusal for request in requests)


@pytest.mark.slow
def test_a_rate_limit_that_never_lifts_stops_the_run(check, monkeypatch):
    monkeypatch.setattr(rate_limit, "MAX_REFUSED_SECONDS", 1)
    result, _ = check([Reply(status=429)], "--jobs", "2")
    assert (result.exit_code, "refused every request" in result.row["why"]) == (3, True)
