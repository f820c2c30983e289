"""The free checks over a whole repository, for `validate`."""

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skilleval_action.core import documents, git
from skilleval_action.core.content import Frozen
from skilleval_action.core.errors import InputError
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import FILE_NAME, Settings
from skilleval_action.core.tree import Tree, ancestors, inside
from skilleval_action.pipeline import free_checks, plugin_checks
from skilleval_action.skills import catalog
from skilleval_action.suites import discovery, eval_paths, loader

MAX_WORKERS = 4
SKILLS_FOR_A_WORKER = 100

NO_SUCH_PATH = "{path}: no such file, folder or skill."
IGNORED = "{path}: git ignores it, so it is no part of the repository."
IGNORED_EVALS = "git ignores it, so none of its cases is run. Take it out of .gitignore."
NO_SKILL_THERE = "{path}: there is no SKILL.md in it or above it."


class SkillValidation(Frozen):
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


class Validation(Frozen):
    skills: tuple[SkillValidation, ...]
    problems: tuple[Problem, ...]
    """The problems that belong to no one skill."""

    @property
    def every_problem(self) -> list[Problem]:
        return [*(p for skill in self.skills for p in skill.problems), *self.problems]


class _OnDisk(git.FolderTree):
    """A tree that reads files from the disk, which is faster than through git."""

    def __init__(self, root: Path, tree: Tree) -> None:
        super().__init__(root, tree.entries)
        self.submodules = tree.submodules

    def open_submodule(self, path: str) -> Tree | None:
        inner = git.Repository(self.root).submodule(path)
        return _OnDisk(inner.root, inner.working_tree()) if inner else None

    def blob(self, path: str) -> bytes:
        try:
            return super().blob(path)
        except InputError:  # A sparse checkout leaves files out.
            return _through_git(self, os.getpid()).blob(path)


@functools.lru_cache(maxsize=1)
def _through_git(tree: _OnDisk, _process: int) -> Tree:
    """Open the tree through git, once in each process: they cannot share a pipe."""
    return git.open_folder(tree.root)[1]


@dataclass(frozen=True)
class _Validator:
    tree: _OnDisk
    evals: Mapping[str, Sequence[str]]
    settings: Settings
    environ: Mapping[str, str]

    def skill(self, path: str) -> SkillValidation:
        suite = loader.load(self.tree, path, self.evals[path], self.settings)
        cases = suite.counted
        return SkillValidation(
            path=path,
            cases=len(cases),
            triggers=len(suite.triggers),
            not_run=len(suite.skipped),
            splits=Counter(case.split for case in cases),
            files=Counter([case.file for case in cases] + [case.file for case in suite.triggers]),
            not_understood=suite.not_understood,
            problems=(
                *free_checks.problems(self.tree, path, suite, self.settings, self.environ),
                *(() if suite.files else self._ignored_evals(path)),
            ),
        )

    def _ignored_evals(self, skill: str) -> list[Problem]:
        """Warn of a suite that is on the disk, and not in the repository."""
        root = self.tree.root
        files = (file.relative_to(root).as_posix() for file in (root / skill).glob("evals/*"))
        return [
            Problem(level="warning", file=file, message=IGNORED_EVALS)
            for file in sorted(files)
            if file not in self.tree.entries and file.endswith(documents.SUFFIXES)
            if eval_paths.is_named_as_evals(file)
        ]

    def skills(self, paths: Sequence[str]) -> tuple[SkillValidation, ...]:
        workers = min(os.cpu_count() or 1, MAX_WORKERS, len(paths) // SKILLS_FOR_A_WORKER)
        if workers < 2:
            return tuple(map(self.skill, paths))
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        # The first builds the models' validators, which the forks then inherit.
        first = self.skill(paths[0])
        fork = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(workers, fork, _inherited.append, (self,)) as pool:
            return (first, *pool.map(_in_worker, paths[1:], chunksize=20))


_inherited: list[_Validator] = []


def _in_worker(path: str) -> SkillValidation:
    return _inherited[0].skill(path)


def _in_repository(tree: Tree, root: Path, argument: str) -> str:
    given = Path(argument)
    if not given.exists():
        try:
            return catalog.locate(tree, root, argument)
        except InputError:
            raise InputError(NO_SUCH_PATH.format(path=argument)) from None
    path = tree.resolve(os.path.relpath(given.resolve(), root.resolve()))
    if path is None:
        raise InputError((IGNORED if given.is_file() else NO_SKILL_THERE).format(path=argument))
    return path


def _skills_for(
    tree: Tree, paths: Collection[str], evals: Mapping[str, list[str]], settings: Settings
) -> Iterator[str]:
    """The skills that each path is, holds or is a file of."""
    held: dict[str, set[str]] = defaultdict(set)
    for skill, files in evals.items():
        for start in (skill, *files):
            for place in (start, *ancestors(start)):
                held[place].add(skill)
    elsewhere = set()
    for path in paths:
        found = held.get(path) or [folder for folder in ancestors(path) if folder in evals][:1]
        yield from found
        if not found:
            elsewhere.add(path)
    if FILE_NAME in paths:
        yield from evals
    elif elsewhere:
        for skill, files in evals.items():
            used = loader.load(tree, skill, files, settings).files
            if any(inside(file, path) for file in used for path in elsewhere):
                yield skill


def run(
    root: Path, tree: Tree, arguments: Sequence[str], settings: Settings, environ: Mapping[str, str]
) -> Validation:
    tree = _OnDisk(root, tree)
    paths = {_in_repository(tree, root, argument): argument for argument in arguments} or {".": "."}
    evals, strays = discovery.survey(tree, catalog.find(tree), settings)
    unmatched = [
        Problem(level="warning", file=FILE_NAME, message=message)
        for message in catalog.unmatched_overrides(evals, settings)
    ]
    chosen = sorted(set(_skills_for(tree, paths, evals, settings)))
    # A hook may pass any file that changed. A folder was typed.
    folders = [paths[path] for path in paths if path not in tree.entries]
    if folders and not (chosen or plugin_checks.folders(tree, paths)):
        raise InputError(NO_SKILL_THERE.format(path=folders[0]))
    return Validation(
        skills=_Validator(tree, evals, settings, environ).skills(chosen),
        problems=(
            *(p for p in (*strays, *unmatched) if any(inside(p.file, path) for path in paths)),
            *plugin_checks.problems(tree, paths),
            *plugin_checks.missing_programs(tree, paths, settings.grants),
        ),
    )
