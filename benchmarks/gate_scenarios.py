"""Simulated suites, pull requests and sessions.

The suites are a model, not a measurement: most checks are nearly always met, some are flaky, and a
few are never met.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from skilleval_action.gate import power
from skilleval_action.gate.types import Batch, CaseShape, GateInput, SessionRequest, SessionResult

Random = np.random.Generator
HARMLESS = ("same", "drift", "churn")
HARMFUL = ("all-10", "all-20", "stale-20", "some-10", "one-case")


@dataclass(frozen=True)
class Conditions:
    cases: int = 10
    checks: int = 5
    cached: int = 3
    """Cached base sessions a case."""
    first: int | None = None
    """How many cases the gate starts with. None for all."""
    uneven_cache: bool = False
    """From none to twice as many, case by case."""
    weighted: bool = False
    """Weights of 1 to 5, and a hard check in every other case."""
    flaky: bool = False
    """Every check is met from 30% to 95% of the time."""
    together: float = 0
    """The share of sessions in which one draw decides all checks."""
    bad_spells: bool = False
    """Runs of consecutive sessions in which the model does half as well."""
    invalid: tuple[float, float] = (0, 0)
    """The share of base's and of head's sessions that give no score, through no fault of theirs."""
    faults: tuple[float, float] = (0, 0)
    """The share of base's and of head's attempts that time out. A session has two attempts."""


def draw_rates(random: Random, cases: int, checks: int, *, flaky: bool = False) -> np.ndarray:
    """The chance that each check of each case is met."""
    size = cases, checks
    if flaky:
        return random.uniform(0.3, 0.95, size)
    if checks == 1:
        kinds, shares = (0.98, random.uniform(0.4, 0.9, size), 0.05), (0.6, 0.3, 0.1)
    else:
        kinds, shares = (0.995, random.beta(2.5, 1.2, size), 0.03), (0.76, 0.18, 0.06)
    return np.choose(random.choice(3, size, p=shares), kinds)


def lower_all(rates: np.ndarray, points: float) -> np.ndarray:
    return rates * max(0, 1 - points / rates.mean())


def lower_some(random: Random, rates: np.ndarray, points: float) -> np.ndarray:
    """Checks collapse, in a random order, until most of so many points are lost."""
    order = random.permutation(rates.size)
    lost = np.cumsum(0.9 * rates.flat[order]) / rates.size
    lowered = rates.copy()
    lowered.flat[order[: np.searchsorted(lost, 0.8 * points) + 1]] *= 0.1
    return lowered


def _shuffle_flaky(random: Random, rates: np.ndarray) -> np.ndarray:
    flaky = (rates > 0.1) & (rates < 0.95)
    moves = random.normal(0, 0.2, rates.shape) * flaky
    moves -= moves.sum() / max(1, flaky.sum())
    return np.where(flaky, (rates + moves).clip(0.02, 0.99), rates)


@dataclass
class Pull:
    """One skill in one pull request."""

    random: Random
    conditions: Conditions
    shapes: list[CaseShape]
    rates: dict[str, np.ndarray]
    """By arm, and for base as it was when the cache was filled."""
    broken: int | None = None
    _in_bad_spell: bool = field(default=False, init=False)

    def trial(self, **changes: object) -> GateInput:
        conditions = self.conditions
        counts = np.full(conditions.cases, conditions.cached)
        if conditions.uneven_cache:
            counts = self.random.integers(0, 2 * counts + 1)
        cached = [[self._answer("cache", i) for _ in range(n)] for i, n in enumerate(counts)]
        trial = GateInput("change", self.shapes, cached={"base": cached}, measure_lift=False)
        first = range(conditions.first) if conditions.first else None
        return replace(trial, first=first, **changes)

    def answer(self, batch: Batch) -> list[SessionResult]:
        return [self.session(ask) for ask in batch.asks]

    def session(self, ask: SessionRequest) -> SessionResult:
        side = ask.arm == "head"
        invalid, first, second = self.random.random(3)
        if invalid < self.conditions.invalid[side]:
            return SessionResult(None)
        fault = self.conditions.faults[side]
        if first < fault and second < fault:
            return SessionResult(None, faults=2)
        result = self._answer(ask.arm, ask.case)
        return replace(result, faults=1) if first < fault else result

    def pass_rate(self, arm: str) -> float:
        """The true one."""
        cases = zip(self.shapes, self.rates[arm].tolist(), strict=True)
        rate = np.mean([power.score(shape, rates) for shape, rates in cases])
        return float(rate) * (0.875 if self.conditions.bad_spells else 1)

    def _answer(self, arm: str, case: int) -> SessionResult:
        conditions, rates = self.conditions, self.rates[arm][case]
        draws = self.random.random(conditions.checks + 2)
        if conditions.bad_spells:  # Ten sessions long, and a quarter of the time.
            self._in_bad_spell = draws[-1] < (0.9 if self._in_bad_spell else 0.1 / 3)
            rates = rates / 2 if self._in_bad_spell else rates
        luck = draws[0] if draws[-2] < conditions.together else draws[:-2]
        met = tuple((luck < rates).tolist())
        return SessionResult(power.score(self.shapes[case], met), met)


def draw(random: Random, conditions: Conditions, scenario: str) -> Pull:
    """A scenario is one of HARMLESS or HARMFUL, `all-N` for any N, or `better`.

    `first-case` and `first-check` break the first case, or one check of it.
    """
    checks = conditions.checks
    base = draw_rates(random, conditions.cases, checks, flaky=conditions.flaky)
    shapes = [CaseShape((1.0,) * checks, (False,) * checks)] * conditions.cases
    if conditions.weighted:
        shapes = [
            CaseShape(
                tuple(random.integers(1, 6, checks).tolist()),
                (case % 2 == 0,) + (False,) * (checks - 1),
            )
            for case in range(conditions.cases)
        ]
    pull = Pull(random, conditions, shapes, dict.fromkeys(("cache", "base", "head"), base))
    rates = pull.rates
    rates["none"] = base * 0.5
    match scenario.split("-"):
        case ["drift"]:
            rates["base"] = rates["head"] = base * 0.8
        case ["churn"]:
            rates["head"] = _shuffle_flaky(random, base)
        case ["all", points]:
            rates["head"] = lower_all(base, float(points) / 100)
        case ["stale", points]:
            rates["cache"], rates["head"] = base * 0.88, lower_all(base, float(points) / 100)
        case ["some", points]:
            rates["head"] = lower_some(random, base, float(points) / 100)
        case ["one", "case"]:
            means = base.mean(axis=1)
            pull.broken = int(random.choice(np.flatnonzero(means >= min(0.8, means.max()))))
            rates["head"] = base.copy()
            rates["head"][pull.broken] *= 0.05 if checks == 1 else 0.4
        case ["first", "case" | "check" as part]:
            rates["base"] = rates["cache"] = base.copy()
            rates["base"][0, : 1 if part == "check" else None] = 0.98
            pull.broken, rates["head"] = 0, rates["base"].copy()
            lost = (0, slice(1 if part == "check" else None))
            rates["head"][lost] *= 0.4 if part == "case" and checks > 1 else 0.05
        case ["better"]:
            rates["cache"] = rates["base"] = lower_all(base, 0.3)
    return pull
