"""Decides what is to be measured. It spends nothing."""

import json
import logging

from skilleval_action.core.errors import Exit
from skilleval_action.github import (
    actions_output,
    comment,
    events,
    run_plan,
    stage_errors,
    stage_files,
)
from skilleval_action.github.api import Api
from skilleval_action.github.command_parser import BadCommand
from skilleval_action.github.context import Context
from skilleval_action.github.stage_errors import ApiError
from skilleval_action.github.types import RunKind, RunPlan, StageFailure

log = logging.getLogger(__name__)
MEASURING = "Measuring, for {by}"


def perform(context: Context) -> Exit:
    stage_files.reset(context)
    api, plan = Api(context), RunPlan(kind=RunKind.CHECK)
    try:
        plan = events.plan_for_event(context, api)
        if plan.kind is RunKind.WARM:
            from skilleval_action.github import warm_cache

            warm_cache.gather(context, api)
        elif plan.kind is not RunKind.NOTHING and not plan.reply:
            unfinished = StageFailure(message=stage_files.NO_PLAN)
            stage_files.write_plan(context, plan.replace(failure=unfinished))
            plan = run_plan.complete_plan(context, api, plan)
    except BadCommand as error:
        plan = plan.replace(reply=str(error))
    except Exception as error:
        plan = plan.replace(failure=stage_errors.describe(error))
    log.debug("A %s run on %s, with %d shards", plan.kind, plan.head, len(plan.shards))
    stage_files.write_plan(context, plan)
    if plan.request and plan.shards:
        try:
            description = MEASURING.format(by=plan.request.by)
            api.set_status(plan.head, comment.CONTEXT, "pending", description)
        except ApiError as error:
            # Spend nothing if the result could not be recorded.
            plan = plan.replace(failure=StageFailure(message=str(error)), shards=())
            stage_files.write_plan(context, plan)
    has_keys = not plan.is_fork_check and any(row.key for row in plan.rows)
    actions_output.set_outputs(
        context,
        run=json.dumps(bool(plan.shards)),
        restore=json.dumps(has_keys or stage_files.merged_store(context).exists()),
        shards=json.dumps(list(range(1, len(plan.shards) + 1))),
    )
    return Exit.PASS
