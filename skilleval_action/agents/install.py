"""The agents' pinned versions: installs them, and finds the ones that are installed.

`python -m skilleval_action.agents.install FOLDER [KIND...]` fills FOLDER/node_modules/.bin.
"""

import fcntl
import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from skilleval_action.agents import registry
from skilleval_action.agents.proxy import credentials
from skilleval_action.core.errors import Exit, InputError

TOOLS_VARIABLE = "SKILLEVAL_TOOLS"
"""Names a folder in which the pinned version is installed when a session first needs it."""
NODE_VERSION = "22.24.0"
"""For agents that are written in JavaScript."""
NPM_VARIABLES = re.compile(
    r"PATH|HOME|USER|LANG|LC_\w+|TMPDIR|XDG_\w+_HOME|NPM_CONFIG_.+|(HTTPS?|ALL|NO)_PROXY"
    r"|NODE_EXTRA_CA_CERTS|NODE_USE_SYSTEM_CA|SSL_CERT_(FILE|DIR)|LD_LIBRARY_PATH"
    r"|(ASDF|MISE|NODENV|VOLTA)_(\w+_)?(DIR|HOME|ROOT|VERSION)",  # where npm is a shim
    re.IGNORECASE,
)
PROGRAMS = Path("node_modules", ".bin")
INSTALL_SECONDS = 600
VERSION_SECONDS = 20

NOT_FOUND = (
    "{kind} is not on PATH. Install it with `npm install -g {package}@{version}`, "
    f"or set {TOOLS_VARIABLE} to a folder for skilleval to install it in."
)
NO_NPM = "Installing {kind} needs npm. Install Node.js, or put {kind} on PATH."
FAILED = "npm could not install {kind}: {error}"
NO_VERSION = "`{program} --version` gave no version: {output}. Install it again."
USAGE = "usage: python -m skilleval_action.agents.install FOLDER [{kinds}]..."


def pinned(kind: str) -> tuple[str, str]:
    """Return the agent's npm package and its pinned version."""
    return next(iter(registry.get(kind).packages.items()))


def are_on_path(kinds: Iterable[str], environ: Mapping[str, str]) -> bool:
    """Whether each of these agents is on PATH, or has nothing to install."""
    path = environ.get("PATH")
    return all(shutil.which(kind, path=path) for kind in set(kinds) if registry.get(kind).packages)


def install(kind: str, folder: Path, environ: Mapping[str, str]) -> Path:
    """Install the pinned packages unless they are there, and return the folder of programs."""
    agent, folder = registry.get(kind), folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        wanted = [f"{name}@{version}" for name, version in agent.packages.items()]
        # Written last, so that an install that was cut short or does not start is done again.
        receipt = folder / f".{kind}-installed"
        if wanted and (not receipt.exists() or receipt.read_text().split() != wanted):
            _allow_scripts(folder)
            options = ("--save-exact", "--no-package-lock", "--no-audit", "--no-fund")
            _npm(kind, folder, environ, "install", "--ignore-scripts", *options, *wanted)
            if scripted := agent.install_scripts:
                _npm(kind, folder, environ, "rebuild", "--ignore-scripts=false", *scripted)
            _try_starting(kind, folder / PROGRAMS, environ)
            receipt.write_text(" ".join(wanted))
    return folder / PROGRAMS


def _allow_scripts(folder: Path) -> None:
    """Allow the install scripts in package.json, or npm 12 and later silently skip them."""
    path = folder / "package.json"
    manifest = credentials.stored(path) or {}
    packages = (name for agent in registry.agents() for name in agent.install_scripts)
    manifest["allowScripts"] = manifest.get("allowScripts", {}) | dict.fromkeys(packages, True)
    path.write_text(json.dumps(manifest, indent=2))


def _npm(
    kind: str, folder: Path, environ: Mapping[str, str], command: str, *arguments: str
) -> None:
    if not (npm := shutil.which("npm", path=environ.get("PATH"))):
        raise InputError(NO_NPM.format(kind=kind))
    try:
        subprocess.run(
            [npm, command, "--prefix", folder, "--loglevel=error", *arguments],
            cwd=folder,
            env=_npm_environ(environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
            timeout=INSTALL_SECONDS,
        )
    except subprocess.SubprocessError as error:
        said = error.stderr if isinstance(error, subprocess.CalledProcessError) else str(error)
        raise InputError(FAILED.format(kind=kind, error=said.strip()[:1000])) from None


def _npm_environ(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that npm needs, among them those that the user's .npmrc refers to."""
    stated = credentials.first(environ, "npm_config_userconfig", "NPM_CONFIG_USERCONFIG")
    config = Path(stated) if stated else Path.home() / ".npmrc"
    named = re.findall(r"\$\{(\w+)", config.read_text(errors="replace")) if config.is_file() else []
    return {n: v for n, v in environ.items() if NPM_VARIABLES.fullmatch(n) or n in named}


def _try_starting(kind: str, programs: Path, environ: Mapping[str, str]) -> None:
    path = f"{programs}{os.pathsep}{environ.get('PATH', os.defpath)}"
    for name in ("node", kind) if "node" in registry.get(kind).packages else (kind,):
        try:
            _ask_version(programs / name, path)
        except InputError as error:
            raise InputError(FAILED.format(kind=kind, error=error)) from None


def version(kind: str, environ: Mapping[str, str]) -> str:
    """Return the version of the program that `program` will give, without installing it."""
    if credentials.first(environ, TOOLS_VARIABLE):
        return pinned(kind)[1]
    found = program(kind, environ)
    for folder in found.parents:
        if credentials.stored(folder / "package.json", "name") == pinned(kind)[0]:
            return str(credentials.stored(folder / "package.json", "version"))
    return _asked_version(found, environ.get("PATH", os.defpath))


def _ask_version(found: Path, path: str) -> str:
    try:
        done = subprocess.run(
            [found, "--version"],
            env={"PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=VERSION_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(NO_VERSION.format(program=found, output=error)) from None
    if not done.returncode and (number := re.search(r"\d+\.\d+\.\d+\S*", done.stdout)):
        return number[0]
    raise InputError(NO_VERSION.format(program=found, output=(done.stdout + done.stderr)[:200]))


_asked_version = functools.cache(_ask_version)


def program(kind: str, environ: Mapping[str, str], name: Literal["node"] | None = None) -> Path:
    """The real path of an agent, or of the `node` that runs it."""
    path = environ.get("PATH", os.defpath)
    if folder := credentials.first(environ, TOOLS_VARIABLE):
        path = str(install(kind, Path(folder), environ))
    if found := shutil.which(name or kind, path=path):
        return Path(found).resolve()
    package, wanted = (name, NODE_VERSION) if name else pinned(kind)
    raise InputError(NOT_FOUND.format(kind=name or kind, package=package, version=wanted))


def beside(program: Path, pattern: str) -> Path | None:
    """Find a file of another npm package that was installed with a program, or for it."""
    places = (folder / "node_modules" for folder in program.parents)
    return next((found for place in places for found in sorted(place.glob(pattern))), None)


def main(arguments: list[str]) -> Exit:
    packaged = [agent.kind for agent in registry.agents() if agent.packages]
    try:
        if not arguments or not set(arguments[1:]) <= registry.KINDS.keys():
            raise InputError(USAGE.format(kinds=" | ".join(packaged)))
        folders = [
            install(kind, Path(arguments[0]), os.environ) for kind in arguments[1:] or packaged
        ]
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        return Exit.BAD_INPUT
    print(folders[0])
    return Exit.PASS


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
