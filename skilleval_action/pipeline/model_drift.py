"""Tells when a new model or agent version has made an unchanged skill worse, or needless."""

from collections.abc import Mapping

from skilleval_action.core.content import Frozen
from skilleval_action.report.schema import (
    Arm,
    ArmSummary,
    CaseReport,
    ModelReport,
    Report,
    SkillReport,
)
from skilleval_action.runner.store import Entry, Store
from skilleval_action.stats.intervals import CaseScores, Interval, difference

WORSE = (
    "The skill is unchanged, but its pass rate fell from {before:.0%} with {old} "
    "to {after:.0%} with {new}."
)
NEEDLESS = (
    "The skill may be needless now: without it, the pass rate rose from {before:.0%} with {old} "
    "to {after:.0%} with {new}, and its lift is within noise."
)


class Benchmark(Frozen):
    """A skill's scores with one agent, kept for the next run to be compared with."""

    agent: ModelReport
    head_hash: str | None
    arms: Mapping[Arm, ArmSummary]
    cases: tuple[CaseReport, ...]


BENCHMARKS = Entry("benchmark", Benchmark)


def against_last_time(report: Report, store: Store) -> Report:
    """Mark the rows that drifted since the last stored benchmark, and store this one."""
    rows = []
    for row in report.skills:
        finding = {}
        # A suite that a new model fails throughout is "not measured", yet that is the news.
        answered = row.lift is not None and all(case.mean("head") is not None for case in row.cases)
        is_benchmark = row.agent and row.base_hash is None
        if is_benchmark and (row.verdict == "new" or (row.verdict == "unmeasured" and answered)):
            of_skill = [
                other
                for other in report.skills
                if (other.path, other.base_hash) == (row.path, None)
            ]
            key = f"{row.path} {of_skill.index(row)}"
            new = Benchmark.model_validate(row, from_attributes=True)
            finding = _finding(store.get(BENCHMARKS, key), new, row)
            store.put(BENCHMARKS, key, new)
        rows.append(row.model_copy(update={"verdict": "regressed", **finding}) if finding else row)
    return report.model_copy(update={"skills": tuple(rows)})


def _finding(old: Benchmark | None, new: Benchmark, row: SkillReport) -> dict[str, object]:
    if old is None or old.agent == new.agent or _content(old) != _content(new):
        return {}

    def describe(template: str, arm: Arm) -> str:
        rates = {"before": old.arms[arm].pass_rate, "after": new.arms[arm].pass_rate}
        return template.format(**rates, old=_name(old.agent), new=_name(new.agent))

    with_skill, without = _change(old, new, "head"), _change(old, new, "none")
    if with_skill and with_skill.high < 0:
        return {"why": describe(WORSE, "head")}
    if without and without.low > 0 and row.lift and row.lift.low <= 0:
        return {"why": describe(NEEDLESS, "none"), "causes": ("needless",)}
    return {}


def _content(benchmark: Benchmark) -> object:
    return benchmark.head_hash, [(case.prompt, case.checks) for case in benchmark.cases]


def _name(agent: ModelReport) -> str:
    return "`" + " ".join(filter(None, (agent.kind, agent.version, agent.model))) + "`"


def _change(old: Benchmark, new: Benchmark, arm: Arm) -> Interval | None:
    pairs = zip(new.cases, old.cases, strict=True)
    return difference(CaseScores(now.arm(arm).scores, then.arm(arm).scores) for now, then in pairs)
