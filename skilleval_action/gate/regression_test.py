"""Looks for a drop from base to head: picks the next sessions, and bets on their results."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from skilleval_action.gate.observations import BatchResults, Observations
from skilleval_action.gate.posterior import CheckLayout, Posterior
from skilleval_action.gate.types import Arm, BrokenCase, CaseShape, SessionResult
from skilleval_action.stats import e_values
from skilleval_action.stats.e_values import Array

SessionsByCase = dict[int, dict[Arm, int]]

# These steer spending, and so power. The false-red limit holds whatever they are.
LOOK_AGAIN = 0.02
"""The chance of harm to the suite from which head is run again, where base is well known."""
SWEEP = 0.08
"""And from which both arms are."""
COLD_SWEEP = 0.32
"""The same where base is hardly known."""
DEARNESS = 0.2
"""Added to those three for a doubt that would take the whole allowance to confirm."""
GIVE_UP = 1.5
"""Once sweeps have lost this much log evidence, only single cases are still in doubt."""
STRIDE = 0.6
"""The part of the lacking evidence that one batch aims for."""
USEFUL = 0.7
"""Later sweeps leave out cases that tell less than this part of what the best one tells."""
SUSPECT = 1.5
"""The suspicion from which a case is run again."""
STILL_SUSPECT = 3.0
"""And again after that."""
STRONG_SUSPECT = 6.0
"""From which it gets one more pair at a time."""
NEAR_CERTAIN = 20.0
"""From which a case with a well-known base gets pairs at once, not just head again."""
CASE_PAIRS = 3.5
"""The most pairs for one case, for each unit of log evidence that red takes."""
MOST_REPEATS = 4
CASE_SHARE = 0.12
"""Of the false-red limit, the part for single cases. A real break soon gives ample evidence."""
NAMING_EVIDENCE = math.log(10)
MOST_NAMED_AT_ONCE = 6
COLLAPSE = 0.45
"""In a drop of the whole suite, a case that loses this much is worth naming."""
LOOKS_REAL = 0.25


class RegressionTest:
    def __init__(
        self,
        ledger: Observations,
        shapes: Sequence[CaseShape],
        read: Callable[[SessionResult], SessionResult],
        false_red_rate: float,
        margin: float = 0,
    ) -> None:
        """`read` turns a session's result into the score and checks that are watched."""
        self._ledger, self._read, self._margin = ledger, read, margin
        self._layout = CheckLayout(shapes, ledger.base_cases)
        self._spans = list(
            zip(self._layout.starts.tolist(), self._layout.sizes.tolist(), strict=True)
        )
        self._counts = [[0.0] * len(self._layout.stakes) for _ in range(4)]
        self._base_sessions = [0] * len(shapes)
        self._ever_scored = [False] * len(shapes)
        self._head_missed = False
        self._belief: Posterior | None = None
        self._paired: list[tuple[list[SessionResult], list[SessionResult]]] = [
            ([], []) for _ in shapes
        ]
        self._case_evidence = np.zeros(len(shapes))
        self._rounds = 0
        self._sweeps = 0
        self._goal = -math.log(false_red_rate)
        self._suite_lacks = self._goal - math.log(1 - CASE_SHARE)
        self._case_lacks = self._goal - math.log(CASE_SHARE)
        """The log evidence still needed to confirm a drop of the suite, and of some case."""
        self.confirmed = False
        for case, results in enumerate(ledger.cached["base"]):
            self._count("base", case, self._valid(results))
        self._cached = np.array(self._counts[:2])

    @property
    def belief(self) -> Posterior:
        if self._belief is None:
            cleared = self._sweeps > 0 and self._suite_lacks > self._goal + GIVE_UP
            self._belief = Posterior(self._layout, np.array(self._counts).T, suite_cleared=cleared)
        return self._belief

    @property
    def nearly_confirmed(self) -> bool:
        """Whether the bets have won half of the evidence that red takes."""
        return bool(np.logaddexp(-self._suite_lacks, -self._case_lacks) >= -self._goal / 2)

    def doubted(self) -> list[int]:
        """The cases on which the doubt rests."""
        if not self._head_missed:
            return []
        chances = self._chances_alone() + self.belief.suite * self._layout.in_suite
        return [case for case in self._ledger.cases if chances[case] > LOOKS_REAL]

    def settle(self, played: BatchResults) -> None:
        """Bet on the batch with what was known before it, then learn from it."""
        seen = {
            case: (self._valid(arms.get("base", ())), self._valid(arms.get("head", ())))
            for case, arms in played.items()
        }
        blocks = {}
        for case, (base, head) in seen.items():
            if base and head:
                self._paired[case][0].extend(base)
                self._paired[case][1].extend(head)
                before, after = _scores(base), _scores(head)
                if self._margin or len({*before, *after}) > 1:
                    blocks[case] = before, after
        if blocks:
            self._bet(list(blocks), list(blocks.values()))
        for case, (base, head) in seen.items():
            self._count("base", case, base)
            self._count("head", case, head)
        self._belief = None
        self._rounds += 1
        if self._sweeps and self._cached.any():
            self._drop_stale_cache()

    def _drop_stale_cache(self) -> None:
        """Forget the cached results if base itself now does worse than they say."""
        fresh = np.array(self._counts[:2]) - self._cached
        if Posterior(self._layout, np.vstack([self._cached, fresh]).T).suite > 0.5:
            self._counts[:2] = fresh.tolist()
            self._cached[:] = 0

    def sweep(self, allowance: float) -> SessionsByCase:
        """More sessions across the suite, if it looks worse and they could show it."""
        if not self._head_missed:
            return {}
        chance = self.belief.suite
        if chance < LOOK_AGAIN:
            return {}
        yields = np.round(self._yields()[:, :-1] @ self.belief.harms, 6)
        cases = [i for i in _ranked(yields) if yields[i] and self._ever_scored[i]]
        if self._sweeps:
            cases = [i for i in cases if yields[i] > USEFUL * yields[cases[0]]]
        if not cases:
            return {}
        pairs = self._suite_lacks / float(yields[cases].mean())
        known = min(self._base_sessions[i] for i in cases) > 1
        dearness = DEARNESS * 2 * pairs / max(1, allowance)
        if chance < (LOOK_AGAIN if known else COLD_SWEEP) + dearness:
            return {}
        if chance < SWEEP + dearness and known and not self._sweeps:
            return {case: {"head": 1} for case in cases} if self._rounds <= 2 else {}
        self._sweeps += 1
        stride = min(max(4, pairs * STRIDE * chance), allowance / 2)
        repeats = min(MOST_REPEATS, max(1, round(stride / len(cases))))
        return {case: _pairs(repeats) for case in cases}

    def suspects(self) -> SessionsByCase:
        """More sessions for each case that looks broken."""
        if not self._head_missed:
            return {}
        wants: SessionsByCase = {}
        suspicion = self.belief.suspicion
        for case in _ranked(suspicion):
            if suspicion[case] < (SUSPECT if self._rounds == 1 else STILL_SUSPECT):
                break
            pairs = len(self._paired[case][0])
            if pairs >= CASE_PAIRS * self._goal or (pairs > MOST_REPEATS and not self._fell(case)):
                continue
            if self._margin and self.belief.forecast[0][case, -1] <= self._margin:
                continue
            if self._rounds > 1:
                wants[case] = _pairs(3 if suspicion[case] >= STRONG_SUSPECT else 2)
            elif self._base_sessions[case] > 1:
                wants[case] = _pairs(2) if suspicion[case] >= NEAR_CERTAIN else {"head": 2}
            else:
                wants[case] = _pairs(2 if suspicion[case] >= STRONG_SUSPECT else 1)
        return wants

    def unnamed(self) -> SessionsByCase:
        """Once a drop is confirmed: sessions to tell which cases broke."""
        belief = self.belief
        collapsed = belief.forecast[0][:, :-1] @ belief.harms * belief.suite > COLLAPSE
        chances = np.round(self._chances_alone() + collapsed, 6)
        cases = [case for case in _ranked(chances)[:MOST_NAMED_AT_ONCE] if chances[case] > 0.5]
        return {case: _pairs(3) for case in cases if not self._named(case)}

    def sessions_to_confirm(self) -> int:
        belief, yields = self.belief, self._yields()
        lacks, best = self._case_lacks, yields[self._chances_alone().argmax(), -1]
        if belief.suite > self._chances_alone().max():
            lacks, best = self._suite_lacks, (yields[:, :-1] @ belief.harms).max()
        return 2 * math.ceil(round(lacks / max(best, 0.02), 6))

    def broken(self, *, at_least_one: bool) -> list[BrokenCase]:
        """The cases that their own paired sessions show to be worse, the surest first."""
        ranked = _ranked(np.round(self._case_evidence, 6))
        fallen = [case for case in ranked if self._fell(case)]
        named = [case for case in fallen if self._named(case)]
        return [self._describe(case) for case in named or fallen[:at_least_one]]

    def _fell(self, case: int) -> bool:
        base, head = map(_scores, self._paired[case])
        return bool(base) and fmean(base) - fmean(head) > self._margin + 1e-9

    def _named(self, case: int) -> bool:
        return round(self._case_evidence[case], 6) >= NAMING_EVIDENCE and self._fell(case)

    def _describe(self, case: int) -> BrokenCase:
        base, head = self._paired[case]
        falls = [_met(base, check) - _met(head, check) for check in range(self._spans[case][1])]
        worst = max((fall for fall in falls if fall > 0), default=math.inf)
        return BrokenCase(
            case,
            before=fmean(_scores(base)),
            after=fmean(_scores(head)),
            checks=tuple(check for check, fall in enumerate(falls) if fall >= 0.6 * worst),
            sessions=len(base) + len(head),
        )

    def _chances_alone(self) -> Array:
        chances: Array = self.belief.alone * self.belief.broken
        return chances.round(9)

    def _yields(self) -> Array:
        """The log evidence to expect of one pair, by case and hypothesis."""
        drop, spread = self.belief.forecast
        if self._margin:
            return self._fractions() * np.maximum(0, drop - self._margin) / 2
        return 0.8 * np.tanh(drop**2 / spread / 4 / 0.8)

    def _fractions(self) -> Array:
        drop, spread = self.belief.forecast
        excess = np.maximum(0, drop - self._margin)
        fractions: Array = excess / (2 * spread + excess**2)
        return fractions.clip(max=e_values.FRACTIONS[-1])

    def _bet(self, cases: list[int], blocks: list[e_values.Block]) -> None:
        belief = self.belief
        if self._margin:
            payoffs = e_values.on_gaps(blocks, self._fractions()[cases], self._margin)
        else:
            drop, spread = belief.forecast
            payoffs = e_values.on_labels(blocks, drop[cases] / spread[cases])
        logs = np.log(payoffs)
        self._case_evidence[cases] += logs[:, -1]
        self._suite_lacks -= e_values.on_one_of(belief.harms, logs[:, :-1].sum(axis=0))
        if self._rounds:  # Before the first look nothing points at any case.
            won = e_values.on_some_of(belief.broken, cases, payoffs[:, -1])
            # While the whole suite looks worse, so do many cases: little is staked on them.
            stakes = np.array([belief.suite, 1 - belief.suite])
            self._case_lacks -= e_values.on_one_of(stakes, np.array([0, won]))
        self.confirmed |= bool(np.logaddexp(-self._suite_lacks, -self._case_lacks) >= 0)

    def _valid(self, results: Sequence[SessionResult]) -> list[SessionResult]:
        return [result for result in map(self._read, results) if result.score is not None]

    def _count(self, arm: Arm, case: int, results: Sequence[SessionResult]) -> None:
        met, missed = self._counts[:2] if arm == "base" else self._counts[2:]
        start, size = self._spans[case]
        for result in results:
            checks = result.checks if len(result.checks) == size else (result.score,) * size
            for place, check in enumerate(checks, start):
                if check is not None:
                    met[place] += check
                    missed[place] += 1 - check
            self._ever_scored[case] |= result.score != 0
            self._head_missed |= arm == "head" and result.score != 1
        if arm == "base":
            self._base_sessions[case] += len(results)


def _scores(results: Sequence[SessionResult]) -> list[float]:
    return [result.score or 0.0 for result in results]


def _met(results: Sequence[SessionResult], check: int) -> float:
    seen = [r.checks[check] for r in results if check < len(r.checks)]
    asked = [float(met) for met in seen if met is not None]
    return fmean(asked) if asked else math.nan


def _pairs(count: int) -> dict[Arm, int]:
    return {"base": count, "head": count}


def _ranked(values: Array) -> list[int]:
    ranked: list[int] = np.argsort(-values, kind="stable").tolist()
    return ranked
