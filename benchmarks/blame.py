"""Simulates blame: how often it names the right hunks, a wrong one or none, and at what cost.

    python -m benchmarks.blame [RUNS]

A case passes at one rate while the harm is there, and at another once it is undone. The search is
told only the rates that a few sessions of base and head showed, and only when they looked red.
"""

import random
import sys
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from skilleval_action.blame import search

GATE_SESSIONS, LEAST_DROP_SEEN = 8, 0.5
RATES = ((1.0, 0.0), (0.95, 0.05), (0.9, 0.1), (0.9, 0.2), (0.8, 0.3))


class Harm(NamedTuple):
    culprits: int
    right_answers: Callable[[search.Hunks], list[search.Hunks]]
    """Given the culprits, the smallest sets whose undoing mends the case."""


HARMS = {
    "one hunk": Harm(1, lambda culprits: [culprits]),
    "two, each harmful": Harm(2, lambda culprits: [culprits]),
    "two, only together": Harm(2, lambda culprits: [frozenset({hunk}) for hunk in culprits]),
}
NOISE = Harm(0, lambda _: [])
"""A false red: no hunk makes a difference."""


class Figures(NamedTuple):
    right: float
    wrong: float
    """It named a hunk that did no harm."""
    sessions: float


def simulate(harm: Harm, good: float, bad: float, hunks: int, rng: random.Random) -> Figures:
    culprits = frozenset(rng.sample(range(hunks), harm.culprits))
    answers = harm.right_answers(culprits)
    before = after = 0.0
    while before - after < LEAST_DROP_SEEN:
        before, after = (fmean(rng.random() < p for _ in range(GATE_SESSIONS)) for p in (good, bad))

    def passes(trial: search.Trial) -> bool:
        return rng.random() < (good if any(a <= trial.undone for a in answers) else bad)

    searching = search.Search(hunks, [search.Failure(before, after)])
    steps, sessions = searching.steps(), 0
    with suppress(StopIteration):
        trials = next(steps)
        while sessions + len(trials) <= search.most_sessions(hunks):
            sessions += len(trials)
            trials = steps.send([passes(trial) for trial in trials])
    named = frozenset().union(*(finding.hunks for finding in searching.findings))
    return Figures(named in answers, not named <= culprits, sessions)


def measure(harm: Harm, good: float, bad: float, runs: int, hunks: int = 8) -> Figures:
    rng = random.Random(0)
    results = [simulate(harm, good, bad, hunks, rng) for _ in range(runs)]
    return Figures(*map(fmean, zip(*results, strict=True)))


def main(runs: int = 2000) -> None:
    rows = [(name, harm, *rates, 8) for name, harm in HARMS.items() for rates in RATES]
    rows += [("one hunk", HARMS["one hunk"], 0.95, 0.05, hunks) for hunks in (2, 32, 128)]
    rows += [("none: a false red", NOISE, rate, rate, 8) for rate in (0.5, 0.8)]
    print("| Harm | Pass rate | Hunks | Right | Wrong | Sessions |\n|---|--:|--:|--:|--:|--:|")
    for name, harm, good, bad, hunks in rows:
        right, wrong, sessions = measure(harm, good, bad, runs, hunks)
        rates = f"{good:.0%} → {bad:.0%}"
        print(f"| {name} | {rates} | {hunks} | {right:.1%} | {wrong:.1%} | {sessions:.0f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
