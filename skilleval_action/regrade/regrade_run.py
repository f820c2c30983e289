"""One run of `skilleval grade`. Setting it up is free; only `queue.run` spends."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from skilleval_action.core.errors import InputError
from skilleval_action.regrade import human_review
from skilleval_action.regrade.analysis import Analysis, Questions
from skilleval_action.regrade.grading_queue import GradingQueue
from skilleval_action.regrade.label_store import LabelStore
from skilleval_action.regrade.stored_sessions import RegradeTarget
from skilleval_action.regrade.types import RegradeReport
from skilleval_action.runner.pool import Pool

UNKNOWN_ANSWER = (
    "No graded answer has the id {id!r}. Ids change when the checks do: list them again with "
    "--review, and the same options. Nothing was recorded."
)


class Regrade:
    def __init__(
        self, targets: Sequence[RegradeTarget], asked: Questions, pool: Pool, root: Path
    ) -> None:
        self.queue, self._labels = GradingQueue(pool), LabelStore(root)
        analyses = [Analysis(target, asked, self.queue, self._labels) for target in targets]
        self.missing = tuple(filter(None, (analysis.why_missing() for analysis in analyses)))
        self._analyses = [analysis for analysis in analyses if not analysis.why_missing()]
        for analysis in self._analyses:
            analysis.enqueue()

    def record(self, verdicts: Mapping[str, str]) -> None:
        """Store a person's verdicts, given by answer id: all of them, or none if one is invalid."""
        graded = {
            human_review.answer_id(item, grade): (item, grade)
            for analysis in self._analyses
            for item, grade in analysis.grades.items()
        }
        new_labels = []
        for name, said in verdicts.items():
            if name not in graded:
                raise InputError(UNKNOWN_ANSWER.format(id=name))
            item, grade = graded[name]
            new_labels.append((item.case, human_review.label(item, grade, said)))
        self._labels.record(new_labels)

    def result(self) -> RegradeReport:
        return RegradeReport(
            skills=tuple(analysis.result() for analysis in self._analyses),
            cost_usd=self.queue.pool.spent.cost_usd,
            failures=self.queue.failures(),
            missing=self.missing,
        )
