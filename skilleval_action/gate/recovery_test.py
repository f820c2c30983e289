"""Tests whether a drop that an earlier push had is gone.

Without this, any edit after a red would be one more chance for a real drop to slip through.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from skilleval_action.gate.observations import BatchResults, Observations, SessionCountsByCase
from skilleval_action.gate.types import Drops, SessionResult
from skilleval_action.stats import e_values

SHRINKAGE = 0.8
"""A drop that was measured because it was confirmed is overstated by about this much."""
SMALLEST_DROP = 0.1
LARGEST_DROP = 0.6
"""A larger one is tested at this size, so that mending a little of it does not pass."""
EVIDENCE = math.log(10)
PAIRS_A_BATCH = 6


def measure(ledger: Observations, broken: Iterable[int], *, suite_fell: bool) -> Drops:
    """The drops that a red has confirmed, from its fresh sessions."""
    gaps = {}
    for case in ledger.cases:
        before, after = (_values(ledger.fresh[arm][case]) for arm in (ledger.rival, "head"))
        if before and after:
            gaps[case] = fmean(before) - fmean(after)
    of_suite = [gaps[case] for case in ledger.base_cases if case in gaps]
    return Drops(
        suite=max(SMALLEST_DROP, fmean(of_suite)) if suite_fell and of_suite else 0,
        cases={case: max(SMALLEST_DROP, gaps[case]) for case in broken if case in gaps},
    )


def _values(results: Sequence[SessionResult]) -> list[float]:
    """Scores, with 0 for a session that the skill kept from giving an answer."""
    return [r.score or 0 for r in results if r.score is not None or r.faults]


class RecoveryTest:
    """Evidence that head now trails the other arm on some cases by less than it did."""

    def __init__(self, ledger: Observations, cases: Sequence[int], drop: float) -> None:
        self._rival, self.cases = ledger.rival, cases
        self._margin = ledger.trial.settings.margin
        self._drop = max(min(SHRINKAGE * drop, LARGEST_DROP), self._margin + SMALLEST_DROP / 2)
        self._bets = e_values.MeanEProcess()
        self._gaps: list[float] = []

    @property
    def shown(self) -> bool:
        """Whether the old drop is ruled out."""
        return self._bets.log_evidence >= EVIDENCE

    @property
    def likely(self) -> bool:
        """Whether the sessions so far are nearer to no drop than to the old one."""
        halfway = (self._drop + self._margin) / 2
        return self.shown or (bool(self._gaps) and fmean(self._gaps) < halfway)

    def order(self) -> SessionCountsByCase:
        """The next batch: whole rounds of the cases, in both arms."""
        repeats = min(4, math.ceil(PAIRS_A_BATCH / len(self.cases)))
        return {case: {self._rival: repeats, "head": repeats} for case in self.cases}

    def settle(self, played: BatchResults) -> None:
        """Count a batch's pairs."""
        for case in self.cases:
            arms = (_values(played.get(case, {}).get(arm, ())) for arm in (self._rival, "head"))
            gaps = [before - after for before, after in zip(*arms, strict=False)]
            self._gaps += gaps
            self._bets.add([(self._drop - gap) / max(1 - self._drop, 0.05) for gap in gaps])


def tests(ledger: Observations, without: Sequence[int]) -> list[RecoveryTest]:
    """One for each earlier drop, on the cases that can be measured."""
    earlier = ledger.trial.earlier_drops
    found = [
        RecoveryTest(ledger, [c], drop) for c, drop in earlier.cases.items() if c not in without
    ]
    suite = [case for case in ledger.base_cases if case not in without]
    return (
        [*found, RecoveryTest(ledger, suite, earlier.suite)] if earlier.suite and suite else found
    )
