"""Gives a script its own packages, where they cannot be installed with the skill's others.

A session's Python, which may be an old one, imports this as it starts.
"""

import json
import os
import sys
from pathlib import Path


def _add_packages() -> None:
    """Put the running script's folder of packages first, and the other folders after it."""
    here = Path(__file__).parent
    running = Path(getattr(sys, "argv", [""])[0]).absolute()
    folders = json.loads(os.environ["SKILLEVAL_SCRIPT_PACKAGES"])

    def fit(entry: "list[str]") -> int:
        return len(entry[0]) if os.path.normpath(running).endswith("/" + entry[0]) else 0

    links = dict.fromkeys(link for _, link in sorted(folders, key=fit, reverse=True))
    at = sys.path.index(str(here))
    sys.path[at:at] = [str(here.parent.parent / link / "site") for link in links]


if __name__ == "sitecustomize":
    _add_packages()
