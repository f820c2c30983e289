"""Writes the report, and gathers what the cache is to keep."""

import json
import secrets

from skilleval_action.core.errors import Exit
from skilleval_action.github import actions_output, pr_status, stage_files
from skilleval_action.github.context import Context
from skilleval_action.github.types import RunKind
from skilleval_action.report import output_folder
from skilleval_action.runner.store import Store


def perform(context: Context) -> Exit:
    plan, store = stage_files.read_plan(context), Store(context.cache)
    results = stage_files.read_results(context, plan)
    # GitHub does not let a comment's run write the cache.
    if plan.shards and plan.kind is not RunKind.COMMAND:
        actions_output.set_outputs(context, cache_key=secrets.token_hex(16))
        stage_files.import_sessions(context)
        pr_status.cache_details(store, results)
    if plan.kind is not RunKind.NOTHING and not plan.reply:
        found = pr_status.combine(plan, plan.known, results, store).report
        folder = context.folder / "report"
        output_folder.write(found, folder)
        actions_output.set_outputs(
            context, report_path=str(folder), upload=json.dumps(bool(found.skills))
        )
    return Exit.PASS
