"""Asks for a comparison's sessions in a random order, and keeps their results."""

import math
import random
from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import TypeVar

from skilleval_action.gate.types import (
    Arm,
    Batch,
    GateInput,
    Obstacle,
    Purpose,
    SessionRequest,
    SessionResult,
)

T = TypeVar("T")
GateStep = Generator[Batch, Sequence[SessionResult], T]
SessionCountsByCase = Mapping[int, Mapping[Arm, int]]
"""Sessions wanted, by case and arm, the most useful case first."""
BatchResults = dict[int, dict[Arm, list[SessionResult]]]
"""The results of one batch, by case and arm."""

ARMS: tuple[Arm, ...] = ("head", "base", "none")
OUTAGE = 4


def sessions_in(order: SessionCountsByCase) -> int:
    return sum(sum(counts.values()) for counts in order.values())


def scores(results: Iterable[SessionResult]) -> list[float]:
    return [result.score for result in results if result.score is not None]


def within(order: SessionCountsByCase, sessions: float) -> SessionCountsByCase:
    """The leading cases of an order that fit in so many sessions."""
    kept = {}
    for case, counts in order.items():
        sessions -= sum(counts.values())
        if sessions < 0:
            break
        kept[case] = counts
    return kept


def _outage(batch: Sequence[tuple[SessionRequest, SessionResult]]) -> bool:
    """Whether a sizeable batch gave no score, other than by faults that may be head's own."""
    results = [result for _, result in batch]
    if len(results) < OUTAGE or scores(results):
        return False
    others = sum(ask.arm != "head" for ask, _ in batch)
    return others > 1 or not any(result.faults for result in results)


class Observations:
    def __init__(self, inputs: GateInput) -> None:
        self.inputs = inputs
        self.cases = range(len(inputs.cases))
        self.base_cases = [i for i in self.cases if not inputs.cases[i].added] or list(self.cases)
        self.baseline: Arm = "base" if inputs.question == "change" else "none"
        self.cached: dict[Arm, list[Sequence[SessionResult]]] = {}
        for arm in ARMS:
            given = inputs.cached.get(arm, ())
            self.cached[arm] = [given[i] if i < len(given) else () for i in self.cases]
        self.fresh: dict[Arm, list[list[SessionResult]]] = {
            a: [[] for _ in self.cases] for a in ARMS
        }
        self.unbiased: dict[Arm, list[list[SessionResult]]] = {
            a: [[] for _ in self.cases] for a in ARMS
        }
        """The fresh results that were not asked for because their own case looked bad."""
        self.spent = 0
        self.obstacle: Obstacle | None = None
        """Why no more sessions can be had."""
        self.unfinished = 0
        """Sessions that were wanted and not had."""
        self._random = random.Random(inputs.settings.seed)

    @property
    def room(self) -> float:
        return (self.inputs.settings.max_sessions or math.inf) - self.spent

    def known(self, arm: Arm, case: int) -> list[SessionResult]:
        return [*self.cached[arm][case], *self.fresh[arm][case]]

    def missing(self, *arms: Arm) -> SessionCountsByCase:
        """One session for each arm of each case that has no score."""
        wanted = {i: {a: 1 for a in arms if not scores(self.known(a, i))} for i in self.cases}
        return {case: counts for case, counts in wanted.items() if counts}

    def first_look(self) -> SessionCountsByCase:
        if self.inputs.question == "lift":
            return self.missing("head")
        return {
            case: {"head": 1} if scores(cached) else {"head": 1, self.baseline: 1}
            for case, cached in enumerate(self.cached[self.baseline])
        }

    def run(
        self,
        purpose: Purpose,
        reason: str,
        order: SessionCountsByCase,
        unbiased: SessionCountsByCase | None = None,
    ) -> GateStep[BatchResults]:
        """Run the order, or none of it if it is over the limit on sessions.

        `unbiased` is the part of it, by default all, that picks no case for looking bad.
        """
        if not order or self.obstacle:
            return {}
        if sessions_in(order) > self.room:
            self.obstacle, self.unfinished = "session_limit", sessions_in(order)
            return {}
        asks = self._interleaved(order)
        results = yield Batch(purpose, asks, reason)
        unbiased = order if unbiased is None else unbiased
        by_case: BatchResults = defaultdict(lambda: defaultdict(list))
        for (arm, case), result in zip(asks, results, strict=True):
            if result.stopped:
                self.obstacle = "stopped"
                self.unfinished += 1
                continue
            self.spent += 1
            by_case[case][arm].append(result)
            self.fresh[arm][case].append(result)
            if len(by_case[case][arm]) <= unbiased.get(case, {}).get(arm, 0):
                self.unbiased[arm][case].append(result)
        # A case that has always failed, while others answer, is no sign of an outage.
        telling = [
            (ask, result)
            for ask, result in zip(asks, results, strict=True)
            if not (result.failed and self._fails_alone(ask.case))
        ]
        if not self.obstacle and _outage(telling):
            self.obstacle, self.unfinished = "invalid_sessions", len(asks)
        return by_case

    def _fails_alone(self, case: int) -> bool:
        def answered(case: int) -> bool:
            return any(scores(self.known(arm, case)) for arm in ARMS)

        return not answered(case) and any(scores(results) for results in self.fresh["head"])

    def _interleaved(self, order: SessionCountsByCase) -> list[SessionRequest]:
        # A case's sessions start together and chance picks each one's arm, so a bad minute at
        # the provider favours neither. Only random() is the same in every version of Python.
        asks: list[SessionRequest] = []
        for case, counts in order.items():
            block = [
                SessionRequest(arm, case) for arm, count in counts.items() for _ in range(count)
            ]
            asks += sorted(block, key=lambda _: self._random.random())
        return asks
