"""What a set of changed files may affect, found without reading a suite."""

import posixpath
from typing import NamedTuple

from skilleval_action.errors import InputError
from skilleval_action.settings import Settings
from skilleval_action.suites import documents, skills
from skilleval_action.suites.tree import SYMLINK, Tree, parent


class Suspects(NamedTuple):
    skills: set[str]
    eval_files: set[str]
    """Files that may hold cases, and that changed, lie by a changed file, or mention one."""


def find(base: Tree, head: Tree, settings: Settings) -> Suspects:
    changed = changed_paths(base, head)
    if not changed:
        return Suspects(set(), set())
    before, after = set(skills.find(base)), set(skills.find(head))
    folders = {folder for path in changed for folder in skills.ancestors(path)}
    found = (before ^ after) | (folders & before)
    found |= _reaching_out(base, head, changed, before - found, settings)

    suffixes = (*documents.SUFFIXES, "prompt.md")
    data = {path for path in (*base.entries, *changed) if path.endswith(suffixes)}
    folders.discard(".")
    near = {path for path in data if path in changed or parent(path) in folders}
    names = {posixpath.basename(path) for path in changed}
    near |= base.containing(names, data.intersection(base.entries) - near)
    return Suspects(found, near)


def changed_paths(base: Tree, head: Tree) -> set[str]:
    def same(path: str) -> bool:
        before, after = base.entries.get(path), head.entries.get(path)
        if before is None or after is None or before.mode != after.mode:
            return False
        if before.oid and after.oid:
            return before.oid == after.oid
        try:
            return base.blob(path) == head.blob(path)
        except InputError:
            return False

    unlike = base.entries.items() ^ head.entries.items()
    unknown = (path for path, entry in head.entries.items() if not entry.oid)
    return {path for path in {*dict(unlike), *unknown} if not same(path)}


def _reaching_out(
    base: Tree, head: Tree, changed: set[str], others: set[str], settings: Settings
) -> set[str]:
    """Those of `others` that take in a changed file by a link, a symlink or `depends_on`."""
    files = [file for path in others for file in base.under(path)]
    ways_out = base.containing(skills.WAYS_OUT, [f for f in files if f.endswith(".md")])
    ways_out |= {file for file in files if base.entries[file].mode == SYMLINK}
    suspects = {folder for file in ways_out for folder in skills.ancestors(file)} & others
    suspects |= {path for path in others if settings.overrides(path)}
    return {
        path
        for path in suspects
        if (listed := skills.listing(base, path, settings)) != skills.listing(head, path, settings)
        or not changed.isdisjoint(listed.values())
    }
