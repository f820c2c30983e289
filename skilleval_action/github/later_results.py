"""Reads a result against an accepted version beside the drop that was accepted."""

from collections.abc import Sequence

from skilleval_action.github.required_comparisons import ACCEPTED_VERSION
from skilleval_action.github.types import RunPlan
from skilleval_action.pipeline.types import Comparison
from skilleval_action.report.schema import SkillReport

MENDED = "The drop that was accepted no longer shows."
FAILS_AS_ACCEPTED = "It fails most cases, as the accepted version does, so no new drop can show."
_NOT_RELATIVE = {"lift", "min_lift", "min_pass_rate"}
"""Causes of a red that a comparison with the accepted version would find again."""
_MOSTLY_FAILING = 0.5


def with_standing_accept(
    plan: RunPlan, comparison: Comparison, row: SkillReport, none_pass: bool
) -> SkillReport:
    """Accept a row that fails only as the accepted version does, and note one that mends it."""
    assert plan.target
    if not any(one.key == row.key and one.against == ACCEPTED_VERSION for one in plan.rows):
        return row
    edits = (plan.target.accepted.get(one.path) for one in comparison.members or [comparison])
    records = plan.known.only(key for edit in edits if edit for key in edit.keys).records
    if not (accepted := [one.as_row() for one in records if one.split == row.split]):
        return row
    if all(_mends(row, one) for one in accepted):
        return row.model_copy(update={"notes": (*row.notes, MENDED)})
    last = accepted[-1]
    if row.verdict == "unmeasured":
        same = none_pass and _mostly_failed(last, comparison)
        row = row.model_copy(update={"why": FAILS_AS_ACCEPTED}) if same else row
    else:
        causes = _NOT_RELATIVE & {cause for one in accepted for cause in one.causes}
        same = bool(row.causes) and {*row.causes} <= causes
    return row.model_copy(update={"accepted": last.accepted}) if same else row


def without_mended(plan: RunPlan, rows: Sequence[SkillReport]) -> list[SkillReport]:
    """Leave out the accepted drops that the rows against the accepted version show to be gone."""
    earlier = {key for e in plan.target.accepted.values() for key in e.keys} if plan.target else ()
    later = [row for row in rows if row.against == ACCEPTED_VERSION]
    mended = {(row.path, row.split) for row in later}
    mended -= {(row.path, row.split) for row in later if MENDED not in row.notes}
    return [row for row in rows if not (row.key in earlier and (row.path, row.split) in mended)]


def _mostly_failed(accepted: SkillReport, comparison: Comparison) -> bool:
    """Had the accepted version passed most cases, something else would be failing them now."""
    if accepted.path != comparison.path and accepted.regression:  # Its rate is of many skills.
        return any(case.task.key in accepted.regression.cases for case in comparison.cases)
    rate = accepted.arm("head").pass_rate
    return rate is not None and rate <= _MOSTLY_FAILING


def _mends(row: SkillReport, accepted: SkillReport) -> bool:
    """Whether head is back where base was, on all that had fallen."""
    if row.verdict not in ("no_drop", "improved") or not {*accepted.causes} <= {"case", "suite"}:
        return False
    means = {case.id: (case.mean("base"), case.mean("head")) for case in row.cases}
    for broke in accepted.breaks:
        fallen, now = means.get(broke.case, (None, None))
        if fallen is None or now is None or not fallen < (broke.before or 1) <= now:
            return False
    if accepted.breaks and "suite" not in accepted.causes:
        return True
    is_back = (row.arm("head").pass_rate or 0) >= (accepted.arm("base").pass_rate or 1)
    return is_back and (row.verdict == "improved" or bool(accepted.breaks))
