"""Gives the verdict, to GitHub and to the runner."""

from functools import partial

from skilleval_action.core.errors import Exit
from skilleval_action.github import actions_output, pr_status, stage_files
from skilleval_action.github.context import Context
from skilleval_action.github.publisher import Publisher, headline
from skilleval_action.github.types import RunKind, RunPlan
from skilleval_action.report import markdown
from skilleval_action.report.schema import Report
from skilleval_action.runner.store import Store

MAX_SUMMARY_BYTES = 500_000


def perform(context: Context) -> Exit:
    order = stage_files.order(context)
    if order.duty is RunKind.NOTHING:
        return Exit.PASS
    results, store = stage_files.results(context, order), Store(context.cache)
    publisher = Publisher(context, order, partial(pr_status.combine, results=results, store=store))
    publisher.publish()
    found = publisher.standing
    if order.reply and not found.failure:
        return Exit.PASS
    _tell_the_runner(context, order, found.report, publisher.link)
    # A command that measured nothing has done its job, whatever the check still needs.
    done = order.duty is RunKind.COMMAND and not order.shards and not found.failure
    return Exit.PASS if done else found.exit_status


def _tell_the_runner(context: Context, order: RunPlan, found: Report, link: str) -> None:
    cost = "" if found.cost_usd is None else f"{found.cost_usd:.4f}"
    actions_output.set_outputs(context, verdict=found.verdict, cost_usd=cost)
    actions_output.summarise(
        context, markdown.render(found, report_url=link, max_bytes=MAX_SUMMARY_BYTES)
    )
    for row in found.skills:
        state = "accepted" if row.accepted else row.verdict.replace("_", " ")
        actions_output.say(f"{row.path} ({row.split}): {state}. {row.why}".strip())
    if found.verdict == "pass":
        actions_output.say("\n".join([headline(found), *found.notes]))
    else:
        actions_output.annotate("error", "\n".join([headline(found), *found.notes]))
    # The runner shows only the first ten annotations of a kind.
    for path in order.edited_workflows:
        actions_output.annotate("warning", pr_status.WORKFLOW_EDITED.format(path=path), path)
    untouched = set(order.untouched)
    for problem in dict.fromkeys(problem for row in found.skills for problem in row.problems):
        if problem not in untouched:
            actions_output.annotate(problem.level, problem.message, problem.file, problem.line)
