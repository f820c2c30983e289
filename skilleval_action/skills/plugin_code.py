"""Finds the code that a plugin's hooks and servers run without giving its path from the root."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from skilleval_action.core.tree import EXECUTABLE, Tree, ancestors, inside, join, relative
from skilleval_action.skills import plugin as plugins
from skilleval_action.skills import plugin_files, references
from skilleval_action.skills.plugin import Plugin

_ROOT = f"${references.PLUGIN_ROOT}"
_CODE = (*references.SCRIPTS, ".cmd", ".bat", ".go", ".rs", ".php", ".lua", ".java", ".wasm")
_PROJECT_FILES = frozenset(
    {
        *("package.json", "tsconfig.json", "deno.json", "bunfig.toml", "pyproject.toml"),
        *("requirements.txt", "go.mod", "go.sum", "Cargo.toml", "Makefile"),
    }
)
_NOT_RUN = re.compile(
    r"(^|/)(\.[^/]+|_*tests?_*|evals?|evaluations|[\w-]*fixtures?_*|node_modules)/"
    r"|^(docs?|examples?|benchmarks|templates?|workflows)/"
    r"|(^|/)test[_-][^/]*$|[._-](test|spec)\.\w+$|\.config\.\w+$"
)
_WORD = re.compile(r"[\w$@./+-]+")


class Started(NamedTuple):
    """The code of one file of hooks or servers. Paths are from the repository's root."""

    named: frozenset[str]
    """What a command names from the folder that it enters, or hands to a wrapper by name."""
    possible: frozenset[str]
    """What it may run besides: the `hooks` folder, or a whole project that it starts."""


_started: WeakKeyDictionary[Tree, dict[tuple[str, str], Started]] = WeakKeyDictionary()


def started_by(plugin: Plugin, file: str) -> Started:
    known = _started.setdefault(plugin.tree, {})
    if (key := (plugin.root, file)) not in known:
        known[key] = _read(plugin, file)
    return known[key]


def everything(plugin: Plugin) -> list[str]:
    """List all the code that a plugin's hooks and servers could reach, outside its skills."""
    paths = plugin.tree.under(plugin.root) if plugin.always_loaded else []
    return [path for path in paths if _is_own_code(plugin, path)]


def could_run(tree: Tree, path: str) -> bool:
    """Whether a file is code of a plugin that has hooks or servers."""
    around = plugins.around(tree, path) if path in tree.entries else ()
    return any(plugin.always_loaded and _is_own_code(plugin, path) for plugin in around)


def _is_own_code(plugin: Plugin, path: str) -> bool:
    tree, name = plugin.tree, posixpath.basename(path)
    is_code = name.endswith(_CODE) or name in _PROJECT_FILES
    is_program = "." not in name and (tree.entries[path].mode == EXECUTABLE or name.islower())
    if not (is_code or is_program) or _NOT_RUN.search(relative(plugin.root, path)):
        return False
    between = (folder for folder in ancestors(path) if not inside(plugin.root, folder))
    return not any(
        references.is_skill(tree, folder) or f"{folder}/{plugin_files.MANIFEST}" in tree.entries
        for folder in between
    )


def _read(plugin: Plugin, file: str) -> Started:
    code, named, possible = everything(plugin), set[str](), set[str]()
    is_hooks = file in plugin.settings_files("hooks")
    handlers = [p for p in code if is_hooks and relative(plugin.root, p).startswith("hooks/")]
    for words in _commands(plugin, file):
        enters = any(word.rstrip("/.") == _ROOT for word in words)
        paths = {
            at: path
            for at, word in enumerate(words)
            if enters or word.startswith(f"{_ROOT}/")
            if (path := join(plugin.root, word.removeprefix(f"{_ROOT}/")))
            if plugin.tree.is_file(path)
        }
        arguments = set(words[min(paths, default=len(words)) + 1 :])
        handed = [path for path in code if arguments & _names(path)]
        named.update(paths.values(), handed)
        if paths and not handed:  # The script may choose a handler by the event.
            possible.update(handlers)
        if enters and all(posixpath.basename(path) in _PROJECT_FILES for path in paths.values()):
            possible.update(code)
    return Started(frozenset(named), frozenset(possible))


def _names(path: str) -> set[str]:
    name = posixpath.basename(path)
    return {name, posixpath.splitext(name)[0]}


def _commands(plugin: Plugin, file: str) -> Iterator[list[str]]:
    """Yield the words of each command, followed by its working folder and its variables' values."""
    for entry in _entries(plugin, file):
        arguments = entry["args"] if isinstance(entry.get("args"), list) else []
        variables = plugin_files.table(entry.get("env")).values()
        values = (entry.get("command"), *arguments, entry.get("cwd"), *variables)
        text = " ".join(value for value in values if isinstance(value, str))
        yield _WORD.findall(references.with_plain_variables(text))


def _entries(plugin: Plugin, file: str) -> Iterator[Mapping[str, Any]]:
    content = plugins.file_at(plugin.tree, file)
    for groups in plugin_files.hooks(content).values():
        for group in plugin_files.tables(groups):
            yield from plugin_files.tables(group.get("hooks"))
    if file in plugin.settings_files("mcpServers"):
        yield from map(plugin_files.table, plugin_files.servers(content).values())
