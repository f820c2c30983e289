"""The skills that differ between two trees, each with its suite before and after."""

import difflib
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from skilleval_action.errors import InputError
from skilleval_action.settings import FILE_NAME, Settings
from skilleval_action.suites import discovery, loading, skills
from skilleval_action.suites.model import Problem, Suite
from skilleval_action.suites.skills import Skill
from skilleval_action.suites.tree import SYMLINK, Tree, parent

RENAME_SIMILARITY = 0.5
MAX_DIFF_BYTES = 200_000
BAD_DEPENDENCY = "depends_on of {path}: {name!r} is not in the repository."

EvalFiles = Mapping[str, Sequence[str]]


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


def read(
    tree: Tree,
    path: str,
    eval_files: Sequence[str],
    settings: Settings,
    exclude: Collection[str] = (),
) -> Version:
    suite = loading.load(tree, path, list(eval_files), settings)
    problems = [
        Problem(level="error", file=FILE_NAME, message=BAD_DEPENDENCY.format(path=path, name=name))
        for name, found in skills.dependencies(tree, path, settings).items()
        if found is None
    ]
    try:
        skill = skills.load(tree, path, settings, {*suite.files, *exclude})
    except InputError as error:
        skill, file = None, posixpath.normpath(f"{path}/{skills.MAIN_FILE}")
        problems.append(Problem(level="error", file=file, message=str(error)))
    suite = suite.model_copy(update={"problems": (*suite.problems, *problems)})
    return Version(path, skill, suite, has_evals=bool(eval_files))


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


def find(base: Tree, head: Tree, settings: Settings) -> list[Change]:
    changed = changed_paths(base, head)
    if not changed:
        return []
    base_evals = discovery.find_evals(base, skills.find(base), settings)
    head_evals = discovery.find_evals(head, skills.find(head), settings)
    before, after = set(skills.find(base)), set(skills.find(head))
    touched = (before ^ after) | _touched(base, head, changed, base_evals, head_evals, settings)
    touched |= _reaching_out(base, head, changed, (before & after) - touched, settings)

    old = {p: read(base, p, base_evals.get(p, ()), settings) for p in sorted(touched & before)}
    gone = {path: version for path, version in old.items() if path not in after}
    changes = []
    for path in sorted(touched & after):
        # What was an eval on base is never skill content, whatever the pull request calls it.
        hidden = old[path].suite.files if path in old else ()
        new = read(head, path, head_evals.get(path, ()), settings, hidden)
        changes.append(Change(old.get(path), new))
    changes = list(_with_renames(changes, gone))
    return [change for change in changes if _differs(change)]


def _differs(change: Change) -> bool:
    base, head = change.base, change.head
    return not base or not head or base.content != head.content or base.evals != head.evals


def _touched(
    base: Tree,
    head: Tree,
    changed: set[str],
    base_evals: EvalFiles,
    head_evals: EvalFiles,
    settings: Settings,
) -> set[str]:
    """Folders with a changed file, and skills whose evals may have changed."""
    folders = {folder for path in changed for folder in skills.ancestors(path)}
    names = {posixpath.basename(path) for path in changed}
    mentioning = base.containing(names, {file for files in base_evals.values() for file in files})
    return folders | {
        path
        for path in {*base_evals, *head_evals}
        if (files := base_evals.get(path, ())) != head_evals.get(path, ())
        or any(f in changed or f in mentioning or parent(f) in folders - {"."} for f in files)
    }


def _reaching_out(
    base: Tree, head: Tree, changed: set[str], others: set[str], settings: Settings
) -> set[str]:
    """Those of `others` that take in a changed file by a link, a symlink or `depends_on`."""
    files = [file for path in others for file in base.under(path)]
    ways_out = base.containing([skills.WAY_OUT], [f for f in files if f.endswith(".md")])
    ways_out |= {file for file in files if base.entries[file].mode == SYMLINK}
    suspects = {folder for file in ways_out for folder in skills.ancestors(file)} & others
    suspects |= {path for path in others if settings.overrides(path)}
    return {
        path
        for path in suspects
        if (listed := skills.listing(base, path, settings)) != skills.listing(head, path, settings)
        or not changed.isdisjoint(listed.values())
    }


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
