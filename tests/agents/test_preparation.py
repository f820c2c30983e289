"""What is known, and what is refused, before anything is spent."""

import os

import pytest

from skilleval_action.agents import claude, install
from skilleval_action.agents.proxy import token_prices
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Reason
from skilleval_action.core.settings import AgentSettings, Grants, ModelSettings
from skilleval_action.runner import session
from skilleval_action.sandbox import bubblewrap
from skilleval_action.suites.types import Case, GitWorkspace, Needs, Rubric, Task
from tests.agents import support
from tests.agents.support import every_agent

KEY = "made-up-key-1"


@pytest.fixture(autouse=True)
def pinned_agents_and_a_sandbox(monkeypatch, tmp_path):
    monkeypatch.setenv(install.TOOLS_VARIABLE, str(tmp_path / "tools"))
    monkeypatch.setattr(bubblewrap, "problem", lambda: None)


def prepare(grants=None, files=None, environ=None, **settings):
    named, variables = support.files(files or {}), {**os.environ, **(environ or {})}
    return session.prepare(AgentSettings(**settings), Grants(**grants or {}), named, variables)


@every_agent
def test_the_pinned_agent_is_described_without_being_installed(kind, tmp_path):
    harness = prepare(kind=kind)

    assert harness.info.version == install.pinned(kind)[1]
    assert token_prices.session_guess(harness.info) > 0
    assert not (tmp_path / "tools").exists()
    with pytest.raises(InputError, match="_API_KEY"):
        session.require_key(harness)


def test_the_key_covers_all_that_can_affect_a_session(monkeypatch):
    changes = [
        {},
        {"kind": "pi"},
        {"model": "opus"},
        {"model": "sonnet", "environ": {"ANTHROPIC_DEFAULT_SONNET_MODEL": "claude-sonnet-4-5"}},
        {"environ": {"ANTHROPIC_BASE_URL": "https://gateway.example.com"}},
        {"environ": {"CLAUDE_CODE_USE_BEDROCK": "1"}},
        {"environ": {"MAX_THINKING_TOKENS": "5"}},
        {"thinking": "high"},
        {"timeout": 20},
        {"max_turns": 3},
        {"grants": {"tools": ["read"]}},
        {"grants": {"replies": ["Yes."]}},
        {"grants": {"env": ["MODE"]}, "environ": {"MODE": "a"}},
        {"grants": {"env": ["MODE"]}, "environ": {"MODE": "b"}},
        {"system_prompt": "p.md", "files": {"p.md": "a"}},
        {"system_prompt": "p.md", "files": {"p.md": "b"}},
    ]
    keys = [prepare(**change).info.key for change in changes]
    monkeypatch.setitem(claude.PACKAGES, "@anthropic-ai/claude-code", "9.9.9")
    keys.append(prepare().info.key)
    monkeypatch.setattr(bubblewrap, "problem", lambda: "None here.")
    keys.append(prepare().info.key)

    assert len(set(keys)) == len(keys)


def test_the_key_leaves_out_secrets_aliases_and_local_ports():
    def key(secret, port, model):
        environ = {"ANTHROPIC_API_KEY": secret, "DB_PASSWORD": f"db-{secret}"}
        environ["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{port}"
        return prepare({"env": ["DB_PASSWORD"]}, environ=environ, model=model).info.key

    assert key("made-up-key-1", 1, "sonnet") == key("made-up-key-2", 2, "claude-sonnet-5-6")


def test_only_the_agent_that_is_sent_something_else_has_a_new_key():
    def key(settings):
        return session.prepare(settings, Grants(), {}, {}, pinned=True).info.key[:8]

    # The keys that version 1 stored sessions and grades under.
    assert key(AgentSettings(kind="claude")) != "4acc5c76"
    assert key(AgentSettings(kind="pi")) == "61d9578d"
    assert key(AgentSettings(kind="codex")) == "3e7624a3"
    assert key(ModelSettings(kind="claude", model="haiku")) == "36c6b418"


def test_a_script_outside_the_repository_is_part_of_the_key(tmp_path):
    def key(text):
        (tmp_path / "agent.sh").write_text(text)
        return prepare(kind="command", command=["/bin/sh", str(tmp_path / "agent.sh")]).info.key

    assert key("echo a") != key("echo b")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"kind": "command"}, "needs a command"),
        ({"command": ["sh"]}, 'Set kind = "command"'),
        ({"kind": "command", "command": ["sh agent.sh"]}, "each argument apart"),
        ({"kind": "command", "command": ["./a"], "files": {"a": "echo"}}, "chmod"),
        ({"environ": {install.TOOLS_VARIABLE: "", "PATH": "/none"}}, "npm install -g @anthropic"),
        ({"thinking": "hard"}, "Use one of: off, low"),
        ({"model": "opusplan"}, "does not name one model"),
        ({"kind": "pi", "model": "sonnet"}, "PROVIDER/MODEL"),
        ({"grants": {"tools": ["shel"]}}, "Did you mean 'shell'"),
        ({"kind": "pi", "grants": {"tools": ["Bash(git *)"]}}, "only claude"),
        ({"grants": {"hosts": ["*"]}}, "is not a host"),
        ({"grants": {"mcp_servers": {"a": {}}}}, "either `command` or `url`"),
        ({"env": [f"MY_KEY={KEY}"]}, "'MY_KEY=' is not the name"),
        ({"grants": {"env": ["GITHUB_TOKEN"]}}, "the GitHub token"),
        (
            {"grants": {"env": ["COPY"]}, "environ": {"COPY": KEY, "ANTHROPIC_API_KEY": KEY}},
            "model key",
        ),
        ({"environ": {"ANTHROPIC_BASE_URL": "gateway.example.com"}}, "must be a URL"),
    ],
)
def test_bad_settings_are_refused_with_their_cure(given, message):
    with pytest.raises(InputError, match=message) as error:
        prepare(**given)
    assert KEY not in str(error.value)


def test_a_mangled_key_is_named_without_being_shown():
    with pytest.raises(InputError, match="Copy it again") as error:
        session.require_key(prepare(environ={"ANTHROPIC_API_KEY": f"{KEY}\n{KEY}"}))
    assert KEY not in str(error.value)


@every_agent
def test_the_default_judge_is_never_the_tested_model(kind):
    tested = AgentSettings(kind=kind)
    for _ in range(2):
        judge = session.default_judge(tested)
        assert prepare(**dict(judge)).info.model != prepare(**dict(tested)).info.model
        tested = judge


def test_a_subscriptions_token_goes_into_its_own_variable():
    assert session.key_variable(AgentSettings(), "sk-ant-oat01-a") == "CLAUDE_CODE_OAUTH_TOKEN"
    assert (
        session.key_variable(AgentSettings(kind="pi", model="gpt-6-luna"), KEY) == "OPENAI_API_KEY"
    )
    assert session.key_variable(AgentSettings(kind="local"), KEY) is None


def case(**needs):
    return Case(
        id="1", file="evals.json", task=Task(prompt="Hi"), rubric=Rubric(), needs=Needs(**needs)
    )


def test_needs_are_set_against_grants():
    needy = case(
        tools=["Bash(git *)", "WebFetch", "mcp__db__query"],
        programs=["sh", "flux"],
        env=["REGION"],
        hosts=["api.example.com"],
    )
    grants = Grants(
        tools=["shell", "web"],
        programs=["~/bin/flux"],
        env=["REGION"],
        hosts=["*.example.com"],
        mcp_servers={"db": {"command": ["db"]}},
    )

    assert [text.split()[-2] for text in session.missing_needs(Grants(), needy)] == [
        *("REGION", "WebFetch", "flux", "api.example.com", "db")
    ]
    assert session.missing_needs(grants, needy) == []


def test_a_needed_shell_is_missing_where_there_is_no_sandbox(monkeypatch):
    assert session.missing_needs(Grants(), case(tools=["Bash"]), prepare()) == []
    monkeypatch.setattr(bubblewrap, "problem", lambda: "None here.")
    assert "a sandbox" in session.missing_needs(Grants(), case(tools=["Bash"]), prepare())[0]


@pytest.mark.parametrize(
    ("settings", "task"),
    [
        ({}, {"git": GitWorkspace()}),
        ({"grants": {"tools": ["shell"]}}, {}),
        ({"grants": {"programs": ["sh"]}}, {}),
        ({"grants": {"mcp_servers": {"a": {"command": ["sh"]}}}}, {}),
        ({"kind": "pi"}, {"mode": "trigger"}),
        ({"kind": "codex"}, {"fixtures": support.files({"a": "1"})}),
    ],
)
def test_what_takes_a_sandbox_is_not_granted_without_one(settings, task, monkeypatch):
    monkeypatch.setattr(bubblewrap, "problem", lambda: "None here.")
    work = session.execute(prepare(**settings), None, Task(prompt="Hi", **task), support.Control())

    assert work.outcome.reason == Reason.NOT_GRANTED
    assert "sandbox" in work.outcome.detail


@pytest.mark.parametrize(("kind", "path"), [("claude", "scripts/go"), ("pi", "references/a.md")])
def test_a_skill_is_not_measured_without_its_scripts_or_references(kind, path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "problem", lambda: "None here.")
    copy = support.skill(more={path: "Text."})
    work = session.execute(prepare(kind=kind), copy, Task(prompt="Hi"), support.Control())

    assert work.outcome.reason == Reason.NOT_GRANTED
