"""The `plan` stage's work: what the check requires, what is on record, and what is left to run."""

from collections.abc import Sequence
from typing import TypeVar

from skilleval_action.core.content import digest
from skilleval_action.github import (
    actions_output,
    comment,
    events,
    releases,
    required_comparisons,
    sharding,
    slash_commands,
    target_commits,
)
from skilleval_action.github.api import Api
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.context import Context
from skilleval_action.github.pr_state import PrState
from skilleval_action.github.required_comparisons import Part, Planner
from skilleval_action.github.stage_errors import Denied
from skilleval_action.github.types import RunKind, RunPlan, Target
from skilleval_action.pipeline.types import Comparison
from skilleval_action.report.schema import Regression, SkillReport, Split
from skilleval_action.suites.types import Problem

LOST = (
    "The run that was to measure it did not finish. Re-run all jobs: it goes on where it stopped."
)
WAITING = "It has not been measured yet."
BROKEN_BEFORE = "An earlier push broke it. Comment `/eval holdout` to see if this one mends it."
FORK_WAITING = "It waits for a maintainer."

T = TypeVar("T", RunPlan, Target)


def _but(record: T, **changes: object) -> T:
    return record.model_copy(update=changes)


def complete_plan(context: Context, api: Api, plan: RunPlan) -> RunPlan:
    checkout = Checkout(context)
    if plan.kind is RunKind.CHECK and plan.pull:
        plan = _but(plan, pull=events.refresh_pull(api, plan.pull))
    target = target_commits.find_target(context, checkout, plan)
    plan = plan if plan.kind is RunKind.QUEUE else _but(plan, head=target.head)
    planner = Planner(context, checkout, target)
    settings = planner.settings
    failed_tags = PrState()
    if plan.kind is RunKind.BASELINE:
        target = _but(target, benchmark=_skills_to_benchmark(context, checkout, target))
    elif not plan.pull or releases.is_release(plan.pull, settings.release):
        found, failed_tags = releases.find_baselines(
            api, checkout, target.base, settings.release, tagged=target.base == target.head
        )
        target = _but(target, baselines=found)
    plan = _but(plan, target=target, release_label=settings.release.label.lower())
    if plan.is_fork_check and context.input("holdout-path"):
        plan, parts = _without_holdout_folder(_read_state(api, checkout, plan), plan, planner)
    else:
        parts = planner.required(target)
        plan = _but(plan, known=_read_state(api, checkout, plan) if parts else PrState())
        if regressions := plan.known.merged([failed_tags]).regressions:
            target = _but(target, regressions=regressions)
            planner = Planner(context, checkout, target)
            parts = planner.required(target)
        plan, parts = _with_optional(plan, target, planner, parts)
    waiting = FORK_WAITING if target.fork else WAITING
    retests = {part.key: drop for part in parts if (drop := _retested_drop(part))}
    asked_by_name = {part.key for part in parts if part.split == "holdout" and not plan.release}
    why = dict.fromkeys(retests.keys() & asked_by_name, BROKEN_BEFORE)
    rows = tuple(required_comparisons.as_row(part, why.get(part.key, waiting)) for part in parts)
    plan = _but(plan, rows=rows, retests=retests)
    if plan.request:
        plan = slash_commands.apply_command(plan, plan.request, parts)
    elif plan.kind is RunKind.RELEASE and (reason := context.input("accept")):
        plan = slash_commands.accept_release(
            plan, context.variable("GITHUB_TRIGGERING_ACTOR"), reason
        )
    plan = _but(
        plan,
        edited_workflows=tuple(planner.edited_workflows()),
        notes=planner.settings_notes() if parts else (),
        unchecked=planner.unchecked,
        off_diff_warnings=_off_diff_warnings(rows, planner) if plan.pull else (),
    )
    return _with_shards(context, plan, parts, planner)


def _skills_to_benchmark(
    context: Context, checkout: Checkout, target: Target
) -> tuple[str, ...] | None:
    """A schedule measures every skill, and a push those that it changed."""
    before = context.event.get("before", "")
    if not before.strip("0"):
        return ()
    changed = Planner(context, checkout, _but(target, base=before)).changes("dev")
    return tuple({part.path for part in changed if part.key}) or None


def _off_diff_warnings(rows: Sequence[SkillReport], planner: Planner) -> tuple[Problem, ...]:
    warnings = [problem for row in rows for problem in row.problems if problem.level != "error"]
    if not warnings:
        return ()
    from skilleval_action.changes import line_annotations

    touched = set(line_annotations.on_changed_lines(warnings, planner.base, planner.head))
    return tuple(problem for problem in warnings if problem not in touched)


def _retested_drop(part: Part) -> Regression | None:
    """The open drop that a part is tested against. A change to the evals alone tests none."""
    return part.regression if isinstance(part, Comparison) and part.question != "lift" else None


def _read_state(api: Api, checkout: Checkout, plan: RunPlan) -> PrState:
    try:
        if plan.pull:
            return comment.read_comment(api, plan.pull.number).state
        return (
            releases.read_state(api, checkout, plan.head)
            if plan.kind is RunKind.RELEASE
            else PrState()
        )
    except Denied as error:
        actions_output.annotate("warning", str(error))
        return PrState()


def _with_optional(
    plan: RunPlan, target: Target, planner: Planner, required: Sequence[Part]
) -> tuple[RunPlan, list[Part]]:
    """Add the splits that someone has asked for, and those on which a drop is still open."""
    known = plan.known
    command = plan.request and plan.request.command
    splits: set[Split] = {record.row.split for record in known.records}
    splits |= {regression.split for regression in target.regressions}
    splits |= {command.split} if command and command.split else set()
    target = _but(target, extra_splits=tuple(sorted(splits - {"dev"})) if plan.pull else ())
    asked = [
        part
        for part in planner.optional(target)
        if known.get(part.key)
        or _retested_drop(part)
        or (command and command.split and slash_commands.covers(command, part))
    ]
    return _but(plan, target=target), required_comparisons.distinct([*required, *asked])


def _without_holdout_folder(
    known: PrState, plan: RunPlan, planner: Planner
) -> tuple[RunPlan, list[Part]]:
    """A fork's run cannot have the folder, so it goes by what was shown for this very commit."""
    parts = planner.changes("dev")
    changed = {part.path for part in parts if part.key}
    broken = any(one.split != "dev" and one.path in changed for one in known.regressions)
    if known.head == plan.head and known.release == plan.release:
        parts += [record.row for record in known.records if record.current]
    elif plan.release or broken:
        key = digest(plan.head)
        name = "release" if plan.release else "earlier drop"
        parts.append(
            SkillReport(name=name, path=".", verdict="unmeasured", why=FORK_WAITING, key=key)
        )
    return _but(plan, known=known), required_comparisons.distinct(parts)


def _with_shards(
    context: Context, plan: RunPlan, parts: Sequence[Part], planner: Planner
) -> RunPlan:
    comparisons = [part for part in parts if isinstance(part, Comparison)]
    due = [one for one in comparisons if _is_due(plan, one)]
    budget = plan.budget or plan.known.budget
    settings = planner.settings.model_copy(update={"max_cost": budget.usd} if budget else {})
    shared_by = max(1, sum(one.question != "lift" for one in comparisons))
    given = context.input("shards")
    shards = sharding.assign(
        due, settings, sharding.parse_shard_limit(given), shared_by, context.agent_environ
    )
    keys = {one.key for one in due}
    rows = (row.model_copy(update={"why": LOST}) if row.key in keys else row for row in plan.rows)
    return _but(plan, rows=tuple(rows), shards=shards, shared_by=shared_by, distributed=bool(given))


def _is_due(plan: RunPlan, comparison: Comparison) -> bool:
    if plan.is_fork_check or plan.delegates_to_check or plan.known.is_settled(comparison.key):
        return False
    if any(row.key == comparison.key for row in plan.decided):
        return False
    if plan.request:
        command = plan.request.command
        runs = command.verb == "run" or (command.verb == "budget" and command.sha is not None)
        if not runs or not slash_commands.covers(command, comparison):
            return False
        if command.split:
            return True
    # Holdout is looked at only by name, or for a release.
    return plan.release or not comparison.private
