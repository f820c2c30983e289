"""Runs jobs in parallel, most urgent first, within the budget and the provider's rate limit."""

import contextlib
import heapq
import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Self

from skilleval_action.agents.model import Outcome, Reason, Usage
from skilleval_action.agents.prices import session_guess
from skilleval_action.grading.model import Grade, Work
from skilleval_action.runner import retries
from skilleval_action.runner.budget import Budget, Prices, Tab
from skilleval_action.runner.memory import Memory
from skilleval_action.runner.model import Harness, Job, Run
from skilleval_action.runner.pace import Pace
from skilleval_action.runner.store import Store
from skilleval_action.runner.worker import Shared, Worker

OUTAGE_AFTER_FAILED_JOBS = 5


@dataclass(order=True)
class _Waiting:
    priority: int
    order: int
    job: Job = field(compare=False)
    future: Future[Run] = field(compare=False)


class Pool:
    def __init__(self, store: Store, *, max_cost: float, jobs: int | None = None) -> None:
        self.memory = Memory(store)
        self.prices = Prices(store)
        self._shared = Shared(self.memory, self.prices, Budget(max_cost), Pace(jobs))
        self._queue: list[_Waiting] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        self._at_agent: Counter[str] = Counter()
        self._unfinished: set[tuple[str, str]] = set()
        self._failed_in_a_row = 0
        self._closing = False
        self.most_jobs = self._shared.pace.most
        # As many again, so that grading never holds up the next session.
        self._most_threads = 2 * self.most_jobs
        self._threads = ThreadPoolExecutor(self._most_threads)
        self._dispatcher = threading.Thread(target=self._dispatch, daemon=True)

    def __enter__(self) -> Self:
        self._dispatcher.start()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self._changed:
            if self._queue or self._at_agent.total() or error:
                self.cancel()
            self._closing = True
            self._changed.notify()
        self._dispatcher.join()
        self._threads.shutdown()
        with contextlib.suppress(OSError):  # a full disk has already stopped the run, by name
            self.prices.save()
        self.memory.store.prune()

    @property
    def spent(self) -> Usage:
        return self._shared.budget.spent

    @property
    def known_cost_usd(self) -> float:
        """Of finished jobs, without the calls whose cost is unknown."""
        return self._shared.budget.closed

    @property
    def halted(self) -> Outcome | None:
        """What stopped the whole run, if anything did: its `reason` and `detail`."""
        return self._shared.halted

    def cancel(self) -> None:
        """End running sessions and give up the rest. Safe to call from a signal handler."""
        self._shared.halt(Reason.CANCELLED)

    def submit(self, job: Job, priority: int = 0) -> Future[Run]:
        future: Future[Run] = Future()
        if run := self.memory.recall(job):
            future.set_result(run)
            return future
        with self._changed:
            heapq.heappush(self._queue, _Waiting(priority, next(self._order), job, future))
            self._changed.notify()
        return future

    def ask(self, harness: Harness, system: str, prompt: str) -> Outcome:
        """One reply with no tools and no skills, paid from the budget."""
        with self._worker(self.prices.of(harness, judging=True).cost_usd) as worker:
            return worker.ask(harness, system, prompt) if worker else Outcome(reason=Reason.BUDGET)

    def grade(self, job: Job, work: Work) -> Grade:
        """A fresh grade, paid from the budget. Nothing is read from the store or put there."""
        with self._worker(self.prices.of_grading(job).cost_usd) as worker:
            unpaid = Grade(score=None, reason=Reason.BUDGET)
            return worker.fresh_grade(job, work) if worker else unpaid

    @contextlib.contextmanager
    def _worker(self, expected: float | None) -> Iterator[Worker | None]:
        """For the caller's own thread. None when the budget does not cover it."""
        budget = self._shared.budget
        with self._changed:
            tab = budget.open(expected) if budget.affords(expected) else None
        try:
            yield Worker(self._shared, tab) if tab else None
        finally:
            if tab:
                budget.close(tab)

    def _dispatch(self) -> None:
        with self._changed:
            while self._queue or not self._closing:
                if not (self._queue and self._start_or_refuse(self._queue[0])):
                    # A pause ends, and a signal handler halts, without notifying.
                    self._changed.wait(0.1 if self._queue else None)

    def _start_or_refuse(self, waiting: _Waiting) -> bool:
        """False when the job has to wait."""
        job, shared = waiting.job, self._shared
        refusal = shared.halted.reason if shared.halted else None
        if not refusal:
            if not self._has_room(job):
                return False
            expected = self._expected_cost(job)
            if not shared.budget.affords(expected):
                if self._unfinished:  # they may cost less than was set aside
                    return False
                refusal = Reason.BUDGET
        heapq.heappop(self._queue)
        if refusal:
            waiting.future.set_result(Run(job, stopped=refusal))
            return True
        self._at_agent[job.agent.info.key] += 1
        self._unfinished.add(_identity(job))
        self._threads.submit(self._work, waiting, shared.budget.open(expected))
        return True

    def _has_room(self, job: Job) -> bool:
        pace, info, price = self._shared.pace, job.agent.info, self.prices.of(job.agent)
        most = info.max_jobs or pace.most
        # With no list price, few sessions run until enough of them have shown what they cost.
        few, shows_cost = 1 + 2 * price.samples, price.cost_usd is not None or not price.samples
        if few < most and shows_cost and session_guess(info) is None:
            most = few
        return (
            not pace.pause_left
            and self._at_agent.total() < pace.allowed
            and self._at_agent[info.key] < most
            and len(self._unfinished) < self._most_threads
            and _identity(job) not in self._unfinished
        )

    def _expected_cost(self, job: Job) -> float | None:
        grading = self.prices.of_grading(job).cost_usd
        if self.memory.session(job):
            return grading
        session = self.prices.of(job.agent).cost_usd
        return grading or None if session is None else session + (grading or 0)

    def _work(self, waiting: _Waiting, tab: Tab) -> None:
        job, worker = waiting.job, Worker(self._shared, tab)
        try:
            try:
                run = worker.answer(job)
            finally:
                with self._changed:
                    self._at_agent[job.agent.info.key] -= 1
                    self._changed.notify()
            run = worker.grade(run)
            self._watch_for_outage(run)
        except Exception as error:
            waiting.future.set_exception(error)
        else:
            waiting.future.set_result(run)
        finally:
            self._shared.budget.close(tab)
            with self._changed:
                self._unfinished.remove(_identity(job))
                self._changed.notify()

    def _watch_for_outage(self, run: Run) -> None:
        if run.reused == len(run.attempts) and run.score is not None:
            return
        failure = run.grade or (run.attempts[-1].outcome if run.attempts else None)
        if not failure or failure.reason not in retries.OUTAGES:
            self._failed_in_a_row = 0
            return
        self._failed_in_a_row += 1
        if self._failed_in_a_row >= OUTAGE_AFTER_FAILED_JOBS:
            self._shared.halt(failure.reason, failure.detail)


def _identity(job: Job) -> tuple[str, str]:
    """Jobs that differ only in their checks share a session, so they take turns."""
    return job.group, job.repeat
