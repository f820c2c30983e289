"""Scores the gate on simulated pull requests: python -m benchmarks.gate [PART...] [--pulls N]"""

import argparse
import itertools
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks import gate_scenarios
from benchmarks.gate_scenarios import HARMFUL, HARMLESS, Conditions
from skilleval_action.gate import power, sequential

SUITES = [Conditions(cases, checks) for checks in (5, 1) for cases in (4, 10, 30)]
STRAINS = {
    "as usual": Conditions(),
    "1 cached session a case": Conditions(cached=1),
    "0 to 6 cached": Conditions(uneven_cache=True),
    "1 case": Conditions(cases=1),
    "200 cases": Conditions(cases=200),
    "weighted and hard checks": Conditions(weighted=True),
    "checks fail together": Conditions(together=1),
    "every check is flaky": Conditions(flaky=True),
    "bad spells": Conditions(bad_spells=True),
    "25% of head invalid": Conditions(invalid=(0.02, 0.25)),
    "25% of base invalid": Conditions(invalid=(0.25, 0.02)),
    "10% of both time out": Conditions(faults=(0.1, 0.1)),
    "40% of head times out": Conditions(faults=(0.01, 0.4)),
}


class Figures(NamedTuple):
    """Means over pull requests."""

    red: float
    unmeasured: float
    improved: float
    sessions: float
    """A case."""
    batches: float
    covered: float
    """Whether the interval holds the true change."""
    bias: float
    named: float
    """Whether the case that broke, and no other, is named."""


def measure(
    conditions: Conditions, scenario: str, pulls: int, seed: int = 0, **changes: object
) -> Figures:
    rows = []
    for number in range(pulls):
        pull = gate_scenarios.draw(np.random.default_rng([seed, number]), conditions, scenario)
        played = power.play(sequential.decide(pull.trial(**changes)), pull.answer)
        verdict, change = played.decision.verdict, played.decision.change
        truth = pull.pass_rate("head") - pull.pass_rate("base")
        rows.append(
            Figures(
                red=verdict == "regressed",
                unmeasured=verdict == "unmeasured",
                improved=verdict == "improved",
                sessions=played.sessions / conditions.cases,
                batches=len(played.batches),
                covered=change.low <= round(truth, 9) <= change.high if change else np.nan,
                bias=change.delta - truth if change else np.nan,
                named=[case.case for case in played.decision.broken] == [pull.broken],
            )
        )
    return Figures(*np.nanmean(rows, axis=0))


def any_red(conditions: Conditions, scenarios: list[str], pulls: int, seed: int = 0) -> float:
    """How often a pull request with a skill for each scenario is red."""
    random = np.random.default_rng(seed)

    def red(scenario: str) -> bool:
        pull = gate_scenarios.draw(random, conditions, scenario)
        gate = sequential.decide(pull.trial(comparisons=len(scenarios)))
        return power.play(gate, pull.answer).decision.verdict == "regressed"

    return float(np.mean([any(map(red, scenarios)) for _ in range(pulls)]))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: object) -> None:
    print()
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def percents(shares: Iterable[float]) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]


def suites(pulls: int, seed: int) -> None:
    """Percent red for each type of suite (cases x checks)."""
    for cached in (3, 0):
        names = (f"{suite.cases}×{suite.checks}" for suite in SUITES)
        heading(f"{cached} cached", *names, "Mean", "Sessions", "Batches", "Covered", "Bias")
        for scenario in (*HARMLESS, *HARMFUL):
            cells = [measure(replace(s, cached=cached), scenario, pulls, seed) for s in SUITES]
            mean = Figures(*np.mean(cells, axis=0))
            reds = percents(figures.red for figures in (*cells, mean))
            costs = f"{mean.sessions:.2f}", f"{mean.batches:.2f}"
            row(scenario, *reds, *costs, *percents((mean.covered, mean.bias)))


def strains(pulls: int, seed: int) -> None:
    """Ten cases of five checks, under conditions that could mislead a gate."""
    red = "Red: same", "all-10", "one-case"
    heading("Condition", *red, "Named alone", "Unmeasured", "Least covered", "Sessions")
    for name, conditions in STRAINS.items():
        count = pulls // 4 if conditions.cases > 100 else pulls
        cells = [measure(conditions, s, count, seed) for s in ("same", "all-10", "one-case")]
        same, _, one_case = cells
        shares = *(c.red for c in cells), one_case.named, same.unmeasured
        row(name, *percents((*shares, min(c.covered for c in cells))), f"{same.sessions:.1f}")


def ruled_out(conditions: Conditions, pulls: int, seed: int = 0) -> tuple[float, float]:
    """The mean drop that a harmless change's green rules out, and how often that drop is red."""
    rows = []
    for number in range(pulls):
        pull = gate_scenarios.draw(np.random.default_rng([seed, number]), conditions, "same")
        green = power.play(sequential.decide(pull.trial()), pull.answer).decision
        if green.verdict == "no_drop" and (drop := green.detectable_drop):
            pull.rates["head"] = gate_scenarios.lower_all(pull.rates["base"], drop)
            verdict = power.play(sequential.decide(pull.trial()), pull.answer).decision.verdict
            rows.append((drop, verdict == "regressed"))
    drop, red = np.mean(rows, axis=0)
    return drop, red


def claims(pulls: int, seed: int) -> None:
    """Whether the drop that a green rules out is caught."""
    heading("Suite", "Cached", "Checks fail", "Ruled out", "Red at that drop")
    for suite, cached, together in itertools.product(SUITES, (3, 0), (0, 1)):
        if suite.checks > 1 or not together:
            figures = ruled_out(replace(suite, cached=cached, together=together), pulls, seed)
            name, kind = f"{suite.cases}×{suite.checks}", ("apart", "together")[together]
            row(name, cached, kind, *percents(figures))


def sampling(pulls: int, seed: int) -> None:
    """Suites that start with 10 cases, whole beside sampled. Harm is no likelier in those 10."""
    heading("Cases", "Cached", "Change", "Red", "Covered", "Sessions", "Whole: red", "Sessions")
    for cases, cached, scenario in itertools.product(
        (30, 80), (3, 0), ("same", "all-10", "all-20", "some-10", "one-case")
    ):
        whole = Conditions(cases, cached=cached)
        sample = measure(replace(whole, first=10), scenario, pulls, seed)
        every = measure(whole, scenario, pulls // 4, seed)
        cells = *percents((sample.red, sample.covered)), f"{sample.sessions * cases:.0f}"
        row(
            cases, cached, scenario, *cells, *percents([every.red]), f"{every.sessions * cases:.0f}"
        )


def small(pulls: int, seed: int) -> None:
    """Two of 20 cases, for one of 15 skills: a small look, beside both versions from the start."""
    scenarios = ("first-case", "first-check", "all-20", "all-50")
    heading("Checks", "Small look", "Sessions", "Red: same", *scenarios)
    for checks, small_look in itertools.product((1, 5, 7), (True, False)):
        conditions = Conditions(20, checks, cached=0, first=2)
        options = {"small_look": small_look, "comparisons": 15}
        same = measure(conditions, "same", 10 * pulls, seed, **options)
        reds = (measure(conditions, one, pulls, seed, **options).red for one in scenarios)
        row(checks, small_look, f"{20 * same.sessions:.1f}", *percents((same.red, *reds)))


def skills(pulls: int, seed: int) -> None:
    """Ten skills in one pull request."""
    heading("Ten skills", "Red")
    for name, scenarios in {
        "all the same": ["same"] * 10,
        "all drifted": ["drift"] * 10,
        "one has a broken case": ["one-case"] + ["same"] * 9,
    }.items():
        row(name, *percents([any_red(Conditions(), scenarios, pulls, seed)]))


def fixed_rule_reds(scenario: str, repeats: int, pulls: int, seed: int) -> dict[str, float]:
    from benchmarks import gate_rules  # scipy.stats is slow to import

    reds = []
    for suite, number in itertools.product(SUITES, range(pulls)):
        pull = gate_scenarios.draw(np.random.default_rng([seed, number]), suite, scenario)
        table = gate_rules.scores(pull, repeats)
        reds.append([rule(table) for rule in gate_rules.RULES.values()])
    return dict(zip(gate_rules.RULES, np.mean(reds, axis=0), strict=True))


def rules(pulls: int, seed: int) -> None:
    """Percent red under the fixed rules at three repeats, over all types of suite."""
    for scenario in (*HARMLESS, *HARMFUL):
        reds = fixed_rule_reds(scenario, 3, pulls, seed)
        if scenario == HARMLESS[0]:
            heading("3 repeats", *reds)
        row(scenario, *percents(reds.values()))


def timing(pulls: int, seed: int) -> None:
    """Processor time of the gate's slowest step in a pull request."""
    heading("Cases", "Median, ms", "Worst, ms")
    for cases in (30, 1000):
        slowest = []
        for number, scenario in enumerate(["same", "drift", "all-10", "one-case"] * 3):
            pull = gate_scenarios.draw(
                np.random.default_rng([seed, number]), Conditions(cases), scenario
            )
            trial, marks = pull.trial(measure_lift=True), []

            def answer(batch, pull=pull, marks=marks):
                marks.append(time.thread_time())
                results = pull.answer(batch)
                marks.append(time.thread_time())
                return results

            marks.append(time.thread_time())
            power.play(sequential.decide(trial), answer)
            marks.append(time.thread_time())
            slowest.append(1000 * np.diff(marks)[::2].max())
        row(cases, f"{np.median(slowest):.1f}", f"{max(slowest):.1f}")


def main() -> None:
    parts = {
        part.__name__: part
        for part in (suites, strains, claims, sampling, small, skills, rules, timing)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--pulls", type=int, default=200, help="pull requests in each cell")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part is named {min(unknown)}")
    for name in arguments.parts or parts:
        parts[name](arguments.pulls, arguments.seed)


if __name__ == "__main__":
    main()
