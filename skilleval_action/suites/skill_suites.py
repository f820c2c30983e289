"""Finds a skill's eval files and loads its suite. A tree is searched only once.

The format readers are imported late, since most pull requests change no skill.
"""

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree
from skilleval_action.skills import catalog
from skilleval_action.suites.types import Suite

_discovered: WeakKeyDictionary[Tree, dict[object, dict[str, list[str]]]] = WeakKeyDictionary()


def eval_files(tree: Tree, settings: Settings) -> Mapping[str, list[str]]:
    """Map every skill's path to its eval files. Callers share the lists and must not edit them."""
    from skilleval_action.suites import discovery

    known = _discovered.setdefault(tree, {})
    key = settings.suite.evals, *((name, own.suite.evals) for name, own in settings.skills.items())
    if key not in known:
        known[key] = discovery.find_evals(tree, catalog.find(tree), settings)
    return known[key]


def load(tree: Tree, path: str, settings: Settings, files: Sequence[str] | None = None) -> Suite:
    """Load the suite of the skill at `path`, from `files` or else from its own eval files."""
    from skilleval_action.suites import loader

    if files is None:
        files = eval_files(tree, settings).get(path, [])
    return loader.load(tree, path, files, settings)
