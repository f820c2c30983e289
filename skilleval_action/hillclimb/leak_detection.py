"""Finds case text, answers and transcripts that a patch has copied.

Texts are compared as words, so case, punctuation and line breaks hide nothing. What the editable
files said before the patch is never a copy: transcripts quote the skill all the time.
"""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from skilleval_action.checks.json_match import leaves
from skilleval_action.core.work import Work
from skilleval_action.suites.types import Case

RUN = 8
"""This many words in a row are a copy, wherever in a case or transcript they stand."""
PHRASE = 3
"""A shorter text that only one case has is a copy when it stands whole and has this many words."""
TABLE = 3
"""Still shorter ones are everyday words, until those of this many cases stand in one patch."""
LONG_NUMBER = 4
"""Or one has digits and this many characters, like an order number or a computed result."""

# Scripts that are written without spaces count each character as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")

Words = tuple[str, ...]


def _words(text: str) -> Words:
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def _runs(words: Words, length: int) -> Iterator[Words]:
    return zip(*(itertools.islice(words, start, None) for start in range(length)), strict=False)


def _statements(case: Case) -> set[Words]:
    """What a case asks and expects."""
    checks = case.rubric.checks
    texts = (
        case.task.prompt,
        *case.task.prior_turns,
        case.rubric.context,
        *case.good_answers,
        *leaves(case.ground_truth),
        *(check.text for check in checks),
        *(value for check in checks for value in check.expected_texts()),
    )
    return set(filter(None, map(_words, texts)))


def _supporting_texts(case: Case) -> Iterator[str]:
    yield from (case.why_hard, case.rubric.instructions, *case.bad_answers)
    yield from (stub.stdout for stub in case.task.stubs.values())
    tools = (stub for server in case.task.tool_stubs.values() for stub in server.values())
    yield from (case.task.user, *(canned.reply for stub in tools for canned in stub.replies))
    history = case.task.git.history if case.task.git else ()
    holders = (*history, *case.rubric.checks)
    for files in (case.task.fixtures, *(getattr(holder, "files", {}) for holder in holders)):
        yield from (file.text for file in files.values())


def _transcript(work: Work) -> Iterator[str]:
    yield work.outcome.answer
    for step in work.outcome.steps:
        if not step.reads_skill:
            yield from (step.text, step.input)
    yield from (file.text for file in work.changes.written.values())


@dataclass(frozen=True)
class Copies:
    train: tuple[str, ...]
    """Passages from train cases and transcripts. They may be shown."""
    holdout: bool
    """The text holds something that only holdout has, so none of it may be shown."""


def _new_phrases(before: Iterable[str], after: Iterable[str]) -> set[Words]:
    """Every run of up to RUN words that `after` has and `before` has not."""
    old, new = [_words(text) for text in before], [_words(text) for text in after]
    phrases = {run for words in new for run in _runs(words, RUN)}
    phrases.difference_update(*(_runs(words, RUN) for words in old))
    # A new short run lies within a new long one, unless its whole text is short.
    holders = (*phrases, *(words for words in new if len(words) < RUN))
    for length in range(1, RUN):
        short = {run for words in holders for run in _runs(words, length)}
        short.difference_update(*(_runs(words, length) for words in old))
        phrases |= short
    return phrases


def _stands_out(words: Words) -> bool:
    joined = "".join(words)
    return len(words) >= PHRASE or (len(joined) >= LONG_NUMBER and any(map(str.isdigit, joined)))


def find(
    before: Iterable[str],
    after: Iterable[str],
    train: Sequence[Case],
    holdout: Sequence[Case],
    sessions: Iterable[Work],
) -> Copies:
    """Find text of the cases or the train `sessions` that `after` has and `before` had not."""
    new = _new_phrases(before, after)
    stated = [_statements(case) for case in (*train, *holdout)]

    def long_copies(statements: Sequence[set[Words]], texts: Iterable[str]) -> set[Words]:
        sources = itertools.chain(*statements, map(_words, set(texts)))
        return set().union(*(new.intersection(_runs(words, RUN)) for words in sources))

    seen = [text for case in train for text in _supporting_texts(case)]
    seen += [text for work in sessions for text in _transcript(work)]
    open_copies = long_copies(stated[: len(train)], seen)
    unseen = (text for case in holdout for text in _supporting_texts(case))
    hidden_copies = long_copies(stated[len(train) :], unseen) - open_copies

    # What several cases ask for is a rule of the task, and no one case's answer.
    owners = Counter(words for statements in stated for words in statements)
    short = [{words for words in statements & new if owners[words] == 1} for statements in stated]
    is_table = sum(map(bool, short)) >= TABLE
    for position, found in enumerate(short):
        copies = open_copies if position < len(train) else hidden_copies
        copies.update(words for words in found if is_table or _stands_out(words))
    return Copies(tuple(sorted(map(" ".join, open_copies))), bool(hidden_copies))
