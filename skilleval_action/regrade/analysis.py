"""Answers the questions of one `skilleval grade` about one skill."""

from dataclasses import dataclass

from skilleval_action.grading.types import Grade
from skilleval_action.regrade import (
    human_review,
    known_answers,
    pairwise,
    pass_rates,
    verdict_flips,
)
from skilleval_action.regrade.grading_queue import GradingQueue
from skilleval_action.regrade.label_store import LabelStore
from skilleval_action.regrade.stored_sessions import RegradeTarget, StoredAnswer
from skilleval_action.regrade.types import Regraded, Stronger

NOTHING_STORED = (
    "{name} has no stored sessions for this version of the skill, these prompts and this agent. "
    "Make some with `skilleval run {path}`, with the same --agent, --model and --cache."
)
NO_PAIRS = "{name} has no case with stored sessions of both head and {arm}. `{command}` makes them."
NO_STRONGER = (
    "{name} has no stored sessions with {model}. Make some with "
    "`skilleval run {path} --model {model}`."
)
NO_KNOWN = (
    "{name} has no known answers. Give a case `good_answers` and `bad_answers`, or record some "
    "with `skilleval grade {path} --review`."
)


@dataclass(frozen=True)
class Questions:
    twice: bool = False
    pairwise: bool = False
    against: str | None = None
    stronger: str | None = None
    known: bool = False
    review: bool = False


class Analysis:
    def __init__(
        self, target: RegradeTarget, questions: Questions, queue: GradingQueue, labels: LabelStore
    ) -> None:
        self._target, self._asked, self._queue, self._labels = target, questions, queue, labels
        cache = queue.pool.cache
        self._items = target.items(cache)
        self._others = target.items_by(questions.stronger, cache) if questions.stronger else []
        self._known = (
            [*known_answers.examples(target, self._items, labels)] if questions.known else []
        )
        has_base = any(item.arm == "base" for item in self._items)
        self._against = questions.against or ("base" if has_base else "none")
        self._pairs = []
        if questions.pairwise:
            seed = target.head.settings.gate.seed
            self._pairs = pairwise.pairs(self._items, self._against, target.head.judge, seed)

    def enqueue(self) -> None:
        examples = [example.item for example in self._known if example.item]
        self._queue.add_grades([*self._items, *self._others, *examples])
        self._queue.add_preferences(self._pairs)
        if self._asked.twice:
            self._queue.add_second_grades(filter(verdict_flips.can_flip, self._items))

    def why_missing(self) -> str | None:
        """Say what must be stored first, if a question cannot be answered yet."""
        asked, name, path = self._asked, self._target.head.copy.name, self._target.head.path
        if asked.known and not self._known:
            return NO_KNOWN.format(name=name, path=path)
        if not self._items and asked != Questions(known=True):
            return NOTHING_STORED.format(name=name, path=path)
        if asked.pairwise and not self._pairs:
            command = "skilleval check" if self._against == "base" else f"skilleval run {path}"
            return NO_PAIRS.format(name=name, arm=self._against, command=command)
        if asked.stronger and not self._others:
            return NO_STRONGER.format(name=name, path=path, model=asked.stronger)
        return None

    @property
    def grades(self) -> dict[StoredAnswer, Grade]:
        made = self._queue.grades
        return {item: made[item] for item in (*self._items, *self._others) if item in made}

    def result(self) -> Regraded:
        target, asked, queue, grades = self._target, self._asked, self._queue, self.grades
        seconds = {
            item: queue.second_grades[item] for item in grades if item in queue.second_grades
        }
        chosen = {
            pair: queue.preferences[pair] for pair in self._pairs if pair in queue.preferences
        }
        gain = pass_rates.difference(grades, "stronger", "head")
        sample = human_review.sample(grades, self._labels) if asked.review else None
        return Regraded(
            name=target.head.copy.name,
            path=target.head.path,
            model=target.head.agent.info.model or target.head.agent_settings.kind,
            arms=pass_rates.arms(grades),
            change=pass_rates.difference(grades, "head", "base"),
            lift=pass_rates.difference(grades, "head", "none"),
            twice=verdict_flips.compare(grades, seconds) if asked.twice else None,
            pairwise=pairwise.summary(self._against, chosen) if asked.pairwise else None,
            stronger=Stronger(model=asked.stronger, gain=gain) if asked.stronger else None,
            known=known_answers.summary(self._known, queue.grades) if asked.known else None,
            review=None if sample is None else [human_review.answer(i, grades[i]) for i in sample],
            agreement=human_review.agreement(grades, self._labels),
        )
