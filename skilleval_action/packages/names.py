"""How a package is named: `pypi:` and a requirement, or `npm:` and a name with its range."""

import re

PYPI, NPM = "pypi:", "npm:"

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


def is_valid(name: str) -> bool:
    """Whether it names a package of a registry."""
    patterns = {PYPI: _REQUIREMENT, NPM: _NODE_PACKAGE}
    return len(name) <= MAX_CHARACTERS and any(
        name.startswith(prefix) and pattern.fullmatch(name, len(prefix))
        for prefix, pattern in patterns.items()
    )
