"""Estimates the sessions, cost and duration that a plan has left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from skilleval_action.gate import small_look
from skilleval_action.gate.tuning import SESSIONS_A_CASE
from skilleval_action.gate.types import SessionEstimate
from skilleval_action.pipeline import cap
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.cost_estimate import CostEstimate, total
from skilleval_action.pipeline.types import Comparison
from skilleval_action.runner.budget import AveragePrice
from skilleval_action.runner.pool import Pool

NOTHING = SessionEstimate(first_look=0, likely=0, at_most=0, lift=0)


@dataclass(frozen=True)
class ComparisonEstimate:
    """What is left to do for one comparison."""

    comparison: Comparison
    sessions: SessionEstimate
    regrades: int
    """Stored sessions that need the judge."""
    session: AveragePrice
    grading: AveragePrice
    too_small: bool = False
    first_cases: int = 0
    """How many cases it starts with."""
    small_look: bool = False
    writer: AveragePrice | None = None
    """Set in the estimate of a comparison's probes: the request that writes them, or nothing."""

    def cost_of(self, sessions: float) -> float | None:
        """The cost of this many sessions and their grading. None is unknown."""
        parts = [(sessions, self.session), (sessions + self.regrades, self.grading)]
        parts += [(1, self.writer)] if self.writer and sessions else []
        return total(price.cost_usd and count * price.cost_usd for count, price in parts if count)

    @property
    def to_verdict(self) -> float:
        """The likely sessions, without those that only measure lift."""
        return max(self.sessions.first_look, self.sessions.likely - self.sessions.lift)

    def seconds_of(self, sessions: float) -> float:
        """The time that this many sessions and their grading take, one after another."""
        return sessions * self.session.seconds + (sessions + self.regrades) * self.grading.seconds


@dataclass(frozen=True)
class Estimate:
    forecasts: Sequence[ComparisonEstimate]
    jobs: int
    cap: float

    @property
    def first_batch(self) -> CostEstimate:
        return self._sum([forecast.sessions.first_look for forecast in self.forecasts])

    @property
    def likely(self) -> CostEstimate:
        return self._sum([forecast.sessions.likely for forecast in self.forecasts])

    @property
    def at_most(self) -> CostEstimate:
        return self._sum([forecast.sessions.at_most for forecast in self.forecasts])

    @property
    def with_drops(self) -> CostEstimate:
        """The likely sessions, and those that it usually takes to confirm a drop of each suite."""
        counts = [
            min(one.sessions.at_most, one.sessions.likely + SESSIONS_A_CASE * one.first_cases)
            for one in self.forecasts
        ]
        of_sessions = [replace(one, writer=None) for one in self.forecasts]
        return replace(self, forecasts=of_sessions)._sum(counts)

    @property
    def spends(self) -> bool:
        return any(forecast.sessions.at_most or forecast.regrades for forecast in self.forecasts)

    @property
    def affordable(self) -> bool:
        """Whether the cap lets any of the work start."""
        starts = cap.next_to_start(self.suites, self.cap, is_first=True)
        return bool(starts) or self.first_batch.fits(self.cap)

    @property
    def suites(self) -> list[ComparisonEstimate]:
        """The estimates of the comparisons that have cases left to run or grade."""
        return [f for f in self.forecasts if not f.writer and (f.sessions.at_most or f.regrades)]

    @property
    def within_cap(self) -> list[ComparisonEstimate]:
        """Those of `suites` that the cap is likely to finish."""
        return cap.whole(self.suites, self.cap)

    @property
    def from_stored_costs(self) -> bool:
        return all(forecast.session.samples for forecast in self.forecasts)

    def _sum(self, counts: Sequence[float]) -> CostEstimate:
        parts = list(zip(self.forecasts, counts, strict=True))
        sessions = math.ceil(round(sum(counts), 6))
        waves = math.ceil(sessions / self.jobs)
        in_a_row = sum(forecast.seconds_of(count) for forecast, count in parts)
        writing = max((f.writer.seconds for f, count in parts if f.writer and count), default=0)
        return CostEstimate(
            count=sessions,
            cost_usd=total(forecast.cost_of(count) for forecast, count in parts),
            seconds=writing + in_a_row * waves / sessions if sessions else in_a_row / self.jobs,
        )


def forecast(run: ComparisonRun, pool: Pool, *, done: bool) -> ComparisonEstimate:
    """Estimate what is left of a comparison that has been replayed from the store."""
    comparison, prices, cache = run.comparison, pool.prices, pool.cache
    judged = sum(case.rubric.needs_judge for case in comparison.cases) / len(comparison.cases)
    grading = AveragePrice(cost_usd=0, seconds=0)
    if run.judge:
        call = prices.of(run.judge, judging=True)
        cost = call.cost_usd and call.cost_usd * judged
        grading = AveragePrice(cost_usd=cost, seconds=call.seconds * judged)
    session = _own_price(run) or prices.of(run.agent)
    if len(run.tested) > 1:  # Two models may differ in price, and one's sessions be stored.
        session = _mean_price([prices.of(agent) for agent in run.tested])
    if run.judge and (with_user := fmean(bool(case.task.user) for case in comparison.cases)):
        session = prices.with_user(session, run.judge, with_user)
    first = len(run.gate_input.first or comparison.cases)
    if done or run.batch is None:
        return ComparisonEstimate(comparison, NOTHING, 0, session, grading, first_cases=first)
    waiting = [job for job in run.batch.jobs if not cache.recall(job)]
    unanswered = [job for job in waiting if not cache.session(job)]
    regrades = sum(job.needed_judge is not None for job in waiting if cache.session(job))
    size, stored = run.size(), run.stored_sessions()
    left = SessionEstimate(
        first_look=max(0, size.first_look - stored),
        likely=max(len(unanswered), size.likely - stored),
        at_most=max(len(unanswered), size.at_most - stored),
        lift=size.lift,
    )
    is_small = small_look.applies(run.gate_input)
    return ComparisonEstimate(
        comparison, left, regrades, session, grading, run.too_small, first, is_small
    )


def _mean_price(prices: Sequence[AveragePrice]) -> AveragePrice:
    cost = total(price.cost_usd for price in prices)
    return AveragePrice(
        cost_usd=cost and cost / len(prices),
        seconds=fmean(price.seconds for price in prices),
        samples=min(price.samples for price in prices),
    )


def _own_price(run: ComparisonRun) -> AveragePrice | None:
    """The average of this skill's stored sessions, a better guide than that of all skills."""
    outcomes = [
        seen.result.attempts[-1].outcome
        for seen in run.observations
        if seen.arm != "none" and seen.result.score is not None
    ]
    if not outcomes:
        return None
    cost = total(outcome.usage.cost_usd for outcome in outcomes)
    return AveragePrice(
        cost_usd=cost and cost / len(outcomes),
        seconds=fmean(outcome.seconds for outcome in outcomes),
        samples=len(outcomes),
    )
