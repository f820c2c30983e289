"""Bets that head is worse. Each pays at most 1 on average if it is not.

So their running product, the evidence, ever reaches 1/a with a chance of at most a (Ville's
inequality), however the cases, the stakes and the moment to stop were chosen from earlier results.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Block = tuple[Sequence[float], Sequence[float]]
"""The values of base and of head for one case in one batch."""

HELD_BACK = 0.03
"""The part of the evidence that is never staked, so that one surprise cannot wipe it out."""
FRACTIONS = (0.15, 0.5, 0.9)


@functools.cache
def _deals(base: int, head: int) -> Array:
    """Every way to call `head` of the sessions head's; the last is the true one."""
    places = range(base + head)
    picks = itertools.combinations(places, head)
    return np.array([[place in pick for place in places] for pick in picks], dtype=float)


def on_labels(blocks: Sequence[Block], tilts: Array) -> Array:
    """Payoffs of bets that the lower values are head's, for each block and each of its tilts.

    If the arms are alike, every way to deal a block's values between them is as likely. The bet
    spreads its stake over the deals, more on those that leave head less.
    """
    payoffs = np.empty_like(tilts)
    by_size = defaultdict(list)
    for row, (base, head) in enumerate(blocks):
        by_size[len(base), len(head)].append(row)
    for size, rows in by_size.items():
        totals = np.array([[*blocks[row][0], *blocks[row][1]] for row in rows]) @ _deals(*size).T
        above_least = totals - totals.min(axis=1, keepdims=True)
        staked = np.exp(-tilts[rows, :, None] * above_least[:, None, :])
        payoffs[rows] = staked[:, :, -1] / staked.mean(axis=2)
    return HELD_BACK + (1 - HELD_BACK) * payoffs


def on_gaps(blocks: Sequence[Block], fractions: Array, margin: float) -> Array:
    """Payoffs of bets that base leads head by more than the margin, pair by pair."""
    payoffs = np.ones_like(fractions)
    for row, (base, head) in enumerate(blocks):
        for before, after in zip(base, head, strict=False):
            payoffs[row] *= 1 + fractions[row] * (before - after - margin) / (1 + margin)
    return payoffs


def on_one_of(chances: Array, log_payoffs: Array) -> float:
    """The log payoff of a stake that is split between bets by their chances."""
    return round(float(np.logaddexp.reduce(np.log(chances + 1e-300) + log_payoffs)), 9)


def on_some_of(chances: Array, played: list[int], payoffs: Array) -> float:
    """The log payoff of a stake that is split between all sets of cases but the empty one.

    Each case is in a set with its own chance. A set pays the product of its cases' payoffs, and a
    case that was not played pays 1.
    """
    chances = np.clip(chances, 1e-9, 1 - 1e-9)
    empty = np.log1p(-chances).sum()
    every = np.log1p(chances[played] * (payoffs - 1)).sum()
    return round(float(every + np.log(np.expm1(empty - every) / np.expm1(empty))), 9)


class MeanEProcess:
    """Evidence that values of at least -1, drawn evenly from all cases, have a mean above 0.

    Cases may differ: at one stake for all, the product of their mean payoffs is at most the
    payoff of their mean, to the power of their number.
    """

    def __init__(self) -> None:
        self._logs = [0.0] * len(FRACTIONS)

    def add(self, values: Sequence[float]) -> None:
        for i, fraction in enumerate(FRACTIONS):
            self._logs[i] += math.fsum(math.log1p(fraction * value) for value in values)

    @property
    def log_evidence(self) -> float:
        return round(float(np.logaddexp.reduce(self._logs)) - math.log(len(FRACTIONS)), 9)
