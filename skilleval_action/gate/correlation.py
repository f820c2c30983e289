"""Learns from a suite's sessions how far the checks of one session fail together."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from skilleval_action.gate import tuning
from skilleval_action.gate.types import CaseShape, SessionResult


class DesignEffect:
    """The variance of a session's score, over what it would be with independent checks."""

    def __init__(self, shapes: Sequence[CaseShape]) -> None:
        self._values = [np.array(shape.check_values) for shape in shapes]
        self._sessions: dict[tuple[str, int], list[list[bool]]] = {}
        self._sums: dict[tuple[str, int], tuple[float, float]] = {}
        check_variances = [shape.coarseness**2 / len(shape.check_values) for shape in shapes]
        self._prior = tuning.DESIGN_EFFECT_WEIGHT * fmean(check_variances)

    def add(self, arm: str, case: int, results: Sequence[SessionResult]) -> None:
        """Count more graded sessions of one arm of a case."""
        values = self._values[case]
        if len(values) < 2:
            return
        rows = self._sessions.setdefault((arm, case), [])
        rows += [list(map(bool, r.checks)) for r in results if len(r.checks) == len(values)]
        if any(row != rows[0] for row in rows):
            lost = np.array(rows) * values
            lost -= lost.mean(axis=0)
            self._sums[arm, case] = float((lost.sum(axis=1) ** 2).sum()), float((lost**2).sum())

    @property
    def value(self) -> float:
        """At least 1. With few sessions it stays near what suites usually have."""
        together = sum(pair[0] for pair in self._sums.values())
        apart = sum(pair[1] for pair in self._sums.values())
        usual = tuning.USUAL_DESIGN_EFFECT * self._prior
        return round(max(1.0, (together + usual) / (apart + self._prior)), 6)
