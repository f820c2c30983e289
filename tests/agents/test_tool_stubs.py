"""Through the CLI: the real agents call a case's stand-in MCP tools, and its user answers."""

import json

import pytest

from tests.agents.support import call_tides, quick_agents
from tests.agents.test_real_use import in_turn, measure, outputs, tea  # noqa: F401
from tests.support.model_server import ModelServer, Reply
from tests.support.repo import skilleval

# ruff: noqa: F811

pytestmark = pytest.mark.slow

MAIN = "skills/tea/SKILL.md"


def scores(result):
    return {session["score"] for session in result.sessions}


@quick_agents
def test_an_agent_calls_a_stub(kind, measure):
    used = [{"type": "tool_used", "value": "mcp__tides__next"}]
    files = tea(tool_stubs={"mcp__tides__next": "High at noon."}, assertions=used)
    result = measure(kind, files, in_turn(call_tides(kind), "Ahoy."))

    assert "High at noon." in outputs(result.head)
    assert scores(result) == {1}


def test_a_user_answers_between_calls_whose_replies_come_in_turn(measure):
    replies = [
        {"when": {"port": "Faro"}, "reply": "Closed.", "error": True},
        "Low in {{input.port}}.",
        {"reply": {"tide": "high"}},
    ]
    files = tea(
        user="Sails from Porto.",
        tool_stubs={"mcp__tides__next": {"description": "The next tide.", "replies": replies}},
        assertions=[{"type": "tool_used", "value": "next", "input_pattern": "Porto"}],
    )

    def call(port):
        return Reply(tool="mcp__tides__next", input={"port": port})

    def script(request):
        if "Sails from Porto." in request.text:
            return json.dumps({"reply": None if "Ahoy." in request.text else "From Porto."})
        if "From Porto." in request.text:
            return in_turn(None, None, call("Porto"), "Ahoy.")(request)
        return in_turn(call("Faro"), call("Sines"), "Name your port.")(request)

    result = measure("claude", files, script)

    assert outputs(result.head).splitlines() == ["Closed.", "Low in Sines.", '{"tide": "high"}']
    assert scores(result) == {1}
    to_user = [request for request in result.requests if "Sails from Porto." in request.text]
    assert [request.model for request in to_user] == ["claude-haiku-5-5"] * 4
    assert not any("Sines" in request.text or request.tools for request in to_user)


def test_a_trigger_case_gets_fixed_replies(repo, tmp_path, monkeypatch):
    queries = {"triggers": [{"query": "Something hot, please.", "should_trigger": True}]}
    settings = '[grants]\nreplies = ["Tea it is."]\n[probes]\nenabled = false\n'
    files = tea() | {"skilleval.toml": settings, "skills/tea/evals/evals.json": queries}
    repo.commit(files)
    repo.git("checkout", "-q", "-b", "pr")
    repo.commit({MAIN: files[MAIN].replace("Advises on", "Knows")})

    def script(request):
        fire = Reply(tool="Skill", input={"skill": "local:tea"})
        return fire if "Tea it is." in request.text else "Tea or coffee?"

    with ModelServer(script) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        skilleval("check", "--out", tmp_path / "out", "--cache", tmp_path / "cache")

    rows = json.loads((tmp_path / "out/report.json").read_text())["skills"]
    assert [row["routing"]["recall"]["value"] for row in rows if row.get("routing")] == [1]


def test_a_plugins_mock_takes_the_place_of_its_server(measure):
    tool = "mcp__plugin_port_tides__next"
    files = {
        ".claude-plugin/plugin.json": {"name": "port"},
        ".mcp.json": {"mcpServers": {"tides": {"command": "tides-server"}}},
        MAIN: tea(f"Call {tool}.")[MAIN],
        "evals/mocks/tides/next.md": "High at noon.\n",
        "evals/tide/prompt.md": "When is high tide?\n",
        "evals/tide/graders/calls.md": f"---\ntype: tool_used\ntool: {tool}\n---\n",
    }
    result = measure("claude", files, in_turn(Reply(tool=tool), "Ahoy."))

    assert outputs(result.head) == "High at noon."
    assert result.head["score"] == 1
