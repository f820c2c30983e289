"""Reads the parts of a plugin that a skill does not ask for, once a session needs them."""

import functools
import threading
from collections.abc import Callable, Collection
from weakref import WeakKeyDictionary

from skilleval_action.changes import visible
from skilleval_action.core.content import Files
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import SUBMODULE, Tree, ancestors, inside, relative
from skilleval_action.skills import contents, plugin, plugin_code
from skilleval_action.skills.catalog import Skill, main_file
from skilleval_action.skills.plugin import OtherParts, Plugin
from skilleval_action.suites import skill_suites

_lock = threading.Lock()
_files: WeakKeyDictionary[Tree, dict[tuple[str, str], Files]] = WeakKeyDictionary()


def read(tree: Tree, skill: Skill, settings: Settings, hidden: Collection[str]) -> OtherParts:
    """Read what the plugin has beside the skill's files, without evals and the `hidden` files."""
    with _lock:
        found = plugin.of_skill(tree.with_submodules, skill.path)
        assert found
        known = _files.setdefault(tree, {})
        if (key := (found.root, found.name)) not in known:
            known[key] = _read_all(tree, found, settings)
    files = {
        relative(skill.path, path): file
        for path, file in known[key].items()
        if path not in hidden and not inside(path, skill.path)
    }
    parts = (part._replace(path=relative(skill.path, part.path)) for part in found.parts)
    others = {name: file for name, file in files.items() if name not in skill.files}
    return OtherParts(frozenset(part for part in parts if part.path != "."), others)


def beside_base(
    head: Skill, base: Skill, evals: Collection[bytes]
) -> Callable[[], OtherParts] | None:
    """Give head base's copy of what neither asks for, so that the two differ only in the edit.

    `evals` are the contents of base's eval files, which head may have moved into the plugin.
    """
    read_new, read_old = head.other_parts, base.other_parts
    if not read_new:
        return None
    is_in_place = head.plugin and base.plugin and head.plugin.folder == base.plugin.folder

    @functools.cache
    def merged() -> OtherParts:
        new = read_new()
        old = read_old() if read_old and is_in_place else OtherParts(frozenset(), {})
        files = {name: file for name, file in new.files.items() if file.data not in evals}
        # A part that base asks for and head deletes stays deleted.
        kept = (p for p in old.parts if {p.path, main_file(p.path)} & old.files.keys())
        return OtherParts(new.parts.union(kept), {**files, **old.files})

    return merged


def _read_all(tree: Tree, found: Plugin, settings: Settings) -> Files:
    """Read every part, the plugin's code and what these refer to, by path in the repository."""
    paths = [*(part.path for part in found.parts), *plugin_code.everything(found)]
    first = next((part.path for part in found.parts if part.kind == "skill"), found.root)
    listed = set(contents.find(tree, first, settings, also=paths).files.values())
    hidden = set(suite_files(tree, listed, settings))
    reached = contents.find(tree, first, settings, hidden, also=paths).files
    whole = tree.with_submodules
    files = {
        path: plugin.file_at(whole, real)
        for path, real in reached.items()
        if whole.entries[real].mode != SUBMODULE
    }
    return {path: file for path, file in files.items() if len(file.data) <= visible.MAX_TEXT_BYTES}


def suite_files(tree: Tree, listed: set[str], settings: Settings, but: str = "") -> list[str]:
    """List the suite files of the skills that have any of the `listed` files, `but` one."""
    folders = {folder for file in listed for folder in ancestors(file)}
    return [
        file
        for skill, files in skill_suites.eval_files(tree, settings).items()
        if skill != but and files and (skill in folders or listed.intersection(files))
        for file in skill_suites.load(tree, skill, settings).files
    ]
