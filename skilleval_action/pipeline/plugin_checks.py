"""Checks the manifest, marketplace, hooks and server files of plugins, without running them."""

import difflib
import json
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from skilleval_action.agents import plugin_needs
from skilleval_action.core.content import digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import Grants
from skilleval_action.core.tree import Tree, inside, join, parent
from skilleval_action.pipeline.types import NotRun
from skilleval_action.skills import catalog, plugin_files, references
from skilleval_action.skills import plugin as plugins
from skilleval_action.skills.plugin import Plugin
from skilleval_action.skills.plugin_files import MANIFEST, MARKETPLACE

EVENTS = (
    *("SessionStart", "SessionEnd", "Setup", "UserPromptSubmit", "UserPromptExpansion", "Stop"),
    *("PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch", "PermissionRequest"),
    *("PermissionDenied", "Notification", "SubagentStart", "SubagentStop", "StopFailure"),
    *("PreCompact", "PostCompact", "TaskCreated", "TaskCompleted", "TeammateIdle", "ConfigChange"),
    *("InstructionsLoaded", "CwdChanged", "FileChanged", "WorktreeCreate", "WorktreeRemove"),
    *("Elicitation", "ElicitationResult"),
)
HOOK_NEEDS = {"command": "command", "prompt": "prompt", "agent": "prompt", "http": "url"}

NOT_JSON = "it is not valid JSON: {cause}."
NOT_AN_OBJECT = "it must hold a JSON object."
BAD_NAME = "a plugin needs a `name` without spaces, such as `my-plugin`."
NO_PLUGINS = "a marketplace needs a `plugins` list."
NO_SOURCE = "the plugin {name!r} has the source {path!r}, which is not in the repository."
BAD_PATH = "`{key}` names {path!r}. A path must start with ./ and stay inside the plugin."
NO_PATH = "`{key}` names {path!r}, which is not in the repository."
NO_HOOKS = 'hooks go in an object under "hooks", with a list for each event.'
BAD_EVENT = "{event!r} is not a hook event that skilleval knows."
MISSPELT_EVENT = "{event!r} is not a hook event. Did you mean {close!r}?"
BAD_GROUP = '{event} needs a list of objects that each have a "hooks" list.'
BAD_HOOK = "a hook of {event} needs `{key}`."
BAD_SERVER = "the MCP server {name!r} needs a `command`, with `args` as a list, or a `url`."
NO_SCRIPT = "it runs {path!r}, which is not in the plugin."
NO_PROGRAM = (
    "the MCP server {name!r} will not start: {program} is not in the sandbox. Install it, and name "
    "it in grants.programs."
)
BROKEN = "This change breaks the plugin."

_SCRIPT = re.compile(rf"\${references.PLUGIN_ROOT}/([\w./@+-]+)")


def problems(tree: Tree, paths: Collection[str]) -> list[Problem]:
    """Check the plugins and marketplaces at these paths."""
    return [problem for folder in folders(tree, paths) for problem in _in_folder(tree, folder)]


def missing_programs(tree: Tree, paths: Collection[str], grants: Grants) -> Iterator[Problem]:
    """Warn of each server of these plugins whose program sessions on this machine would lack."""
    found = (one for folder in folders(tree, paths) for one in plugins.declared_in(tree, folder))
    for path in dict.fromkeys(p for plugin in found for p in plugin.settings_files("mcpServers")):
        for name, server in plugin_files.servers(plugins.file_at(tree, path)).items():
            command = plugin_files.table(server).get("command")
            if name in grants.mcp_servers or not isinstance(command, str) or "$" in command:
                continue
            is_container = command in plugin_needs.CONTAINERS  # No grant would help.
            if command and not is_container and plugin_needs.lacks_program(command, grants):
                message = NO_PROGRAM.format(name=name, program=repr(command))
                yield Problem(level="warning", file=path, message=message)


def broken_by_change(base: Tree, head: Tree, changed: Collection[str]) -> list[NotRun]:
    """Make a row that blocks for each plugin with an error that base does not have."""
    rows = []
    for folder in folders(head, changed):
        errors = [problem for problem in _in_folder(head, folder) if problem.level == "error"]
        old = {(p.file, p.message) for p in _in_folder(base, folder)} if errors else set()
        if new := tuple(p for p in errors if (p.file, p.message) not in old):
            own = (one for one in plugins.declared_in(head, folder) if one.root == folder)
            name = next((one.name for one in own if one.name != "."), "plugin")
            path = posixpath.normpath(f"{folder}/{parent(MANIFEST)}")
            rows.append(NotRun(name, path, "unmeasured", BROKEN, new, key=digest(new)))
    return rows


def folders(tree: Tree, paths: Collection[str]) -> list[str]:
    """List the folders of plugins and marketplaces that hold any of the paths, or lie in one."""
    files = (path for path in tree.entries if path.endswith((MANIFEST, MARKETPLACE)))
    real = (p for p in files if not (catalog.TEST_DATA.search(p) or _is_sample(p)))
    return [
        folder
        for folder in sorted({parent(parent(path)) for path in real})
        if any(inside(path, folder) or inside(folder, path) for path in paths)
    ]


def _is_sample(path: str) -> bool:
    return bool(re.search(r"(^|/)(evals?|examples?|templates?|assets)/.*/\.claude-plugin/", path))


def _in_folder(tree: Tree, folder: str) -> Iterator[Problem]:
    manifest, marketplace = (posixpath.normpath(f"{folder}/{n}") for n in (MANIFEST, MARKETPLACE))
    unreadable = [p for f in (manifest, marketplace) if f in tree.entries for p in _syntax(tree, f)]
    yield from unreadable
    if unreadable:
        return
    if marketplace in tree.entries:
        yield from _errors(marketplace, _of_marketplace(tree, folder, marketplace))
    found = (p for plugin in plugins.declared_in(tree, folder) for p in _of_plugin(plugin))
    yield from dict.fromkeys(found)


def _errors(file: str, messages: Iterable[str]) -> Iterator[Problem]:
    return (Problem(level="error", file=file, message=message) for message in messages)


def _syntax(tree: Tree, path: str) -> list[Problem]:
    # As strict as Claude Code, which takes no comments or trailing commas here.
    try:
        data = json.loads(tree.file(path).text)
    except (ValueError, RecursionError, InputError) as error:
        cause, line = getattr(error, "msg", str(error)), getattr(error, "lineno", None)
        message = NOT_JSON.format(cause=cause.rstrip("."))
        return [Problem(level="error", file=path, message=message, line=line)]
    return [] if isinstance(data, dict) else list(_errors(path, [NOT_AN_OBJECT]))


def _of_marketplace(tree: Tree, folder: str, path: str) -> Iterator[str]:
    if not isinstance(plugin_files.read(tree.file(path)).get("plugins"), list):
        yield NO_PLUGINS
    for entry, source in plugin_files.local_entries(tree.file(path)):
        if not tree.with_submodules.resolve(join(folder, source) or "/"):
            yield NO_SOURCE.format(name=entry.get("name"), path=source)


def _of_plugin(plugin: Plugin) -> Iterator[Problem]:
    tree = plugin.tree
    yield from _errors(plugin.manifest, _of_manifest(plugin))
    for path in plugin.always_loaded:
        if unreadable := _syntax(tree, path):
            yield from unreadable
            continue
        file = tree.file(path)
        if path in plugin.settings_files("hooks"):
            yield from _of_hooks(path, plugin_files.read(file).get("hooks"))
        if path in plugin.settings_files("mcpServers"):
            yield from _errors(path, _of_servers(plugin_files.servers(file)))
        named = _SCRIPT.findall(references.with_plain_variables(file.text))
        scripts = (s for s in named if s.endswith(references.SCRIPTS))
        absent = (s for s in scripts if not tree.with_submodules.resolve(f"{plugin.root}/{s}"))
        yield from _errors(path, (NO_SCRIPT.format(path=script) for script in absent))


def _of_manifest(plugin: Plugin) -> Iterator[str]:
    name = plugin.stated.get("name")
    if not (isinstance(name, str) and re.fullmatch(r"\S+", name)):
        yield BAD_NAME
    for key in plugins.USUAL_PLACES:
        for written in plugin.written(key):
            path = join(plugin.root, written)
            if not (path and inside(path, plugin.root) and f"{written}/".startswith("./")):
                yield from () if "://" in written else [BAD_PATH.format(key=key, path=written)]
            elif not plugin.tree.with_submodules.resolve(path):
                yield NO_PATH.format(key=key, path=written)


def _of_hooks(path: str, events: object) -> Iterator[Problem]:
    if not isinstance(events, dict):
        yield from _errors(path, [NO_HOOKS])
        return
    for event, groups in events.items():
        if event in EVENTS:
            yield from _errors(path, _of_event(event, groups))
        elif close := difflib.get_close_matches(event, EVENTS, 1, cutoff=0.9):
            yield from _errors(path, [MISSPELT_EVENT.format(event=event, close=close[0])])
        else:
            yield Problem(level="warning", file=path, message=BAD_EVENT.format(event=event))


def _of_event(event: str, groups: object) -> Iterator[str]:
    for group in groups if isinstance(groups, list) else [None]:
        if not isinstance(hooks := plugin_files.table(group).get("hooks"), list):
            yield BAD_GROUP.format(event=event)
            continue
        for hook in map(plugin_files.table, hooks):
            key = HOOK_NEEDS.get(str(hook.get("type")), "type")
            if not (isinstance(hook.get(key), str) and hook[key]):
                yield BAD_HOOK.format(event=event, key=key)


def _of_servers(servers: Mapping[str, Any]) -> Iterator[str]:
    for name, stated in servers.items():
        server = plugin_files.table(stated)
        start = server.get("command") or server.get("url")
        if name != "$schema" and not (
            isinstance(start, str) and isinstance(server.get("args", []), list)
        ):
            yield BAD_SERVER.format(name=name)
