"""The skills that differ between two trees, each with its suite before and after."""

import difflib
import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from skilleval_action.errors import InputError
from skilleval_action.settings import FILE_NAME, Settings
from skilleval_action.suites import skills, touched
from skilleval_action.suites.model import Problem, Suite
from skilleval_action.suites.skills import Skill
from skilleval_action.suites.tree import Tree

RENAME_SIMILARITY = 0.5
MAX_DIFF_BYTES = 200_000
BAD_DEPENDENCY = "depends_on of {path}: {name!r} is not in the repository."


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
    from skilleval_action.suites import loading  # it loads every format's reader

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


def find(base: Tree, head: Tree, settings: Settings) -> list[Change]:
    suspects = touched.find(base, head, settings)
    if not suspects.skills and not suspects.eval_files:
        return []
    from skilleval_action.suites import discovery  # it loads every format's reader

    before, after = set(skills.find(base)), set(skills.find(head))
    base_evals = discovery.find_evals(base, before, settings)
    head_evals = discovery.find_evals(head, after, settings)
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
    return [change for change in _with_renames(changes, gone) if _differs(change)]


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
