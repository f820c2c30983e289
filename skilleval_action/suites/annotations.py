"""Problems as GitHub Actions shows them on a file and line."""

from skilleval_action.suites.model import Problem
from skilleval_action.text import printable

_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def line(problem: Problem) -> str:
    """One workflow command, whatever the file's name and the message hold."""
    place = f"file={printable(problem.file).translate(_PROPERTY)}"
    place += f",line={problem.line}" if problem.line else ""
    return f"::{problem.level} {place}::{printable(problem.message).translate(_DATA)}"
