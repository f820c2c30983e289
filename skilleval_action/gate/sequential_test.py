"""The course of one trial: which doubts there are, and the sessions that settle them."""

from collections.abc import Iterator
from statistics import fmean

from skilleval_action.gate import (
    error_budget,
    intervals,
    recovery_test,
    thresholds,
    unmeasured_cases,
)
from skilleval_action.gate.observations import (
    OUTAGE,
    GateStep,
    Observations,
    SessionCountsByCase,
    scores,
    sessions_in,
    within,
)
from skilleval_action.gate.regression_test import RegressionTest, SessionsByCase
from skilleval_action.gate.types import Arm, CaseShape, GateInput, Obstacle, Purpose, SessionResult

MOST_ROUNDS = 12
NAMING_ROUNDS = 2
SECOND_TRIES = 2
MANY_LOST = 0.06
"""The share of head's sessions without a gradable answer from which that is looked into."""
FAULT_CASES_A_BATCH = 4
MODEL_MOVED = 0.15
"""A gap this wide between fresh and cached scores of the skill puts the cached `none` in doubt."""
PROMISING = 0.7
"""A gain is checked once it is this part of the way to clearing its interval."""

_ONE_CHECK = CaseShape((1.0,), (False,))
_CLEAN, _FAULTY, _UNKNOWN = SessionResult(1.0), SessionResult(0.0), SessionResult(None)


def _fault_free(result: SessionResult) -> SessionResult:
    return _FAULTY if result.faults else _UNKNOWN if result.score is None else _CLEAN


def _merged(*orders: SessionCountsByCase) -> SessionsByCase:
    merged: SessionsByCase = {}
    for order in orders:
        for case, counts in order.items():
            kept = merged.setdefault(case, {})
            for arm, count in counts.items():
                kept[arm] = max(count, kept.get(arm, 0))
    return merged


def _mostly_invalid(results: list[SessionResult]) -> bool:
    return 2 * len(scores(results)) < len(results)


class SequentialTest:
    def __init__(self, trial: GateInput) -> None:
        self.trial = trial
        self.ledger = ledger = Observations(trial)
        self._allowance = error_budget.sessions(trial)
        self.drop: RegressionTest | None = None
        self.faults: RegressionTest | None = None
        if trial.question == "change":
            error, margin = error_budget.drop_error(trial), trial.settings.margin
            self.drop = RegressionTest(ledger, trial.cases, lambda result: result, error, margin)
            shapes = [_ONE_CHECK] * len(trial.cases)
            self.faults = RegressionTest(
                ledger, shapes, _fault_free, error_budget.faults_error(trial)
            )
        self.watches = [watch for watch in (self.drop, self.faults) if watch]
        self.unmended = False
        self.limits = {
            cause: thresholds.ThresholdTest(
                ledger, claim, ledger.base_cases, error_budget.claim_error(trial)
            )
            for cause, claim in thresholds.against(trial).items()
        }
        self.gain = thresholds.ThresholdTest(
            ledger, thresholds.IMPROVED, ledger.cases, error_budget.gain_error(trial)
        )

    @property
    def red(self) -> bool:
        tests: list[RegressionTest | thresholds.ThresholdTest] = [
            *self.watches,
            *self.limits.values(),
        ]
        return self.unmended or any(test.confirmed for test in tests)

    def run(self) -> GateStep[Obstacle | None]:
        """Returns what stands in the way of a green, if it is not red."""
        ledger = self.ledger
        played = yield from ledger.run(
            Purpose.FIRST_LOOK, "each case runs once", ledger.first_look()
        )
        for watch in self.watches:
            watch.settle(played)
        for test in (*self.limits.values(), self.gain):
            test.settle(played)
        yield from self._follow_up()
        yield from self._follow_up_faults()
        if self._none_looks_stale():
            ledger.cached["none"] = [() for _ in ledger.cases]
        obstacle = (yield from self._check_limits()) or (yield from self._check_recovery())
        if self.red:
            yield from self._name_cases()
        elif obstacle:
            return obstacle
        elif self.drop:
            yield from self._check_gain()
        if self.trial.measure_lift:
            yield from self._measure_lift()
        return None

    def _measure_lift(self) -> GateStep[None]:
        ledger = self.ledger
        failing = unmeasured_cases.failing(ledger)
        untried = {
            case: counts
            for case, counts in ledger.missing("none").items()
            if not ledger.fresh["none"][case] and case not in failing
            if self.trial.cases[case].in_lift
        }
        yield from ledger.run(Purpose.LIFT, "the lift needs sessions without the skill", untried)

    def _none_looks_stale(self) -> bool:
        """Whether the model may have changed since the `none` arm was cached."""
        ledger = self.ledger
        if not any(ledger.cached["none"]):
            return False
        lift = intervals.difference(ledger, "none", ledger.cases)
        if lift and lift.delta < -MODEL_MOVED:
            return True
        # After a red, head differs from the cache for reasons of its own.
        today: Arm = "base" if self.red else "head"
        moves = [
            fmean(fresh) - fmean(cached)
            for case in ledger.cases
            if (cached := scores(ledger.cached["base"][case]))
            and (fresh := scores(ledger.fresh["base"][case]) or scores(ledger.fresh[today][case]))
        ]
        if not moves:  # Nothing shows that the model is as it was.
            return self.trial.question == "change"
        return abs(fmean(moves)) > MODEL_MOVED

    def _check_recovery(self) -> GateStep[Obstacle | None]:
        ledger = self.ledger
        if self.red or not self.trial.earlier_drops:
            return None
        tests = recovery_test.tests(ledger, without=unmeasured_cases.failing(ledger))
        left = error_budget.sessions(self.trial)
        while not (self.red or ledger.obstacle):
            order = _merged(*(test.order() for test in tests if not test.shown))
            left -= sessions_in(order)
            if not order or left < 0:
                self.unmended = not all(test.likely for test in tests)
                break
            played = yield from ledger.run(
                Purpose.CONFIRM, "an earlier drop must be shown to be gone", order, {}
            )
            for watch in self.watches:
                watch.settle(played)
            for test in tests:
                if not test.shown:
                    test.settle(played)
        return ledger.obstacle

    def _confirm(
        self, reason: str, order: SessionCountsByCase, survey: SessionCountsByCase
    ) -> GateStep[None]:
        # Where the limit on sessions leaves room for nothing, asking makes the ledger say so.
        order = within(order, self.ledger.room) or order
        self._allowance -= sessions_in(order)
        played = yield from self.ledger.run(Purpose.CONFIRM, reason, order, survey)
        for watch in self.watches:
            watch.settle(played)

    def _follow_up(self) -> GateStep[None]:
        ledger = self.ledger
        arms: list[Arm] = ["head"] if self.trial.question == "lift" else ["head", ledger.rival]
        for done in range(MOST_ROUNDS):
            if self.red or ledger.obstacle:
                return
            # A case that has failed in both arms gets one more try, unless both hit a limit.
            given_up = [i for i in unmeasured_cases.failing(ledger) if done or self._at_limit(i)]
            unanswered = [i for i in self._unanswered() if i not in given_up]
            again = {i: dict.fromkeys(arms, 1) for i in unanswered if done < SECOND_TRIES}
            suspects = _merged(again, *(watch.suspects() for watch in self.watches))
            sweep = _merged(*(watch.sweep(self._allowance) for watch in self.watches))
            wants = {i: want for i, want in _merged(suspects, sweep).items() if self._answers(i)}
            wants = {i: want for i, want in wants.items() if i not in given_up}
            order = within(wants, self._allowance)
            if not order:
                return
            yield from self._confirm(
                "the suite looks worse" if sweep else "some cases look worse or have no answer",
                order,
                sweep,
            )

    def _at_limit(self, case: int) -> bool:
        return all(result.at_limit for arm in self.ledger.fresh.values() for result in arm[case])

    def _follow_up_faults(self) -> GateStep[None]:
        """Go on for as long as head loses clearly more sessions than base.

        Lost sessions enter no pass rate, so giving up early would hide them altogether.
        """
        ledger = self.ledger
        while self.faults and not (self.red or ledger.obstacle) and self._head_loses_more():
            failing = unmeasured_cases.failing(ledger)
            cases = [i for i in ledger.cases if i not in failing and self._answers(i)]
            cases.sort(key=lambda i: not any(r.faults for r in ledger.fresh["head"][i]))
            wants: SessionCountsByCase = {
                i: {"base": 2, "head": 2} for i in cases[:FAULT_CASES_A_BATCH]
            }
            if not (order := within(wants, self._allowance)):
                return
            yield from self._confirm("head loses more sessions than base", order, {})

    def _head_loses_more(self) -> bool:
        ledger, failing = self.ledger, unmeasured_cases.failing(self.ledger)

        def share_lost(arm: Arm) -> float:
            results = [r for i in ledger.cases if i not in failing for r in ledger.known(arm, i)]
            lost = sum(result.score is None and result.faults > 0 for result in results)
            return lost / max(1, len(results))

        return share_lost("head") > MANY_LOST + 2 * share_lost("base")

    def _answers(self, case: int) -> bool:
        """False once an arm keeps giving no score, for reasons that are not the skill's."""
        arms = ([r for r in arm[case] if not r.faults] for arm in self.ledger.fresh.values())
        return not any(len(results) >= OUTAGE and not scores(results) for results in arms)

    def _unanswered(self) -> Iterator[int]:
        """The cases on which the verdict has nothing to go on."""
        ledger = self.ledger
        for case in ledger.cases:
            if self.trial.question == "lift":
                answered = bool(scores(ledger.known("head", case)))
            else:
                rival = ledger.known(ledger.rival, case)
                # A head that answers where the other arm only ever crashes is not worse.
                crashes = bool(rival) and all(result.faults for result in rival)
                answered = bool(scores(ledger.fresh["head"][case]) and (crashes or scores(rival)))
            if not answered:
                yield case

    def _too_few_valid(self) -> bool:
        fresh, failing = self.ledger.fresh, unmeasured_cases.failing(self.ledger)
        if unmeasured_cases.too_many(self.ledger, failing) or set(self._unanswered()) - set(
            failing
        ):
            return True
        others = [results for case, results in enumerate(fresh["head"]) if case not in failing]
        if _mostly_invalid([result for results in others for result in results]):
            return True
        if self.faults and self._head_loses_more() and self.faults.nearly_confirmed:
            return True
        doubted = self.drop.doubted() if self.drop else []
        return any(_mostly_invalid([r for i in doubted for r in fresh[arm][i]]) for arm in fresh)

    def _check_limits(self) -> GateStep[Obstacle | None]:
        ledger = self.ledger
        if self.red or ledger.obstacle:
            return ledger.obstacle
        if self._too_few_valid():
            return "invalid_sessions"
        floor = "min_lift" in self.limits
        if self.trial.question != "new" and (floor or self._mostly_unmeasured()):
            yield from ledger.run(
                Purpose.CONFIRM,
                "the verdict needs sessions without the skill",
                ledger.missing("none"),
            )
            if floor and ledger.missing("none").keys() - unmeasured_cases.failing(ledger):
                return ledger.obstacle or "invalid_sessions"
        if self._mostly_unmeasured():
            return ledger.obstacle or "no_arm_passes"
        for test in self.limits.values():
            if not self.red:
                yield from test.pursue(error_budget.sessions(self.trial))
        return ledger.obstacle

    def _mostly_unmeasured(self) -> bool:
        return unmeasured_cases.too_many(self.ledger, unmeasured_cases.cases(self.ledger))

    def _name_cases(self) -> GateStep[None]:
        for _ in range(NAMING_ROUNDS):
            wants = _merged(*(watch.unnamed() for watch in self.watches if watch.confirmed))
            if order := within(wants, min(self._allowance, self.ledger.room)):
                yield from self._confirm(
                    "a drop is confirmed, and its cases are to be named", order, {}
                )

    def _check_gain(self) -> GateStep[None]:
        ledger = self.ledger
        change = intervals.difference(ledger, "base", ledger.cases)
        if change and change.delta > PROMISING * (change.delta - change.low):
            spare = ledger.room - sessions_in(ledger.missing("none")) * self.trial.measure_lift
            most = min(error_budget.gain_sessions(self.trial), self._allowance, spare)
            yield from self.gain.pursue(most)
