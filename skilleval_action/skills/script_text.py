"""Reads a script in any language, by its look alone: its code, and the paths from its own place."""

import re
from collections.abc import Iterator

JOINED_STRINGS = re.compile(r"[\"']\s{0,20}[,/]\s{0,20}[\"']")
"""What stands between the strings of `join(here, "..", "lib")` and `here / "lib" / "a.py"`."""

_COMMENT = re.compile(r"[ \t]*(#|//|/\*|\*(\s|/|$))")
_DOCSTRING = re.compile(r"[ \t]*[rR]?(\"\"\"|''')")
_OWN_PLACE = re.compile(
    r"\b(__file__|__FILE__|__dirname|__dir__|BASH_SOURCE|PSScriptRoot|import\.meta"
    r"|CLAUDE_PLUGIN_ROOT|CLAUDE_SKILL_DIR)\b|\$\{?0\b"
)
_ASSIGNED = re.compile(r"[ \t]*(?:[a-z]+ +)?\$?(\w+)(?::[\w |\[\].]{1,40})?[ \t]*=(?!=)")
_GOES_THERE = re.compile(r"[ \t]*(cd|pushd|os\.chdir|process\.chdir)\b")
_PATH = re.compile(
    r"""(?:(?:\$\{?|\{)(?P<variable>\w{1,100})\}?"?/|[)}]"?/"""  # "$ROOT"/a, $(dirname "$0")/a
    r"""|(?:[/,+]|\b(?:joinpath|r?glob|URL)\() ?["'`]/?"""  # root / "a", join(root, "a")
    r"""|(?<![^\s"'])(?=[\w.-]{1,200}/))"""  # a/*.md
    r"(?:\.\.?/){0,20}(?P<path>\w[\w.*/${}-]{0,300})"
)


def without_comments(text: str) -> str:
    """Leave out the lines that are only a comment, and Python's docstrings."""
    kept: list[str] = []
    closing = ""
    for line in text.split("\n"):
        if closing:
            closing = "" if closing in line else closing
        elif (start := _DOCSTRING.match(line)) and (not kept or kept[-1].rstrip().endswith(":")):
            closing = "" if start[1] in line[start.end() :] else start[1]
        elif line.strip() and not _COMMENT.match(line):
            kept.append(line)
    return "\n".join(kept)


def paths_from_own_place(text: str, *, in_place: bool) -> Iterator[str]:
    """Yield the paths on the lines that use the script's own place, or a variable made from it.

    With `in_place`, the script starts in such a place, so that every line counts.
    """
    if not (in_place or _OWN_PLACE.search(text)):
        return
    variables: set[str] = set()
    for line in without_comments(text).split("\n"):
        uses = _OWN_PLACE.search(line) or not variables.isdisjoint(re.findall(r"\w+", line))
        if uses and (assigned := _ASSIGNED.match(line)):
            variables.add(assigned[1])
        in_place = in_place or bool(uses and _GOES_THERE.match(line))
        for found in _PATH.finditer(JOINED_STRINGS.sub("/", line)) if uses or in_place else ():
            start = found["variable"]
            if not start or start in variables or _OWN_PLACE.match(start):
                yield found["path"]
