"""The gate of `skilleval check`: look once, then spend only where it looks bad."""

import math
from dataclasses import replace

from skilleval_action.gate import allowance, claims, intervals
from skilleval_action.gate.ledger import Ledger, Order, Step, scores, sessions_in, within
from skilleval_action.gate.model import (
    Arm,
    BrokenCase,
    CaseShape,
    Cause,
    Decision,
    Gate,
    Interval,
    Obstacle,
    Purpose,
    Result,
    Size,
    Trial,
    Verdict,
)
from skilleval_action.gate.watch import Wants, Watch

MOST_ROUNDS = 12
NAMING_ROUNDS = 2
SECOND_TRIES = 2
LIKELY_FOLLOW_UP = 0.7
"""Sessions a case that a harmless pull request spends after the first look."""

_ONE_CHECK = CaseShape((1.0,), (False,))
_CLEAN, _FAULTY, _UNKNOWN = Result(1.0), Result(0.0), Result(None)


def _fault_free(result: Result) -> Result:
    return _FAULTY if result.faults else _UNKNOWN if result.score is None else _CLEAN


def _first_look(ledger: Ledger) -> Order:
    trial = ledger.trial
    if trial.question == "lift":
        return ledger.missing("head")
    lacking = ledger.missing("base" if trial.question == "change" else "none")
    return {case: {"head": 1, **lacking.get(case, {})} for case in ledger.cases}


def size(trial: Trial) -> Size:
    ledger = Ledger(trial)
    first = sessions_in(_first_look(ledger))
    limits = claims.against(trial)
    none = sessions_in(ledger.missing("none")) if trial.question != "new" else 0
    lift = none if trial.measure_lift and "min_lift" not in limits else 0
    needed = none if "min_lift" in limits else 0
    doubts = len(limits) + (trial.question == "change")
    likely = first + needed + lift + LIKELY_FOLLOW_UP * len(trial.cases) * min(1, doubts)
    at_most = first + none + allowance.sessions(trial) * max(1, doubts)
    at_most = min(at_most, max(first, trial.settings.max_sessions or at_most))
    return Size(first, min(likely, at_most), at_most, min(lift, at_most - first))


def decide(trial: Trial) -> Gate:
    if not trial.cases:
        return Decision("unmeasured", obstacle="invalid_sessions")
    inquiry = _Inquiry(trial)
    return (yield from inquiry.run())


class _Inquiry:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.ledger = ledger = Ledger(trial)
        self.allowance = allowance.sessions(trial)
        """What is left for confirming a change either way, and for second tries."""
        self.watches: dict[Cause, Watch] = {}
        if trial.question == "change":
            margin = trial.settings.margin
            self.watches["suite"] = Watch(
                ledger, trial.cases, lambda result: result, allowance.drop_error(trial), margin
            )
            self.watches["faults"] = Watch(
                ledger, [_ONE_CHECK] * len(trial.cases), _fault_free, allowance.faults_error(trial)
            )
        self.limits = {
            cause: claims.Test(ledger, claim, ledger.base_cases, allowance.claim_error(trial))
            for cause, claim in claims.against(trial).items()
        }
        self.gain = claims.Test(
            ledger, claims.IMPROVED, ledger.cases, allowance.drop_error(trial) / 2
        )

    @property
    def red(self) -> bool:
        return any(test.confirmed for test in (*self.watches.values(), *self.limits.values()))

    def run(self) -> Gate:
        ledger = self.ledger
        played = yield from ledger.run(Purpose.FIRST_LOOK, _first_look(ledger))
        for test in (*self.watches.values(), *self.limits.values(), self.gain):
            test.settle(played)
        yield from self._follow_up()
        obstacle = yield from self._check_limits()
        if self.red:
            yield from self._name_cases()
        elif obstacle:
            return self._unmeasured(obstacle)
        elif self._looks_better():
            yield from self.gain.pursue(min(self.allowance, ledger.room) / 2)
        none = ledger.missing("none")
        untried = {case: counts for case, counts in none.items() if not ledger.fresh["none"][case]}
        if self.trial.measure_lift:
            yield from ledger.run(Purpose.LIFT, untried)
        return self._regressed() if self.red else self._passed()

    def _confirm(self, order: Order, singled_out: Order) -> Step[None]:
        # Where the limit on sessions leaves room for nothing, asking makes the ledger say so.
        order = within(order, self.ledger.room) or order
        self.allowance -= sessions_in(order)
        played = yield from self.ledger.run(Purpose.CONFIRM, order, singled_out)
        for watch in self.watches.values():
            watch.settle(played)

    def _follow_up(self) -> Step[None]:
        for done in range(MOST_ROUNDS):
            if self.red or self.ledger.obstacle:
                return
            again = self._second_tries() if done < SECOND_TRIES else {}
            suspects = _merged(again, *(watch.suspects() for watch in self.watches.values()))
            sweep = _merged(*(watch.sweep(self.allowance) for watch in self.watches.values()))
            order = within(_merged(suspects, sweep), self.allowance)
            if not order:
                return
            yield from self._confirm(order, {i: suspects[i] for i in suspects if i not in sweep})

    def _second_tries(self) -> Wants:
        arms: tuple[Arm, ...] = {"change": ("head", "base"), "new": ("head", "none")}.get(
            self.trial.question, ("head",)
        )
        return {case: dict.fromkeys(arms, 1) for case in self._unanswered()}

    def _unanswered(self) -> list[int]:
        """The cases on which the verdict has nothing to go on."""
        ledger, question = self.ledger, self.trial.question
        other: Arm = "base" if question == "change" else "none"
        found = []
        for case in ledger.cases:
            head = ledger.known("head", case) if question == "lift" else ledger.fresh["head"][case]
            rest = ledger.known(other, case)
            # A head that answers where the other arm only ever crashes is not worse.
            compared = question == "lift" or scores(rest) or (rest and all(r.faults for r in rest))
            if not scores(head) or not compared:
                found.append(case)
        return found

    def _check_limits(self) -> Step[Obstacle | None]:
        """Test the floors and limits. Returns what stands in the way of a green."""
        ledger = self.ledger
        if self.red or ledger.obstacle:
            return ledger.obstacle
        if self._unanswered() or self._doubt_lost_to_invalid_sessions():
            return "invalid_sessions"
        if self.trial.question != "new" and ("min_lift" in self.limits or self._all_zero()):
            yield from ledger.run(Purpose.CONFIRM, ledger.missing("none"))
            if not ledger.obstacle and "min_lift" in self.limits and ledger.missing("none"):
                return "invalid_sessions"
        if not ledger.obstacle and self._all_zero():
            return "no_arm_passes"
        for test in self.limits.values():
            if not self.red:
                yield from test.pursue(allowance.sessions(self.trial))
        return ledger.obstacle

    def _doubt_lost_to_invalid_sessions(self) -> bool:
        """Whether a case still looks worse, and most sessions of an arm that could tell failed."""
        watch = self.watches.get("suite")
        if not watch or not watch.looks_real:
            return False
        for arm in ("head", "base"):
            results = [r for case in watch.doubted() for r in self.ledger.fresh[arm][case]]
            if 2 * len(scores(results)) < len(results):
                return True
        return False

    def _all_zero(self) -> bool:
        ledger = self.ledger
        return not any(
            any(scores(fresh) or scores(cached))
            for arm in ledger.fresh
            for fresh, cached in zip(ledger.fresh[arm], ledger.cached[arm], strict=True)
        )

    def _name_cases(self) -> Step[None]:
        for _ in range(NAMING_ROUNDS):
            wants = _merged(*(w.unnamed() for w in self.watches.values() if w.confirmed))
            if order := within(wants, min(self.allowance, self.ledger.room)):
                yield from self._confirm(order, order)

    def _looks_better(self) -> bool:
        change = self._numbers("no_drop").change
        return change is not None and change.delta > (change.delta - change.low) * 0.75

    def _numbers(
        self, verdict: Verdict, broken: tuple[BrokenCase, ...] = (), *, base_only: bool = False
    ) -> Decision:
        ledger, named = self.ledger, {case.case for case in broken}
        cases = ledger.base_cases if base_only else ledger.cases
        rates = intervals.pass_rates(ledger, cases, named)
        change = None
        if self.trial.question == "change":
            change = intervals.difference(ledger, "base", cases, named)
        lift = intervals.difference(ledger, "none", cases, named) if "none" in rates else None
        return Decision(verdict, rates, change, lift, broken=broken)

    def _unmeasured(self, obstacle: Obstacle) -> Decision:
        doubts: list[float] = [
            watch.sessions_to_confirm() for watch in self.watches.values() if watch.looks_real
        ]
        doubts += [test.sessions_to_confirm() for test in self.limits.values()]
        doubts = [sessions for sessions in doubts if sessions <= allowance.sessions(self.trial)]
        to_finish = max(self.ledger.unfinished, math.ceil(min(doubts, default=0)))
        return replace(
            self._numbers("unmeasured"),
            obstacle=obstacle,
            suspicious=bool(doubts) and obstacle != "no_arm_passes",
            sessions_to_finish=to_finish if self.ledger.obstacle else None,
        )

    def _passed(self) -> Decision:
        if self.trial.question != "change":
            return self._numbers("new" if self.trial.question == "new" else "no_drop")
        decision = self._numbers("no_drop")
        if change := decision.change:
            # The interval must not claim what the verdict could not confirm.
            high = max(change.high, -self.trial.settings.margin)
            if self.gain.confirmed and change.delta > 0:
                change = Interval(change.delta, max(change.low, 0.0), high)
                decision = replace(decision, verdict="improved")
            else:
                change = Interval(change.delta, min(change.low, 0.0), high)
        return replace(decision, change=change)

    def _regressed(self) -> Decision:
        causes = [cause for cause, test in self.limits.items() if test.confirmed]
        broken: list[BrokenCase] = []
        drop, faults = self.watches.get("suite"), self.watches.get("faults")
        if drop and drop.confirmed:
            named = [case.case for case in drop.broken(at_least_one=False)]
            change = intervals.difference(self.ledger, "base", self.ledger.base_cases, named)
            margin = self.trial.settings.margin
            widespread = not named or drop.belief.suite > 0.5
            fell = change is not None and (change.delta if widespread else change.high) < -margin
            broken += drop.broken(at_least_one=not fell)
            causes += ["suite"] * fell + ["case"] * bool(broken)
        if faults and faults.confirmed:
            causes.append("faults")
            named = [case.case for case in broken]
            for found in faults.broken(at_least_one=False):
                if found.case not in named:
                    base, head = (
                        scores(self.ledger.fresh[a][found.case]) for a in ("base", "head")
                    )
                    before, after = (intervals.mean(arm) if arm else None for arm in (base, head))
                    broken.append(BrokenCase(found.case, before, after, (), found.sessions, True))
        only_added = "suite" not in causes and any(self.trial.cases[b.case].added for b in broken)
        decision = self._numbers("regressed", tuple(broken), base_only=not only_added)
        change = decision.change
        if change and "suite" in causes and change.delta < 0:
            change = replace(change, high=min(change.high, 0.0))
        return replace(decision, change=change, causes=tuple(causes))


def _merged(*orders: Order) -> Wants:
    merged: Wants = {}
    for order in orders:
        for case, counts in order.items():
            kept = merged.setdefault(case, {})
            for arm, count in counts.items():
                kept[arm] = max(count, kept.get(arm, 0))
    return merged
