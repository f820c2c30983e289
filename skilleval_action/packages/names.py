"""How a package is named: `pypi:` and a requirement, or `npm:` and a name with its range."""

import re

PYPI, NPM = "pypi:", "npm:"
FOR_SCRIPT = " # "
"""Joins a name to the path of the script whose inline metadata alone asks for it."""

# Neither admits an option, a path or a URL, so a name can lead only to a registry.
_REQUIREMENT = re.compile(
    r"(?![\w.-]*\.(whl|zip|gz|tgz|bz2|tar)\b)[A-Za-z0-9][\w.-]* *(\[[\w ,.-]*\] *)?"
    r"([(<>=!~][\w ,.*+<>=!~()]*)?(;[\w .'\"()<>=!~-]+)?",
    re.ASCII,
)
_NODE_PACKAGE = re.compile(
    r"(?!.*\.(tgz|gz|tar)$)(@\w[\w.-]*/)?\w[\w.-]*(@(?!\.)[\w .*^~<>=|+-]+)?", re.ASCII
)
MAX_CHARACTERS = 500


def bare(name: str) -> str:
    """Return the name without its script."""
    return name.partition(FOR_SCRIPT)[0]


def script_of(name: str) -> str:
    return name.partition(FOR_SCRIPT)[2]


def is_valid(name: str) -> bool:
    """Whether it names a package of a registry."""
    patterns = {PYPI: _REQUIREMENT, NPM: _NODE_PACKAGE}
    return len(name) <= MAX_CHARACTERS and any(
        name.startswith(prefix) and pattern.fullmatch(name, len(prefix))
        for prefix, pattern in patterns.items()
    )
