"""How often hillclimb keeps a patch, and at what cost, on simulated suites of 30 cases.

    python -m benchmarks.hillclimb [--patches 2000] [--seed 7]

The patches go through the production rule. Sessions are drawn, so no model runs.
"""

import argparse
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchmarks.gate_scenarios import Random, draw_rates, lower_all, lower_some
from skilleval_action.hillclimb import keep_rule
from skilleval_action.hillclimb.keep_rule import BASELINE_RUNS, Objective
from skilleval_action.stats import group_sequential
from skilleval_action.stats.group_sequential import Sample

CASES, TRAIN = 30, 20
GAIN = 0.1
COST_SPREAD = 0.25
"""Of the logarithm of a session's cost, between runs of one case."""


class Version(NamedTuple):
    rates: np.ndarray
    """The chance that each check of each case is met."""
    price: float = 1


class Outcome(NamedTuple):
    kept: bool
    sessions: int
    """Those that the patch cost. The baseline's first three runs are the whole climb's."""
    holdout_run: bool
    too_noisy: bool
    """A real climb would have stopped before this patch."""
    covered: bool
    """A last comparison's interval holds the true gain on holdout."""


def _poor(good: np.ndarray) -> np.ndarray:
    return lower_all(good, GAIN)


Scenario = Callable[[Random, np.ndarray], tuple[Version, Version]]
"""From a suite's usual rates, the skill before and after the patch."""
QUALITY: dict[str, Scenario] = {
    "useless": lambda _, good: (Version(_poor(good)),) * 2,
    "overfit": lambda _, good: (
        Version(_poor(good)),
        Version(np.concatenate([good[:TRAIN], _poor(good)[TRAIN:]])),
    ),
    "10 points, everywhere": lambda _, good: (Version(_poor(good)), Version(good)),
    # lower_some stops at four fifths of what it is given.
    "10 points, in a few checks": lambda rng, good: (
        Version(lower_some(rng, good, GAIN / 0.8)),
        Version(good),
    ),
}
COST: dict[str, Scenario] = {
    "saves nothing": lambda _, good: (Version(good),) * 2,
    "saves 25%": lambda _, good: (Version(good), Version(good, 0.75)),
    "saves 25%, loses 10 points": lambda _, good: (Version(good), Version(_poor(good), 0.75)),
}


def simulate(rng: Random, scenario: Scenario, checks: int, aim: Objective) -> Outcome:
    versions = scenario(rng, draw_rates(rng, CASES, checks))
    sizes = rng.lognormal(0, 0.5, CASES)

    def run(version: Version, case: int, runs: int) -> list[Sample]:
        scores = amounts = (rng.random((max(runs, 0), checks)) < version.rates[case]).mean(axis=1)
        if aim.goal != "quality":
            amounts = version.price * sizes[case] * rng.lognormal(0, COST_SPREAD, len(scores))
        return list(map(Sample, scores.tolist(), amounts.tolist()))

    def on_holdout(runs: int) -> group_sequential.Evidence:
        sides = ([run(v, case, runs) for case in range(TRAIN, CASES)] for v in versions)
        return group_sequential.compare(*sides)

    train = [
        [run(v, case, runs) for case in range(TRAIN)]
        for v, runs in zip(versions, (BASELINE_RUNS, 0), strict=True)
    ]
    noise, unseen = keep_rule.noise(train[0], aim), CASES - TRAIN
    rule, holdout_sessions = keep_rule.decide(aim), 0
    try:
        look = next(rule)
        while True:
            if look.split == "holdout":
                holdout_sessions += 2 * unseen * look.runs
                look = rule.send(on_holdout(look.runs))
                continue
            for version, side in zip(versions, train, strict=True):
                for case, had in enumerate(side):
                    had += run(version, case, look.runs - len(had))
            look = rule.send(group_sequential.compare(*train))
    except StopIteration as end:
        verdict = end.value.verdict

    before, after = versions
    truth = 1 - after.price / before.price
    if aim.goal == "quality":
        truth = (after.rates - before.rates)[TRAIN:].mean()
    final = group_sequential.interval(on_holdout(noise.final_runs(aim, unseen)).goal, aim.goal)
    train_sessions = sum(len(had) for side in train for had in side) - TRAIN * BASELINE_RUNS
    return Outcome(
        kept=verdict == "kept",
        sessions=train_sessions + holdout_sessions,
        holdout_run=bool(holdout_sessions),
        too_noisy=noise.sessions(aim) > unseen * aim.runs,
        covered=final.low <= truth <= final.high,
    )


def means(
    scenario: Scenario, checks: int, aim: Objective, patches: int, seed: int
) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    outcomes = [simulate(rng, scenario, checks, aim) for _ in range(patches)]
    return dict(zip(Outcome._fields, map(fmean, zip(*outcomes, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--patches", type=int, default=2000, help="patches in each row")
    parser.add_argument("--seed", type=int, default=7)
    given = parser.parse_args()
    print("| Checks | Runs | Patch | Kept | Sessions | Reach holdout | Too noisy | Covered |")
    print("|--:|--:|---|--:|--:|--:|--:|--:|")
    tables = (
        (QUALITY, 5, Objective()),
        (QUALITY, 1, Objective()),
        (QUALITY, 1, Objective(runs=32)),
        (COST, 5, Objective(goal="cost")),
    )
    for scenarios, checks, aim in tables:
        for name, scenario in scenarios.items():
            found = means(scenario, checks, aim, given.patches, given.seed)
            print(
                f"| {checks} | {aim.runs} | {name} | {found['kept']:.1%} | {found['sessions']:.0f} "
                f"| {found['holdout_run']:.0%} | {found['too_noisy']:.0%} "
                f"| {found['covered']:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
