"""Chooses the cases that a comparison starts with: mostly those nearest to the edit."""

import itertools
import logging
from collections.abc import Collection, Sequence

from skilleval_action.changes.edit import Edit
from skilleval_action.core import text_search
from skilleval_action.core.content import digest
from skilleval_action.pipeline.types import Comparison
from skilleval_action.suites.types import Case

ONE_IN = 3
"""One case in so many is chosen by the edit's hash, so that far cases get their turn."""
MAX_FIXTURE_BYTES = 4_000

log = logging.getLogger(__name__)


def first(comparison: Comparison, named: Collection[int] = ()) -> tuple[int, ...] | None:
    """Return the positions of the cases to start with, or None for all.

    The cases that the pull request touched are always among them, and so are the `named` ones.
    """
    size, cases, edit = comparison.sample_size, comparison.cases, comparison.edit
    if size and comparison.members:  # Its cases already take turns between the skills.
        return tuple(range(size))
    if size is None or edit is None:
        return None
    required = {*named, *(at for at, case in enumerate(cases) if case.id in comparison.touched)}
    by_hash = sorted(comparison.earlier_cases, key=lambda at: digest(edit.key, cases[at].task.key))
    ranked = [by_hash[at] for at in nearest([cases[at] for at in by_hash], text_of(edit))]
    if comparison.is_routing:
        ranked = _alternating(ranked, cases)
    chosen = required.union(ranked[: size - size // ONE_IN] if edit else ())
    others = [at for at in by_hash if at not in chosen]
    chosen.update(others[: max(0, size - len(chosen.intersection(by_hash)))])
    log.debug("%s starts with %d of %d cases", comparison.label, len(chosen), len(cases))
    return tuple(sorted(chosen))


def text_of(edit: Edit) -> str:
    """Join an edit's changed lines with their files' names and their headings."""
    parts = ((hunk.file, hunk.heading, *hunk.removed, *hunk.added) for hunk in edit.hunks)
    return "\n".join(line for part in parts for line in part)


def nearest(cases: Sequence[Case], text: str) -> list[int]:
    """Order the cases' positions by their BM25 score for a text. Ties keep their order."""
    scores = text_search.scores([_text_of_case(case) for case in cases], text)
    return sorted(range(len(cases)), key=lambda at: -scores[at])


def _text_of_case(case: Case) -> str:
    task, rubric = case.task, case.rubric
    files = (
        file.data[:MAX_FIXTURE_BYTES].decode(errors="replace") for file in task.fixtures.values()
    )
    checks = (check.text for check in rubric.checks)
    said = (case.name, *case.tags, *task.prior_turns, task.prompt, rubric.context)
    return "\n".join((*said, *checks, *task.fixtures, *files))


def _alternating(ranked: Sequence[int], cases: Sequence[Case]) -> list[int]:
    """Take turns between the queries on which the skill should fire and those on which not."""
    wanted = [at for at in ranked if cases[at].should_trigger is not False]
    unwanted = [at for at in ranked if cases[at].should_trigger is False]
    return [at for pair in itertools.zip_longest(wanted, unwanted) for at in pair if at is not None]
