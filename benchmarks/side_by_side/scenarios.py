"""Made-up suites, shaped after published results: what a session gets right, and how long it takes.

Every draw is seeded by its name, so two tools that ask for the same session get the same one.
"""

import math
import random
from dataclasses import dataclass
from typing import Literal

TOPICS = ("locking", "rollback", "indexes", "backfill")
"""A case has one check for each."""
REPEATS = 3
SIZES = (4, 4, 10)
"""Cases in each pull request's suite. Public suites have 1, 4 and 14 at p10, median and p90."""
LARGE_SIZE = 40
"""Cases in one more suite, which takes only a cold push."""
WORKERS = 4

MEDIAN_SECONDS, LONGEST_SECONDS = 70, 300
BETWEEN_CASES, WITHIN_CASE = 0.65, 0.37
"""Spread of log time. Together they put a tenth of sessions under 27 s and a tenth over 183 s."""
JUDGE_SECONDS, JUDGE_SPREAD = 8, 0.4
WRITER_SECONDS = 30
"""For the request that writes an edit's probes. It is a guess."""

Quality = Literal["same", "none", "all-10", "all-20", "one-case"]
HARMS: tuple[Quality, ...] = ("all-10", "all-20", "one-case")
Checks = tuple[bool, ...]


@dataclass(frozen=True)
class Suite:
    name: str
    chances: dict[Quality, list[list[float]]]
    """Of meeting each check of each case."""
    usual_seconds: list[float]

    @property
    def cases(self) -> range:
        return range(len(self.usual_seconds))

    def session(self, quality: Quality, case: int, label: object) -> tuple[Checks, float]:
        rng = random.Random(f"{self.name} {case} {label}")
        seconds = self.usual_seconds[case] * rng.lognormvariate(0, WITHIN_CASE)
        checks = tuple(rng.random() < chance for chance in self.chances[quality][case])
        return checks, min(seconds, LONGEST_SECONDS)


def judge_seconds(rng: random.Random) -> float:
    return rng.lognormvariate(math.log(JUDGE_SECONDS), JUDGE_SPREAD)


def _chance(rng: random.Random) -> float:
    """Most checks are all but sure, some are flaky, and a few are hardly ever met."""
    return rng.choices([0.995, rng.betavariate(2.5, 1.2), 0.03], [76, 18, 6])[0]


def suite(name: str, size: int) -> Suite:
    rng = random.Random(name)
    same = [[_chance(rng) for _ in TOPICS] for _ in range(size)]
    means = [sum(case) / len(case) for case in same]
    broken = rng.choice([case for case in range(size) if means[case] >= min(0.8, max(means))])

    def lowered(points: float) -> list[list[float]]:
        factor = 1 - points / (sum(means) / size)
        return [[chance * factor for chance in case] for case in same]

    chances: dict[Quality, list[list[float]]] = {
        "same": same,
        "none": [[chance * rng.choices([1, 0.2], [2, 1])[0] for chance in case] for case in same],
        "all-10": lowered(0.1),
        "all-20": lowered(0.2),
        "one-case": [
            [chance * (0.4 if case == broken else 1) for chance in same[case]]
            for case in range(size)
        ],
    }
    usual = [rng.lognormvariate(math.log(MEDIAN_SECONDS), BETWEEN_CASES) for _ in range(size)]
    return Suite(name, chances, usual)
