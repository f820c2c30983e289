"""Writes and reads the files that one stage leaves for the next."""

import shutil
import time
from pathlib import Path

from skilleval_action.core import atomic_files
from skilleval_action.github.context import Context
from skilleval_action.github.types import RunKind, RunPlan, ShardResult, StageFailure

PLAN_FILE = "order.json"  # The workflows that `init` writes upload it by this name.
MAX_UNUSED_SECONDS = 14 * 24 * 3600
"""Twice as long as a session is reused for."""
NO_PLAN = "The planning step did not finish, so nothing was measured. Its log says why."


def reset(context: Context) -> None:
    """Empty the job's folder, since a job can use the action more than once."""
    shutil.rmtree(context.folder, ignore_errors=True)
    context.exchange.mkdir(parents=True)


def write_plan(context: Context, plan: RunPlan) -> None:
    _write(context.exchange / PLAN_FILE, plan)


def read_plan(context: Context) -> RunPlan:
    path = context.exchange / PLAN_FILE
    if not path.exists():
        return RunPlan(kind=RunKind.CHECK, failure=StageFailure(message=NO_PLAN))
    return RunPlan.model_validate_json(path.read_bytes())


def write_result(context: Context, shard: int, result: ShardResult) -> None:
    _write(context.exchange / f"shard-{shard}" / "result.json", result)


def read_results(context: Context, plan: RunPlan) -> list[ShardResult]:
    """Read this plan's results, leaving out those that an earlier attempt left behind."""
    paths = sorted(context.exchange.glob("shard-*/result.json"))
    found = (ShardResult.model_validate_json(path.read_bytes()) for path in paths)
    return [result for result in found if result.plan_id == plan.id]


def list_cache(context: Context) -> set[tuple[Path, int]]:
    """List the cache's files with their inodes, which change when the store replaces a file."""
    return {(path, path.stat().st_ino) for path in context.cache.rglob("*") if path.is_file()}


def export_sessions(context: Context, shard: int, before: set[tuple[Path, int]]) -> None:
    """Copy a shard's new cache files for the reporting job, which alone saves the cache."""
    for path, _ in list_cache(context) - before:
        copy = context.exchange / f"shard-{shard}" / "store" / path.relative_to(context.cache)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def import_sessions(context: Context) -> None:
    for folder in context.exchange.glob("shard-*/store"):
        shutil.copytree(folder, context.cache, dirs_exist_ok=True)


def new_sessions(context: Context, shard: int) -> Path:
    """The folder for the sessions that a shard paid for."""
    return context.exchange / f"shard-{shard}" / "new"


def join_new_sessions(context: Context) -> Path | None:
    """Put all shards' new sessions in one folder, and return it if there are any."""
    joined = context.folder / "sessions"
    for folder in context.exchange.glob("shard-*/new"):
        shutil.copytree(folder, joined, dirs_exist_ok=True)
    return joined if joined.exists() else None


def merged_store(context: Context) -> Path:
    """The folder for the sessions that merged pull requests bring in."""
    return context.folder / "merged"


def import_merged_sessions(context: Context) -> None:
    """Add those sessions to the cache, replacing none, and drop those that are long unused."""
    for folder in ("sessions", "grades"):
        for path in context.cache.glob(f"*/{folder}/**/*.json"):
            if path.stat().st_mtime < time.time() - MAX_UNUSED_SECONDS:
                path.unlink()
    merged = merged_store(context)
    for path in merged.rglob("*.json"):
        if not (copy := context.cache / path.relative_to(merged)).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def _write(path: Path, record: RunPlan | ShardResult) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic_files.write(path, record.model_dump_json())
