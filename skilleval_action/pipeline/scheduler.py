"""Plays all contests at once on one pool. None waits for another's batch."""

import queue
from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from skilleval_action.gate.types import Purpose
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.types import Progress
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.types import JobResult


class Scheduler:
    def __init__(self, pool: Pool, progress: Progress | None, *, money_is_short: bool) -> None:
        self._pool, self._progress, self._money_is_short = pool, progress, money_is_short
        self._finished: queue.SimpleQueue[ComparisonRun] = queue.SimpleQueue()
        self._futures: dict[ComparisonRun, list[Future[JobResult]]] = {}
        self._outstanding: dict[ComparisonRun, int] = {}
        self._held_back: list[ComparisonRun] = []
        self._restarted: set[ComparisonRun] = set()
        self._done = self._asked = 0

    def play(self, contests: Iterable[ComparisonRun]) -> None:
        for contest in contests:
            self._send(contest)
        while self._outstanding or self._held_back:
            if not self._outstanding:
                self._money_is_short = False
                while self._held_back:
                    self._send(self._held_back.pop(0))
                continue
            contest = self._finished.get()
            self._done += 1
            if self._progress:
                self._progress(self._done, self._asked)
            self._outstanding[contest] -= 1
            if not self._outstanding[contest]:
                del self._outstanding[contest]
                contest.advance([future.result() for future in self._futures.pop(contest)])
                self._restart_if_model_moved(contest)
                self._send(contest)

    def _send(self, contest: ComparisonRun) -> None:
        contest.replay()
        if (step := contest.step) is None:
            return
        if step.purpose == Purpose.LIFT and self._money_is_short:
            # It gets only what every confirmation leaves.
            self._held_back.append(contest)
            return
        futures = {}
        for index in _longest_first(contest):
            futures[index] = self._pool.submit(step.jobs[index], step.purpose)
            futures[index].add_done_callback(lambda _: self._finished.put(contest))
        self._futures[contest] = [futures[index] for index in sorted(futures)]
        self._outstanding[contest] = len(futures)
        self._asked += len(futures)

    def _restart_if_model_moved(self, contest: ComparisonRun) -> None:
        """A fresh session can show that the stored ones came from another model."""
        memory = self._pool.memory
        runs = (seen.run for seen in contest.observations if seen.run.grade)
        moved = any(
            memory.superseded(contest.agent, run.attempts[-1].outcome.model)
            or (
                contest.judge
                and run.grade
                and memory.superseded(contest.judge, run.grade.judge_model)
            )
            for run in runs
        )
        if moved and contest not in self._restarted:
            self._restarted.add(contest)
            contest.start()


def _longest_first(contest: ComparisonRun) -> Sequence[int]:
    """The order to start a step's jobs in. A case's arms stay side by side."""
    assert contest.step
    seconds = {
        seen.case: seen.run.attempts[-1].outcome.seconds
        for seen in contest.observations
        if seen.run.attempts and seen.arm != "none"
    }
    asks = contest.step.asks
    return sorted(range(len(asks)), key=lambda index: -seconds.get(asks[index].case, 0))
