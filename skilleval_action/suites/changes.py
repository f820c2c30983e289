"""The skills that differ between two trees, each with its suite before and after."""

import difflib
import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from skilleval_action.errors import InputError
from skilleval_action.settings import FILE_NAME, Settings
from skilleval_action.suites import skills, touched
from skilleval_action.suites.model import Problem, Suite
from skilleval_action.suites.skills import Skill
from skilleval_action.suites.tree import Tree, inside, parent

RENAME_SIMILARITY = 0.5
MAX_DIFF_BYTES = 200_000
BAD_DEPENDENCY = "depends_on of {path}: {name!r} is not in the repository."

_discovered: WeakKeyDictionary[Tree, tuple[Settings, dict[str, list[str]]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Version:
    """A skill and its suite in one tree."""

    path: str
    skill: Skill | None
    """None when it cannot be read: then the suite's problems say why."""
    suite: Suite
    has_evals: bool

    @property
    def name(self) -> str:
        return self.skill.name if self.skill else posixpath.basename(self.path)

    @property
    def content(self) -> object:
        return self.skill and (self.skill.name, self.skill.files)

    @property
    def evals(self) -> object:
        cases = (*self.suite.cases, *self.suite.triggers)
        errors = [problem.message for problem in self.suite.errors]
        return sorted((case.task.key, case.rubric.key, case.split) for case in cases), errors


@dataclass(frozen=True)
class Change:
    base: Version | None
    """None for a new skill."""
    head: Version | None
    """None for a deleted one."""

    @property
    def names(self) -> set[str]:
        version = self.head or self.base
        return {version.name, version.path} if version else set()


def read(
    tree: Tree,
    path: str,
    eval_files: Sequence[str],
    settings: Settings,
    exclude: Collection[str] = (),
) -> Version:
    suite = _suite(tree, path, eval_files, settings)
    problems = [
        Problem(level="error", file=FILE_NAME, message=BAD_DEPENDENCY.format(path=path, name=name))
        for name, found in skills.dependencies(tree, path, settings).items()
        if found is None
    ]
    try:
        hidden = {*suite.files, *exclude, *_others_evals(tree, path, settings)}
        skill = skills.load(tree, path, settings, hidden)
    except InputError as error:
        skill, file = None, posixpath.normpath(f"{path}/{skills.MAIN_FILE}")
        problems.append(Problem(level="error", file=file, message=str(error)))
    suite = suite.model_copy(update={"problems": (*suite.problems, *problems)})
    return Version(path, skill, suite, has_evals=bool(eval_files))


def _suite(tree: Tree, path: str, eval_files: Sequence[str], settings: Settings) -> Suite:
    from skilleval_action.suites import loading  # it loads every format's reader

    return loading.load(tree, path, list(eval_files), settings)


def _eval_files(tree: Tree, settings: Settings) -> dict[str, list[str]]:
    from skilleval_action.suites import discovery  # it loads every format's reader

    # Every skill that links outside its folder asks, and one answer serves them all.
    known = _discovered.get(tree)
    if known is None or known[0] is not settings:
        known = settings, discovery.find_evals(tree, skills.find(tree), settings)
        _discovered[tree] = known
    return known[1]


def _others_evals(tree: Tree, path: str, settings: Settings) -> Iterator[str]:
    """A skill can take in another's folder, as a parent or by a link, but never its suite."""
    listed = set(skills.listing(tree, path, settings).values())
    folders = {folder for file in listed for folder in skills.ancestors(file)}
    nested = any(posixpath.basename(f) == skills.MAIN_FILE and parent(f) != path for f in listed)
    if path == "." or nested or not all(inside(file, path) for file in listed):
        for other, files in _eval_files(tree, settings).items():
            if other != path and files and (other in folders or listed.intersection(files)):
                yield from _suite(tree, other, files, settings).files


def find(base: Tree, head: Tree, settings: Settings) -> list[Change]:
    suspects = touched.find(base, head, settings)
    if not suspects.skills and not suspects.eval_files:
        return []
    base_evals, head_evals = _eval_files(base, settings), _eval_files(head, settings)
    before, after = set(base_evals), set(head_evals)
    paths = suspects.skills | {
        path
        for path in before & after
        if base_evals[path] != head_evals[path]
        or suspects.eval_files.intersection(base_evals[path])
    }
    old = {path: read(base, path, base_evals[path], settings) for path in sorted(paths & before)}
    gone = {path: version for path, version in old.items() if path not in after}
    changes = []
    for path in sorted(paths & after):
        # What was an eval on base is never skill content, whatever the pull request calls it.
        hidden = old[path].suite.files if path in old else ()
        changes.append(Change(old.get(path), read(head, path, head_evals[path], settings, hidden)))

    def paired(change: Change) -> Change:
        old, new = change.base, change.head
        if not old or not new:
            return change
        if (both := settings.across_rename(old.path, new.path)) is not settings:
            old = read(base, old.path, base_evals[old.path], both)
            new = read(head, new.path, head_evals[new.path], both)
        return Change(old, _without_moved_evals(new, old, base))

    return list(filter(_differs, map(paired, _with_renames(changes, gone))))


def _without_moved_evals(new: Version, old: Version, base: Tree) -> Version:
    """Base's cases and holdout fixtures stay out of the skill under any name."""
    if not new.skill or not old.skill:
        return new
    cases = (*old.suite.cases, *old.suite.triggers)
    evals = {base.file(name).data for name in {case.file for case in cases}}
    unseen = (case.task.fixtures.values() for case in cases if case.split == "holdout")
    evals |= {file.data for fixtures in unseen for file in fixtures}
    evals -= {b"", *(file.data for file in old.skill.files.values())}
    files = {name: file for name, file in new.skill.files.items() if file.data not in evals}
    return replace(new, skill=replace(new.skill, files=files))


def _differs(change: Change) -> bool:
    base, head = change.base, change.head
    return not base or not head or base.content != head.content or base.evals != head.evals


def _with_renames(changes: list[Change], gone: dict[str, Version]) -> Iterator[Change]:
    """Each new skill takes as its base the deleted one most like it, if any is."""
    new = [change.head for change in changes if change.head and not change.base]
    pairs = sorted(
        (
            (_likeness(old, version), old.path, version.path)
            for old in gone.values()
            for version in new
        ),
        reverse=True,
    )
    bases: dict[str, Version] = {}
    for likeness, old_path, new_path in pairs:
        if likeness >= RENAME_SIMILARITY and old_path in gone and new_path not in bases:
            bases[new_path] = gone.pop(old_path)
    for change in changes:
        assert change.head
        yield Change(change.base or bases.get(change.head.path), change.head)
    yield from (Change(version, None) for version in gone.values())


def _likeness(old: Version, new: Version) -> float:
    if not old.skill or not new.skill:
        return 0
    same_name = old.name == new.name or old.skill.header.name == (new.skill.header.name or "")
    prompts = [{case.task.prompt for case in version.suite.cases} for version in (old, new)]
    lines = [set(filter(None, v.header.body.splitlines())) for v in (old.skill, new.skill)]
    return same_name + _overlap(*prompts) + _overlap(*lines)


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(1, min(len(first), len(second)))


def diff(base: Skill | None, head: Skill) -> str:
    """A unified diff of the skill's own files. Evals are not among them."""
    old = base.files if base else {}
    lines: list[str] = []
    for name in sorted({*old, *head.files}):
        sides = old.get(name), head.files.get(name)
        if sides[0] == sides[1]:
            continue
        if any(file and (b"\0" in file.data or len(file.data) > MAX_DIFF_BYTES) for file in sides):
            lines.append(f"Binary or large file {name} differs")
            continue
        before, after = (file.text.splitlines() if file else [] for file in sides)
        lines += difflib.unified_diff(before, after, f"a/{name}", f"b/{name}", lineterm="")
    return "\n".join(lines)
