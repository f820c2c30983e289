"""Writes the manifest and the servers with which Claude Code loads a skill's own plugin."""

import json
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from skilleval_action.agents import plugin_needs, skill_md_edits, tool_names
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.changes.visible import VisibleCopy
from skilleval_action.core.content import File, Files
from skilleval_action.core.outcome import PluginCopy, SkillCopy
from skilleval_action.core.tree import inside
from skilleval_action.skills import plugin_files
from skilleval_action.suites.types import Task

STAND_IN = "local"
"""The plugin's name for a skill that is in none."""


@dataclass(frozen=True)
class InstalledPlugin:
    manifest: Mapping[str, Any] = field(default_factory=lambda: {"name": STAND_IN})
    servers: Mapping[str, Any] = field(default_factory=dict)
    """By the names that Claude Code gives a plugin's servers."""
    needed_servers: tuple[str, ...] = ()
    """Those whose tools the skill names. A session goes on without any other, as in real use."""
    runs_commands: bool = False
    offers_agents: bool = False

    @property
    def name(self) -> str:
        return str(self.manifest["name"])

    @property
    def tool_prefixes(self) -> list[str]:
        return [tool_names.MCP_PREFIX + plugin_needs.tool_name(name) for name in self.servers]


def install(
    skill: SkillCopy | None, config: AgentConfig, task: Task, folders: Mapping[str, str]
) -> InstalledPlugin:
    """Describe the plugin of one session. `folders` has the values of `plugin_needs.FOLDERS`."""
    if skill is None:
        return InstalledPlugin()
    runs = skill.commands == "allowed" and not plugin_needs.why_no_commands(skill, config)
    if not (plugin := skill.plugin):
        return InstalledPlugin(runs_commands=runs)
    name = re.sub(r"[^\w.-]+", "-", plugin.name)
    plugin, files = whole(skill, plugin, task)
    agents, commands = (
        paths(plugin, (key for key in keys if key in files))
        for keys in (plugin.agents, plugin.commands)
    )
    # A file that the manifest lists loses the subfolder from its name.
    searched = paths(plugin, plugin.searched)
    listed = (next((f for f in searched if inside(path, f)), path) for path in commands)
    parts = {
        "skills": [p for p in paths(plugin, (".", *plugin.skills)) if not _is_found_anyway(p)],
        "agents": [] if "./agents" in searched else agents,
        "commands": list(dict.fromkeys(listed)),
        "hooks": _hooks(skill, str(config.info.model)) if runs else {},
    }
    own = plugin_needs.startable(skill, config) if runs and not task.no_tools else {}
    own = {key: one for key, one in own.items() if key not in plugin_needs.stubbed(skill, task)}
    servers = {f"plugin:{name}:{key}": _with_folders(one, folders) for key, one in own.items()}
    may_delegate = task.tools is None or bool({"Agent", "Task"} & {*task.tools})
    servers = {
        key: one
        for key, one in servers.items()
        if tool_names.of_server(plugin_needs.tool_name(key), task.tools) != ()
    }
    return InstalledPlugin(
        manifest={"name": name} | {key: value for key, value in parts.items() if value},
        servers=servers,
        needed_servers=tuple(n for n in map(plugin_needs.tool_name, servers) if _calls(skill, n)),
        runs_commands=runs,
        offers_agents=bool(agents) and may_delegate and not task.no_tools,
    )


def whole(skill: SkillCopy, plugin: PluginCopy, task: Task) -> tuple[PluginCopy, Files]:
    """Add the rest of a skill's plugin, which a session may call whatever the skill's wording.

    A trigger case says itself which skills compete.
    """
    if task.mode == "trigger" or not (isinstance(skill, VisibleCopy) and skill.other_parts):
        return plugin, skill.files
    parts, others = skill.other_parts()
    added = {
        kind: {part.path for part in parts if f"{part.kind}s" == kind}
        for kind in ("skills", "agents", "commands")
    }
    added["searched"] = {part.found_in for part in parts if part.subfolder}
    commands = {
        key: File(data=skill_md_edits.without_model(others[key].data))
        for key in added["commands"].intersection(others)
    }
    keys = {kind: tuple(sorted({*getattr(plugin, kind), *more})) for kind, more in added.items()}
    return plugin.model_copy(update=keys), {**others, **commands, **skill.files}


def paths(plugin: PluginCopy, keys: Iterable[str]) -> list[str]:
    """Turn paths from the skill's folder into paths from the plugin's root."""
    return [f"./{posixpath.normpath(f'{plugin.folder}/{key}')}" for key in keys]


def _calls(skill: SkillCopy, server: str) -> bool:
    prefix = f"{tool_names.MCP_PREFIX}{server}__".encode()
    return any(prefix in file.data for key, file in skill.files.items() if key.endswith(".md"))


def _is_found_anyway(path: str) -> bool:
    return path == "./." or posixpath.dirname(path) == "./skills"


def _hooks(skill: SkillCopy, model: str) -> dict[str, list[Any]]:
    """Merge the hooks files. A hook that asks a model asks the tested one."""
    merged: dict[str, list[Any]] = {}
    for key in skill.plugin.hooks if skill.plugin else ():
        events = plugin_files.hooks(skill.files[key]) if key in skill.files else {}
        for event, groups in events.items():
            for group in plugin_files.tables(groups):
                hooks = [
                    {**hook, "model": model} if hook.get("type") in ("prompt", "agent") else hook
                    for hook in plugin_files.tables(group.get("hooks"))
                ]
                merged.setdefault(event, []).append({**group, "hooks": hooks})
    return merged


def _with_folders(server: Mapping[str, Any], folders: Mapping[str, str]) -> Any:
    """Fill in a server's folders, as Claude Code does for those that it finds in a plugin."""

    def value(found: re.Match[str]) -> str:
        return json.dumps(folders.get(found[1], ""))[1:-1] or found[0]

    if "command" in server:
        server = {**server, "env": {**folders, **plugin_files.table(server.get("env"))}}
    return json.loads(plugin_needs.VARIABLE.sub(value, json.dumps(server)))
