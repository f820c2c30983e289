"""Reads the JSON files of a plugin: its manifest, its marketplace, its hooks and its servers."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from skilleval_action.core.content import File, Files
from skilleval_action.core.outcome import PluginCopy
from skilleval_action.skills import frontmatter
from skilleval_action.skills.references import MAIN_FILE

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
INLINE_COMMAND = re.compile(r"(?:^|\s)!`[^`\n]+`|^[ \t]*```![^`]*", re.MULTILINE)


def read(file: File) -> Mapping[str, Any]:
    """Read a JSON object. Anything else counts as empty, and `validate` says what is wrong."""
    try:
        return table(json.loads(file.text))
    except (ValueError, RecursionError):
        return {}


def table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Mapping[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def local_entries(marketplace: File) -> Iterator[tuple[Mapping[str, Any], str]]:
    """Yield each plugin that a marketplace keeps in its own repository, with its folder."""
    data = read(marketplace)
    start = str(table(data.get("metadata")).get("pluginRoot", "."))
    for entry in tables(data.get("plugins")):
        if isinstance(source := entry.get("source"), str):
            yield entry, source if source.startswith(".") else posixpath.join(start, source)


def hooks(file: File) -> Mapping[str, Any]:
    """Read the hooks, by event, from a hooks file or a manifest."""
    return table(read(file).get("hooks"))


def servers(file: File) -> Mapping[str, Any]:
    """Read the MCP servers, by name. A file may list them without the `mcpServers` key."""
    data = read(file)
    return table(data.get("mcpServers", data))


def hooks_and_servers(manifest: File) -> File:
    """Cut a manifest down to the hooks and servers in it, so that a new version is no change."""
    kept = {key: value for key, value in read(manifest).items() if key in ("hooks", "mcpServers")}
    return File(data=json.dumps(kept, indent=2).encode())


def inline_commands(files: Files, plugin: PluginCopy | None) -> list[str]:
    """List the inline commands of a skill, and of the skills and commands that it uses."""
    pages = (page.text for page in _pages(files, plugin) if b"!" in page.data)
    return [found.strip() for text in pages for found in INLINE_COMMAND.findall(text)]


def own_hooks(files: Files, plugin: PluginCopy | None) -> list[object]:
    """List the hooks in the frontmatter of a skill, and of the skills and commands that it uses."""
    pages = (page.text for page in _pages(files, plugin) if b"hooks" in page.data)
    return list(filter(None, (frontmatter.read(text).fields.get("hooks") for text in pages)))


def runs_anything(files: Files, plugin: PluginCopy | None) -> bool:
    """Whether a skill has hooks, servers or inline commands."""
    return bool(
        (plugin and plugin.executed) or inline_commands(files, plugin) or own_hooks(files, plugin)
    )


def _pages(files: Files, plugin: PluginCopy | None) -> list[File]:
    used = [*plugin.commands, *(f"{s}/{MAIN_FILE}" for s in plugin.skills)] if plugin else []
    return [files[key] for key in (MAIN_FILE, *used) if key in files]
