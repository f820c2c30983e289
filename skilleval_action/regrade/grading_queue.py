"""Collects the grades that the store lacks, estimates their cost, and makes them."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.checks.document_reader import DocumentReader
from skilleval_action.core.outcome import Reason
from skilleval_action.core.work import CannotGrade
from skilleval_action.grading import pairwise_judge
from skilleval_action.grading.judge import Judge
from skilleval_action.grading.pairwise_judge import Preference
from skilleval_action.grading.types import Grade
from skilleval_action.pipeline.cost_estimate import CostEstimate, total
from skilleval_action.regrade.pairwise import Pair
from skilleval_action.regrade.stored_sessions import StoredAnswer
from skilleval_action.regrade.types import GradingFailure
from skilleval_action.runner.batches import Batches
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.store import Entry
from skilleval_action.runner.types import Call, Progress

PREFERENCE = Entry("preference", Preference)


class GradingQueue:
    """Add what is wanted, then `run`. A grade that failed is absent from the results."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.grades: dict[StoredAnswer, Grade] = {}
        self.second_grades: dict[StoredAnswer, Grade] = {}
        self.preferences: dict[Pair, Preference] = {}
        self.pending: list[Call[None]] = []
        self.judges: list[AgentConfig] = []
        """One for each pending call that needs a judge."""
        self._failed: list[CannotGrade] = []

    def add_grades(self, items: Iterable[StoredAnswer]) -> None:
        for item in dict.fromkeys(items):
            grade = self.pool.cache.grade(item.job, item.work)
            if grade and grade.score is not None:
                self.grades[item] = grade
            else:
                self._add(item.job.needed_judge, partial(self._first, item))

    def add_second_grades(self, items: Iterable[StoredAnswer]) -> None:
        for item in items:
            self._add(item.job.needed_judge, partial(self._second, item))

    def add_preferences(self, pairs: Iterable[Pair]) -> None:
        for pair in pairs:
            if kept := self.pool.cache.store.get(PREFERENCE, pair.key):
                self.preferences[pair] = kept
            else:
                self._add(pair.judge, partial(self._prefer, pair))

    def estimate(self) -> CostEstimate:
        prices = [self.pool.prices.of(judge, judging=True) for judge in self.judges]
        at_once = min(self.pool.parallelism(self.judges), len(prices)) or 1
        seconds = sum(price.seconds for price in prices) / at_once
        return CostEstimate(len(prices), total(p.cost_usd for p in prices), seconds, "judge call")

    def run(self, progress: Progress | None) -> None:
        with self.pool:
            batches = Batches(self.pool, progress)
            batches.add_calls(self.pending)
            batches.wait()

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

    def _add(self, judge: AgentConfig | None, grading: Callable[[], None]) -> None:
        self.pending.append(Call(judge, partial(self._attempt, grading)))
        self.judges += [judge] if judge else []

    def _attempt(self, grading: Callable[[], None]) -> None:
        try:
            if self.pool.halted:
                raise CannotGrade("", Reason.CANCELLED)
            grading()
        except CannotGrade as error:
            self._failed.append(error)

    def _grade(self, item: StoredAnswer) -> Grade:
        grade = self.pool.grade(item.job, item.work)
        if grade.reason:
            raise CannotGrade(grade.detail, grade.reason)
        return grade

    def _first(self, item: StoredAnswer) -> None:
        self.grades[item] = self._grade(item)
        self.pool.cache.keep_grade(item.job, item.work, self.grades[item])

    def _second(self, item: StoredAnswer) -> None:
        self.second_grades[item] = self._grade(item)

    def _prefer(self, pair: Pair) -> None:
        case, agent = pair.a.case, pair.a.job.agent
        judge = Judge(partial(self.pool.ask, pair.judge), sees_images=pair.judge.agent.sees_images)
        new_reader = partial(DocumentReader, agent.grants, agent.environ)
        a, b = (self.pool.cache.whole(item.work) or item.work for item in (pair.a, pair.b))
        chosen = pairwise_judge.choose(judge, case.task, case.rubric, a, b, new_reader)
        self.preferences[pair] = chosen
        self.pool.cache.store.put(PREFERENCE, pair.key, chosen)
