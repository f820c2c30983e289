"""Claims about a mean over the suite: floors, limits on growth, lift below zero, improvement."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean

from skilleval_action.gate.observations import BatchResults, GateStep, Observations, sessions_in
from skilleval_action.gate.types import Arm, Cause, GateInput, Purpose, SessionResult
from skilleval_action.stats import e_values

STRIDE = 8
"""The fewest sessions of an arm in a batch."""
CLEAR_WIN = 0.2
"""In testing for a gain, a pair won or lost by more than this counts no more."""
HOPE = 0.5
"""Go on while the sessions left would give this part of the evidence that is lacking."""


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
    ("head", "base"), _SCORE, lambda head, base: max(-1, min(1, (head - base) / CLEAR_WIN))
)


def against(trial: GateInput) -> dict[Cause, Hypothesis]:
    """The claims that would make this trial red."""
    settings, found = trial.settings, dict[Cause, Hypothesis]()
    if trial.question == "lift":
        return found
    if trial.question == "new":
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
        if limit is not None and trial.question == "change":
            found[cause] = _growth_above(limit, field)
    return found


class ThresholdTest:
    """Gathers evidence for a claim, from whole rounds of the cases."""

    def __init__(
        self, ledger: Observations, claim: Hypothesis, cases: Sequence[int], error: float
    ) -> None:
        self._ledger, self.claim, self._cases = ledger, claim, cases
        self._goal = -math.log(error)
        self._bets = e_values.MeanEProcess()

    @property
    def confirmed(self) -> bool:
        return self._bets.log_evidence >= self._goal

    def settle(self, played: BatchResults) -> None:
        """Bet on a batch, if it ran every arm of every case equally often."""
        counts = {len(played.get(i, {}).get(a, ())) for i in self._cases for a in self.claim.arms}
        if len(counts) == 1 and not self.confirmed:
            for case in self._cases:
                runs = [self._measures(played.get(case, {}).get(a, ())) for a in self.claim.arms]
                self._bets.add([self.claim.support(*pair) for pair in zip(*runs, strict=False)])

    def sessions_to_confirm(self) -> float:
        """At the rate seen so far, cached results included. Infinite if it looks false."""
        by_case = []
        for case in self._cases:
            runs = [self._seen(arm, case) for arm in self.claim.arms]
            if values := [self.claim.support(*pair) for pair in zip(*runs, strict=False)]:
                by_case.append(values)
        if not by_case:
            return math.inf
        rate = max(
            fmean([fmean([math.log1p(f * v) for v in case]) for case in by_case])
            for f in e_values.FRACTIONS
        )
        lacking = self._goal - self._bets.log_evidence
        return round(len(self.claim.arms) * lacking / rate, 6) if rate > 1e-9 else math.inf

    def pursue(self, allowance: float) -> GateStep[None]:
        """Spend up to the allowance, for as long as the claim looks true and within reach."""
        ledger = self._ledger
        a_round = len(self._cases) * len(self.claim.arms)
        while not self.confirmed and not ledger.obstacle:
            needed = self.sessions_to_confirm()
            if max(a_round, needed * HOPE) > allowance:
                return
            wanted = max(STRIDE * len(self.claim.arms), needed / 2)
            repeats = max(1, int(min(wanted, allowance, ledger.room) // a_round))
            order = {case: dict.fromkeys(self.claim.arms, repeats) for case in self._cases}
            allowance -= sessions_in(order)
            self.settle(
                (yield from ledger.run(Purpose.CONFIRM, "a limit or a gain is in doubt", order))
            )

    def _seen(self, arm: Arm, case: int) -> list[float]:
        ledger = self._ledger
        return self._measures(ledger.survey[arm][case]) or self._measures(ledger.known(arm, case))

    def _measures(self, results: Sequence[SessionResult]) -> list[float]:
        measures = (self.claim.measure(result) for result in results if result.score is not None)
        return [measure for measure in measures if measure is not None]
