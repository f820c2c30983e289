"""Which of a skill's hooks, MCP servers and inline commands can run here, and why others cannot."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from skilleval_action.agents import missing_needs, tool_names
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import PLUGIN_ROOT, SkillCopy
from skilleval_action.core.settings import Grants
from skilleval_action.sandbox import egress_proxy, visible_programs
from skilleval_action.sandbox import registry as sandboxes
from skilleval_action.skills import plugin_files
from skilleval_action.suites.types import Case, Task

FOLDERS = (PLUGIN_ROOT, "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR")
"""The variables that Claude Code gives a plugin's servers."""
ALWAYS_SET = frozenset({*FOLDERS, "HOME", "PATH", "PWD"})
DOWNLOADERS = frozenset({"npx", "pnpx", "bunx", "uvx", "pipx"})
RUNTIMES = {name: name for name in ("bun", "deno", "uv", "node", "go", "cargo", "pnpm", "yarn")}
RUNTIMES |= {"bunx": "bun", "uvx": "uv"}
"""Programs that start a project, each with the only package that could bring it."""
CONTAINERS = frozenset({"docker", "podman"})

FOR_A_FORK = "they never run for a fork"
NO_SANDBOX = "there is no sandbox (`skilleval doctor` says how to get one)"
OTHER_AGENT = "only claude runs them"
NO_SHELL = "the tool shell is not granted (grants.tools)"
NO_CONTAINERS = "{name}, which cannot run in the sandbox (replace the server in grants.mcp_servers)"
PACKAGE = "the package that {name} downloads (grants.packages)"

VARIABLE = re.compile(r"\$\{([\w.]+)(:-[^}]*)?\}")


def why_no_commands(skill: SkillCopy, config: AgentConfig) -> str:
    """Say why none of a skill's hooks, servers and inline commands may run. Empty if they may."""
    if not config.agent.loads_plugins:
        return OTHER_AGENT
    if skill.commands == "withheld":
        return FOR_A_FORK
    return "" if sandboxes.available() else NO_SANDBOX


def has_shell(config: AgentConfig) -> bool:
    return "shell" in tool_names.kinds(tool_names.granted(config.grants.tools))


def servers(skill: SkillCopy) -> dict[str, Mapping[str, Any]]:
    """Map the names of the plugin's MCP servers to their settings."""
    keys = skill.plugin.servers if skill.plugin else ()
    stated = (plugin_files.servers(skill.files[key]) for key in keys if key in skill.files)
    return {name: one for each in stated for name, one in each.items() if isinstance(one, dict)}


def tool_name(server: str) -> str:
    """Spell a server's name as it is in the names of its tools."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", server)


def stubbed(skill: SkillCopy, task: Task) -> set[str]:
    """Select the plugin's servers whose place the case's tool stubs take."""
    prefix = f"plugin:{skill.plugin.name}:" if skill.plugin else ""
    stubs = task.tool_stubs
    return {name for name in servers(skill) if name in stubs or tool_name(prefix + name) in stubs}


def unmet(case: Case, skill: SkillCopy | None, config: AgentConfig) -> Case:
    """Return the case without the needs that the plugin's own servers meet."""
    if not (skill and skill.plugin) or why_no_commands(skill, config):
        return case
    own = startable(skill, config)
    names = {*own, *(tool_name(f"plugin:{skill.plugin.name}:{name}") for name in own)}
    prefixes = tuple(f"{tool_names.MCP_PREFIX}{name}__" for name in names)
    rest = {
        "tools": tuple(t for t in case.needs.tools if not f"{t}__".startswith(prefixes)),
        "mcp_servers": tuple(s for s in case.needs.mcp_servers if s not in {*names, "*"}),
    }
    return case.model_copy(update={"needs": case.needs.model_copy(update=rest)}) if own else case


def startable(skill: SkillCopy, config: AgentConfig) -> dict[str, Mapping[str, Any]]:
    """Select the servers that lack nothing. One of the same name in the grants takes its place."""
    skipped = {*lacking(skill, config), *config.grants.mcp_servers}
    return {name: server for name, server in servers(skill).items() if name not in skipped}


def lacking(skill: SkillCopy, config: AgentConfig) -> dict[str, list[str]]:
    """Map each server that cannot start to the hosts, variables and programs that it lacks."""
    own = {n: one for n, one in servers(skill).items() if n not in config.grants.mcp_servers}
    found = {name: [*dict.fromkeys(_lacks(server, skill, config))] for name, server in own.items()}
    return {name: things for name, things in found.items() if things}


def _lacks(server: Mapping[str, Any], skill: SkillCopy, config: AgentConfig) -> Iterator[str]:
    passed = missing_needs.variables(config)
    for name, default in VARIABLE.findall(json.dumps(server)):
        if default or name in ALWAYS_SET:
            continue
        if name not in passed:
            yield missing_needs.VARIABLE.format(name=name)
        elif not config.environ.get(name):
            yield missing_needs.NOT_SET.format(name=name)
    if isinstance(url := server.get("url"), str):
        yield from _lacks_host(url, passed, config)
    elif isinstance(command := server.get("command"), str) and "$" not in command:
        name, has_packages = posixpath.basename(command), config.grants.packages or skill.packages
        if name in CONTAINERS:
            yield NO_CONTAINERS.format(name=name)
        elif name in DOWNLOADERS and not (has_packages or config.grants.hosts):
            yield PACKAGE.format(name=name)
        elif lacks_program(command, config.grants, skill.packages):
            yield missing_needs.PROGRAM.format(name=name)


def lacks_program(command: str, grants: Grants, declared: Sequence[str] = ()) -> bool:
    """Whether a server's program is not in the sandbox, and no package is likely to bring it."""
    name, packages = posixpath.basename(command), (*grants.packages, *declared)
    if runtime := RUNTIMES.get(name):
        packages = tuple(one for one in packages if re.match(rf"\w+:{runtime}(?![\w.-])", one))
    named = map(posixpath.basename, grants.programs)
    return not (name in named or packages or visible_programs.in_system(command))


def _lacks_host(url: str, passed: tuple[str, ...], config: AgentConfig) -> Iterator[str]:
    def value(found: re.Match[str]) -> str:
        return (found[1] in passed and config.environ.get(found[1])) or (found[2] or "")[2:]

    try:
        host = egress_proxy.parse(VARIABLE.sub(value, url))
    except InputError:
        return
    if not any(granted.covers(host) for granted in egress_proxy.granted(config.grants)):
        name = f"{host.name}:{host.port}" if host.port else host.name
        # A host that comes out of a variable may be part of a secret.
        yield missing_needs.HOST.format(name=name if host.name in url else f"in {url}")
