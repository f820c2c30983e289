"""Plays all comparison_runs at once on one pool. None waits for another's batch."""

import queue
from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from skilleval_action.gate.types import Purpose
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.types import Progress
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.types import JobResult


class Scheduler:
    def __init__(self, pool: Pool, progress: Progress | None, *, budget_is_tight: bool) -> None:
        self._pool, self._progress, self._budget_is_tight = pool, progress, budget_is_tight
        self._finished: queue.SimpleQueue[ComparisonRun] = queue.SimpleQueue()
        self._futures: dict[ComparisonRun, list[Future[JobResult]]] = {}
        self._outstanding: dict[ComparisonRun, int] = {}
        self._held_back: list[ComparisonRun] = []
        self._restarted: set[ComparisonRun] = set()
        self._done = self._requested = 0

    def run(self, comparison_runs: Iterable[ComparisonRun]) -> None:
        for comparison_run in comparison_runs:
            self._send(comparison_run)
        while self._outstanding or self._held_back:
            if not self._outstanding:
                self._budget_is_tight = False
                while self._held_back:
                    self._send(self._held_back.pop(0))
                continue
            comparison_run = self._finished.get()
            self._done += 1
            if self._progress:
                self._progress(self._done, self._requested)
            self._outstanding[comparison_run] -= 1
            if not self._outstanding[comparison_run]:
                del self._outstanding[comparison_run]
                comparison_run.advance(
                    [future.result() for future in self._futures.pop(comparison_run)]
                )
                self._restart_if_model_moved(comparison_run)
                self._send(comparison_run)

    def _send(self, comparison_run: ComparisonRun) -> None:
        comparison_run.replay()
        if (batch := comparison_run.batch) is None:
            return
        if batch.purpose == Purpose.LIFT and self._budget_is_tight:
            # It gets only what every confirmation leaves.
            self._held_back.append(comparison_run)
            return
        futures = {}
        for index in _longest_first(comparison_run):
            futures[index] = self._pool.submit(batch.jobs[index], batch.purpose)
            futures[index].add_done_callback(lambda _: self._finished.put(comparison_run))
        self._futures[comparison_run] = [futures[index] for index in sorted(futures)]
        self._outstanding[comparison_run] = len(futures)
        self._requested += len(futures)

    def _restart_if_model_moved(self, comparison_run: ComparisonRun) -> None:
        """A fresh session can show that the stored ones came from another model."""
        memory = self._pool.memory
        runs = (observed.run for observed in comparison_run.observations if observed.run.grade)
        moved = any(
            memory.superseded(comparison_run.agent, run.attempts[-1].outcome.model)
            or (
                comparison_run.judge
                and run.grade
                and memory.superseded(comparison_run.judge, run.grade.judge_model)
            )
            for run in runs
        )
        if moved and comparison_run not in self._restarted:
            self._restarted.add(comparison_run)
            comparison_run.start()


def _longest_first(comparison_run: ComparisonRun) -> Sequence[int]:
    """The order to start a batch's jobs in. A case's arms stay side by side."""
    assert comparison_run.batch
    seconds = {
        observed.case: observed.run.attempts[-1].outcome.seconds
        for observed in comparison_run.observations
        if observed.run.attempts and observed.arm != "none"
    }
    asks = comparison_run.batch.asks
    return sorted(range(len(asks)), key=lambda index: -seconds.get(asks[index].case, 0))
