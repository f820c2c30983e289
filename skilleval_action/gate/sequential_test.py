"""Runs every test of one comparison, asking for more sessions while any is in doubt."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from skilleval_action.gate import (
    error_budget,
    estimates,
    recovery_test,
    small_look,
    thresholds,
    tuning,
    unmeasured_cases,
    widening,
)
from skilleval_action.gate.observations import (
    OUTAGE,
    BatchResults,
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
NAMING_ROUNDS = 5
SECOND_TRIES = 2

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
    def __init__(self, inputs: GateInput) -> None:
        self.inputs = inputs
        self.seen = seen = Observations(inputs)
        self._follow_up_sessions = 0
        self.drop: RegressionTest | None = None
        self.faults: RegressionTest | None = None
        if inputs.question == "change":
            error, margin = error_budget.drop_error(inputs), inputs.settings.margin
            self.drop = RegressionTest(seen, inputs.cases, lambda result: result, error, margin)
            shapes = [_ONE_CHECK] * len(inputs.cases)
            self.faults = RegressionTest(
                seen, shapes, _fault_free, error_budget.faults_error(inputs)
            )
        self.regression_tests = [test for test in (self.drop, self.faults) if test]
        self.unmended = self.passed_small_look = False
        self.limits = {
            cause: thresholds.ThresholdTest(
                seen, hypothesis, seen.suite, error_budget.threshold_error(inputs)
            )
            for cause, hypothesis in thresholds.against(inputs).items()
        }
        self.gain = thresholds.ThresholdTest(
            seen, thresholds.IMPROVED, seen.cases, error_budget.gain_error(inputs)
        )

    @property
    def most_sessions(self) -> int:
        """For one test on the cases taken up so far."""
        return error_budget.sessions(self.inputs, len(self.seen.cases))

    @property
    def _sessions_left(self) -> int:
        return self.most_sessions - self._follow_up_sessions

    @property
    def red(self) -> bool:
        tests: list[RegressionTest | thresholds.ThresholdTest] = [
            *self.regression_tests,
            *self.limits.values(),
        ]
        return self.unmended or any(test.confirmed for test in tests)

    def run(self) -> GateStep[Obstacle | None]:
        """Run all batches. Returns why the comparison could not be measured, if so."""
        seen = self.seen
        yield from self._take_small_look()
        if self.passed_small_look:
            return None
        latest = seen.cases
        yield from self._look_at(latest, Purpose.FIRST_LOOK, "each case runs once")
        while latest := widening.next_cases(
            seen, latest, self.regression_tests, self.limits.values()
        ):
            seen.take_up(latest)
            for test in self.regression_tests:
                test.widen()
            yield from self._look_at(latest, Purpose.CONFIRM, "other cases may be worse too")
        if self._none_looks_stale():
            seen.cached["none"] = [() for _ in self.inputs.cases]
        obstacle = (yield from self._check_limits()) or (yield from self._check_recovery())
        if self.red:
            yield from self._name_cases()
        elif obstacle:
            return obstacle
        elif self.drop:
            yield from self._check_gain()
        if self.inputs.measure_lift:
            yield from self._measure_lift()
        return None

    def _take_small_look(self) -> GateStep[None]:
        if not small_look.applies(self.inputs):
            return
        cleared = yield from small_look.clears(self.seen, self._update)
        self.passed_small_look = cleared and not self._mostly_unmeasured()
        for test in self.regression_tests:  # For them, the first look is still to come.
            test.widen()

    def _update(self, batch: BatchResults) -> None:
        for test in self.regression_tests:
            test.update(batch)

    def _look_at(self, cases: Sequence[int], purpose: Purpose, reason: str) -> GateStep[None]:
        """Run cases for the first time, and follow up what they show."""
        batch = yield from self.seen.run(purpose, reason, self.seen.first_look(cases))
        self._update(batch)
        for threshold in (*self.limits.values(), self.gain):
            threshold.update(batch)
        yield from self._follow_up()
        yield from self._follow_up_faults()
        if self.seen.rest:
            yield from self._name_cases()

    def _measure_lift(self) -> GateStep[None]:
        order = self.seen.lift_look(without=unmeasured_cases.failing(self.seen))
        yield from self.seen.run(Purpose.LIFT, "the lift needs sessions without the skill", order)

    def _none_looks_stale(self) -> bool:
        """Whether the model may have changed since the `none` arm was cached."""
        seen = self.seen
        if not any(seen.cached["none"]):
            return False
        lift = estimates.difference(seen, "none", seen.cases)
        if lift and lift.delta < -tuning.MODEL_MOVED:
            return True
        # After a red, head differs from the cache for reasons of its own.
        today: Arm = "base" if self.red else "head"
        moves = [
            fmean(fresh) - fmean(cached)
            for case in seen.cases
            if (cached := scores(seen.cached["base"][case]))
            and (fresh := scores(seen.fresh["base"][case]) or scores(seen.fresh[today][case]))
        ]
        if not moves:  # Nothing shows that the model is as it was.
            return self.inputs.question == "change"
        return abs(fmean(moves)) > tuning.MODEL_MOVED

    def _check_recovery(self) -> GateStep[Obstacle | None]:
        seen = self.seen
        if self.red or not self.inputs.earlier_drops:
            return None
        tests = recovery_test.tests(seen, without=unmeasured_cases.failing(seen))
        left = self.most_sessions
        while not (self.red or seen.obstacle):
            order = _merged(*(test.order() for test in tests if not test.shown))
            left -= sessions_in(order)
            if not order or left < 0:
                self.unmended = not all(test.likely for test in tests)
                break
            batch = yield from seen.run(
                Purpose.CONFIRM, "an earlier drop must be shown to be gone", order, {}
            )
            self._update(batch)
            for recovery in tests:
                if not recovery.shown:
                    recovery.update(batch)
        return seen.obstacle

    def _confirm(
        self, reason: str, order: SessionCountsByCase, unbiased: SessionCountsByCase
    ) -> GateStep[None]:
        # Where the limit on sessions leaves room for nothing, asking makes the ledger say so.
        order = within(order, self.seen.room) or order
        self._follow_up_sessions += sessions_in(order)
        self._update((yield from self.seen.run(Purpose.CONFIRM, reason, order, unbiased)))

    def _follow_up(self) -> GateStep[None]:
        seen = self.seen
        arms: list[Arm] = ["head"] if self.inputs.question == "lift" else ["head", seen.baseline]
        for done in range(MOST_ROUNDS):
            if self.red or seen.obstacle:
                return
            # A case that has failed in both arms gets one more try, unless both hit a limit.
            given_up = [i for i in unmeasured_cases.failing(seen) if done or self._at_limit(i)]
            unanswered = [i for i in self._unanswered() if i not in given_up]
            again = {i: dict.fromkeys(arms, 1) for i in unanswered if done < SECOND_TRIES}
            case_batch = _merged(again, *(test.case_batch() for test in self.regression_tests))
            suite_batch = _merged(
                *(test.suite_batch(self._sessions_left) for test in self.regression_tests)
            )
            wanted = {
                i: want for i, want in _merged(case_batch, suite_batch).items() if self._answers(i)
            }
            wanted = {i: want for i, want in wanted.items() if i not in given_up}
            order = within(wanted, self._sessions_left)
            if not order:
                return
            yield from self._confirm(
                "the suite looks worse"
                if suite_batch
                else "some cases look worse or have no answer",
                order,
                suite_batch,
            )

    def _at_limit(self, case: int) -> bool:
        return all(result.at_limit for arm in self.seen.fresh.values() for result in arm[case])

    def _follow_up_faults(self) -> GateStep[None]:
        """Go on for as long as head loses clearly more sessions than base.

        Lost sessions enter no pass rate, so giving up early would hide them altogether.
        """
        seen = self.seen
        while self.faults and not (self.red or seen.obstacle) and self._head_loses_more():
            failing = unmeasured_cases.failing(seen)
            cases = [i for i in seen.cases if i not in failing and self._answers(i)]
            cases.sort(key=lambda i: not any(r.faults for r in seen.fresh["head"][i]))
            wanted: SessionCountsByCase = {
                i: {"base": 2, "head": 2} for i in cases[: tuning.FAULT_CASES_A_BATCH]
            }
            if not (order := within(wanted, self._sessions_left)):
                return
            yield from self._confirm("head loses more sessions than base", order, {})

    def _head_loses_more(self) -> bool:
        seen, failing = self.seen, unmeasured_cases.failing(self.seen)

        def share_lost(arm: Arm) -> float:
            results = [r for i in seen.cases if i not in failing for r in seen.known(arm, i)]
            lost = sum(result.score is None and result.faults > 0 for result in results)
            return lost / max(1, len(results))

        return share_lost("head") > tuning.MANY_LOST + 2 * share_lost("base")

    def _answers(self, case: int) -> bool:
        """False once an arm keeps giving no score, for reasons that are not the skill's."""
        arms = ([r for r in arm[case] if not r.faults] for arm in self.seen.fresh.values())
        return not any(len(results) >= OUTAGE and not scores(results) for results in arms)

    def _unanswered(self) -> Iterator[int]:
        """The cases on which the verdict has nothing to go on."""
        seen = self.seen
        for case in seen.cases:
            if self.inputs.question == "lift" or case in seen.head_only:
                answered = bool(scores(seen.known("head", case)))
            else:
                baseline = seen.known(seen.baseline, case)
                # A head that answers where the other arm only ever crashes is not worse.
                crashes = bool(baseline) and all(result.faults for result in baseline)
                answered = bool(scores(seen.fresh["head"][case]) and (crashes or scores(baseline)))
            if not answered:
                yield case

    def _too_few_valid(self) -> bool:
        fresh, failing = self.seen.fresh, unmeasured_cases.failing(self.seen)
        if unmeasured_cases.too_many(self.seen, failing) or set(self._unanswered()) - set(failing):
            return True
        others = [fresh["head"][case] for case in self.seen.cases if case not in failing]
        if _mostly_invalid([result for results in others for result in results]):
            return True
        if self.faults and self._head_loses_more() and self.faults.nearly_confirmed:
            return True
        doubted = self.drop.doubted() if self.drop else []
        return any(_mostly_invalid([r for i in doubted for r in fresh[arm][i]]) for arm in fresh)

    def _check_limits(self) -> GateStep[Obstacle | None]:
        seen = self.seen
        if self.red or seen.obstacle:
            return seen.obstacle
        if self._too_few_valid():
            return "invalid_sessions"
        floor = "min_lift" in self.limits
        is_paired = self.inputs.question == "new" and not seen.head_only
        if not is_paired and (floor or self._mostly_unmeasured()):
            yield from seen.run(
                Purpose.CONFIRM,
                "the verdict needs sessions without the skill",
                seen.missing("none"),
            )
            if floor and seen.missing("none").keys() - unmeasured_cases.failing(seen):
                return seen.obstacle or "invalid_sessions"
        if self._mostly_unmeasured():
            return seen.obstacle or "no_arm_passes"
        for test in self.limits.values():
            if not self.red and not seen.rest:
                yield from test.run(self.most_sessions)
        return seen.obstacle

    def _mostly_unmeasured(self) -> bool:
        return unmeasured_cases.too_many(self.seen, unmeasured_cases.cases(self.seen))

    def _name_cases(self) -> GateStep[None]:
        for _ in range(NAMING_ROUNDS):
            wanted = _merged(
                *(test.naming_batch() for test in self.regression_tests if test.confirmed)
            )
            wanted = {case: want for case, want in wanted.items() if self._answers(case)}
            if order := within(wanted, min(self._sessions_left, self.seen.room)):
                yield from self._confirm(
                    "a drop is confirmed, and its cases are to be named", order, {}
                )

    def _check_gain(self) -> GateStep[None]:
        seen = self.seen
        change = estimates.difference(seen, "base", seen.cases)
        if change and change.delta > tuning.PROMISING * (change.delta - change.low):
            spare = seen.room - sessions_in(seen.lift_look()) * self.inputs.measure_lift
            most = min(self.most_sessions // 3, self._sessions_left, spare)
            yield from self.gain.run(most)
