"""One skill in the working tree, with its suite as it is or as it would be."""

import fcntl
import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from skilleval_action.core import atomic_files, git
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import REGULAR, Tree, TreeEntry
from skilleval_action.pipeline import trust
from skilleval_action.skills import catalog
from skilleval_action.suites import discovery, skill_suites
from skilleval_action.suites.types import Suite

BROKEN = (
    "{where}: {message} Nothing was written: mend the suite first. "
    "`skilleval validate {path}` lists all of its problems."
)
IGNORED = (
    "git ignores {path}, so no check would read it, and nothing was written. "
    "Remove or narrow this rule: {rule}"
)
LEADS_OUT = "{path} leads out of the repository, so nothing was written."


class _Edited(Tree):
    def __init__(self, tree: Tree, texts: dict[str, str]) -> None:
        self._tree = tree
        self._data = {path: text.encode() for path, text in texts.items()}
        self.entries = {**tree.entries, **dict.fromkeys(texts, TreeEntry(REGULAR, ""))}

    def blob(self, path: str) -> bytes:
        return self._data[path] if path in self._data else self._tree.blob(path)


@dataclass(frozen=True)
class WorkingCopy:
    root: Path
    tree: Tree
    path: str
    settings: Settings
    environ: Mapping[str, str]

    @property
    def name(self) -> str:
        return catalog.name_of(self.tree, self.path)

    @cached_property
    def eval_files(self) -> list[str]:
        return discovery.find_evals(self.tree, [self.path], self.settings)[self.path]

    @cached_property
    def suite(self) -> Suite:
        """Load the suite, with the cases that settings exclude: they too have ids and splits."""
        own = self.settings.for_skill(self.path)
        everything = own.suite.model_copy(update={"exclude_ids": (), "exclude_tags": ()})
        settings = own.model_copy(update={"suite": everything, "skills": {}})
        return skill_suites.load(self.tree, self.path, settings, self.eval_files)

    def require_readable(self) -> None:
        for problem in self.suite.errors:
            where = f"{problem.file}:{problem.line}" if problem.line else problem.file
            raise InputError(BROKEN.format(where=where, message=problem.message, path=self.path))

    def in_skill(self, name: str) -> str:
        return posixpath.normpath(f"{self.path}/{name}")

    def real(self, path: str) -> str:
        """Return where a write to `path` would land, once symlinks are followed."""
        root = self.root.resolve()
        target = (root / path).resolve()
        if not target.is_relative_to(root):
            raise InputError(LEADS_OUT.format(path=path))
        return target.relative_to(root).as_posix()

    def read(self, path: str) -> str | None:
        """Read from the disk, which unlike the tree has ignored files and their line endings."""
        file = self.root / self.real(path)
        try:
            return file.read_bytes().decode() if file.exists() else None
        except UnicodeDecodeError:
            raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None

    def require_not_ignored(self, path: str) -> None:
        _require_not_ignored(self.root, self.real(path))

    @contextmanager
    def locked(self) -> Iterator["WorkingCopy"]:
        """Lock the skill's folder and reload it: an agent may run several commands at once."""
        folder = os.open(self.root / self.path, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield replace(self, tree=git.open_folder(self.root)[1])
        finally:
            os.close(folder)

    def edited(self, texts: dict[str, str]) -> "WorkingCopy":
        real = {self.real(path): text for path, text in texts.items()}
        return replace(self, tree=_Edited(self.tree, real))

    def write(self, path: str, text: str) -> None:
        """Replace the file atomically, keeping its mode."""
        file = self.root / self.real(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        mode = file.stat().st_mode if file.exists() else None
        atomic_files.write(file, text.encode())
        if mode is not None:
            file.chmod(mode)


def at_root(folder: Path, environ: Mapping[str, str]) -> WorkingCopy:
    """Open the working tree with no skill chosen. Replace `path` to choose one."""
    root, tree = git.open_folder(folder)
    return WorkingCopy(root, tree, ".", trust.read_settings(tree), environ)


def find(folder: Path, skill: str, environ: Mapping[str, str]) -> WorkingCopy:
    root, tree = git.open_folder(folder)
    try:
        path = catalog.locate(tree, root, skill)
    except InputError:
        for file in _ignored_skill_files(root, folder, skill):
            _require_not_ignored(root, file)
        raise
    return WorkingCopy(root, tree, path, trust.read_settings(tree), environ)


def _ignored_skill_files(root: Path, folder: Path, skill: str) -> list[str]:
    """The ignored SKILL.md files that the argument could mean, as a path or a folder's name."""
    named = (folder / skill.removesuffix(catalog.MAIN_FILE)).resolve()
    try:
        listed = git.Repository(root).records(
            "ls-files", "--others", "--ignored", "--exclude-standard", "-z"
        )
    except git.GitError:
        return []
    return [
        path
        for path in listed
        if posixpath.basename(path) == catalog.MAIN_FILE
        and (f"/{path}".endswith(f"/{skill}/{catalog.MAIN_FILE}") or (root / path).parent == named)
    ]


def _require_not_ignored(root: Path, path: str) -> None:
    try:
        repository = git.Repository(root)
        repository.git("check-ignore", "--", path)  # with --verbose, a `!` rule matches too
        rule = repository.git("check-ignore", "--verbose", "--", path).partition("\t")[0]
    except git.GitError:
        return
    raise InputError(IGNORED.format(path=path, rule=rule))
