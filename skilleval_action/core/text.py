"""Keeps text from a pull request, a skill or a model inert in terminals and logs."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub's runner obeys `::name::` at the start of a line and `##[name]` anywhere in it.
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##)(?=\[)", re.MULTILINE)


def printable(text: str) -> str:
    """Without escape sequences or workflow commands."""
    return _WORKFLOW_COMMAND.sub(r"\1\2 ", _CONTROL.sub("\ufffd", text.replace("\r\n", "\n")))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
