"""The `label` check."""

import re
from collections.abc import Collection, Sequence
from typing import ClassVar, Literal

from skilleval_action.checks import final_message
from skilleval_action.checks.base import AnswerCheck, CheckVerdict
from skilleval_action.checks.plain_text import as_typed

NOT_A_LABEL = "a `label` check's `value` must be one of its `labels`."

_DENIAL = re.compile(r"(?:\bnot|\bno|\bnon|\bnever|n['’]t|\brather than)(?: an?)?[\s*_`'\"-]*$")


class Label(AnswerCheck):
    """The answer picks `value` out of `labels`."""

    type: Literal["label"] = "label"
    value: str
    labels: tuple[str, ...]

    runs_code = False
    operand = "value"
    verbs: ClassVar = {"label": ("is labelled", "is not labelled")}

    def grade_text(self, messages: Sequence[str]) -> CheckVerdict:
        labels = {_folded(name): name for name in (*self.labels, self.value)}
        picked = _picked(labels, messages)
        names = ", ".join(sorted(labels[name] for name in picked)) or "none of the labels"
        return CheckVerdict(met=picked == {_folded(self.value)}, evidence=f"Picked {names}")

    def load_error(self) -> str | None:
        return None if self.value in self.labels else NOT_A_LABEL


def _folded(text: str) -> str:
    return re.sub(r"[ _-]+", " ", as_typed(text).casefold())


def _standing_alone(labels: Collection[str], text: str) -> set[str]:
    """Find the labels that are alone on a line, or after a colon."""
    ends = (line.rpartition(":")[2].strip(" \t*`'\".!#>") for line in text.splitlines())
    return {end for end in ends if end in labels}


def _picked(labels: Collection[str], messages: Sequence[str]) -> set[str]:
    longest_first = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    mention = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")
    for text in map(_folded, (messages[-1], final_message.final(messages))):
        if alone := _standing_alone(labels, text):
            return alone
        if mentions := list(mention.finditer(text)):
            return {
                m[0]
                for m in mentions
                if not _DENIAL.search(text, max(0, m.start() - 24), m.start())
            }
    # An earlier message may wonder about a label, so only a stated one counts there.
    earlier = (_standing_alone(labels, _folded(text)) for text in reversed(messages))
    return next(filter(None, earlier), set())
