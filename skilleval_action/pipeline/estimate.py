"""Size, duration and cost, before anything is spent."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

from skilleval_action.gate.types import SessionEstimate
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.types import Comparison
from skilleval_action.runner.budget import AveragePrice, Prices
from skilleval_action.runner.cache import SessionCache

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

    def cost_of(self, sessions: float) -> float | None:
        """With the judge's share. None is unknown."""
        parts = ((sessions, self.session), (sessions + self.regrades, self.grading))
        return total(price.cost_usd and count * price.cost_usd for count, price in parts if count)

    def seconds_of(self, sessions: float) -> float:
        """One after another."""
        return sessions * self.session.seconds + (sessions + self.regrades) * self.grading.seconds


@dataclass(frozen=True)
class Amount:
    sessions: int
    cost_usd: float | None
    seconds: float

    def bounded_by(self, cap: float) -> Self:
        """Any price can prove too low, so the only true bound on what is paid for is the cap."""
        return replace(self, cost_usd=self.cost_usd and cap)


@dataclass(frozen=True)
class Estimate:
    forecasts: Sequence[ComparisonEstimate]
    jobs: int
    cap: float

    @property
    def first_look(self) -> Amount:
        return self._amount([forecast.sessions.first_look for forecast in self.forecasts])

    @property
    def likely(self) -> Amount:
        return self._amount([forecast.sessions.likely for forecast in self.forecasts])

    @property
    def at_most(self) -> Amount:
        return self._amount([forecast.sessions.at_most for forecast in self.forecasts])

    @property
    def bound(self) -> Amount:
        return self.at_most.bounded_by(self.cap)

    @property
    def spends(self) -> bool:
        return any(forecast.sessions.at_most or forecast.regrades for forecast in self.forecasts)

    @property
    def affordable(self) -> bool:
        return round(self.first_look.cost_usd or 0, 6) <= self.cap

    @property
    def from_stored_costs(self) -> bool:
        return all(forecast.session.samples for forecast in self.forecasts)

    def _amount(self, counts: Sequence[float]) -> Amount:
        parts = list(zip(self.forecasts, counts, strict=True))
        sessions = sum(map(math.ceil, counts))
        waves = math.ceil(sessions / self.jobs)
        in_a_row = sum(forecast.seconds_of(count) for forecast, count in parts)
        return Amount(
            sessions=sessions,
            cost_usd=total(forecast.cost_of(count) for forecast, count in parts),
            seconds=in_a_row * waves / sessions if sessions else in_a_row / self.jobs,
        )


def total(costs: Iterable[float | None]) -> float | None:
    known = list(costs)
    return None if None in known else sum(filter(None, known))


def forecast(
    comparison_run: ComparisonRun, prices: Prices, cache: SessionCache, *, done: bool
) -> ComparisonEstimate:
    """`comparison_run` has been replayed as far as the store goes."""
    comparison = comparison_run.comparison
    judged = sum(case.rubric.needs_judge for case in comparison.cases) / len(comparison.cases)
    grading = AveragePrice(cost_usd=0, seconds=0)
    if comparison_run.judge:
        call = prices.of(comparison_run.judge, judging=True)
        cost = call.cost_usd and call.cost_usd * judged
        grading = AveragePrice(cost_usd=cost, seconds=call.seconds * judged)
    session = _own_price(comparison_run) or prices.of(comparison_run.agent)
    if done or comparison_run.batch is None:
        return ComparisonEstimate(comparison, NOTHING, 0, session, grading)
    waiting = [job for job in comparison_run.batch.jobs if not cache.recall(job)]
    unanswered = [job for job in waiting if not cache.session(job)]
    regrades = sum(job.judge is not None for job in waiting) - sum(
        job.judge is not None for job in unanswered
    )
    size, stored = comparison_run.size(), comparison_run.stored_sessions()
    left = SessionEstimate(
        first_look=max(0, size.first_look - stored),
        likely=max(len(unanswered), size.likely - stored),
        at_most=max(len(unanswered), size.at_most - stored),
        lift=size.lift,
    )
    return ComparisonEstimate(
        comparison, left, regrades, session, grading, comparison_run.too_small
    )


def _own_price(comparison_run: ComparisonRun) -> AveragePrice | None:
    """This skill's stored sessions say more than the agent's average over all skills."""
    outcomes = [
        observed.run.attempts[-1].outcome
        for observed in comparison_run.observations
        if observed.arm != "none" and observed.run.score is not None
    ]
    if not outcomes:
        return None
    cost = total(outcome.usage.cost_usd for outcome in outcomes)
    return AveragePrice(
        cost_usd=cost and cost / len(outcomes),
        seconds=fmean(outcome.seconds for outcome in outcomes),
        samples=len(outcomes),
    )
