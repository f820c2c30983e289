"""What a suite can detect, at how many sessions, and what a larger one would."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from skilleval_action.gate import posterior, sensitivity, sequential
from skilleval_action.gate.observations import Observations
from skilleval_action.gate.regression_test import RegressionTest
from skilleval_action.gate.types import Batch, CaseShape, Decision, Gate, GateInput, SessionResult
from skilleval_action.stats.e_values import Array

TOO_SMALL = 0.3
"""A suite that would miss a drop of this size shows little more than a collapse."""
GROWTH = ((1, 1), (1, 2), (2, 1), (2, 2), (4, 1))
PULLS = 200
SIMULATED_CASES = 6000
"""A large suite gets fewer simulated pull requests, so that it takes no longer."""
FEWEST_PULLS = 10
BROKEN_KEEPS = 0.05

Scenario = Literal["harmless", "suite", "case"]


@dataclass(frozen=True)
class SuiteSizeOption:
    cases: int
    checks: float
    """A case, on average."""
    detectable_drop: float | None
    sessions: float
    """For a harmless pull request, without the `none` arm."""


@dataclass(frozen=True)
class ScenarioPower:
    scenario: Scenario
    drop: float
    """Of the suite's pass rate, on average."""
    red: float
    """The share of simulated pull requests that were red."""
    sessions: float
    """On average, without the `none` arm."""
    pulls: int


class Played(NamedTuple):
    decision: Decision
    batches: list[Batch]

    @property
    def sessions(self) -> int:
        return sum(len(batch.asks) for batch in self.batches)


def play(gate: Gate, answer: Callable[[Batch], Sequence[SessionResult]]) -> Played:
    """Take a gate to its decision."""
    batches = []
    try:
        batch = next(gate)
        while True:
            batches.append(batch)
            batch = gate.send(answer(batch))
    except StopIteration as finished:
        return Played(finished.value, batches)


def _next_change(inputs: GateInput) -> GateInput:
    """The same suite, with today's head as the next pull request's base."""
    base = inputs.cached.get("base" if inputs.question == "change" else "head", ())
    return replace(
        inputs, question="change", cached={"base": base}, measure_lift=False, small_look=False
    )


def detectable_drop(inputs: GateInput) -> float | None:
    """The drop of the whole suite that is caught four times in five."""
    return sensitivity.detectable_drop(Observations(_next_change(inputs))) if inputs.cases else None


def too_small(inputs: GateInput) -> bool:
    return (detectable_drop(inputs) or 1) > TOO_SMALL


def options(inputs: GateInput) -> list[SuiteSizeOption]:
    """The suite as it is, then with more checks or more cases like its own."""
    inputs = _next_change(inputs)
    seen, sessions = Observations(inputs), sequential.size(inputs).likely
    count = len(inputs.cases)
    checks = sum(len(case.weights) for case in inputs.cases) / count
    return [
        SuiteSizeOption(
            count * a, checks * b, sensitivity.detectable_drop(seen, a, b), sessions * a
        )
        for a, b in GROWTH
    ]


def simulate(
    inputs: GateInput, drops: Sequence[float] = (0.1, 0.2), pulls: int = PULLS
) -> list[ScenarioPower]:
    """Run the gate on a harmless change, each drop of the suite, and one broken case.

    Each check's pass rate is drawn from what its cached results allow. Takes a few seconds.
    """
    inputs = _next_change(inputs)
    pulls = min(pulls, max(FEWEST_PULLS, SIMULATED_CASES // len(inputs.cases)))
    model = _Model(inputs)
    scenarios: list[tuple[Scenario, float]] = [("harmless", 0.0)]
    scenarios += [("suite", drop) for drop in drops]
    scenarios.append(("case", 0.0))
    catches = []
    for scenario, drop in scenarios:
        fall, red, sessions = np.mean([model.pull(scenario, drop) for _ in range(pulls)], axis=0)
        catches.append(ScenarioPower(scenario, float(fall), float(red), float(sessions), pulls))
    return catches


def score(shape: CaseShape, met: Sequence[float]) -> float:
    """A session's score. Given each check's chance instead, the mean score."""
    checks = list(zip(shape.weights, shape.hard, met, strict=True))
    kept = math.prod(chance for _, hard, chance in checks if hard)
    earned = sum(weight * (1 if hard else chance) for weight, hard, chance in checks)
    return kept * earned / sum(shape.weights) if any(shape.weights) else kept


def _lowered(shape: CaseShape, rates: Array, kept: float) -> Array:
    """Rates of the checks that leave the case this part of its mean score."""
    if not any(shape.hard):
        return rates * kept
    return np.where(shape.hard, rates * kept ** (1 / sum(shape.hard)), rates)


class _Model:
    def __init__(self, inputs: GateInput) -> None:
        self._inputs = inputs
        self._random = np.random.default_rng(inputs.settings.seed)
        test = RegressionTest(Observations(inputs), inputs.cases, lambda result: result, 1)
        self._thresholds = test.posterior.base_rates.cumsum(axis=1)[:, :-1]
        self._starts = posterior.CheckLayout(inputs.cases, (), ()).starts

    def pull(self, scenario: Scenario, drop: float) -> tuple[float, bool, int]:
        """The true drop, whether it was red, and the sessions spent."""
        shapes = self._inputs.cases
        draws = self._random.random((len(self._thresholds), 1))
        base = np.split(posterior.RATES[(draws > self._thresholds).sum(axis=1)], self._starts[1:])
        means = self._means(base)
        kept = np.full(len(shapes), max(0, 1 - drop / means.mean()))
        if scenario == "case":
            kept[self._random.choice(np.flatnonzero(means >= 0.9 * means.max()))] = BROKEN_KEEPS
        head = [_lowered(*case) for case in zip(shapes, base, kept, strict=True)]
        rates = {"base": base, "head": head, "none": [0 * case for case in base]}

        def answer(batch: Batch) -> list[SessionResult]:
            return [self._session(shapes[case], rates[arm][case]) for arm, case in batch.asks]

        played = play(sequential.decide(self._inputs), answer)
        fall = float((means - self._means(head)).mean())
        return fall, played.decision.verdict == "regressed", played.sessions

    def _means(self, rates: Sequence[Array]) -> Array:
        cases = zip(self._inputs.cases, rates, strict=True)
        return np.array([score(shape, case.tolist()) for shape, case in cases])

    def _session(self, shape: CaseShape, rates: Array) -> SessionResult:
        met = tuple((self._random.random(len(rates)) < rates).tolist())
        return SessionResult(score(shape, met), met)
