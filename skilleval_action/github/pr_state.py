"""A pull request's state across runs: its records, its open drops and its budget."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, Self

from skilleval_action.core.content import Frozen
from skilleval_action.core.settings import FILE_NAME
from skilleval_action.github.records import Record, Replaceable, rank
from skilleval_action.report.schema import Regression, SkillReport


class GrantedBudget(Frozen):
    usd: float
    by: str
    at: datetime | None = None


class Drop(Replaceable):
    """The latest finding on whether a skill has regressed, on one split and with one agent."""

    regression: Regression
    key: str
    """The key of the record that showed the drop, or its fix."""
    at: datetime
    """When that record's run started, so that a slow run cannot undo a later one's finding."""
    open: bool = True


class PrState(Replaceable):
    version: Literal[1] = 1
    records: tuple[Record, ...] = ()
    """Oldest first."""
    head: str = ""
    """The commit that the comment shows."""
    release: bool = False
    passed_on: str = ""
    """If the comment shows a release that passed, the base commit that it passed on."""
    drops: tuple[Drop, ...] = ()
    """Drops outlast their records: only a later result or an accept closes one."""
    budget: GrantedBudget | None = None
    all_cases: bool = False
    """Whether a maintainer has asked for whole suites."""
    looks: Mapping[str, tuple[str, ...]] = {}
    """By skill, the ids of the runs that ran its holdout cases."""

    @cached_property
    def _by_key(self) -> dict[str, Record]:
        return {record.key: record for record in self.records}

    def get(self, key: str) -> Record | None:
        return self._by_key.get(key)

    def recorded_row(self, row: SkillReport) -> SkillReport:
        """Return the recorded result for a row, or else the row. Copies of a skill share one."""
        record = self.get(row.key)
        place = {"name": row.name, "path": row.path, "split": row.split}
        return record.as_row().model_copy(update=place) if record else row

    def is_settled(self, key: str) -> bool:
        """Whether a version has a verdict, or stands waived, and so is not measured again."""
        record = self.get(key)
        return record is not None and rank(record) > 0 and not record.asked

    def with_asked(self, keys: Iterable[str]) -> Self:
        """Have the waived versions among these measured. A waiver holds until there is a result."""
        waived = {
            r.key for r in self.only(keys).records if r.verdict == "unmeasured" and r.accepted
        }
        return self.replace(
            records=tuple(r.replace(asked=True) if r.key in waived else r for r in self.records)
        )

    @property
    def regressions(self) -> tuple[Regression, ...]:
        """The drops that are still open."""
        return tuple(drop.regression for drop in self.drops if drop.open)

    @property
    def passed(self) -> tuple[str, ...]:
        """The keys of the versions that were measured, and showed no drop."""
        return tuple(r.key for r in self.records if r.verdict in ("no_drop", "improved"))

    def only(self, keys: Iterable[str]) -> Self:
        """Drop all records but those under `keys`."""
        return self.replace(records=tuple(filter(None, map(self.get, dict.fromkeys(keys)))))

    def merged(self, others: Iterable["PrState"]) -> Self:
        """Add what other runs have recorded. The result is the same in any order."""
        state, records = self, dict(self._by_key)
        for other in others:
            shown = (other.head, other.release) == (self.head, self.release)
            for record in other.records:
                old = records.get(record.key)
                if not old or (rank(record), record.asked) > (rank(old), old.asked):
                    current = old.current if old else shown and record.current
                    records[record.key] = record.replace(current=current)
            looks = {
                path: tuple(sorted({*runs, *state.looks.get(path, ())}))
                for path, runs in other.looks.items()
            }
            state = state.with_drops(other.drops).with_budget(other.budget)
            all_cases = state.all_cases or other.all_cases
            state = state.replace(looks={**state.looks, **looks}, all_cases=all_cases)
        return state.replace(records=tuple(records.values()))

    def with_budget(self, budget: GrantedBudget | None) -> Self:
        """Keep whichever budget was set later."""
        given = filter(None, (self.budget, budget))
        return self.replace(
            budget=max(given, key=lambda b: b.at.timestamp() if b.at else 0, default=None)
        )

    def with_drops(self, drops: Iterable[Drop]) -> Self:
        """Keep the latest drop for each skill, split and agent. In a tie, an open one wins."""
        latest = {}
        # A status has room only for a copy without the probes, which must not replace the whole.
        both = (*self.drops, *drops)
        for drop in sorted(both, key=lambda d: (d.at, d.open, len(d.regression.rules))):
            latest[drop.regression.path, drop.regression.split, drop.regression.agent] = drop
        return self.replace(drops=tuple(latest[place] for place in sorted(latest)))

    def with_accepted_drops_closed(self) -> Self:
        """Close each drop whose own record was accepted."""
        return self.with_drops(
            drop.replace(open=False, at=drop.at + timedelta.resolution)
            for drop in self.drops
            if drop.open and (record := self.get(drop.key)) and record.accepted
        )

    def with_rows(
        self, rows: Iterable[SkillReport], now: datetime, commit: str = "", base: str = ""
    ) -> Self:
        """Record each row, unless its version has a result of the same or a higher rank.

        `commit` and `base` are those on which a maintainer has accepted these rows, if any.
        """
        records = dict(self._by_key)
        for row in rows:
            old = records.get(row.key)
            if old and rank(old) and rank(old) >= rank(row):
                continue
            since = old.since if old and old.verdict == row.verdict else now
            record = Record.of(row, since, current=bool(old and old.current))
            if row.accepted:
                record = record.replace(commit=commit, base=base if row.path == FILE_NAME else "")
            records[row.key] = record
        return self.replace(records=tuple(records.values()))

    def with_holdout_run(self, run: str, paths: Iterable[str]) -> Self:
        looks = {path: tuple(sorted({*self.looks.get(path, ()), run})) for path in paths}
        return self.replace(looks={**self.looks, **looks})

    def showing(self, head: str, release: bool, keys: set[str], passed_on: str = "") -> Self:
        """Note which commit and records the comment now shows."""
        records = (r.replace(current=r.key in keys) for r in self.records)
        return self.replace(head=head, release=release, passed_on=passed_on, records=tuple(records))
