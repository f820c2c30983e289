"""Through the CLI: the real agents meet a skill as they would in real use."""

import json
import re
import shutil

import pytest

from tests.agents.support import (
    BODY,
    QUICK_KINDS,
    call_tides,
    choose_skill,
    quick_agents,
    read,
    shell,
)
from tests.agents.test_contract import MCP_SERVER
from tests.agents.test_credentials import OAUTH, TOKEN, save
from tests.support.model_server import ModelServer, Reply
from tests.support.repo import skilleval

pytestmark = pytest.mark.slow

PRICES = "A cup costs $3, a pot $1.50 and a tin $500. Run awk '{print $0}'."
PROMPT = "What do two cups of tea cost?"
RULING = json.dumps({"claims": [{"id": 1, "evidence": "Seen.", "met": True}]})


def tea(body=BODY, fields="", folder="tea", **case):
    main = f"---\nname: {folder}\ndescription: Advises on tea.\n{fields}---\n{body}\n"
    checks = [{"type": "contains", "value": "Ahoy"}]
    evals = {"evals": [{"id": "cups", "prompt": PROMPT, "assertions": checks, **case}]}
    return {f"skills/{folder}/SKILL.md": main, f"skills/{folder}/evals/evals.json": evals}


@pytest.fixture
def measure(repo, tmp_path, monkeypatch):
    """Runs a skill once in each arm. The result also has `requests`, `sessions` and `head`."""

    def run(kind, files, script=("Ahoy.",), *options, environ=None, skill="tea"):
        repo.commit(files)
        out = tmp_path / "out"
        shutil.rmtree(out, ignore_errors=True)
        places = ("--out", out, "--cache", tmp_path / "cache")
        with ModelServer(script) as server:
            for name, value in (server.environ() | (environ or {})).items():
                monkeypatch.setenv(name, value.replace("{url}", server.url))
            fixed = ("--agent", kind, "--runs", 1, "--jobs", 1)
            result = skilleval("run", skill, *fixed, *places, *options)
        result.requests = server.requests
        if (out / "report.json").exists():
            result.sessions = json.loads((out / "report.json").read_text())["skills"][0]["sessions"]
            lines = (out / "sessions.jsonl").read_text().splitlines()
            result.head = next(s for s in map(json.loads, lines) if s["arm"] == "head")
        return result

    return run


def in_turn(*replies):
    """A script that starts again with each session."""

    def script(request):
        messages = next(filter(None, map(request.body.get, ("messages", "input", "contents"))))
        results = r'"type": "(tool_result|\w+_call_output)"|"functionResponse"'
        done = re.findall(results, json.dumps(messages))
        return replies[min(len(done), len(replies) - 1)]

    return script


def sent(result):
    return "\n".join(request.text for request in result.requests)


def reasons(result):
    return {session.get("reason") for session in result.sessions}


def outputs(session):
    return "\n".join(step.get("text", "") for step in session["steps"] if step["kind"] == "tool")


@quick_agents
def test_prices_in_a_skill_reach_the_model_as_written(kind, measure):
    result = measure(kind, tea(PRICES))

    (request,) = (request for request in result.requests if "A cup costs" in request.text)
    assert PRICES in request.text
    assert request.text.count(PROMPT) == 1


@pytest.mark.parametrize(
    ("fields", "body", "expected"),
    [
        ("", "Answer this: $ARGUMENTS", f"Answer this: {PROMPT}"),
        ("argument-hint: word\n", "The first word is $0.", "The first word is What."),
    ],
)
def test_a_skill_that_takes_arguments_gets_the_prompt(fields, body, expected, measure):
    assert expected in sent(measure("claude", tea(body, fields)))


@pytest.mark.parametrize("fields", ["model: opus\n", "model: opus\nwhen_to_use: if asked: tea\n"])
def test_a_skill_that_names_a_model_is_measured_on_the_tested_one(fields, measure):
    result = measure("claude", tea(fields=fields))

    assert reasons(result) == {None}
    assert {request.model for request in result.requests} == {"claude-sonnet-5-6"}
    assert BODY in sent(result)


@pytest.mark.parametrize(
    ("kind", "folder"),
    [("claude", "résumé"), ("claude", "next.js"), ("pi", "简历"), ("codex", "path")],
)
def test_a_skill_is_measured_whatever_its_folder_is_called(kind, folder, measure):
    result = measure(kind, tea(folder=folder), skill=folder)

    assert reasons(result) == {None}
    assert BODY in sent(result)


def test_a_gateways_settings_stay_in_the_answer_and_its_keys_do_not(measure):
    headers = "x-portkey-provider: anthropic\nx-portkey-api-key: pk-4711-abc\nx-gate: " + TOKEN
    headers += "\nx-team: platform-42"
    environ = {"ANTHROPIC_CUSTOM_HEADERS": headers}
    environ["PORTKEY_BASE_URL"] = "https://gateway.example.com/v1"
    plain = "import anthropic  # https://gateway.example.com/v1 for platform-42"
    result = measure("claude", tea(), [f"{plain} pk-4711-abc {TOKEN}"], environ=environ)

    assert result.head["answer"].replace("*", "").strip() == plain


@quick_agents
def test_a_provider_may_answer_under_another_name(kind, measure):
    other = "gpt-6-luna" if kind == "codex" else "claude-sonnet-4-5"
    result = measure(kind, tea(), [Reply("Ahoy.", model=other)])

    assert (reasons(result), len(result.requests)) == ({None}, 2)
    assert result.head["model"] == other


def test_arms_that_different_models_answered_are_not_compared(measure):
    def script(request):
        return Reply("Ahoy.", model="house-large" if BODY in request.text else "house-small")

    result = measure("claude", tea(), script)

    assert reasons(result) == {None, "wrong_model"}
    assert len({s["model"] for s in result.sessions if not s.get("reason")}) == 1


@pytest.mark.parametrize(
    ("kind", "path", "login"),
    [
        ("claude", ".claude/.credentials.json", {"claudeAiOauth": {"accessToken": OAUTH}}),
        ("pi", ".pi/agent/auth.json", {"anthropic": {"type": "api_key", "key": TOKEN}}),
        ("codex", ".codex/auth.json", {"tokens": {"access_token": TOKEN, "account_id": "a1"}}),
    ],
)
def test_a_stored_login_is_used_only_once_the_user_has_chosen_that(kind, path, login, measure):
    save(path, login)
    no_keys = {"ANTHROPIC_API_KEY": "", "OPENAI_API_KEY": ""}
    refused = measure(kind, tea(), environ=no_keys)
    chosen = measure(kind, tea(), environ=no_keys | {"SKILLEVAL_USE_LOGIN": "1"})

    assert (refused.exit_code, refused.requests) == (2, [])
    assert "SKILLEVAL_USE_LOGIN=1" in refused.output
    assert TOKEN in str(chosen.requests[0].headers)


@pytest.mark.parametrize(
    "variable", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "UNUSED"]
)
def test_pi_never_uses_a_claude_subscription(variable, measure):
    save(".pi/agent/auth.json", {"anthropic": {"type": "oauth", "access": OAUTH}})
    environ = {"ANTHROPIC_API_KEY": "", "SKILLEVAL_USE_LOGIN": "1", variable: OAUTH}
    result = measure("pi", tea(), environ=environ)

    assert (result.exit_code, result.requests) == (2, [])
    assert "ANTHROPIC_API_KEY" in result.output


@pytest.mark.parametrize("kind", ["claude", "pi"])
def test_a_judge_does_not_pay_to_write_a_cache_that_is_never_read(kind, measure):
    def script(request):
        return RULING if "haiku" in request.model else "Ahoy."

    result = measure(kind, tea(assertions=["Greets the user"]), script)

    cached = {(r.model, "cache_control" in json.dumps(r.body)) for r in result.requests}
    assert cached == {("claude-sonnet-5-6", True), ("claude-haiku-5-5", False)}
    assert reasons(result) == {None}


@quick_agents
def test_each_message_is_a_step_of_its_own(kind, measure):
    look = shell(kind, "echo seen")
    look.text = "Let me look."
    result = measure(kind, tea(), in_turn(look, "Ahoy."))

    steps = [(step["kind"], step["text"].splitlines()[0]) for step in result.head["steps"]]
    assert steps[1:] == [("assistant", "Let me look."), ("tool", "seen"), ("assistant", "Ahoy.")]


def test_an_answer_that_goes_on_after_the_limit_on_output_is_one_message(measure):
    def script(request):
        return "Ahoy." if "First half." in request.text else Reply("First half.", stop="max_tokens")

    result = measure("claude", tea(), script)

    assert [step["text"] for step in result.head["steps"][1:]] == ["First half.\n\nAhoy."]


def test_a_server_left_running_in_the_background_is_no_time_out(measure):
    serve = Reply(tool="Bash", input={"command": "sleep 600", "run_in_background": True})
    files = tea() | {"skilleval.toml": "[agent]\ntimeout = 16"}
    result = measure("claude", files, in_turn(serve, "Ahoy."))

    assert (reasons(result), result.head["answer"]) == ({None}, "Ahoy.")


TIDES = '[grants.mcp_servers.tides]\ncommand = ["python3", "mcp.py"]\n'


@quick_agents
@pytest.mark.parametrize(
    "returned",
    [
        {"content": [{"type": "resource", "resource": {"uri": "tide://a", "text": "High at 9"}}]},
        {"content": [], "structuredContent": {"tide": "High at 9"}},
    ],
)
def test_the_transcript_holds_what_an_mcp_tool_returned(kind, returned, measure):
    server = re.sub(r'"tools/call": .*', f'"tools/call": {returned},', MCP_SERVER)
    files = tea() | {"skilleval.toml": TIDES, "mcp.py": server}

    result = measure(kind, files, in_turn(call_tides(kind), "Ahoy."))

    shown = kind != "gemini" or bool(returned["content"])  # it gives its model only `content`
    assert ("High at 9" in outputs(result.head), "High at 9" in sent(result)) == (shown, shown)


@pytest.mark.parametrize(
    ("kind", "folder"),
    [*((kind, "kit/skills/tea") for kind in QUICK_KINDS), ("claude", "kit/skills/hot/tea")],
)
def test_what_a_skill_reaches_from_its_plugins_root_is_there(kind, folder, measure):
    inside = folder.removeprefix("kit/")
    body = (
        "Read ${CLAUDE_PLUGIN_ROOT}/notes/leaves.md.\n"
        f"Run python3 ${{CLAUDE_PLUGIN_ROOT}}/{inside}/scripts/brew.py"
    )
    brew = (
        "import os, sys\nsys.path.insert(0, os.environ['CLAUDE_PLUGIN_ROOT'] + '/lib')\n"
        "import kettle  # ${CLAUDE_PLUGIN_ROOT}/lib/kettle.py\n"
    )
    files = {path.replace("skills/tea", folder): text for path, text in tea(body).items()} | {
        "kit/.claude-plugin/plugin.json": {"name": "kit"},
        "kit/notes/leaves.md": "Loose leaves.",
        "kit/lib/kettle.py": "print('Boiled at', 80)",
        f"{folder}/scripts/brew.py": brew,
    }

    def script(request):
        if not (found := re.search(r"Read (/\S+)\.\nRun (.*)", request.text)):
            return "No skill."
        return in_turn(read(kind, found[1]), shell(kind, found[2]), "Ahoy.")(request)

    seen = outputs(measure(kind, files, script).head)

    assert "Loose leaves." in seen
    assert "Boiled at 80" in seen


@quick_agents
def test_what_a_skill_names_from_the_repositorys_root_is_there(kind, measure):
    files = tea("Read `docs/leaves.md`, then run `python3 tools/brew.py`.") | {
        "docs/leaves.md": "Loose leaves.",
        "tools/brew.py": "import kettle",
        "tools/kettle.py": "print('Boiled at', 80)",
    }
    calls = (shell(kind, "cat docs/leaves.md"), shell(kind, "python3 -B tools/brew.py"))
    head = measure(kind, files, in_turn(*calls, "Ahoy.")).head

    reading, running = (step for step in head["steps"] if step["kind"] == "tool")
    assert (reading["text"].splitlines()[0], reading["reads_skill"]) == ("Loose leaves.", True)
    assert (running["text"].splitlines()[0], running.get("reads_skill", False)) == (
        "Boiled at 80",
        False,
    )
    assert not head.get("files")


def only_tools(*allowed):
    case = {
        "schema_version": "1.1",
        "name": "limited",
        "execution": {"prompt": PROMPT, "allowed_tools": allowed},
        "graders": [{"type": "regex", "name": "greets", "pattern": "Ahoy"}],
    }
    return {
        "skills/tea/SKILL.md": tea()["skills/tea/SKILL.md"],
        ".claude-plugin/plugin.json": {"name": "kit"},
        "evals/limited/case.yaml": case,
    }


@pytest.mark.parametrize(
    ("kind", "offered"), [("claude", {"Read", "Skill"}), ("pi", {"read", "ls"})]
)
def test_a_case_gets_only_the_tools_that_it_lists_and_that_are_granted(kind, offered, measure):
    files = only_tools("Read", "Skill", "WebFetch") | {
        "skilleval.toml": TIDES,
        "mcp.py": MCP_SERVER,
    }
    result = measure(kind, files, in_turn(shell(kind, "touch made"), "Ahoy."))

    names = {name for request in result.requests for name in request.tools}
    assert {name for name in names if "placeholder" not in name.lower()} == offered
    assert (reasons(result), result.head.get("files", {})) == ({None}, {})


def test_codex_cannot_write_in_a_case_that_only_reads(measure):
    script = in_turn(choose_skill("codex", "tea"), shell("codex", "touch made"), "Ahoy.")
    result = measure("codex", only_tools("Read", "Skill"), script)

    assert BODY in sent(result)
    assert (reasons(result), result.head.get("files", {})) == ({None}, {})


@quick_agents
def test_a_case_gets_only_the_mcp_tools_that_it_lists(kind, measure):
    schema = '{"name": "last", "inputSchema": {"type": "object"}}'
    server = MCP_SERVER.replace('"tools": [', f'"tools": [{schema}, ')
    server = server.replace('os.environ["PORT"]', 'asked.get("params", {}).get("name", "")')
    files = only_tools("mcp__tides__next") | {"skilleval.toml": TIDES, "mcp.py": server}
    script = in_turn(call_tides(kind), call_tides(kind, "last"), "Ahoy.")
    seen = outputs(measure(kind, files, script).head)

    assert ("High tide at next" in seen, "High tide at last" in seen) == (True, False)


@pytest.mark.parametrize("start", ["", "---\nname: tea\n---\n", "---\ntags:\n  - @home\n---\n"])
def test_claude_is_offered_a_skill_with_no_description_by_its_first_line(start, measure):
    files = only_tools("Read", "Skill") | {"skills/tea/SKILL.md": f"{start}# Tea tips\n{BODY}\n"}
    result = measure(
        "claude", files, in_turn(Reply(tool="Skill", input={"skill": "kit:tea"}), "Ahoy.")
    )

    assert reasons(result) == {None}
    assert "- kit:tea: Tea tips" in sent(result)
    assert BODY in sent(result)
