"""What a case needs, set against what the settings grant and what this machine has."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from skilleval_action.agents import registry, tool_names
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.core.settings import Grants
from skilleval_action.sandbox import bubblewrap, egress_proxy, visible_programs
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


def missing(grants: Grants, case: Case, agent: AgentConfig | None = None) -> list[str]:
    """With `agent`, also what is granted and yet not to be had."""
    needs, kind = case.needs, agent and agent.settings.kind
    absent = [
        VARIABLE.format(name=name) for name in needs.env if not _is_passed(name, grants, agent)
    ]
    if agent:
        unset = (n for n in needs.env if _is_passed(n, grants, agent) and not agent.environ.get(n))
        absent += [NOT_SET.format(name=name) for name in unset]
    if kind == "command":  # it brings its own tools, and is not confined
        return absent
    absent += _not_granted(grants, case)
    if agent and not absent:
        wanted = tool_names.kinds(needs.tools) | ({"shell"} if needs.programs else set())
        absent += [_lacking(agent, f"the {k} tool") for k in sorted(wanted - _kinds(agent))]
    return absent


def _is_passed(name: str, grants: Grants, agent: AgentConfig | None) -> bool:
    return name in (*grants.env, *(agent.settings.env if agent else ()))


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
    for name in dict.fromkeys((*needs.mcp_servers, *servers)):
        if name == "*":  # The case names no server, so any will do.
            yield from () if grants.mcp_servers else [ANY_SERVER]
        elif name not in grants.mcp_servers:
            yield SERVER.format(name=name)


def _is_reachable(host: str, grants: Grants) -> bool:
    try:
        return any(
            granted.covers(egress_proxy.parse(host)) for granted in egress_proxy.granted(grants)
        )
    except InputError:
        return False


def missing_here(agent: AgentConfig, task: Task, skill: SkillCopy | None = None) -> list[str]:
    """What the task and the settings themselves ask for, and this agent cannot be given here."""
    grants, kind = agent.grants, agent.settings.kind
    if kind == "local":
        asked = {"triggers": task.mode == "trigger", "a shell": bool(task.git or task.stubs)}
        return [_lacking(agent, what) for what, wanted in asked.items() if wanted]
    absent = [
        NOT_INSTALLED.format(name=name)
        for name, found in visible_programs.granted(grants, agent.environ).items()
        if not found and posixpath.normpath(name) not in agent.files
    ]
    if kind == "command":
        return absent
    wanted = set() if task.no_tools else set(_implied_tools(agent, task, skill))
    if task.mode != "forced" and (loader := registry.BY_KIND[kind].loads_skills_with):
        wanted.add(loader)
    if grants.mcp_servers and not task.no_tools and not bubblewrap.available():
        absent.append(SANDBOX.format(what="MCP servers"))
    return absent + [_lacking(agent, f"the {k} tool") for k in sorted(wanted - _kinds(agent))]


def _implied_tools(agent: AgentConfig, task: Task, skill: SkillCopy | None) -> Iterator[str]:
    """A tool that the settings leave out on purpose is not implied by a skill's files."""
    grants, granted = agent.grants, _kinds_granted(agent)
    files = skill.files if skill and task.mode != "trigger" else {}
    if task.git or task.stubs:
        yield "shell"
    if "read" in granted and (task.fixtures or any(map(_is_reference, files))):
        yield "read"
    if "shell" in granted and (grants.programs or any(map(_is_script, files))):
        yield "shell"
    if not bubblewrap.available():
        yield from tool_names.kinds(grants.tools or ()) & {"shell", "web"}


def _is_reference(path: str) -> bool:
    return path.startswith(("references/", "../"))


def _is_script(path: str) -> bool:
    return path.startswith("scripts/") or path.endswith((".sh", ".py"))


def _kinds_granted(agent: AgentConfig) -> frozenset[str]:
    return tool_names.kinds(tool_names.granted(agent.grants.tools))


def _kinds(agent: AgentConfig) -> frozenset[str]:
    if not (adapter := registry.BY_KIND.get(agent.settings.kind)):
        return frozenset()
    granted = tool_names.granted(agent.grants.tools)
    return tool_names.kinds(adapter.usable(granted, confined=bubblewrap.available()))


def _lacking(agent: AgentConfig, what: str) -> str:
    if agent.settings.kind in registry.BY_KIND and not bubblewrap.available():
        return SANDBOX.format(what=what)
    return UNUSABLE.format(what=what, agent=agent.settings.kind)


def model_secrets(agent: AgentConfig) -> list[str]:
    if not (adapter := registry.BY_KIND.get(agent.settings.kind)):
        return []
    try:
        return adapter.endpoint(str(agent.info.model), agent.environ).secrets
    except InputError:
        return []


def variables(agent: AgentConfig) -> tuple[str, ...]:
    """Those that claude, pi or codex gets. One that holds the model key is left to the relay."""
    held_back = set(model_secrets(agent))
    names = dict.fromkeys((*agent.grants.env, *agent.settings.env))
    return tuple(name for name in names if agent.environ.get(name, "").strip() not in held_back)
