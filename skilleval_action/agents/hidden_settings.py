"""Keeps settings files in the workspace from an agent that cannot be told to ignore them."""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

FOLDER = "hidden-settings"


class HiddenSettings:
    """Entries at the top of a workspace that are away while the agent reads its settings."""

    def __init__(self, workspace: Path, names: Sequence[str]) -> None:
        self._workspace, self._names = workspace, names
        self._aside = workspace.parent / FOLDER
        self._moved: list[str] = []
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def moved_aside(self) -> Iterator[None]:
        """Move them out of the workspace, until `put_back` or the end of the context."""
        try:
            for name in self._names:
                if os.path.lexists(self._workspace / name):
                    self._aside.mkdir(exist_ok=True)
                    (self._workspace / name).rename(self._aside / name)
                    self._moved.append(name)
            yield
        finally:
            self.put_back()

    def put_back(self) -> None:
        """Return them to the workspace, unless they are there. Thread-safe."""
        with self._lock:
            while self._moved:
                name = self._moved.pop()
                with contextlib.suppress(OSError):  # an MCP server has made one of that name
                    (self._aside / name).rename(self._workspace / name)
