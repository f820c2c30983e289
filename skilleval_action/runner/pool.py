"""Runs jobs in parallel, most urgent first, within the budget and the provider's rate limit."""

import contextlib
import functools
import heapq
import itertools
import logging
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Self

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.agents.proxy.token_prices import session_guess
from skilleval_action.core import retry
from skilleval_action.core.content import Files
from skilleval_action.core.outcome import Outcome, Reason, Usage
from skilleval_action.core.work import Work
from skilleval_action.grading.types import Grade
from skilleval_action.runner.budget import Budget, Prices, Reservation, Reserve
from skilleval_action.runner.cache import SessionCache
from skilleval_action.runner.rate_limit import RateLimiter
from skilleval_action.runner.store import Store
from skilleval_action.runner.types import Call, Job, JobResult, Result
from skilleval_action.runner.worker import RunState, Worker

log = logging.getLogger(__name__)

OUTAGE_AFTER_FAILED_JOBS = 5
ROOM_FOR_SESSIONS = 80_000_000
"""Bytes of answers and files that may wait in memory to be graded."""


@dataclass(order=True)
class _QueuedJob:
    priority: int
    order: int
    job: Job = field(compare=False)
    future: Future[JobResult] = field(compare=False)


class Pool:
    """Runs while it is open as a context manager. SIGINT, SIGTERM and SIGHUP then cancel it."""

    def __init__(self, store: Store, *, max_cost: float, jobs: int | None = None) -> None:
        self.cache = SessionCache(store)
        self.prices = Prices(store, max_cost)
        self._state = RunState(self.cache, self.prices, Budget(max_cost), RateLimiter(jobs))
        self._queue: list[_QueuedJob] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        self._at_agent: Counter[str] = Counter()
        self._unfinished: set[tuple[str, str]] = set()
        self._failed_in_a_row = 0
        self._closing = False
        self.most_jobs = self._state.limiter.most
        # As many again, so that grading never holds up the next session.
        self._most_threads = 2 * self.most_jobs
        self._threads = ThreadPoolExecutor(self._most_threads)
        self._dispatcher = threading.Thread(target=self._dispatch, daemon=True)
        self._on_exit = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                    before = signal.signal(number, lambda *_: self.cancel())
                    self._on_exit.callback(signal.signal, number, before)
        self._dispatcher.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self._changed:
            if self._queue or self._at_agent.total() or error:
                self.cancel()
            self._closing = True
            self._changed.notify_all()
        with self._on_exit:
            self._dispatcher.join()
            self._threads.shutdown()
            with contextlib.suppress(OSError):  # a full disk has already stopped the run
                self.prices.save()
            self.cache.store.prune()

    @property
    def spent(self) -> Usage:
        return self._state.budget.spent

    @property
    def known_cost_usd(self) -> float:
        """The cost of finished jobs, without the calls whose cost is unknown."""
        return self._state.budget.closed

    @property
    def unspent_usd(self) -> float:
        """The cap, less the known cost of finished jobs."""
        return self._state.budget.cap - self.known_cost_usd

    @property
    def halted(self) -> Outcome | None:
        """What stopped the whole run, if anything did: its `reason` and `detail`."""
        return self._state.halted

    def cancel(self) -> None:
        """End running sessions and give up the rest. Safe to call from a signal handler."""
        self._state.halt(Reason.CANCELLED)

    def submit(self, job: Job, priority: int = 0) -> Future[JobResult]:
        future: Future[JobResult] = Future()
        if run := self.cache.recall(job):
            log.debug("Case %s: reusing stored session %s", job.case.id, job.repeat)
            future.set_result(run)
            return future
        with self._changed:
            heapq.heappush(self._queue, _QueuedJob(priority, next(self._order), job, future))
            self._changed.notify_all()
        return future

    def submit_calls(self, calls: Sequence[Call[Result]]) -> list[Future[Result]]:
        threads = ThreadPoolExecutor(self.parallelism(call.model for call in calls))
        self._on_exit.callback(threads.shutdown, cancel_futures=True)
        return [threads.submit(call.run) for call in calls]

    def parallelism(self, agents: Iterable[AgentConfig | None]) -> int:
        """Return how many jobs or calls can run at once on these agents or judges."""
        limits = (agent.info.max_jobs for agent in agents if agent)
        return min(filter(None, (self.most_jobs, *limits)))

    def ask(
        self,
        agent: AgentConfig,
        system: str,
        prompt: str,
        images: Files | None = None,
        *,
        optional: bool = False,
    ) -> Outcome:
        """Get one reply with no tools and no skills, paid from the budget.

        A refused key or an unknown model stops the whole run, unless the reply is `optional`.
        """
        reserve = functools.partial(self.prices.reserve, agent)
        with self._worker(agent, reserve, optional=optional) as worker:
            if worker is None:
                return Outcome(reason=Reason.BUDGET)
            return worker.ask(agent, system, prompt, images)

    def grade(self, job: Job, work: Work) -> Grade:
        """Grade a session afresh, paid from the budget. No stored grade is read or written."""
        reserve = functools.partial(self.prices.reserve_for_grading, job)
        with self._worker(job.needed_judge, reserve) as worker:
            unpaid = Grade(score=None, reason=Reason.BUDGET)
            return worker.fresh_grade(job, work) if worker else unpaid

    @contextlib.contextmanager
    def _worker(
        self, judge: AgentConfig | None, reserve: Callable[[], Reserve], *, optional: bool = False
    ) -> Iterator[Worker | None]:
        """Wait for room, then yield a worker for this thread, or None if the budget is spent."""
        budget = self._state.budget

        def fits() -> bool:
            width = self._max_parallel(judge, judging=True) if judge else self.most_jobs
            return self._has_memory() and budget.running_jobs < width and budget.affords(reserve())

        with self._changed:
            self._changed.wait_for(lambda: fits() or not budget.running_jobs)
            reservation = budget.open(reserve) if budget.affords(reserve()) else None
        try:
            yield Worker(self._state, reservation, optional=optional) if reservation else None
        finally:
            if reservation:
                budget.close(reservation)
            with self._changed:
                self._changed.notify_all()

    def _dispatch(self) -> None:
        with self._changed:
            while self._queue or not self._closing:
                if not (self._queue and self._start_or_refuse(self._queue[0])):
                    # A pause ends, and a signal handler halts, without notifying.
                    self._changed.wait(0.1 if self._queue else None)

    def _start_or_refuse(self, waiting: _QueuedJob) -> bool:
        """Start the job or give it up. Return False if it has to wait."""
        job, state = waiting.job, self._state
        refusal = state.halted.reason if state.halted else None
        if not refusal:
            if not self._has_room(job):
                return False
            answered = bool(self.cache.session(job))
            reserve = functools.partial(self._reserve, job, answered=answered)
            if not state.budget.affords(reserve()):
                if state.budget.running_jobs:  # they may cost less than was set aside
                    return False
                refusal = Reason.BUDGET
        heapq.heappop(self._queue)
        if refusal:
            log.debug("A session was not started: %s", refusal)
            waiting.future.set_result(JobResult(job, stopped=refusal))
            return True
        self._at_agent[job.agent.info.key] += 1
        self._unfinished.add(_identity(job))
        self._threads.submit(self._work, waiting, state.budget.open(reserve))
        return True

    def _has_room(self, job: Job) -> bool:
        limiter = self._state.limiter
        return (
            not limiter.pause_left
            and self._at_agent.total() < limiter.allowed
            and self._at_agent[job.agent.info.key] < self._max_parallel(job.agent)
            and len(self._unfinished) < self._most_threads
            and self._has_memory()
            and _identity(job) not in self._unfinished
        )

    def _has_memory(self) -> bool:
        jobs = self._state.budget.running_jobs
        return not jobs or (jobs + 1) * self._state.largest_session <= ROOM_FOR_SESSIONS

    def _max_parallel(self, agent: AgentConfig, *, judging: bool = False) -> int:
        """Return how many calls may run at once: with no list price, few until costs are known."""
        most = agent.info.max_jobs or self.most_jobs
        price = self.prices.of(agent, judging=judging)
        few, shows_cost = 1 + 2 * price.samples, price.cost_usd is not None or not price.samples
        return few if few < most and shows_cost and session_guess(agent.info) is None else most

    def _reserve(self, job: Job, *, answered: bool) -> Reserve:
        grading = self.prices.reserve_for_grading(job)
        if answered:
            return grading
        return grading + self.prices.reserve(job.agent, job) + self.prices.reserve_for_user(job)

    def _work(self, waiting: _QueuedJob, reservation: Reservation) -> None:
        job, worker = waiting.job, Worker(self._state, reservation)
        try:
            try:
                run = worker.answer(job)
                reservation.expected = functools.partial(self._reserve, job, answered=True)
            finally:
                with self._changed:
                    self._at_agent[job.agent.info.key] -= 1
                    self._changed.notify_all()
            run = worker.grade(run)
            self._watch_for_outage(run)
        except Exception as error:
            waiting.future.set_exception(error)
        else:
            waiting.future.set_result(run)
        finally:
            self._state.budget.close(reservation)
            with self._changed:
                self._unfinished.remove(_identity(job))
                self._changed.notify_all()

    def _watch_for_outage(self, run: JobResult) -> None:
        if run.reused == len(run.attempts) and run.score is not None:
            return
        failure = run.grade or (run.attempts[-1].outcome if run.attempts else None)
        if not failure or failure.reason not in retry.OUTAGES:
            self._failed_in_a_row = 0
            return
        self._failed_in_a_row += 1
        if self._failed_in_a_row >= OUTAGE_AFTER_FAILED_JOBS:
            self._state.halt(failure.reason, failure.detail)


def _identity(job: Job) -> tuple[str, str]:
    """Return the key of the job's session. Jobs that share one must take turns."""
    return job.group, job.repeat
