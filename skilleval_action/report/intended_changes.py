"""Tells a red that the change itself expects, since it rewrites the cases that now fail."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from skilleval_action.report import falls, rich_text
from skilleval_action.report.number_format import percent
from skilleval_action.report.rich_text import Line, fill
from skilleval_action.report.rows import Row
from skilleval_action.report.schema import CaseReport

EDITED_ID = "{id} (edited)"
MOSTLY = 0.5
MAX_SHOWN = 3

ALL = "This change {does} the checks that now fail."
SOME = "This change {does} some of the checks that now fail."
OWN_SCORE = "On its own version of {cases} it scores **{score}**."
REPLACED = "Case **{id}** expected {before}, and now expects {after}."
NOT_EXPECTED = "Case **{id}** no longer expects {before}."
OTHERWISE_EDITED = "Case **{id}** has a new prompt, files or grading."
REMOVED = "Case **{id}** is removed."
MORE = "It also changes {cases}."


class Rewrite(NamedTuple):
    before: CaseReport
    after: CaseReport | None
    """None if the change removes the case."""


def rewrites(row: Row) -> list[Rewrite]:
    """The failing cases whose new version, if any, no longer asks for what the skill misses."""
    found = []
    for case, checks in _failing(row):
        edited = row.cases.get(EDITED_ID.format(id=case.id))
        missed = {case.checks[at] for at in checks}
        if case.origin == "removed":
            found.append(Rewrite(case, None))
        elif edited and edited.origin == "edited" and missed and not missed & _unmet(edited):
            found.append(Rewrite(case, edited))
    return found


def explains_red(row: Row) -> bool:
    """Whether nothing but rewritten cases makes the row red."""
    only_cases = {*row.skill.causes} <= {"case", "suite"}
    return only_cases and 0 < len(rewrites(row)) == len(_failing(row))


def sentences(row: Row) -> Iterator[Line]:
    found = rewrites(row)
    own = [each.after for each in found if each.after]
    if not found:
        return
    does = "rewrites" if own else "removes"
    said = [fill(ALL if len(found) == len(_failing(row)) else SOME, does=does)]
    said += map(_describe, found[:MAX_SHOWN])
    if rest := found[MAX_SHOWN:]:
        ids = [fill("case {id}", id=each.before.id) for each in rest]
        said.append(fill(MORE, cases=rich_text.listing(ids, 10)))
    if scores := [mean for case in own if (mean := case.mean("head")) is not None]:
        cases = "that case" if len(own) == 1 else "those cases"
        said.append(fill(OWN_SCORE, cases=cases, score=percent(fmean(scores))))
    yield rich_text.join(" ", said)


def _failing(row: Row) -> list[tuple[CaseReport, tuple[int, ...]]]:
    """The cases behind a red, each with the checks that it misses."""
    skill = row.skill
    if skill.verdict != "regressed":
        return []
    broken = {broke.case: broke.checks for broke in skill.breaks}
    return [
        (case, broken.get(case.id, falls.fallen_checks(row, case)))
        for case in skill.cases
        if case.id in broken
        or ("suite" in skill.causes and not broken and falls.of_base_case(row, case) > 0)
    ]


def _unmet(case: CaseReport) -> set[str]:
    rates = ((text, case.check_rate("head", at)) for at, text in enumerate(case.checks))
    return {text for text, rate in rates if rate is None or rate < MOSTLY}


def _describe(rewrite: Rewrite) -> Line:
    before, after = rewrite
    if after is None:
        return fill(REMOVED, id=before.id)
    gone, new = _only_in(before, after), _only_in(after, before)
    template = OTHERWISE_EDITED if not gone else REPLACED if new else NOT_EXPECTED
    return fill(template, id=before.id, before=gone, after=new)


def _only_in(case: CaseReport, other: CaseReport) -> Line:
    others = set(other.checks)
    return rich_text.listing([rich_text.quoted(t) for t in case.checks if t not in others], 2)
