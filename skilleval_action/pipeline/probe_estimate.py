"""Estimates what is left of a comparison's probes."""

from skilleval_action.gate import rule_test
from skilleval_action.gate.types import SessionEstimate
from skilleval_action.pipeline import cost_estimate
from skilleval_action.pipeline.estimate import NOTHING, ComparisonEstimate
from skilleval_action.pipeline.probe_run import ProbeRun
from skilleval_action.probes import request
from skilleval_action.runner.budget import AveragePrice
from skilleval_action.runner.pool import Pool

FREE = AveragePrice(cost_usd=0, seconds=0)
TOKENS_WRITTEN, WRITING_SECONDS = 3000, 45


def forecast(run: ProbeRun, pool: Pool) -> ComparisonEstimate:
    """No session is in `first_look`, since a verdict needs none of them."""
    if not run.agent or not (run.needs_writer or run.batch):
        return ComparisonEstimate(run.comparison, NOTHING, 0, FREE, FREE, writer=FREE)
    likely, at_most = _unwritten(run) if run.needs_writer else _written(run, pool)
    likely, at_most = (int(min(count, max(0, run.room))) for count in (likely, at_most))
    return ComparisonEstimate(
        run.comparison,
        SessionEstimate(first_look=0, likely=likely, at_most=at_most, lift=0),
        regrades=0,
        session=pool.prices.of(run.agent),
        grading=pool.prices.of(run.judge, judging=True) if run.judge else FREE,
        writer=_writing(run) if run.needs_writer else FREE,
    )


def is_priced(run: ProbeRun, pool: Pool) -> bool:
    """Whether a session's cost is known, or can be guessed."""
    return forecast(run, pool).session.cost_usd is not None


def is_worth_writing(run: ProbeRun, pool: Pool) -> bool:
    """Whether the money that is left pays for the writer and for one rule's sessions."""
    return (forecast(run, pool).cost_of(2 * rule_test.REPEATS) or 0) <= pool.unspent_usd


def _unwritten(run: ProbeRun) -> tuple[int, int]:
    wanted, lost = run.wanted, len(run.lost_before)
    stayed = min(1, wanted.stayed)  # The changed rules come first, and seldom leave room for more.
    likely = rule_test.REPEATS * (2 * wanted.likely_prompts + stayed + 7 * lost)
    each = rule_test.most_sessions(can_block=run.comparison.base is not None)
    return likely, (wanted.most + lost) * each


def _written(run: ProbeRun, pool: Pool) -> tuple[int, int]:
    waiting = sum(not pool.cache.recall(job) for job in run.batch)
    left = (
        rule_test.most_sessions(can_block=run.can_block(rule.probe.written.asked_by))
        - len(rule.sessions)
        for rule in run.rules
    )
    return waiting, sum(left)


def _writing(run: ProbeRun) -> AveragePrice:
    assert run.writer
    price = cost_estimate.of_requests(
        run.writer.info, [request.SYSTEM + run.request], TOKENS_WRITTEN
    )
    return AveragePrice(cost_usd=price.cost_usd, seconds=WRITING_SECONDS)
