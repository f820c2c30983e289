"""The free checks over a whole repository, for `validate`."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from skilleval_action.content import Frozen
from skilleval_action.errors import InputError
from skilleval_action.pipeline import preflight
from skilleval_action.settings import FILE_NAME, Settings
from skilleval_action.suites import discovery, loading, skills
from skilleval_action.suites.model import Problem
from skilleval_action.suites.tree import Tree, inside

NO_SUCH_PATH = "{path}: no such file, folder or skill."
IGNORED = "{path}: git ignores it, so it is no part of the repository."
NO_SKILL_THERE = "{path}: there is no SKILL.md in it or above it."
STRAY = (
    "it is unclear which skill it tests. Move it to the skill's evals/ folder, or name it under "
    f"[skills.NAME.suite] evals in {FILE_NAME}."
)


class SkillAudit(Frozen):
    path: str
    cases: int
    """Over all splits, those that cannot run included."""
    triggers: int
    not_run: int
    splits: Mapping[str, int]
    files: Mapping[str, int]
    """Each eval file's number of cases and triggers."""
    not_understood: tuple[str, ...]
    problems: tuple[Problem, ...]


class Audit(Frozen):
    skills: tuple[SkillAudit, ...]
    problems: tuple[Problem, ...]
    """Those that are no one skill's."""

    @property
    def every_problem(self) -> list[Problem]:
        return [*(p for skill in self.skills for p in skill.problems), *self.problems]


def _skill(
    tree: Tree, path: str, eval_files: Sequence[str], settings: Settings, environ: Mapping[str, str]
) -> SkillAudit:
    suite = loading.load(tree, path, eval_files, settings)
    cases = suite.counted
    return SkillAudit(
        path=path,
        cases=len(cases),
        triggers=len(suite.triggers),
        not_run=len(suite.skipped),
        splits=Counter(case.split for case in cases),
        files=Counter([case.file for case in cases] + [case.file for case in suite.triggers]),
        not_understood=suite.not_understood,
        problems=tuple(preflight.problems(tree, path, suite, settings, environ)),
    )


def _in_repository(tree: Tree, root: Path, argument: str) -> str:
    given = Path(argument)
    if not given.exists():
        try:
            return skills.locate(tree, root, argument)
        except InputError:
            raise InputError(NO_SUCH_PATH.format(path=argument)) from None
    path = tree.resolve(os.path.relpath(given.resolve(), root.resolve()))
    if path is None:
        raise InputError((IGNORED if given.is_file() else NO_SKILL_THERE).format(path=argument))
    return path


def _concerned(
    tree: Tree, paths: Collection[str], evals: Mapping[str, list[str]], settings: Settings
) -> Iterator[str]:
    """The skills that each path is, holds or is a file of."""
    elsewhere = set()
    for path in paths:
        found = [
            skill
            for skill, files in evals.items()
            if inside(skill, path) or any(inside(file, path) for file in files)
        ]
        found = found or [folder for folder in skills.ancestors(path) if folder in evals][:1]
        yield from found
        if not found:
            elsewhere.add(path)
    if FILE_NAME in paths:
        yield from evals
    elif elsewhere:
        for skill, files in evals.items():
            used = loading.load(tree, skill, files, settings).files
            if any(inside(file, path) for file in used for path in elsewhere):
                yield skill


def run(
    root: Path, tree: Tree, arguments: Sequence[str], settings: Settings, environ: Mapping[str, str]
) -> Audit:
    paths = {_in_repository(tree, root, argument): argument for argument in arguments} or {".": "."}
    evals, strays = discovery.survey(tree, skills.find(tree), settings)
    chosen = sorted(set(_concerned(tree, paths, evals, settings)))
    strays = [file for file in strays if any(inside(file, path) for path in paths)]
    # Files come from pre-commit, which passes any that changed. A folder was typed.
    if not chosen and (folders := [paths[path] for path in paths if path not in tree.entries]):
        raise InputError(NO_SKILL_THERE.format(path=folders[0]))
    return Audit(
        skills=tuple(_skill(tree, path, evals[path], settings, environ) for path in chosen),
        problems=tuple(Problem(level="warning", file=file, message=STRAY) for file in strays),
    )
