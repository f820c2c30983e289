"""The stages of one run. Each is a step of action.yml, and only the last one fails."""

import json
import secrets
from collections.abc import Callable
from functools import partial

from skilleval_action.errors import Exit, InputError
from skilleval_action.github import comment, events, exchange, failures, log, ordering, standing
from skilleval_action.github.api import Api, ApiError
from skilleval_action.github.commands import Misuse
from skilleval_action.github.context import Context
from skilleval_action.github.model import Duty, Failure, Order, Result
from skilleval_action.github.publishing import MEASURING, Publisher, headline
from skilleval_action.report import files, markdown
from skilleval_action.report.model import Report
from skilleval_action.runner.store import Store

MAX_SUMMARY_BYTES = 500_000
BAD_SHARD = "The action's `shard` input is {given!r}, which is not in the plan's `shards` output."


def plan(context: Context) -> Exit:
    exchange.start(context)
    api, order = Api(context), Order(duty=Duty.CHECK)
    try:
        order = events.read(context, api)
        if order.duty is not Duty.NOTHING and not order.reply:
            unfinished = Failure(message=exchange.NO_ORDER)
            exchange.put_order(context, order.model_copy(update={"failure": unfinished}))
            order = ordering.complete(context, api, order)
    except Misuse as misuse:
        order = order.model_copy(update={"reply": str(misuse)})
    except Exception as error:
        order = order.model_copy(update={"failure": failures.describe(error)})
    exchange.put_order(context, order)
    if order.request and order.shards:
        try:
            description = MEASURING.format(by=order.request.by)
            api.set_status(order.head, comment.CONTEXT, "pending", description)
        except ApiError as error:
            # What could not be recorded is not worth paying for.
            order = order.model_copy(update={"failure": Failure(message=str(error)), "shards": ()})
            exchange.put_order(context, order)
    log.set_outputs(
        context,
        run=json.dumps(bool(order.shards)),
        restore=json.dumps(not order.keyless and any(row.key for row in order.rows)),
        shards=json.dumps(list(range(1, len(order.shards) + 1))),
    )
    return Exit.PASS


def run(context: Context) -> Exit:
    from skilleval_action.github import drift, measuring

    order, given = exchange.order(context), context.input("shard") or "1"
    if not order.shards:
        return Exit.PASS
    if not given.isdecimal() or not 1 <= int(given) <= len(order.shards):
        raise InputError(BAD_SHARD.format(given=given))
    shard = order.shards[int(given) - 1]
    before = exchange.stored(context) if order.distributed else set()
    try:
        result = measuring.measure(context.with_choices(order.inputs), order, shard)
        if order.duty is Duty.BASELINE:
            report = drift.against_last_time(result.report, Store(context.cache))
            result = result.model_copy(update={"report": report})
    except (Exception, KeyboardInterrupt) as error:
        failure = failures.describe(error)
        rows = (
            r.model_copy(update={"why": failure.message}) for r in order.rows if r.key in shard.keys
        )
        command = "run" if order.duty is Duty.BASELINE else "check"
        report = Report.model_validate({"verdict": "error", "command": command, "skills": rows})
        result = Result(order=order.id, report=report, failure=failure)
    exchange.put_result(context, int(given), result)
    if order.distributed:
        exchange.put_sessions(context, int(given), before)
    return Exit.PASS


def report(context: Context) -> Exit:
    order, store = exchange.order(context), Store(context.cache)
    results = exchange.results(context, order)
    # GitHub does not let a comment's run write the cache.
    if order.shards and order.duty is not Duty.COMMAND:
        log.set_outputs(context, cache_key=secrets.token_hex(16))
        exchange.take_sessions(context)
        standing.keep_details(store, results)
    if order.duty is not Duty.NOTHING and not order.reply:
        found = standing.work_out(order, order.known, results, store).report
        folder = context.folder / "report"
        files.write(found, folder)
        log.set_outputs(context, report_path=str(folder), upload=json.dumps(bool(found.skills)))
    return Exit.PASS


def publish(context: Context) -> Exit:
    order = exchange.order(context)
    if order.duty is Duty.NOTHING:
        return Exit.PASS
    results, store = exchange.results(context, order), Store(context.cache)
    publisher = Publisher(context, order, partial(standing.work_out, results=results, store=store))
    publisher.publish()
    found = publisher.standing
    if order.reply and not found.failure:
        return Exit.PASS
    _tell_the_runner(context, found.report, publisher.link)
    # A command that measured nothing has done its job, whatever the check still needs.
    done = order.duty is Duty.COMMAND and not order.shards and not found.failure
    return Exit.PASS if done else found.exit_status


def _tell_the_runner(context: Context, found: Report, link: str) -> None:
    cost = "" if found.cost_usd is None else f"{found.cost_usd:.4f}"
    log.set_outputs(context, verdict=found.verdict, cost_usd=cost)
    log.summarise(context, markdown.render(found, report_url=link, max_bytes=MAX_SUMMARY_BYTES))
    for problem in dict.fromkeys(problem for row in found.skills for problem in row.problems):
        log.annotate(problem.level, problem.message, problem.file, problem.line)
    for row in found.skills:
        state = "accepted" if row.accepted else row.verdict.replace("_", " ")
        log.say(f"{row.path} ({row.split}): {state}. {row.why}".strip())
    if found.verdict == "pass":
        log.say("\n".join([headline(found), *found.notes]))
    else:
        log.annotate("error", "\n".join([headline(found), *found.notes]))


STAGES: dict[str, Callable[[Context], Exit]] = {
    stage.__name__: stage for stage in (plan, run, report, publish)
}
