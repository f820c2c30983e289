"""Finds a skill's eval files and loads its suite. A tree is searched only once.

The format readers are imported late, since most pull requests change no skill.
"""

import posixpath
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree, inside, parent
from skilleval_action.skills import catalog

if TYPE_CHECKING:
    from skilleval_action.suites.types import Suite

_discovered: WeakKeyDictionary[Tree, dict[object, dict[str, list[str]]]] = WeakKeyDictionary()
_unread: WeakKeyDictionary[Tree, dict[object, list[Problem]]] = WeakKeyDictionary()


def _globs(settings: Settings) -> object:
    """Collect all of the settings that the search depends on."""
    return settings.suite.evals, *((name, own.suite.evals) for name, own in settings.skills.items())


def eval_files(tree: Tree, settings: Settings) -> Mapping[str, list[str]]:
    """Map every skill's path to its eval files. Callers share the lists and must not edit them."""
    from skilleval_action.suites import discovery

    if (key := _globs(settings)) not in (known := _discovered.setdefault(tree, {})):
        known[key] = discovery.find_evals(tree, catalog.find(tree), settings)
    return known[key]


def load(tree: Tree, path: str, settings: Settings, files: Sequence[str] | None = None) -> "Suite":
    """Load the suite of the skill at `path`, from `files` or else from its own eval files."""
    from skilleval_action.suites import loader

    if files is None:
        files = eval_files(tree, settings).get(path, [])
    return loader.load(tree, path, files, settings)


def unread_evals(tree: Tree, path: str, settings: Settings) -> list[Problem]:
    """Warn of evals outside a skill that may be meant for it, and that were not read."""
    from skilleval_action.suites import discovery

    if (key := _globs(settings)) not in (known := _unread.setdefault(tree, {})):
        problems = discovery.survey(tree, catalog.find(tree), settings)[1]
        known[key] = [p for p in problems if p.message == discovery.NOT_UNDERSTOOD]
    ending = f"/{posixpath.basename(path)}"
    return [p for p in known[key] if p.file.endswith(ending) or inside(path, parent(p.file))]
