"""Finds the files that declare the packages which a script imports."""

import posixpath
import re
import sys
from collections.abc import Collection, Iterator

from skilleval_action.core.tree import Tree, ancestors, inside, join, parent
from skilleval_action.skills import plugin_files, references
from skilleval_action.skills.plugin import file_at

PYTHON, NODE = ("requirements.txt", "pyproject.toml"), ("package.json",)

_IMPORTED = re.compile(r"^[ \t]*(?:from (\w+)[\w.]* import|import (\w+))", re.MULTILINE)


def of_script(tree: Tree, script: str) -> list[str]:
    """Find the nearest such files: beside the script, or above it in its skill or plugin."""
    is_python = script.endswith(".py")
    if not (is_python or script.endswith(references.JAVASCRIPT)):
        return []
    for folder in _folders(tree, script):
        paths = (posixpath.normpath(f"{folder}/{n}") for n in (PYTHON if is_python else NODE))
        texts = {path: file_at(tree, path).text for path in paths if tree.is_file(path)}
        if found := [
            p for p, text in texts.items() if p.endswith(".txt") or "dependencies" in text
        ]:
            uses = (
                _imports_a_package(tree, script) if is_python else _imports(tree, script, found[0])
            )
            return found if uses else []
    return []


def scripts_that_use(tree: Tree, changed: Collection[str]) -> Iterator[str]:
    """Yield the scripts whose packages any of the `changed` files declares."""
    for path in changed:
        if posixpath.basename(path) in (*PYTHON, *NODE):
            yield from (one for one in tree.under(parent(path)) if path in of_script(tree, one))


def _folders(tree: Tree, script: str) -> list[str]:
    above = list(ancestors(script))
    plugin = next((f for f in above if join(f, plugin_files.MANIFEST) in tree.entries), None)
    top = plugin or references.owner(tree, script) or above[0]
    return [folder for folder in above if inside(folder, top)]


def _imports_a_package(tree: Tree, script: str) -> bool:
    """Whether a Python script imports what is neither standard nor the repository's own."""
    text = file_at(tree, script).text
    names = {"".join(found) for found in _IMPORTED.findall(text)} - sys.stdlib_module_names
    modules = (one.target for one in references.find(tree, script) if one.target.endswith(".py"))
    own = {posixpath.basename(path.removesuffix("/__init__.py")) for path in modules}
    return "# /// script" not in text and any(own.isdisjoint((n, f"{n}.py")) for n in names)


def _imports(tree: Tree, script: str, declaration: str) -> bool:
    """Whether a JavaScript file names any dependency of a package.json."""
    listed = plugin_files.table(plugin_files.read(file_at(tree, declaration)).get("dependencies"))
    text = file_at(tree, script).text
    return any(re.search(rf"""["']{re.escape(name)}["'/]""", text) for name in listed)
