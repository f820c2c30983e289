"""Names what sessions lacked, from the errors in their transcripts."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from skilleval_action.report.schema import SessionReport

MOST_NAMED = 3
SEARCHED_CHARACTERS = 20_000
_NAME = r"([\w@][\w@./+-]{0,80})"
_ERRORS = {
    "the Python package `{}`": (
        rf"No module named '?{_NAME}",
        rf"No matching distribution found for {_NAME}",
    ),
    "the Node package `{}`": (rf"Cannot find (?:module|package) '{_NAME}'",),
    "the program `{}`": (
        rf"command not found: {_NAME}",
        rf"(?<![\w@./+-]){_NAME}: (?:command )?not found(?!:)",
    ),
    "the host `{}`": (
        rf"(?:Could not resolve host:|ENOTFOUND|EAI_AGAIN|Failed to resolve) '?{_NAME}",
        rf"ConnectionPool\(host='{_NAME}'",
    ),
}


def find(sessions: Iterable[SessionReport]) -> list[str]:
    """The packages, programs and hosts that the most sessions failed to find."""
    found = Counter(thing for session in sessions for thing in dict.fromkeys(_in_session(session)))
    return [thing for thing, _ in found.most_common(MOST_NAMED)]


def _in_session(session: SessionReport) -> Iterator[str]:
    texts = (
        session.answer,
        session.detail,
        *(step.text for step in session.steps if step.kind == "tool" and not step.reads_skill),
        *(check.evidence for check in session.checks),
    )
    for text in texts:
        for template, patterns in _ERRORS.items():
            for pattern in patterns:
                names = re.findall(pattern, text[-SEARCHED_CHARACTERS:])
                yield from (template.format(name.rstrip(".")) for name in names)
