"""Measures one shard of the order."""

from skilleval_action.errors import Exit, InputError
from skilleval_action.github import exchange, failures, measuring
from skilleval_action.github.context import Context
from skilleval_action.github.model import RunKind, ShardResult
from skilleval_action.pipeline import drift
from skilleval_action.report.model import Report
from skilleval_action.runner.store import Store

BAD_SHARD = "The action's `shard` input is {given!r}, which is not in the plan's `shards` output."


def perform(context: Context) -> Exit:
    order, given = exchange.order(context), context.input("shard") or "1"
    if not order.shards:
        return Exit.PASS
    if not given.isdecimal() or not 1 <= int(given) <= len(order.shards):
        raise InputError(BAD_SHARD.format(given=given))
    shard = order.shards[int(given) - 1]
    before = exchange.stored(context) if order.distributed else set()
    try:
        result = measuring.measure(context.with_choices(order.inputs), order, shard)
        if order.duty is RunKind.BASELINE:
            report = drift.against_last_time(result.report, Store(context.cache))
            result = result.model_copy(update={"report": report})
    except (Exception, KeyboardInterrupt) as error:
        failure = failures.describe(error)
        rows = (
            r.model_copy(update={"why": failure.message}) for r in order.rows if r.key in shard.keys
        )
        command = "run" if order.duty is RunKind.BASELINE else "check"
        report = Report.model_validate({"verdict": "error", "command": command, "skills": rows})
        result = ShardResult(order=order.id, report=report, failure=failure)
    exchange.put_result(context, int(given), result)
    if order.distributed:
        exchange.put_sessions(context, int(given), before)
    return Exit.PASS
