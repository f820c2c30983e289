"""Measures one shard of the plan."""

from skilleval_action.core.errors import Exit, InputError
from skilleval_action.github import shard_run, stage_errors, stage_files
from skilleval_action.github.context import Context
from skilleval_action.github.types import RunKind, ShardResult
from skilleval_action.pipeline import model_drift
from skilleval_action.report.schema import Report
from skilleval_action.runner.store import Store

BAD_SHARD = "The action's `shard` input is {given!r}, which is not in the plan's `shards` output."


def perform(context: Context) -> Exit:
    plan, given = stage_files.read_plan(context), context.input("shard") or "1"
    if not plan.shards:
        return Exit.PASS
    if not given.isdecimal() or not 1 <= int(given) <= len(plan.shards):
        raise InputError(BAD_SHARD.format(given=given))
    shard = plan.shards[int(given) - 1]
    before = stage_files.list_cache(context) if plan.distributed else set()
    try:
        export = stage_files.new_sessions(context, int(given))
        result = shard_run.measure(context.with_inputs(plan.inputs), plan, shard, export)
        if plan.kind is RunKind.BASELINE:
            report = model_drift.against_last_time(result.report, Store(context.cache))
            result = result.model_copy(update={"report": report})
    except (Exception, KeyboardInterrupt) as error:
        failure = stage_errors.describe(error)
        rows = (
            r.model_copy(update={"why": failure.message}) for r in plan.rows if r.key in shard.keys
        )
        report = Report(verdict="error", command=plan.report_command, skills=tuple(rows))
        result = ShardResult(plan_id=plan.id, report=report, failure=failure)
    stage_files.write_result(context, int(given), result)
    if plan.distributed:
        stage_files.export_sessions(context, int(given), before)
    return Exit.PASS
