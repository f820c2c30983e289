"""Lets an accept outlast later pushes: they are compared with the accepted version, not base."""

import logging
from collections.abc import Sequence

from skilleval_action.core.errors import InputError
from skilleval_action.github.pr_state import PrState
from skilleval_action.github.records import Record, blocks, is_accepted_drop
from skilleval_action.github.required_comparisons import Planner
from skilleval_action.github.types import AcceptedEdit
from skilleval_action.pipeline.types import Comparison
from skilleval_action.report.schema import SkillReport

log = logging.getLogger(__name__)


def find(planner: Planner, known: PrState) -> dict[str, AcceptedEdit]:
    """Find the accepted version of each skill that has been edited again since."""
    accepted = [record for record in known.records if record.commit and is_accepted_drop(record)]
    if not accepted:
        return {}
    comparisons = (part for part in planner.changes("dev") if isinstance(part, Comparison))
    edited = {c.path for c in comparisons if c.question != "lift" and not known.is_settled(c.key)}
    found: dict[str, AcceptedEdit] = {}
    in_order = sorted(accepted, key=lambda record: record.since)
    for path, commit in dict.fromkeys((r.path, r.commit) for r in in_order if r.path in edited):
        earlier = found.get(path)
        if earlier and (drops := _accepted_drops(planner, known, path, earlier.commit, commit)):
            found[path] = AcceptedEdit(commit=commit, keys=(*earlier.keys, *drops))
        elif drops := _accepted_drops(planner, known, path, None, commit):
            found[path] = AcceptedEdit(commit=commit, keys=drops)
        log.debug("%s: the accept on %s still holds: %s", path, commit, bool(drops))
    return found


def rows(known: PrState, edits: Sequence[AcceptedEdit]) -> list[SkillReport]:
    """Return the accepted results, which the comment goes on showing."""
    return [record.as_row() for edit in edits for record in known.only(edit.keys).records]


def _accepted_drops(
    planner: Planner, known: PrState, path: str, earlier: str | None, commit: str
) -> tuple[str, ...]:
    """Return the keys of the drops accepted between two versions, if nothing else there blocks.

    Planning them again shows that the records are about these versions, and today's base.
    """
    try:
        keys = [one.key for one in planner.between(earlier, commit, path)]
    except InputError:  # The commit is gone, or now conflicts with base.
        return ()
    records: list[Record] = [*filter(None, map(known.get, keys))]
    if len(records) < len(keys) or any(map(blocks, records)):
        return ()
    return tuple(record.key for record in records if is_accepted_drop(record))
