"""Reads the packages that a skill's files declare."""

import codecs
import json
import logging
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator
from typing import Any

from skilleval_action.core.content import Files
from skilleval_action.packages import names

log = logging.getLogger(__name__)

SAMPLE_FOLDERS = frozenset(
    {"assets", "evals", "examples", "fixtures", "node_modules", "templates", "test", "tests"}
)
"""What lies in these describes other projects, or is not run by the agent."""
PACKAGE_FILES = ("requirements.txt", "pyproject.toml", "package.json")
RUN_BY_THE_AGENT = ("/SKILL.md", ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh")
ENCODINGS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
MALFORMED = (ValueError, TypeError, AttributeError, RecursionError)


def declared(files: Files, ignored: Collection[str] = ()) -> tuple[str, ...]:
    """Return the registry packages that a skill declares, sorted, as `pypi:…` or `npm:…`.

    Those of a script that needs less than the whole skill also name the script. The `ignored`
    files outside the skill declare nothing.
    """
    paths = (path for path in files if not (path in ignored and path.startswith("../")))
    by_file = {path: found for path in paths if (found := _valid_in_file(path, files))}
    _keep_nearest(by_file, files)
    python = {name for found in by_file.values() for name in found if name.startswith(names.PYPI)}
    named = set()
    for path, found in by_file.items():
        is_apart = _is_script(path, files) and found != python
        named |= {f"{name}{names.FOR_SCRIPT}{path}" for name in found} if is_apart else found
    return tuple(sorted(named))


def _keep_nearest(by_file: dict[str, set[str]], files: Files) -> None:
    """Drop from the files outside the skill the packages that a nearer file declares."""
    taken: set[str] = set()
    for path in sorted(by_file, key=lambda path: (path.count("../"), path)):
        if not _is_script(path, files):
            if path.startswith("../"):
                by_file[path] = {name for name in by_file[path] if _package(name) not in taken}
            taken.update(map(_package, by_file[path]))


def _package(name: str) -> str:
    """Strip the version from `pypi:…` or `npm:…`."""
    if name.startswith(names.PYPI):
        return _project_name(name.removeprefix(names.PYPI))
    return name.rpartition("@")[0]


def _valid_in_file(path: str, files: Files) -> set[str]:
    try:
        found = set(_in_file(path, files))
    except MALFORMED as error:
        log.debug("No packages are read from %s: %s", path, error)
        return set()
    valid = set(filter(names.is_valid, found))
    if skipped := len(found - valid):
        log.debug("%d packages of %s do not come from a registry, and are left out", skipped, path)
    return valid


def _is_script(path: str, files: Files) -> bool:
    return path.endswith(".py") or files[path].data.startswith(b"#!")


def _in_file(path: str, files: Files) -> Iterator[str]:
    *folders, name = path.split("/")
    if not SAMPLE_FOLDERS.isdisjoint(folders) or name.startswith("test_"):
        return
    if _is_script(path, files):
        yield from _inline_metadata(files[path].text)
    elif name not in PACKAGE_FILES or not _is_for_what_runs(folders, files):
        return
    elif name == "requirements.txt":
        yield from _requirements(path, files)
    elif name == "pyproject.toml":
        project = tomllib.loads(files[path].text)
        yield from _dependencies(project.get("project", {}), project)
    elif name == "package.json":
        for package, wanted in json.loads(files[path].text).get("dependencies", {}).items():
            yield f"{names.NPM}{package}@{wanted or '*'}"


def _is_for_what_runs(folders: list[str], files: Files) -> bool:
    """Whether a folder is the skill's, one above it, another skill's or one of scripts."""
    if "scripts" in folders or {*folders} <= {".."}:
        return True
    below = (path for path in files if path.startswith("/".join([*folders, ""])))
    return folders[0] == ".." and any(path.endswith(RUN_BY_THE_AGENT) for path in below)


def _requirements(path: str, files: Files) -> Iterator[str]:
    """Read a requirements file, and those of the skill that it includes with `-r` or `-c`."""
    found: dict[str, list[str]] = {"r": [], "c": []}
    waiting, seen = [(path, "r")], {(path, "r")}
    while waiting:
        path, kind = waiting.pop()
        for line in re.sub(r"\\\r?\n", " ", _as_pip_reads(files[path].data)).splitlines():
            line = " ".join(line.partition("#")[0].split())
            if included := re.fullmatch(r"(-r|--requirement|-c|--constraint)[ =]?(.+)", line):
                name = posixpath.join(posixpath.dirname(path), included[2].strip("\"'"))
                other = (posixpath.normpath(name), included[1].lstrip("-")[0])
                if other[0] in files and other not in seen:
                    seen.add(other)
                    waiting.append(other)
            elif line:
                found[kind].append(line.partition(" --")[0])
    required = set(map(_project_name, found["r"]))
    # A constraint installs nothing, so only those on a required package can be passed on.
    constraints = [line for line in found["c"] if _project_name(line) in required]
    yield from (names.PYPI + line for line in (*found["r"], *constraints))


def _as_pip_reads(data: bytes) -> str:
    encoding = next((name for marks, name in ENCODINGS if data.startswith(marks)), "utf-8-sig")
    return data.decode(encoding, errors="replace")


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
