"""What a skill is made of: one list of files for change detection, the hash and the copy."""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from skilleval_action.core.outcome import PluginCopy
from skilleval_action.core.settings import FILE_NAME, Settings
from skilleval_action.core.tree import Tree, ancestors, inside, join, parent, relative
from skilleval_action.skills import (
    agent_files,
    housekeeping,
    package_files,
    plugin,
    plugin_code,
    plugin_use,
    references,
    see_also,
)
from skilleval_action.skills.references import MAIN_FILE, owner

MAX_FILES = 20_000
EVAL_FOLDERS = frozenset({"evals", "evaluations"})
RESULT_FOLDER = re.compile(r"benchmarks|results|skilleval-report|.+-workspace")
RESULT_FILES = frozenset({"benchmark.json", "grading.json", "summary.json", "report.json"})
SESSIONS_FILE = "sessions.jsonl"
OUR_OUTPUTS = (SESSIONS_FILE, "report.", "benchmark.json", "benchmark-")
ABOUT_THE_REPOSITORY = re.compile(r"(readme|licen[cs]e|copying)\b[^/]*", re.IGNORECASE)
_NOTES = re.compile(r"[A-Z][A-Z_-]+([._-]\w{2,5})?\.md|(?i:readme|changelog|history)\.md")
_SETTINGS = re.compile(r"\.\w+/(settings[\w.]*|config\.toml|hooks\.json|\w*SYSTEM\.md)$")
TEST_FOLDER = re.compile(r"(^|/)(evals?|evaluations|tests?|testdata|graders|[\w-]*fixtures?_*)/")

_leading_on: WeakKeyDictionary[Tree, dict[str, list[references.Reference]]] = WeakKeyDictionary()


@dataclass
class SkillContents:
    """What a skill is made of, before its files are read."""

    files: dict[str, str]
    """The path that each file is seen at, and where its content is."""
    plugin_root: str | None = None
    from_root: dict[str, str] = field(default_factory=dict)
    """A path from the working folder, and where that file is seen."""
    unfollowed: dict[str, str] = field(default_factory=dict)
    """A folder that is named but not taken in, and the file that names it."""
    named_by: dict[str, str] = field(default_factory=dict)
    """For each file that is reached by a reference, the first file that refers to it."""
    see_also: set[str] = field(default_factory=set)
    """The files of other skills that it only points to."""
    housekeeping: set[str] = field(default_factory=set)
    """For a skill at the root, the repository's own files, which the skill does not refer to."""
    withheld: dict[str, str] = field(default_factory=dict)
    """A file that is named but left out, such as one among evals, and the file that names it."""
    plugin: PluginCopy | None = None


def find(
    tree: Tree,
    skill: str,
    settings: Settings,
    exclude: Collection[str] = (),
    fixtures: Collection[str] = (),
    also: Collection[str] = (),
) -> SkillContents:
    """List a skill's folder, its `depends_on`, and all that these refer to, at any remove.

    `exclude` names its suite's files, wherever they are. Those of them in `fixtures` are still
    the skill's if it refers to them, or if they lie among its own files outside a folder of tests.
    `also` names more files and folders to take in.
    """
    tree = tree.with_submodules
    stated = list(filter(None, dependencies(tree, skill, settings).values()))
    found = _Collector(tree, skill, exclude, fixtures, also).collect(stated)
    found.unfollowed = {
        folder: file
        for folder, file in found.unfollowed.items()
        if not any(inside(target, folder) or inside(folder, target) for target in stated)
    }
    if found.plugin_root is None and any(_uses_plugin_root(tree, f) for f in found.files.values()):
        found.plugin_root = references.plugin_roots(tree, f"{skill}/{MAIN_FILE}")[0]
    return found


class _Collector:
    def __init__(
        self,
        tree: Tree,
        skill: str,
        exclude: Collection[str],
        fixtures: Collection[str],
        also: Collection[str],
    ) -> None:
        self._tree, self._skill, self._exclude, self._fixtures = tree, skill, exclude, fixtures
        self._also = also
        self._results = tuple({path for one in (skill, *also) for path in _results(tree, one)})
        self._suite_folders = {
            one: tuple(_suite_folders(one, {*exclude} - {*fixtures})) for one in (skill, *also)
        }
        self._main_text = tree.file(MAIN_FILE).text if skill == "." else ""
        self._stated: set[str] = set()
        self._plugin = plugin.of_skill(tree, skill)
        self._parts: set[plugin.Part] = set()
        self._walked: dict[str, dict[str, str]] = {}
        self._loaded = self._plugin.always_loaded if self._plugin else []
        self._unread: set[str] = set()
        self._leads_to: dict[str, set[str]] = defaultdict(set)
        self._needs: dict[str, set[str]] = defaultdict(set)
        self._from_root: set[tuple[str, str]] = set()

    def _start(self, stated: Collection[str]) -> SkillContents:
        """Take in what the skill has without referring to it."""
        found = SkillContents(dict(self._files_at(self._skill)))
        for target in stated:
            found.files |= self._files_at(target)
            self._stated.update(self._files_at(target))
        for target in (*self._loaded, *self._also):
            found.files |= self._files_at(target)
        if self._skill == ".":
            optional = found.files.keys() - self._stated - {*self._loaded}
            found.housekeeping = housekeeping.find(self._tree, optional)
        return found

    def collect(self, stated: Collection[str]) -> SkillContents:
        found = self._start(stated)
        self._unread = found.housekeeping.union(filter(self._is_for_maintainers, found.files))
        own = set(found.files)
        self._search([name for name in found.files if name not in self._unread], found)
        for file in self._loaded:
            assert self._plugin
            possible = sorted(plugin_code.started_by(self._plugin, file).possible)
            waiting = [name for path in possible for name in self._take(file, path, found)]
            # A maintainer's script among these would make each skill a part of all the others.
            self._search(waiting, found, into_skills=False)
        found.from_root = _from_working_folder(self._from_root, self._leads_to)
        self._take_package_files(found)
        found.housekeeping.difference_update(*self._leads_to.values())
        found.see_also = found.files.keys() - _reachable(own, self._needs)
        if self._plugin:
            executed = functools.partial(_reachable, leads_to=self._leads_to)
            found.plugin = plugin_use.copy_of(self._plugin, self._skill, self._parts, executed)
            for part in self._parts:
                found.unfollowed.pop(parent(part.path), None)
        return found

    def _search(self, waiting: list[str], found: SkillContents, into_skills: bool = True) -> None:
        """Take in all that the `waiting` files lead to."""
        while waiting and len(found.files) <= MAX_FILES:
            file = waiting.pop()
            for target, start, folder, _ in self._followed(file, found):
                if into_skills or owner(self._tree, f"{target}/") in (None, "."):
                    waiting += self._take(file, target, found)
                    if start == "root":
                        self._from_root.update((folder, name) for name in self._files_at(target))
            named = self._named_parts(file, found) if into_skills else []
            self._needs[file].update(named)
            waiting += (name for name in named if not references.is_about_the_project(name))

    def _take_package_files(self, found: SkillContents) -> None:
        """Take in the files outside the skill that declare what its scripts import."""
        for script in sorted(found.files.keys() - self._unread):
            for path in package_files.of_script(self._tree, script):
                if not inside(path, self._skill):
                    self._take(script, path, found)

    def _take(self, file: str, target: str, found: SkillContents) -> list[str]:
        """Take in what a file refers to. Return the files of it that are still to be searched."""
        reached = self._files_at(target)
        if not reached and target not in self._exclude and self._tree.is_file(target):
            found.withheld.setdefault(target, file)
        new = {name: real for name, real in reached.items() if name not in found.files}
        found.files |= new
        found.named_by |= dict.fromkeys(new, file)
        self._leads_to[file].update(reached)
        if not see_also.is_pointer(self._tree, file, target):
            self._needs[file].update(reached)
        unread = self._unread & {target}
        self._unread -= unread
        return [*filter(is_searched, new), *unread]

    def _named_parts(self, file: str, found: SkillContents) -> list[str]:
        """Take in the parts of the plugin that a file names. Return their files."""
        if not self._plugin or not references.may_hold_paths(file):
            return []
        home, added = owner(self._tree, file), list[str]()
        is_anothers = home not in (None, ".", self._skill, self._plugin.root)
        for part in plugin_use.named_in(self._plugin, file):
            # As with links, going on to a third skill would take in the library.
            too_far = part.kind == "skill" and (is_anothers or part.path == self._skill)
            if too_far or part in self._parts:
                continue
            self._parts.add(part)
            reached = self._files_at(part.path)
            found.named_by |= dict.fromkeys(reached.keys() - found.files.keys(), file)
            found.files |= reached
            added += reached
        return added

    def _followed(self, file: str, found: SkillContents) -> Iterator[references.Reference]:
        """Yield a file's references to follow. Note the plugin root and the others in `found`."""
        if self._plugin and file in self._loaded:
            named = plugin_code.started_by(self._plugin, file).named
            yield from map(references.Reference, sorted(named))
        for reference in self._references(file, found.files[file]):
            if reference.start == "plugin":
                found.plugin_root = found.plugin_root or reference.folder
            if not reference.followed and not inside(reference.target, self._skill):
                found.unfollowed.setdefault(reference.target, file)
            elif not inside(self._skill, reference.target):
                yield reference

    def _is_for_maintainers(self, name: str) -> bool:
        """Whether it is the skill's note or test, which is searched only if a file names it."""
        own = name.removeprefix(f"{self._skill}/")
        return (
            inside(name, self._skill)
            and name not in self._stated
            and own != MAIN_FILE
            and bool(_NOTES.fullmatch(own) or TEST_FOLDER.search(own))
        )

    def _references(self, seen_at: str, real: str) -> list[references.Reference]:
        tree = self._tree
        # A file behind a symlink may write its paths from either place.
        found = references.find(tree, seen_at) | references.find(tree, real)
        if inside(seen_at, self._skill) or seen_at in self._stated:
            return sorted(r for r in found if r.followed or not TEST_FOLDER.search(f"{r.target}/"))
        known = _leading_on.setdefault(tree, {})  # Many skills reach the same shared files.
        if seen_at not in known:
            known[seen_at] = self._onward(seen_at, found)
        return known[seen_at]

    def _onward(
        self, seen_at: str, found: frozenset[references.Reference]
    ) -> list[references.Reference]:
        """Select the references to follow from a file outside the skill."""
        tree = self._tree
        found = frozenset(r for r in found if r.followed and not TEST_FOLDER.search(f"{r.target}/"))
        if not seen_at.endswith(references.PROSE):
            return sorted(found)
        home = owner(tree, seen_at)
        if home in (None, "."):
            # A page of the repository's documentation lists its skills, and needs none of them.
            pages = (r for r in found if not self._is_a_skill(r.target))
            layout = functools.partial(describes_layout, tree, seen_at)
            return sorted(r._replace(followed=not layout(r.target)) for r in pages)
        # Skills cite each other's pages freely: going on to a third would take in the library.
        return sorted(r for r in found if owner(tree, f"{r.target}/") in (home, None, "."))

    def _is_a_skill(self, target: str) -> bool:
        return posixpath.basename(target) == MAIN_FILE or references.is_skill(self._tree, target)

    def _files_at(self, target: str) -> dict[str, str]:
        if target not in self._walked:
            self._walked[target] = {
                seen_at: real
                for seen_at, real in self._tree.walk(target).items()
                if not any(self._is_left_out(name, target) for name in {seen_at, real})
            }
        return self._walked[target]

    def _is_left_out(self, name: str, target: str) -> bool:
        """Whether a file that is reached through `target` is an eval, a result or the like."""
        skill, is_fixture = self._skill, name in self._fixtures
        if is_fixture and name == target:
            return False
        in_own_tests = is_fixture and target == skill and TEST_FOLDER.search(relative(skill, name))
        return (
            (name in self._exclude and (not is_fixture or bool(in_own_tests)))
            or name.startswith(self._results + self._suite_folders.get(target, ()))
            or _among_evals(self._tree, skill, name)
            or (skill == "." and _serves_repository(name, self._main_text))
        )


def describes_layout(tree: Tree, file: str, target: str) -> bool:
    """Whether a page at the root names a folder, which is then not taken in."""
    return parent(file) == "." and file.endswith(references.PROSE) and not tree.is_file(target)


def is_searched(path: str) -> bool:
    """Whether a reached file's references are followed. A SKILL.md's or a README's are not."""
    return posixpath.basename(path) != MAIN_FILE and not references.is_about_the_project(path)


def _uses_plugin_root(tree: Tree, path: str) -> bool:
    is_text = path.endswith((*references.PROSE, *references.SCRIPTS))
    return is_text and references.PLUGIN_ROOT.encode() in tree.blob(path)


def _loads_by_itself(path: str) -> bool:
    """Whether an agent would take a file in its workspace for a skill, instructions or settings."""
    name = posixpath.basename(path)
    return name == MAIN_FILE or name in agent_files.INSTRUCTION_FILES or bool(_SETTINGS.match(path))


def _reachable(start: set[str], leads_to: Mapping[str, set[str]]) -> set[str]:
    seen, fresh = set(start), start
    while fresh := {other for file in fresh for other in leads_to.get(file, ())} - seen:
        seen |= fresh
    return seen


def _from_working_folder(
    named: set[tuple[str, str]], leads_to: Mapping[str, set[str]]
) -> dict[str, str]:
    """Map the files that are named from a root, and all that they lead to, by path from it."""
    waiting, seen, placed = sorted(named), set(named), {}
    while waiting:
        root, file = waiting.pop()
        if inside(file, root) and not _loads_by_itself(path := file.removeprefix(f"{root}/")):
            placed[path] = file
            more = {(root, other) for other in leads_to.get(file, ())} - seen
            seen |= more
            waiting += sorted(more)
    return placed


def _among_evals(tree: Tree, skill: str, path: str) -> bool:
    # Inside the skill, references/evals/ is ordinary content.
    return any(
        posixpath.basename(folder) in EVAL_FOLDERS
        and not inside(skill, folder)
        and (not inside(folder, skill) or join(parent(folder), MAIN_FILE) in tree.entries)
        for folder in ancestors(path)
    )


def _suite_folders(skill: str, suite_files: Collection[str]) -> set[str]:
    """Find the skill's test folders that hold a suite. Graders and answers lie beside it."""
    folders = {parent(name) for name in suite_files if inside(name, skill)} - {skill}
    return {f"{f}/" for f in folders if TEST_FOLDER.match(f"{relative(skill, f)}/")}


def _results(tree: Tree, skill: str) -> Iterator[str]:
    """Yield the path prefixes of the eval results that are stored in a skill."""
    prefix = "" if skill == "." else skill + "/"
    for path in tree.under(skill):
        folder, _, rest = path.removeprefix(prefix).partition("/")
        if posixpath.basename(rest) in RESULT_FILES and RESULT_FOLDER.fullmatch(folder):
            yield f"{prefix}{folder}/"
        elif posixpath.basename(path) == SESSIONS_FILE:
            start = path.removesuffix(SESSIONS_FILE)
            if f"{start}report.json" in tree.entries:
                yield from (start + name for name in OUR_OUTPUTS)


def _serves_repository(path: str, skill_text: str) -> bool:
    if ABOUT_THE_REPOSITORY.fullmatch(path):
        return path not in skill_text
    if path.startswith(".github/"):  # Without a link, such a path means the user's project.
        return not re.search(rf"\](\(|: *)<?(\./)?{re.escape(path)}[)>#\s]", skill_text)
    return path == FILE_NAME


def dependencies(tree: Tree, skill: str, settings: Settings) -> dict[str, str | None]:
    """Resolve each `depends_on` entry from the root, the skill or the folder above it."""
    overrides = settings.overrides(skill)
    tree, found = tree.with_submodules, {}
    for name in overrides.depends_on if overrides else ():
        places = (join(start, name) for start in (".", skill, parent(skill)))
        found[name] = next((place for place in places if place and tree.resolve(place)), None)
    return found
