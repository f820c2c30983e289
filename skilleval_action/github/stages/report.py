"""Writes the report, and gathers what the cache is to keep."""

import json
import secrets

from skilleval_action.errors import Exit
from skilleval_action.github import (
    exchange,
    log,
    standing,
)
from skilleval_action.github.context import Context
from skilleval_action.github.model import RunKind
from skilleval_action.report import files
from skilleval_action.runner.store import Store


def perform(context: Context) -> Exit:
    order, store = exchange.order(context), Store(context.cache)
    results = exchange.results(context, order)
    # GitHub does not let a comment's run write the cache.
    if order.shards and order.duty is not RunKind.COMMAND:
        log.set_outputs(context, cache_key=secrets.token_hex(16))
        exchange.take_sessions(context)
        standing.keep_details(store, results)
    if order.duty is not RunKind.NOTHING and not order.reply:
        found = standing.combine(order, order.known, results, store).report
        folder = context.folder / "report"
        files.write(found, folder)
        log.set_outputs(context, report_path=str(folder), upload=json.dumps(bool(found.skills)))
    return Exit.PASS
