"""Names what sessions lacked, from the errors in their transcripts, and the settings to mend it."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skilleval_action.core.outcome import Outcome, Step
from skilleval_action.core.settings import FILE_NAME
from skilleval_action.report.schema import SessionReport

MOST_NAMED = 3
SEARCHED_CHARACTERS = 20_000
LACKED = (
    "The sessions lacked {things}. If these names are right, add {lines} under `[grants]` in "
    f"the base branch's {FILE_NAME}."
)
INSTALL_FIRST = " A program must be installed too."
DISTRIBUTIONS = {
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "jwt": "pyjwt",
    "PIL": "pillow",
    "pptx": "python-pptx",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
"""Common Python modules that are installed under another name."""


class _Kind(NamedTuple):
    words: str
    setting: str
    prefix: str = ""


_MODULE = _Kind("the Python package", "packages", "pypi:")
_NODE_PACKAGE = _Kind("the Node package", "packages", "npm:")
_PROGRAM = _Kind("the program", "programs")
_HOST = _Kind("the host", "hosts")
_NAME = r"([\w@][\w@./+-]{0,80})"
_NODE_NAME = r"((?:@[\w.-]{1,80}(?:/|%2[fF]))?\w[\w.-]{0,80})"
_ERRORS = {
    _MODULE: (
        r"No module named '?(\w{1,80})",
        r"No matching distribution found for (\w[\w.-]{0,80})",
    ),
    _NODE_PACKAGE: (
        rf"Cannot find (?:module|package) '{_NODE_NAME}[/']",
        rf"request to \S{{1,200}}?/{_NODE_NAME} failed: cache mode",
    ),
    _PROGRAM: (
        rf"command not found: {_NAME}",
        rf"(?<![\w@./+-]){_NAME}: (?:command )?not found(?!:)",
    ),
    _HOST: (
        rf"(?:Could not resolve host:|ENOTFOUND|EAI_AGAIN|Failed to resolve) '?{_NAME}",
        rf"ConnectionPool\(host='{_NAME}'",
        r"skilleval: ([\w.-]{1,80}(?::(?!80 |443 )\d+)?)(?::\d+)? is not in grants\.hosts",
    ),
}


def advice(sessions: Iterable[SessionReport]) -> str:
    """Name what the most sessions failed to find, with its lines of settings. May be empty."""
    found = Counter(thing for session in sessions for thing in dict.fromkeys(_in_session(session)))
    things = [thing for thing, _ in found.most_common(MOST_NAMED)]
    if not things:
        return ""
    values: dict[str, dict[str, None]] = {}
    for kind, name in things:
        value = DISTRIBUTIONS.get(name, name) if kind is _MODULE else name
        values.setdefault(kind.setting, {})[kind.prefix + value] = None
    sentence = LACKED.format(
        things=", ".join(f"{kind.words} `{name}`" for kind, name in things),
        lines=" and ".join(f"`{key} = {json.dumps([*of])}`" for key, of in values.items()),
    )
    return sentence + INSTALL_FIRST * (_PROGRAM.setting in values)


def in_transcript(outcome: Outcome) -> bool:
    """Whether such an error is in a tool's output, or in the answer if tools are hidden."""
    return any(_in_texts([*_tool_outputs(outcome.steps), outcome.answer * outcome.tools_hidden]))


def _in_session(session: SessionReport) -> Iterator[tuple[_Kind, str]]:
    evidence = (check.evidence for check in session.checks)
    return _in_texts([session.answer, session.detail, *_tool_outputs(session.steps), *evidence])


def _tool_outputs(steps: Iterable[Step]) -> list[str]:
    return [step.text for step in steps if step.kind == "tool" and not step.reads_skill]


def _in_texts(texts: Iterable[str]) -> Iterator[tuple[_Kind, str]]:
    for text in filter(None, texts):
        for kind, patterns in _ERRORS.items():
            for pattern in patterns:
                for name in re.findall(pattern, text[-SEARCHED_CHARACTERS:], re.ASCII):
                    yield kind, re.sub("%2[fF]", "/", name.rstrip("."))
