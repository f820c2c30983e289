"""The `command` agent: the repository owner's own program, run once for each turn."""

import json
import logging
import posixpath
from contextlib import ExitStack
from pathlib import Path

from pydantic import BaseModel, Field, JsonValue, ValidationError

from skilleval_action.agents import cli_agent, conversation
from skilleval_action.agents.agent_config import AgentRequest
from skilleval_action.agents.base import Agent
from skilleval_action.agents.conversation import AgentSession, SessionSetup
from skilleval_action.agents.proxy import token_prices
from skilleval_action.core.content import digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import PLUGIN_ROOT, AgentInfo, Fault, Reason, Step, Usage
from skilleval_action.sandbox import (
    process,
    resource_limits,
    socket_server,
    unconfined,
    visible_programs,
)
from skilleval_action.sandbox.base import passed

log = logging.getLogger(__name__)

NO_COMMAND = 'The command agent needs a command, such as command = ["sh", "agent.sh"].'
NO_PROGRAM = "command: {program!r} is neither on PATH nor a file of the repository.{hint}"
SPLIT_HINT = ' Give each argument apart, as in ["sh", "agent.sh"].'
NOT_EXECUTABLE = (
    'command: {program} is not executable. Run `chmod +x` on it, or put "sh" before it.'
)
BAD_USAGE = "The file that SKILLEVAL_USAGE_FILE names is not valid: {where}{cause}."
CANNOT_START = "{program} could not be started: {cause}."


class Command(Agent):
    kind = "command"
    needs_command = brings_own_tools = may_report_triggers = True

    @classmethod
    def info(cls, request: AgentRequest) -> AgentInfo:
        settings, files = request.settings, request.files
        if not settings.command:
            raise InputError(NO_COMMAND)
        program = settings.command[0]
        if file := files.get(posixpath.normpath(program)):
            if not file.executable:
                raise InputError(NOT_EXECUTABLE.format(program=program))
        elif not visible_programs.locate(program, request.environ):
            raise InputError(NO_PROGRAM.format(program=program, hint=SPLIT_HINT * (" " in program)))
        version = digest(settings.command, files, _outside_script(settings.command))[:12]
        return AgentInfo(
            kind=cls.kind,
            version=version,
            model=settings.model,
            thinking=settings.thinking,
            key="",
            detects_triggers=True,
        )

    @classmethod
    def start(cls, setup: SessionSetup, stack: ExitStack) -> AgentSession:
        return CommandSession(setup, stack)


def _outside_script(command: tuple[str, ...]) -> bytes:
    """The text of a script that is named by an absolute path, itself or after its interpreter."""
    for path in (Path(argument) for argument in command[:2] if posixpath.isabs(argument)):
        if path.is_file():
            with path.open("rb") as file:
                if b"\0" not in (start := file.read(1024)):
                    return start + file.read()
    return b""


def _serve_tool_stubs(setup: SessionSetup, stack: ExitStack) -> str:
    """Start the case's stand-in MCP servers, and return their `mcpServers` settings."""
    from skilleval_action.agents.tool_stub_server import ToolStubServer  # http.server loads slowly

    server = ToolStubServer(setup.task.tool_stubs)
    port = stack.enter_context(socket_server.serving(server.serve))
    return cli_agent.mcp_config(server.servers(port))


class _Call(BaseModel, defer_build=True):
    tool: str
    input: JsonValue = ""
    command: str | None = None
    output: str = ""


class _Reported(BaseModel, defer_build=True, allow_inf_nan=False):
    cost_usd: float | None = Field(default=None, ge=0)
    input_tokens: int | None = Field(default=None, ge=0)
    output_tokens: int | None = Field(default=None, ge=0)
    triggered: bool | None = None
    model: str | None = None
    tool_calls: list[_Call] | None = None


class CommandSession(AgentSession):
    tools_hidden = True

    def __init__(self, setup: SessionSetup, stack: ExitStack) -> None:
        super().__init__(setup)
        config = setup.config
        self._sandbox = unconfined.create(setup.contents, config.grants, config.environ)
        self._argv = setup.with_private_files(config.settings.command, setup.program_folder)
        self._stub_servers = _serve_tool_stubs(setup, stack) if setup.task.tool_stubs else ""

    def answer(self, prompt: str, *, first: bool) -> Fault | None:
        setup, program = self.setup, self.setup.config.settings.command[0]
        usage_file = setup.folder / f"usage-{len(self.steps)}.json"
        variables = self._variables(usage_file, first=first)
        command = self._sandbox.command(self._argv, variables)
        stdin = f"{setup.judge_system}\n\n{prompt}" if setup.judge_system else prompt
        # Not the arguments, among which the user may have put a key.
        log.debug("Starting %s, unconfined, with the variables %s", program, ", ".join(variables))
        try:
            done = process.run(command, stdin, setup.monitor.check)
        except OSError as error:
            cause = error.strerror
            return Fault(Reason.SETUP_FAILED, CANNOT_START.format(program=program, cause=cause))
        unreadable = self._read_usage(usage_file)
        if done.overflowed:
            return resource_limits.too_much_output(process.MAX_OUTPUT_BYTES)
        if done.stdout.strip():
            self.steps.append(Step(kind="assistant", text=done.stdout))
        if done.exit_code:
            return conversation.crash(program, done.exit_code, done.stderr or done.stdout)
        return setup.monitor.fault or unreadable

    def _variables(self, usage_file: Path, *, first: bool) -> dict[str, str]:
        setup, settings = self.setup, self.setup.config.settings
        earlier = [{"role": s.kind, "content": s.text} for s in self.steps[:-1] if s.kind != "tool"]
        allowed = setup.task.tools
        values = {
            "SKILL_DIR": setup.library.skill,
            "SKILLS_DIR": setup.library.skills,
            "USAGE_FILE": usage_file,
            "MODE": setup.task.mode if setup.judge_system is None else "judge",
            "MODEL": settings.model,
            "THINKING": settings.thinking,
            "TOOLS_FILE": allowed is not None and self._file("tools.json", json.dumps(allowed)),
            "MCP_FILE": self._stub_servers and self._file("mcp.json", self._stub_servers),
            "SYSTEM_FILE": setup.system and self._file("system.md", setup.system),
            "HISTORY_FILE": not first and self._file("history.json", json.dumps(earlier)),
        }
        ours = {f"SKILLEVAL_{name}": str(value) for name, value in values.items() if value}
        if setup.library.plugin_root:
            ours[PLUGIN_ROOT] = str(setup.library.plugin_root)
        return passed(settings.env, setup.config.environ) | ours

    def _file(self, name: str, text: str) -> Path:
        path = self.setup.folder / name
        path.write_text(text, encoding="utf-8", errors="replace")
        return path

    def _read_usage(self, path: Path) -> Fault | None:
        try:
            text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
            reported = _Reported.model_validate_json(text.strip() or "{}")
        except ValidationError as error:
            self.usage += token_prices.UNKNOWN
            first = error.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"][:1])
            return Fault(Reason.CRASH, BAD_USAGE.format(where=where, cause=first["msg"]))
        self.usage += Usage(**reported.model_dump(include=set(Usage.model_fields)))
        if reported.cost_usd:
            self.setup.control.spent(reported.cost_usd)
        self.model = reported.model or self.model
        self.triggered = self.triggered or reported.triggered
        self.tools_hidden &= reported.tool_calls is None
        for call in reported.tool_calls or ():
            given = call.input if isinstance(call.input, str) else json.dumps(call.input)
            self.steps.append(
                Step(
                    kind="tool", tool=call.tool, input=given, command=call.command, text=call.output
                )
            )
        return None
