"""Scores the gate on real sessions: python -m benchmarks.gate_replay FILE [--pulls N]

FILE is JSON: {"cases": [{"skill": ["1101", ...], "older": [...], "none": [...]}, ...]}. Each string
is one session, with a digit for each check, under the skill, an older version of it, or no skill.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.gate import heading, percents, row
from skilleval_action.gate import power, sequential
from skilleval_action.gate.types import Batch, CaseShape, GateInput, SessionResult

Case = dict[str, list[str]]
SIZES = (4, 10, 20)
SCENARIOS = ("same", "older", "ignored-30", "one-case")


def _loss(case: Case, pool: str) -> float:
    skill, other = (
        np.mean([bits.count("1") / len(bits) for bits in case[name]]) for name in ("skill", pool)
    )
    return float(skill - other)


@dataclass
class Pull:
    """A suite whose head draws each case's sessions from `pool` with that case's chance."""

    random: np.random.Generator
    cases: Sequence[Case]
    pool: str
    chances: Sequence[float]

    @property
    def change(self) -> float:
        """The true one."""
        return -float(np.mean(np.array(self.chances) * [_loss(c, self.pool) for c in self.cases]))

    def play(self, cached: int) -> power.Played:
        sizes = [len(case["skill"][0]) for case in self.cases]
        shapes = [CaseShape((1.0,) * size, (False,) * size) for size in sizes]
        stored = [[self._session("base", i) for _ in range(cached)] for i in range(len(sizes))]
        inputs = GateInput("change", shapes, cached={"base": stored}, measure_lift=False)
        return power.play(sequential.decide(inputs), self._answer)

    def _answer(self, batch: Batch) -> list[SessionResult]:
        return [self._session(arm, case) for arm, case in batch.asks]

    def _session(self, arm: str, case: int) -> SessionResult:
        pool = "none" if arm == "none" else "skill"
        if arm == "head" and self.random.random() < self.chances[case]:
            pool = self.pool
        sessions = self.cases[case][pool]
        met = tuple(bit == "1" for bit in sessions[self.random.integers(len(sessions))])
        return SessionResult(sum(met) / len(met), met)


def draw(random: np.random.Generator, every: Sequence[Case], size: int, scenario: str) -> Pull:
    cases = [every[i] for i in random.choice(len(every), size, replace=False)]
    chances = [{"older": 1.0, "ignored-30": 0.3}.get(scenario, 0.0)] * size
    if scenario == "one-case":
        chances[int(np.argmax([_loss(case, "none") for case in cases]))] = 1
    return Pull(random, cases, "older" if scenario == "older" else "none", chances)


def measure(pull: Pull, cached: int) -> tuple[bool, bool, float, float]:
    """Red, whether the interval holds the truth, its width, and sessions a case."""
    played = pull.play(cached)
    change = played.decision.change
    assert change
    covered = change.low <= round(pull.change, 9) <= change.high
    red = played.decision.verdict == "regressed"
    return red, covered, change.high - change.low, played.sessions / len(pull.cases)


def ruled_out(pull: Pull, cached: int) -> tuple[float, float]:
    """The drop that a harmless pull's green rules out, and whether it is red.

    The drop is made by ignoring the skill often enough. Both are NaN where that cannot be done.
    """
    drop = pull.play(cached).decision.detectable_drop
    lift = np.mean([_loss(case, "none") for case in pull.cases])
    if drop is None or drop > lift:
        return np.nan, np.nan
    pull.chances = [drop / lift] * len(pull.cases)
    return drop, pull.play(cached).decision.verdict == "regressed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--pulls", type=int, default=200, help="pull requests in each cell")
    parser.add_argument("--cached", type=int, default=3, help="stored base sessions a case")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    every = json.loads(arguments.file.read_text(encoding="utf-8"))["cases"]
    sizes = sorted({min(size, len(every)) for size in SIZES})

    def pulls(size: int, scenario: str) -> list[Pull]:
        seeds = ([arguments.seed, number] for number in range(arguments.pulls))
        return [draw(np.random.default_rng(seed), every, size, scenario) for seed in seeds]

    heading("Percent red, by cases", *sizes, "Mean", "Covered", "Width", "Sessions a case")
    for scenario in SCENARIOS:
        cells = [[measure(p, arguments.cached) for p in pulls(size, scenario)] for size in sizes]
        by_size = np.mean(cells, axis=1)
        *shares, sessions = by_size.mean(axis=0)
        row(scenario, *percents((*by_size[:, 0], *shares)), f"{sessions:.2f}")
    heading("Cases", "A green rules out", "Red at that drop")
    for size in sizes:
        claims = [ruled_out(pull, arguments.cached) for pull in pulls(size, "same")]
        row(size, *percents(np.nanmean(claims, axis=0)))


if __name__ == "__main__":
    main()
