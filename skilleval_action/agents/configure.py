"""Checks an agent's settings, and learns all about it that is known without spending."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from skilleval_action.agents import install, local_model, missing_needs, registry, tool_names
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.agents.proxy import credentials
from skilleval_action.core import redaction
from skilleval_action.core.content import Files, digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import AgentInfo
from skilleval_action.core.settings import AgentSettings, Grants, ModelSettings
from skilleval_action.sandbox import bubblewrap, egress_proxy, visible_programs

KEY_VERSION = 1
"""Raise it with any change to what an agent is sent, so that older sessions are not reused."""
GITHUB_TOKEN = "GITHUB_TOKEN"

NO_COMMAND = 'The command agent needs a command, such as command = ["sh", "agent.sh"].'
STRAY_COMMAND = '`command` is set, but `kind` is "{kind}". Set kind = "command", or remove it.'
NO_PROGRAM = "command: {program!r} is neither on PATH nor a file of the repository.{hint}"
SPLIT_HINT = ' Give each argument apart, as in ["sh", "agent.sh"].'
NOT_EXECUTABLE = (
    'command: {program} is not executable. Run `chmod +x` on it, or put "sh" before it.'
)
BAD_THINKING = "thinking: {agent} has no level {level!r}. Use one of: {levels}."
NO_PATTERNS = "grants.tools: only claude can be held to a pattern such as {name!r}. Use `shell`."
BAD_VARIABLE = "env: {name!r} is not the name of a variable. List names only, without values."
KEY_GRANTED = "grants.env: {name} holds {what}, which no tool may see. Grant another credential."
BAD_SERVER = "grants.mcp_servers.{name}: give either `command` or `url`."
NO_SANDBOX = "{agent} ran without a sandbox, so it could run no commands. {problem}"


def prepare(
    settings: ModelSettings, grants: Grants, files: Files, environ: Mapping[str, str]
) -> AgentConfig:
    """Raises InputError for a missing program or bad settings. Needs no key."""
    _check(settings, grants, environ)
    describe = {"command": _command, "local": _local}.get(settings.kind, _cli)
    info = describe(settings, grants, files, environ)
    names = sorted({*settings.env, *grants.env} & environ.keys())
    # A secret's value is left out: it is not to be stored even hashed, and it may be replaced.
    values = {name: None if redaction.looks_secret(name) else environ[name] for name in names}
    used = AgentSettings(**dict(settings)).model_copy(update={"model": info.model})
    key = digest(KEY_VERSION, info.key, info.version, used, grants, files, values)
    config = AgentConfig(settings, grants, files, info.model_copy(update={"key": key}), environ)
    for name in grants.env:
        if credentials.first(environ, name) in missing_needs.model_secrets(config):
            raise InputError(KEY_GRANTED.format(name=name, what="the model key"))
    return config


def _check(settings: ModelSettings, grants: Grants, environ: Mapping[str, str]) -> None:
    stated_kind = "kind" in settings.model_fields_set
    if settings.command and settings.kind != "command" and not stated_kind:
        raise InputError(STRAY_COMMAND.format(kind=settings.kind))
    for name in (*settings.env, *grants.env):
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise InputError(BAD_VARIABLE.format(name=name.partition("=")[0] + "=" * ("=" in name)))
    token = credentials.first(environ, GITHUB_TOKEN)
    for name in (*grants.env, *(settings.env if settings.kind != "command" else ())):
        if name == GITHUB_TOKEN or (token and credentials.first(environ, name) == token):
            raise InputError(KEY_GRANTED.format(name=name, what="the GitHub token"))
    for name, server in grants.mcp_servers.items():
        if bool(server.command) == bool(server.url):
            raise InputError(BAD_SERVER.format(name=name))
    egress_proxy.granted(grants)


def _command(
    settings: ModelSettings, grants: Grants, files: Files, environ: Mapping[str, str]
) -> AgentInfo:
    if not settings.command:
        raise InputError(NO_COMMAND)
    program = settings.command[0]
    if file := files.get(posixpath.normpath(program)):
        if not file.executable:
            raise InputError(NOT_EXECUTABLE.format(program=program))
    elif not visible_programs.locate(program, environ):
        raise InputError(NO_PROGRAM.format(program=program, hint=SPLIT_HINT * (" " in program)))
    version = digest(settings.command, files, _outside_script(settings.command))[:12]
    return AgentInfo(
        kind="command",
        version=version,
        model=settings.model,
        thinking=settings.thinking,
        key="",
        detects_triggers=True,
    )


def _outside_script(command: tuple[str, ...]) -> bytes:
    """The text of a script that is named by an absolute path, itself or after its interpreter."""
    for path in (Path(argument) for argument in command[:2] if posixpath.isabs(argument)):
        if path.is_file():
            with path.open("rb") as file:
                if b"\0" not in (start := file.read(1024)):
                    return start + file.read()
    return b""


def _local(
    settings: ModelSettings, grants: Grants, files: Files, environ: Mapping[str, str]
) -> AgentInfo:
    return AgentInfo(
        kind="local",
        version=local_model.version(),
        model=settings.model or local_model.DEFAULT_MODEL,
        key=digest(local_model.MAX_TOKENS, local_model.TEMPERATURE),
        detects_triggers=False,
        max_jobs=1,
    )


def _cli(
    settings: ModelSettings, grants: Grants, files: Files, environ: Mapping[str, str]
) -> AgentInfo:
    agent = registry.BY_KIND[settings.kind]
    granted = tool_names.granted(grants.tools)
    tool_names.check(granted)
    if agent.kind != "claude" and (patterns := [n for n in granted if n != tool_names.bare(n)]):
        raise InputError(NO_PATTERNS.format(name=patterns[0]))
    if settings.thinking and settings.thinking not in agent.thinking_levels:
        levels = ", ".join(agent.thinking_levels)
        raise InputError(
            BAD_THINKING.format(agent=agent.kind, level=settings.thinking, levels=levels)
        )
    model = agent.exact_model(settings.model or agent.default_model, environ)
    url, problem = agent.url(model, environ), bubblewrap.problem()
    lost = problem and agent.usable(granted, confined=False) != agent.usable(granted, confined=True)
    parts = [credentials.identity(url), agent.settings(model, environ), problem is None]
    if agent.revision and isinstance(settings, AgentSettings):  # a judge is given no case
        parts.append(agent.revision)
    return AgentInfo(
        kind=agent.kind,
        version=install.version(agent.kind, environ),
        model=model,
        thinking=settings.thinking,
        key=digest(*parts),
        detects_triggers=True,
        notes=(NO_SANDBOX.format(agent=agent.kind, problem=problem),) if lost else (),
    )
