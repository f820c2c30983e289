"""Reading and writing a folder that untrusted code has had its hands on.

Nothing here follows a symlink or opens anything but a regular file.
"""

import contextlib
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
    """Every file, link and empty folder. Pipes and sockets are passed over."""
    found: dict[str, os.stat_result] = {}
    pending, seen = [("", root.lstat())], 0
    while pending:
        name, status = pending.pop()
        if stat.S_ISDIR(status.st_mode):
            waiting = len(pending)
            for entry in _entries(root / name, status):
                if (seen := seen + 1) > MAX_ENTRIES:
                    raise TooLarge(MAX_ENTRIES, "files and folders")
                path = f"{name}/{entry.name}" if name else entry.name
                if len(os.fsencode(path)) > MAX_PATH:
                    raise TooLarge(MAX_PATH, "bytes in a path")
                pending.append((path, entry.stat(follow_symlinks=False)))
            if name and len(pending) == waiting:
                found[name] = status
        elif name and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            found[name] = status
    return found


def _entries(folder: Path, status: os.stat_result) -> Iterator[os.DirEntry[str]]:
    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        folder.chmod(status.st_mode | stat.S_IRWXU)
    with os.scandir(folder) as entries:
        yield from entries


def read(root: Path, name: str) -> File | None:
    """The regular file that is at `name`, unless a link leads there."""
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
    """Remove it, with the folders that it leaves empty."""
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
