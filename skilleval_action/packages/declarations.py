"""Reads the packages that a skill's files declare."""

import json
import logging
import posixpath
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from skilleval_action.core.content import Files
from skilleval_action.packages import names

log = logging.getLogger(__name__)

SAMPLE_FOLDERS = frozenset(
    {"assets", "evals", "examples", "fixtures", "node_modules", "templates", "test", "tests"}
)
"""What lies in these describes other projects, or is not run by the agent."""
MALFORMED = (ValueError, TypeError, AttributeError, RecursionError)


def declared(files: Files) -> tuple[str, ...]:
    """Return the registry packages that a skill declares, sorted, as `pypi:…` or `npm:…`."""
    found: set[str] = set()
    for path in files:
        try:
            found.update(list(_in_file(path, files)))
        except MALFORMED as error:
            log.debug("No packages are read from %s: %s", path, error)
    valid = set(filter(names.is_valid, found))
    if skipped := len(found - valid):
        log.debug("%d declared packages do not come from a registry, and are left out", skipped)
    return tuple(sorted(valid))


def _in_file(path: str, files: Files) -> Iterator[str]:
    *folders, name = path.split("/")
    if not SAMPLE_FOLDERS.isdisjoint(folders) or name.startswith("test_"):
        return
    if name.endswith(".py"):
        yield from _inline_metadata(files[path].text)
    elif folders and "scripts" not in folders:
        return
    elif name == "requirements.txt":
        yield from _requirements(path, files)
    elif name == "pyproject.toml":
        project = tomllib.loads(files[path].text)
        yield from _dependencies(project.get("project", {}), project)
    elif name == "package.json":
        for package, wanted in json.loads(files[path].text).get("dependencies", {}).items():
            yield f"{names.NPM}{package}@{wanted or '*'}"


def _requirements(path: str, files: Files) -> Iterator[str]:
    """Read a requirements file, and those of the skill that it includes with `-r`."""
    waiting, seen = [path], {path}
    while waiting:
        path = waiting.pop()
        for line in re.sub(r"\\\r?\n", " ", files[path].text).splitlines():
            line = " ".join(line.partition("#")[0].split())
            if included := re.fullmatch(r"(?:-r|--requirement)[ =]?(.+)", line):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(path), included[1]))
                if other in files and other not in seen:
                    seen.add(other)
                    waiting.append(other)
            elif line:
                yield names.PYPI + line.partition(" --")[0]


def _inline_metadata(text: str) -> Iterator[str]:
    """Read the `# /// script` block of PEP 723."""
    if "# /// script" not in text:
        return
    lines = [line.rstrip() for line in text.splitlines()]
    start = lines.index("# /// script") + 1
    block = tomllib.loads(
        "\n".join(line[2:] for line in lines[start : lines.index("# ///", start)])
    )
    yield from _dependencies(block, block)


def _dependencies(table: dict[str, Any], document: dict[str, Any]) -> Iterator[str]:
    # These come from elsewhere, and a registry's package of the same name may be a stranger's.
    elsewhere = set(map(_project_name, document.get("tool", {}).get("uv", {}).get("sources", {})))
    if isinstance(listed := table.get("dependencies"), list):
        yield from (
            names.PYPI + one.strip() for one in listed if _project_name(one) not in elsewhere
        )


def _project_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()
