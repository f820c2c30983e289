"""Finished sessions and grades on disk, one small file each, keyed by content."""

import contextlib
import hashlib
import json
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

from pydantic import BaseModel, JsonValue

from skilleval_action.content import Frozen, digest
from skilleval_action.grading.model import Grade, Work

FORMAT = "v1"
MAX_BYTES = 500_000_000

Record = TypeVar("Record", bound=BaseModel)


class Session(Frozen):
    repeat: str
    created: float
    attempts: tuple[Work, ...]
    """Invalid ones first."""
    settled: bool = False
    """A verdict rests on it, so it is not tried again even if it has no answer."""


class _Mark(Frozen):
    value: JsonValue


class Store:
    """Safe for several processes at once. A damaged entry is a miss. No folder, no storing."""

    def __init__(self, folder: Path | None, max_bytes: int = MAX_BYTES) -> None:
        self._root = folder and folder / FORMAT
        self._max_bytes = max_bytes
        self._grown = False

    def session(self, group: str, repeat: str) -> Session | None:
        return self._read(_session_name(group, repeat), Session)

    def repeats(self, group: str) -> list[str]:
        if self._root is None:
            return []
        found = (self._root / "sessions" / group).glob("*.json")
        return sorted(unquote(path.stem) for path in found)

    def sessions(self, group: str) -> list[Session]:
        """Newest first."""
        found = filter(None, (self.session(group, repeat) for repeat in self.repeats(group)))
        return sorted(found, key=lambda session: -session.created)

    def put_session(
        self, group: str, repeat: str, attempts: tuple[Work, ...], *, settled: bool = False
    ) -> None:
        session = Session(repeat=repeat, created=time.time(), attempts=attempts, settled=settled)
        self._write(_session_name(group, repeat), session)

    def forget_session(self, group: str, repeat: str) -> None:
        if self._root:
            (self._root / _session_name(group, repeat)).unlink(missing_ok=True)

    def grade(self, key: str) -> Grade | None:
        return self._read(f"grades/{key}.json", Grade)

    def put_grade(self, key: str, grade: Grade) -> None:
        self._write(f"grades/{key}.json", grade)

    def mark(self, key: str) -> JsonValue:
        """A small note from an earlier run, or None."""
        found = self._read(f"marks/{digest(key)}.json", _Mark)
        return found.value if found else None

    def set_mark(self, key: str, value: JsonValue) -> None:
        self._write(f"marks/{digest(key)}.json", _Mark(value=value))

    def prune(self) -> None:
        """Drop the entries longest unused until the rest fit."""
        if not self._grown:
            return
        room = self._max_bytes
        for _, size, path in sorted(self._files(), reverse=True):
            room -= size
            if room < 0:
                with contextlib.suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()

    def _files(self) -> Iterator[tuple[float, int, Path]]:
        for folder, _, names in os.walk(self._root) if self._root else ():
            for name in names:
                path = Path(folder, name)
                with contextlib.suppress(OSError):  # another process may be pruning too
                    status = path.stat()
                    yield status.st_mtime, status.st_size, path

    def _read(self, name: str, kind: type[Record]) -> Record | None:
        if self._root is None:
            return None
        path = self._root / name
        try:
            checksum, _, payload = path.read_bytes().partition(b"\n")
            if checksum != _checksum(name, payload):
                return None
            record = kind.model_validate_json(payload)
        except (OSError, ValueError):
            return None
        with contextlib.suppress(OSError):  # a read-only store still serves
            os.utime(path)
        return record

    def _write(self, name: str, record: BaseModel) -> None:
        if self._root is None:
            return
        path = self._root / name
        payload = record.model_dump_json().encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        if not self._grown:  # a store inside a repository must not become part of a skill
            (self._root / ".gitignore").write_text("*\n")
        partial = path.with_name(f"{uuid.uuid4().hex}.part")
        try:
            partial.write_bytes(_checksum(name, payload) + b"\n" + payload)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        self._grown = True


def _session_name(group: str, repeat: str) -> str:
    return f"sessions/{group}/{quote(repeat, safe='')}.json"


def _checksum(name: str, payload: bytes) -> bytes:
    # The name is in it, so that an entry copied to another key is a miss.
    return json.dumps(hashlib.sha256(name.encode() + payload).hexdigest()).encode()
