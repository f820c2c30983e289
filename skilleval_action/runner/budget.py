"""What calls usually cost, and what this run has spent and set aside."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.agents.conversation import MAX_ANSWERS
from skilleval_action.agents.proxy.token_prices import session_guess
from skilleval_action.core.content import Frozen
from skilleval_action.core.outcome import Usage
from skilleval_action.runner.store import Entry, Store
from skilleval_action.runner.types import Job

TYPICAL_SESSION_SECONDS = 70
JUDGE_SHARE_OF_A_SESSION = 0.15
TYPICAL_USER_REQUESTS = 2
"""For estimates: one answer, and one request to find that the agent has finished."""
SAMPLES_REMEMBERED = 128
ROUNDING = 1e-9
REQUEST_WAIT_SECONDS = 120
"""How long a request waits for money that others hold, since one of them may hang."""
MARGIN_FOR_GUESS = 20
MARGIN_FOR_OTHER_SKILL = 10
"""A call may cost this many times its price, until calls like it have shown what they cost."""
MARGIN_FOR_NEW_CASE = 5
"""Cheap cases say little of the next one, which may cost this many ordinary sessions."""
ORDINARY_SESSION_USD = 0.2
"""For an agent with no list price."""


class AveragePrice(Frozen):
    """A running mean of recent calls to one agent or judge."""

    cost_usd: float | None
    seconds: float
    samples: int = 0


PRICE = Entry("price", AveragePrice)


@dataclass(frozen=True)
class Reserve:
    """Dollars to set aside for calls that have not ended."""

    least: float = 0
    """Their cost if each costs as much as any like it so far."""
    safe: float = 0
    """With a margin for how little is known of the price."""
    known: bool = True
    """False when a call has no price. It then starts while any money is left."""

    def __add__(self, other: Self) -> "Reserve":
        return Reserve(self.least + other.least, self.safe + other.safe, self.known and other.known)


class Prices:
    """Predicts the cost of calls, from earlier runs and from this one."""

    def __init__(self, store: Store, cap: float) -> None:
        self._store, self._cap = store, cap
        self._known: dict[str, AveragePrice] = {}
        self._changed: set[str] = set()
        self._costs: dict[tuple[str, ...], list[float]] = defaultdict(list)
        """The costs of this run's calls, by `kind_of_call`."""
        self._highest_cost: dict[tuple[str, str], float] = defaultdict(float)
        """Of this run's sessions, by agent and task. The task "" stands for all tasks."""

    def of(self, agent: AgentConfig, *, judging: bool = False) -> AveragePrice:
        key = _key(agent, judging)
        if key not in self._known:
            share = JUDGE_SHARE_OF_A_SESSION if judging else 1
            guess = session_guess(agent.info)
            self._known[key] = self._store.get(PRICE, key) or AveragePrice(
                cost_usd=guess and guess * share, seconds=TYPICAL_SESSION_SECONDS * share
            )
        return self._known[key]

    def with_user(self, session: AveragePrice, judge: AgentConfig, share: float) -> AveragePrice:
        """Add the judge's requests to a session's price, where this share of cases has a user."""
        call, calls = self.of(judge, judging=True), share * TYPICAL_USER_REQUESTS
        own, extra = session.cost_usd, call.cost_usd
        cost = None if own is None or extra is None else own + extra * calls
        seconds = session.seconds + call.seconds * calls
        return AveragePrice(cost_usd=cost, seconds=seconds, samples=session.samples)

    def of_session(self, job: Job) -> AveragePrice:
        price = self.of(job.agent)
        return self.with_user(price, job.user_model, 1) if job.user_model else price

    def of_grading(self, job: Job) -> AveragePrice:
        judge = job.needed_judge
        return self.of(judge, judging=True) if judge else AveragePrice(cost_usd=0, seconds=0)

    def reserve(self, agent: AgentConfig, job: Job | None = None) -> Reserve:
        """Return what to set aside for the job's session or, with no job, for one judge call."""
        typical = self.of(agent, judging=job is None)
        if costs := self._costs[kind_of_call(agent, job)][:]:
            least = 2 * max(costs) - fmean(costs)
        elif typical.cost_usd is None:
            return Reserve(known=False)
        else:
            least = max(typical.cost_usd, self._highest_cost[agent.info.key, ""] if job else 0)
        if job:
            least = max(least, self._highest_cost[agent.info.key, job.case.task.key])
        margin = MARGIN_FOR_OTHER_SKILL if typical.samples or costs else MARGIN_FOR_GUESS
        safe = least * (1 + (margin - 1) / (1 + len(costs)) ** 2)
        return Reserve(least, max(safe, self._for_new_case(job)) if job and least else safe)

    def _for_new_case(self, job: Job) -> float:
        """Return the least to set aside for a case that has shown no cost in this run."""
        task = job.case.task
        if task.mode == "trigger" or self._highest_cost[job.agent.info.key, task.key]:
            return 0
        ordinary = session_guess(job.agent.info) or ORDINARY_SESSION_USD
        # A low cap says that sessions are cheap, and must not make them all take turns.
        return min(MARGIN_FOR_NEW_CASE * ordinary, self._cap / MARGIN_FOR_NEW_CASE)

    def reserve_for_grading(self, job: Job) -> Reserve:
        return self.reserve(job.needed_judge) if job.needed_judge else Reserve()

    def reserve_for_user(self, job: Job) -> Reserve:
        """Return what to set aside for every answer that the case's user may give."""
        calls = [self.reserve(job.user_model)] * MAX_ANSWERS if job.user_model else []
        return sum(calls, Reserve())

    def note_cost(self, agent: AgentConfig, job: Job | None, cost_usd: float | None) -> None:
        """Record the cost of a call that ended by itself, valid or not, or ran out of money."""
        if not cost_usd:
            return
        self._costs[kind_of_call(agent, job)].append(cost_usd)
        for task in ("", job.case.task.key) if job else ():
            key = (agent.info.key, task)
            self._highest_cost[key] = max(self._highest_cost[key], cost_usd)

    def observe(
        self, agent: AgentConfig, usage: Usage, seconds: float, *, judging: bool = False
    ) -> None:
        old, key = self.of(agent, judging=judging), _key(agent, judging)
        samples = min(old.samples + 1, SAMPLES_REMEMBERED)
        cost = usage.cost_usd
        if cost is None and old.samples:
            cost = old.cost_usd
        elif cost is not None and old.cost_usd is not None:
            cost = old.cost_usd + (cost - old.cost_usd) / samples
        seconds = old.seconds + (seconds - old.seconds) / samples
        self._known[key] = AveragePrice(cost_usd=cost, seconds=seconds, samples=samples)
        self._changed.add(key)

    def save(self) -> None:
        for key in self._changed:
            self._store.put(PRICE, key, self._known[key])


def _key(agent: AgentConfig, judging: bool) -> str:
    return f"{'judge' if judging else 'agent'} {agent.info.key}"


def kind_of_call(agent: AgentConfig, job: Job | None) -> tuple[str, ...]:
    """Return a key for calls of like cost: skills differ widely, and trigger cases are cheap."""
    if job is None:
        return (agent.info.key,)
    return agent.info.key, job.skill.key if job.skill else "", job.case.task.mode


@dataclass(eq=False)
class Reservation:
    """The money of one running job."""

    expected: Callable[[], Reserve]
    """Gives the cost of the current call and those after it, at the latest prices."""
    paid: float = 0
    running: float = 0
    """The cost so far of the current call, which its final usage replaces."""


class Budget:
    """Keeps a run under its cap, counting agent, judge, invalid and unfinished calls alike."""

    def __init__(self, cap: float) -> None:
        self.cap = cap
        self.spent = Usage()
        self.closed = 0.0
        self._reservations: set[Reservation] = set()
        self._requests_in_flight = 0
        self._lock = threading.Condition()

    @property
    def running_jobs(self) -> int:
        return len(self._reservations)

    def affords(self, wanted: Reserve) -> bool:
        """Tell whether a job can start now. Alone it needs no margin, as waiting gains nothing."""
        if wanted == Reserve():
            return True
        with self._lock:
            left = self._left() - sum(
                max(0, t.expected().safe - t.running) for t in self._reservations
            )
            return _covers(left, wanted.safe if self._reservations else wanted.least)

    def affords_again(self, reservation: Reservation) -> bool:
        """Tell whether a job can retry a call without taking what the other jobs need."""
        wanted = reservation.expected()
        with self._lock:
            others = sum(
                max(0, t.expected().least - t.running) for t in self._reservations - {reservation}
            )
            return wanted == Reserve() or _covers(self._left() - others, wanted.least)

    @contextmanager
    def request(self, expected: float) -> Iterator[bool]:
        """Hold money for one model request, and yield whether there is enough."""

        def fits() -> bool:
            return (self._requests_in_flight + 1) * expected <= self._left() + ROUNDING

        with self._lock:
            self._lock.wait_for(
                lambda: fits() or not self._requests_in_flight, REQUEST_WAIT_SECONDS
            )
            held = expected <= self._left() + ROUNDING
            self._requests_in_flight += held
        try:
            yield held
        finally:
            with self._lock:
                self._requests_in_flight -= held
                self._lock.notify_all()

    @property
    def exceeded(self) -> bool:
        with self._lock:
            return self._left() < -ROUNDING

    def open(self, expected: Callable[[], Reserve]) -> Reservation:
        reservation = Reservation(expected)
        with self._lock:
            self._reservations.add(reservation)
        return reservation

    @contextmanager
    def interrupted(self, reservation: Reservation) -> Iterator[None]:
        """Keep the cost of the current call counted, while the job makes others in between."""
        with self._lock:
            so_far, reservation.running = reservation.running, 0
            reservation.paid += so_far
        try:
            yield
        finally:
            with self._lock:
                reservation.paid -= so_far
                reservation.running = so_far

    def pay(self, reservation: Reservation, usage: Usage) -> None:
        with self._lock:
            reservation.paid += reservation.running if usage.cost_usd is None else usage.cost_usd
            reservation.running = 0
            self.spent += usage

    def close(self, reservation: Reservation) -> None:
        with self._lock:
            self._reservations.remove(reservation)
            self.closed += reservation.paid

    def _left(self) -> float:
        return (
            self.cap
            - self.closed
            - sum(reservation.paid + reservation.running for reservation in self._reservations)
        )


def _covers(left: float, cost: float) -> bool:
    return left > ROUNDING and cost <= left + ROUNDING
