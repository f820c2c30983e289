"""One run of `skilleval grade`. Setting it up is free; only `desk.run` spends."""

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
        self.desk, self._book = GradingQueue(pool), LabelStore(root)
        studies = [Analysis(target, asked, self.desk, self._book) for target in targets]
        self.missing = tuple(filter(None, (study.lacks() for study in studies)))
        self._studies = [study for study in studies if not study.lacks()]
        for study in self._studies:
            study.order()

    def record(self, verdicts: Mapping[str, str]) -> None:
        """What a person said of graded answers, by id. All of it is recorded, or none."""
        graded = {
            human_review.name_of(item, grade): (item, grade)
            for study in self._studies
            for item, grade in study.grades.items()
        }
        opinions = []
        for name, said in verdicts.items():
            if name not in graded:
                raise InputError(UNKNOWN_ANSWER.format(id=name))
            item, grade = graded[name]
            opinions.append((item.case, human_review.opinion(item, grade, said)))
        self._book.record(opinions)

    def result(self) -> RegradeReport:
        return RegradeReport(
            skills=tuple(study.result() for study in self._studies),
            cost_usd=self.desk.pool.spent.cost_usd,
            failures=self.desk.failures(),
            missing=self.missing,
        )
