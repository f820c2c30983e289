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
    state: PrState
    new_rows: tuple[SkillReport, ...]
    """The rows that this run measured, accepted or asked for."""
    failure: StageFailure | None

    @property
    def has_results(self) -> bool:
        """Whether there is a verdict to keep, or a look at holdout to count."""
        return any(row.verdict != "unmeasured" or row.split == "holdout" for row in self.new_rows)

    @property
    def exit_status(self) -> Exit:
        status = self.report.exit_status
        bad_input = status == Exit.UNMEASURED and self.failure and self.failure.bad_input
        return Exit.BAD_INPUT if bad_input else status


def cache_details(store: Store, results: Sequence[ShardResult]) -> None:
    """A record has no room for answers and evidence. While the cache lasts, it has them."""
    for row in (row for result in results for row in result.report.skills):
        if row.split != "holdout" and row.verdict != "unmeasured":
            store.set_mark(f"row {row.key}", row.model_dump(mode="json"))


def combine(
    plan: RunPlan, known: PrState, results: Sequence[ShardResult], store: Store
) -> PrStatus:
    now = datetime.now(UTC)
    due = {key for shard in plan.shards for key in shard.keys}
    fresh = {row.key: row for row in plan.rows if row.key in due}
    fresh |= {row.key: row for result in results for row in result.report.skills}
    wanted = [*plan.rows, *_added_meanwhile(plan, known)]
    unrecorded = (row for row in wanted if row.key and not known.get(row.key))
    state = known.with_rows([*unrecorded, *fresh.values(), *plan.decided], now)
    state = state.with_holdout_run(plan.id, (path for one in results for path in one.holdout_paths))
    state = state.with_budget(plan.budget)
    state = state.with_drops(_drops(plan, state, fresh)).with_accepted_drops_closed()

    rows = tuple(_shown(row, state, fresh.get(row.key), store) for row in wanted)
    unpaid = {*fresh, *(row.key for row in plan.rows if row.verdict != "unmeasured")}
    reused = [r for r in rows if r.key and r.key not in unpaid and r.verdict != "unmeasured"]
    notes = [WORKFLOW_EDITED.format(path=path) for path in plan.edited_workflows]
    notes += plan.notes
    if state.budget:
        notes.append(BUDGET.format(by=state.budget.by, usd=state.budget.usd))
    if plan.failure:
        notes.insert(0, plan.failure.message)
    if plan.pull and plan.pull.fork and any(map(_awaits_a_run, rows)):
        notes.insert(0, FORK.format(head=plan.head))
    if plan.distributed and any(row.key in due and _awaits_a_run(row) for row in rows):
        notes.append(SHARDED)
    if reused:
        notes.append(RECORDED.format(results=count(len(reused), "result")))

    spent = merging.merge([r.report for r in results]) if results else Report(verdict="pass")
    cached = spent.sessions.cached + sum(arm.sessions for r in reused for arm in r.arms.values())
    verdict = overall(rows)
    all_in = len(results) == len(plan.shards)
    report = Report(
        verdict="error" if plan.failure and verdict == "pass" else verdict,
        command="run" if plan.kind is RunKind.BASELINE else "check",
        created=now.isoformat(timespec="seconds"),
        head=plan.head or None,
        base=plan.target.base if plan.target and plan.pull else None,
        cost_usd=spent.cost_usd if all_in else None,
        seconds=spent.seconds,
        sessions=spent.sessions.model_copy(update={"cached": cached}),
        notes=tuple(notes),
        unchecked=plan.unchecked,
        skills=rows,
    )
    failure = next(filter(None, (plan.failure, *(one.failure for one in results))), None)
    return PrStatus(report, state, (*fresh.values(), *plan.decided), failure)


def _drops(plan: RunPlan, state: PrState, fresh: Mapping[str, SkillReport]) -> Iterator[Drop]:
    """The drops that the rows show, and those that this run has found mended or accepted."""
    rows = [state.recorded_row(row) for row in plan.rows if row.key]
    still_failing = [
        plan.retests.get(r.key) for r in rows if r.verdict in ("regressed", "unmeasured")
    ]
    accepted = {row.key for row in plan.decided if row.accepted}
    for row in rows:
        if blocks(row) and row.regression:
            # Copies of a skill share one record.
            regression = row.regression.model_copy(update={"path": row.path})
            yield Drop(regression=regression, key=row.key, at=plan.started)
        elif tested := plan.retests.get(row.key):
            fixed = row.key in fresh and row.verdict != "skipped" and tested not in still_failing
            if fixed or (row.verdict == "regressed" and row.key in accepted):
                yield Drop(regression=tested, key=row.key, at=plan.started, open=False)


def _awaits_a_run(row: SkillReport) -> bool:
    return blocks(row) and row.verdict == "unmeasured" and not is_broken(row)


def _added_meanwhile(plan: RunPlan, known: PrState) -> list[SkillReport]:
    """What a command found about this same commit while this run was under way."""
    if not plan.rows or (known.head, known.release) != (plan.head, plan.release):
        return []
    planned = {row.key for row in plan.rows}
    return [
        record.row
        for record in known.records
        if record.current and record.row.key not in planned and not plan.known.get(record.row.key)
    ]


def _shown(
    row: SkillReport, state: PrState, fresh: SkillReport | None, store: Store
) -> SkillReport:
    if not row.key:
        return row
    recorded = state.recorded_row(row)
    detailed = fresh or (row if is_broken(row) else _details(store, row.key))
    base = detailed if detailed and detailed.verdict == recorded.verdict else recorded
    looks = len(state.looks.get(row.path, ())) if row.split == "holdout" else 0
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
