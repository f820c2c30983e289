"""Narrows down the skills that a change may reach through their plugin."""

from collections.abc import Collection

from skilleval_action.core.tree import Tree, inside
from skilleval_action.skills import plugin as plugins
from skilleval_action.skills import plugin_code, plugin_use, references
from skilleval_action.skills.plugin import Plugin


def candidates(base: Tree, head: Tree, skills: Collection[str], reached: set[str]) -> set[str]:
    """Select the skills to read. `reached` has the files and folders that lead to a change."""
    found: set[str] = set()
    users: dict[tuple[bool, str, str], set[str]] = {}
    for skill in skills:
        old, new = (plugins.of_skill(tree, skill) for tree in (base, head))
        if old is None or new is None or not _loads_the_same(old, new, skill, reached):
            found.update([skill] if old or new else [])
            continue
        for plugin in (old, new):
            key = plugin is old, plugin.root, plugin.name
            if key not in users:
                users[key] = _leading_to(plugin, reached, _differing(old, new))
            found.update({skill} & users[key])
    return found


def _loads_the_same(old: Plugin, new: Plugin, skill: str, reached: set[str]) -> bool:
    copies = [plugin_use.copy_of(plugin, skill) for plugin in (old, new)]
    started = (plugin_code.started_by(p, file) for p in (old, new) for file in p.always_loaded)
    code = (files for one in started for files in one)
    return copies[0] == copies[1] and all(map(reached.isdisjoint, (old.always_loaded, *code)))


def _differing(old: Plugin, new: Plugin) -> set[str]:
    return {part.path for part in {*old.parts} ^ {*new.parts}}


def _leading_to(plugin: Plugin, reached: set[str], differing: set[str]) -> set[str]:
    """Find the parts that hold the name of a reached part, at any remove."""
    tree, found = plugin.tree, reached | differing
    fresh = [part for part in plugin.parts if part.path in found]
    if not fresh:
        return set()
    # A shared page outside every part may name an agent too, for any skill that links to it.
    unread = {p for p in tree.under(plugin.root) if references.may_hold_paths(p)}
    while fresh:
        hits = tree.containing(set().union(*map(plugin_use.spellings, fresh)), unread)
        unread -= hits
        holders = [p for p in plugin.parts if any(inside(hit, p.path) for hit in hits)]
        shared = (hit for hit in hits if not any(inside(hit, part.path) for part in holders))
        if any(_may_instruct(hit) for hit in shared):
            return {part.path for part in plugin.parts}
        fresh = [part for part in holders if part.path not in found]
        found |= {part.path for part in fresh}
    return found


def _may_instruct(path: str) -> bool:
    return path.endswith(references.PROSE) and not references.is_about_the_project(path)
