"""Searches, by halves, for the fewest hunks whose undoing mends a failure.

It is pure and has no randomness: the same results always lead to the same trials.
"""

import math
from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

MOST_HUNKS_NAMED = 3
ATTEMPTS = ((8, 6), (60, 10), (400, 14))
"""For each attempt: the odds that settle a halving, and the most sessions that it may take."""
CONFIRM_AT = (3, 5, 7, 10, 14)
"""The numbers of sessions for each version at which a confirmation looks at its results."""
LEVEL = 0.05
LEAST_NOISE = 0.12
"""The gate picked the failure for its extreme rates, so they are taken as less extreme."""

Hunks = frozenset[int]
"""Positions in the edit."""
T = TypeVar("T")


@dataclass(frozen=True)
class Failure:
    """Something that base passes more often than head, with the two pass rates."""

    before: float
    after: float

    def log_odds(self, results: Sequence[bool]) -> float:
        """How strongly these results say that a version passes like base, not like head."""
        good, bad = (
            LEAST_NOISE + rate * (1 - 2 * LEAST_NOISE) for rate in (self.before, self.after)
        )
        passed = sum(results)
        failed = len(results) - passed
        return passed * math.log(good / bad) + failed * math.log((1 - good) / (1 - bad))


class Trial(NamedTuple):
    """One session of head with some hunks undone, to see whether one failure still occurs."""

    undone: Hunks
    failure: int
    repeat: int


class Finding(NamedTuple):
    """Undoing these hunks mends a failure, as `passed` of `sessions` showed."""

    hunks: Hunks
    failure: int
    passed: int
    sessions: int


Steps = Generator[list[Trial], Sequence[bool], T]
"""Yields trials that can run together, and is sent whether each passed."""


def most_sessions(hunks: int) -> int:
    """The limit on one comparison's search, which its caller enforces."""
    return 24 * (math.ceil(math.log2(hunks)) + 1) if hunks > 1 else 0


class Search:
    """Drive `steps`. `findings` holds only what is confirmed, so it can be stopped at any time."""

    def __init__(self, hunks: int, failures: Sequence[Failure]) -> None:
        self._hunks, self._failures = hunks, failures
        self._results: dict[tuple[Hunks, int], list[bool]] = defaultdict(list)
        self.findings: list[Finding] = []

    def steps(self) -> Steps[None]:
        for failure in range(len(self._failures)):
            if hunks := (yield from self._explain(failure)):
                results = self._results[hunks, failure]
                self.findings.append(Finding(hunks, failure, sum(results), len(results)))

    def _explain(self, failure: int) -> Steps[Hunks | None]:
        if self._hunks == 1:  # undoing it gives base, which the gate has tested
            return frozenset({0})
        for known in dict.fromkeys(finding.hunks for finding in self.findings):
            if (yield from self._mends(known, failure, *ATTEMPTS[0])):
                return known
        for odds, most in ATTEMPTS:
            suspects = yield from self._narrow(failure, odds, most)
            if suspects and (yield from self.confirm(suspects, failure)):
                return suspects
        return None

    def _narrow(self, failure: int, odds: float, most: int) -> Steps[Hunks | None]:
        """Find the last hunk that must be undone, then any before it that must be too."""
        needed: Hunks = frozenset()
        end = self._hunks
        while end and len(needed) < MOST_HUNKS_NAMED:
            too_few, enough = 0, end
            while enough - too_few > 1:
                middle = (too_few + enough) // 2
                if (yield from self._mends(needed.union(range(middle)), failure, odds, most)):
                    enough = middle
                else:
                    too_few = middle
            end = enough - 1
            needed |= {end}
            if not end or (yield from self._mends(needed, failure, odds, most)):
                return needed
        return None

    def _mends(self, undone: Hunks, failure: int, odds: float, most: int) -> Steps[bool]:
        """Run a version until the odds are clear either way, or else go by the likelier side."""
        results, log_odds = self._results[undone, failure], self._failures[failure].log_odds
        while abs(log_odds(results)) < math.log(odds) and len(results) < most:
            yield from self._run([undone], failure, 2)
        return log_odds(results) > 0

    def confirm(self, suspects: Hunks, failure: int) -> Steps[bool]:
        """Test on fresh sessions that undoing all suspects beats leaving any one of them in.

        This assumes nothing about the rates, so a drop that was only noise gets no hunk.
        """
        rivals, done = [suspects - {hunk} for hunk in sorted(suspects)], 0
        for size in CONFIRM_AT:
            yield from self._run([suspects, *rivals], failure, size - done)
            done, mended = size, self._results[suspects, failure][-size:]
            passes = {rival: sum(self._results[rival, failure][-size:]) for rival in rivals}
            if any(passed >= sum(mended) for passed in passes.values()):
                return False
            rivals = [r for r in rivals if _fisher_p_value(sum(mended), passes[r], size) > LEVEL]
            if not rivals and self._failures[failure].log_odds(mended) > 0:
                return True
        return False

    def _run(self, versions: Sequence[Hunks], failure: int, repeats: int) -> Steps[None]:
        trials = [
            Trial(version, failure, len(self._results[version, failure]) + repeat)
            for repeat in range(repeats)
            for version in versions
        ]
        for trial, passed in zip(trials, (yield trials), strict=True):
            self._results[trial.undone, failure].append(passed)


def _fisher_p_value(passed: int, rival: int, size: int) -> float:
    """The chance of so large a lead, if two groups of `size` sessions pass equally often."""
    total = passed + rival
    ways = sum(math.comb(size, k) * math.comb(size, total - k) for k in range(passed, total + 1))
    return ways / math.comb(2 * size, total)
