"""Collects the grades that the store lacks, estimates their cost, and makes them."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.outcome import Reason
from skilleval_action.core.work import CannotGrade
from skilleval_action.grading import pairwise_judge
from skilleval_action.grading.judge import Judge
from skilleval_action.grading.pairwise_judge import Preference
from skilleval_action.grading.types import Grade
from skilleval_action.pipeline import estimate, evaluate
from skilleval_action.regrade.pairwise import Pair
from skilleval_action.regrade.stored_sessions import StoredAnswer
from skilleval_action.regrade.types import GradingFailure
from skilleval_action.runner import session
from skilleval_action.runner.pool import Pool


@dataclass(frozen=True)
class _Grading:
    judge: AgentConfig | None
    run: Callable[[], None]


@dataclass(frozen=True)
class GradingEstimate:
    gradings: int
    judge_calls: int
    cost_usd: float | None
    seconds: float


class GradingQueue:
    """Add what is wanted, then `run`. A grade that failed is absent from the results."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.grades: dict[StoredAnswer, Grade] = {}
        self.second_grades: dict[StoredAnswer, Grade] = {}
        self.preferences: dict[Pair, Preference] = {}
        self._pending: list[_Grading] = []
        self._failed: list[CannotGrade] = []

    def add_grades(self, items: Iterable[StoredAnswer]) -> None:
        for item in dict.fromkeys(items):
            grade = self.pool.memory.grade(item.job, item.work)
            if grade and grade.score is not None:
                self.grades[item] = grade
            else:
                self._pending.append(_Grading(item.job.judge, functools.partial(self._first, item)))

    def add_second_grades(self, items: Iterable[StoredAnswer]) -> None:
        self._pending += [_Grading(i.job.judge, functools.partial(self._second, i)) for i in items]

    def add_preferences(self, pairs: Iterable[Pair]) -> None:
        for pair in pairs:
            if kept := self.pool.memory.store.mark(pair.key):
                self.preferences[pair] = Preference.model_validate(kept)
            else:
                self._pending.append(_Grading(pair.judge, functools.partial(self._prefer, pair)))

    def bill(self) -> GradingEstimate:
        prices = [self.pool.prices.of(judge, judging=True) for judge in self._judges()]
        at_once = min(self._threads(), len(prices)) or 1
        return GradingEstimate(
            gradings=len(self._pending),
            judge_calls=len(prices),
            cost_usd=estimate.total(price.cost_usd for price in prices),
            seconds=sum(price.seconds for price in prices) / at_once,
        )

    def require_keys(self) -> None:
        for judge in {judge.info.key: judge for judge in self._judges()}.values():
            session.require_key(judge)

    def run(self, progress: Callable[[int, int], None] | None) -> None:
        threads = ThreadPoolExecutor(self._threads())
        # The pool closes first: that cancels the calls that the threads would wait for.
        with evaluate.cancelled_by_signals(self.pool), threads, self.pool:
            for done, _ in enumerate(threads.map(self._attempt, self._pending), 1):
                if progress:
                    progress(done, len(self._pending))

    def failures(self) -> tuple[GradingFailure, ...]:
        halt = self.pool.halted
        # When one fault stops the run, the rest are cancelled because of it.
        causes = [
            (halt.reason, halt.detail)
            if failed.reason is Reason.CANCELLED and halt and halt.reason
            else (failed.reason, str(failed))
            for failed in self._failed
        ]
        details = dict(reversed(causes))
        counts = Counter(reason for reason, _ in causes)
        return tuple(
            GradingFailure(reason=r, detail=details[r], count=n) for r, n in counts.items()
        )

    def _judges(self) -> Iterator[AgentConfig]:
        return (grading.judge for grading in self._pending if grading.judge)

    def _threads(self) -> int:
        return min(filter(None, (self.pool.most_jobs, *(j.info.max_jobs for j in self._judges()))))

    def _attempt(self, grading: _Grading) -> None:
        try:
            if self.pool.halted:
                raise CannotGrade("", Reason.CANCELLED)
            grading.run()
        except CannotGrade as error:
            self._failed.append(error)

    def _grade(self, item: StoredAnswer) -> Grade:
        grade = self.pool.grade(item.job, item.work)
        if grade.reason:
            raise CannotGrade(grade.detail, grade.reason)
        return grade

    def _first(self, item: StoredAnswer) -> None:
        self.grades[item] = self._grade(item)
        self.pool.memory.keep_grade(item.job, item.work, self.grades[item])

    def _second(self, item: StoredAnswer) -> None:
        self.second_grades[item] = self._grade(item)

    def _prefer(self, pair: Pair) -> None:
        case, judge = pair.a.case, Judge(functools.partial(self.pool.ask, pair.judge))
        a, b = (self.pool.memory.whole(item.work) or item.work for item in (pair.a, pair.b))
        chosen = pairwise_judge.choose(judge, case.task, case.rubric, a, b)
        self.preferences[pair] = chosen
        self.pool.memory.store.set_mark(pair.key, chosen.model_dump())
