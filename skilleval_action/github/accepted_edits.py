"""Lets an accept outlast later pushes: they are compared with the accepted version, not base."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import FILE_NAME
from skilleval_action.github.pr_state import PrState
from skilleval_action.github.records import Record, blocks, is_accepted_drop
from skilleval_action.github.required_comparisons import Part, Planner
from skilleval_action.github.types import AcceptedEdit
from skilleval_action.pipeline.types import Comparison
from skilleval_action.report.schema import SkillReport

log = logging.getLogger(__name__)

_SINGLE = {"case", "rule_lost", "rule_dropped"}
"""The causes of a red that concern single cases or rules."""


class Accepts(NamedTuple):
    edits: Mapping[str, AcceptedEdit]
    """By path, the accepted version of each skill that has to be measured again."""
    lapsed: frozenset[str]
    """The paths of the rows that an earlier accept does not cover."""


@dataclass
class _Skill:
    """One skill in a plan, whether it has rows of its own or a part in the set-up's."""

    path: str
    comparisons: list[Comparison] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    """The keys of the rows that it is in."""

    @property
    def keys(self) -> list[str]:
        return [one.key for one in self.comparisons]

    @property
    def places(self) -> set[object]:
        """Where it differs from base, and the lines that it adds, which may move."""
        found: set[object] = {FILE_NAME for one in self.comparisons if one.has_two_setups}
        edit = self.comparisons[0].edit
        for hunk in edit.hunks if edit else ():
            lines = range(hunk.base_lines.start, hunk.base_lines.stop + 1)
            found.update((hunk.file, line) for line in lines)
            found.update(filter(None, hunk.added))
        return found


class _Version(NamedTuple):
    edit: AcceptedEdit
    places: set[object]


Skills = dict[str, _Skill]
Versions = dict[str, _Version]
"""Both are by the skill's path in base, which a rename leaves alone."""


def find(planner: Planner, known: PrState) -> Accepts:
    """Plan each accept again, oldest first, to find the versions that hold on today's base."""
    accepted = [record for record in known.records if record.commit and is_accepted_drop(record)]
    if not accepted:
        return Accepts({}, frozenset())
    versions: Versions = {}
    in_order = sorted(accepted, key=lambda record: record.since)
    commits = dict.fromkeys((record.commit, record.base) for record in in_order)
    # An accept may be older than `/eval all`.
    for (commit, base), all_cases in product(commits, sorted({False, planner.target.all_cases})):
        try:
            then = planner.at(commit, base or planner.target.base, all_cases=all_cases)
            versions |= _accepted_at(then, planner.target.base, known, versions)
        except InputError as error:  # The commit is gone, or now conflicts with base.
            log.debug("The accept on %s has lapsed: %s", commit, error)
    log.debug("Accepted versions: %s", {path: one.edit.commit for path, one in versions.items()})
    skills, paths = _skills(planner.changes("dev")), {record.path for record in accepted}
    lapsed: set[str] = set()
    for origin, skill in skills.items():
        names = {origin, skill.path, *({FILE_NAME} & skill.places)}
        if origin not in versions and names & paths:
            lapsed |= names
    return Accepts(_in_force(skills, versions, known), frozenset(lapsed))


def rows(known: PrState, edits: Iterable[AcceptedEdit]) -> list[SkillReport]:
    """Return the accepted results, which the comment goes on showing."""
    return [record.as_row() for record in known.only(k for e in edits for k in e.keys).records]


def _skills(parts: Iterable[Part]) -> Skills:
    found: Skills = {}
    for row in parts:
        if isinstance(row, Comparison) and row.question != "lift":
            for one in row.members or [row]:
                skill = found.setdefault(one.base_path or one.path, _Skill(one.path))
                skill.comparisons.append(one)
                skill.rows.append(row.key)
    return found


def _in_force(skills: Skills, versions: Versions, known: PrState) -> dict[str, AcceptedEdit]:
    """Select the versions of skills that have no verdict as they are, and were not put back."""
    return {
        skill.path: version.edit
        for origin, skill in skills.items()
        if (version := versions.get(origin)) and not all(map(known.is_settled, skill.rows))
        if not version.places or version.places & skill.places
    }


def _accepted_at(then: Planner, base: str, known: PrState, earlier: Versions) -> Versions:
    """Find the skills whose drop was accepted on a commit, and that `base` has not changed since.

    The set-up's row rests on every skill, so `then` plans it on the base of its day.
    """
    commit = then.target.head
    skills = today = _skills(then.changes("dev"))
    if then.target.base != base:
        today = _skills(then.at(commit, base, all_cases=then.target.all_cases).changes("dev"))
    in_force = _in_force(skills, earlier, known)
    then.target = then.target.replace(accepted=in_force)
    measured = _skills(then.unaccepted_changes()) if in_force else skills
    rows_of = {skill.path: skill.rows for skill in measured.values()}
    found: Versions = {}
    for origin, skill in skills.items():
        drops = _accepted_drops(known, rows_of.get(skill.path, ()))
        if drops and origin in today and today[origin].keys == skill.keys:
            before = in_force.get(skill.path) or AcceptedEdit(commit="", keys=())
            broken = {case for record in drops for case in record.as_row().regressed_cases}
            touched = {case for one in skill.comparisons for case in one.touched}
            edit = AcceptedEdit(
                commit=commit,
                keys=(*before.keys, *(record.key for record in drops)),
                rewritten=(*before.rewritten, *sorted(broken & touched)),
                broken=(*before.broken, *sorted(broken)),
                is_of_sample=(before.is_of_sample or not before.commit)
                and not then.target.all_cases
                and all({*record.causes} <= _SINGLE for record in drops),
            )
            found[origin] = _Version(edit, skill.places)
    return found


def _accepted_drops(known: PrState, keys: Iterable[str]) -> list[Record]:
    """Return the accepted drops among some rows, if all have a record and none blocks."""
    records = list(map(known.get, keys))
    if any(record is None or blocks(record) for record in records):
        return []
    return [record for record in records if record and is_accepted_drop(record)]
