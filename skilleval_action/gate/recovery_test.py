"""Tests whether a drop that an earlier push had is gone.

Without this, any edit after a red would be one more chance for a real drop to slip through.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from skilleval_action.gate import tuning
from skilleval_action.gate.observations import BatchResults, Observations, SessionCountsByCase
from skilleval_action.gate.types import Drops, SessionResult
from skilleval_action.stats import e_values


def measure(seen: Observations, broken: Iterable[int], *, suite_fell: bool) -> Drops:
    """The drops that a red has confirmed, from its fresh sessions."""
    gaps = {}
    for case in seen.cases:
        before, after = (_values(seen.fresh[arm][case]) for arm in (seen.baseline, "head"))
        if before and after:
            gaps[case] = fmean(before) - fmean(after)
    of_suite = [gaps[case] for case in seen.base_cases if case in gaps]
    return Drops(
        suite=max(tuning.SMALLEST_DROP, fmean(of_suite)) if suite_fell and of_suite else 0,
        cases={case: max(tuning.SMALLEST_DROP, gaps[case]) for case in broken if case in gaps},
    )


def _values(results: Sequence[SessionResult]) -> list[float]:
    """Scores, with 0 for a session that the skill kept from giving an answer."""
    return [r.score or 0 for r in results if r.score is not None or r.faults]


class RecoveryTest:
    """Evidence that head now trails the other arm on some cases by less than it did."""

    def __init__(self, seen: Observations, cases: Sequence[int], drop: float) -> None:
        self._baseline, self.cases = seen.baseline, cases
        self._margin = seen.inputs.settings.margin
        self._drop = max(
            min(tuning.SHRINKAGE * drop, tuning.LARGEST_DROP),
            self._margin + tuning.SMALLEST_DROP / 2,
        )
        self._evidence = e_values.MeanEProcess()
        self._gaps: list[float] = []

    @property
    def shown(self) -> bool:
        """Whether the old drop is ruled out."""
        return self._evidence.log_evidence >= math.log(tuning.RECOVERY_EVIDENCE)

    @property
    def likely(self) -> bool:
        """Whether the sessions so far are nearer to no drop than to the old one."""
        halfway = (self._drop + self._margin) / 2
        return self.shown or (bool(self._gaps) and fmean(self._gaps) < halfway)

    def order(self) -> SessionCountsByCase:
        """The next batch: whole rounds of the cases, in both arms."""
        repeats = min(4, math.ceil(tuning.RECOVERY_PAIRS / len(self.cases)))
        return {case: {self._baseline: repeats, "head": repeats} for case in self.cases}

    def update(self, batch: BatchResults) -> None:
        """Count a batch's pairs."""
        for case in self.cases:
            arms = (_values(batch.get(case, {}).get(arm, ())) for arm in (self._baseline, "head"))
            gaps = [before - after for before, after in zip(*arms, strict=False)]
            self._gaps += gaps
            self._evidence.add([(self._drop - gap) / max(1 - self._drop, 0.05) for gap in gaps])


def tests(seen: Observations, without: Sequence[int]) -> list[RecoveryTest]:
    """One for each earlier drop, on the cases that can be measured."""
    earlier = seen.inputs.earlier_drops
    found = [RecoveryTest(seen, [c], drop) for c, drop in earlier.cases.items() if c not in without]
    suite = [case for case in seen.base_cases if case not in without]
    return [*found, RecoveryTest(seen, suite, earlier.suite)] if earlier.suite and suite else found
