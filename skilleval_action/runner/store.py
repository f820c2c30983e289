"""Finished sessions and grades on disk, one small file each, keyed by content."""

import contextlib
import hashlib
import json
import os
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Generic, NamedTuple, TypeVar
from urllib.parse import quote, unquote

from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError

from skilleval_action.core import atomic_files
from skilleval_action.core.content import Frozen, digest
from skilleval_action.core.work import Work
from skilleval_action.grading.types import Grade
from skilleval_action.runner.large_sessions import Abridged

FORMAT = "v1"
MAX_BYTES = 500_000_000
WHOLE = "whole"
"""The folder of large sessions. Only new checks need these, so they are the first to go."""
CLOCK_SLACK_SECONDS = 2
"""File systems round their times."""

Record = TypeVar("Record", bound=BaseModel)
Value = TypeVar("Value")


@dataclass(frozen=True)
class Entry(Generic[Value]):
    """A type of small value that is kept between runs. Its user declares it as a constant."""

    prefix: str
    """Goes before each key. Changing it loses what users have stored."""
    value_type: type[Value]

    @cached_property
    def adapter(self) -> TypeAdapter[Value]:
        return TypeAdapter(self.value_type)

    def file_name(self, key: str) -> str:
        return f"marks/{digest(f'{self.prefix} {key}')}.json"


class StoredSession(Frozen):
    repeat: str
    created: float
    attempts: tuple[Annotated[Abridged | Work, Field(union_mode="left_to_right")], ...]
    """In the order tried, so only the last can be valid."""
    settled: bool = False
    """A verdict rests on it, so it is not tried again even if it has no answer."""


class _StoredValue(Frozen):
    value: JsonValue


class _File(NamedTuple):
    used: float
    size: int
    path: Path


class Store:
    """A store that processes can share. A damaged file is a miss. With no folder it is empty."""

    def __init__(self, folder: Path | None, max_bytes: int = MAX_BYTES) -> None:
        self._root = folder and folder / FORMAT
        self._max_bytes = max_bytes
        self._grown = False
        self._opened = time.time()
        self._one_large = threading.Lock()
        """Encoding or decoding a session takes several times its size in memory."""

    def session(self, group: str, repeat: str) -> StoredSession | None:
        return self._read(_session_name(group, repeat), StoredSession)

    def repeats(self, group: str) -> list[str]:
        found = (self._root / "sessions" / group).glob("*.json") if self._root else ()
        return sorted(unquote(path.stem) for path in found)

    def sessions(self, group: str) -> list[StoredSession]:
        """Return the group's sessions, newest first."""
        found = filter(None, (self.session(group, repeat) for repeat in self.repeats(group)))
        return sorted(found, key=lambda session: -session.created)

    def put_session(
        self, group: str, repeat: str, attempts: tuple[Work, ...], *, settled: bool = False
    ) -> None:
        session = StoredSession(
            repeat=repeat, created=time.time(), attempts=attempts, settled=settled
        )
        self._write(_session_name(group, repeat), session)

    def forget_session(self, group: str, repeat: str) -> None:
        if self._root:
            (self._root / _session_name(group, repeat)).unlink(missing_ok=True)

    def has_whole(self, key: str) -> bool:
        return bool(self._root and (self._root / _whole_name(key)).is_file())

    def whole(self, key: str) -> Work | None:
        with self._one_large:
            work = self._read(_whole_name(key), Work)
        if work is None and self._root:
            with contextlib.suppress(OSError):  # or `has_whole` would go on offering a damaged one
                (self._root / _whole_name(key)).unlink()
        return work

    def put_whole(self, key: str, work: Work) -> None:
        with self._one_large:
            self._write(_whole_name(key), work)
            _drop_oldest(self._files(WHOLE), self._max_bytes)

    def grade(self, key: str) -> Grade | None:
        return self._read(f"grades/{key}.json", Grade)

    def put_grade(self, key: str, grade: Grade) -> None:
        self._write(f"grades/{key}.json", grade)

    def get(self, entry: Entry[Value], key: str) -> Value | None:
        """Return the stored value, or None if it is absent, damaged or of another type."""
        found = self._read(entry.file_name(key), _StoredValue)
        try:
            return entry.adapter.validate_python(found.value) if found else None
        except ValidationError:
            return None

    def put(
        self, entry: Entry[Value], key: str, value: Value | None, exclude: set[str] | None = None
    ) -> None:
        """Store a value without the fields in `exclude`. None clears the key."""
        if value is not None:
            value = entry.adapter.dump_python(value, mode="json", exclude=exclude)
        self._write(entry.file_name(key), _StoredValue.model_validate({"value": value}))

    def prune(self) -> None:
        """Drop the entries longest unused until the rest fit, but none that a re-run needs."""
        if not self._grown:
            return
        large = set(self._files(WHOLE))
        small = set(self._files()) - large
        room = max(self._max_bytes // 2, self._max_bytes - sum(file.size for file in small))
        room = self._max_bytes - _drop_oldest(large, room)
        in_use = {file for file in small if file.used >= self._opened - CLOCK_SLACK_SECONDS}
        _drop_oldest(small - in_use, room - sum(file.size for file in in_use))

    def _files(self, under: str = "") -> Iterator[_File]:
        for folder, _, names in os.walk(self._root / under) if self._root else ():
            for name in names:
                path = Path(folder, name)
                with contextlib.suppress(OSError):  # another process may be pruning too
                    status = path.stat()
                    yield _File(status.st_mtime, status.st_size, path)

    def _read(self, name: str, kind: type[Record]) -> Record | None:
        if self._root is None:
            return None
        path = self._root / name
        try:
            with path.open("rb") as file:
                checksum, payload = file.readline().removesuffix(b"\n"), file.read()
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
        payload = TypeAdapter(type(record)).dump_json(record)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not self._grown:  # a store inside a repository must not become part of a skill
            (self._root / ".gitignore").write_text("*\n")
        atomic_files.write(path, (_checksum(name, payload), b"\n", payload))
        self._grown = True


def _drop_oldest(entries: Iterable[_File], room: int) -> int:
    """Delete the oldest files until the rest fit in `room` bytes. Return the size of those."""
    kept = 0
    for entry in sorted(entries, reverse=True):
        room -= entry.size
        if room >= 0:
            kept += entry.size
            continue
        with contextlib.suppress(OSError):
            entry.path.unlink()
            if entry.path.parent.name != WHOLE:
                entry.path.parent.rmdir()
    return kept


def _whole_name(key: str) -> str:
    return f"{WHOLE}/{quote(key, safe='')}.json"


def _session_name(group: str, repeat: str) -> str:
    return f"sessions/{group}/{quote(repeat, safe='')}.json"


def _checksum(name: str, payload: bytes) -> bytes:
    # The name is in it, so that an entry copied to another key is a miss.
    checksum = hashlib.sha256(name.encode())
    checksum.update(payload)
    return json.dumps(checksum.hexdigest()).encode()
