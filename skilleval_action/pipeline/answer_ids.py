"""The names by which the report's page and `skilleval grade` know a graded answer."""

from skilleval_action.core.content import digest
from skilleval_action.core.work import Work
from skilleval_action.grading.types import Grade
from skilleval_action.runner.types import Job


def session_key(job: Job, work: Work) -> str:
    return digest(job.group, job.repeat, work)


def of(key: str, job: Job, grade: Grade) -> str:
    """Return an id that changes with the verdicts, so that a person's verdict is never stale."""
    pairs = zip(job.case.rubric.checks, grade.verdicts, strict=True)
    return digest(key, job.case.id, [(check.text, verdict.met) for check, verdict in pairs])[:8]
