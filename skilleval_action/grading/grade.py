"""Grades a session against a rubric: checks in code first, then programs, then the judge."""

import logging
from collections.abc import Sequence

from skilleval_action.checks.base import CheckVerdict, GradedSession, NotReported
from skilleval_action.checks.document_reader import DocumentReader
from skilleval_action.checks.registry import Check
from skilleval_action.core.work import CannotGrade, Shell, Work
from skilleval_action.grading import agent_messages
from skilleval_action.grading.judge import Judge
from skilleval_action.grading.session_files import SessionFiles
from skilleval_action.grading.types import Grade
from skilleval_action.suites.types import Rubric, Task

log = logging.getLogger(__name__)

VERSION = 4
"""Part of a stored grade's key. Raise it when the same work could get another grade."""

LEFT_OUT = "Left out of the score. {cause}"


def _missed_hard(checks: Sequence[Check], verdicts: Sequence[CheckVerdict]) -> bool:
    return any(c.hard and v.met is False for c, v in zip(checks, verdicts, strict=True))


def _can_be_left_out(check: Check, checks: Sequence[Check]) -> bool:
    """Whether the check is only about the skill's own use, and others can score the session."""
    about_skill = check.skill_only or (check.is_about_skill and not check.weight)
    others = any(other.weight and not other.skill_only for other in checks)
    return about_skill and others and not check.hard


def score(checks: Sequence[Check], verdicts: Sequence[CheckVerdict]) -> float:
    """Return the weighted share of decided checks that are met, or 0 if a hard one was missed."""
    decided = [(c.weight, v) for c, v in zip(checks, verdicts, strict=True) if v.met is not None]
    if _missed_hard(checks, verdicts) or not decided:
        return 0
    if not any(weight for weight, _ in decided):
        decided = [(1, verdict) for _, verdict in decided]
    return sum(weight * v.credit for weight, v in decided) / sum(weight for weight, _ in decided)


def answer(task: Task, rubric: Rubric, text: str) -> list[CheckVerdict]:
    """Grade the checks that an answer alone decides. The rest are None. May raise CannotGrade."""
    return [check.with_negation(check.grade_answer(text)) for check in rubric.checks]


def _all_but_claims(
    checks: Sequence[Check], session: GradedSession
) -> tuple[list[CheckVerdict], CannotGrade | None]:
    """Return the verdicts of code and programs, and the first failure to reach one."""
    verdicts = [CheckVerdict(met=None)] * len(checks)
    failure: CannotGrade | None = None
    coded = [(at, check) for at, check in enumerate(checks) if not check.judged]
    # Programs come after the other checks, since they may change the workspace.
    for at, check in sorted(coded, key=lambda pair: pair[1].runs_code):
        if check.runs_code and (failure or _missed_hard(checks, verdicts)):
            break
        try:
            verdicts[at] = check.with_negation(check.grade(session))
        except CannotGrade as error:
            log.debug("A `%s` check has no verdict: %s", check.type, error.reason)
            if isinstance(error, NotReported) and _can_be_left_out(check, checks):
                verdicts[at] = CheckVerdict(met=None, evidence=LEFT_OUT.format(cause=error))
            else:
                failure = failure or error
    return verdicts, failure


def grade(
    task: Task, rubric: Rubric, work: Work, *, judge: Judge, shell: Shell, documents: DocumentReader
) -> Grade:
    checks = rubric.checks
    messages = agent_messages.after_prompt(task, work.outcome)
    files = SessionFiles(task, work.changes, shell)
    session = GradedSession(
        task.prompt, messages, work, task.stubs, files, shell, judge.consult, documents
    )
    verdicts, failure = _all_but_claims(checks, session)

    claims = {at: check for at, check in enumerate(checks) if check.judged}
    if claims and not failure and not _missed_hard(checks, verdicts):
        try:
            texts = [claim.text for claim in claims.values()]
            decided = judge.decide(texts, task, rubric, work, documents)
            for (at, claim), verdict in zip(claims.items(), decided, strict=True):
                verdicts[at] = claim.with_negation(verdict)
        except CannotGrade as error:
            failure = error

    billed = Grade(score=None, judge_model=judge.model, usage=judge.usage)
    if failure and not _missed_hard(checks, verdicts):
        return billed.model_copy(update={"reason": failure.reason, "detail": str(failure)})
    return billed.model_copy(update={"score": score(checks, verdicts), "verdicts": tuple(verdicts)})
