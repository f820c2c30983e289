"""Posts the verdict to GitHub, and sets the job's outputs, annotations and exit status."""

from functools import partial

from skilleval_action.core.errors import Exit
from skilleval_action.github import actions_output, edit_annotations, pr_status, stage_files
from skilleval_action.github.context import Context
from skilleval_action.github.publisher import Publisher, headline
from skilleval_action.github.types import RunKind, RunPlan
from skilleval_action.report import markdown
from skilleval_action.report.schema import Report
from skilleval_action.runner.store import Store

MAX_SUMMARY_BYTES = 500_000


def perform(context: Context) -> Exit:
    plan = stage_files.read_plan(context)
    if plan.kind is RunKind.NOTHING:
        return Exit.PASS
    if plan.kind is RunKind.WARM:
        if plan.failure:  # A cold cache only costs money, so it fails no commit.
            actions_output.annotate("warning", plan.failure.message)
        return Exit.PASS
    results, store = stage_files.read_results(context, plan), Store(context.cache)
    publisher = Publisher(context, plan, partial(pr_status.combine, results=results, store=store))
    publisher.publish()
    status = publisher.status
    if (plan.reply and not status.failure) or plan.kind is RunKind.FORK_COMMENT:
        return Exit.PASS
    _report_to_actions(context, plan, status.report, publisher.link)
    # A command that measured nothing has done its job, whatever the check still needs.
    done = plan.kind is RunKind.COMMAND and not plan.shards and not status.failure
    return Exit.PASS if done else status.exit_status


def _report_to_actions(context: Context, plan: RunPlan, report: Report, link: str) -> None:
    cost = "" if report.cost_usd is None else f"{report.cost_usd:.4f}"
    actions_output.set_outputs(context, verdict=report.verdict, cost_usd=cost)
    summary = markdown.render(
        report, report_url=link, max_bytes=MAX_SUMMARY_BYTES, takes_commands=bool(plan.pull)
    )
    actions_output.write_summary(context, summary)
    for row in report.skills:
        state = "accepted" if row.accepted else row.verdict.replace("_", " ")
        actions_output.print_line(f"{row.path} ({row.split}): {state}. {row.why}".strip())
    if report.verdict == "pass":
        actions_output.print_line("\n".join([headline(report), *report.notes]))
    else:
        actions_output.annotate("error", "\n".join([headline(report), *report.notes]))
    # The runner shows only the first ten annotations of a kind.
    for path in plan.edited_workflows:
        actions_output.annotate("warning", pr_status.WORKFLOW_EDITED.format(path=path), path)
    edit_annotations.write(report, plan.deletions)
    off_diff_warnings = set(plan.off_diff_warnings)
    problems = {problem: row.advisory for row in report.skills for problem in row.problems}
    for problem, advisory in problems.items():
        if problem not in off_diff_warnings:
            level = "warning" if advisory else problem.level
            actions_output.annotate(level, problem.message, problem.file, problem.line)
