"""Broken cases in words. Cases that broke in the same way are told together."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from skilleval_action.core.text import count
from skilleval_action.report import rich_text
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
MISSES = ("It now misses {checks}.", "They now miss {checks}.")
ALSO = "Also broken: {cases}."


class Kind(NamedTuple):
    by_faults: bool
    checks: tuple[str, ...]


def by_kind(row: Row) -> dict[Kind, list[Break]]:
    """Group the broken cases by how they broke, largest fall first."""
    kinds = defaultdict(list)
    for broke in sorted(row.skill.breaks, key=lambda each: (each.after or 0) - (each.before or 0)):
        case = row.cases.get(broke.case)
        checks = tuple(case.checks[at] for at in broke.checks) if case else ()
        kinds[Kind(broke.by_faults, checks)].append(broke)
    return kinds


def sentences(row: Row) -> Iterator[Line]:
    kinds = list(by_kind(row).items())
    for kind, broken in kinds[:MAX_KINDS]:
        yield _describe(row, kind, broken)
    if rest := [broke for _, broken in kinds[MAX_KINDS:] for broke in broken]:
        cases = [fill("case {id}", id=row.case_name(broke.case)) for broke in rest]
        yield fill(ALSO, cases=rich_text.listing(cases, 10))


def _describe(row: Row, kind: Kind, broken: list[Break]) -> Line:
    several = len(broken) > 1
    name = row.case_name if several else row.case_title
    fell = fill(
        (FAULTS if kind.by_faults else FELL)[several],
        cases=rich_text.listing(
            [fill("**{name}**", name=name(broke.case)) for broke in broken], 10
        ),
        before=_mean([broke.before for broke in broken]),
        after=_mean([broke.after for broke in broken]),
        sessions=count(sum(broke.sessions for broke in broken), "fresh session"),
    )
    checks = rich_text.listing([rich_text.quoted(text) for text in kind.checks], 2)
    return rich_text.join(" ", [fell, fill(MISSES[several], checks=checks)]) if checks else fell


def _mean(rates: list[float | None]) -> str:
    known = [rate for rate in rates if rate is not None]
    return percent(fmean(known) if known else None)
