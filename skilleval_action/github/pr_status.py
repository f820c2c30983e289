"""Combines a run's results with the pull request's records into the report and the new state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from skilleval_action.core.errors import Exit
from skilleval_action.core.text import count
from skilleval_action.github import later_results
from skilleval_action.github.pr_state import Drop, PrState
from skilleval_action.github.records import FAILING, blocks, has_errors, is_waiting
from skilleval_action.github.types import RunPlan, ShardResult, StageFailure
from skilleval_action.report import merging
from skilleval_action.report.schema import Report, SkillReport, overall
from skilleval_action.runner.store import Entry, Store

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
LAPSED = (
    "An earlier accept does not cover this. It holds for the skills, cases and settings that the "
    "base branch had at the time."
)
RECORDED = "On record for this same content, and not paid for again: {results}."
CACHED_ROW = Entry("row", SkillReport)


@dataclass(frozen=True)
class PrStatus:
    report: Report
    state: PrState
    new_rows: tuple[SkillReport, ...]
    """The rows that this run measured, accepted or asked for."""
    failure: StageFailure | None

    @property
    def has_results(self) -> bool:
        """Whether the run has a verdict to record, or a holdout run to count."""
        return any(row.verdict != "unmeasured" or row.split == "holdout" for row in self.new_rows)

    @property
    def exit_status(self) -> Exit:
        status = self.report.exit_status
        bad_input = status == Exit.UNMEASURED and self.failure and self.failure.bad_input
        return Exit.BAD_INPUT if bad_input else status


def cache_details(store: Store, results: Sequence[ShardResult]) -> None:
    """Keep whole rows in the cache, since a record has no room for answers and evidence."""
    for row in (row for result in results for row in result.report.skills):
        if row.split != "holdout" and row.verdict != "unmeasured":
            store.put(CACHED_ROW, row.key, row)


def combine(
    plan: RunPlan, known: PrState, results: Sequence[ShardResult], store: Store
) -> PrStatus:
    """Add this run's results to the known state, and build the report that shows both."""
    now = datetime.now(UTC)
    due = plan.due
    fresh = {row.key: row for row in plan.rows if row.key in due}
    fresh |= {row.key: row for result in results for row in result.report.skills}
    new_rows = (*fresh.values(), *plan.decided)
    wanted = [*plan.rows, *_added_meanwhile(plan, known)]
    unrecorded = (row for row in wanted if row.key and not known.get(row.key))
    state = known.with_rows([*unrecorded, *fresh.values()], now)
    state = state.with_rows(plan.decided, now, plan.head, plan.target.base if plan.target else "")
    state = state.with_budget(plan.budget).with_asked(r.key for r in plan.known.records if r.asked)
    if plan.request and plan.request.command.all_cases:
        state = state.replace(all_cases=True)
    state = state.with_holdout_run(plan.id, (path for r in results for path in r.holdout_paths))
    state = state.with_drops(_drops(plan, state, fresh)).with_accepted_drops_closed()

    shown = [_row_to_show(row, state, fresh.get(row.key), store) for row in wanted]
    rows = tuple(_with_plan_details(plan, row) for row in later_results.without_mended(plan, shown))
    from_this_run = {*fresh, *(row.key for row in plan.rows if not is_waiting(row))}
    with_result = (r for r in rows if r.key and r.verdict != "unmeasured" and not is_waiting(r))
    reused = [row for row in with_result if row.key not in from_this_run]
    notes = tuple(_notes(plan, state, rows, len(reused)))
    report = _report(plan, results, rows, reused, notes)
    failure = next(filter(None, (plan.failure, *(one.failure for one in results))), None)
    return PrStatus(report, state, new_rows, failure)


def _report(
    plan: RunPlan,
    results: Sequence[ShardResult],
    rows: tuple[SkillReport, ...],
    reused: Sequence[SkillReport],
    notes: tuple[str, ...],
) -> Report:
    spent = merging.merge([r.report for r in results]) if results else Report(verdict="pass")
    cached = spent.sessions.cached + sum(arm.sessions for r in reused for arm in r.arms.values())
    verdict = overall(rows)
    return Report(
        verdict="error" if plan.failure and verdict == "pass" else verdict,
        command=plan.report_command,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        head=plan.head or None,
        base=plan.target.base if plan.target and plan.pull else None,
        cost_usd=spent.cost_usd if len(results) == len(plan.shards) else None,
        known_cost_usd=spent.cost_usd or spent.known_cost_usd,
        seconds=spent.seconds,
        sessions=spent.sessions.model_copy(update={"cached": cached}),
        notes=notes,
        unchecked=plan.unchecked,
        skills=rows,
    )


def _notes(
    plan: RunPlan, state: PrState, rows: Sequence[SkillReport], reused: int
) -> Iterator[str]:
    waiting = {row.key for row in rows if is_waiting(row) and not has_errors(row)}
    if plan.pull and plan.pull.fork and waiting:
        yield FORK.format(head=plan.head)
    if plan.failure:
        yield plan.failure.message
    yield from (WORKFLOW_EDITED.format(path=path) for path in plan.edited_workflows)
    yield from plan.notes
    if state.budget:
        yield BUDGET.format(by=state.budget.by, usd=state.budget.usd)
    if plan.distributed and waiting & plan.due:
        yield SHARDED
    if reused:
        yield RECORDED.format(results=count(reused, "result"))


def _drops(plan: RunPlan, state: PrState, fresh: Mapping[str, SkillReport]) -> Iterator[Drop]:
    """Yield the drops that the rows show, and those that this run found fixed or accepted."""
    rows = [state.recorded_row(row) for row in plan.rows if row.key]
    still_failing = [plan.retests.get(r.key) for r in rows if r.verdict in FAILING]
    accepted = {row.key for row in plan.decided if row.accepted}
    for row in rows:
        if blocks(row) and row.regression:
            # Copies of a skill share one record.
            regression = row.regression.model_copy(update={"path": row.path})
            yield Drop(regression=regression, key=row.key, at=plan.started)
            # It takes over from one under an earlier path or agent. In a tie, the open one wins.
            if (tested := plan.retests.get(row.key)) and still_failing.count(tested) == 1:
                yield Drop(regression=tested, key=row.key, at=plan.started, open=False)
        elif tested := plan.retests.get(row.key):
            fixed = row.key in fresh and row.verdict != "skipped" and tested not in still_failing
            if fixed or (row.verdict == "regressed" and row.key in accepted):
                yield Drop(regression=tested, key=row.key, at=plan.started, open=False)


def _added_meanwhile(plan: RunPlan, known: PrState) -> list[SkillReport]:
    """List what a command recorded about this same commit while this run was under way."""
    if not plan.rows or (known.head, known.release) != (plan.head, plan.release):
        return []
    planned = {row.key for row in plan.rows}
    added = (r for r in known.records if r.key not in planned and not plan.known.get(r.key))
    return [record.as_row() for record in added if record.current]


def _row_to_show(
    row: SkillReport, state: PrState, fresh: SkillReport | None, store: Store
) -> SkillReport:
    """Return a planned row's recorded result, in full detail where that is still at hand."""
    if not row.key:
        return row
    recorded = state.recorded_row(row)
    detailed = fresh or (row if has_errors(row) else _details(store, row.key))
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


def _with_plan_details(plan: RunPlan, row: SkillReport) -> SkillReport:
    """Add what holds for this run, whatever held when the row was recorded."""
    history = plan.history.get(row.key) if row.verdict == "regressed" else None
    notes = (history, *row.notes) if history else row.notes
    if row.path in plan.lapsed and blocks(row) and row.split == "dev" and not row.against:
        notes = (LAPSED, *notes)
    return row.model_copy(update={"advisory": row.path in plan.advisory, "notes": notes})


def _details(store: Store, key: str) -> SkillReport | None:
    if (row := store.get(CACHED_ROW, key)) is None:
        return None
    sessions = tuple(session.model_copy(update={"reused": True}) for session in row.sessions)
    return row.model_copy(update={"sessions": sessions})
