"""What a set of changed files may affect, found without reading a suite."""

import functools
import itertools
import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from skilleval_action.changes import plugin_reach
from skilleval_action.core import documents
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import SYMLINK, Tree, ancestors, inside, parent
from skilleval_action.skills import catalog, contents, package_files, references
from skilleval_action.suites.eval_paths import SPLIT_FILES

CASE_TEXT_FILES = ("prompt.md", "prompt.txt", "rubric.md", "scenario.md", "task.md")
FEW_FILES = 200
"""Up to this many, reading the skills is quicker than searching the repository."""

log = logging.getLogger(__name__)


class AffectedSkills(NamedTuple):
    skills: set[str]
    eval_files: set[str]
    """Files that may hold cases, and that changed, lie by a changed file, or mention one."""
    unfollowed: dict[str, list[str]]
    """Each changed folder that other skills name without taking it in, and those skills."""


def find(base: Tree, head: Tree, settings: Settings) -> AffectedSkills:
    whole = base.with_submodules, head.with_submodules
    if not (changed := changed_paths(*whole)):
        return AffectedSkills(set(), set(), {})
    before, after = set(catalog.find(base)), set(catalog.find(head))
    folders = {folder for path in changed for folder in ancestors(path)}
    found = (before ^ after) | (folders & before)
    log.debug("Changed files: %d. Skills added, deleted or edited: %s", len(changed), sorted(found))
    reaching, unfollowed = _skills_that_reach(*whole, changed, before - found, settings)

    suffixes = (*documents.SUFFIXES, *CASE_TEXT_FILES)
    data = {path for path in (*base.entries, *changed) if path.endswith(suffixes)}
    folders.discard(".")
    near = {path for path in data if path in changed or parent(path) in folders}
    names = {posixpath.basename(path) for path in changed}
    splits = {parent(path) for path in changed if posixpath.basename(path) in SPLIT_FILES}
    near |= {path for folder in splits for path in data.intersection(base.under(folder))}
    near |= base.containing(names, data.intersection(base.entries) - near)
    return AffectedSkills(found | reaching, near, unfollowed)


@functools.lru_cache(maxsize=1)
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


def _skills_that_reach(
    base: Tree, head: Tree, changed: set[str], others: set[str], settings: Settings
) -> tuple[set[str], dict[str, list[str]]]:
    """Find which of `others` take in a changed file, and the changed folders that others name."""
    if sum(len(base.under(path)) for path in others) > FEW_FILES:
        configured = {path for path in others if settings.overrides(path)}
        reached = _folders_that_lead_to(base, head, changed)
        by_plugin = plugin_reach.candidates(base, head, others - reached, reached)
        others = configured | (others & reached) | by_plugin
    folders = {folder for path in changed for folder in ancestors(path)} - {"."}
    reaching, unfollowed = set(), defaultdict(list)
    edited_in = {_edited_in(base, head, path) for path in changed}
    for path in sorted(others):
        before = contents.find(base, path, settings)
        # Edited text in other skills can alter what this one takes in only if it takes that in.
        is_apart = not any(inside(path, owner) for owner in edited_in)
        after = before if is_apart else contents.find(head, path, settings)
        same = (before.files, before.plugin) == (after.files, after.plugin)
        if not same or not changed.isdisjoint(before.files.values()):
            reaching.add(path)
            continue
        for folder in folders.intersection(before.unfollowed):
            unfollowed[folder].append(path)
    return reaching, unfollowed


def _edited_in(base: Tree, head: Tree, path: str) -> str:
    """Name the skill in which a file's text was edited. Any other change is the root's."""
    is_edit = all(path in t.entries and t.entries[path].mode != SYMLINK for t in (base, head))
    return (is_edit and references.owner(base, path)) or "."


def _folders_that_lead_to(base: Tree, head: Tree, changed: set[str]) -> set[str]:
    """Find every folder with a file that may lead to a changed one.

    It works back from the changes, and opens only the files that hold one of their names.
    """
    unread = {p for p in base.entries.keys() - changed if references.may_hold_paths(p)}
    trees = (base,) if changed <= base.entries.keys() else (base, head)
    above_skills = {folder for path in catalog.find(base) for folder in ancestors(path)}
    named_by: dict[str, set[str]] = defaultdict(set)
    links_to: dict[str | None, list[str]] = defaultdict(list)
    for link in base.symlinks:
        links_to[base.resolve(link)].append(link)
    reached = changed.union(*(package_files.scripts_that_use(t, changed) for t in (base, head)))
    fresh, searched = set(reached), set[str]()
    changed_folders = _and_folders(changed)
    while fresh:
        # A skill that names a README or another SKILL.md does not take in what that names.
        onward = {path for path in fresh if path in changed or contents.is_searched(path)}
        owners = {path: references.owner(base, path) or "." for path in onward}
        words = {w for path in onward for w in _names(path, owners[path], above_skills)} - searched
        searched |= words
        hits = base.containing(words, unread) if words else set()
        hits |= unread.intersection(p for s in set(owners.values()) - {"."} for p in base.under(s))
        unread -= hits
        # A file behind a symlink may write its paths from the link's place.
        hits.update(*[links_to[file] for file in hits])
        for file, tree in itertools.product(hits, trees):
            is_linked = bool(links_to[file] or links_to["."])
            for target in _targets(tree, file, changed_folders, is_linked=is_linked):
                named_by[target].add(file)
                named_by[base.resolve(target) or target].add(file)
        links = {link for place in _and_folders(fresh) for link in links_to[place]}
        fresh = links.union(*(named_by[place] for place in _and_folders(onward)))
        fresh -= reached
        reached |= fresh
    return _and_folders(reached)


def _targets(tree: Tree, file: str, changed: set[str], *, is_linked: bool) -> Iterator[str]:
    """Yield what a file refers to. A folder that it only names counts if it is `changed` itself."""
    for target, _, _, followed in references.find(tree, file):
        taken_in = followed and (is_linked or not contents.describes_layout(tree, file, target))
        if taken_in or not changed.isdisjoint((target, tree.resolve(target))):
            yield target


def _and_folders(paths: set[str]) -> set[str]:
    return paths.union(*map(ancestors, paths))


def _names(path: str, skill: str, above_skills: set[str]) -> Iterator[str]:
    """Yield words of which a file must hold one to refer to `path`, or to a folder above it."""
    if skill == ".":
        name = posixpath.basename(path)
        yield posixpath.splitext(name)[0].split(" ")[0] or name
    for folder in (skill, *ancestors(skill)) if skill != "." else ancestors(path):
        if folder != "." and (folder == skill or folder not in above_skills):
            yield posixpath.basename(folder).split(" ")[0]
