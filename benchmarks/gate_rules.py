"""Rules that run every case a fixed number of times in each arm, to compare the gate with."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from benchmarks.gate_scenarios import Pull
from skilleval_action.gate.types import SessionRequest

TIE = 1e-9
SHUFFLES = 400


def scores(pull: Pull, repeats: int) -> np.ndarray:
    """By case, arm (base, head) and repeat."""
    cases = range(len(pull.shapes))
    asks = [
        SessionRequest(arm, case)
        for case in cases
        for arm in ("base", "head")
        for _ in range(repeats)
    ]
    return np.reshape([pull.session(ask).score for ask in asks], (len(cases), 2, repeats))


def _drops(table: np.ndarray) -> np.ndarray:
    return table[..., 0, :].mean(axis=-1) - table[..., 1, :].mean(axis=-1)


def any_drop(table: np.ndarray) -> bool:
    return _drops(table).mean() > TIE


def two_standard_errors(table: np.ndarray) -> bool:
    drops = _drops(table)
    return drops.mean() > 2 * np.sqrt(drops.var(ddof=1) / len(drops)) + TIE


def sign_test(table: np.ndarray) -> bool:
    drops = _drops(table)
    moved = drops[abs(drops) > TIE]
    return stats.binom.cdf((moved < 0).sum(), len(moved), 0.5) <= 0.05


def permutation(table: np.ndarray) -> bool:
    """Arms are shuffled inside each case. One-sided, at 2.5%."""
    copies = np.tile(table.reshape(len(table), -1), (SHUFFLES, 1, 1))
    shuffled = np.random.default_rng(0).permuted(copies, axis=-1).reshape(-1, *table.shape)
    as_bad = _drops(shuffled).mean(axis=1) >= _drops(table).mean() - TIE
    return (as_bad.sum() + 1) / (SHUFFLES + 1) <= 0.025


RULES: dict[str, Callable[[np.ndarray], bool]] = {
    "any drop": any_drop,
    "2 standard errors": two_standard_errors,
    "sign test": sign_test,
    "permutation": permutation,
}
