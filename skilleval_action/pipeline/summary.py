"""Makes the report from a plan and its measured rows. It loads neither gate nor runner."""

from collections.abc import Sequence
from datetime import UTC, datetime

from skilleval_action.pipeline.types import Plan
from skilleval_action.report.schema import Report, SkillReport, overall


def report(plan: Plan, measured: Sequence[SkillReport] = ()) -> Report:
    skills = (*measured, *(skill.as_row() for skill in plan.not_run))
    return Report(
        verdict=overall(skills),
        command=plan.command,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        head=plan.head,
        base=plan.base,
        notes=plan.notes,
        unchecked=plan.unchecked,
        skills=skills,
    )
