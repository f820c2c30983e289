"""What broke and which lines did it, in words. Cases that broke alike are told together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from skilleval_action.core.outcome import Reason
from skilleval_action.core.text import count
from skilleval_action.report import falls, rich_text, rule_text
from skilleval_action.report.number_format import percent
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import Break

MAX_KINDS = 3
FELL = (
    "Case {cases} fell from {before} to {after}, confirmed on {sessions}.",
    "Cases {cases} fell from {before} to {after} on average, confirmed on {sessions}.",
)
FAULTS = (
    "Case {cases} now ends without an answer more often, confirmed on {sessions}.",
    "Cases {cases} now end without an answer more often, confirmed on {sessions}.",
)
FAULTS_BY_REASON: dict[Reason | None, tuple[str, str]] = {
    Reason.UNREADABLE_DOCUMENT: (
        "Case {cases} now makes a damaged or unreadable document more often, confirmed on "
        "{sessions}.",
        "Cases {cases} now make a damaged or unreadable document more often, confirmed on "
        "{sessions}.",
    ),
    Reason.JUDGE_FAILED: (
        "Case {cases} now gives an ungradable answer more often, confirmed on {sessions}.",
        "Cases {cases} now give an ungradable answer more often, confirmed on {sessions}.",
    ),
}
MORE_FAULTS = "Its sessions end without an answer more often than before."
MORE_FAULTS_BY_REASON: dict[Reason | None, str] = {
    Reason.UNREADABLE_DOCUMENT: "Its documents are damaged or unreadable more often than before.",
    Reason.JUDGE_FAILED: "Its answers are ungradable more often than before.",
}
MISSES = ("It now misses {checks}.", "They now miss {checks}.")
ALSO = "Also broken: {cases}."
UNCONFIRMED = "Lower in this run, but not confirmed: {cases}."
FELL_MOST = "The checks that fell most: {checks}."
FALLEN_CHECK = "{check} ({before} → {after}, {where})"
BLAME = "{undoing} brings it back."
COUNTED_BLAME = "{undoing} brings it back ({met} of {sessions})."
MOST_NAMED = 50


class Kind(NamedTuple):
    wording: tuple[str, str]
    """For one case, and for several."""
    checks: tuple[str, ...]


def by_kind(row: Row) -> dict[Kind, list[Break]]:
    """Group the broken cases by how they broke, largest fall first."""
    kinds = defaultdict(list)
    for broke in sorted(row.skill.breaks, key=lambda each: (each.after or 0) - (each.before or 0)):
        case = row.cases.get(broke.case)
        checks = tuple(case.checks[at] for at in broke.checks) if case else ()
        wording = FAULTS_BY_REASON.get(broke.reason, FAULTS) if broke.by_faults else FELL
        kinds[Kind(wording, checks)].append(broke)
    return kinds


def sentences(row: Row) -> Iterator[Line]:
    kinds = list(by_kind(row).items())
    for kind, broken in kinds[:MAX_KINDS]:
        yield _describe(row, kind, broken)
    if rest := [broke for _, broken in kinds[MAX_KINDS:] for broke in broken]:
        cases = [fill("case {id}", id=name) for name in _names(row, rest)]
        yield fill(ALSO, cases=rich_text.listing(cases, MOST_NAMED))


def more_faults(row: Row) -> Line:
    """Say how more sessions are invalid across the suite, going by the reason that grew most."""
    head, base = (Counter(row.skill.arm(arm).invalid_by_reason) for arm in ("head", "base"))
    reason = next((reason for reason, _ in (head - base).most_common(1)), None)
    return fill(MORE_FAULTS_BY_REASON.get(reason, MORE_FAULTS))


def blame(row: Row) -> Line:
    """Name the hunks whose undoing mends what broke, and say what is left unexplained."""
    hunks, said = row.skill.blame, []
    if hunks:
        # Hunks that mend different cases have different counts, and no one count is true of all.
        undone, *others = {hunk.undone for hunk in hunks}
        said.append(
            fill(
                COUNTED_BLAME if undone.sessions and not others else BLAME,
                undoing=rule_text.undoing(row),
                met=undone.met,
                sessions=count(undone.sessions, "session"),
            )
        )
    return rich_text.join(" ", [*said, rich_text.sentence(row.skill.blame_note)])


def unconfirmed(row: Row) -> Line:
    fell = set(row.skill.unconfirmed_cases)
    cases = [fill("case {id}", id=row.case_name(case)) for case in row.cases if case in fell]
    return fill(UNCONFIRMED, cases=rich_text.listing(cases, 10)) if cases else Line()


def fell_most(row: Row) -> Line:
    """Name the checks behind a drop of the whole suite."""
    checks = [
        fill(
            FALLEN_CHECK,
            check=rich_text.quoted(text),
            before=percent(before),
            after=percent(after),
            where=count(len(ids), "case") if ids[1:] else f"case {row.case_name(ids[0])}",
        )
        for text, before, after, ids in falls.across_cases(row)[: rich_text.NAMED]
    ]
    return fill(FELL_MOST, checks=rich_text.listing(checks)) if checks else Line()


def _names(row: Row, broken: list[Break]) -> list[str]:
    """The cases' names, in the suite's order."""
    order = {case: at for at, case in enumerate(row.cases)}
    ids = sorted((broke.case for broke in broken), key=lambda case: order.get(case, len(order)))
    return [row.case_name(case) for case in ids]


def _describe(row: Row, kind: Kind, broken: list[Break]) -> Line:
    several = len(broken) > 1
    names = _names(row, broken) if several else [row.case_title(broken[0].case)]
    fell = fill(
        kind.wording[several],
        cases=rich_text.listing([fill("**{name}**", name=name) for name in names], MOST_NAMED),
        before=_mean([broke.before for broke in broken]),
        after=_mean([broke.after for broke in broken]),
        sessions=count(sum(broke.sessions for broke in broken), "fresh session"),
    )
    checks = rich_text.listing([rich_text.quoted(text) for text in kind.checks], 2)
    return rich_text.join(" ", [fell, fill(MISSES[several], checks=checks)]) if checks else fell


def _mean(rates: list[float | None]) -> str:
    known = [rate for rate in rates if rate is not None]
    return percent(fmean(known) if known else None)
