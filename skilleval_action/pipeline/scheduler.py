"""Runs all comparisons side by side on one pool. None waits for another's batch."""

import functools
import logging
import math
from collections.abc import Callable, Collection, Iterator, Sequence

from skilleval_action.core.outcome import Outcome
from skilleval_action.gate.types import Purpose
from skilleval_action.pipeline import probe_estimate
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.probe_run import ProbeRun
from skilleval_action.probes import request
from skilleval_action.runner.batches import Batches
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.types import Call, JobResult, Progress

log = logging.getLogger(__name__)

AFTER_SUITES = max(Purpose) + 1


class Scheduler:
    """The suites' verdicts come first.

    On a tight budget, a comparison's sessions go before those of any that began after it, and the
    lift and the probes wait for every verdict. Otherwise their first sessions take idle workers.
    """

    def __init__(
        self, pool: Pool, progress: Progress | None, *, budget_is_tight: bool, writes_first: bool
    ) -> None:
        """With `writes_first`, there is money to ask for probes before the suites have run."""
        self._pool, self._batches = pool, Batches(pool, progress)
        self._defers_lift, self._writes_first = budget_is_tight, writes_first
        self._deferred: list[ComparisonRun] = []
        self._ranks: dict[ComparisonRun, int] = {}
        self._restarted: set[ComparisonRun] = set()

    def run(
        self, groups: Iterator[Sequence[ComparisonRun]], probe_runs: Sequence[ProbeRun]
    ) -> None:
        """Run each group of comparisons to its verdicts before asking for the next group."""
        runs = next(groups, ())
        early = [probes for probes in probe_runs if self._writes_early(probes)]
        waiting = {probes.suite for probes in early if probes.suite and probes.suite.takes_named}
        waiting.intersection_update(runs)
        for probes in early:
            self._write(probes, functools.partial(self._after_writing, probes, waiting))
        for run in runs:
            if run not in waiting:
                self._begin(run)
        self._batches.wait()
        for runs in groups:
            for run in runs:
                self._begin(run)
            self._batches.wait()
        self._defers_lift = False
        for run in self._deferred:
            self._submit(run)
        for probes in probe_runs:
            self._begin_probes(probes)
        self._batches.wait()

    def _writes_early(self, probes: ProbeRun) -> bool:
        """Whether the writer picks cases for the suite, or cannot crowd the suite out."""
        suite = probes.suite
        is_safe = probes.room == math.inf and probe_estimate.is_priced(probes, self._pool)
        is_wanted = is_safe or bool(suite and suite.takes_named)
        return probes.needs_writer and self._writes_first and is_wanted

    def _begin_probes(self, probes: ProbeRun) -> None:
        if not self._writes_first:  # Money is short, so each gets what the others have left.
            self._batches.wait()
        probes.check_room()
        if not probes.needs_writer:
            self._submit_probes(probes)
        elif probe_estimate.is_worth_writing(probes, self._pool):
            self._write(probes, functools.partial(self._submit_probes, probes))

    def _write(self, probes: ProbeRun, then: Callable[[], None]) -> None:
        def done(replies: Sequence[Outcome]) -> None:
            probes.take_reply(replies[0])
            then()

        assert probes.writer
        ask = functools.partial(
            self._pool.ask, probes.writer, request.SYSTEM, probes.request, optional=True
        )
        self._batches.add_calls([Call(probes.writer, ask)], done)

    def _after_writing(self, probes: ProbeRun, waiting: Collection[ComparisonRun]) -> None:
        if probes.suite and probes.suite in waiting:
            self._begin(probes.suite)
        # A case's sessions are the suite's to start, in its own pairs.
        runs_a_case = any(rule.probe.written.case for rule in probes.rules)
        if probes.batch and probes.room == math.inf and not (self._defers_lift or runs_a_case):
            self._batches.add_sessions(probes.batch, probes.advance, priority=AFTER_SUITES)

    def _begin(self, run: ComparisonRun) -> None:
        self._ranks[run] = len(self._ranks)
        if not run.comparison.private:
            run.save_start_state()
        self._submit(run)

    def _submit_probes(self, probes: ProbeRun, results: Sequence[JobResult] = ()) -> None:
        if results:
            probes.advance(results)
        probes.replay()
        if probes.batch:
            on_done = functools.partial(self._submit_probes, probes)
            self._batches.add_sessions(probes.batch, on_done, priority=AFTER_SUITES)

    def _submit(self, run: ComparisonRun) -> None:
        # A session of this run that has just been stored must not count as reused.
        if not (run.batch and self._batches.started_early(run.batch.jobs)):
            run.replay()
        if (batch := run.batch) is None:
            return
        if batch.purpose == Purpose.LIFT and self._defers_lift:
            self._deferred.append(run)
            return
        on_done = functools.partial(self._advance, run)
        priority = self._ranks[run] if self._defers_lift else batch.purpose
        self._batches.add_sessions(batch.jobs, on_done, priority=priority, order=_start_order(run))
        for ask in () if self._defers_lift else batch.later:
            unused = functools.partial(run.discard, ask)
            self._batches.start_early(run.nth_job(ask, 1), Purpose.LIFT, unused)

    def _advance(self, run: ComparisonRun, results: Sequence[JobResult]) -> None:
        run.advance(results)
        if run not in self._restarted and run.model_changed:
            log.debug("%s: starting again, since the model has changed", run.comparison.label)
            self._restarted.add(run)
            run.start()
        self._submit(run)


def _start_order(run: ComparisonRun) -> list[int]:
    """Order a batch: cases that were broken, then the longest. A case's arms stay side by side."""
    assert run.batch
    seconds = {
        seen.case: seen.result.attempts[-1].outcome.seconds
        for seen in run.observations
        if seen.result.attempts and seen.arm != "none"
    }
    cases, broken = [ask.case for ask in run.batch.requests], run.gate_input.earlier_drops.cases
    return sorted(
        range(len(cases)), key=lambda at: (cases[at] not in broken, -seconds.get(cases[at], 0))
    )
