"""E-values for "head is worse". Each is at most 1 on average if head is not worse.

So their running product, the evidence, ever reaches 1/a with a chance of at most a (Ville's
inequality), however the cases, the lambdas and the moment to stop were chosen from earlier results.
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
"""The share of each e-value that is fixed at 1, so that one surprise cannot wipe it out."""
FRACTIONS = (0.15, 0.5, 0.9)


@functools.cache
def _assignments(base: int, head: int) -> Array:
    """Every way to call `head` of the sessions head's; the last is the true one."""
    places = range(base + head)
    picks = itertools.combinations(places, head)
    return np.array([[place in pick for place in places] for pick in picks], dtype=float)


def permutation(blocks: Sequence[Block], lambdas: Array) -> Array:
    """E-values for the lower values being head's, for each block and each of its lambdas.

    If the arms are alike, every way to assign a block's values to them is as likely. The e-value
    is the likelihood ratio of a distribution that favours assignments which leave head less.
    """
    factors = np.empty_like(lambdas)
    by_size = defaultdict(list)
    for row, (base, head) in enumerate(blocks):
        by_size[len(base), len(head)].append(row)
    for size, rows in by_size.items():
        totals = (
            np.array([[*blocks[row][0], *blocks[row][1]] for row in rows]) @ _assignments(*size).T
        )
        above_least = totals - totals.min(axis=1, keepdims=True)
        weights = np.exp(-lambdas[rows, :, None] * above_least[:, None, :])
        factors[rows] = weights[:, :, -1] / weights.mean(axis=2)
    return HELD_BACK + (1 - HELD_BACK) * factors


def paired_gaps(blocks: Sequence[Block], fractions: Array, margin: float) -> Array:
    """E-values for base leading head by more than the margin, pair by pair."""
    factors = np.ones_like(fractions)
    for row, (base, head) in enumerate(blocks):
        for before, after in zip(base, head, strict=False):
            factors[row] *= 1 + fractions[row] * (before - after - margin) / (1 + margin)
    return factors


def mixture(chances: Array, logs: Array) -> float:
    """The log of a weighted mean of e-values, from their logs."""
    return round(float(np.logaddexp.reduce(np.log(chances + 1e-300) + logs)), 9)


def subset_mixture(chances: Array, tested: list[int], factors: Array) -> float:
    """The log of the mean e-value over all sets of cases but the empty one.

    Each case is in a set with its own chance. A set's e-value is the product of its cases', and a
    case that was not tested has 1.
    """
    chances = np.clip(chances, 1e-9, 1 - 1e-9)
    empty = np.log1p(-chances).sum()
    every = np.log1p(chances[tested] * (factors - 1)).sum()
    return round(float(every + np.log(np.expm1(empty - every) / np.expm1(empty))), 9)


class MeanEProcess:
    """Evidence that values of at least -1, drawn evenly from all cases, have a mean above 0.

    Cases may differ: at one lambda for all, the product of their mean e-values is at most the
    e-value of their mean, to the power of their number.
    """

    def __init__(self) -> None:
        self._logs = [0.0] * len(FRACTIONS)

    def add(self, values: Sequence[float]) -> None:
        for i, fraction in enumerate(FRACTIONS):
            self._logs[i] += math.fsum(math.log1p(fraction * value) for value in values)

    @property
    def log_evidence(self) -> float:
        return round(float(np.logaddexp.reduce(self._logs)) - math.log(len(FRACTIONS)), 9)
