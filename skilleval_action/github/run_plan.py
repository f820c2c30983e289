"""Plans a run: what the check requires, what is on record, and what is left to measure."""

import logging
from collections.abc import Sequence

from skilleval_action.core.content import digest
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import FILE_NAME
from skilleval_action.github import (
    accepted_edits,
    actions_output,
    comment,
    commit_history,
    edit_annotations,
    events,
    fork_comment,
    passed_versions,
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
from skilleval_action.pipeline.types import Comparison, NotRun
from skilleval_action.report.schema import Regression, SkillReport, Split

log = logging.getLogger(__name__)
LOST = (
    "The run that was to measure it did not finish. Re-run all jobs: it goes on where it stopped."
)
WAITING = "It has not been measured yet."
BROKEN_BEFORE = "An earlier push broke it. Comment `/eval holdout` to see if this one mends it."


def complete_plan(context: Context, api: Api, plan: RunPlan) -> RunPlan:
    """Add to an event's plan its commits, its rows, the recorded state and the shards to run."""
    checkout = Checkout(context)
    if plan.kind is RunKind.CHECK and plan.pull:
        plan = plan.replace(pull=events.refresh_pull(api, plan.pull))
    target = target_commits.find_target(context, checkout, plan)
    log.debug("Head %s, base %s, merge %s", target.head, target.base, target.merge or "made here")
    plan = plan if plan.kind is RunKind.QUEUE else plan.replace(head=target.head)
    planner = Planner(context, checkout, target)
    release, failed_tags = planner.settings.release, PrState()
    if plan.kind is RunKind.BASELINE:
        target = target.replace(benchmark=_skills_to_benchmark(context, checkout, target))
    elif not plan.pull or releases.is_release(plan.pull, release):
        baselines, failed_tags = releases.find_baselines(
            api, checkout, target.base, release, tagged=target.base == target.head
        )
        log.debug("A release, compared with %s", [one.name or "no skill" for one in baselines])
        target = target.replace(baselines=baselines)
    if target.baselines or target.benchmark == ():
        passed = passed_versions.find_baselines(api, checkout, target.base)
        target = target.replace(passed=passed, all_cases=True)
    planner.target = target
    plan = plan.replace(target=target, release_label=release.label.lower())
    plan, parts = _with_parts(context, api, checkout, plan, planner, failed_tags)
    plan = _with_rows(plan, parts, fork_comment.WAITING if target.fork else WAITING)
    plan = _with_request(context, plan, parts)
    settings_of = planner.settings.for_skill
    plan = plan.replace(
        advisory={row.path for row in plan.rows if row.advisory or settings_of(row.path).advisory},
        history=commit_history.describe(checkout, target.base, parts, scheduled=plan.is_scheduled),
        deletions=edit_annotations.deletions(p for p in parts if isinstance(p, Comparison)),
        edited_workflows=planner.edited_workflows(),
        notes=(*planner.notes, *(planner.settings_notes() if parts else ())),
        unchecked=planner.unchecked,
        off_diff_warnings=_off_diff_warnings(plan.rows, planner) if plan.pull else (),
    )
    return _with_shards(context, plan, parts, planner)


def _with_parts(
    context: Context,
    api: Api,
    checkout: Checkout,
    plan: RunPlan,
    planner: Planner,
    failed_tags: PrState,
) -> tuple[RunPlan, list[Part]]:
    """Read the recorded state, and list what the check requires in the light of it."""
    no_holdout_folder = plan.is_fork_check and bool(context.input("holdout-path"))
    first, parts = planner.target, [] if no_holdout_folder else planner.required()
    known = _read_state(api, checkout, plan) if parts or no_holdout_folder else PrState()
    asks_for_all = bool(plan.request and plan.request.command.all_cases)
    regressions = known.merged([failed_tags]).regressions
    planner.target = first.replace(
        regressions=regressions,
        passed_earlier=known.passed if regressions else (),
        all_cases=first.all_cases or known.all_cases or asks_for_all,
    )
    if plan.pull:
        accepts = accepted_edits.find(planner, known)
        planner.target = planner.target.replace(accepted=accepts.edits)
        plan = plan.replace(lapsed=accepts.lapsed)
    plan = plan.replace(known=known, target=planner.target)
    accepted = accepted_edits.rows(known, planner.target.accepted.values())
    if no_holdout_folder:
        return plan, _parts_without_holdout_folder(plan, [*accepted, *planner.unaccepted_changes()])
    if planner.target != first:
        parts = planner.required()
    return _with_optional(plan, planner, [*accepted, *parts])


def _with_rows(plan: RunPlan, parts: Sequence[Part], waiting: str) -> RunPlan:
    """Add a row for each part, which says why it has no result yet."""
    retests = {part.key: drop for part in parts if (drop := _retested_drop(part))}
    asked_by_name = {part.key for part in parts if part.split == "holdout" and not plan.release}
    why = dict.fromkeys(retests.keys() & asked_by_name, BROKEN_BEFORE)
    rows = [required_comparisons.as_row(part, why.get(part.key, waiting)) for part in parts]
    return plan.replace(rows=rows, retests=retests)


def _with_request(context: Context, plan: RunPlan, parts: Sequence[Part]) -> RunPlan:
    """Apply a maintainer's command, or a release's `accept` input."""
    if plan.request:
        return slash_commands.apply_command(plan, plan.request, parts)
    if plan.kind is RunKind.RELEASE and (reason := context.input("accept")):
        actor = context.variable("GITHUB_TRIGGERING_ACTOR")
        return slash_commands.accept_release(plan, actor, reason)
    return plan


def _skills_to_benchmark(
    context: Context, checkout: Checkout, target: Target
) -> tuple[str, ...] | None:
    """List the skills that a push changed: None if it changed none, and empty for all."""
    before = context.event.get("before", "")
    if not before.strip("0"):
        return ()
    changed = Planner(context, checkout, target.replace(base=before)).changes("dev")
    return tuple({part.path for part in changed if part.key} - {FILE_NAME}) or None


def _off_diff_warnings(rows: Sequence[SkillReport], planner: Planner) -> tuple[Problem, ...]:
    warnings = [problem for row in rows for problem in row.problems if problem.level != "error"]
    if not warnings:
        return ()
    from skilleval_action.changes import line_annotations

    touched = set(line_annotations.on_changed_lines(warnings, planner.base, planner.head))
    return tuple(problem for problem in warnings if problem not in touched)


def _retested_drop(part: Part) -> Regression | None:
    """Return the open drop that a part is tested against. A change to evals alone tests none."""
    return part.regression if isinstance(part, Comparison) and part.question != "lift" else None


def _read_state(api: Api, checkout: Checkout, plan: RunPlan) -> PrState:
    with actions_output.warn_on(Denied):
        if plan.pull:
            return comment.read_comment(api, plan.pull.number).state
        if plan.kind is RunKind.RELEASE:
            return releases.read_state(api, checkout, plan.head)
    return PrState()


def _with_optional(
    plan: RunPlan, planner: Planner, required: Sequence[Part]
) -> tuple[RunPlan, list[Part]]:
    """Add the splits that someone has asked for, and those on which a drop is still open."""
    known, target = plan.known, planner.target
    command = plan.request and plan.request.command
    splits: set[Split] = {record.split for record in known.records}
    splits |= {regression.split for regression in target.regressions}
    splits |= {command.split} if command and command.split else set()
    extra = tuple(sorted(splits - {"dev"})) if plan.pull else ()
    planner.target = target = target.replace(extra_splits=extra)
    asked = [
        part
        for part in planner.optional()
        if known.get(part.key)
        or _retested_drop(part)
        or (command and command.split and slash_commands.covers(command, part))
    ]
    return plan.replace(target=target), required_comparisons.distinct([*required, *asked])


def _parts_without_holdout_folder(plan: RunPlan, parts: list[Part]) -> list[Part]:
    """Plan a fork's run, which cannot have the folder, from what was shown for this commit."""
    known = plan.known
    changed = {part.path for part in parts if part.key}
    broken = any(one.split != "dev" and one.path in changed for one in known.regressions)
    if known.head == plan.head and known.release == plan.release:
        parts += [record.as_row() for record in known.records if record.current]
    elif plan.release or broken:
        key = digest(plan.head)
        name = "release" if plan.release else "earlier drop"
        parts.append(NotRun(name, ".", "unmeasured", why=fork_comment.WAITING, key=key))
    return required_comparisons.distinct(parts)


def _with_shards(
    context: Context, plan: RunPlan, parts: Sequence[Part], planner: Planner
) -> RunPlan:
    comparisons = [part for part in parts if isinstance(part, Comparison)]
    due = []
    for one in comparisons:
        reason = _reason_not_to_run(plan, one)
        log.debug("%s (%s), key %s: %s", one.path, one.split, one.key, reason or "to be run")
        if not reason:
            due.append(one)
    budget = plan.budget or plan.known.budget
    settings = planner.settings.model_copy(update={"max_cost": budget.usd} if budget else {})
    shared_by = max(1, sum(one.question != "lift" and not one.repeats for one in comparisons))
    given = context.input("shards")
    shards = sharding.assign(
        due, settings, sharding.parse_shard_limit(given), shared_by, context.agent_environ
    )
    keys = {one.key for one in due}
    rows = [row.model_copy(update={"why": LOST}) if row.key in keys else row for row in plan.rows]
    return plan.replace(rows=rows, shards=shards, shared_by=shared_by, distributed=bool(given))


def _reason_not_to_run(plan: RunPlan, comparison: Comparison) -> str | None:
    if plan.is_fork_check:
        return "a fork's run has no model key"
    if plan.delegates_to_check:
        return "the pull request's own job will run it"
    if plan.known.is_settled(comparison.key) or any(r.key == comparison.key for r in plan.decided):
        return "it has a recorded verdict, or is accepted"
    if plan.request:
        command = plan.request.command
        runs = command.verb == "run" or (command.verb == "budget" and command.sha is not None)
        if not runs or not slash_commands.covers(command, comparison):
            return "the command does not ask for it"
        if command.split:
            return None
    return None if plan.release or not comparison.private else "holdout runs only when asked for"
