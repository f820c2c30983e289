"""Estimates a climb's sessions, cost and time."""

import math
from dataclasses import dataclass
from statistics import fmean

from skilleval_action.core.text import count
from skilleval_action.hillclimb import climb_sessions, messages
from skilleval_action.hillclimb.climb_loop import MAX_STALLS
from skilleval_action.hillclimb.keep_rule import BASELINE_RUNS
from skilleval_action.hillclimb.preparation import Setup
from skilleval_action.pipeline import estimate_text
from skilleval_action.pipeline.estimate import Amount, total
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


@dataclass(frozen=True)
class ClimbEstimate:
    rounds: int
    baseline: Amount
    least_usd: float
    """The known cost of the baseline, one patch kept at first sight, and the last comparison."""
    likely: Amount
    """Every round is used, and one patch is kept."""
    at_most: Amount
    measured_prices: bool


def of(setup: Setup, pool: Pool) -> ClimbEstimate:
    climb, runs, baseline = setup.climb, setup.request.aim.runs, setup.baseline
    train, holdout = len(setup.train), len(setup.holdout)
    rounds = max(0, setup.request.rounds - len(climb.rounds)) * (climb.stalls < MAX_STALLS)
    samples = [
        climb_sessions.job(setup, baseline, case, "") for case in (*setup.train, *setup.holdout)
    ]
    cost = total(climb_sessions.price(pool, job) for job in samples)
    session = pool.prices.of(baseline.agent)
    seconds = session.seconds + fmean(pool.prices.of_grading(job).seconds for job in samples)
    # A proposer reads far more than a judge does, so it is priced as a whole session.
    proposal = pool.prices.of(setup.proposer)
    jobs = min(filter(None, (pool.most_jobs, baseline.agent.info.max_jobs)))

    def amount(number: int, proposals: int) -> Amount:
        parts = ((number / len(samples), cost), (proposals, proposal.cost_usd))
        return Amount(
            sessions=number,
            cost_usd=total(price and times * price for times, price in parts if times),
            seconds=math.ceil(number / jobs) * seconds + proposals * proposal.seconds,
        )

    def final(holdout_runs: int) -> int:
        needed = rounds or (climb.kept and not climb.confirmation)
        return 2 * (train * BASELINE_RUNS + holdout * holdout_runs) if needed else 0

    first = sum(
        not pool.memory.session(job)
        for case in setup.train
        for job in climb_sessions.train_jobs(setup, pool, baseline, case, BASELINE_RUNS)
    )
    one = min(rounds, 1)
    least = one * (train + 2 * holdout * FIRST_HOLDOUT_RUNS) + final(BASELINE_RUNS)
    kept_runs = min(runs, HOLDOUT_RUNS_A_KEPT_PATCH)
    likely = rounds * train * TRAIN_RUNS_A_ROUND + one * 2 * holdout * kept_runs + final(kept_runs)
    most = rounds * (train + 2 * holdout) * runs + one * train * (runs - BASELINE_RUNS)
    return ClimbEstimate(
        rounds=rounds,
        baseline=amount(first, 0),
        least_usd=(first + least) * (cost or 0) / len(samples) + one * (proposal.cost_usd or 0),
        likely=amount(first + likely, rounds),
        at_most=amount(first + most + final(runs), rounds + one),
        measured_prices=bool(session.samples),
    )


def shortfall(setup: Setup, expected: ClimbEstimate) -> str | None:
    """Return a refusal if a new climb's cap could never pay for confirming a patch."""
    cap, cost = setup.baseline.settings.max_cost, expected.least_usd
    if setup.climb.rounds or setup.climb.pending or setup.climb.known_cost_usd + cost <= cap:
        return None
    return CANNOT_AFFORD.format(cap=dollars(cap), cost=dollars(setup.climb.known_cost_usd + cost))


def describe(setup: Setup, expected: ClimbEstimate) -> str:
    climb, cap = setup.climb, setup.baseline.settings.max_cost
    bound = expected.at_most.bounded_by(max(0, cap - climb.known_cost_usd))
    resuming = RESUMING.format(
        rounds=count(len(climb.rounds), "round"),
        branch=climb.branch,
        cost=dollars(climb.known_cost_usd),
    )
    lines = (
        f"{climb.skill}: {messages.aim(climb)}, in up to {count(expected.rounds, 'round')}.",
        f"{len(setup.train)} train and {len(setup.holdout)} holdout cases; "
        f"may edit: {', '.join(climb.allowed.parts)}; {messages.models(climb)}.",
        "harness" in climb.allowed.parts and UNCONFINED,
        bool(climb.rounds) and resuming,
        f"Baseline: {estimate_text.amount(expected.baseline)}",
        f"Likely:   {estimate_text.amount(expected.likely)}",
        f"At most:  {estimate_text.amount(bound)}",
        estimate_text.basis(expected.at_most, cap, measured=expected.measured_prices),
        shortfall(setup, expected),
    )
    return "\n".join(line for line in lines if line)
