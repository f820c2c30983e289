"""Looks for a drop from base to head: picks the next sessions, and bets on their results."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from skilleval_action.gate import betting, intervals
from skilleval_action.gate.beliefs import Belief, Layout
from skilleval_action.gate.betting import Array
from skilleval_action.gate.ledger import Ledger, Round
from skilleval_action.gate.model import Arm, BrokenCase, CaseShape, Result

Wants = dict[int, dict[Arm, int]]

LOOK_AGAIN = 0.10
"""The chance of harm to the suite from which head alone is run again."""
SWEEP = 0.25
"""And from which both arms are."""
KEEP_SWEEPING = 0.2
SUSPECT = 1.5
"""The suspicion from which a case is run again."""
STRONG_SUSPECT = 6.0
HOPE = 0.7
USEFUL = 0.45
STRIDE = 0.7
MOST_REPEATS = 4
CASE_PAIRS = 4.0
NAMING_EVIDENCE = math.log(10)
MOST_NAMED_AT_ONCE = 6
COLLAPSE = 0.45


class Watch:
    def __init__(
        self,
        ledger: Ledger,
        shapes: Sequence[CaseShape],
        read: Callable[[Result], Result],
        false_red_rate: float,
        margin: float = 0,
    ) -> None:
        """`read` turns a session's result into the score and checks that are watched."""
        self._ledger, self._read, self._margin = ledger, read, margin
        self._layout = Layout(shapes, ledger.base_cases)
        self._spans = list(
            zip(self._layout.starts.tolist(), self._layout.sizes.tolist(), strict=True)
        )
        self._counts = [[0.0] * len(self._layout.stakes) for _ in range(4)]
        self._base_sessions = [0] * len(shapes)
        self._head_missed = False
        self._belief: Belief | None = None
        self._paired: list[tuple[list[Result], list[Result]]] = [([], []) for _ in shapes]
        self._case_evidence = np.zeros(len(shapes))
        self._rounds = 0
        self._sweeps = 0
        self._goal = -math.log(false_red_rate)
        self._evidence = 0.0
        self.confirmed = False
        for case, results in enumerate(ledger.cached["base"]):
            self._count("base", case, self._valid(results))

    @property
    def belief(self) -> Belief:
        self._belief = self._belief or Belief(self._layout, np.array(self._counts).T)
        return self._belief

    @property
    def looks_real(self) -> bool:
        return self._head_missed and max(self.belief.suite, self._chances_alone().max()) > 0.25

    def doubted(self) -> list[int]:
        """The cases on which the doubt rests."""
        chances = self._chances_alone() + self.belief.suite * self._layout.in_suite
        return [case for case in self._ledger.cases if chances[case] > 0.25]

    def settle(self, played: Round) -> None:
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

    def sweep(self, allowance: float) -> Wants:
        """More sessions across the suite, if it looks worse and they could show it."""
        if not self._head_missed:
            return {}
        chance = self.belief.suite
        if chance < (KEEP_SWEEPING if self._sweeps else LOOK_AGAIN):
            return {}
        yields = np.round(self._yields()[:, :-1] @ self.belief.chances[:-1] / chance, 6)
        cases = [i for i in _ranked(yields) if yields[i] > USEFUL * yields.max()]
        if not cases:
            return {}
        pairs = (self._goal - self._evidence) / float(yields[cases].mean())
        if 2 * pairs * HOPE > allowance:
            return {}
        if chance < SWEEP and not self._sweeps:
            if self._rounds > 2:
                return {}
            return {i: {"head": 1} if self._base_sessions[i] > 1 else _pairs(1) for i in cases}
        self._sweeps += 1
        stride = min(max(4, pairs * STRIDE * chance), allowance / 2)
        repeats = min(MOST_REPEATS, max(1, round(stride / len(cases))))
        return {case: _pairs(repeats) for case in cases}

    def suspects(self) -> Wants:
        """More sessions for each case that looks broken."""
        if not self._head_missed:
            return {}
        wants: Wants = {}
        suspicion = self.belief.suspicion
        for case in _ranked(suspicion):
            if suspicion[case] < SUSPECT:
                break
            if len(self._paired[case][0]) >= CASE_PAIRS * self._goal:
                continue
            if self._margin and self.belief.forecast[0][case, -1] <= self._margin:
                continue
            if suspicion[case] >= STRONG_SUSPECT:
                wants[case] = _pairs(3 if self._rounds > 1 else 2)
            elif self._base_sessions[case] > 2 and self._rounds == 1:
                wants[case] = {"head": 2}
            else:
                wants[case] = _pairs(2)
        return wants

    def unnamed(self) -> Wants:
        """Once a drop is confirmed: sessions to tell which cases broke."""
        belief = self.belief
        collapsed = belief.forecast[0][:, :-1] @ belief.chances[:-1] > COLLAPSE
        chances = np.round(self._chances_alone() + collapsed, 6)
        cases = [case for case in _ranked(chances)[:MOST_NAMED_AT_ONCE] if chances[case] > 0.5]
        return {case: _pairs(3) for case in cases if not self._named(case)}

    def sessions_to_confirm(self) -> int:
        belief, yields = self.belief, self._yields()
        best = yields[self._chances_alone().argmax(), -1]
        if belief.suite > self._chances_alone().max():
            best = (yields[:, :-1] @ belief.chances[:-1]).max() / belief.suite
        return 2 * math.ceil(round((self._goal - self._evidence) / max(best, 0.02), 6))

    def broken(self, *, at_least_one: bool) -> list[BrokenCase]:
        """The cases that their own paired sessions show to be worse, the surest first."""
        ranked = _ranked(np.round(self._case_evidence, 6))
        fallen = [case for case in ranked if self._fell(case)]
        named = [case for case in fallen if self._named(case)]
        return [self._describe(case) for case in named or fallen[:at_least_one]]

    def _fell(self, case: int) -> bool:
        base, head = map(_scores, self._paired[case])
        return bool(base) and intervals.mean(base) - intervals.mean(head) > self._margin + 1e-9

    def _named(self, case: int) -> bool:
        return round(self._case_evidence[case], 6) >= NAMING_EVIDENCE and self._fell(case)

    def _describe(self, case: int) -> BrokenCase:
        base, head = self._paired[case]
        falls = [_met(base, check) - _met(head, check) for check in range(self._spans[case][1])]
        worst = max((fall for fall in falls if fall > 0), default=math.inf)
        return BrokenCase(
            case,
            before=intervals.mean(_scores(base)),
            after=intervals.mean(_scores(head)),
            checks=tuple(check for check, fall in enumerate(falls) if fall >= 0.6 * worst),
            sessions=len(base) + len(head),
        )

    def _chances_alone(self) -> Array:
        return np.round(self.belief.alone * self.belief.broken, 9)

    def _yields(self) -> Array:
        """The log evidence to expect of one pair, by case and hypothesis."""
        drop, spread = self.belief.forecast
        if self._margin:
            return self._fractions() * np.maximum(0, drop - self._margin) / 2
        return 0.8 * np.tanh(drop**2 / spread / 4 / 0.8)

    def _fractions(self) -> Array:
        drop, spread = self.belief.forecast
        excess = np.maximum(0, drop - self._margin)
        return np.minimum(0.9, excess / (2 * spread + excess**2))

    def _bet(self, cases: list[int], blocks: list[betting.Block]) -> None:
        belief = self.belief
        if self._margin:
            payoffs = betting.on_gaps(blocks, self._fractions()[cases], self._margin)
        else:
            drop, spread = belief.forecast
            payoffs = betting.on_labels(blocks, drop[cases] / spread[cases])
        logs = np.log(payoffs)
        self._case_evidence[cases] += logs[:, -1]
        # The evidence is split between the hypotheses, and every set of broken cases, by their
        # chances. The empty set, no harm, gets no share.
        broken = np.clip(belief.broken, 1e-9, 1 - 1e-9)
        intact = np.log1p(-broken)
        some = np.log1p(broken[cases] * payoffs[:, -1] / (1 - broken[cases])) + intact[cases]
        shares = np.log(belief.chances + 1e-300)
        all_intact = intact.sum()
        won = np.append(
            logs[:, :-1].sum(axis=0), _log_less(some.sum() - intact[cases].sum(), all_intact)
        )
        staked = np.append(np.zeros(len(shares) - 1), _log_less(0, all_intact))
        self._evidence += np.logaddexp.reduce(shares + won) - np.logaddexp.reduce(shares + staked)
        self._evidence = round(float(self._evidence), 9)
        self.confirmed |= self._evidence >= self._goal

    def _valid(self, results: Sequence[Result]) -> list[Result]:
        return [result for result in map(self._read, results) if result.score is not None]

    def _count(self, arm: Arm, case: int, results: Sequence[Result]) -> None:
        met, missed = self._counts[:2] if arm == "base" else self._counts[2:]
        start, size = self._spans[case]
        for result in results:
            checks = result.checks if len(result.checks) == size else (result.score,) * size
            for place, check in enumerate(checks, start):
                if check is not None:
                    met[place] += check
                    missed[place] += 1 - check
            self._head_missed |= arm == "head" and result.score != 1
        if arm == "base":
            self._base_sessions[case] += len(results)


def _log_less(larger: float, smaller: float) -> float:
    """log(exp(larger) - exp(smaller))"""
    return larger + math.log(max(1e-300, -math.expm1(min(0, smaller - larger))))


def _scores(results: Sequence[Result]) -> list[float]:
    return [result.score or 0.0 for result in results]


def _met(results: Sequence[Result], check: int) -> float:
    seen = [r.checks[check] for r in results if check < len(r.checks)]
    asked = [float(met) for met in seen if met is not None]
    return intervals.mean(asked) if asked else math.nan


def _pairs(count: int) -> dict[Arm, int]:
    return {"base": count, "head": count}


def _ranked(values: Array) -> list[int]:
    ranked: list[int] = np.argsort(-values, kind="stable").tolist()
    return ranked
