"""The one boundary that holdout results cross, and the little that is stored of them.

Only what is listed here leaves a holdout comparison: a new field stays behind until it is added.
Sentences about a verdict are written after redaction, so they have nothing to quote.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from skilleval_action.core.content import Frozen
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.verdict_text import Evidence
from skilleval_action.report import schema
from skilleval_action.report.schema import Regression, SessionReport, SkillReport
from skilleval_action.runner.store import Entry, Store
from skilleval_action.suites.types import Case

FEWEST_FOR_AGGREGATES = 3
NOMINAL_DROP = 0.25
"""Stands in for the size of a confirmed drop, which may not be shown."""

ROW_FIELDS = (
    *("name", "path", "split", "key", "head_hash", "base_hash", "diff", "question", "notes"),
    *("problems", "not_understood", "case_count", "removed_cases"),
    *("verdict", "causes", "agent", "judge", "cost_usd", "known_cost_usd", "advisory"),
)
AGGREGATE_FIELDS = ("arms", "change", "lift", "routing", "detectable_drop")
EVIDENCE_FIELDS = ("decision", "gate", "case_count", "cap", "cost_to_finish", "halt_reason")
SESSION_FIELDS = ("arm", "reused", "reason")


class StoredVerdict(Frozen):
    """What was measured, kept so that the same content is not run on holdout twice."""

    verdict: schema.RowVerdict
    causes: tuple[schema.Cause, ...]
    why: str
    notes: tuple[str, ...]
    agent: schema.ModelReport | None
    judge: schema.ModelReport | None
    arms: Mapping[schema.Arm, schema.ArmSummary]
    change: schema.Delta | None
    lift: schema.Delta | None
    routing: schema.Routing | None
    detectable_drop: float | None
    regression: Regression | None = None


VERDICTS = Entry("holdout", StoredVerdict)
LOOKS = Entry("holdout looks", int)


def redact(row: SkillReport, evidence: Evidence) -> tuple[SkillReport, Evidence]:
    """Rebuild a row, and the evidence for its verdict, from the allowed fields alone."""
    fields = _pick(row, ROW_FIELDS)
    if row.case_count >= FEWEST_FOR_AGGREGATES:
        fields |= _pick(row, AGGREGATE_FIELDS)
    if row.regression and row.regression.drop:
        about = _pick(row.regression, ("path", "split", "agent"))
        fields["regression"] = Regression(**about, drop=NOMINAL_DROP)
    sessions = [
        SessionReport(case="", repeat="", **_pick(session, SESSION_FIELDS))
        for session in evidence.sessions
    ]
    return SkillReport(**fields), Evidence(**_pick(evidence, EVIDENCE_FIELDS), sessions=sessions)


def _pick(record: object, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def looks(store: Store, cases: Sequence[Case]) -> int:
    """The highest number of runs that any of these cases has had."""
    return max((store.get(LOOKS, case.task.key) or 0 for case in cases), default=0)


def count_look(store: Store, cases: Sequence[Case]) -> int:
    """Count one more run of each case, and return the highest count."""
    counts = {case.task.key: looks(store, [case]) + 1 for case in cases}
    for key, count in counts.items():
        store.put(LOOKS, key, count)
    return max(counts.values(), default=0)


def load_verdict(store: Store, run: ComparisonRun) -> StoredVerdict | None:
    return store.get(VERDICTS, _key(run))


def save_verdict(store: Store, run: ComparisonRun, redacted: SkillReport) -> None:
    store.put(VERDICTS, _key(run), StoredVerdict.model_validate(redacted, from_attributes=True))


def _key(run: ComparisonRun) -> str:
    return f"{run.comparison.key} {run.agent.info.key} {run.judge and run.judge.info.key}"
