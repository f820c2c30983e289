"""The course of one trial: which doubts there are, and the sessions that settle them."""

from collections.abc import Iterator

from skilleval_action.gate import allowance, claims, intervals
from skilleval_action.gate.ledger import OUTAGE, Ledger, Order, Step, scores, sessions_in, within
from skilleval_action.gate.model import Arm, CaseShape, Obstacle, Purpose, Result, Trial
from skilleval_action.gate.watch import Wants, Watch

MOST_ROUNDS = 12
NAMING_ROUNDS = 2
SECOND_TRIES = 2
PROMISING = 0.7
"""A gain is checked once it is this part of the way to clearing its interval."""

_ONE_CHECK = CaseShape((1.0,), (False,))
_CLEAN, _FAULTY, _UNKNOWN = Result(1.0), Result(0.0), Result(None)


def _fault_free(result: Result) -> Result:
    return _FAULTY if result.faults else _UNKNOWN if result.score is None else _CLEAN


def _merged(*orders: Order) -> Wants:
    merged: Wants = {}
    for order in orders:
        for case, counts in order.items():
            kept = merged.setdefault(case, {})
            for arm, count in counts.items():
                kept[arm] = max(count, kept.get(arm, 0))
    return merged


def _mostly_invalid(results: list[Result]) -> bool:
    return 2 * len(scores(results)) < len(results)


class Inquiry:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.ledger = ledger = Ledger(trial)
        self._allowance = allowance.sessions(trial)
        self.drop: Watch | None = None
        self.faults: Watch | None = None
        if trial.question == "change":
            error, margin = allowance.drop_error(trial), trial.settings.margin
            self.drop = Watch(ledger, trial.cases, lambda result: result, error, margin)
            shapes = [_ONE_CHECK] * len(trial.cases)
            self.faults = Watch(ledger, shapes, _fault_free, allowance.faults_error(trial))
        self.watches = [watch for watch in (self.drop, self.faults) if watch]
        self.limits = {
            cause: claims.Test(ledger, claim, ledger.base_cases, allowance.claim_error(trial))
            for cause, claim in claims.against(trial).items()
        }
        self.gain = claims.Test(ledger, claims.IMPROVED, ledger.cases, allowance.gain_error(trial))

    @property
    def red(self) -> bool:
        limits = self.limits.values()
        return any(w.confirmed for w in self.watches) or any(test.confirmed for test in limits)

    def run(self) -> Step[Obstacle | None]:
        """Returns what stands in the way of a green, if it is not red."""
        ledger = self.ledger
        played = yield from ledger.run(Purpose.FIRST_LOOK, ledger.first_look())
        for watch in self.watches:
            watch.settle(played)
        for test in (*self.limits.values(), self.gain):
            test.settle(played)
        yield from self._follow_up()
        obstacle = yield from self._check_limits()
        if self.red:
            yield from self._name_cases()
        elif obstacle:
            return obstacle
        elif self.drop:
            yield from self._check_gain()
        if self.trial.measure_lift:
            lacking = ledger.missing("none")
            untried = {i: counts for i, counts in lacking.items() if not ledger.fresh["none"][i]}
            yield from ledger.run(Purpose.LIFT, untried)
        return None

    def _confirm(self, order: Order, survey: Order) -> Step[None]:
        # Where the limit on sessions leaves room for nothing, asking makes the ledger say so.
        order = within(order, self.ledger.room) or order
        self._allowance -= sessions_in(order)
        played = yield from self.ledger.run(Purpose.CONFIRM, order, survey)
        for watch in self.watches:
            watch.settle(played)

    def _follow_up(self) -> Step[None]:
        ledger = self.ledger
        arms: list[Arm] = ["head"] if self.trial.question == "lift" else ["head", ledger.rival]
        for done in range(MOST_ROUNDS):
            if self.red or ledger.obstacle:
                return
            again = {i: dict.fromkeys(arms, 1) for i in self._unanswered() if done < SECOND_TRIES}
            suspects = _merged(again, *(watch.suspects() for watch in self.watches))
            sweep = _merged(*(watch.sweep(self._allowance) for watch in self.watches))
            wants = {i: want for i, want in _merged(suspects, sweep).items() if self._answers(i)}
            order = within(wants, self._allowance)
            if not order:
                return
            yield from self._confirm(order, sweep)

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
        fresh = self.ledger.fresh
        if list(self._unanswered()) or _mostly_invalid([r for c in fresh["head"] for r in c]):
            return True
        doubted = self.drop.doubted() if self.drop else []
        return any(_mostly_invalid([r for i in doubted for r in fresh[arm][i]]) for arm in fresh)

    def _check_limits(self) -> Step[Obstacle | None]:
        ledger = self.ledger
        if self.red or ledger.obstacle:
            return ledger.obstacle
        if self._too_few_valid():
            return "invalid_sessions"
        floor = "min_lift" in self.limits
        if self.trial.question != "new" and (floor or self._nothing_passes()):
            yield from ledger.run(Purpose.CONFIRM, ledger.missing("none"))
            if floor and ledger.missing("none"):
                return ledger.obstacle or "invalid_sessions"
        if self._nothing_passes():
            return ledger.obstacle or "no_arm_passes"
        for test in self.limits.values():
            if not self.red:
                yield from test.pursue(allowance.sessions(self.trial))
        return ledger.obstacle

    def _nothing_passes(self) -> bool:
        ledger = self.ledger
        passes = {
            arm: any(
                any(scores(fresh) or scores(cached))
                for fresh, cached in zip(ledger.fresh[arm], ledger.cached[arm], strict=True)
            )
            for arm in ledger.fresh
        }
        # If base passed once and fails now, something has gone missing since `none` was cached.
        if any(any(scores(cached)) for cached in ledger.cached["base"]):
            passes["none"] = any(any(scores(fresh)) for fresh in ledger.fresh["none"])
        return not any(passes.values())

    def _name_cases(self) -> Step[None]:
        for _ in range(NAMING_ROUNDS):
            wants = _merged(*(watch.unnamed() for watch in self.watches if watch.confirmed))
            if order := within(wants, min(self._allowance, self.ledger.room)):
                yield from self._confirm(order, {})

    def _check_gain(self) -> Step[None]:
        ledger = self.ledger
        change = intervals.difference(ledger, "base", ledger.cases)
        if change and change.delta > PROMISING * (change.delta - change.low):
            spare = ledger.room - sessions_in(ledger.missing("none")) * self.trial.measure_lift
            most = min(allowance.gain_sessions(self.trial), self._allowance, spare)
            yield from self.gain.pursue(most)
