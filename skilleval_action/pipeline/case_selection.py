"""Chooses the cases that a comparison starts with: mostly those nearest to the edit."""

import itertools
import logging
import re
from collections.abc import Collection, Sequence

from skilleval_action.changes.edit import Edit
from skilleval_action.core.content import digest
from skilleval_action.pipeline.types import Comparison
from skilleval_action.suites.types import Case

ONE_IN = 3
"""One case in so many is chosen by the edit's hash, so that far cases get their turn."""
STEM_LETTERS = 6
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
    documents = [stems(_text_of_case(case)) for case in cases]
    if not (query := sorted(set(stems(text)) & set().union(*documents))):
        return list(range(len(cases)))
    import bm25s

    index = bm25s.BM25()
    index.index(documents, show_progress=False)
    scores = index.get_scores(query)
    return sorted(range(len(cases)), key=lambda at: -round(float(scores[at]), 3))


def stems(text: str) -> list[str]:
    """List the first letters of each word, and single characters of scripts without spaces."""
    words = re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]{2,}", text.lower())
    return [word[:STEM_LETTERS] for word in words]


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
