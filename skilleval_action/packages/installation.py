"""Installs each set of packages once, and keeps it in the user's cache."""

import fcntl
import logging
import shutil
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import platformdirs

from skilleval_action.core import excerpts
from skilleval_action.core.content import digest
from skilleval_action.core.settings import Grants
from skilleval_action.packages import base, names, npm, pip
from skilleval_action.packages.base import CannotInstall
from skilleval_action.sandbox import cleanup, registry, temp_folders
from skilleval_action.sandbox.base import Software

log = logging.getLogger(__name__)

MANAGERS: tuple[base.Manager, ...] = (pip, npm)
LAYOUT_VERSION = 2
"""Raise it with any change to what an installed folder holds."""
MAX_PACKAGES = 1_000
UNUSED_SECONDS = 30 * 24 * 3600
MOST_NAMED = 3

BAD_NAME = "grants.packages: {name!r} is not a package. Write pypi:NAME or npm:NAME."
TOO_MANY = "{count:,} packages are asked for, and the limit is {limit:,}."
NO_SANDBOX = "Packages are installed only in the sandbox. {problem}"
FAILED = "Could not install {packages}: {cause}"
REPLACED = "an install script replaced the folder of packages with a link."

_failures: dict[Path, str] = {}
"""So that the sessions of one run do not each wait for the same failure."""


def install(
    packages: Collection[str], grants: Grants, environ: Mapping[str, str]
) -> tuple[Software, ...]:
    """Return the packages as `SandboxContents.software`, installing them if they are not cached.

    Each is `pypi:REQUIREMENT` or `npm:NAME[@RANGE]`, perhaps with its script. `grants` are those
    of the sandbox that will use them, whose Python and Node they must fit. Thread-safe. Raises
    CannotInstall.
    """
    if not (wanted := sorted(set(map(names.bare, packages)))):
        return ()
    if bad := next((name for name in wanted if not names.is_valid(name)), None):
        raise CannotInstall(BAD_NAME.format(name=excerpts.clip(bad)))
    if len(wanted) > MAX_PACKAGES:
        raise CannotInstall(TOO_MANY.format(count=len(wanted), limit=MAX_PACKAGES))
    if problem := registry.problem():
        raise CannotInstall(NO_SANDBOX.format(problem=problem))
    found = []
    for manager in MANAGERS:
        if own := [name for name in packages if name.startswith(manager.PREFIX)]:
            try:
                found.append(manager.software(_folder(manager, own, grants, environ), grants))
            except CannotInstall:
                if not any(map(names.script_of, own)):
                    raise
                found.append(_script_by_script(own, grants, environ))
    return tuple(found)


def _script_by_script(
    packages: Sequence[str], grants: Grants, environ: Mapping[str, str]
) -> Software:
    """Install each script's packages apart, since two scripts may pin different versions."""
    by_script: dict[str, list[str]] = {}
    for name in sorted(packages, key=names.script_of):
        by_script.setdefault(names.script_of(name), []).append(name)
    folders = {script: _folder(pip, own, grants, environ) for script, own in by_script.items()}
    return pip.software_by_script(folders, grants)


def _folder(
    manager: base.Manager, packages: Sequence[str], grants: Grants, environ: Mapping[str, str]
) -> Path:
    wanted = sorted(set(map(names.bare, packages)))
    try:
        return _cached(manager, wanted, grants, environ)
    except (CannotInstall, OSError) as error:
        cause = str(error)[: base.SHOWN_CHARACTERS].rstrip(".") + "."
        raise CannotInstall(FAILED.format(packages=_listed(wanted), cause=cause)) from None


def _cached(
    manager: base.Manager, wanted: Sequence[str], grants: Grants, environ: Mapping[str, str]
) -> Path:
    cache = platformdirs.user_cache_path("skilleval-packages", ensure_exists=True).resolve()
    runtime = base.Installer(cache, grants, environ).program(manager.RUNTIME)
    built_for = [str(runtime), runtime.stat().st_size, registry.current().NAME]
    folder = cache / digest(LAYOUT_VERSION, wanted, built_for)
    with folder.with_suffix(".lock").open("w") as lock:  # its date is that of the last use
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder in _failures:
            raise CannotInstall(_failures[folder])
        if not folder.exists():
            _remove_unused(cache)
            try:
                _fill(folder, manager, wanted, grants, environ)
            except CannotInstall as error:
                _failures[folder] = str(error)
                raise
    return folder


def _fill(
    folder: Path,
    manager: base.Manager,
    wanted: Sequence[str],
    grants: Grants,
    environ: Mapping[str, str],
) -> None:
    log.debug("Installing %s in %s", ", ".join(wanted), folder)
    with temp_folders.folder() as scratch:
        (made := scratch / "packages").mkdir()
        bare = [name.removeprefix(manager.PREFIX) for name in wanted]
        manager.install(bare, base.Installer(made, grants, environ))
        # Mounting a link would bring what it points to into every session.
        if any(path.resolve() != path for path in manager.software(made, grants).folders.values()):
            raise CannotInstall(REPLACED)
        cleanup.remove(partial := folder.with_suffix(".partial"))
        shutil.move(made, partial)
        partial.rename(folder)


def _remove_unused(cache: Path) -> None:
    for lock in cache.glob("*.lock"):
        if lock.stat().st_mtime < time.time() - UNUSED_SECONDS and lock.with_suffix("").exists():
            cleanup.remove(lock.with_suffix(""))


def _listed(packages: Sequence[str]) -> str:
    more = len(packages) - MOST_NAMED
    return ", ".join(packages[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
