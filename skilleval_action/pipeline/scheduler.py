"""Runs all comparisons side by side on one pool. None waits for another's batch."""

import functools
import logging
from collections.abc import Iterable, Sequence

from skilleval_action.gate.types import Purpose
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.runner.batches import Batches
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.types import JobResult, Progress

log = logging.getLogger(__name__)


class Scheduler:
    """On a tight budget, sessions that only measure lift wait until all others are done."""

    def __init__(self, pool: Pool, progress: Progress | None, *, budget_is_tight: bool) -> None:
        self._batches, self._defers_lift = Batches(pool, progress), budget_is_tight
        self._deferred: list[ComparisonRun] = []
        self._restarted: set[ComparisonRun] = set()

    def run(self, runs: Iterable[ComparisonRun]) -> None:
        for run in runs:
            self._submit(run)
        self._batches.wait()
        self._defers_lift = False
        for run in self._deferred:
            self._submit(run)
        self._batches.wait()

    def _submit(self, run: ComparisonRun) -> None:
        run.replay()
        if (batch := run.batch) is None:
            return
        if batch.purpose == Purpose.LIFT and self._defers_lift:
            self._deferred.append(run)
            return
        on_done = functools.partial(self._advance, run)
        order = _longest_first(run)
        self._batches.add_sessions(batch.jobs, on_done, priority=batch.purpose, order=order)

    def _advance(self, run: ComparisonRun, results: Sequence[JobResult]) -> None:
        run.advance(results)
        if run not in self._restarted and run.model_changed:
            log.debug("%s: starting again, since the model has changed", run.comparison.label)
            self._restarted.add(run)
            run.start()
        self._submit(run)


def _longest_first(run: ComparisonRun) -> list[int]:
    """The order to start a batch's jobs in. A case's arms stay side by side."""
    assert run.batch
    seconds = {
        seen.case: seen.result.attempts[-1].outcome.seconds
        for seen in run.observations
        if seen.result.attempts and seen.arm != "none"
    }
    requests = run.batch.requests
    return sorted(range(len(requests)), key=lambda index: -seconds.get(requests[index].case, 0))
