"""Runs one session of a real agent against the scripted model server."""

import contextlib
import json
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from skilleval_action.core.content import File
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.core.settings import AgentSettings, Grants
from skilleval_action.core.work import Work
from skilleval_action.runner import session
from skilleval_action.suites.types import Task
from tests.support.model_server import ModelServer, Reply

KINDS = ("claude", "pi", "codex", "copilot", "gemini", "opencode")
BODY = "Begin every answer with the word Ahoy."
SKILL_FOLDER = "/session/library/skills/greet"

SLOW_TO_START = () if os.environ.get("TEST_ALL_AGENTS") else ("copilot", "gemini", "opencode")
QUICK_KINDS = tuple(kind for kind in KINDS if kind not in SLOW_TO_START)

every_agent = pytest.mark.parametrize("kind", KINDS)
quick_agents = pytest.mark.parametrize("kind", QUICK_KINDS)
"""For tests of what agents share. With TEST_ALL_AGENTS=1 it is every agent."""


class Control:
    def __init__(self):
        self.reason = None
        self.payments, self.throttles = [], []

    def stopped(self):
        return self.reason

    def spent(self, usd):
        self.payments.append(usd)

    def sending(self):
        return contextlib.nullcontext()

    def throttled(self, retry_after):
        self.throttles.append(retry_after)

    def stop_when(self, condition, reason):
        def wait():
            eventually(condition)
            self.reason = reason

        threading.Thread(target=wait, daemon=True).start()
        return self


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met


def files(texts):
    return {
        path: File(data=text.encode(), executable=text[:2] == "#!") for path, text in texts.items()
    }


def skill(body=BODY, *, name="greet", fields="", more=None):
    main = f"---\nname: {name}\ndescription: Greets people like a sailor.\n{fields}---\n{body}\n"
    return SkillCopy(name="greet", files=files({"SKILL.md": main, **(more or {})}))


def shell(kind, command):
    """The reply with which a model runs a command in that agent."""
    if kind == "codex":
        call = f"tools.exec_command({json.dumps({'cmd': command})})"
        return Reply(tool="exec", input=f"text((await {call}).output)")
    tool = {"claude": "Bash", "gemini": "run_shell_command"}.get(kind, "bash")
    described = {"description": "Runs it."} if kind in ("copilot", "opencode") else {}
    return Reply(tool=tool, input={"command": command, **described})


def read(kind, path):
    if kind == "codex":
        return shell(kind, f"cat {path}")
    tool, key = {
        "claude": ("Read", "file_path"),
        "pi": ("read", "path"),
        "copilot": ("view", "path"),
        "gemini": ("read_file", "file_path"),
        "opencode": ("read", "filePath"),
    }[kind]
    return Reply(tool=tool, input={key: str(path)})


def write(kind, path, line):
    if kind == "codex":
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
        return Reply(tool="exec", input=f"await tools.apply_patch({json.dumps(patch)})")
    tool, where, what = {
        "claude": ("Write", "file_path", "content"),
        "pi": ("write", "path", "content"),
        "copilot": ("create", "path", "file_text"),
        "gemini": ("write_file", "file_path", "content"),
        "opencode": ("write", "filePath", "content"),
    }[kind]
    return Reply(tool=tool, input={where: path, what: f"{line}\n"})


def choose_skill(kind, name="greet"):
    return {
        "claude": Reply(tool="Skill", input={"skill": f"local:{name}"}),
        "copilot": Reply(tool="skill", input={"skill": name}),
        "gemini": Reply(tool="activate_skill", input={"name": name}),
        "opencode": Reply(tool="skill", input={"name": name}),
    }.get(kind) or read(kind, f"/session/library/skills/{name}/SKILL.md")


def call_tides(kind, name="next"):
    """The reply with which a model calls a tool of the MCP server `tides`."""
    if kind == "codex":
        return Reply(tool="exec", input=f"text(await tools.mcp__tides__{name}({{}}))")
    prefix = {"copilot": "tides-", "gemini": "mcp_tides_", "opencode": "tides_"}
    return Reply(tool=prefix.get(kind, "mcp__tides__") + name)


def running(marker):
    """Whether a process of ours has `marker` as an argument."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in path.read_bytes().split(b"\0"):
                return True
        except OSError:
            continue
    return False


def unique_sleep():
    """Seconds to sleep, by which the process can be told from any other."""
    return f"600.{time.time_ns()}"


@dataclass
class Result:
    work: Work
    server: ModelServer
    control: Control

    @property
    def outcome(self):
        return self.work.outcome

    @property
    def requests(self):
        return self.server.requests

    @property
    def sent(self):
        return "\n".join(request.text for request in self.requests)

    @property
    def tool_output(self):
        return "\n".join(step.text for step in self.outcome.steps if step.kind == "tool")

    def valid(self):
        assert self.outcome.reason is None, self.outcome
        return self


def run(kind, script=("An answer.",), copy=None, *, task=None, **options):
    """Options: `grants`, `files`, `environ`, `control`, and the agent's settings."""
    control = options.pop("control", None) or Control()
    grants, named = Grants(**options.pop("grants", {})), files(options.pop("files", {}))
    more = options.pop("environ", {})
    with ModelServer(script) as server:
        environ = {**os.environ, **server.environ(), **(more(server) if callable(more) else more)}
        harness = session.prepare(AgentSettings(kind=kind, **options), grants, named, environ)
        task = Task(**{"prompt": "Greet Bob.", **(task or {})})
        return Result(session.execute(harness, copy, task, control), server, control)
