"""How often hillclimb keeps a patch, and at what cost, on simulated suites of 30 cases.

    python -m benchmarks.hillclimb [--patches 2000] [--seed 7]

The patches go through the production rule. Sessions are drawn, so no model runs.
"""

import argparse
import random
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from skilleval_action.gate import climb, climb_evidence
from skilleval_action.gate.climb import BASELINE_RUNS, Aim
from skilleval_action.gate.climb_evidence import Sample

CASES, TRAIN = 30, 20
GAIN = 0.1
COST_SPREAD = 0.25
"""Of the logarithm of a session's cost, between runs of one case."""

Chances = list[list[float]]
"""For each case, the chance that each of its checks is met."""


class Version(NamedTuple):
    chances: Chances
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


def suite(rng: random.Random, checks: int) -> Chances:
    """Most checks are nearly sure, some are flaky, and a few are hardly ever met."""

    def chance() -> float:
        if checks == 1:
            return rng.choices((0.98, rng.uniform(0.4, 0.9), 0.05), (60, 30, 10))[0]
        return rng.choices((0.995, rng.betavariate(2.5, 1.2), 0.03), (76, 18, 6))[0]

    return [[chance() for _ in range(checks)] for _ in range(CASES)]


def rate(chances: Chances) -> float:
    return fmean(map(fmean, chances))


def worse_everywhere(chances: Chances) -> Chances:
    factor = 1 - GAIN / rate(chances)
    return [[chance * factor for chance in case] for case in chances]


def worse_in_places(rng: random.Random, chances: Chances) -> Chances:
    """Checks fail outright, wherever they fall, until the pass rate is GAIN lower."""
    worse = [list(case) for case in chances]
    places = [(case, check) for case in worse for check in range(len(case))]
    left = GAIN * len(places)
    for case, check in rng.sample(places, len(places)):
        loss = min(0.9 * case[check], left)
        case[check] -= loss
        left -= loss
    return worse


def _overfit(good: Chances) -> tuple[Version, Version]:
    poor = worse_everywhere(good)
    return Version(poor), Version(good[:TRAIN] + poor[TRAIN:])


Scenario = Callable[[random.Random, Chances], tuple[Version, Version]]
QUALITY: dict[str, Scenario] = {
    "useless": lambda _, good: (Version(worse_everywhere(good)),) * 2,
    "overfit": lambda _, good: _overfit(good),
    "10 points, everywhere": lambda _, good: (Version(worse_everywhere(good)), Version(good)),
    "10 points, in a few checks": lambda rng, good: (
        Version(worse_in_places(rng, good)),
        Version(good),
    ),
}
COST: dict[str, Scenario] = {
    "saves nothing": lambda _, good: (Version(good),) * 2,
    "saves 25%": lambda _, good: (Version(good), Version(good, 0.75)),
    "saves 25%, loses 10 points": lambda _, good: (
        Version(good),
        Version(worse_everywhere(good), 0.75),
    ),
}


def simulate(rng: random.Random, scenario: Scenario, checks: int, aim: Aim) -> Outcome:
    versions = scenario(rng, suite(rng, checks))
    sizes = [rng.lognormvariate(0, 0.5) for _ in range(CASES)]

    def run(version: Version, case: int, runs: int) -> list[Sample]:
        scores = (fmean([rng.random() < p for p in version.chances[case]]) for _ in range(runs))
        if aim.goal == "quality":
            return [Sample(score, score) for score in scores]
        price = version.price * sizes[case]
        return [Sample(score, price * rng.lognormvariate(0, COST_SPREAD)) for score in scores]

    def on_holdout(runs: int) -> climb_evidence.Evidence:
        sides = ([run(v, case, runs) for case in range(TRAIN, CASES)] for v in versions)
        return climb_evidence.compare(*sides)

    train = [
        [run(v, case, runs) for case in range(TRAIN)]
        for v, runs in zip(versions, (BASELINE_RUNS, 0), strict=True)
    ]
    noise, unseen = climb.noise(train[0], aim), CASES - TRAIN
    rule, holdout_sessions = climb.decide(aim), 0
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
            look = rule.send(climb_evidence.compare(*train))
    except StopIteration as end:
        verdict = end.value.verdict

    before, after = versions
    truth = 1 - after.price / before.price
    if aim.goal == "quality":
        truth = rate(after.chances[TRAIN:]) - rate(before.chances[TRAIN:])
    final = climb_evidence.interval(on_holdout(noise.final_runs(aim, unseen)).goal, aim.goal)
    train_sessions = sum(len(had) for side in train for had in side) - TRAIN * BASELINE_RUNS
    return Outcome(
        kept=verdict == "kept",
        sessions=train_sessions + holdout_sessions,
        holdout_run=bool(holdout_sessions),
        too_noisy=noise.sessions(aim) > unseen * aim.runs,
        covered=final.low <= truth <= final.high,
    )


def means(scenario: Scenario, checks: int, aim: Aim, patches: int, seed: int) -> dict[str, float]:
    rng = random.Random(seed)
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
        (QUALITY, 5, Aim()),
        (QUALITY, 1, Aim()),
        (QUALITY, 1, Aim(runs=32)),
        (COST, 5, Aim(goal="cost")),
    )
    for scenarios, checks, aim in tables:
        for name, scenario in scenarios.items():
            found = means(scenario, checks, aim, given.patches, given.seed)
            print(
                f"| {checks} | {aim.runs} | {name} | {found['kept']:.1%} | {found['sessions']:.0f} "
                f"| {found['holdout_run']:.0%} | {found['too_noisy']:.0%} | {found['covered']:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
