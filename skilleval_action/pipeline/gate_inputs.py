"""Turns cases and finished sessions into the shapes and results that the gate works on."""

from skilleval_action.core import retry
from skilleval_action.core.outcome import SKILL_FAULTS, Reason
from skilleval_action.gate.types import CaseShape, SessionResult
from skilleval_action.grading import grade
from skilleval_action.pipeline import missing_dependencies
from skilleval_action.runner.types import JobResult
from skilleval_action.suites.types import Case, Rubric

UNGRADABLE = SKILL_FAULTS | {Reason.JUDGE_FAILED, Reason.UNREADABLE_DOCUMENT}
"""Grading that fails in these ways can be the answer's doing."""
CANNOT_START = frozenset({Reason.NOT_GRANTED, Reason.SETUP_FAILED})


def result_of(run: JobResult) -> SessionResult:
    """Summarise a finished job for the gate."""
    outcome = run.attempts[-1].outcome if run.attempts else None
    valid = outcome if run.score is not None else None
    failure = (run.grade and run.grade.reason) or (outcome and outcome.reason)
    ungradable = run.grade is not None and run.grade.reason in UNGRADABLE
    rubric, lift_score = run.job.case.rubric, None
    if valid and run.grade and (shared := without_skill_checks(rubric)) is not rubric:
        lift_score = grade.score(shared.checks, run.grade.verdicts)
    return SessionResult(
        score=run.score,
        checks=tuple(verdict.met for verdict in run.grade.verdicts) if run.grade else (),
        faults=run.faults + ungradable,
        stopped=run.stopped is not None,
        cost_usd=valid.usage.cost_usd if valid else None,
        tokens=valid.usage.tokens if valid else None,
        seconds=valid.seconds if valid else None,
        cannot_start=failure in CANNOT_START,
        at_limit=failure in retry.LIMITS,
        lift_score=lift_score,
        lacked=bool(valid and run.score != 1 and missing_dependencies.in_transcript(valid)),
    )


def shape_of(case: Case, *, added: bool = False) -> CaseShape:
    """Describe a case to the gate, before it has run."""
    checks = case.rubric.checks
    counted = [check for check in checks if check.weight or check.hard] or checks
    return CaseShape(
        weights=tuple(check.weight for check in checks),
        hard=tuple(check.hard for check in checks),
        added=added,
        met_by_empty=tuple(check.is_about_skill or check.met_by_empty_answer() for check in checks),
        in_lift=not all(check.is_about_skill for check in counted),
    )


def for_no_skill(case: Case) -> Case:
    """Return the case as a session without the skill is graded on it."""
    return case.model_copy(update={"rubric": without_skill_checks(case.rubric)})


def without_skill_checks(rubric: Rubric) -> Rubric:
    """Take the weight off the checks that only a session with the skill can meet."""
    counts = [c.is_about_skill and bool(c.weight or c.hard) for c in rubric.checks]
    if not any(counts) or all(check.is_about_skill for check in rubric.checks):
        return rubric
    checks = tuple(
        check.model_copy(update={"weight": 0, "hard": False}) if left_out else check
        for check, left_out in zip(rubric.checks, counts, strict=True)
    )
    return rubric.model_copy(update={"checks": checks})
