"""Keeps a climb's record on disk after every step, so that a kill loses nothing."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skilleval_action.core import atomic_files
from skilleval_action.core.errors import InputError
from skilleval_action.hillclimb.types import Climb

FILE_NAME = "journal.json"
RUNNING = "This climb is already running in another process. Wait for it, or stop it first."
UNREADABLE = "{path}: this climb's journal cannot be read. Pass --restart to begin a new climb."


def read(folder: Path) -> Climb | None:
    path = folder / FILE_NAME
    try:
        return Climb.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise InputError(UNREADABLE.format(path=path)) from None


class Journal:
    def __init__(self, folder: Path, climb: Climb) -> None:
        self._path, self.climb = folder / FILE_NAME, climb

    def note(self, **changes: Any) -> None:
        self.climb = self.climb.model_copy(update=changes)
        atomic_files.write(self._path, self.climb.model_dump_json())


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out of this climb. The lock ends with the process, even if killed."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(RUNNING) from None
        yield
