"""Running totals of the graded sessions of base and head, by check and by case."""

from collections.abc import Sequence

import numpy as np

from skilleval_action.gate.correlation import DesignEffect
from skilleval_action.gate.types import Arm, CaseShape, SessionResult
from skilleval_action.stats.e_values import Array


class Tally:
    """Every result that it is given must have a score."""

    def __init__(self, shapes: Sequence[CaseShape]) -> None:
        self._sizes = [len(shape.check_values) for shape in shapes]
        self._starts: list[int] = np.cumsum([0, *self._sizes]).tolist()
        self._counts = [[0.0] * sum(self._sizes) for _ in range(4)]
        self.scores: dict[Arm, list[list[float]]] = {
            arm: [[] for _ in shapes] for arm in ("base", "head")
        }
        self.design_effect = DesignEffect(shapes)
        self.head_missed = False

    @property
    def counts(self) -> Array:
        """Four rows with a column for each check: met and missed by base, and then by head."""
        return np.array(self._counts)

    def ever_scored(self, case: int) -> bool:
        return any(any(by_case[case]) for by_case in self.scores.values())

    def add(self, arm: Arm, case: int, results: Sequence[SessionResult]) -> None:
        met, missed = self._counts[:2] if arm == "base" else self._counts[2:]
        size = self._sizes[case]
        self.design_effect.add(arm, case, results)
        for result in results:
            checks = result.checks if len(result.checks) == size else (result.score,) * size
            for place, check in enumerate(checks, self._starts[case]):
                if check is not None:
                    met[place] += check
                    missed[place] += 1 - check
            self.scores[arm][case].append(result.score or 0.0)
            self.head_missed |= arm == "head" and result.score != 1

    def forget_base(self, counts: Array, scores: list[list[float]]) -> None:
        """Take out these counts of base, and keep only these scores."""
        self._counts[:2] = (self.counts[:2] - counts).tolist()
        self.scores["base"] = scores
