"""Asks for a comparison's sessions in a random order, and keeps their results."""

import math
import random
from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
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


def _first_cases(inputs: GateInput, suite: Sequence[int]) -> list[int]:
    if inputs.first is None or inputs.settings.min_lift is not None:
        return list(range(len(inputs.cases)))
    added = (i for i, case in enumerate(inputs.cases) if case.added)
    first = {*inputs.first, *added, *inputs.earlier_drops.cases}
    # Added cases cannot stand in for base's.
    return sorted(first if first.intersection(suite) else first.union(suite[:2]))


def _beyond_the_lift(inputs: GateInput) -> set[int]:
    enough = inputs.lift_cases
    if inputs.question != "new" or enough is None or inputs.settings.min_lift is not None:
        return set()
    count = len(inputs.cases)
    return set(range(count)) - {at * count // enough for at in range(enough)}


class Observations:
    def __init__(self, inputs: GateInput) -> None:
        self.inputs = inputs
        every = range(len(inputs.cases))
        self.suite = [i for i in every if not inputs.cases[i].added] or list(every)
        """All of base's cases, whether or not they are run."""
        self.cases = _first_cases(inputs, self.suite)
        """The cases that the comparison has taken up so far."""
        self._by_arrival = list(self.cases)
        self.baseline: Arm = "base" if inputs.question == "change" else "none"
        self.head_only = _beyond_the_lift(inputs)
        """The cases of a new skill that need no session without it, unless it seems to do harm."""
        self.cached: dict[Arm, list[Sequence[SessionResult]]] = {}
        for arm in ARMS:
            given = inputs.cached.get(arm, ())
            self.cached[arm] = [given[i] if i < len(given) else () for i in every]
        self.fresh: dict[Arm, list[list[SessionResult]]] = {a: [[] for _ in every] for a in ARMS}
        self.unbiased: dict[Arm, list[list[SessionResult]]] = {a: [[] for _ in every] for a in ARMS}
        """The fresh results that were not asked for because their own case looked bad."""
        self.spent = 0
        self.obstacle: Obstacle | None = None
        """Why no more sessions can be had."""
        self.unfinished = 0
        """Sessions that were wanted and not had."""
        self._random = random.Random(inputs.settings.seed)

    @property
    def base_cases(self) -> list[int]:
        """Base's cases among those taken up."""
        return sorted(set(self.cases).intersection(self.suite))

    @property
    def rest(self) -> list[int]:
        """The cases that have not been taken up, the next one first."""
        return sorted(set(self.suite).difference(self.cases))

    @property
    def cases_run(self) -> tuple[int, ...]:
        return tuple(case for case in self.cases if self.known("head", case))

    @property
    def room(self) -> float:
        return (self.inputs.settings.max_sessions or math.inf) - self.spent

    def take_up(self, cases: Sequence[int]) -> None:
        """Add cases to those that are run."""
        self._by_arrival += cases
        self.cases = sorted(self._by_arrival)

    def known(self, arm: Arm, case: int) -> list[SessionResult]:
        return [*self.cached[arm][case], *self.fresh[arm][case]]

    def missing(self, *arms: Arm) -> SessionCountsByCase:
        """One session for each arm of each case that has no score."""
        wanted = {i: {a: 1 for a in arms if not scores(self.known(a, i))} for i in self.cases}
        return {case: counts for case, counts in wanted.items() if counts}

    def first_look(self, cases: Iterable[int]) -> SessionCountsByCase:
        """One session of head for each case, and one of the other arm where none is stored."""
        if self.inputs.question == "lift":
            return {case: {"head": 1} for case in cases if not scores(self.known("head", case))}
        cached = self.cached[self.baseline]
        return {
            case: {"head": 1}
            if scores(cached[case]) or case in self.head_only
            else {"head": 1, self.baseline: 1}
            for case in cases
        }

    def lift_look(self, without: Collection[int] = ()) -> SessionCountsByCase:
        """The sessions without the skill that the lift still needs."""
        cases = [i for i in self._by_arrival if self.inputs.cases[i].in_lift and i not in without]
        tried = {i for i in cases if self.fresh["none"][i] or scores(self.cached["none"][i])}
        enough = len(cases) if self.inputs.lift_cases is None else self.inputs.lift_cases
        untried = [case for case in cases if case not in tried]
        return {case: {"none": 1} for case in untried[: max(0, enough - len(tried))]}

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
        later = self._certain_lift() if purpose == Purpose.FIRST_LOOK else []
        results = yield Batch(purpose, asks, reason, later)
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

    def _certain_lift(self) -> list[SessionRequest]:
        """The lift's sessions, unless stored ones or a limit on sessions leave them in doubt."""
        inputs = self.inputs
        certain = inputs.measure_lift and inputs.question == "change" and self.room == math.inf
        if not certain or any(self.cached["none"]):
            return []
        return [SessionRequest("none", case) for case in self.lift_look()]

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
