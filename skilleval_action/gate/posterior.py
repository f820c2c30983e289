"""The posterior over what broke, which chooses the next sessions and the e-values' lambdas.

Each check has an unknown pass rate under base, and head keeps some share of it: in the whole suite,
in one case or in one check. A wrong posterior wastes sessions, but red rests on the e-values alone.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from skilleval_action.gate import tuning
from skilleval_action.gate.types import CaseShape
from skilleval_action.stats.e_values import Array

RATES, RATE_PRIOR, KEPT = map(np.array, (tuning.RATES, tuning.RATE_PRIOR, tuning.KEPT))
SUITE_PRIOR, CASE_PRIOR = np.array(tuning.SUITE_PRIOR), np.array(tuning.CASE_PRIOR)
ONE_CHECK_PRIOR = 1 - CASE_PRIOR.sum()

_HEAD = KEPT[:, None] * RATES
_BASE = np.broadcast_to(RATES, _HEAD.shape)
_LOG_CHANCES = np.log([_BASE, 1 - _BASE, _HEAD, 1 - _HEAD]).reshape(4, -1)


def rate_prior(base: Array) -> Array:
    """The share of checks at each rate, given how often base met and missed each one."""
    base = base[base.any(axis=1)]
    fits = _scaled(base @ _LOG_CHANCES[:2, : len(RATES)])
    prior, weight = RATE_PRIOR, max(tuning.PRIOR_CHECKS, tuning.LEAST_PRIOR * len(base))
    for _ in range(4):
        seen = prior * (fits / (fits @ prior)[:, None]).sum(axis=0)
        prior = (weight * RATE_PRIOR + seen) / (weight + len(base))
    return prior


def _scaled(logs: Array) -> Array:
    scaled: Array = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
    return scaled


class CheckLayout:
    """The checks of all cases in one row."""

    def __init__(
        self, shapes: Sequence[CaseShape], suite: Sequence[int], run: Sequence[int]
    ) -> None:
        """`run` has the cases that are run, and `suite` those of them that are base's."""
        check_values = [shape.check_values for shape in shapes]
        self.sizes = np.array([len(case) for case in check_values])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.case_of = np.repeat(np.arange(len(shapes)), self.sizes)
        self.check_values = np.array([stake for case in check_values for stake in case])
        self.in_suite = np.isin(np.arange(len(shapes)), suite)
        self.is_run = np.isin(np.arange(len(shapes)), run)

    def by_case(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=0)


class Posterior:
    """Its hypotheses are the five sizes of harm to the suite and, last, harm to a case alone."""

    def __init__(
        self,
        layout: CheckLayout,
        counts: Array,
        *,
        suite_cleared: bool = False,
        followed_up: bool = False,
        lapse_log_odds: float = -np.inf,
    ) -> None:
        """`counts` has a row for each check: met and missed by base, met and missed by head."""
        self._layout = layout
        counts = counts * (layout.check_values > 0)[:, None]
        fits = _scaled(counts @ _LOG_CHANCES).reshape(-1, *_HEAD.shape)
        self._joint = fits * rate_prior(counts[layout.in_suite[layout.case_of], :2])
        self._fit = self._joint.sum(axis=2)
        ratios = self._fit[:, 1:] / self._fit[:, :1]
        case_logs = layout.by_case(np.log(ratios))
        self._whole = np.exp(np.clip(case_logs, -200, 200)) * CASE_PRIOR
        self._whole[layout.sizes == 1] *= tuning.LONE_CHECK
        self._single = ratios[:, -1] * ONE_CHECK_PRIOR / layout.sizes[layout.case_of]
        self._case_ratio = self._whole.sum(axis=1) + layout.by_case(self._single)

        prior = tuning.BROKEN_CASES / max(4, layout.in_suite.sum())
        odds = prior * self._case_ratio * layout.is_run
        self.broken: Array = odds / (1 + odds)
        """Each case's chance of being broken, if the suite as a whole is not."""
        gains = np.log1p(odds) - np.log1p(prior)
        suite_logs = np.log(SUITE_PRIOR) + case_logs[layout.in_suite].sum(axis=0)
        if layout.sizes[layout.in_suite].sum() < (
            tuning.SMALL_SUITE if followed_up else tuning.LARGE_SUITE
        ):
            suite_logs[0] = -np.inf
        harmed, unharmed = np.logaddexp.reduce(suite_logs), gains[layout.in_suite].sum()
        self.harms: Array = np.exp(suite_logs - harmed)
        """The chance of each size of harm, if the suite is harmed."""
        harmed = np.logaddexp(harmed, lapse_log_odds)
        self.lapses = float(np.exp(lapse_log_odds - harmed))
        """The chance that the harm is lapses instead."""
        self.suite = round(float(np.exp(harmed - np.logaddexp(harmed, unharmed))), 9)
        """The chance that it is."""
        if suite_cleared:
            self.suite = 0.0
        self.alone: Array = np.where(layout.in_suite, 1 - self.suite, 1.0)
        self.suspicion: Array = np.round(self.alone * self.broken / prior, 6)
        """How many times likelier than at the start each case is to be broken alone."""

    @property
    def base_rates(self) -> Array:
        """Each check's chance of having each rate, if there is no harm."""
        chances: Array = self._joint[:, 0] / self._fit[:, :1]
        return chances

    @cached_property
    def forecast(self) -> tuple[Array, Array]:
        """The drop in score, and its variance in one session, by case and hypothesis."""
        layout = self._layout
        base = (self._joint @ RATES) / self._fit
        head = base * KEPT
        kept = np.zeros_like(base)
        kept[:, 1:] = self._whole[layout.case_of]
        kept[:, -1] += self._single
        kept /= self._case_ratio[layout.case_of, None]
        kept[:, 0] = np.maximum(0, 1 - kept.sum(axis=1))
        base = np.column_stack([base[:, 1:], (base * kept).sum(axis=1)])
        head = np.column_stack([head[:, 1:], (head * kept).sum(axis=1)])
        head = np.minimum(head, base * 0.999)
        # With this variance, drop / variance is the log odds ratio: the best lambda for one check.
        spread = (base - head) / np.log(base * (1 - head) / (head * (1 - base)))
        check_values = layout.check_values[:, None]
        drop = np.minimum(1, layout.by_case(check_values * (base - head)))
        drop[~layout.in_suite, :-1] = 0
        return drop, layout.by_case(check_values**2 * spread) + 1e-9
