"""Tests of a suite's mean: floors, limits on growth, lift below zero, and improvement."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean

from skilleval_action.gate import tuning
from skilleval_action.gate.observations import BatchResults, GateStep, Observations, sessions_in
from skilleval_action.gate.types import Arm, Cause, GateInput, Purpose, SessionResult
from skilleval_action.stats import e_values


@dataclass(frozen=True)
class Hypothesis:
    arms: tuple[Arm, ...]
    measure: Callable[[SessionResult], float | None]
    support: Callable[..., float]
    """From one measure of each arm to a value of at least -1, above 0 on average if it is true."""


_SCORE = attrgetter("score")


def _score_below(floor: float) -> Hypothesis:
    return Hypothesis(("head",), _SCORE, lambda head: (floor - head) / max(1 - floor, 0.05))


def _lift_below(floor: float) -> Hypothesis:
    return Hypothesis(
        ("head", "none"),
        attrgetter("score_for_lift"),
        lambda head, none: (floor - head + none) / max(1 - floor, 0.05),
    )


def _growth_above(limit: float, field: str) -> Hypothesis:
    def support(head: float, base: float) -> float:
        allowed = base * (1 + limit)
        return 1.0 if head > allowed and not math.isclose(head, allowed) else -1.0

    return Hypothesis(("head", "base"), attrgetter(field), support)


IMPROVED = Hypothesis(
    ("head", "base"), _SCORE, lambda head, base: max(-1, min(1, (head - base) / tuning.CLEAR_WIN))
)


def against(inputs: GateInput) -> dict[Cause, Hypothesis]:
    """The hypotheses that would make this comparison red."""
    settings, found = inputs.settings, dict[Cause, Hypothesis]()
    if inputs.question == "lift":
        return found
    if inputs.question == "new":
        found["lift"] = _lift_below(-settings.margin)
    if settings.min_pass_rate is not None:
        found["min_pass_rate"] = _score_below(settings.min_pass_rate)
    if settings.min_lift is not None:
        found["min_lift"] = _lift_below(settings.min_lift)
    growth: dict[Cause, tuple[float | None, str]] = {
        "cost": (settings.max_cost_growth, "cost_usd"),
        "tokens": (settings.max_token_growth, "tokens"),
        "time": (settings.max_time_growth, "seconds"),
    }
    for cause, (limit, field) in growth.items():
        if limit is not None and inputs.question == "change":
            found[cause] = _growth_above(limit, field)
    return found


class ThresholdTest:
    """Gathers evidence for a hypothesis, from whole rounds of the cases."""

    def __init__(
        self, seen: Observations, hypothesis: Hypothesis, cases: Sequence[int], error: float
    ) -> None:
        self._seen, self.hypothesis, self._cases = seen, hypothesis, cases
        self._goal = -math.log(error)
        self._evidence = e_values.MeanEProcess()

    @property
    def confirmed(self) -> bool:
        return self._evidence.log_evidence >= self._goal

    def update(self, batch: BatchResults) -> None:
        """Add a batch's evidence, if it ran every arm of every case equally often."""
        counts = {
            len(batch.get(i, {}).get(a, ())) for i in self._cases for a in self.hypothesis.arms
        }
        if len(counts) == 1 and not self.confirmed:
            for case in self._cases:
                runs = [
                    self._measures(batch.get(case, {}).get(a, ())) for a in self.hypothesis.arms
                ]
                self._evidence.add(
                    [self.hypothesis.support(*pair) for pair in zip(*runs, strict=False)]
                )

    def sessions_to_confirm(self) -> float:
        """Sessions still needed at the rate so far. Infinite if the hypothesis looks false."""
        by_case = []
        for case in self._cases:
            runs = [self._measured(arm, case) for arm in self.hypothesis.arms]
            if values := [self.hypothesis.support(*pair) for pair in zip(*runs, strict=False)]:
                by_case.append(values)
        if not by_case:
            return math.inf
        rate = max(
            fmean([fmean([math.log1p(f * v) for v in case]) for case in by_case])
            for f in e_values.FRACTIONS
        )
        lacking = self._goal - self._evidence.log_evidence
        return round(len(self.hypothesis.arms) * lacking / rate, 6) if rate > 1e-9 else math.inf

    def run(self, sessions_left: float) -> GateStep[None]:
        """Ask for sessions for as long as the hypothesis looks true and within reach."""
        seen = self._seen
        a_round = len(self._cases) * len(self.hypothesis.arms)
        while not self.confirmed and not seen.obstacle:
            needed = self.sessions_to_confirm()
            if max(a_round, needed * tuning.FUTILITY_RATIO) > sessions_left:
                return
            wanted = max(tuning.THRESHOLD_STRIDE * len(self.hypothesis.arms), needed / 2)
            repeats = max(1, int(min(wanted, sessions_left, seen.room) // a_round))
            order = {case: dict.fromkeys(self.hypothesis.arms, repeats) for case in self._cases}
            sessions_left -= sessions_in(order)
            self.update(
                (yield from seen.run(Purpose.CONFIRM, "a limit or a gain is in doubt", order))
            )

    def _measured(self, arm: Arm, case: int) -> list[float]:
        seen = self._seen
        return self._measures(seen.unbiased[arm][case]) or self._measures(seen.known(arm, case))

    def _measures(self, results: Sequence[SessionResult]) -> list[float]:
        measures = (
            self.hypothesis.measure(result) for result in results if result.score is not None
        )
        return [measure for measure in measures if measure is not None]
