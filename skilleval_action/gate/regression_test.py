"""Tests whether head is worse than base: picks the next sessions, and weighs their results."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from skilleval_action.gate import tuning
from skilleval_action.gate.lapses import Lapses
from skilleval_action.gate.observations import BatchResults, Observations
from skilleval_action.gate.posterior import CheckLayout, Posterior
from skilleval_action.gate.tally import Tally
from skilleval_action.gate.types import Arm, BrokenCase, CaseShape, SessionResult
from skilleval_action.stats import e_values
from skilleval_action.stats.e_values import Array

SessionsByCase = dict[int, dict[Arm, int]]


class RegressionTest:
    def __init__(
        self,
        seen: Observations,
        shapes: Sequence[CaseShape],
        read: Callable[[SessionResult], SessionResult],
        false_red_rate: float,
        margin: float = 0,
    ) -> None:
        """`read` turns a session's result into the score and checks that are tested."""
        self._seen, self._read, self._margin = seen, read, margin
        self._shapes = shapes
        self._layout = CheckLayout(shapes, seen.base_cases, seen.cases)
        self._tally = Tally(shapes)
        self._posterior: Posterior | None = None
        self._paired: list[tuple[list[SessionResult], list[SessionResult]]] = [
            ([], []) for _ in shapes
        ]
        self._case_evidence = np.zeros(len(shapes))
        self._rounds = 0
        self._suite_batches = 0
        self._goal = -math.log(false_red_rate)
        self._suite_needed = self._goal - math.log(1 - tuning.CASE_SHARE)
        self._case_needed = self._goal - math.log(tuning.CASE_SHARE)
        """The log evidence still needed to confirm a drop of the suite, and of some case."""
        self.confirmed = False
        for case, results in enumerate(seen.cached["base"]):
            self._tally.add("base", case, self._valid(results))
        self._cached = self._tally.counts[:2]
        self._lapses = Lapses(shapes, self._tally.scores["base"], self._tally.scores["head"])

    @property
    def posterior(self) -> Posterior:
        if self._posterior is None:
            cleared = (
                self._suite_batches > 0 and self._suite_needed > self._goal + tuning.FUTILE_LOSS
            )
            self._posterior = Posterior(
                self._layout,
                self._tally.counts.T,
                suite_cleared=cleared,
                followed_up=self._rounds > 1,
                lapse_log_odds=self._lapses.log_odds,
            )
        return self._posterior

    @property
    def nearly_confirmed(self) -> bool:
        """Whether there is half of the evidence that red takes."""
        return bool(np.logaddexp(-self._suite_needed, -self._case_needed) >= -self._goal / 2)

    def doubted(self) -> list[int]:
        """The cases that may well be worse."""
        if not self._tally.head_missed:
            return []
        chances = self._chances_alone() + self.posterior.suite * self._layout.in_suite
        return [case for case in self._seen.cases if chances[case] > tuning.LOOKS_REAL]

    def widen(self) -> None:
        """Take in the cases that the comparison has taken up since, before their first look."""
        self._layout = CheckLayout(self._shapes, self._seen.base_cases, self._seen.cases)
        self._posterior, self._rounds = None, 0

    def update(self, batch: BatchResults) -> None:
        """Add the batch's evidence, with lambdas chosen before it, then update the posterior."""
        valid = {
            case: (self._valid(arms.get("base", ())), self._valid(arms.get("head", ())))
            for case, arms in batch.items()
        }
        blocks = {}
        for case, (base, head) in valid.items():
            if base and head:
                self._paired[case][0].extend(base)
                self._paired[case][1].extend(head)
                before, after = _scores(base), _scores(head)
                if self._margin or len({*before, *after}) > 1:
                    blocks[case] = before, after
        if blocks:
            self._add_evidence(list(blocks), list(blocks.values()))
        for case, (base, head) in valid.items():
            self._tally.add("base", case, base)
            self._tally.add("head", case, head)
        self._posterior = None
        self._rounds += 1
        if self._suite_batches and self._cached.any():
            self._drop_stale_cache()
        base_cases = zip(self._tally.scores["head"], self._layout.in_suite, strict=True)
        head_scores = [scores if in_suite else [] for scores, in_suite in base_cases]
        self._lapses = Lapses(self._shapes, self._tally.scores["base"], head_scores)

    def _drop_stale_cache(self) -> None:
        """Forget the cached results if base itself now does worse than they say."""
        fresh = self._tally.counts[:2] - self._cached
        if Posterior(self._layout, np.vstack([self._cached, fresh]).T).suite > 0.5:
            scores = [_scores(self._valid(results)) for results in self._seen.fresh["base"]]
            self._tally.forget_base(self._cached, scores)
            self._cached[:] = 0

    def suite_batch(self, sessions_left: float) -> SessionsByCase:
        """More sessions across the suite, if it looks worse and they could show it."""
        if not self._tally.head_missed:
            return {}
        chance = self.posterior.suite
        if self.nearly_confirmed:  # The evidence rests on no model, so it overrules the posterior.
            chance = max(chance, tuning.NEARLY_CONFIRMED)
        if chance < tuning.RERUN_HEAD:
            return {}
        yields = np.round(self._yields()[:, :-1] @ self.posterior.harms, 6)
        cases = [i for i in _ranked(yields) if yields[i] and self._tally.ever_scored(i)]
        if self._suite_batches:
            cases = [i for i in cases if yields[i] > tuning.USEFUL * yields[cases[0]]]
        if not cases:
            return {}
        pairs = self._suite_needed / float(yields[cases].mean())
        known = min(len(self._tally.scores["base"][i]) for i in cases) > 1
        cost_penalty = tuning.COST_PENALTY * 2 * pairs / max(1, sessions_left)
        if chance < (tuning.RERUN_HEAD if known else tuning.RERUN_BOTH_COLD) + cost_penalty:
            return {}
        if chance < tuning.RERUN_BOTH + cost_penalty and known and not self._suite_batches:
            return {case: {"head": 1} for case in cases} if self._rounds <= 2 else {}
        self._suite_batches += 1
        stride = min(max(4, pairs * tuning.STRIDE * chance), sessions_left / 2)
        repeats = min(tuning.MOST_REPEATS, max(1, round(stride / len(cases))))
        return {case: _pairs(repeats) for case in cases}

    def case_batch(self) -> SessionsByCase:
        """More sessions for each case that looks broken."""
        if not self._tally.head_missed:
            return {}
        wanted: SessionsByCase = {}
        suspicion = self.posterior.suspicion
        most_pairs = np.interp(len(self._seen.cases), *tuning.CASE_PAIRS) * self._goal
        for case in _ranked(suspicion):
            if suspicion[case] < (tuning.SUSPECT if self._rounds == 1 else tuning.STILL_SUSPECT):
                break
            pairs = len(self._paired[case][0])
            if pairs >= most_pairs or (pairs > tuning.MOST_REPEATS and not self._fell(case)):
                continue
            if self._margin and self._forecast()[0][case, -1] <= self._margin:
                continue
            wanted[case] = self._sessions_for(case, suspicion[case])
        return wanted

    def _sessions_for(self, case: int, suspicion: float) -> dict[Arm, int]:
        strong = suspicion >= tuning.STRONG_SUSPECT
        if self._rounds > 1:
            return _pairs(2 + int(strong))
        if len(self._tally.scores["base"][case]) > 1:
            return _pairs(2) if suspicion >= tuning.NEAR_CERTAIN else {"head": 2}
        return _pairs(1 + int(strong))

    def naming_batch(self) -> SessionsByCase:
        """Once a drop is confirmed: sessions to tell which cases broke."""
        cases = [
            case
            for case in self._looking_broken()
            if not self._named(case) and len(self._paired[case][0]) < tuning.NAMING_PAIRS
        ]
        return {
            case: _pairs(3) if len(self._tally.scores["head"][case]) > 1 else {"head": 1}
            for case in cases[: tuning.MOST_NAMED_AT_ONCE]
        }

    def _looking_broken(self) -> list[int]:
        """The cases that are probably broken, or in which head has lost a check, surest first."""
        if not self._tally.head_missed:
            return []
        posterior, layout = self.posterior, self._layout
        drops = posterior.forecast[0][:, :-1] @ posterior.harms * posterior.suite
        base_met, base_missed, head_met, head_missed = self._tally.counts
        falls = base_met / np.maximum(1, base_met + base_missed)
        falls -= (head_met + (head_missed == 0)) / np.maximum(1, head_met + head_missed)
        lost = layout.by_case((falls > tuning.LOST_CHECK) * layout.check_values) > self._margin
        likely = (self._chances_alone() > 0.5) | (drops > tuning.COLLAPSE) | lost
        return [case for case in _ranked(posterior.broken.round(9)) if likely[case]]

    def sessions_to_confirm(self) -> int:
        posterior, yields = self.posterior, self._yields()
        lacks, best = self._case_needed, yields[self._chances_alone().argmax(), -1]
        if posterior.suite > self._chances_alone().max():
            lacks, best = self._suite_needed, (yields[:, :-1] @ posterior.harms).max()
        return 2 * math.ceil(round(lacks / max(best, 0.02), 6))

    def broken(self, *, at_least_one: bool) -> list[BrokenCase]:
        """The cases that their own paired sessions show to be worse, the surest first."""
        ranked = _ranked(np.round(self._case_evidence, 6))
        fallen = [case for case in ranked if self._fell(case)]
        named = [case for case in fallen if self._named(case)]
        return [self._describe(i, *self._paired[i]) for i in named or fallen[:at_least_one]]

    def suspected(self) -> list[BrokenCase]:
        """The cases that look broken in more than one session of head, confirmed or not."""
        seen, found = self._seen, []
        for case in self._looking_broken():
            base = self._valid(seen.fresh["base"][case]) or self._valid(seen.cached["base"][case])
            head = self._valid(seen.fresh["head"][case])
            if base and len(head) > 1 and self._is_lower(base, head):
                found.append(self._describe(case, base, head))
        return found

    def _fell(self, case: int) -> bool:
        base, head = self._paired[case]
        return bool(base) and self._is_lower(base, head)

    def _is_lower(self, base: Sequence[SessionResult], head: Sequence[SessionResult]) -> bool:
        return fmean(_scores(base)) - fmean(_scores(head)) > self._margin + 1e-9

    def _named(self, case: int) -> bool:
        return round(self._case_evidence[case], 6) >= math.log(
            tuning.NAMING_EVIDENCE
        ) and self._fell(case)

    def _describe(
        self, case: int, base: Sequence[SessionResult], head: Sequence[SessionResult]
    ) -> BrokenCase:
        falls = [_met(base, check) - _met(head, check) for check in range(self._layout.sizes[case])]
        worst = max((fall for fall in falls if fall > 0), default=math.inf)
        return BrokenCase(
            case,
            before=fmean(_scores(base)),
            after=fmean(_scores(head)),
            checks=tuple(check for check, fall in enumerate(falls) if fall >= 0.6 * worst),
            sessions=len(base) + len(head),
        )

    def _chances_alone(self) -> Array:
        chances: Array = self.posterior.alone * self.posterior.broken
        return chances.round(9)

    def _forecast(self) -> tuple[Array, Array]:
        """The drop in score and its variance in one session, by case and hypothesis."""
        drop, spread = self.posterior.forecast
        effect = np.where(self._layout.sizes > 1, self._tally.design_effect.value, 1)
        return drop, spread * effect[:, None]

    def _yields(self) -> Array:
        """The log evidence to expect of one pair, by case and hypothesis."""
        drop, spread = self._forecast()
        if self._margin:
            return self._fractions() * np.maximum(0, drop - self._margin) / 2
        return 0.8 * np.tanh(drop**2 / spread / 4 / 0.8)

    def _fractions(self) -> Array:
        drop, spread = self._forecast()
        excess = np.maximum(0, drop - self._margin)
        fractions: Array = excess / (2 * spread + excess**2)
        return fractions.clip(max=e_values.FRACTIONS[-1])

    def _add_evidence(self, cases: list[int], blocks: list[e_values.Block]) -> None:
        posterior = self.posterior
        if self._margin:
            factors = e_values.paired_gaps(blocks, self._fractions()[cases], self._margin)
        else:
            drop, spread = self._forecast()
            factors = e_values.permutation(blocks, drop[cases] / spread[cases])
        logs = np.log(factors)
        self._case_evidence[cases] += logs[:, -1]
        self._suite_needed -= self._suite_evidence(cases, blocks, logs[:, :-1].sum(axis=0))
        if self._rounds:  # Before the first look nothing points at any case.
            won = e_values.subset_mixture(posterior.broken, cases, factors[:, -1])
            # While the whole suite looks worse, so do many cases: they get little weight.
            shares = np.array([posterior.suite, 1 - posterior.suite])
            self._case_needed -= e_values.mixture(shares, np.array([0, won]))
        self.confirmed |= bool(np.logaddexp(-self._suite_needed, -self._case_needed) >= 0)

    def _suite_evidence(self, cases: list[int], blocks: list[e_values.Block], logs: Array) -> float:
        """The log e-value of a batch, mixed over the sizes of even harm (`logs`) and lapses."""
        even = e_values.mixture(self.posterior.harms, logs)
        if self._margin or self._lapses.log_odds == -math.inf:
            return even
        transformed = list(map(self._lapses.transformed, cases, blocks))
        lambdas = self._layout.in_suite[cases, None].astype(float)
        lapses = np.log(e_values.permutation(transformed, lambdas)).sum()
        share = np.interp(self.posterior.lapses, (0, 1), tuning.LAPSE_SHARE)
        return e_values.mixture(np.array([1 - share, share]), np.array([even, lapses]))

    def _valid(self, results: Sequence[SessionResult]) -> list[SessionResult]:
        return [result for result in map(self._read, results) if result.score is not None]


def _scores(results: Sequence[SessionResult]) -> list[float]:
    return [result.score or 0.0 for result in results]


def _met(results: Sequence[SessionResult], check: int) -> float:
    valid = [r.checks[check] for r in results if check < len(r.checks)]
    asked = [float(met) for met in valid if met is not None]
    return fmean(asked) if asked else math.nan


def _pairs(count: int) -> dict[Arm, int]:
    return {"base": count, "head": count}


def _ranked(values: Array) -> list[int]:
    ranked: list[int] = np.argsort(-values, kind="stable").tolist()
    return ranked
