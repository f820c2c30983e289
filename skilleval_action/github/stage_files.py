"""The files that one stage leaves for the next."""

import shutil
from pathlib import Path

from skilleval_action.github.context import Context
from skilleval_action.github.types import RunKind, RunPlan, ShardResult, StageFailure

NO_PLAN = "The planning step did not finish, so nothing was measured. Its log says why."


def reset(context: Context) -> None:
    """A job can use the action more than once."""
    shutil.rmtree(context.folder, ignore_errors=True)
    context.exchange.mkdir(parents=True)


def write_plan(context: Context, plan: RunPlan) -> None:
    _write(context.exchange / "order.json", plan)


def read_plan(context: Context) -> RunPlan:
    path = context.exchange / "order.json"
    if not path.exists():
        return RunPlan(kind=RunKind.CHECK, failure=StageFailure(message=NO_PLAN))
    return RunPlan.model_validate_json(path.read_bytes())


def write_result(context: Context, shard: int, result: ShardResult) -> None:
    _write(context.exchange / f"shard-{shard}" / "result.json", result)


def read_results(context: Context, plan: RunPlan) -> list[ShardResult]:
    """An earlier attempt's artifacts are still there after a re-run, and are left out."""
    paths = sorted(context.exchange.glob("shard-*/result.json"))
    found = (ShardResult.model_validate_json(path.read_bytes()) for path in paths)
    return [result for result in found if result.plan_id == plan.id]


def list_cache(context: Context) -> set[tuple[Path, int]]:
    """The store replaces a file to change it, so its inode tells one version from the next."""
    return {(path, path.stat().st_ino) for path in context.cache.rglob("*") if path.is_file()}


def export_sessions(context: Context, shard: int, before: set[tuple[Path, int]]) -> None:
    """Only the job that reports saves the cache, so that the next run finds every shard's work."""
    for path, _ in list_cache(context) - before:
        copy = context.exchange / f"shard-{shard}" / "store" / path.relative_to(context.cache)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def import_sessions(context: Context) -> None:
    for folder in context.exchange.glob("shard-*/store"):
        shutil.copytree(folder, context.cache, dirs_exist_ok=True)


def _write(path: Path, record: RunPlan | ShardResult) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".part")
    partial.write_text(record.model_dump_json(), encoding="utf-8")
    partial.replace(path)
