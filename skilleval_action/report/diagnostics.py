"""What the sessions say about the suite itself. None of it decides the verdict."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from skilleval_action.core.outcome import Reason
from skilleval_action.core.text import count
from skilleval_action.report import headline, rich_text
from skilleval_action.report.number_format import percent, points
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import CaseReport

NO_HEADROOM_FROM = 0.95
FLAKY_BETWEEN = (0.2, 0.8)

REASONS = {
    Reason.TIMEOUT: "timed out",
    Reason.TURN_LIMIT: "hit the turn limit",
    Reason.DENIED: "a tool was denied",
    Reason.SKILL_NOT_LOADED: "the skill did not load",
    Reason.WRONG_MODEL: "another model answered",
    Reason.CRASH: "the agent crashed",
    Reason.CUT_OFF: "the answer was cut off",
    Reason.CONNECTION: "no connection",
    Reason.SETUP_FAILED: "the case's set-up failed",
    Reason.JUDGE_FAILED: "grading failed",
    Reason.UNREADABLE_DOCUMENT: "a document could not be read",
    Reason.NOT_GRANTED: "needs something that is not granted",
}
SPREAD = (
    "A case's score moves by about {session} from one session to the next, and the pass rate of "
    "one run of the suite by about {suite} (standard deviations)."
)
STEADY = "With this version of the skill, repeats of a case got the same score."
ALWAYS_FAILS = (
    "{cases} scored 0 in every session. Read the transcripts: the prompt may be ambiguous, or a "
    "check wrong."
)
MISROUTED = (
    "{wrong} of {total} queries went the wrong way at least once. An agent chooses a skill by its "
    "`description`, so say there when to use it, and when not."
)
FREE = "{checks} passed in every session without the skill too, and so cannot show its lift."
FLAKY = "{checks} passed in some sessions of the same version and failed in others."
NO_HEADROOM = (
    "At {rate} the suite can show a drop but hardly a gain. Add harder cases, or aim "
    "`skilleval hillclimb` at cost, latency or length at equal quality."
)
TOKENS = "{lift} points of lift for {extra} tokens a session ({head} against {none})."
TOKEN_RATE = "That is {lift} for each 1,000 tokens."
NOT_UNDERSTOOD = "Left out of the suite: {keys}."


class Place(NamedTuple):
    case: str
    check: int | None = None


class Diagnostic(NamedTuple):
    title: str
    line: Line
    flag: str = ""
    """Marks its places in the page's grid."""
    places: tuple[Place, ...] = ()


def of(row: Row) -> list[Diagnostic]:
    finders = (_always_fails, _flaky, _free, _no_headroom, _spread, _tokens)
    if row.skill.split == "triggers":
        return list(_misrouted(row))
    return [found for find in finders for found in find(row)]


def brief(row: Row) -> list[Line]:
    return [fill("**{title}.** {line}", title=found.title, line=found.line) for found in of(row)]


def reason_text(reason: Reason) -> str:
    return REASONS.get(reason) or reason.replace("_", " ")


def invalid(row: Row) -> list[Line]:
    """Invalid sessions by reason, commonest first, each with its arms and an example."""
    totals: Counter[Reason] = Counter()
    for arm in row.arms:
        totals.update(row.skill.arm(arm).invalid_by_reason)
    details = {s.reason: s.detail for s in reversed(row.skill.sessions) if s.detail.strip()}
    found = []
    for reason, total in totals.most_common():
        by_arm = [
            f"{name}: {number:,}"
            for arm, name in row.arms.items()
            if (number := row.skill.arm(arm).invalid_by_reason.get(reason))
        ]
        line = fill(f"{total:,} × {reason_text(reason)} ({', '.join(by_arm)})")
        found.append(rich_text.join(": ", [line, fill("`{text}`", text=details.get(reason, ""))]))
    return found


def warnings(row: Row) -> list[Line]:
    found = list(headline.problems(row, "warning"))
    if keys := row.skill.not_understood:
        found.append(fill(NOT_UNDERSTOOD, keys=rich_text.names(keys, 12)))
    return found


def _always_fails(row: Row) -> Iterator[Diagnostic]:
    places = []
    for case in row.skill.cases:
        scores = [*case.arm("head").scores, *case.arm("base").scores]
        if len(scores) > 1 and not any((*scores, *case.arm("none").scores)):
            places.append(Place(case.id))
    if places:
        ids = rich_text.listing([fill("{id}", id=place.case) for place in places], 6)
        cases = fill("Case {ids}" if len(places) == 1 else "Cases {ids}", ids=ids)
        line = fill(ALWAYS_FAILS, cases=cases)
        yield Diagnostic("Always fails", line, "always fails", tuple(places))


def _misrouted(row: Row) -> Iterator[Diagnostic]:
    cases = row.skill.cases
    if places := [Place(case.id) for case in cases if min(case.arm("head").scores, default=1) < 1]:
        line = fill(MISROUTED, wrong=f"{len(places):,}", total=f"{len(cases):,}")
        yield Diagnostic("Misrouted", line, "misrouted", tuple(places))


def _checks(
    row: Row, title: str, template: str, flag: str, test: Callable[[CaseReport, int], bool]
) -> Iterator[Diagnostic]:
    cases = row.skill.cases
    found = [(case, at) for case in cases for at in range(len(case.checks)) if test(case, at)]
    if found:
        case, at = found[0]
        example = fill("{check} in case {id}", check=rich_text.quoted(case.checks[at]), id=case.id)
        total = count(sum(len(case.checks) for case in cases), "check")
        several = fill(f"{len(found):,} of {total}, such as {{example}},", example=example)
        line = fill(template, checks=example if len(found) == 1 else several)
        yield Diagnostic(title, line, flag, tuple(Place(case.id, at) for case, at in found))


def _free(row: Row) -> Iterator[Diagnostic]:
    def free(case: CaseReport, check: int) -> bool:
        return case.check_rate("none", check) == 1 == case.check_rate("head", check)

    return _checks(row, "Passes without the skill", FREE, "passes without the skill", free)


def _flaky(row: Row) -> Iterator[Diagnostic]:
    broken = {(broke.case, check) for broke in row.skill.breaks for check in broke.checks}
    low, high = FLAKY_BETWEEN

    def flaky(case: CaseReport, check: int) -> bool:
        rate = case.check_rate("head", check)
        return rate is not None and low <= rate <= high and (case.id, check) not in broken

    return _checks(row, "Flaky", FLAKY, "flaky", flaky)


def _no_headroom(row: Row) -> Iterator[Diagnostic]:
    rate = row.skill.arm("head").pass_rate
    if rate is not None and rate >= NO_HEADROOM_FROM:
        yield Diagnostic("No headroom", fill(NO_HEADROOM, rate=percent(rate)))


def _spread(row: Row) -> Iterator[Diagnostic]:
    repeats = [case.arm("head").scores for case in row.skill.cases]
    variances = [statistics.variance(scores) for scores in repeats if len(scores) > 1]
    if variances:
        spread = 100 * math.sqrt(statistics.fmean(variances))
        session, suite = (count(round(s), "point") for s in (spread, spread / len(repeats) ** 0.5))
        line = fill(SPREAD, session=session, suite=suite) if spread else fill(STEADY)
        yield Diagnostic("Run-to-run spread", line)


def _tokens(row: Row) -> Iterator[Diagnostic]:
    lift = row.skill.lift
    head, none = (row.skill.arm(arm).mean_tokens for arm in ("head", "none"))
    if lift and head and none:
        extra = round(head - none)
        line = fill(
            TOKENS,
            lift=points(lift.delta),
            extra=f"{abs(extra):,} {'fewer' if extra < 0 else 'more'}" if extra else "no more",
            head=f"{head:,.0f}",
            none=f"{none:,.0f}",
        )
        if extra >= 1000:
            rate = fill(TOKEN_RATE, lift=points(lift.delta * 1000 / extra, 1))
            line = rich_text.join(" ", [line, rate])
        yield Diagnostic("Lift for its tokens", line)
