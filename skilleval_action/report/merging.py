"""One report from the reports of several runners."""

from collections.abc import Sequence

from skilleval_action.core.errors import InputError
from skilleval_action.report.schema import Report, SessionCounts, overall

NOTHING = "There are no reports to merge."
MIXED = "The reports are not of one run: they differ in their {field}."


def merge(reports: Sequence[Report]) -> Report:
    """Join the rows and add up the spending. A part that failed with no row still fails."""
    if not reports:
        raise InputError(NOTHING)
    for field in ("command", "head", "base"):
        if len({getattr(report, field) for report in reports}) > 1:
            raise InputError(MIXED.format(field=field))
    skills = tuple(skill for report in reports for skill in report.skills)
    verdicts = {overall(skills), *(report.verdict for report in reports)}
    costs = [report.cost_usd for report in reports]
    known = sum(report.cost_usd or report.known_cost_usd for report in reports)
    counts = {
        name: sum(getattr(report.sessions, name) for report in reports)
        for name in SessionCounts.model_fields
    }
    return reports[0].model_copy(
        update={
            "verdict": min(verdicts, key=("fail", "error", "pass").index),
            "created": max(report.created for report in reports),
            "cost_usd": None if None in costs else known,
            "known_cost_usd": known if None in costs else 0,
            "seconds": max(report.seconds for report in reports),
            "sessions": SessionCounts(**counts),
            "notes": tuple(dict.fromkeys(note for report in reports for note in report.notes)),
            "skills": skills,
        }
    )
