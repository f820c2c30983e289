"""A private temporary folder that goes away whatever was done in it, and however the run ends."""

import contextlib
import fcntl
import functools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from skilleval_action.sandbox import cleanup

LOCK = ".skilleval-lock"
"""Marks a folder as made here, and is locked while the folder is in use."""


@contextlib.contextmanager
def folder(prefix: str = "skilleval-") -> Iterator[Path]:
    _remove_abandoned(tempfile.gettempdir())
    made = Path(tempfile.mkdtemp(prefix=prefix)).resolve()
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(cleanup.if_killed(made))
            lock = stack.enter_context((made / f"{LOCK}.new").open("x"))
            fcntl.flock(lock, fcntl.LOCK_EX)
            Path(lock.name).rename(made / LOCK)  # so that no other run finds it unlocked
            yield made
        finally:
            cleanup.remove(made)


@functools.cache
def _remove_abandoned(parent: str) -> None:
    """Remove what a power cut, or the kill of a whole container, left of this user's runs."""
    for found in Path(parent).glob("skilleval*"):
        with contextlib.suppress(OSError):
            if not found.is_symlink() and found.stat().st_uid == os.getuid():
                with (found / LOCK).open("r+") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    cleanup.remove(found)
