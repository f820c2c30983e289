"""The files that a session left, for checks to look in."""

import fnmatch
import posixpath
from collections.abc import Collection
from functools import cached_property

from skilleval_action.core.content import File
from skilleval_action.core.work import Changes, Shell
from skilleval_action.suites.types import Task

MAX_LINKS = 8


def given(task: Task) -> dict[str, File]:
    """Return the files that the task itself puts in the workspace."""
    history = task.git.history if task.git else ()
    committed = {path: file for commit in history for path, file in commit.files.items()}
    return committed | dict(task.fixtures)


def _fits(pattern: list[str], path: list[str]) -> bool:
    """Whether a glob names this path. `**` is any number of folders."""
    reached = {0}
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached), len(path) + 1))
        else:
            reached = {
                at + 1
                for at in reached
                if at < len(path) and (part == path[at] or fnmatch.fnmatchcase(path[at], part))
            }
        if not reached:
            return False
    return len(path) in reached


class SessionFiles:
    """A session's files, read from its record if possible, which spares the set-up."""

    def __init__(self, task: Task, changes: Changes, shell: Shell) -> None:
        self._task, self._changes, self._shell = task, changes, shell
        self._on_record = not (task.setup_commands or task.skill_fixtures or task.git)

    @cached_property
    def _recorded(self) -> dict[str, File | None]:
        changes = self._changes
        gone = set(changes.deleted)
        return {
            **{path: file for path, file in given(self._task).items() if path not in gone},
            **dict.fromkeys((*changes.links, *changes.folders)),
            **{path: file for path, file in changes.git_files.items() if file},
            **changes.written,
        }

    @cached_property
    def _paths(self) -> Collection[str]:
        return self._recorded if self._on_record else self._shell.paths()

    def matching(self, glob: str) -> list[str]:
        """List the matching files, links and folders. `.git` is searched only if it is named."""
        pattern = posixpath.normpath(glob).split("/")
        entries = set(self._paths)
        for path in self._paths:
            while (path := posixpath.dirname(path)) and path not in entries:
                entries.add(path)
        return sorted(
            path
            for path in entries
            if (".git" in pattern or "/.git/" not in f"/{path}/")
            and _fits(pattern, path.split("/"))
        )

    def read(self, path: str) -> File | None:
        """Read the file at `path`, following the links that the session made."""
        for _ in range(MAX_LINKS):
            if (target := self._changes.links.get(path)) is None:
                break
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        if path not in self._paths:
            return None
        return self._recorded.get(path) if self._on_record else self._shell.read(path)
