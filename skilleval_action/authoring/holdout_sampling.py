"""Chooses which cases to hold out. Pure and seeded."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from skilleval_action.core.content import digest

ONE_IN = 3


class SplitCandidate(NamedTuple):
    key: str
    strata: tuple[str, ...]
    """The groups that it is in, outermost first. Every item has as many."""
    held_out: bool | None
    """None until it is assigned."""


def hold_out(items: Sequence[SplitCandidate], seed: int) -> set[str]:
    """The unassigned items that bring holdout nearest to a third, overall and in each stratum."""
    wanted = round(len(items) / ONE_IN) - sum(item.held_out is True for item in items)
    return _draw(items, max(0, min(wanted, _unassigned(items))), seed, depth=0)


def _unassigned(items: Sequence[SplitCandidate]) -> int:
    return sum(item.held_out is None for item in items)


def _draw(items: Sequence[SplitCandidate], quota: int, seed: int, depth: int) -> set[str]:
    if not quota:
        return set()
    if depth == len(items[0].strata):
        keys = [item.key for item in items if item.held_out is None]
        return set(heapq.nsmallest(quota, keys, key=lambda key: digest(seed, key)))

    groups = defaultdict(list)
    for item in items:
        groups[item.strata[: depth + 1]].append(item)
    # Each pick goes to the group that is furthest below its third, counted in thirds of a case.
    ranked = []
    for name, group in groups.items():
        held, tie_break = sum(item.held_out is True for item in group), digest(seed, name)
        ranked += [
            (ONE_IN * (held + extra) - len(group), tie_break, name)
            for extra in range(_unassigned(group))
        ]
    quotas = Counter(name for *_, name in heapq.nsmallest(quota, ranked))
    return {key for name, n in quotas.items() for key in _draw(groups[name], n, seed, depth + 1)}
