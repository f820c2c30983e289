"""Turns cases and finished sessions into the shapes and results that the gate works on."""

import re
from contextlib import suppress

from skilleval_action.core.outcome import SKILL_FAULTS, Reason
from skilleval_action.core.work import CannotGrade
from skilleval_action.gate.types import CaseShape, SessionResult
from skilleval_action.grading import grade
from skilleval_action.runner.types import JobResult
from skilleval_action.suites.types import (
    Case,
    Check,
    Claim,
    ProseHeuristic,
    Rubric,
    SkillFired,
    Used,
)

UNGRADABLE = SKILL_FAULTS | {Reason.JUDGE_FAILED}
"""Grading that fails in these ways can be the answer's doing."""
LIMITS = frozenset({Reason.TIMEOUT, Reason.TURN_LIMIT, Reason.OUTPUT_LIMIT, Reason.WORKSPACE_LIMIT})
CANNOT_START = frozenset({Reason.NOT_GRANTED, Reason.SETUP_FAILED})
_FORBIDS = re.compile(
    r"^\W*(?:\S+\s+){0,5}?"
    r"(?:not|no|never|nothing|none|neither|avoids?|refrains?|omits?|free of|\w+n['’]t"
    r"|nicht|keine?\w?|pas|aucune?|não|non|не|нет)\b"
    r"|^.{0,12}[不没未无]|(?:ない|ません|않는다|않음|없다|없음)\W*$",
    re.IGNORECASE,
)


def result_of(run: JobResult) -> SessionResult:
    """What the gate is told of one job."""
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
        at_limit=failure in LIMITS,
        lift_score=lift_score,
    )


def shape_of(case: Case, *, added: bool = False) -> CaseShape:
    """What the gate knows of a case before it has run."""
    checks = case.rubric.checks
    on_empty: list[bool | None] = [None] * len(checks)
    with suppress(CannotGrade):
        on_empty = [verdict.met for verdict in grade.answer(case.task, case.rubric, "")]
    counted = [check for check in checks if check.weight or check.hard] or checks
    return CaseShape(
        weights=tuple(check.weight for check in checks),
        hard=tuple(check.hard for check in checks),
        added=added,
        met_by_empty=tuple(map(_needs_no_work, checks, on_empty)),
        in_lift=not all(map(_asks_about_skill, counted)),
    )


def _needs_no_work(check: Check, met_by_empty_answer: bool | None) -> bool:
    if _asks_about_skill(check):
        return True
    if isinstance(check, Claim | ProseHeuristic):
        return check.negate or bool(_FORBIDS.search(check.text))
    if met_by_empty_answer is not None:
        return met_by_empty_answer
    # Trying a tool is not yet doing the work.
    return check.negate or isinstance(check, Used)


def _asks_about_skill(check: Check) -> bool:
    return check.skill_only or isinstance(check, SkillFired)


def without_skill_checks(rubric: Rubric) -> Rubric:
    """The rubric with no weight on checks that only a session with the skill can meet."""
    counts = [_asks_about_skill(c) and bool(c.weight or c.hard) for c in rubric.checks]
    if not any(counts) or all(map(_asks_about_skill, rubric.checks)):
        return rubric
    checks = tuple(
        check.model_copy(update={"weight": 0, "hard": False}) if left_out else check
        for check, left_out in zip(rubric.checks, counts, strict=True)
    )
    return rubric.model_copy(update={"checks": checks})
