"""Measures one shard of the order."""

from skilleval_action.core.errors import Exit, InputError
from skilleval_action.github import shard_run, stage_errors, stage_files
from skilleval_action.github.context import Context
from skilleval_action.github.types import RunKind, ShardResult
from skilleval_action.pipeline import model_drift
from skilleval_action.report.schema import Report
from skilleval_action.runner.store import Store

BAD_SHARD = "The action's `shard` input is {given!r}, which is not in the plan's `shards` output."


def perform(context: Context) -> Exit:
    order, given = stage_files.order(context), context.input("shard") or "1"
    if not order.shards:
        return Exit.PASS
    if not given.isdecimal() or not 1 <= int(given) <= len(order.shards):
        raise InputError(BAD_SHARD.format(given=given))
    shard = order.shards[int(given) - 1]
    before = stage_files.stored(context) if order.distributed else set()
    try:
        result = shard_run.measure(context.with_choices(order.inputs), order, shard)
        if order.duty is RunKind.BASELINE:
            report = model_drift.against_last_time(result.report, Store(context.cache))
            result = result.model_copy(update={"report": report})
    except (Exception, KeyboardInterrupt) as error:
        failure = stage_errors.describe(error)
        rows = (
            r.model_copy(update={"why": failure.message}) for r in order.rows if r.key in shard.keys
        )
        command = "run" if order.duty is RunKind.BASELINE else "check"
        report = Report.model_validate({"verdict": "error", "command": command, "skills": rows})
        result = ShardResult(order=order.id, report=report, failure=failure)
    stage_files.put_result(context, int(given), result)
    if order.distributed:
        stage_files.put_sessions(context, int(given), before)
    return Exit.PASS
