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


def granted(grants: Grants, environ: Mapping[str, str]) -> dict[str, Path | None]:
    """As the settings name them; None if not installed. An MCP server's program counts too."""
    servers = [server.command[0] for server in grants.mcp_servers.values() if server.command]
    names = (*grants.programs, *(name for name in servers if not in_system(name)))
    # A version manager's shim works only with all of that manager, and the user's home.
    folders = environ.get("PATH", os.defpath).split(os.pathsep)
    path = os.pathsep.join(folder for folder in folders if Path(folder).name != "shims")
    return {name: locate(name, {**environ, "PATH": path}) for name in names}


def virtual_environment(program: Path) -> Path | None:
    prefixes = (path.parent.parent for path in (program, program.resolve()))
    return next((prefix for prefix in prefixes if (prefix / "pyvenv.cfg").exists()), None)


def files_of(program: Path) -> Iterator[Path]:
    """What it takes to run a program: never all of a folder such as ~/.local or a checkout."""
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
        found += [prefix / "bin" if environment else real, prefix / "lib", prefix / "libexec"]
    yield from (path for path in found if path.exists() and not _is_system(path))


def checkouts_in_system() -> list[Path]:
    """A repository that happens to lie among the system's files is still not to be seen."""
    here = Path.cwd()
    return [path for path in (here, *here.parents) if (path / ".git").exists() and _is_system(path)]


def _is_system(path: Path) -> bool:
    return not {path, *path.parents}.isdisjoint(SYSTEM)
