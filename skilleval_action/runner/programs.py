"""Which of the machine's files a sandbox may see: the system's programs, and granted ones."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from skilleval_action.settings import Grants

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share")
_CONFIGURATION = (
    *("alternatives", "fonts", "ld.so.cache", "localtime", "mime.types", "os-release"),
    *("protocols", "services", "ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust"),
)
# Not /usr as a whole: containers keep the checkout in /usr/src.
SYSTEM = (
    *(Path(root, part) for root in ("/usr", "/usr/local", "/") for part in _PARTS),
    *(Path("/etc", name) for name in _CONFIGURATION),
)


def in_system(name: str) -> bool:
    found = shutil.which(name, path=SYSTEM_PATH)
    return bool(found and _is_system(Path(found).resolve()))


def locate(program: str, environ: Mapping[str, str]) -> Path | None:
    if program.startswith("~/"):
        program = environ.get("HOME", "~") + program[1:]
    found = shutil.which(program, path=environ.get("PATH", os.defpath))
    return Path(found).absolute() if found else None


def granted(grants: Grants, environ: Mapping[str, str]) -> dict[str, Path]:
    """By name, those that are installed. A stdio MCP server's program counts as granted."""
    servers = [server.command[0] for server in grants.mcp_servers.values() if server.command]
    located = (locate(program, environ) for program in (*grants.programs, *servers))
    return {path.name: path for path in located if path}


def files_of(program: Path) -> Iterator[Path]:
    """What it takes to run a program: never all of a folder such as ~/.local or a checkout."""
    real = program.resolve()
    if packages := [folder for folder in real.parents if folder.name == "node_modules"]:
        found = [packages[-1]]
    else:
        found = [real]
        prefix = real.parent.parent
        if real.parent.name == "bin" and not (prefix / ".git").exists():
            found += [prefix / "lib", prefix / "libexec"]
    yield from (path for path in found if path.exists() and not _is_system(path))


def _is_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM)
