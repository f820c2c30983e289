"""Shortens a large session to what reports show, so that a run can keep thousands in memory."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel

from skilleval_action.checks.binary_files import is_binary
from skilleval_action.core import excerpts
from skilleval_action.core.content import File, digest
from skilleval_action.core.work import Changes, Work, is_by_product

MAX_WHOLE_SIZE = 400_000
MAX_TEXT = 30_000
ROOM_FOR_STEPS = 200_000
MAX_FILES = 60
MAX_FILE_BYTES = 20_000
ROOM_FOR_FILES = 150_000
ROOM_FOR_BINARY_FILES = 400_000

Record = TypeVar("Record", bound=BaseModel)


class Abridged(Work):
    """Stands for a large session everywhere but in grading, which needs the whole."""

    whole: str
    """The key under which the store has the whole session, for as long as it has room."""
    answer_length: int
    file_sizes: Mapping[str, int]


def size(value: object) -> int:
    """Count the characters and bytes in a record."""
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, BaseModel):
        return sum(size(field) for _, field in value)
    if isinstance(value, Mapping):
        return sum(map(size, value.items()))
    return sum(map(size, value)) if isinstance(value, tuple | list) else 0


def abridge(work: Work) -> Work:
    """Shorten a large session. A small or abridged one is returned as it is."""
    if isinstance(work, Abridged) or size(work) <= MAX_WHOLE_SIZE:
        return work
    outcome, written = work.outcome, work.changes.written
    limit = min(MAX_TEXT, excerpts.allowance([*map(size, outcome.steps)], ROOM_FOR_STEPS))
    steps = tuple(_clipped(step, max(limit, excerpts.EVIDENCE)) for step in outcome.steps)
    names = sorted(name for name in written if not name.startswith(".git/"))[:MAX_FILES]
    sizes = {name: len(written[name].data) for name in names}
    limit = min(MAX_FILE_BYTES, excerpts.allowance([*sizes.values()], ROOM_FOR_FILES))
    kept = kept_binary_files(work)
    changes = Changes(
        written={name: kept.get(name) or _start(written[name], limit) for name in names},
        deleted=work.changes.deleted[:MAX_FILES],
        git=excerpts.clip(work.changes.git, MAX_FILE_BYTES),
    )
    return Abridged(
        outcome=_clipped(outcome, MAX_TEXT).model_copy(update={"steps": steps}),
        changes=changes,
        whole=digest(work),
        answer_length=len(outcome.answer),
        file_sizes=sizes,
    )


def answer_length(work: Work) -> int:
    return work.answer_length if isinstance(work, Abridged) else len(work.outcome.answer)


def file_size(work: Work, name: str) -> int:
    if isinstance(work, Abridged):
        return work.file_sizes[name]
    return len(work.changes.written[name].data)


def kept_binary_files(work: Work) -> dict[str, File]:
    """Choose the binary files that a report holds: the smallest, each whole, while room lasts."""
    kept, room = {}, ROOM_FOR_BINARY_FILES
    for name, file in sorted(work.changes.written.items(), key=lambda item: len(item[1].data)):
        whole = len(file.data) == file_size(work, name)
        if whole and is_binary(file) and not is_by_product(name) and len(file.data) <= room:
            kept[name], room = file, room - len(file.data)
    return kept


def _clipped(record: Record, limit: int) -> Record:
    long = {name: text for name, text in record if isinstance(text, str) and len(text) > limit}
    return record.model_copy(update={name: excerpts.clip(long[name], limit) for name in long})


def _start(file: File, limit: int) -> File:
    return file.model_copy(update={"data": b"\0" if b"\0" in file.data else file.data[:limit]})
