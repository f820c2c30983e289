"""Evaluates the comparisons of one shard."""

from dataclasses import replace
from pathlib import Path

from skilleval_action.core.settings import Settings
from skilleval_action.github import (
    actions_output,
    later_results,
    required_comparisons,
    session_export,
)
from skilleval_action.github.checkout import Checkout
from skilleval_action.github.context import Context
from skilleval_action.github.types import RunKind, RunPlan, Shard, ShardResult
from skilleval_action.pipeline import estimate_text
from skilleval_action.pipeline.evaluate import Evaluation
from skilleval_action.pipeline.types import Comparison, NotRun, Plan
from skilleval_action.report.schema import SkillReport
from skilleval_action.runner import session

PROGRESS = "{done} of {asked} sessions so far"
PROGRESS_EVERY = 10
SHARE = "That is this runner's share of the whole cap."
RAISE_IN_PULL = "A maintainer can raise it by commenting `/eval budget <dollars>{commit}`."
RAISE_IN_SETTINGS = "Raise `max_cost` in skilleval.toml, and run this on a commit that has that."


def measure(context: Context, plan: RunPlan, shard: Shard, export: Path) -> ShardResult:
    """Evaluate a shard. A pull request's own run also copies its new sessions to `export`."""
    target = plan.target
    assert target
    planner = required_comparisons.Planner(context, Checkout(context), target)
    parts = required_comparisons.distinct([*planner.required(), *planner.optional()])
    comparisons = [p for p in parts if isinstance(p, Comparison) and p.key in shard.keys]
    # With a sandbox, which the planning step may lack, validation can find more.
    broken = {p.path: p for p in parts if isinstance(p, NotRun) and p.verdict == "unmeasured"}
    shard_plan = Plan(
        comparisons=tuple(comparisons),
        not_run=tuple(
            replace(broken[row.path], key=row.key, split=row.split)
            for row in plan.rows
            if row.key in shard.keys and row.path in broken
        ),
        shared_by=plan.shared_by,
        command="check" if target.benchmark is None else "run",
    )
    environ = _environ_with_key(context, planner.settings)
    settings = planner.settings.model_copy(update={"max_cost": shard.max_cost})
    evaluation = Evaluation(shard_plan, settings, cache=context.cache, environ=environ)
    actions_output.print_line(estimate_text.describe(evaluation.estimate(), shard_plan))
    report = evaluation.run(_progress)
    runs = evaluation.comparison_runs
    if plan.kind is RunKind.CHECK and not target.fork:
        session_export.write((seen.result for run in runs for seen in run.observations), export)
    none_pass = {
        r.comparison.key for r in runs if r.decision and r.decision.obstacle == "no_arm_passes"
    }
    stopped = evaluation.stopped_by_cap
    advised = (_with_cap_advice(plan, r) if r.key in stopped else r for r in report.skills)
    planned = {one.key: one for one in comparisons}
    rows = tuple(
        later_results.with_standing_accept(plan, planned[row.key], row, row.key in none_pass)
        if row.key in planned
        else row
        for row in advised
    )
    report = report.model_copy(update={"skills": rows})
    started = (run for run in runs if any(seen.result.attempts for seen in run.observations))
    holdout_paths = tuple(run.comparison.path for run in started if run.comparison.private)
    return ShardResult(plan_id=plan.id, report=report, holdout_paths=holdout_paths)


def _with_cap_advice(plan: RunPlan, row: SkillReport) -> SkillReport:
    """Say how to raise a cap that stopped a row. A pull request's own settings cannot."""
    if row.verdict != "unmeasured":
        return row
    advice = RAISE_IN_SETTINGS
    if plan.pull:
        advice = RAISE_IN_PULL.format(commit=f" {plan.head}" if plan.pull.fork else "")
    share = [SHARE] if len(plan.shards) > 1 else []
    return row.model_copy(update={"why": " ".join([row.why, *share, advice])})


def _environ_with_key(context: Context, settings: Settings) -> dict[str, str]:
    """Give the key to one provider only: the first agent's that takes one, or else the judge's."""
    environ, key = context.agent_environ, context.input("api-key")
    names = (session.key_variable(one, key) for one in (*settings.agent, settings.judge))
    if key and (name := next(filter(None, names), None)) and not environ.get(name):
        environ[name] = key
    return environ


def _progress(done: int, asked: int) -> None:
    if done and done % PROGRESS_EVERY == 0:
        actions_output.print_line(PROGRESS.format(done=done, asked=asked))
