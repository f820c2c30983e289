"""Writes the report, and gathers what the cache is to keep."""

import json
import secrets
import shutil
from pathlib import Path

from skilleval_action.core.errors import Exit
from skilleval_action.github import actions_output, pr_status, stage_files
from skilleval_action.github.context import Context
from skilleval_action.github.types import RunKind
from skilleval_action.report import output_folder
from skilleval_action.runner.store import Store


def perform(context: Context) -> Exit:
    plan, store = stage_files.read_plan(context), Store(context.cache)
    if plan.kind is RunKind.WARM:
        if stage_files.merged_store(context).exists():
            stage_files.import_merged_sessions(context)
            actions_output.set_outputs(context, cache_key=secrets.token_hex(16))
        return Exit.PASS
    results = stage_files.read_results(context, plan)
    # GitHub does not let a comment's run write the cache.
    if plan.shards and plan.kind is not RunKind.COMMAND:
        actions_output.set_outputs(context, cache_key=secrets.token_hex(16))
        stage_files.import_sessions(context)
        pr_status.cache_details(store, results)
        if sessions := stage_files.join_new_sessions(context):
            actions_output.set_outputs(context, sessions_path=str(sessions))
    if plan.kind is not RunKind.NOTHING and not plan.reply:
        found = pr_status.combine(plan, plan.known, results, store).report
        folder = context.folder / "report"
        output_folder.write(found, folder)
        # An artifact that is not zipped takes its file's name.
        page = context.folder / (Path(context.input("artifact")).name + ".html")
        shutil.copyfile(folder / output_folder.PAGE, page)
        upload = bool(found.skills) and plan.kind is not RunKind.FORK_COMMENT
        actions_output.set_outputs(
            context, report_path=str(folder), page_path=str(page), upload=json.dumps(upload)
        )
    return Exit.PASS
