"""What every real agent must do, in each mode."""

import json
import os
import re

import pytest

from skilleval_action.agents import tool_names
from skilleval_action.core.outcome import Reason
from skilleval_action.core.settings import AgentSettings, Grants
from skilleval_action.runner import session
from skilleval_action.suites.types import GitWorkspace, Stub
from tests.agents import support
from tests.agents.support import (
    BODY,
    SKILL_FOLDER,
    call_tides,
    choose_skill,
    every_agent,
    quick_agents,
    read,
    run,
    shell,
    skill,
)
from tests.support.model_server import KEY, ModelServer, Reply

pytestmark = pytest.mark.slow

# Session and message ids, which the model never sees.
IDS = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIME_OF_DAY = re.compile(r"T[\d:.+]+</current_datetime>")
SKILL_LISTS = ("skill", "activate_skill")
METADATA = ("metadata", "client_metadata")
MCP_SERVER = """\
import json, os, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tides", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "next", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "High tide at " + os.environ["PORT"]}]},
    }.get(asked["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


def seen_by_model(request):
    body = {key: value for key, value in request.body.items() if key not in METADATA}
    body["tools"] = tools_of(request)
    return TIME_OF_DAY.sub("", IDS.sub("ID", json.dumps(body, indent=0)))


def tools_of(request):
    """Without the tool in which copilot and gemini tell of the installed skills."""
    return [tool for tool in request.declared if tool.get("name") not in SKILL_LISTS]


@every_agent
def test_a_forced_skill_reaches_the_model_and_the_session_is_priced(kind):
    result = run(kind, ["Ahoy, Bob."], skill()).valid()

    (request,) = result.requests
    assert BODY in request.text
    assert KEY in str(request.headers)
    assert (result.outcome.answer, result.outcome.triggered) == ("Ahoy, Bob.", True)
    assert result.outcome.model == request.model
    assert (result.outcome.usage.input_tokens, result.outcome.usage.output_tokens) == (1000, 50)
    assert result.control.payments == [result.outcome.usage.cost_usd]
    assert 0.001 < result.outcome.usage.cost_usd < 0.01


@every_agent
def test_arms_differ_in_nothing_but_the_skill(kind):
    (head,) = run(kind, copy=skill("Say HEAD.")).valid().requests
    (base,) = run(kind, copy=skill("Say BASE.")).valid().requests
    (none,) = run(kind).valid().requests

    assert seen_by_model(head).replace("Say HEAD.", "Say BASE.") == seen_by_model(base)
    assert tools_of(none) == tools_of(head)
    assert "greet" not in none.text
    with_skill, without = (set(re.split(r'\\n|"|\n', seen_by_model(r))) for r in (head, none))
    only_without = without - with_skill
    assert only_without <= {"Greet Bob.", "No skills are currently available."}


@every_agent
def test_an_installed_skill_is_offered_and_seen_to_fire_late(kind):
    script = [shell(kind, "echo first"), choose_skill(kind), "Ahoy."]
    result = run(kind, script, skill(), task={"mode": "installed"}).valid()

    assert "greet" in result.requests[0].text
    assert [BODY in request.text for request in result.requests] == [False, False, True]
    assert result.outcome.triggered
    calls = [step for step in result.outcome.steps if step.kind == "tool"]
    assert (calls[0].reads_skill, calls[0].command) == (False, "echo first")
    assert calls[1].reads_skill
    assert all(BODY not in step.text for step in result.outcome.steps if not step.reads_skill)


@every_agent
def test_a_trigger_session_stops_as_soon_as_the_skill_fires(kind):
    script = [shell(kind, "true"), choose_skill(kind), "Never asked for."]
    result = run(kind, script, skill(), task={"mode": "trigger"}).valid()

    assert result.outcome.triggered
    assert len(result.requests) == 2
    assert result.outcome.usage.input_tokens == 2000


@quick_agents
def test_another_skill_firing_is_no_trigger(kind):
    other = {"SKILL.md": "---\nname: wave\ndescription: Waves.\n---\nWave a flag.\n"}
    task = {"mode": "trigger", "other_skills": {"wave": support.files(other)}}
    result = run(kind, [choose_skill(kind, "wave"), "Waved."], skill(), task=task).valid()

    assert "Wave a flag." in result.sent
    assert result.outcome.triggered is False


@every_agent
def test_a_skill_reads_its_links_runs_its_script_and_writes_files(kind):
    more = {"scripts/go.sh": "#!/bin/sh\necho made > out.txt", "../../../docs/far.md": "Far text."}
    folder = "/session/library/up/skills/greet"
    script = [
        read(kind, f"{folder}/../../../docs/far.md"),
        shell(kind, f"{folder}/scripts/go.sh"),
        "Done.",
    ]
    result = run(kind, script, skill(more=more)).valid()

    assert "Far text." in result.requests[1].text
    assert {path: file.text for path, file in result.work.changes.written.items()} == {
        "out.txt": "made\n"
    }
    assert [step.reads_skill for step in result.outcome.steps if step.tool] == [True, False]


@every_agent
def test_git_stubs_programs_and_variables_reach_the_shell(kind, tmp_path):
    program = tmp_path / "tide"
    program.write_text('#!/bin/sh\necho "tide at $PORT"')
    program.chmod(0o755)
    task = {"git": GitWorkspace(), "stubs": {"gh": Stub()}, "fixtures": support.files({"a": "1"})}
    command = "tide > a && git commit -qam 'Note the tide' && git push -q && gh pr create; cat a"
    grants = {"programs": [str(program)], "env": ["PORT"]}
    script = [shell(kind, command), "Done."]
    result = run(kind, script, task=task, grants=grants, environ={"PORT": "Oslo"}).valid()

    assert "tide at Oslo" in result.tool_output
    assert "Note the tide" in result.work.changes.git
    assert result.work.changes.stub_calls == ("gh pr create",)


@every_agent
def test_prior_turns_and_scripted_replies_are_one_conversation(kind):
    script = ["Noted.", "Which Bob?", "Ahoy, Bob Ross."]
    task, grants = {"prior_turns": ["I am Ann."]}, {"replies": ["Bob Ross.", "Unused."]}
    result = run(kind, script, skill(), task=task, grants=grants).valid()

    assert len(result.requests) == 3
    assert all(
        text in result.requests[2].text for text in (BODY, "I am Ann.", "Noted.", "Which Bob?")
    )
    assert result.outcome.answer == "Which Bob?\n\nAhoy, Bob Ross."
    assert result.outcome.usage.output_tokens == 150


@every_agent
def test_thinking_and_instructions_are_sent(kind):
    named = {"prompt.md": "SYSTEM-TEXT", "AGENTS.md": "HOUSE-RULES"}
    options = {
        "system_prompt": "./prompt.md",
        "instructions": ["AGENTS.md"],
    }
    level = "MINIMAL" if kind == "gemini" else "xhigh"
    result = run(kind, files=named, thinking=level.lower(), **options).valid()

    assert "SYSTEM-TEXT\n\nHOUSE-RULES" in result.sent
    assert level in result.sent.splitlines()


@every_agent
def test_an_mcp_server_from_the_repository_is_called(kind):
    grants = {"mcp_servers": {"tides": {"command": ["python3", "mcp.py"]}}, "env": ["PORT"]}
    options = {"files": {"mcp.py": MCP_SERVER}, "environ": {"PORT": "Oslo"}}
    result = run(kind, [call_tides(kind), "Done."], grants=grants, **options).valid()

    assert "High tide at Oslo" in result.tool_output
    assert [step.tool for step in result.outcome.steps if step.tool] == ["mcp__tides__next"]


@quick_agents
def test_an_mcp_server_that_does_not_start_is_not_paid_for(kind):
    result = run(kind, grants={"mcp_servers": {"tides": {"command": ["false"]}}})

    assert (result.outcome.reason, result.requests) == (Reason.SETUP_FAILED, [])
    assert "tides" in result.outcome.detail


@quick_agents
def test_without_the_shell_tool_no_command_runs(kind):
    script = [shell(kind, "touch ran"), "Done."]
    result = run(kind, script, skill(), grants={"tools": ["read"]}).valid()

    assert result.work.changes.written == {}


@quick_agents
@pytest.mark.parametrize("prompt", ["/clear the table", "@notes --help\n" + "long " * 40_000])
def test_a_prompt_is_never_taken_for_a_command(kind, prompt):
    assert prompt.strip() in run(kind, task={"prompt": prompt}).valid().sent


@quick_agents
def test_a_skill_is_forced_under_whichever_name_the_agent_uses(kind):
    copy = skill(name="Sailor.js Grüße", fields="user-invocable: false\n")

    assert BODY in run(kind, copy=copy).valid().sent


@quick_agents
def test_a_skill_that_only_users_may_choose_simply_does_not_fire(kind):
    copy = skill(fields="disable-model-invocation: true\n")

    assert run(kind, copy=copy, task={"mode": "trigger"}).valid().outcome.triggered is False


@every_agent
def test_a_judge_has_no_tools_and_its_own_system_prompt(kind):
    with ModelServer([shell(kind, "echo ran-$((1 + 1))"), "Verdict."]) as server:
        settings = session.default_judge(AgentSettings(kind=kind))
        judge = session.prepare(settings, Grants(tools=()), {}, {**os.environ, **server.environ()})
        outcome = session.ask(judge, "JUDGE-SYSTEM", "Is it so?", support.Control())

    assert (outcome.reason, outcome.answer) == (None, "Verdict.")
    assert "JUDGE-SYSTEM" in server.requests[0].text
    assert server.requests[0].tools == []
    assert "spawn_agent" not in server.requests[0].text
    assert "ran-2" not in server.requests[1].text
    assert outcome.model in ("claude-haiku-5-5", "gpt-6-luna", "gemini-3.5-flash-lite")


@quick_agents
def test_a_model_with_no_known_price_costs_unknown_not_nothing(kind):
    model = "anthropic/house-model" if kind in ("pi", "copilot", "opencode") else "house-model"
    usage = run(kind, model=model).valid().outcome.usage

    assert (usage.cost_usd, usage.input_tokens) == (None, 1000)


@every_agent
def test_the_write_tool_works_without_a_shell(kind):
    write = support.write(kind, "/session/workspace/out.txt", "made")
    granted = run(kind, [write, "Done."], grants={"tools": ["write"]}).valid()
    refused = run(kind, [write, "Done."], grants={"tools": []}).valid()

    assert granted.work.changes.written["out.txt"].text == "made\n"
    assert [tool_names.kind(step.tool) for step in granted.outcome.steps if step.tool] == ["write"]
    assert refused.work.changes.written == {}


@pytest.mark.parametrize("kind", ["copilot", "opencode"])
def test_an_agent_that_takes_a_providers_key_also_speaks_to_openai(kind):
    result = run(kind, ["Ahoy, Bob."], skill(), model="gpt-6.2-sol").valid()

    assert (result.outcome.answer, result.requests[0].path) == ("Ahoy, Bob.", "/v1/responses")
    assert result.requests[0].headers["authorization"] == f"Bearer {KEY}"


@quick_agents
def test_a_skill_that_only_users_may_choose_can_be_forced(kind):
    assert BODY in run(kind, copy=skill(fields="disable-model-invocation: true\n")).valid().sent


def test_claude_forces_a_skill_named_like_one_of_its_commands():
    copy = skill(name="init").model_copy(update={"name": "init"})

    assert BODY in run("claude", copy=copy).valid().sent


def test_claude_gives_the_answer_of_a_forked_skill():
    result = run("claude", ["From the fork."], skill(fields="context: fork\n")).valid()

    assert result.outcome.answer == "From the fork."


@quick_agents
def test_without_a_sandbox_no_command_runs_and_the_harness_says_so(kind, no_sandbox, tmp_path):
    result = run(kind, [shell(kind, f"touch {tmp_path}/ran"), "Done."], skill()).valid()
    harness = session.prepare(AgentSettings(kind=kind), Grants(), {}, os.environ)

    assert BODY in result.sent
    assert not (tmp_path / "ran").exists()
    assert "without a sandbox" in harness.info.notes[0]


def test_without_a_sandbox_claude_still_reads_its_skill_and_writes(no_sandbox):
    def script(request):
        folder = re.search("Base directory for this skill: (.*)", request.text)[1]
        write = Reply(tool="Write", input={"file_path": "out.txt", "content": "made"})
        return [read("claude", f"{folder}/notes.md"), write, "Done."][request.number]

    result = run("claude", script, skill(more={"notes.md": "Near text."})).valid()

    assert "Near text." in result.sent
    assert list(result.work.changes.written) == ["out.txt"]


def test_a_denial_is_graded_unless_the_format_says_otherwise():
    script, grants = [shell("claude", "touch a"), "Done."], {"tools": ["read", "Bash(git *)"]}

    graded = run("claude", script, grants=grants).valid()
    strict = run("claude", script, grants=grants, task={"denial_is_invalid": True})

    assert [step.denied for step in graded.outcome.steps if step.tool] == [True]
    assert graded.work.changes.written == {}
    assert strict.outcome.reason == Reason.DENIED


def test_the_denial_of_a_granted_tool_is_invalid(no_sandbox):
    write = Reply(tool="Write", input={"file_path": ".claude/settings.json", "content": "{}"})

    assert run("claude", [write, "Done."]).outcome.reason == Reason.DENIED


@quick_agents
def test_reading_the_skill_by_hand_counts_as_firing(kind):
    script = [shell(kind, f"cd {SKILL_FOLDER} && head -50 SKILL.md"), "Done."]

    assert run(kind, script, skill(), task={"mode": "trigger"}).valid().outcome.triggered
