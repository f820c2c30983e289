"""Decides what is to be measured. It spends nothing."""

import json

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

MEASURING = "Measuring, for {by}"


def perform(context: Context) -> Exit:
    stage_files.start(context)
    api, order = Api(context), RunPlan(duty=RunKind.CHECK)
    try:
        order = events.read(context, api)
        if order.duty is not RunKind.NOTHING and not order.reply:
            unfinished = StageFailure(message=stage_files.NO_ORDER)
            stage_files.put_order(context, order.model_copy(update={"failure": unfinished}))
            order = run_plan.complete(context, api, order)
    except BadCommand as misuse:
        order = order.model_copy(update={"reply": str(misuse)})
    except Exception as error:
        order = order.model_copy(update={"failure": stage_errors.describe(error)})
    stage_files.put_order(context, order)
    if order.request and order.shards:
        try:
            description = MEASURING.format(by=order.request.by)
            api.set_status(order.head, comment.CONTEXT, "pending", description)
        except ApiError as error:
            # What could not be recorded is not worth paying for.
            order = order.model_copy(
                update={"failure": StageFailure(message=str(error)), "shards": ()}
            )
            stage_files.put_order(context, order)
    actions_output.set_outputs(
        context,
        run=json.dumps(bool(order.shards)),
        restore=json.dumps(not order.keyless and any(row.key for row in order.rows)),
        shards=json.dumps(list(range(1, len(order.shards) + 1))),
    )
    return Exit.PASS
