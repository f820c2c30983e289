"""Tells whether an agent's turn ended with a question."""

import re
from collections.abc import Sequence

from skilleval_action.core.outcome import Step

_CODE = re.compile(r"```.*?```", re.DOTALL)
_QUESTION = re.compile(
    # Not the `?` of a URL's query or of `a?.b`.
    r"\?[*_)\]\"'!]*(?:\s|$|[^\x00-\x7f])"
    # Full-width, small, Arabic, inverted, Armenian, Ethiopic, Greek, doubled and emoji marks.
    r"|[\uff1f\ufe56\u061f\u00bf\u055e\u1367\u037e\u203d\u2047-\u2049\u2753\u2754]"
    # Greek usually types its mark as a semicolon. Japanese and Chinese may use a particle alone.
    r"|[\u0386-\u03ce]{2};|(?:[すたんう]か|[吗嗎])。"
)


def ends_with_question(steps: Sequence[Step]) -> bool:
    """Whether the last step is a message of the agent's with a question outside code blocks."""
    if not steps or steps[-1].kind != "assistant":
        return False
    return bool(_QUESTION.search(_CODE.sub("", steps[-1].text)))
