"""A pull request's records: what is known about each piece of content that it has held."""

import base64
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import Literal, Self

from skilleval_action.content import Frozen
from skilleval_action.report.model import SkillReport

MAX_PACKED = 28_000
MAX_TEXT = 300
_BULKY = {"sessions": (), "diff": "", "problems": (), "not_understood": ()}


class Record(Frozen):
    row: SkillReport
    """Its `key` ties the record to a skill, suite, base and settings."""
    since: datetime
    """When this verdict was first shown."""
    current: bool = False
    """It is about the content that the comment shows."""


class Budget(Frozen):
    usd: float
    by: str


class Ledger(Frozen):
    version: Literal[1] = 1
    records: tuple[Record, ...] = ()
    """Oldest first."""
    head: str = ""
    """The commit that the comment shows."""
    release: bool = False
    budget: Budget | None = None
    looks: Mapping[str, tuple[str, ...]] = {}
    """By skill, the runs that have looked at its holdout."""

    @cached_property
    def _by_key(self) -> dict[str, Record]:
        return {record.row.key: record for record in self.records}

    def get(self, key: str) -> Record | None:
        return self._by_key.get(key)

    def about(self, row: SkillReport) -> SkillReport:
        """What is on record for a row's content, or else the row. Copies of a skill share it."""
        record = self.get(row.key)
        place = {"name": row.name, "path": row.path, "split": row.split}
        return record.row.model_copy(update=place) if record else row

    def settles(self, key: str) -> bool:
        """Whether there is no more to measure: a verdict is never rolled for twice."""
        record = self.get(key)
        return record is not None and _rank(record.row) > 0

    def but(self, **changes: object) -> Self:
        return type(self)(**dict(self) | changes)

    def with_rows(self, rows: Iterable[SkillReport], now: datetime) -> Self:
        records = dict(self._by_key)
        for row in rows:
            old = records.get(row.key)
            if old and _rank(old.row) and _rank(old.row) >= _rank(row):
                continue
            since = old.since if old and old.row.verdict == row.verdict else now
            records[row.key] = Record(
                row=_summary(row), since=since, current=bool(old and old.current)
            )
        return self.but(records=tuple(records.values()))

    def with_look(self, run: str, paths: Iterable[str]) -> Self:
        looks = {path: tuple(sorted({*self.looks.get(path, ()), run})) for path in paths}
        return self.but(looks={**self.looks, **looks})

    def showing(self, head: str, release: bool, keys: set[str]) -> Self:
        records = (r.model_copy(update={"current": r.row.key in keys}) for r in self.records)
        return self.but(head=head, release=release, records=tuple(records))


def blocks(row: SkillReport) -> bool:
    return row.verdict in ("regressed", "unmeasured") and row.accepted is None


def is_broken(row: SkillReport) -> bool:
    return any(problem.level == "error" for problem in row.problems)


def _rank(row: SkillReport) -> int:
    """When two runs report on the same content, the higher stands. A waiver covers no drop."""
    accepted = row.accepted is not None
    return {"unmeasured": 0, "regressed": 3}.get(row.verdict, 2) + accepted


def _summary(row: SkillReport) -> SkillReport:
    """Enough to repeat the row's line of the table and to name the cases that broke."""
    cases = tuple(
        case.model_copy(
            update={
                "prompt": case.prompt[:MAX_TEXT],
                "checks": tuple(check[:MAX_TEXT] for check in case.checks),
            }
        )
        for case in row.cases
        if case.id in row.regressed_cases
    )
    return row.model_copy(update=_BULKY | {"cases": cases})


def _bare(record: Record) -> Record:
    kept = record.row.model_dump(include={"name", "path", "verdict", "split", "key", "accepted"})
    return record.model_copy(update={"row": SkillReport(**kept)})


def _ever_smaller(records: tuple[Record, ...]) -> Iterator[list[Record]]:
    """Detail goes before any record does; lapsed records before current ones; a red goes last."""

    def worth(record: Record) -> tuple[bool, bool, bool]:
        return record.row.verdict == "regressed", record.current, record.row.accepted is not None

    yield list(records)
    yield [record if record.current else _bare(record) for record in records]
    yield [record if record.current and blocks(record.row) else _bare(record) for record in records]
    kept = sorted(map(_bare, records), key=worth)
    while kept:
        yield kept
        kept = kept[len(kept) // 20 + 1 :]
    yield []


def pack(ledger: Ledger) -> str:
    """In letters that mean nothing to Markdown or HTML, and few enough to fit the comment."""
    for records in _ever_smaller(ledger.records):
        text = ledger.but(records=tuple(records)).model_dump_json(exclude_defaults=True)
        packed = base64.b64encode(zlib.compress(text.encode(), 9)).decode()
        if len(packed) <= MAX_PACKED:
            break
    return packed


def unpack(packed: str) -> Ledger:
    return Ledger.model_validate_json(zlib.decompress(base64.b64decode(packed)))
