"""Every fault has the same typed reason, whichever real agent meets it."""

import socket

import pytest

from skilleval_action.agents.proxy import model_proxy
from skilleval_action.core import retry
from skilleval_action.core.outcome import Reason, SkillCopy
from skilleval_action.sandbox import resource_limits
from tests.agents import support
from tests.agents.support import Control, quick_agents, run, shell, skill
from tests.support.model_server import KEY, Reply

pytestmark = pytest.mark.slow

FAULTS = {
    "401": (Reply(f"Incorrect key {KEY}", status=401), Reason.BAD_KEY, 1),
    "no credit": (Reply("Your credit balance is too low", status=400), Reason.NO_CREDIT, 1),
    "404": (Reply(status=404), Reason.UNKNOWN_MODEL, 1),
    "429": (Reply(status=429), Reason.RATE_LIMIT, 3),
    "long 429": (Reply(status=429, headers={"retry-after": "900"}), Reason.RATE_LIMIT, 1),
    "529": (Reply(status=529), Reason.RATE_LIMIT, 3),
    "500": (Reply(status=500), Reason.SERVER_ERROR, 3),
    "cut": (Reply("Half", broken="cut"), Reason.CONNECTION, 3),
    "too long": (Reply("prompt is too long", status=400), Reason.PROMPT_TOO_LONG, None),
    "odd": (Reply("The moon is in the way", status=400), Reason.UNKNOWN, None),
    "max tokens": (Reply("Half", stop="max_tokens"), Reason.CUT_OFF, None),
    "refusal": (Reply("No.", stop="refusal"), Reason.REFUSAL, None),
    "empty": (Reply(), Reason.EMPTY, None),
}
PASSED_ON = ("odd", "empty")
"""Faults that the proxy leaves to the agent, which reports them in its own way."""


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT_SECONDS", 0.001)


@pytest.mark.parametrize(
    ("kind", "fault"),
    [(k, f) for k in support.KINDS for f in FAULTS if k in support.QUICK_KINDS or f in PASSED_ON],
)
def test_a_fault_has_its_reason(kind, fault):
    reply, reason, requests = FAULTS[fault]
    result = run(kind, [reply], skill())

    assert result.outcome.reason == reason, result.outcome
    assert requests in (None, len(result.requests))
    assert KEY not in result.work.model_dump_json()
    assert fault != "odd" or "The moon is in the way" in result.outcome.detail


@quick_agents
def test_a_refused_connection_has_its_reason(kind):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        names = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
        result = run(kind, environ=dict.fromkeys(names, url))

    assert result.outcome.reason == Reason.CONNECTION
    assert "refused" in result.outcome.detail


@quick_agents
def test_passing_faults_leave_no_trace_but_their_cost(kind):
    broken = [Reply(status=429), Reply("Half", broken="error"), Reply("Half", broken="cut")]
    result = run(kind, [shell(kind, "true"), *broken, Reply(status=500), "Whole."]).valid()

    assert result.outcome.answer == "Whole."
    assert result.control.throttles == [None, None]
    assert len(result.control.payments) == 4
    assert sum(result.control.payments) == pytest.approx(result.outcome.usage.cost_usd)


def test_claude_keeps_both_halves_of_an_answer_that_it_continued():
    result = run("claude", [Reply("One half", stop="max_tokens"), "and the other."]).valid()

    assert result.outcome.answer == "One half\n\nand the other."


@quick_agents
def test_the_turn_limit_counts_model_requests(kind):
    result = run(kind, [shell(kind, "true")], max_turns=2)

    assert result.outcome.reason == Reason.TURN_LIMIT
    assert (len(result.requests), result.outcome.usage.input_tokens) == (2, 2000)


@quick_agents
@pytest.mark.parametrize("reason", [Reason.CANCELLED, Reason.BUDGET])
def test_a_stop_ends_the_whole_tree_and_what_was_spent_is_counted(kind, reason):
    seconds = support.unique_sleep()
    command = f"trap '' TERM; setsid sleep {seconds} & sleep {seconds}"
    control = Control().stop_when(lambda: support.running(seconds), reason)
    result = run(kind, [shell(kind, command)], control=control)

    assert result.outcome.reason == reason
    assert result.outcome.usage.input_tokens == 1000
    assert support.eventually(lambda: not support.running(seconds), 2)


@quick_agents
def test_a_slow_tool_is_a_timeout_and_a_silent_provider_is_not(kind, monkeypatch):
    def with_the_clock_run_out(condition, script):
        clock = property(lambda _: 301 if condition() else 0)
        monkeypatch.setattr(resource_limits.ResourceMonitor, "seconds", clock)
        return run(kind, script, timeout=300).outcome.reason

    def silence(request):
        monkeypatch.setattr(model_proxy.ModelProxy, "silent_seconds", 300)
        asked.append(request)
        return Reply("Late.", delay=600)

    seconds, asked = support.unique_sleep(), []
    slow = with_the_clock_run_out(
        lambda: support.running(seconds), [shell(kind, f"sleep {seconds}")]
    )
    silent = with_the_clock_run_out(lambda: asked, silence)

    assert (slow, silent) == (Reason.TIMEOUT, Reason.SERVER_ERROR)


@pytest.mark.parametrize("kind", support.QUICK_KINDS[1:])
@pytest.mark.parametrize("mode", ["forced", "installed"])
def test_a_skill_that_the_agent_drops_is_not_graded_or_paid_for(kind, mode):
    broken = SkillCopy(name="greet", files=support.files({"SKILL.md": "No frontmatter."}))
    result = run(kind, copy=broken, task={"mode": mode})

    assert (result.outcome.reason, result.requests) == (Reason.SKILL_NOT_LOADED, [])
    assert "has no frontmatter" in result.outcome.detail


def test_a_byte_order_mark_that_codex_rejects_is_named():
    marked = support.files({"SKILL.md": "\ufeff" + skill().files["SKILL.md"].text})

    assert (
        "byte-order mark" in run("codex", copy=SkillCopy(name="greet", files=marked)).outcome.detail
    )


def test_a_skill_that_claude_cannot_find_is_not_graded():
    missing = SkillCopy(name="greet", files=support.files({"README.md": "No skill."}))

    assert run("claude", copy=missing).outcome.reason == Reason.SKILL_NOT_LOADED


def test_a_session_cannot_move_to_another_model_half_way():
    body = '{"model": "claude-opus-5-6", "tools": [{"input_schema": {}}]}'
    result = run("claude", [shell("claude", f"curl $ANTHROPIC_BASE_URL/v1/messages -d '{body}'")])

    assert (result.outcome.reason, len(result.requests)) == (Reason.WRONG_MODEL, 1)


@quick_agents
def test_a_session_that_two_models_answered_is_not_graded(kind):
    other = "gpt-6-luna" if kind == "codex" else "claude-haiku-5-5"
    script = [shell(kind, "true"), Reply("Hi.", model=other)]

    assert run(kind, script).outcome.reason == Reason.WRONG_MODEL


@quick_agents
def test_a_workspace_that_keeps_growing_is_stopped(kind, monkeypatch):
    monkeypatch.setattr(resource_limits, "MAX_FOLDER_BYTES", 100_000_000)
    result = run(kind, [shell(kind, "truncate -s 200M big; sleep 600")])

    assert result.outcome.reason == Reason.WORKSPACE_LIMIT
