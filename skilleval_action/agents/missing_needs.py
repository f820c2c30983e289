"""What a case needs, set against what the settings grant and what this machine has."""

import posixpath
from collections.abc import Iterator, Set
from pathlib import Path

from skilleval_action.agents import tool_names
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.core.settings import Grants
from skilleval_action.sandbox import egress_proxy, visible_programs
from skilleval_action.sandbox import registry as sandboxes
from skilleval_action.suites.types import Case, Task

TOOL = "the tool {name} (grants.tools)"
PROGRAM = "the program {name} (grants.programs)"
VARIABLE = "the variable {name} (grants.env)"
HOST = "the host {name} (grants.hosts)"
SERVER = "the MCP server {name} (grants.mcp_servers)"
ANY_SERVER = "an MCP server (grants.mcp_servers)"
NOT_INSTALLED = "the program {name}, which is granted but not installed"
NOT_SET = "the variable {name}, which is granted but not set"
SANDBOX = "a sandbox, for {what} (`skilleval doctor` says how to get one)"
UNUSABLE = "{what}, which {agent} does not have with these settings"


def missing(grants: Grants, case: Case, config: AgentConfig | None = None) -> list[str]:
    """List the case's needs that are not granted and, with `config`, those not available."""
    needs = case.needs
    passed = (*grants.env, *(config.settings.env if config else ()))
    absent = [VARIABLE.format(name=name) for name in needs.env if name not in passed]
    if config:
        unset = (name for name in needs.env if name in passed and not config.environ.get(name))
        absent += [NOT_SET.format(name=name) for name in unset]
    if config and config.agent.brings_own_tools:
        return absent
    absent += _not_granted(grants, case)
    if config and not absent:
        wanted = tool_names.kinds(needs.tools) | ({"shell"} if needs.programs else set())
        absent += _lacking_tools(config, wanted)
    return absent


def _not_granted(grants: Grants, case: Case) -> Iterator[str]:
    needs, kinds = case.needs, tool_names.kinds(tool_names.granted(grants.tools))
    servers = [
        name.split("__")[1] for name in needs.tools if name.startswith(tool_names.MCP_PREFIX)
    ]
    named = {*(Path(program).name for program in grants.programs), *case.task.stubs}
    for name in needs.tools:
        if tool_names.kind(name) not in (None, *kinds):
            yield TOOL.format(name=name)
    for name in needs.programs:
        if name not in named and not visible_programs.in_system(name):
            yield PROGRAM.format(name=name)
    for name in needs.hosts:
        if not _is_reachable(name, grants):
            yield HOST.format(name=name)
    served = {*grants.mcp_servers, *case.task.tool_stubs}
    for name in dict.fromkeys((*needs.mcp_servers, *servers)):
        if name == "*":  # The case names no server, so any will do.
            yield from () if served else [ANY_SERVER]
        elif name not in served:
            yield SERVER.format(name=name)


def _is_reachable(host: str, grants: Grants) -> bool:
    try:
        return any(
            granted.covers(egress_proxy.parse(host)) for granted in egress_proxy.granted(grants)
        )
    except InputError:
        return False


def missing_here(config: AgentConfig, task: Task, skill: SkillCopy | None = None) -> list[str]:
    """List what the task and the settings imply, and this agent cannot have on this machine."""
    grants, agent = config.grants, config.agent
    if not (agent.takes_tools or agent.brings_own_tools):
        triggers = task.mode == "trigger" and not config.info.detects_triggers
        asked = {"triggers": triggers, "a shell": bool(task.git or task.stubs)}
        asked["MCP tools"] = bool(task.tool_stubs)
        return [_lacking(config, what) for what, wanted in asked.items() if wanted]
    absent = [
        NOT_INSTALLED.format(name=name)
        for name, found in visible_programs.granted(grants, config.environ).items()
        if not found and posixpath.normpath(name) not in config.files
    ]
    if agent.brings_own_tools:
        return absent
    wanted = set() if task.no_tools else set(_implied_tools(config, task, skill))
    if task.mode != "forced" and (loader := agent.loads_skills_with):
        wanted.add(loader)
    if grants.mcp_servers and not task.no_tools and not sandboxes.available():
        absent.append(SANDBOX.format(what="MCP servers"))
    return absent + _lacking_tools(config, wanted)


def _implied_tools(config: AgentConfig, task: Task, skill: SkillCopy | None) -> Iterator[str]:
    """Yield the kinds of tool that the task needs, and the granted ones that its files need."""
    grants, granted = config.grants, tool_names.kinds(tool_names.granted(config.grants.tools))
    files = skill.files if skill and task.mode != "trigger" else {}
    if task.git or task.stubs:
        yield "shell"
    if "read" in granted and (task.fixtures or any(map(_is_reference, files))):
        yield "read"
    if "shell" in granted and (grants.programs or any(map(_is_script, files))):
        yield "shell"
    if not sandboxes.available():
        yield from tool_names.kinds(grants.tools or ()) & {"shell", "web"}


def _is_reference(path: str) -> bool:
    return path.startswith(("references/", "../"))


def _is_script(path: str) -> bool:
    return path.startswith("scripts/") or path.endswith((".sh", ".py"))


def _lacking_tools(config: AgentConfig, wanted: Set[str]) -> list[str]:
    granted = tool_names.granted(config.grants.tools)
    usable = tool_names.kinds(config.agent.usable(granted, confined=sandboxes.available()))
    return [_lacking(config, f"the {kind} tool") for kind in sorted(wanted - usable)]


def _lacking(config: AgentConfig, what: str) -> str:
    if config.agent.takes_tools and not sandboxes.available():
        return SANDBOX.format(what=what)
    return UNUSABLE.format(what=what, agent=config.settings.kind)


def model_secrets(config: AgentConfig) -> list[str]:
    try:
        endpoint = config.agent.endpoint(str(config.info.model), config.environ)
    except InputError:
        return []
    return endpoint.secrets if endpoint else []


def variables(config: AgentConfig) -> tuple[str, ...]:
    """Return the names of the variables that a sandboxed agent gets: none with the model key."""
    held_back = set(model_secrets(config))
    names = dict.fromkeys((*config.grants.env, *config.settings.env))
    return tuple(name for name in names if config.environ.get(name, "").strip() not in held_back)
