"""Reads and writes a folder that untrusted code may have changed.

Nothing here follows a symlink or opens anything but a regular file.
"""

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from skilleval_action.core.content import File, Files
from skilleval_action.core.outcome import Reason
from skilleval_action.core.work import CannotGrade

MAX_ENTRIES = 200_000
MAX_PATH = 800
MAX_CHANGED_FILES = 20_000
MAX_CHANGED_BYTES = 100_000_000
EPOCH = 1_735_732_800
"""The date of the files and commits that a workspace starts with, so that all are alike."""

TOO_LARGE = "The workspace is past the limit of {limit:,} {unit}."
OUTSIDE = "{path!r} is not a path inside the workspace."


class SetupFailed(CannotGrade):
    def __init__(self, detail: str, reason: Reason = Reason.SETUP_FAILED) -> None:
        super().__init__(detail, reason)


class TooLarge(CannotGrade):
    def __init__(self, limit: int, unit: str) -> None:
        super().__init__(TOO_LARGE.format(limit=limit, unit=unit), Reason.WORKSPACE_LIMIT)


def scan(root: Path) -> dict[str, os.stat_result]:
    """List every file, link and empty folder. Pipes and sockets are left out."""
    found: dict[str, os.stat_result] = {}
    pending, seen = [("", root.lstat())], itertools.count(1)
    while pending:
        name, status = pending.pop()
        kind = stat.S_IFMT(status.st_mode)
        if kind == stat.S_IFDIR and (entries := list(_entries(root, name, status, seen))):
            pending += entries
        elif name and kind in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
            found[name] = status
    return found


def _entries(
    root: Path, name: str, status: os.stat_result, seen: Iterator[int]
) -> Iterator[tuple[str, os.stat_result]]:
    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        (root / name).chmod(status.st_mode | stat.S_IRWXU)
    with os.scandir(root / name) as entries:
        for entry in entries:
            if next(seen) > MAX_ENTRIES:
                raise TooLarge(MAX_ENTRIES, "files and folders")
            path = f"{name}/{entry.name}" if name else entry.name
            if len(os.fsencode(path)) > MAX_PATH:
                raise TooLarge(MAX_PATH, "bytes in a path")
            yield path, entry.stat(follow_symlinks=False)


def read(root: Path, name: str) -> File | None:
    """Read the regular file at `name`. Return None if there is none, or a link leads there."""
    path = root / name
    if os.path.realpath(path) != str(root.resolve() / name) or not path.is_file():
        return None
    status = path.lstat()
    if status.st_size > MAX_CHANGED_BYTES:
        raise TooLarge(MAX_CHANGED_BYTES, "bytes in a file")
    if not status.st_mode & stat.S_IRUSR:
        path.chmod(status.st_mode | stat.S_IRUSR)
    return File(data=path.read_bytes(), executable=bool(status.st_mode & stat.S_IXUSR))


def parts(name: str) -> list[str]:
    found = [part for part in name.split("/") if part not in ("", ".")]
    if not found or name.startswith("/") or ".." in found or "\0" in name:
        raise SetupFailed(OUTSIDE.format(path=name))
    return found


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _remove(path: Path) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def vacate(root: Path, name: str) -> Path:
    """Clear the way to `name`: real folders above it, and nothing at it."""
    *folders, last = parts(name)
    for folder in folders:
        root = root / folder
        if not _is_folder(root):
            _remove(root)
            root.mkdir()
    _remove(root / last)
    return root / last


def delete(root: Path, name: str) -> None:
    """Remove a path, with the folders that it leaves empty."""
    folder = vacate(root, name).parent
    with contextlib.suppress(OSError):
        while folder != root:
            folder.rmdir()
            folder = folder.parent


def write(root: Path, files: Files, modified: int | None = None) -> None:
    for name, file in files.items():
        path = vacate(root, name)
        path.write_bytes(file.data)
        if file.executable:
            path.chmod(0o755)
        if modified:
            os.utime(path, (modified, modified))
