"""Where a pull request stands: this run's results, laid over the records."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import ValidationError

from skilleval_action.core.errors import Exit
from skilleval_action.core.text import count
from skilleval_action.github.pr_state import Drop, PrState, blocks, is_broken
from skilleval_action.github.types import RunKind, RunPlan, ShardResult, StageFailure
from skilleval_action.report import merging
from skilleval_action.report.schema import Report, SkillReport, overall
from skilleval_action.runner.store import Store

FORK = (
    "A run for a fork or for Dependabot has no model key. A maintainer who has read this commit "
    "can measure it by commenting `/eval {head}`."
)
WORKFLOW_EDITED = (
    "This pull request edits `{path}`, which runs this check. It could change what the check "
    "does, so review that edit before you trust the result."
)
BUDGET = "`{by}` set the cap for this pull request to ${usd:,.2f} a run."
SHARDED = (
    'To measure again, choose "Re-run all jobs" or comment `/eval`. '
    "Re-running only the failed job repeats this report."
)
RECORDED = "On record for this same content, and not paid for again: {results}."


@dataclass(frozen=True)
class PrStatus:
    report: Report
    ledger: PrState
    news: tuple[SkillReport, ...]
    """The rows that this run measured, accepted or asked for."""
    failure: StageFailure | None

    @property
    def learned(self) -> bool:
        """Whether there is a verdict to keep, or a look at holdout to count."""
        return any(row.verdict != "unmeasured" or row.split == "holdout" for row in self.news)

    @property
    def exit_status(self) -> Exit:
        status = self.report.exit_status
        bad_input = status == Exit.UNMEASURED and self.failure and self.failure.bad_input
        return Exit.BAD_INPUT if bad_input else status


def keep_details(store: Store, results: Sequence[ShardResult]) -> None:
    """A record has no room for answers and evidence. While the cache lasts, it has them."""
    for row in (row for result in results for row in result.report.skills):
        if row.split != "holdout" and row.verdict != "unmeasured":
            store.set_mark(f"row {row.key}", row.model_dump(mode="json"))


def combine(
    order: RunPlan, known: PrState, results: Sequence[ShardResult], store: Store
) -> PrStatus:
    now = datetime.now(UTC)
    due = {key for shard in order.shards for key in shard.keys}
    fresh = {row.key: row for row in order.rows if row.key in due}
    fresh |= {row.key: row for result in results for row in result.report.skills}
    wanted = [*order.rows, *_added_meanwhile(order, known)]
    unrecorded = (row for row in wanted if row.key and not known.get(row.key))
    ledger = known.with_rows([*unrecorded, *fresh.values(), *order.decided], now)
    ledger = ledger.with_look(order.id, (path for one in results for path in one.looked_at))
    ledger = ledger.with_budget(order.budget)
    ledger = ledger.with_drops(_drops(order, ledger, fresh)).with_accepted_drops_closed()

    rows = tuple(_shown(row, ledger, fresh.get(row.key), store) for row in wanted)
    unpaid = {*fresh, *(row.key for row in order.rows if row.verdict != "unmeasured")}
    reused = [r for r in rows if r.key and r.key not in unpaid and r.verdict != "unmeasured"]
    notes = [WORKFLOW_EDITED.format(path=path) for path in order.edited_workflows]
    notes += order.notes
    if ledger.budget:
        notes.append(BUDGET.format(by=ledger.budget.by, usd=ledger.budget.usd))
    if order.failure:
        notes.insert(0, order.failure.message)
    if order.pull and order.pull.fork and any(map(_awaits_a_run, rows)):
        notes.insert(0, FORK.format(head=order.head))
    if order.distributed and any(row.key in due and _awaits_a_run(row) for row in rows):
        notes.append(SHARDED)
    if reused:
        notes.append(RECORDED.format(results=count(len(reused), "result")))

    spent = merging.merge([r.report for r in results]) if results else Report(verdict="pass")
    cached = spent.sessions.cached + sum(arm.sessions for r in reused for arm in r.arms.values())
    verdict = overall(rows)
    all_in = len(results) == len(order.shards)
    report = Report(
        verdict="error" if order.failure and verdict == "pass" else verdict,
        command="run" if order.duty is RunKind.BASELINE else "check",
        created=now.isoformat(timespec="seconds"),
        head=order.head or None,
        base=order.target.base if order.target and order.pull else None,
        cost_usd=spent.cost_usd if all_in else None,
        seconds=spent.seconds,
        sessions=spent.sessions.model_copy(update={"cached": cached}),
        notes=tuple(notes),
        unchecked=order.unchecked,
        skills=rows,
    )
    failure = next(filter(None, (order.failure, *(one.failure for one in results))), None)
    return PrStatus(report, ledger, (*fresh.values(), *order.decided), failure)


def _drops(order: RunPlan, ledger: PrState, fresh: Mapping[str, SkillReport]) -> Iterator[Drop]:
    """The drops that the rows show, and those that this run has found mended or accepted."""
    rows = [ledger.about(row) for row in order.rows if row.key]
    unmended = [order.retests.get(r.key) for r in rows if r.verdict in ("regressed", "unmeasured")]
    accepted = {row.key for row in order.decided if row.accepted}
    for row in rows:
        if blocks(row) and row.regression:
            # Copies of a skill share one record.
            regression = row.regression.model_copy(update={"path": row.path})
            yield Drop(regression=regression, key=row.key, at=order.started)
        elif tested := order.retests.get(row.key):
            mended = row.key in fresh and row.verdict != "skipped" and tested not in unmended
            if mended or (row.verdict == "regressed" and row.key in accepted):
                yield Drop(regression=tested, key=row.key, at=order.started, open=False)


def _awaits_a_run(row: SkillReport) -> bool:
    return blocks(row) and row.verdict == "unmeasured" and not is_broken(row)


def _added_meanwhile(order: RunPlan, known: PrState) -> list[SkillReport]:
    """What a command found about this same commit while this run was under way."""
    if not order.rows or (known.head, known.release) != (order.head, order.release):
        return []
    planned = {row.key for row in order.rows}
    return [
        record.row
        for record in known.records
        if record.current and record.row.key not in planned and not order.known.get(record.row.key)
    ]


def _shown(
    row: SkillReport, ledger: PrState, fresh: SkillReport | None, store: Store
) -> SkillReport:
    if not row.key:
        return row
    recorded = ledger.about(row)
    detailed = fresh or (row if is_broken(row) else _details(store, row.key))
    base = detailed if detailed and detailed.verdict == recorded.verdict else recorded
    looks = len(ledger.looks.get(row.path, ())) if row.split == "holdout" else 0
    return base.model_copy(
        update={
            "name": row.name,
            "path": row.path,
            "against": row.against,
            "accepted": recorded.accepted,
            "holdout_looks": looks or None,
            "notes": tuple(dict.fromkeys((*row.notes, *base.notes))),
        }
    )


def _details(store: Store, key: str) -> SkillReport | None:
    try:
        row = SkillReport.model_validate(store.mark(f"row {key}"))
    except ValidationError:
        return None
    sessions = tuple(session.model_copy(update={"reused": True}) for session in row.sessions)
    return row.model_copy(update={"sessions": sessions})
