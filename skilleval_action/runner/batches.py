"""Puts batches of sessions, grades or plain requests on the pool, and collects their results."""

import queue
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.runner import session
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.types import Call, Job, JobResult, Progress, Result


def require_keys(agents: Iterable[AgentConfig | None]) -> None:
    """Raise InputError if one of these agents or judges lacks its key or its program."""
    for agent in {agent.info.key: agent for agent in agents if agent}.values():
        session.require_key(agent)


_JobKey = tuple[str, str, str]


def _key(job: Job) -> _JobKey:
    return job.group, job.repeat, job.case.id


@dataclass
class _Batch:
    futures: Sequence[Future[Any]]
    unfinished: int
    on_done: Callable[[list[Any]], object] | None
    on_result: Callable[[Any], object] | None = None


class Batches:
    """Batches that run side by side on an open pool. Add some, then `wait`.

    Callbacks run in the thread that waits, and may add more batches. `on_result` gets each result
    as it comes; `on_done` gets all of a batch's results, in the order of its jobs or calls.
    """

    def __init__(self, pool: Pool, progress: Progress | None = None) -> None:
        self._pool, self._progress = pool, progress
        self._finished: queue.SimpleQueue[tuple[_Batch, Future[Any]]] = queue.SimpleQueue()
        self._done = self._total = 0
        self._early: dict[_JobKey, tuple[Future[JobResult], Callable[[JobResult], object]]] = {}

    def add_sessions(
        self,
        jobs: Sequence[Job],
        on_done: Callable[[list[JobResult]], object] | None = None,
        *,
        on_result: Callable[[JobResult], object] | None = None,
        priority: int = 0,
        order: Iterable[int] | None = None,
    ) -> None:
        """Start graded sessions, lowest `priority` first. `order` lists indexes into `jobs`."""
        indexes = range(len(jobs)) if order is None else order
        started = {index: self._submit(jobs[index], priority) for index in indexes}
        self._add(_Batch([started[i] for i in range(len(jobs))], len(jobs), on_done, on_result))

    def start_early(
        self, job: Job, priority: int, if_unused: Callable[[JobResult], object]
    ) -> None:
        """Start a session that a later batch is expected to have. That batch takes it over."""
        if _key(job) not in self._early:
            self._early[_key(job)] = self._pool.submit(job, priority), if_unused

    def started_early(self, jobs: Iterable[Job]) -> bool:
        """Whether any of these is waiting to be taken over."""
        return any(_key(job) in self._early for job in jobs)

    def add_calls(
        self,
        calls: Sequence[Call[Result]],
        on_done: Callable[[list[Result]], object] | None = None,
    ) -> None:
        """Start grades or plain requests."""
        self._add(_Batch(self._pool.submit_calls(calls), len(calls), on_done))

    def wait(self) -> None:
        """Return when every batch has finished. An exception in a job or call is raised here."""
        while self._done < self._total:
            batch, future = self._finished.get()
            result = future.result()
            self._done += 1
            batch.unfinished -= 1
            if batch.on_result:
                batch.on_result(result)
            if self._progress:
                self._progress(self._done, self._total)
            if batch.on_done and not batch.unfinished:
                batch.on_done([future.result() for future in batch.futures])
        while self._early:
            _, (unused, if_unused) = self._early.popitem()
            if_unused(unused.result())

    def _submit(self, job: Job, priority: int) -> Future[JobResult]:
        early = self._early.pop(_key(job), None)
        return early[0] if early else self._pool.submit(job, priority)

    def _add(self, batch: _Batch) -> None:
        self._total += batch.unfinished
        for future in batch.futures:
            future.add_done_callback(lambda done: self._finished.put((batch, done)))
        if batch.on_done and not batch.futures:
            batch.on_done([])
