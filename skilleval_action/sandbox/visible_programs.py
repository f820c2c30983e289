"""Which of the machine's files a sandbox may see: the system's programs, and granted ones."""

import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from skilleval_action.core.settings import Grants

_ON_MACOS = sys.platform == "darwin"
SYSTEM_PATH = (
    "/opt/homebrew/bin:" * _ON_MACOS
    + "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
)
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
# Of a program's own prefix. Java and Maven need the last five; conf/ as a whole has passwords.
_PREFIX_PARTS = (
    *("lib", "libexec", "conf/security", "conf/logging.properties"),
    *("bin/m2.conf", "boot", "conf/logging"),
)
VERSION_MANAGER_SECONDS = 10
_CONFIGURATION = (
    *("alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "os-release"),
    *("protocols", "services", "ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust"),
)
_SYSTEM_PREFIXES = (Path("/usr"), Path("/usr/local"), Path("/"))
# Not /System as a whole, which holds the users' disk, nor Homebrew's etc and var.
_MACOS = (
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
    *("/Library/Apple", "/Library/Developer/CommandLineTools", "/Library/Fonts"),
    *("/Library/Frameworks", "/Library/Java", "/Applications/Xcode.app", "/etc/ssl/cert.pem"),
    *("/var/select", "/var/db/xcode_select_link", "/var/db/timezone"),
    *(f"/opt/homebrew/{part}" for part in _PARTS),
    *(
        f"{prefix}/{part}"
        for prefix in ("/opt/homebrew", "/usr/local")
        for part in ("Cellar", "opt", "etc/ca-certificates", "etc/openssl@3/openssl.cnf")
    ),
)
# Not /usr as a whole: containers keep the checkout in /usr/src.
SYSTEM = (
    *(root / part for root in _SYSTEM_PREFIXES for part in _PARTS),
    *(Path("/etc", name) for name in _CONFIGURATION),
    *map(Path, _MACOS if _ON_MACOS else ()),
)


def in_system(name: str) -> bool:
    found = shutil.which(name, path=SYSTEM_PATH)
    return bool(found and _is_system(Path(found).resolve()))


def locate(program: str, environ: Mapping[str, str]) -> Path | None:
    if program.startswith("~/"):
        program = environ.get("HOME", "~") + program[1:]
    found = shutil.which(program, path=environ.get("PATH", os.defpath))
    return Path(found).absolute() if found else None


def granted(grants: Grants, environ: Mapping[str, str]) -> dict[str, Path | None]:
    """Map each granted program, and each MCP server's, to its path, or None if not installed."""
    servers = [server.command[0] for server in grants.mcp_servers.values() if server.command]
    names = (*grants.programs, *(name for name in servers if not in_system(name)))
    return {name: _resolve_shim(name, environ) for name in names}


def installed(grants: Grants, environ: Mapping[str, str]) -> list[Path]:
    """Return the granted programs that this machine has."""
    return list(filter(None, granted(grants, environ).values()))


def _resolve_shim(name: str, environ: Mapping[str, str]) -> Path | None:
    """Find a program, looking behind a version manager's shim, which needs the user's home."""
    found = locate(name, environ)
    if not found or found.parent.name != "shims":
        return found
    folders = environ.get("PATH", os.defpath).split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if Path(folder).name != "shims")
    root = found.parent.parent
    manager = root.name.lstrip(".")
    program = shutil.which(manager, path=f"{root}/bin{os.pathsep}{path}")
    own = ("HOME", "PATH", f"{manager.upper()}_")
    variables = tuple(pair for pair in environ.items() if pair[0].startswith(own))
    behind = _ask_version_manager(program, found.name, variables) if program else None
    return behind or locate(name, {**environ, "PATH": path})


@functools.cache
def _ask_version_manager(
    manager: str, name: str, variables: tuple[tuple[str, str], ...]
) -> Path | None:
    # Away from the checkout, whose files must not choose what is brought into the sandbox.
    try:
        said = subprocess.check_output(
            [manager, "which", name],
            cwd="/",
            env=dict(variables),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=VERSION_MANAGER_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    path = Path(os.fsdecode(said.strip()))
    return path if path.is_absolute() and path.is_file() else None


def by_name(granted: Sequence[Path]) -> dict[str, Path]:
    """Map command names to these programs. A Python gets both of its usual names."""
    pythons = [path for path in granted if re.fullmatch(r"python(3(\.\d+)?)?", path.name)]
    aliases = dict.fromkeys(("python", "python3"), pythons[0]) if pythons else {}
    return aliases | {program.name: program for program in granted}


def virtual_environment(program: Path) -> Path | None:
    prefixes = (path.parent.parent for path in (program, program.resolve()))
    return next((prefix for prefix in prefixes if (prefix / "pyvenv.cfg").exists()), None)


def environment_folders(granted: Sequence[Path]) -> list[Path]:
    """Return folders for PATH: Python finds its virtual environment only if started from there."""
    return [path.parent for path in granted if virtual_environment(path) == path.parent.parent]


def files_of(program: Path) -> Iterator[Path]:
    """Yield the paths that a program needs, but never all of ~/.local or a checkout."""
    real, found = program.resolve(), []
    if environment := virtual_environment(program):
        found = [environment / name for name in ("bin", "lib", "pyvenv.cfg")]
        real = (environment / "bin" / "python").resolve()
    prefix = real.parent.parent
    if packages := [folder for folder in real.parents if folder.name == "node_modules"]:
        found += packages[-1:]
    elif real.parent.name != "bin" or (prefix / ".git").exists():
        found += [real]
    else:
        found += [prefix / "bin" if environment else real]
        found += [prefix / part for part in _PREFIX_PARTS if prefix not in _SYSTEM_PREFIXES]
    yield from (path for path in found if path.exists() and not _is_system(path))


def checkouts_in_system() -> list[Path]:
    """Return the repositories around the working folder that lie among the system's files."""
    here = Path.cwd()
    return [path for path in (here, *here.parents) if (path / ".git").exists() and _is_system(path)]


def _is_system(path: Path) -> bool:
    return not {path, *path.parents}.isdisjoint(SYSTEM)
