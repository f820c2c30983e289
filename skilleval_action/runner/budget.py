"""What sessions usually cost, and what this run has spent and promised."""

import threading
from dataclasses import dataclass

from pydantic import ValidationError

from skilleval_action.agents.model import Usage
from skilleval_action.agents.prices import session_guess
from skilleval_action.content import Frozen
from skilleval_action.runner.model import Harness, Job
from skilleval_action.runner.store import Store

TYPICAL_SESSION_SECONDS = 70
JUDGE_SHARE_OF_A_SESSION = 0.15
SAMPLES_REMEMBERED = 128
ROUNDING = 1e-9


class Typical(Frozen):
    """A running mean of recent calls to one agent or judge."""

    cost_usd: float | None
    seconds: float
    samples: int = 0


class Prices:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, Typical] = {}
        self._changed: set[str] = set()

    def of(self, harness: Harness, *, judging: bool = False) -> Typical:
        key = _key(harness, judging)
        if key not in self._known:
            try:
                self._known[key] = Typical.model_validate(self._store.mark(key))
            except ValidationError:
                share = JUDGE_SHARE_OF_A_SESSION if judging else 1
                guess = session_guess(harness.info)
                self._known[key] = Typical(
                    cost_usd=guess and guess * share, seconds=TYPICAL_SESSION_SECONDS * share
                )
        return self._known[key]

    def of_grading(self, job: Job) -> Typical:
        if job.judge and job.case.rubric.needs_judge:
            return self.of(job.judge, judging=True)
        return Typical(cost_usd=0, seconds=0)

    def observe(
        self, harness: Harness, usage: Usage, seconds: float, *, judging: bool = False
    ) -> None:
        old = self.of(harness, judging=judging)
        samples = min(old.samples + 1, SAMPLES_REMEMBERED)
        cost = usage.cost_usd
        if cost is None and old.samples:
            cost = old.cost_usd
        elif cost is not None and old.cost_usd is not None:
            cost = old.cost_usd + (cost - old.cost_usd) / samples
        seconds = old.seconds + (seconds - old.seconds) / samples
        self._known[_key(harness, judging)] = Typical(
            cost_usd=cost, seconds=seconds, samples=samples
        )
        self._changed.add(_key(harness, judging))

    def save(self) -> None:
        for key in self._changed:
            self._store.set_mark(key, self._known[key].model_dump())


def _key(harness: Harness, judging: bool) -> str:
    return f"price {'judge' if judging else 'agent'} {harness.info.key}"


@dataclass(eq=False)
class Tab:
    """One job's account while it runs."""

    reserved: float
    paid: float = 0
    running: float = 0
    """Requests of the call under way, which its final usage replaces."""


class Budget:
    """The cap counts agent, judge, invalid and unfinished sessions alike."""

    def __init__(self, cap: float) -> None:
        self.cap = cap
        self.spent = Usage()
        self.closed = 0.0
        self._tabs: set[Tab] = set()
        self._lock = threading.Lock()

    def affords(self, expected: float | None) -> bool:
        if expected == 0:
            return True
        with self._lock:
            # A job that was started as free, at an earlier price, may cost as much as this one.
            open_ = sum(
                max(tab.reserved or expected or 0, tab.paid + tab.running) for tab in self._tabs
            )
            left = self.cap - self.closed - open_
        return left > 0 if expected is None else expected <= left + ROUNDING

    @property
    def exceeded(self) -> bool:
        with self._lock:
            total = self.closed + sum(tab.paid + tab.running for tab in self._tabs)
        return total > self.cap + ROUNDING

    def open(self, expected: float | None) -> Tab:
        tab = Tab(expected or 0)
        with self._lock:
            self._tabs.add(tab)
        return tab

    def pay(self, tab: Tab, usage: Usage) -> None:
        with self._lock:
            tab.paid += tab.running if usage.cost_usd is None else usage.cost_usd
            tab.running = 0
            self.spent += usage

    def close(self, tab: Tab) -> None:
        with self._lock:
            self._tabs.remove(tab)
            self.closed += tab.paid
