"""The base of coding agents that run in the sandbox, behind the model proxy."""

import json
import re
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from skilleval_action.agents import install, tool_names
from skilleval_action.agents.agent_config import AgentConfig, AgentRequest
from skilleval_action.agents.base import Agent
from skilleval_action.agents.conversation import AgentSession, SessionSetup
from skilleval_action.agents.plugin_layout import InstalledPlugin
from skilleval_action.agents.proxy import credentials, protocols
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core.content import Files, digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import PLUGIN_ROOT, AgentInfo, Fault, PluginFailure, Step
from skilleval_action.core.settings import AgentSettings, McpServer
from skilleval_action.sandbox import registry as sandboxes

Event = dict[str, Any]
REQUEST_TIMEOUT_MS = 86_400_000
"""The proxy answers only when the model has finished, and the session has its own time-out."""

BAD_THINKING = "thinking: {agent} has no level {level!r}. Use one of: {levels}."
NO_PATTERNS = "grants.tools: only claude can be held to a pattern such as {name!r}. Use `shell`."
FORCED_SKILL = """\
This skill is already loaded: use it for the request after it. Its files are in {skill.folder}.
<skill name="{skill.declared_name}">
{skill.body}
</skill>
"""
NO_SANDBOX = "{agent} ran without a sandbox, so it could run no commands. {problem}"

_READERS = re.compile(
    r"\s*(cat|cd|echo|find|grep|head|less|ls|nl|printf|pwd|rg|sed|tail|tree|wc)\b"
)


@dataclass(frozen=True)
class InstalledSkill:
    folder: Path
    declared_name: str
    """The name in its frontmatter, which may differ from the folder's."""
    offered: bool
    """Whether its frontmatter lets the model choose it."""
    flaw: str
    """What about its SKILL.md may make an agent pass it over."""
    takes_arguments: bool
    """Whether it is written to have the user's words put into its text."""
    in_workspace: tuple[str, ...]
    """Those of its files that also lie in the workspace."""
    body: str
    """Its SKILL.md without the frontmatter."""


@dataclass(frozen=True)
class LaunchConfig:
    """The settings of one session. Paths are as the agent sees them."""

    model: str
    thinking: str | None
    system: str
    judging: bool
    """The session is a judge's, so `system` replaces the agent's own system prompt."""
    images: Files
    """The pictures that a judge attaches, by their names in the workspace."""
    tools: tuple[str, ...]
    mcp_servers: Mapping[str, McpServer]
    mcp_tools: Mapping[str, tuple[str, ...]]
    """For each server that may not be used whole, the tools that may."""
    read_only: bool
    """The case allows no writing, even if `tools` has a shell to read files with."""
    confined: bool
    workspace: Path
    config: Path
    library: Path
    """Holds `skills`, and all that they link to."""
    skills: Path
    """Holds a folder for each skill."""
    skill: InstalledSkill | None
    other_skills: tuple[Path, ...]
    stray_skills: tuple[Path, ...]
    """SKILL.md files among the fixtures, in folders where an agent would find them."""
    forced: bool
    proxy_url: str
    oauth: bool
    environ: Mapping[str, str]
    """The user's environment, to read settings from. The agent never gets it."""
    variables: tuple[str, ...]
    """Names of the variables that the agent does get."""
    agent_files: Mapping[str, Path]
    """The `files` of its `Program`."""
    plugin: InstalledPlugin

    @property
    def kinds(self) -> frozenset[str]:
        return tool_names.kinds(self.tools)


@dataclass(frozen=True)
class Program:
    """How to start an agent: each of `argv` is one of `files`, or under one."""

    argv: tuple[Path, ...]
    files: Mapping[str, Path]
    """All that it needs, by a name that is the same on every machine."""


class CliAgent(Agent):
    """An instance builds one session's command lines, and turns its events into steps."""

    confined = uses_proxy = takes_tools = True
    thinking_levels: ClassVar[tuple[str, ...]]
    revision: ClassVar[int] = 0
    """Raise it when this agent is sent something else for a case, so that sessions are redone."""
    hidden_at_start: ClassVar[tuple[str, ...]] = ()
    """Entries of the workspace that it would take settings from, whatever its options say."""

    def __init__(self, launch: LaunchConfig) -> None:
        self.launch = launch
        self.steps: list[Step] = []
        self.plugin_failures: list[PluginFailure] = []
        self.fired = False
        self.finished = False
        """The agent has said that its turn is over."""
        self.fault: Fault | None = None
        self.cost_usd: float | None = None
        """The agent's own count, for models that are not in the price list."""
        self.calls: dict[str, int] = {}

    @classmethod
    def info(cls, request: AgentRequest) -> AgentInfo:
        settings, environ = request.settings, request.environ
        granted = tool_names.granted(request.grants.tools)
        tool_names.check(granted)
        if not cls.tool_patterns and (patterns := [n for n in granted if n != tool_names.bare(n)]):
            raise InputError(NO_PATTERNS.format(name=patterns[0]))
        if settings.thinking and settings.thinking not in cls.thinking_levels:
            levels = ", ".join(cls.thinking_levels)
            raise InputError(
                BAD_THINKING.format(agent=cls.kind, level=settings.thinking, levels=levels)
            )
        model = cls.exact_model(settings.model or cls.default_model, environ)
        url, problem = cls.url(model, environ), sandboxes.problem()
        lost = problem and cls.usable(granted, confined=False) != cls.usable(granted, confined=True)
        parts = [credentials.identity(url), cls.settings(model, environ), problem is None]
        if cls.revision and isinstance(settings, AgentSettings):  # a judge is given no case
            parts.append(cls.revision)
        return AgentInfo(
            kind=cls.kind,
            version=install.pinned(cls.kind)[1]
            if request.pinned
            else install.version(cls.kind, environ),
            model=model,
            thinking=settings.thinking,
            key=digest(*parts),
            detects_triggers=True,
            notes=(NO_SANDBOX.format(agent=cls.kind, problem=problem),) if lost else (),
        )

    @classmethod
    def start(cls, setup: SessionSetup, stack: ExitStack) -> AgentSession:
        from skilleval_action.agents.cli_session import CliSession  # its HTTP client loads slowly

        return CliSession(cls, setup, stack)

    @classmethod
    def fetch(cls, config: AgentConfig) -> None:
        cls.program(config.environ)

    @classmethod
    @abstractmethod
    def url(cls, model: str, environ: Mapping[str, str]) -> str:
        """Return the URL at which the model is served. Needs no key."""

    @classmethod
    @abstractmethod
    def endpoint(cls, model: str, environ: Mapping[str, str]) -> Endpoint:
        """Return the model's URL and credentials. Raises InputError if those are missing."""

    @classmethod
    def exact_model(cls, model: str, environ: Mapping[str, str]) -> str:
        return model

    @classmethod
    def usable(cls, granted: tuple[str, ...], *, confined: bool) -> tuple[str, ...]:
        # Even a tool that only reads may reach any file, so only the sandbox makes tools safe.
        return tuple(n for n in granted if confined and tool_names.kind(n) in cls.own_tool_names)

    @classmethod
    def edit_skill(cls, data: bytes, *, forced: bool) -> bytes:
        """Adapt the SKILL.md of each skill in a session."""
        return data

    @classmethod
    def forced_name(cls, name: str) -> str:
        """The name under which a skill that calls itself `name` can be forced."""
        typed = re.sub(r"[^A-Za-z0-9:_-]+", "-", name)
        return typed if typed == name or re.search("[A-Za-z]", typed) else "skill"

    @classmethod
    def settings(cls, model: str, environ: Mapping[str, str]) -> Mapping[str, Any]:
        """Return the user's other settings that can affect a session, without secrets."""
        return {}

    @classmethod
    def program(cls, environ: Mapping[str, str]) -> Program:
        found = install.program(cls.kind, environ)
        if found.suffix != ".js":
            return Program((found,), {cls.kind: found})
        node = install.program(cls.kind, environ, "node")
        packages = [folder for folder in found.parents if folder.name == "node_modules"]
        files = {"node": node, "node_modules": packages[-1] if packages else found.parent}
        return Program((node, found), files)

    @abstractmethod
    def files(self) -> Mapping[Path, str | Path]:
        """Return the settings files to write: each one's text, or the target of a link."""

    @abstractmethod
    def environ(self) -> dict[str, str]: ...

    @abstractmethod
    def arguments(self, *, resume: bool) -> list[str]: ...

    def tool_list(self) -> list[str]:
        """Its own names for the session's tools, the one that loads skills included."""
        launch, table = self.launch, self.own_tool_names
        names = [name for kind in table if kind in launch.kinds for name in table[kind]]
        return names + ([self.skill_tool] if self.skill_tool and not launch.judging else [])

    def listed_name(self, skill: InstalledSkill) -> str:
        """Return the name by which its model asks `skill_tool` for the skill."""
        return skill.declared_name

    def invocation(self, skill: InstalledSkill) -> str:
        """Return what goes before the prompt to force the skill: a command, or else its text."""
        return FORCED_SKILL.format(skill=skill)

    def turn(self, prompt: str, forced: InstalledSkill | None) -> tuple[list[str], str]:
        """Return the extra arguments and the standard input for one turn."""
        if forced:
            return [], f"{self.invocation(forced)} {prompt}"
        # Without the space, it would take such a prompt for one of its own commands.
        return [], f" {prompt}" if prompt.startswith("/") else prompt

    @abstractmethod
    def skill_marker(self, skill: InstalledSkill) -> str:
        """Return text that is in the first request only if the skill is loaded, or offered."""

    @abstractmethod
    def read(self, event: Event) -> None: ...

    def read_request(self, request: protocols.ModelRequest) -> None:
        """Note what a request shows and its events leave out. Runs in the proxy's threads."""

    def is_tested_model(self, requested: str) -> bool:
        """Whether a request goes to the tested model. Some agents let a skill choose another."""
        return True

    def has_started(self, server: str, request: protocols.ModelRequest) -> bool:
        """Whether a request offers an MCP server's tools. Agents do not say when one fails."""
        spellings = (server, re.sub(r"\W", "_", server))
        return any(request.mentions(self.mcp_prefix(name)) for name in spellings)

    def mcp_prefix(self, server: str) -> str:
        """Return how its names for an MCP server's tools begin."""
        return f"{tool_names.MCP_PREFIX}{server}__"

    def add_message(self, text: str, *, continues: bool = False) -> None:
        """Add a message or, with `continues`, a further part of the last one."""
        if not text.strip():
            return
        if continues and self.steps and self.steps[-1].kind == "assistant":
            text = f"{self.steps.pop().text.rstrip()}\n\n{text.lstrip()}"
        self.steps.append(Step(kind="assistant", text=text))

    def add_tool_call(
        self, call_id: str, tool: str, given: object, command: str | None = None
    ) -> None:
        text = json.dumps(given, ensure_ascii=False)
        reads = self._reads_skill(tool, text, command)
        if reads and self.launch.skill:
            self.fired |= f"/{self.launch.skill.folder.name}/SKILL.md" in text
        self.calls[call_id] = len(self.steps)
        step = Step(kind="tool", tool=tool, input=text, command=command, reads_skill=reads)
        self.steps.append(step)

    def add_own_call(self, call_id: str, tool: str, given: Any) -> None:
        """Add a tool call, and note whether it is a command, an MCP tool's or loads the skill."""
        fields, skill = given if isinstance(given, dict) else {}, self.launch.skill
        command = fields.get("command") if tool_names.kind(tool) == "shell" else None
        servers = () if tool in self.tool_list() else self.launch.mcp_servers
        matching = (server for server in servers if tool.startswith(self.mcp_prefix(server)))
        if server := max(matching, key=len, default=None):
            tool = f"{tool_names.MCP_PREFIX}{server}__{tool.removeprefix(self.mcp_prefix(server))}"
        self.add_tool_call(call_id, tool, given, command and str(command))
        if tool == self.skill_tool and skill and self.listed_name(skill) in fields.values():
            self.amend(call_id, reads_skill=True)
            self.fired = True

    def add_tool_result(self, call_id: str, output: str) -> None:
        step, skill = self.amend(call_id, text=output), self.launch.skill
        # Read from the skill's own folder, which the command then need not name.
        if step and skill and "SKILL.md" in (step.command or ""):
            name = rf"^name: *\W?{re.escape(skill.declared_name)}\W?$"
            if re.search(name, output, re.MULTILINE):
                self.amend(call_id, reads_skill=True)
                self.fired = True

    def amend(self, call_id: str, **fields: object) -> Step | None:
        if (index := self.calls.get(call_id)) is None:
            return None
        self.steps[index] = self.steps[index].model_copy(update=fields)
        return self.steps[index]

    def _reads_skill(self, tool: str, given: str, command: str | None) -> bool:
        """Whether a tool call reads the tested skill. Running one of its scripts does not count."""
        for other in self.launch.other_skills:
            given = given.replace(f"{other}/", "")
        own = self.launch.skill.in_workspace if self.launch.skill else ()
        start = rf"""([\s"']|\./|{re.escape(str(self.launch.workspace))}/)"""
        named = any(
            re.search(rf"{start}{re.escape(p)}(?![\w.-])", given) for p in own if p in given
        )
        if not (named or str(self.launch.library) in given or PLUGIN_ROOT in given):
            return False
        if command is None:
            return tool_names.kind(tool) == "read"
        return "SKILL.md" in command or all(map(_READERS.match, re.split(r"[;&|\n]+", command)))


def text_of(content: object) -> str:
    """Return the text of a string, or of a list of content blocks."""
    if isinstance(content, list):
        return "\n".join(map(_block_text, content))
    return str(content or "")


def _block_text(block: Event) -> str:
    """The text of a block, or of the MCP resource in it. Any other block is only named."""
    inner = block.get("resource") or block
    if isinstance(text := inner.get("text"), str):
        return text
    return f"[{' '.join(filter(None, (block.get('type'), inner.get('uri'))))}]"


def mcp_entry(server: McpServer) -> dict[str, object]:
    if server.url:
        return {"type": "http", "url": server.url}
    return {"command": server.command[0], "args": server.command[1:]}


def mcp_config(servers: Mapping[str, McpServer], **extra: object) -> str:
    return json.dumps({"mcpServers": {name: mcp_entry(s) | extra for name, s in servers.items()}})
