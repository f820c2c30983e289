"""Known-good and known-bad answers, put through the whole grader, judge included."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skilleval_action.core.outcome import Outcome
from skilleval_action.core.work import Work
from skilleval_action.regrade import human_review
from skilleval_action.regrade.label_store import LabelStore
from skilleval_action.regrade.pass_rates import Grades
from skilleval_action.regrade.stored_sessions import RegradeTarget, StoredAnswer
from skilleval_action.regrade.types import Known, Misgraded
from skilleval_action.suites.types import Case


@dataclass(frozen=True)
class KnownAnswer:
    good: bool
    item: StoredAnswer | None
    """None when no check can be made on it."""
    whole: bool = True
    """Every check of the case is made."""


def _text_only(target: RegradeTarget, case: Case, text: str, good: bool) -> KnownAnswer:
    checks = tuple(check for check in case.rubric.checks if check.reads_only_answer)
    cut = case.model_copy(update={"rubric": case.rubric.model_copy(update={"checks": checks})})
    item = StoredAnswer("known", target.job(cut, None, "known"), Work(outcome=Outcome(answer=text)))
    return KnownAnswer(good, item if checks else None, whole=checks == case.rubric.checks)


def examples(
    target: RegradeTarget, stored: Sequence[StoredAnswer], labels: LabelStore
) -> Iterator[KnownAnswer]:
    sessions = {(item.case.id, item.key): item for item in stored}
    for case in target.cases:
        reviewed = labels.on(case)
        for own in reviewed:
            if item := sessions.get((case.id, own.session)):
                yield KnownAnswer(own.good, item)
            elif own.needs_session:
                yield KnownAnswer(own.good, None)
            else:
                yield _text_only(target, case, own.answer, own.good)
        taken = {(own.answer, own.good) for own in reviewed}
        for good, texts in ((True, case.good_answers), (False, case.bad_answers)):
            yield from (_text_only(target, case, t, good) for t in texts if (t, good) not in taken)


def summary(known: Sequence[KnownAnswer], grades: Grades) -> Known:
    right, wrong = 0, []
    for example in known:
        if example.item and (grade := grades.get(example.item)):
            if (grade.score == 1) == example.good:
                right += 1
            elif example.good or example.whole:  # a check that was left out might catch a bad one
                shown = human_review.answer(example.item, grade)
                wrong.append(Misgraded(**dict(shown), good=example.good))
    return Known(right=right, undecided=len(known) - right - len(wrong), wrong=tuple(wrong))
