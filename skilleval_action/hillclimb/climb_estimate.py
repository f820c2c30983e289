"""Estimates a climb's sessions, cost and time."""

import math
from statistics import fmean

from skilleval_action.core.text import count
from skilleval_action.hillclimb import climb_sessions, messages
from skilleval_action.hillclimb.climb_loop import MAX_STALLS
from skilleval_action.hillclimb.keep_rule import BASELINE_RUNS
from skilleval_action.hillclimb.preparation import Setup
from skilleval_action.pipeline.cost_estimate import CostEstimate, total
from skilleval_action.report.number_format import dollars
from skilleval_action.runner.pool import Pool

# Rounded up from what benchmarks/hillclimb.py shows.
TRAIN_RUNS_A_ROUND = 2
HOLDOUT_RUNS_A_KEPT_PATCH = 4
FIRST_HOLDOUT_RUNS = 2

RESUMING = "Going on after {rounds}, on the branch {branch}; {cost} is spent."
UNCONFINED = "A patched harness is code that a model wrote, and it runs here without a sandbox."
CANNOT_AFFORD = (
    "The cap of {cap} does not cover the baseline, one kept patch and the last comparison, which "
    "cost {cost} at the least. Raise --max-cost."
)


def _estimates(setup: Setup, pool: Pool, rounds: int) -> tuple[CostEstimate, ...]:
    """Estimate the baseline, and the least, likely and greatest size of the whole climb.

    The least keeps its first patch at once. The likely one uses every round and keeps one patch.
    """
    climb, runs, baseline = setup.climb, setup.request.aim.runs, setup.baseline
    train, holdout = len(setup.train), len(setup.holdout)
    samples = [
        climb_sessions.job(setup, baseline, case, "") for case in (*setup.train, *setup.holdout)
    ]
    cost = total(climb_sessions.price(pool, job) for job in samples)
    session = pool.prices.of(baseline.agent)
    seconds = session.seconds + fmean(pool.prices.of_grading(job).seconds for job in samples)
    # A proposer reads far more than a judge does, so it is priced as a whole session.
    proposal = pool.prices.of(setup.proposer)
    jobs = pool.parallelism([baseline.agent])

    def amount(number: int, proposals: int) -> CostEstimate:
        parts = ((number / len(samples), cost), (proposals, proposal.cost_usd))
        return CostEstimate(
            count=number,
            cost_usd=total(price and times * price for times, price in parts if times),
            seconds=math.ceil(number / jobs) * seconds + proposals * proposal.seconds,
        )

    def final(holdout_runs: int) -> int:
        needed = rounds or (climb.kept and not climb.confirmation)
        return 2 * (train * BASELINE_RUNS + holdout * holdout_runs) if needed else 0

    first = sum(
        not pool.cache.session(job)
        for case in setup.train
        for job in climb_sessions.train_jobs(setup, pool, baseline, case, BASELINE_RUNS)
    )
    one = min(rounds, 1)
    least = one * (train + 2 * holdout * FIRST_HOLDOUT_RUNS) + final(BASELINE_RUNS)
    kept_runs = min(runs, HOLDOUT_RUNS_A_KEPT_PATCH)
    likely = rounds * train * TRAIN_RUNS_A_ROUND + one * 2 * holdout * kept_runs + final(kept_runs)
    most = rounds * (train + 2 * holdout) * runs + one * train * (runs - BASELINE_RUNS)
    least_usd = (first + least) * (cost or 0) / len(samples) + one * (proposal.cost_usd or 0)
    return (
        amount(first, 0),
        CostEstimate(first + least, least_usd),
        amount(first + likely, rounds),
        amount(first + most + final(runs), rounds + one),
    )


def describe(setup: Setup, pool: Pool) -> tuple[str, str | None, CostEstimate]:
    """Return the estimate's text, a refusal if the cap is too low, and the most that may run."""
    climb, cap = setup.climb, setup.baseline.settings.max_cost
    rounds = max(0, setup.request.rounds - len(climb.rounds)) * (climb.stalls < MAX_STALLS)
    baseline, least, likely, most = _estimates(setup, pool, rounds)
    resuming = RESUMING.format(
        rounds=count(len(climb.rounds), "round"),
        branch=climb.branch,
        cost=dollars(climb.known_cost_usd),
    )
    lines = (
        f"{climb.skill}: {messages.aim(climb)}, in up to {count(rounds, 'round')}.",
        f"{len(setup.train)} train and {len(setup.holdout)} holdout cases; "
        f"may edit: {', '.join(climb.allowed.parts)}; {messages.models(climb)}.",
        "harness" in climb.allowed.parts and UNCONFINED,
        bool(climb.rounds) and resuming,
        f"Baseline: {baseline}",
        f"Likely:   {likely}",
        f"At most:  {most.bounded_by(max(0, cap - climb.known_cost_usd))}",
        most.basis(cap, measured=bool(pool.prices.of(setup.baseline.agent).samples)),
    )
    # A new climb that could never confirm a patch should not begin.
    needed, refusal = climb.known_cost_usd + (least.cost_usd or 0), None
    if needed > cap and not (climb.rounds or climb.pending):
        refusal = CANNOT_AFFORD.format(cap=dollars(cap), cost=dollars(needed))
    return "\n".join(line for line in lines if line), refusal, most
