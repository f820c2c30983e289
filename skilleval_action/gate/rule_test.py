"""Chooses the sessions of one rule's probe, and says what became of the rule.

A rule is red only on the evidence of batches in which both arms ran together. That evidence is a
product of e-values, so the false-red limit holds however the test chooses to stop.
"""

import itertools
import math
from collections.abc import Generator, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from skilleval_action.stats import e_values

Side = Literal["base", "head"]
Outcome = Literal["gained", "not_followed", "no_effect", "dropped", "kept", "lost", "unclear"]

SHARE_BESIDE_A_SUITE = 0.1
"""The part of a comparison's false-red limit that goes to its rules, if it has cases too."""
REPEATS = 2
MOSTLY = 0.75
"""An arm meets a rule, or misses it, when at least this share of its sessions do."""
PAIRS = (2, 4, 4, 4, 4, 4)
"""The sizes of the batches that confirm a drop."""
GAPS_WORTH_MORE = (0.1, 0.2, 0.25, 0.3, 0.3, 0.3)
"""After each of them, the test goes on only if base leads by this much."""
LOG_ODDS = 3.0
"""The drop that the e-value is best at finding, such as from 90% to 30%."""

_OUTCOMES: dict[tuple[str, bool | None, bool | None], Outcome] = {
    ("head", False, True): "gained",
    ("head", True, True): "no_effect",
    ("base", True, False): "dropped",
    ("base", True, True): "no_effect",
}


class Ask(NamedTuple):
    side: Side
    number: int
    """Counts that side's sessions from 1."""
    paired: bool = False
    """It is to confirm a drop, so it must run with the other side's."""


Step = Generator[Sequence[Ask], Sequence[bool | None], None]
"""Send back, for each ask, whether the rule was followed. None is a session with no grade."""


def false_red_rate(of_comparison: float, blocking_rules: int, *, has_cases: bool) -> float:
    """One rule's part of a comparison's false-red limit."""
    return of_comparison * (SHARE_BESIDE_A_SUITE if has_cases else 1) / max(1, blocking_rules)


def most_sessions(*, can_block: bool) -> int:
    return 4 * REPEATS + 2 * sum(PAIRS) * can_block


class RuleTest:
    def __init__(
        self,
        asked_by: Literal["head", "base", "both"],
        false_red_rate: float | None,
        *,
        margin: float = 0,
        was_lost: bool = False,
    ) -> None:
        """A rule with no `false_red_rate` cannot be red. One that `was_lost` is, until mended."""
        self._asked_by, self._rate, self._margin = asked_by, false_red_rate, margin
        self._was_lost = was_lost and false_red_rate is not None
        self.met: dict[Side, list[bool]] = {"base": [], "head": []}
        self._numbers = {side: itertools.count(1) for side in self.met}
        self.red = False
        self.settled = not self._was_lost
        """False while an earlier loss is shown neither to remain nor to be mended."""

    @property
    def outcome(self) -> Outcome:
        base, head = self._follows("base"), self._follows("head")
        if self.red:
            return "lost" if self._asked_by == "both" else "dropped"
        if self._asked_by == "both":
            return "kept" if head and self.settled else "unclear"
        if self._asked_by == "head" and head is False:
            return "not_followed"
        return _OUTCOMES.get((self._asked_by, base, head), "unclear")

    def run(self) -> Step:
        both = self._asked_by == "both"
        sides: list[Side] = ["head"] if both else ["base", "head"]
        yield from self._ask(sides, REPEATS)
        if not any(self.met.values()):
            return
        if doubted := [side for side in sides if self._is_in_doubt(side)]:
            yield from self._ask(doubted, REPEATS)
        suspect = not all(self.met["head"]) if both else self.outcome == "dropped"
        if self._rate and (suspect or self._was_lost):
            yield from self._confirm(self._rate)

    def _follows(self, side: Side) -> bool | None:
        met = self.met[side]
        if len(met) < REPEATS or 1 - MOSTLY < fmean(met) < MOSTLY:
            return None
        return fmean(met) >= MOSTLY

    def _is_in_doubt(self, side: Side) -> bool:
        """Whether more of this side's sessions could change the outcome."""
        if self._asked_by == "both":
            return len(self.met[side]) < REPEATS
        return self._follows(side) is None and self._follows(self._asked_by) is not False

    def _ask(
        self, sides: Sequence[Side], repeats: int, *, paired: bool = False
    ) -> Generator[Sequence[Ask], Sequence[bool | None], dict[Side, list[bool]]]:
        asks = [Ask(s, next(self._numbers[s]), paired) for _ in range(repeats) for s in sides]
        batch: dict[Side, list[bool]] = {"base": [], "head": []}
        for ask, met in zip(asks, (yield asks), strict=True):
            if met is not None:
                batch[ask.side].append(met)
                self.met[ask.side].append(met)
        return batch

    def _confirm(self, rate: float) -> Step:
        evidence, done = 0.0, 0
        for pairs, worth_more in zip(PAIRS, GAPS_WORTH_MORE, strict=True):
            batch = yield from self._ask(["base", "head"], pairs, paired=True)
            done += pairs
            if not (batch["base"] and batch["head"]):
                return
            block = (batch["base"], batch["head"])
            evidence += math.log(e_values.permutation([block], np.array([[LOG_ODDS]]))[0, 0])
            gap = fmean(self.met["base"]) - fmean(self.met["head"])
            if evidence >= -math.log(rate) and gap > self._margin:
                self.red = self.settled = True
                return
            looks_fine = gap < worth_more or gap <= self._margin or self._follows("head")
            if looks_fine and not (self._was_lost and done == PAIRS[0]):
                self.settled = not self._was_lost or any(self.met["head"])
                return
        self.red, self.settled = self._was_lost, True
