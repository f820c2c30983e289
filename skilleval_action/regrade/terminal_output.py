"""What `skilleval grade` prints."""

import textwrap
from collections.abc import Iterator

from skilleval_action.core import excerpts
from skilleval_action.core.text import count
from skilleval_action.pipeline.cost_estimate import CostEstimate
from skilleval_action.regrade import human_review, types
from skilleval_action.report.number_format import dollars, duration, interval, percent, rate

PROMPT_ROOM, ANSWER_ROOM = 600, 4000
MARKS = {True: "met", False: "MISSED", None: "not asked"}

ESTIMATE = "{gradings} to make, {calls}: {cost}, about {time}. The cap is {cap}. No agent runs."
FREE = "{gradings} to make, none by the judge: $0.00. No agent runs."
STEADY = "Graded twice: none of {verdicts} flipped."
NOTHING_TO_FLIP = "Graded twice: no verdict of a judge or a program to compare."
FLIPPED = "Graded twice: {tally} flipped. Reword these claims, or check them by code:"
PREFERRED = "Pairwise against {arm}: head won {won}, lost {lost} and tied {tied}."
HEAD_SHARE = "  Ties aside, head was preferred in {tally}."
FIRST_SHARE = "  The answer shown first was preferred in {tally}: {meaning}."
BIAS = {True: "the judge is biased by position", False: "no position bias is shown"}
STRONGER = "{model} against the tested model: {gain} points. {meaning}"
HIGHER = "It scores higher, as it should."
LOWER = "It scores lower: suspect the cases or the grader."
UNCLEAR = "It is not shown to score higher: add repeats, or suspect the cases or the grader."
KNOWN = "Known answers: {right} graded rightly, {wrong} wrongly, {undecided} undecided."
MISGRADED = {True: "This good answer fails:", False: "This bad answer passes:"}
ALL_REVIEWED = "Every stored answer has been reviewed."
HOW_TO_RECORD = (
    "Record your own verdicts with `skilleval grade {path} --verdict {id}=agree`, once for each "
    f"answer. A verdict is {human_review.CHOICES}."
)
AGREEMENT = "The grader agrees with you on {answers}"
DISPUTED = "Mend the checks or the case where it differs:"
FAILED = "Not graded: {count} ({reason}). {detail}"
SPENT = "Spent {cost}."


def estimate(gradings: int, calls: CostEstimate, cap: float) -> str:
    return (ESTIMATE if calls.count else FREE).format(
        gradings=count(gradings, "grade"),
        calls=count(calls.count, calls.unit),
        cost="cost unknown" if calls.cost_usd is None else dollars(calls.cost_usd),
        time=duration(calls.seconds or 0),
        cap=dollars(cap),
    )


def _tally(tally: types.Tally, noun: str = "") -> str:
    counted = f"{tally.hits} of {count(tally.total, noun) if noun else tally.total}"
    return f"{counted}, {rate(tally.rate)}"


def _line(text: str) -> str:
    return excerpts.clip(" ".join(text.split()))


def _quoted(text: str, room: int) -> str:
    # A margin on every line, so that an answer cannot pass for the verdicts.
    return textwrap.indent(excerpts.clip(text.strip(), room), "  | ", lambda _: True)


def answer(shown: types.Answer) -> str:
    lines = [
        f"Answer {shown.id}, case {shown.case}, scored {percent(shown.score)}",
        "  Prompt:",
        _quoted(shown.prompt, PROMPT_ROOM),
        "  Answer:",
        _quoted(shown.answer, ANSWER_ROOM),
    ]
    for name, text in shown.deeds:
        lines += [f"  {name.replace('-', ' ').capitalize()}:", _quoted(text, ANSWER_ROOM)]
    for outcome in shown.verdicts:
        lines.append(f"  {outcome.number}. {MARKS[outcome.met]}: {_line(outcome.check)}")
        lines += [f"     {_line(outcome.evidence)}"] if outcome.evidence else []
    return "\n".join(lines)


def _table(skill: types.Regraded) -> Iterator[str]:
    arms = skill.arms.values()
    cases = dict.fromkeys(case for scores in arms for case in scores.cases)
    rows = [
        ["Case", *skill.arms],
        *([_line(case), *(percent(s.cases.get(case)) for s in arms)] for case in cases),
        ["Pass rate", *(percent(scores.pass_rate) for scores in arms)],
        ["Sessions", *(f"{scores.sessions:,}" for scores in arms)],
    ]
    width = max(len(row[0]) for row in rows)
    for name, *cells in rows if cases else ():
        yield "  " + name.ljust(width) + "".join(cell.rjust(10) for cell in cells)
    for name, delta in (("Change", skill.change), ("Lift", skill.lift)):
        yield from [f"  {name}: {interval(delta)} points"] if delta else []


def _twice(twice: types.Twice) -> Iterator[str]:
    if not twice.flipped.total:
        yield NOTHING_TO_FLIP
    elif not twice.flips:
        yield STEADY.format(verdicts=count(twice.flipped.total, "verdict"))
    else:
        yield FLIPPED.format(tally=_tally(twice.flipped, "verdict") + ",")
    for flip in twice.flips:
        yield f"  case {flip.case}, {flip.flips} of {flip.sessions}: {_line(flip.check)}"
        yield f"    met: {_line(flip.evidence_met)}"
        yield f"    missed: {_line(flip.evidence_missed)}"


def _pairwise(pairwise: types.Pairwise) -> Iterator[str]:
    head, first = pairwise.head_preferred, pairwise.first_preferred
    tied = len(pairwise.matches) - head.total
    yield PREFERRED.format(
        arm=pairwise.against, won=head.hits, lost=head.total - head.hits, tied=tied
    )
    if first.rate:
        yield HEAD_SHARE.format(tally=_tally(head))
        biased = not first.rate.low <= 0.5 <= first.rate.high
        yield FIRST_SHARE.format(tally=_tally(first), meaning=BIAS[biased])


def _stronger(stronger: types.Stronger) -> Iterator[str]:
    gain = stronger.gain
    meaning = HIGHER if gain and gain.low > 0 else LOWER if gain and gain.high < 0 else UNCLEAR
    yield STRONGER.format(model=stronger.model, gain=interval(gain), meaning=meaning)


def _known(known: types.Known) -> Iterator[str]:
    yield KNOWN.format(right=known.right, wrong=len(known.wrong), undecided=known.undecided)
    for wrong in known.wrong:
        yield from ("", MISGRADED[wrong.good], answer(wrong))


def _review(skill: types.Regraded) -> Iterator[str]:
    if not skill.review:
        yield ALL_REVIEWED
        return
    yield from (answer(shown) + "\n" for shown in skill.review)
    yield HOW_TO_RECORD.format(path=skill.path, id=skill.review[0].id)


def _agreement(agreement: types.Agreement) -> Iterator[str]:
    verdicts = (
        f", and on {_tally(agreement.verdicts, 'verdict')}" if agreement.verdicts.total else ""
    )
    yield f"{AGREEMENT.format(answers=_tally(agreement.answers, 'answer'))}{verdicts}."
    if agreement.disputed:
        yield from (DISPUTED, *(f"  {_line(dispute)}" for dispute in agreement.disputed))


def _paragraphs(skill: types.Regraded) -> Iterator[Iterator[str]]:
    yield iter([f"{skill.name} ({skill.model})", *_table(skill)])
    if skill.twice:
        yield _twice(skill.twice)
    if skill.pairwise:
        yield _pairwise(skill.pairwise)
    if skill.stronger:
        yield _stronger(skill.stronger)
    if skill.known:
        yield _known(skill.known)
    if skill.review is not None and skill.arms:
        yield _review(skill)
    if skill.agreement:
        yield _agreement(skill.agreement)


def render(result: types.RegradeReport) -> str:
    paragraphs = ["\n".join(lines) for skill in result.skills for lines in _paragraphs(skill)]
    cost = result.cost_usd
    ending = [
        *result.missing,
        *(FAILED.format(**dict(failure)).rstrip() for failure in result.failures),
        SPENT.format(cost="an unknown amount" if cost is None else dollars(cost)),
    ]
    return "\n\n".join([*paragraphs, "\n".join(ending)])
