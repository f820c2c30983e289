"""What sessions usually cost, and what this run has spent and promised."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.agents.proxy.token_prices import session_guess
from skilleval_action.core.content import Frozen
from skilleval_action.core.outcome import Usage
from skilleval_action.runner.store import Entry, Store
from skilleval_action.runner.types import Job

TYPICAL_SESSION_SECONDS = 70
JUDGE_SHARE_OF_A_SESSION = 0.15
SAMPLES_REMEMBERED = 128
ROUNDING = 1e-9
REQUEST_WAIT_SECONDS = 120
"""For room that other requests hold. One that hangs must not hold up the rest for good."""
MARGIN_FOR_GUESS = 20
MARGIN_FOR_OTHER_SKILL = 10
"""A call may cost this many times its price, until calls like it have shown what they cost."""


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
    """What they cost if they are as dear as any like them so far."""
    safe: float = 0
    """With a margin for how little is known of the price."""
    known: bool = True
    """False when a call has no price. It then starts while any money is left."""

    def __add__(self, other: Self) -> "Reserve":
        return Reserve(self.least + other.least, self.safe + other.safe, self.known and other.known)


class Prices:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, AveragePrice] = {}
        self._changed: set[str] = set()
        self._costs: dict[tuple[str, ...], list[float]] = defaultdict(list)
        """Of this run's calls, by `kind_of_call`."""
        self._highest_cost: dict[tuple[str, str], float] = defaultdict(float)
        """Of this run's sessions in any arm, by agent and task. The task "" stands for all."""

    def of(self, agent: AgentConfig, *, judging: bool = False) -> AveragePrice:
        key = _key(agent, judging)
        if key not in self._known:
            share = JUDGE_SHARE_OF_A_SESSION if judging else 1
            guess = session_guess(agent.info)
            self._known[key] = self._store.get(PRICE, key) or AveragePrice(
                cost_usd=guess and guess * share, seconds=TYPICAL_SESSION_SECONDS * share
            )
        return self._known[key]

    def of_grading(self, job: Job) -> AveragePrice:
        if job.judge and job.case.rubric.needs_judge:
            return self.of(job.judge, judging=True)
        return AveragePrice(cost_usd=0, seconds=0)

    def reserve(self, agent: AgentConfig, job: Job | None = None) -> Reserve:
        """For the job's session, or with no job for one call to a judge."""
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
        return Reserve(least, least * (1 + (margin - 1) / (1 + len(costs)) ** 2))

    def reserve_for_grading(self, job: Job) -> Reserve:
        return self.reserve(job.judge) if job.judge and job.case.rubric.needs_judge else Reserve()

    def note_cost(self, agent: AgentConfig, job: Job | None, cost_usd: float | None) -> None:
        """Of a call that ran to its end, valid or not, or until the money ran out."""
        if not cost_usd:
            return
        self._costs[kind_of_call(agent, job)].append(cost_usd)
        for task in ("", job.case.task.key) if job else ():
            key = (agent.info.key, task)
            self._highest_cost[key] = max(self._highest_cost[key], cost_usd)

    def observe(
        self, agent: AgentConfig, usage: Usage, seconds: float, *, judging: bool = False
    ) -> None:
        old = self.of(agent, judging=judging)
        samples = min(old.samples + 1, SAMPLES_REMEMBERED)
        cost = usage.cost_usd
        if cost is None and old.samples:
            cost = old.cost_usd
        elif cost is not None and old.cost_usd is not None:
            cost = old.cost_usd + (cost - old.cost_usd) / samples
        seconds = old.seconds + (seconds - old.seconds) / samples
        self._known[_key(agent, judging)] = AveragePrice(
            cost_usd=cost, seconds=seconds, samples=samples
        )
        self._changed.add(_key(agent, judging))

    def save(self) -> None:
        for key in self._changed:
            self._store.put(PRICE, key, self._known[key])


def _key(agent: AgentConfig, judging: bool) -> str:
    return f"{'judge' if judging else 'agent'} {agent.info.key}"


def kind_of_call(agent: AgentConfig, job: Job | None) -> tuple[str, ...]:
    """Skills differ widely in cost, and a trigger case is far cheaper than a task."""
    if job is None:
        return (agent.info.key,)
    return agent.info.key, job.skill.key if job.skill else "", job.case.task.mode


@dataclass(eq=False)
class Reservation:
    """One job's account while it runs."""

    expected: Callable[[], Reserve]
    """For the call under way and those after it, at what is known of prices by now."""
    paid: float = 0
    running: float = 0
    """Requests of the call under way, which its final usage replaces."""


class Budget:
    """The cap counts agent, judge, invalid and unfinished sessions alike."""

    def __init__(self, cap: float) -> None:
        self.cap = cap
        self.spent = Usage()
        self.closed = 0.0
        self._reservations: set[Reservation] = set()
        self._requests_in_flight = 0
        self._lock = threading.Condition()

    @property
    def jobs(self) -> int:
        """How many are under way."""
        return len(self._reservations)

    def affords(self, wanted: Reserve) -> bool:
        """Whether a job can start now. Alone it needs no margin: waiting would teach nothing."""
        if wanted == Reserve():
            return True
        with self._lock:
            left = self._left() - sum(
                max(0, t.expected().safe - t.running) for t in self._reservations
            )
            return _covers(left, wanted.safe if self._reservations else wanted.least)

    def affords_again(self, reservation: Reservation) -> bool:
        """Whether a job's call can be tried once more, with no harm to the other jobs."""
        wanted = reservation.expected()
        with self._lock:
            others = sum(
                max(0, t.expected().least - t.running) for t in self._reservations - {reservation}
            )
            return wanted == Reserve() or _covers(self._left() - others, wanted.least)

    @contextmanager
    def request(self, expected: float) -> Iterator[bool]:
        """Holds room for one model request, and tells whether there is any."""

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
