"""A pull request's records: what is known about each piece of content that it has held."""

import base64
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, Self

from skilleval_action.core.content import Frozen
from skilleval_action.report.schema import Regression, SkillReport

MAX_PACKED = 28_000
MAX_UNPACKED = 20_000_000
MAX_TEXT = 300
_BULKY = {"sessions": (), "diff": "", "problems": (), "not_understood": ()}


class Record(Frozen):
    row: SkillReport
    """Its `key` ties the record to a skill, suite, base and settings."""
    since: datetime
    """When this verdict was first shown."""
    current: bool = False
    """It is about the content that the comment shows."""


class GrantedBudget(Frozen):
    usd: float
    by: str
    at: datetime | None = None


class Drop(Frozen):
    """The last word on whether a skill is broken, on one split and with one agent."""

    regression: Regression
    key: str
    """Of the row that showed it, or that mended it."""
    at: datetime
    """When that row's run started, so that a slow run cannot undo a later one's finding."""
    open: bool = True


class PrState(Frozen):
    version: Literal[1] = 1
    records: tuple[Record, ...] = ()
    """Oldest first."""
    head: str = ""
    """The commit that the comment shows."""
    release: bool = False
    passed_on: str = ""
    """If the comment shows a release that passed, the base commit that it passed on."""
    drops: tuple[Drop, ...] = ()
    """They outlast the records: only a later result or an accept closes one."""
    budget: GrantedBudget | None = None
    looks: Mapping[str, tuple[str, ...]] = {}
    """By skill, the runs that have looked at its holdout."""

    @cached_property
    def _by_key(self) -> dict[str, Record]:
        return {record.row.key: record for record in self.records}

    def get(self, key: str) -> Record | None:
        return self._by_key.get(key)

    def recorded_row(self, row: SkillReport) -> SkillReport:
        """What is on record for a row's content, or else the row. Copies of a skill share it."""
        record = self.get(row.key)
        place = {"name": row.name, "path": row.path, "split": row.split}
        return record.row.model_copy(update=place) if record else row

    def is_settled(self, key: str) -> bool:
        """Whether there is no more to measure: a verdict is never rolled for twice."""
        record = self.get(key)
        return record is not None and _rank(record.row) > 0

    @property
    def regressions(self) -> tuple[Regression, ...]:
        """The drops that are still open."""
        return tuple(drop.regression for drop in self.drops if drop.open)

    def only(self, keys: Iterable[str]) -> Self:
        """Without the records under other keys."""
        return self.replace(records=tuple(filter(None, map(self.get, dict.fromkeys(keys)))))

    def merged(self, others: Iterable["PrState"]) -> Self:
        """Add what other runs have recorded. The result is the same in any order."""
        state, records = self, dict(self._by_key)
        for other in others:
            shown = (other.head, other.release) == (self.head, self.release)
            for record in other.records:
                old = records.get(record.row.key)
                if not old or _rank(record.row) > _rank(old.row):
                    current = old.current if old else shown and record.current
                    records[record.row.key] = record.model_copy(update={"current": current})
            looks = {
                path: tuple(sorted({*runs, *state.looks.get(path, ())}))
                for path, runs in other.looks.items()
            }
            state = state.with_drops(other.drops).with_budget(other.budget)
            state = state.replace(looks={**state.looks, **looks})
        return state.replace(records=tuple(records.values()))

    def with_budget(self, budget: GrantedBudget | None) -> Self:
        """Keep whichever was set later."""
        given = filter(None, (self.budget, budget))
        return self.replace(
            budget=max(given, key=lambda b: b.at.timestamp() if b.at else 0, default=None)
        )

    def with_drops(self, drops: Iterable[Drop]) -> Self:
        """Keep the latest for each skill, split and agent. Within one run, an open one stands."""
        latest = {}
        for drop in sorted((*self.drops, *drops), key=lambda drop: (drop.at, drop.open)):
            latest[drop.regression.path, drop.regression.split, drop.regression.agent] = drop
        return self.replace(drops=tuple(latest[place] for place in sorted(latest)))

    def with_accepted_drops_closed(self) -> Self:
        """Close each drop whose own red was accepted. A waiver closes none."""
        return self.with_drops(
            drop.model_copy(update={"open": False, "at": drop.at + timedelta.resolution})
            for drop in self.drops
            if drop.open and (record := self.get(drop.key)) and record.row.accepted
        )

    def replace(self, **changes: object) -> Self:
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
        return self.replace(records=tuple(records.values()))

    def with_holdout_run(self, run: str, paths: Iterable[str]) -> Self:
        looks = {path: tuple(sorted({*self.looks.get(path, ()), run})) for path in paths}
        return self.replace(looks={**self.looks, **looks})

    def showing(self, head: str, release: bool, keys: set[str], passed_on: str = "") -> Self:
        records = (r.model_copy(update={"current": r.row.key in keys}) for r in self.records)
        return self.replace(head=head, release=release, passed_on=passed_on, records=tuple(records))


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
    fields = {"name", "path", "verdict", "split", "key", "accepted", "causes"}
    kept = record.row.model_dump(include=fields)
    return record.model_copy(update={"row": SkillReport(**kept)})


def _shrinking(records: tuple[Record, ...]) -> Iterator[list[Record]]:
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


def pack(state: PrState, limit: int = MAX_PACKED) -> str:
    """In letters that mean nothing to Markdown or HTML, and few enough to fit the comment."""
    # The drops may take half of the room. The looks go first, then closed drops, then the oldest.
    while (state.drops or state.looks) and len(_encode(state.only(()))) > limit // 2:
        drops = sorted(state.drops, key=lambda drop: (drop.open, drop.at))
        fewer = tuple(drops[len(drops) // 20 + 1 :])
        state = state.replace(looks={}) if state.looks else state.replace(drops=fewer)
    for records in _shrinking(state.records):
        if len(packed := _encode(state.replace(records=tuple(records)))) <= limit:
            break
    return packed


def _encode(state: PrState) -> str:
    text = state.model_dump_json(exclude_defaults=True)
    return base64.b64encode(zlib.compress(text.encode(), 9)).decode()


def unpack(packed: str) -> PrState:
    text = zlib.decompressobj().decompress(base64.b64decode(packed), MAX_UNPACKED)
    return PrState.model_validate_json(text)
