"""All that is ever stored of holdout: a finished row of aggregates, and a count of looks."""

from collections.abc import Sequence

from pydantic import ValidationError

from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.report.schema import SkillReport
from skilleval_action.runner.store import Store
from skilleval_action.suites.types import Case

FEWEST_FOR_AGGREGATES = 3


def looks(store: Store, cases: Sequence[Case]) -> int:
    """How often the most looked-at of these cases has been run."""
    return max((_looks_at(store, case) for case in cases), default=0)


def count_look(store: Store, cases: Sequence[Case]) -> int:
    counts = {_looks_key(case): _looks_at(store, case) + 1 for case in cases}
    for key, count in counts.items():
        store.set_mark(key, count)
    return max(counts.values(), default=0)


def veiled(row: SkillReport) -> SkillReport:
    """Without anything that tells of a single case."""
    hidden: dict[str, object] = {"cases": (), "sessions": (), "breaks": (), "regressed_cases": ()}
    if row.case_count < FEWEST_FOR_AGGREGATES:
        hidden |= {"arms": {}, "change": None, "lift": None, "routing": None}
        hidden |= {"detectable_drop": None}
    return row.model_copy(update=hidden)


def kept(store: Store, comparison_run: ComparisonRun) -> SkillReport | None:
    try:
        row = SkillReport.model_validate(store.mark(_row_key(comparison_run)))
    except ValidationError:
        return None
    comparison = comparison_run.comparison
    now = {"cost_usd": 0, "holdout_looks": looks(store, comparison.cases), "path": comparison.path}
    return row.model_copy(update=now)


def keep(store: Store, comparison_run: ComparisonRun, row: SkillReport) -> None:
    store.set_mark(_row_key(comparison_run), row.model_dump(mode="json"))


def _row_key(comparison_run: ComparisonRun) -> str:
    judge = comparison_run.judge and comparison_run.judge.info.key
    return f"holdout {comparison_run.comparison.key} {comparison_run.agent.info.key} {judge}"


def _looks_key(case: Case) -> str:
    return f"holdout looks {case.task.key}"


def _looks_at(store: Store, case: Case) -> int:
    count = store.mark(_looks_key(case))
    return count if isinstance(count, int) else 0
