"""A person checks the grader: a sample of graded answers, their own verdicts, and agreement."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from skilleval_action.checks import blinding
from skilleval_action.checks.base import CheckVerdict
from skilleval_action.core import excerpts
from skilleval_action.core.errors import InputError
from skilleval_action.core.work import Changes
from skilleval_action.grading import agent_messages, judge_input
from skilleval_action.grading import grade as grading
from skilleval_action.grading.types import Grade
from skilleval_action.pipeline import answer_ids
from skilleval_action.regrade.label_store import HumanLabel, LabelStore
from skilleval_action.regrade.pass_rates import Grades
from skilleval_action.regrade.stored_sessions import StoredAnswer
from skilleval_action.regrade.types import Agreement, Answer, CheckOutcome, tally

SAMPLE = 8
ACTIONS_ROOM = 4000
CHOICES = "agree, good, bad, or the numbers of the checks that were graded wrongly, such as 2,3"
BAD_VERDICT = f"{{said!r}} is not a verdict. Say {CHOICES}."
NO_SUCH_CHECK = "Answer {id} has no verdict number {number}."
UNSETTLED = "Some checks of answer {id} were never made. Say good or bad."
NOT_AN_ENTRY = "{entry!r}: write ID=VERDICT, such as 3fa9c2d1=agree."
DISPUTED = "case {case}: {what}"
WHOLE = {True: "a good answer fails", False: "a bad answer passes"}


def _passes(grade: Grade) -> bool:
    return grade.score == 1


def _actions(item: StoredAnswer) -> tuple[tuple[str, str], ...]:
    parts = judge_input.deeds(item.case.task, item.work)
    sections = [(name, text) for name, text in parts if text != judge_input.NO_CALLS]
    texts = excerpts.share([text for _, text in sections], ACTIONS_ROOM)
    return tuple(zip((name for name, _ in sections), texts, strict=True))


def _outcomes(item: StoredAnswer, grade: Grade) -> tuple[CheckOutcome, ...]:
    pairs = zip(item.case.rubric.checks, grade.verdicts, strict=True)
    return tuple(
        CheckOutcome(number=number, check=check.text, met=verdict.met, evidence=verdict.evidence)
        for number, (check, verdict) in enumerate(pairs, 1)
    )


def answer_id(item: StoredAnswer, grade: Grade) -> str:
    return answer_ids.of(item.key, item.job, grade)


def answer(item: StoredAnswer, grade: Grade) -> Answer:
    """Describe a graded answer for review, without saying which version gave it."""
    return Answer(
        id=answer_id(item, grade),
        case=item.case.id,
        prompt=item.case.task.prompt,
        answer=item.work.outcome.answer,
        deeds=_actions(item),
        score=grade.score or 0,
        verdicts=_outcomes(item, grade),
    )


def _work(item: StoredAnswer) -> tuple[object, ...]:
    return item.case.id, item.work.outcome.answer, item.key if _needs_session(item) else None


def _needs_session(item: StoredAnswer) -> bool:
    outcome = item.work.outcome
    has_narration = len(agent_messages.after_prompt(item.case.task, outcome)) > 1
    return item.work.changes != Changes() or has_narration or bool(blinding.calls(outcome))


def sample(grades: Grades, labels: LabelStore) -> list[StoredAnswer]:
    """Pick answers not yet reviewed, spread over the cases and over passes and failures."""
    seen = {_work(item) for item, _ in _reviewed(grades, labels)}
    unseen = {_work(item): item for item in sorted(grades, key=lambda item: item.key)}
    waiting = [item for work, item in unseen.items() if work not in seen]
    chosen: list[StoredAnswer] = []
    while waiting and len(chosen) < SAMPLE:
        cases = Counter(item.case.id for item in chosen)
        results = Counter(_passes(grades[item]) for item in chosen)
        chosen.append(min(waiting, key=lambda i: (results[_passes(grades[i])], cases[i.case.id])))
        waiting.remove(chosen[-1])
    return chosen


def entries(lines: Iterable[str]) -> dict[str, str]:
    """Parse ID=VERDICT lines."""
    found = {}
    for line in filter(None, (line.partition("#")[0].strip() for line in lines)):
        name, equals, said = line.partition("=")
        if not equals:
            raise InputError(NOT_AN_ENTRY.format(entry=line))
        found[name.strip().lower()] = said
    return found


def _corrected(item: StoredAnswer, grade: Grade, said: str) -> list[bool | None]:
    if said != "agree" and not re.fullmatch(r"[0-9]{1,6}(?:[ ,]+[0-9]{1,6})*", said):
        raise InputError(BAD_VERDICT.format(said=said))
    met = {outcome.number: outcome.met for outcome in _outcomes(item, grade)}
    for number in sorted(set(map(int, re.findall(r"\d+", said)))):
        if met.get(number) is None:
            raise InputError(NO_SUCH_CHECK.format(id=answer_id(item, grade), number=number))
        met[number] = not met[number]
    return list(met.values())


def label(item: StoredAnswer, grade: Grade, said: str) -> HumanLabel:
    said, checks = said.strip().lower(), item.case.rubric.checks
    whole: dict[str, bool | None] = {"good": True, "bad": None}
    met = [whole[said]] * len(checks) if said in whole else _corrected(item, grade, said)
    verdicts = [CheckVerdict(met=m is not False) for m in met]
    good = said != "bad" and grading.score(checks, verdicts) == 1
    if good and any(m is None and (c.weight or c.hard) for c, m in zip(checks, met, strict=True)):
        raise InputError(UNSETTLED.format(id=answer_id(item, grade)))
    return HumanLabel(
        case=item.case.id,
        answer=item.work.outcome.answer,
        good=good,
        session=item.key,
        needs_session=_needs_session(item),
        checks={check.text: m for check, m in zip(checks, met, strict=True) if m is not None},
    )


def _reviewed(grades: Grades, labels: LabelStore) -> Iterator[tuple[StoredAnswer, HumanLabel]]:
    for item in grades:
        yield from ((item, found) for found in labels.on(item.case) if found.session == item.key)


def agreement(grades: Grades, labels: LabelStore) -> Agreement | None:
    """Compare the grades with a person's recorded verdicts on the same sessions."""
    answers, disputed = [], []
    verdicts: list[bool] = []
    for item, own in _reviewed(grades, labels):
        outcomes = [r for r in _outcomes(item, grades[item]) if r.met is not None]
        same = {r.check: r.met == own.checks[r.check] for r in outcomes if r.check in own.checks}
        answers.append(_passes(grades[item]) == own.good)
        verdicts += same.values()
        differing = [check for check in same if not same[check]]
        for what in differing or ([] if answers[-1] else [WHOLE[own.good]]):
            disputed.append(DISPUTED.format(case=item.case.id, what=what))
    if not answers:
        return None
    disputes = tuple(dict.fromkeys(disputed))
    return Agreement(answers=tally(answers), verdicts=tally(verdicts), disputed=disputes)
