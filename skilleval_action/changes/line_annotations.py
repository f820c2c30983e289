"""Problems as GitHub Actions shows them on a file and line."""

import functools
from collections.abc import Iterable

from skilleval_action.changes import changed_files, line_diff
from skilleval_action.core.problem import Problem
from skilleval_action.core.text import printable
from skilleval_action.core.tree import Tree

_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def line(problem: Problem) -> str:
    """Format a problem as one workflow command, whatever the file's name and the message hold."""
    place = f"file={printable(problem.file).translate(_PROPERTY)}"
    place += f",line={problem.line}" if problem.line else ""
    return f"::{problem.level} {place}::{printable(problem.message).translate(_DATA)}"


def on_changed_lines(problems: Iterable[Problem], base: Tree, head: Tree) -> list[Problem]:
    """Select the problems on changed lines, and those with no line in a changed file."""
    changed = changed_files.changed_paths(base, head)

    @functools.cache
    def lines(path: str) -> set[int]:
        before, after = (
            tree.blob(path).decode(errors="replace").split("\n") if path in tree.entries else []
            for tree in (base, head)
        )
        return line_diff.changed_lines(before, after)

    return [p for p in problems if p.file in changed and (not p.line or p.line in lines(p.file))]
