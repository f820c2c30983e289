"""Tells when a new model or agent version has made an unchanged skill worse, or needless."""

from pydantic import ValidationError

from skilleval_action.gate import fixed_repeats
from skilleval_action.gate.types import Arm, CaseShape, GateInput, Interval, SessionResult
from skilleval_action.report.schema import ModelReport, Report, SkillReport
from skilleval_action.runner.store import Store

WORSE = (
    "The skill is unchanged, but its pass rate fell from {before:.0%} with {old} "
    "to {after:.0%} with {new}."
)
NEEDLESS = (
    "The skill may be needless now: without it, the pass rate rose from {before:.0%} with {old} "
    "to {after:.0%} with {new}, and its lift is within noise."
)


def against_last_time(report: Report, store: Store) -> Report:
    """Each measured row also becomes what the next run is compared with."""
    rows = []
    for row in report.skills:
        # A suite that a new model fails throughout is "not measured", yet that is the news.
        answered = row.lift is not None and all(case.mean("head") is not None for case in row.cases)
        if row.agent and (row.verdict == "new" or (row.verdict == "unmeasured" and answered)):
            same_kind = [other for other in report.skills if other.path == row.path]
            mark = f"benchmark {row.path} {same_kind.index(row)}"
            finding = _finding(_earlier(store, mark), row)
            store.set_mark(mark, row.model_dump(mode="json", exclude={"sessions"}))
            rows.append(
                row.model_copy(update={"verdict": "regressed", **finding}) if finding else row
            )
        else:
            rows.append(row)
    return report.model_copy(update={"skills": tuple(rows)})


def _earlier(store: Store, mark: str) -> SkillReport | None:
    try:
        return SkillReport.model_validate(store.mark(mark))
    except ValidationError:
        return None


def _finding(old: SkillReport | None, new: SkillReport) -> dict[str, object]:
    if old is None or old.agent == new.agent or _measured(old) != _measured(new):
        return {}

    def told(template: str, arm: Arm) -> str:
        rates = {"before": old.arms[arm].pass_rate, "after": new.arms[arm].pass_rate}
        return template.format(**rates, old=_name(old.agent), new=_name(new.agent))

    with_it, without = _change(old, new, "head"), _change(old, new, "none")
    if with_it and with_it.high < 0:
        return {"why": told(WORSE, "head")}
    if without and without.low > 0 and new.lift and new.lift.low <= 0:
        return {"why": told(NEEDLESS, "none"), "causes": ("needless",)}
    return {}


def _measured(row: SkillReport) -> object:
    return row.head_hash, [(case.prompt, case.checks) for case in row.cases]


def _name(agent: ModelReport | None) -> str:
    assert agent
    return "`" + " ".join(filter(None, (agent.kind, agent.version, agent.model))) + "`"


def _change(old: SkillReport, new: SkillReport, arm: Arm) -> Interval | None:
    """The benchmark's own interval, with the two runs' scores in the place of its two arms."""
    scores = {
        side: [list(case.arms[arm].scores if arm in case.arms else ()) for case in row.cases]
        for side, row in (("head", new), ("none", old))
    }
    repeats = max(len(of_case) for side in scores.values() for of_case in side)
    gate = fixed_repeats.decide(
        GateInput("new", [CaseShape((1,), (False,))] * len(new.cases)), repeats
    )
    left = (scores[ask.arm][ask.case] for ask in next(gate).asks)
    try:
        gate.send([SessionResult(of_case.pop() if of_case else None) for of_case in left])
    except StopIteration as end:
        change: Interval | None = end.value.lift
        return change
    return None
