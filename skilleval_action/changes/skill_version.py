"""Loads a skill together with its suite, and keeps the suite's files out of the skill."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from skilleval_action.changes import other_parts, visible
from skilleval_action.core.errors import InputError
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import FILE_NAME, Settings
from skilleval_action.core.tree import Tree, inside, parent
from skilleval_action.skills import catalog, contents
from skilleval_action.suites import skill_suites

if TYPE_CHECKING:
    from skilleval_action.skills.catalog import Skill
    from skilleval_action.suites.types import Suite

BAD_DEPENDENCY = "depends_on of {path}: {name!r} is not in the repository."


@dataclass(frozen=True)
class SkillVersion:
    """A skill and its suite in one tree."""

    path: str
    skill: Skill | None
    """None when it cannot be read: then the suite's problems say why."""
    suite: Suite
    has_evals: bool
    broken_by_edit: tuple[Problem, ...] = ()
    """Errors that its earlier version does not have. They are among the suite's problems too."""

    @property
    def name(self) -> str:
        return self.skill.name if self.skill else posixpath.basename(self.path)

    @property
    def content(self) -> object:
        """What an agent gets of the skill, for comparing and hashing."""
        if not (skill := self.skill):
            return None
        seen = visible.for_comparing(visible.copy_of(skill))
        plugin = filter(None, [skill.plugin])
        return skill.name, seen.files, *skill.absent_submodules.items(), *plugin

    @property
    def evals(self) -> object:
        cases = (*self.suite.cases, *self.suite.triggers)
        errors = [problem.message for problem in self.suite.errors]
        return sorted((case.task.key, case.rubric.key, case.split) for case in cases), errors


def load(
    tree: Tree,
    path: str,
    settings: Settings,
    eval_files: Sequence[str] | None = None,
    exclude: Collection[str] = (),
) -> SkillVersion:
    """Load the skill at `path` and its suite. `exclude` names more files to keep out of it."""
    if eval_files is None:
        eval_files = skill_suites.eval_files(tree, settings).get(path, [])
    suite = skill_suites.load(tree, path, settings, eval_files)
    problems = [
        Problem(level="error", file=FILE_NAME, message=BAD_DEPENDENCY.format(path=path, name=name))
        for name, found in contents.dependencies(tree, path, settings).items()
        if found is None
    ]
    if not eval_files:
        problems += skill_suites.unread_evals(tree, path, settings)
    try:
        hidden = {*suite.files, *exclude, *_other_suites_files(tree, path, settings)}
        fixtures = _fixtures(tree, path, suite, {*suite.files, *exclude}.difference(eval_files))
        skill = catalog.load(tree, path, settings, hidden, fixtures)
        if skill.plugin:
            read = functools.partial(other_parts.read, tree, skill, settings, hidden)
            skill = replace(skill, other_parts=functools.cache(read))
    except InputError as error:
        skill = None
        problems.append(Problem(level="error", file=catalog.main_file(path), message=str(error)))
    suite = suite.model_copy(update={"problems": (*suite.problems, *problems)})
    return SkillVersion(path, skill, suite, has_evals=bool(eval_files))


def _fixtures(tree: Tree, path: str, suite: Suite, files: Collection[str]) -> set[str]:
    """Select the `files` that a case hands to the agent, which the skill may use too."""
    given = {split: set[bytes]() for split in ("dev", "holdout")}
    for case in (*suite.cases, *suite.triggers):
        given.setdefault(case.split, set()).update(f.data for f in case.task.fixtures.values())
    unseen = given["holdout"] - given["dev"]
    shown = set().union(*given.values())
    return {
        file
        for file in files
        if shown and tree.is_file(file) and (data := tree.file(file).data) in shown
        if data not in unseen or not (inside(file, path) or catalog.SAMPLE_FOLDER.search(file))
    }


def _other_suites_files(tree: Tree, path: str, settings: Settings) -> Iterator[str]:
    """List the suite files of the skills that this one reaches, as a parent or by a link."""
    listed = set(contents.find(tree, path, settings).files.values())
    nested = any(posixpath.basename(f) == catalog.MAIN_FILE and parent(f) != path for f in listed)
    if path == "." or nested or not all(inside(file, path) for file in listed):
        yield from other_parts.suite_files(tree, listed, settings, but=path)
