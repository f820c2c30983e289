"""The hypothesis that head is as good as base, except in sessions that lose many checks at once.

A skill that is ignored now and then fails in this way, which independent checks cannot explain.
"""

import math
from collections.abc import Sequence
from statistics import fmean, median

import numpy as np

from skilleval_action.gate import tuning
from skilleval_action.gate.types import CaseShape
from skilleval_action.stats.e_values import Block
from skilleval_action.stats.intervals import pooled_noise

Scores = Sequence[Sequence[float]]
"""For each case, the scores of its sessions."""


class Lapses:
    """A normal model of a session's score, with and without a lapse."""

    def __init__(self, shapes: Sequence[CaseShape], base: Scores, head: Scores) -> None:
        self._coarseness = [shape.coarseness for shape in shapes]
        self._base = base
        self._noise = pooled_noise(zip(base, self._coarseness, strict=True), tuning.LAPSE_NOISE)
        cases = [case for case, scores in enumerate(head) if scores]
        self.log_odds = -math.inf
        """Against no harm."""
        if usable := [case for case in cases if self._can_show(case)]:
            ratios = (self._case_log_ratio(case, head[case]) for case in usable)
            self.log_odds = math.log(tuning.LAPSE_PRIOR * len(usable) / len(cases)) + sum(ratios)

    def transformed(self, case: int, block: Block) -> Block:
        """The block on the scale whose best lambda is 1. Higher scores stay higher."""
        base, head = ([-ratio for ratio in self._log_ratios(case, arm)] for arm in block)
        return base, head

    def _can_show(self, case: int) -> bool:
        return bool(self._base[case]) and self._coarseness[case] < tuning.LAPSE_COARSENESS

    def _case_log_ratio(self, case: int, scores: Sequence[float]) -> float:
        """A case that is low in every session is broken, which is another hypothesis."""
        ratios = self._log_ratios(case, scores)
        if len(ratios) > 1 and median(ratios) > 0:
            return 0
        return min(sum(ratios), tuning.LAPSE_MOST_EVIDENCE)

    def _log_ratios(self, case: int, scores: Sequence[float]) -> list[float]:
        """The log of how much likelier each score is from a head with lapses than from base."""
        if not self._can_show(case):
            return [0.0] * len(scores)
        usual = fmean(self._base[case])
        variance = self._noise * self._coarseness[case] ** 2 * (1 + 1 / len(self._base[case]))
        depth = tuning.LAPSE_DEPTH * usual
        logs = depth / variance * (usual - depth / 2 - np.array(scores))
        in_lapse = np.exp(np.minimum(logs, tuning.LAPSE_MOST_EVIDENCE))
        ratios: list[float] = np.log1p(tuning.LAPSE_RATE * (in_lapse - 1)).tolist()
        return ratios
