"""The `claim` check. `grading.judge` decides all of a session's claims in one request."""

import re
from typing import Literal

from skilleval_action.checks.base import BaseCheck

FORBIDS = re.compile(
    r"^\W*(?:\S+\s+){0,5}?"
    r"(?:not|no|never|nothing|none|neither|avoids?|refrains?|omits?|free of|\w+n['’]t"
    r"|nicht|keine?\w?|pas|aucune?|não|non|не|нет)\b"
    r"|^.{0,12}[不没未无]|(?:ない|ません|않는다|않음|없다|없음)\W*$",
    re.IGNORECASE,
)
"""Matches a sentence which says that something is not done."""


class Claim(BaseCheck):
    """A yes or no question for the judge: `text`."""

    type: Literal["claim"] = "claim"

    runs_code = False
    judged = True
    operand = "text"

    def met_by_empty_answer(self) -> bool:
        return self.negate or bool(FORBIDS.search(self.text))
