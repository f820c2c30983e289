"""Simulates probes, alone and beside a suite: false reds, caught losses and sessions.

    python -m benchmarks.probes [TRIALS]

It drives the tests that `skilleval check` uses, with sessions that pass by chance.
"""

import random
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from skilleval_action.core.settings import GateSettings
from skilleval_action.gate import rule_test, sequential
from skilleval_action.gate.rule_test import RuleTest
from skilleval_action.gate.types import CaseShape, GateInput, SessionResult

LIMIT = GateSettings().false_red_rate
CHECKS = 3


@dataclass(frozen=True)
class Scenario:
    name: str
    rules: Sequence[tuple[float, float]]
    """For each rule that both versions state, how often base and head follow it."""
    cases: int = 0
    skills: int = 1
    """The first skill has these rules. In the others, head follows each as base does."""
    was_lost: bool = False


HARMLESS = (
    Scenario("1 rule followed 95% of the time", [(0.95, 0.95)]),
    Scenario("4 rules at 50%", [(0.5, 0.5)] * 4),
    Scenario("4 rules at 70%", [(0.7, 0.7)] * 4),
    Scenario("4 rules at 70%, 10 cases", [(0.7, 0.7)] * 4, cases=10),
    Scenario("4 rules at 70%, 10 cases, 3 skills", [(0.7, 0.7)] * 4, cases=10, skills=3),
    Scenario("a lost rule, mended to 90%", [(0.9, 0.9)], was_lost=True),
)
LOST = (
    Scenario("95% to 5%", [(0.95, 0.05)]),
    Scenario("90% to 10%", [(0.9, 0.1)]),
    Scenario("90% to 10%, 1 of 4 rules, 10 cases", [(0.9, 0.1), *[(0.9, 0.9)] * 3], cases=10),
    Scenario("the same, in 1 of 3 skills", [(0.9, 0.1), *[(0.9, 0.9)] * 3], cases=10, skills=3),
    Scenario("80% to 0%", [(0.8, 0)]),
    Scenario("95% to 50%", [(0.95, 0.5)]),
    Scenario("a lost rule, still at 10%", [(0.9, 0.1)], was_lost=True),
)


def run_rule(test: RuleTest, rates: tuple[float, float], chance: random.Random) -> int:
    """Run a rule's test to its end, and return how many sessions it took."""
    steps, by_side, sessions = test.run(), dict(zip(("base", "head"), rates, strict=True)), 0
    try:
        asks = next(steps)
        while True:
            sessions += len(asks)
            asks = steps.send([chance.random() < by_side[ask.side] for ask in asks])
    except StopIteration:
        return sessions


def suite_is_red(scenario: Scenario, chance: random.Random) -> bool:
    """Gate an unharmed suite, with the part of the limit that its probes leave it."""
    rates = [chance.choice((0.98, 0.98, 0.85, 0.6)) for _ in range(scenario.cases)]
    gate = sequential.decide(
        GateInput(
            "change",
            [CaseShape((1,) * CHECKS, (False,) * CHECKS)] * scenario.cases,
            GateSettings(false_red_rate=LIMIT * (1 - rule_test.SHARE_BESIDE_A_SUITE)),
            comparisons=scenario.skills,
            measure_lift=False,
        )
    )

    def session(case: int) -> SessionResult:
        checks = tuple(chance.random() < rates[case] for _ in range(CHECKS))
        return SessionResult(fmean(checks), checks)

    try:
        batch = next(gate)
        while True:
            batch = gate.send([session(ask.case) for ask in batch.asks])
    except StopIteration as end:
        return bool(end.value.verdict == "regressed")


def pull_request(scenario: Scenario, chance: random.Random) -> tuple[bool, int]:
    """Return whether it is red, and how many sessions its probes took."""
    rate = rule_test.false_red_rate(
        LIMIT / scenario.skills, len(scenario.rules), has_cases=bool(scenario.cases)
    )
    unharmed = [(base, base) for base, _ in scenario.rules]
    rules = [*scenario.rules, *unharmed * (scenario.skills - 1)]
    tests = [RuleTest("both", rate, was_lost=scenario.was_lost) for _ in rules]
    sessions = sum(run_rule(test, rates, chance) for test, rates in zip(tests, rules, strict=True))
    suites = (suite_is_red(scenario, chance) for _ in range(scenario.skills) if scenario.cases)
    return any(test.red for test in tests) or any(suites), sessions


def measure(scenario: Scenario, trials: int) -> tuple[float, float]:
    """Return the share of pull requests that are red, and their mean number of probe sessions."""
    chance = random.Random(scenario.name)
    red, sessions = zip(*(pull_request(scenario, chance) for _ in range(trials)), strict=True)
    return fmean(red), fmean(sessions)


def edit_sessions(changed: int, trials: int) -> list[int]:
    """The sessions for an edit that adds so many rules to a skill with no evals."""
    chance = random.Random(changed)
    return [
        run_rule(RuleTest("both", LIMIT), (0.95, 0.95), chance)
        + sum(run_rule(RuleTest("head", None), (0.05, 0.95), chance) for _ in range(changed))
        for _ in range(trials)
    ]


def main(trials: int = 1000) -> None:
    for title, scenarios in (("Harmless", HARMLESS), ("A stated rule falls", LOST)):
        print(f"\n| {title} | Red | Probe sessions |\n|---|--:|--:|")
        for scenario in scenarios:
            red, sessions = measure(scenario, trials)
            print(f"| {scenario.name} | {red:.1%} | {sessions:.1f} |")
    print("\n| Rules added, with 1 that stayed | Median sessions | Mean |\n|---|--:|--:|")
    for changed in (1, 2, 3):
        counts = edit_sessions(changed, trials)
        print(f"| {changed} | {median(counts):.0f} | {fmean(counts):.1f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
