"""Finds a repository's Claude Code plugins, and the parts that each is made of."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from skilleval_action.core.content import File, Files
from skilleval_action.core.errors import InputError
from skilleval_action.core.tree import Tree, ancestors, inside, join, parent, relative
from skilleval_action.skills import frontmatter, plugin_files, references
from skilleval_action.skills.plugin_files import MANIFEST, MARKETPLACE

USUAL_PLACES = {
    "skills": "skills",
    "agents": "agents",
    "commands": "commands",
    "hooks": "hooks/hooks.json",
    "mcpServers": ".mcp.json",
}
"""The manifest's keys that take paths, and where Claude Code looks without them."""
REPLACE_THE_USUAL = ("agents", "commands")

Kind = Literal["skill", "agent", "command", "program"]


class Part(NamedTuple):
    """Something in a plugin that a skill can ask for by name."""

    kind: Kind
    name: str
    path: str
    subfolder: str = ""
    """Such as `ops`, for the agent or command that Claude Code calls `PLUGIN:ops:NAME`."""

    @property
    def found_in(self) -> str:
        """For a part in a subfolder, the folder that Claude Code must search to name it so."""
        return posixpath.normpath(self.path + "/.." * (self.subfolder.count("/") + 2))


class OtherParts(NamedTuple):
    """What a session could call in a skill's plugin, though the skill does not ask for it.

    Paths are from the skill's folder.
    """

    parts: frozenset[Part]
    files: Files


@dataclass(frozen=True)
class Plugin:
    """Paths are from the repository's root."""

    tree: Tree = field(repr=False, compare=False)
    root: str
    manifest: str
    """Its plugin.json or, if it has none, the marketplace.json that describes it."""
    stated: Mapping[str, Any]

    @property
    def name(self) -> str:
        name = self.stated.get("name")
        return name if isinstance(name, str) and name else posixpath.basename(self.root)

    def written(self, key: str) -> list[str]:
        """List the paths that the manifest gives under a key, as they are written."""
        value = self.stated.get(key)
        return [v for v in (value if isinstance(value, list) else [value]) if isinstance(v, str)]

    def places(self, key: str) -> list[str]:
        """List the files and folders in which the parts of one kind are looked for."""
        # The plugins at a marketplace's own root share one folder of skills.
        shares = join(self.root, MARKETPLACE) == self.manifest and bool(self.written("skills"))
        replaced = shares if key == "skills" else key in REPLACE_THE_USUAL and key in self.stated
        names = [*([] if replaced else [USUAL_PLACES[key]]), *self.written(key)]
        paths = filter(None, (join(self.root, name) for name in names))
        return [p for p in dict.fromkeys(paths) if inside(p, self.root) and self.tree.resolve(p)]

    def holds(self, skill: str) -> bool:
        return not {skill, parent(skill)}.isdisjoint(self.places("skills")) or skill == self.root

    def settings_files(self, key: str) -> list[str]:
        """List the files that define its `hooks` or its `mcpServers`."""
        files = [path for path in self.places(key) if self.tree.is_file(path)]
        is_inline = isinstance(self.stated.get(key), dict) and self.manifest.endswith(MANIFEST)
        return files + [self.manifest] * is_inline

    @cached_property
    def always_loaded(self) -> list[str]:
        """The files of its hooks and servers, which every session in the plugin has."""
        return [*dict.fromkeys(self.settings_files("hooks") + self.settings_files("mcpServers"))]

    @cached_property
    def parts(self) -> list[Part]:
        programs = self.tree.walk(join(self.root, "bin") or "bin")
        return [
            *(Part("skill", posixpath.basename(path), path) for path in self._skills()),
            *(Part("agent", self._agent_name(p), p, sub) for p, sub in self._pages("agents")),
            *(Part("command", _stem(p), p, sub) for p, sub in self._pages("commands")),
            *(Part("program", posixpath.basename(path), path) for path in programs),
        ]

    def _skills(self) -> Iterator[str]:
        for place in self.places("skills"):
            files = self.tree.walk(place)
            folders = (parent(f) for f in files if posixpath.basename(f) == references.MAIN_FILE)
            yield from (folder for folder in folders if place in (folder, parent(folder)))

    def _pages(self, key: str) -> Iterator[tuple[str, str]]:
        """Yield each page, with the subfolder that is part of its name."""
        is_searched = key == "commands" or key not in self.stated  # Agents are listed by file.
        for place in self.places(key):
            for path in self.tree.walk(place):
                if path.endswith(".md") and references.owner(self.tree, path) in (None, self.root):
                    yield path, posixpath.dirname(relative(place, path)) if is_searched else ""

    def _agent_name(self, path: str) -> str:
        return frontmatter.read(file_at(self.tree, path).text).name or _stem(path)


def _stem(path: str) -> str:
    return posixpath.basename(path).removesuffix(".md")


def file_at(tree: Tree, path: str) -> File:
    """Read a file, or return an empty one if it cannot be read."""
    try:
        return tree.file(path)
    except InputError:
        return File(data=b"")


_declared: WeakKeyDictionary[Tree, dict[str, list[tuple[str, str, Mapping[str, Any]]]]]
_declared = WeakKeyDictionary()


def declared_in(tree: Tree, folder: str) -> list[Plugin]:
    """List the plugin of a folder's plugin.json, and those that its marketplace.json describes."""
    known = _declared.setdefault(tree, {})
    if folder not in known:
        known[folder] = list(_read(tree, folder))
    return [Plugin(tree, *found) for found in known[folder]]


def _read(tree: Tree, folder: str) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
    manifest, marketplace = (posixpath.normpath(f"{folder}/{n}") for n in (MANIFEST, MARKETPLACE))
    if manifest in tree.entries:
        yield folder, manifest, plugin_files.read(file_at(tree, manifest))
    if marketplace in tree.entries:
        for entry, source in plugin_files.local_entries(file_at(tree, marketplace)):
            root = join(folder, source)
            if root and ("skills" in entry or join(root, MANIFEST) not in tree.entries):
                yield root, marketplace, entry


def around(tree: Tree, path: str) -> Iterator[Plugin]:
    """Yield the plugins whose folder holds a path, the nearest first."""
    for folder in dict.fromkeys((path, *ancestors(path))):
        yield from (found for found in declared_in(tree, folder) if inside(path, found.root))


def of_skill(tree: Tree, skill: str) -> Plugin | None:
    """Find the plugin that loads a skill. Of a marketplace's, one that lists it comes first."""
    holders = [found for found in around(tree, skill) if found.holds(skill)]

    def rank(found: Plugin) -> tuple[bool, bool]:
        listed = {join(found.root, name) for name in found.written("skills")}
        return not found.manifest.endswith(MANIFEST), skill not in listed

    return min(holders, key=rank, default=None)
