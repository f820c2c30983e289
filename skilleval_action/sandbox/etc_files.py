"""The sandbox's /etc: the files that installed programs need, and none that may hold a secret."""

import atexit
import contextlib
import functools
import hashlib
import re
import stat
import threading
from collections.abc import Iterator
from pathlib import Path

from skilleval_action.sandbox import temp_folders, visible_programs

ETC = Path("/etc")
DPKG_STATUS = Path("/var/lib/dpkg/status")

# Programs do not start without these, which hold no credentials and are often generated or edited.
_ESSENTIAL = (
    *("java*/**/java.security", "java*/**/*.policy", "java*/**/jvm*.cfg", "java*/**/nss.cfg"),
    *("crypto-policies/back-ends/*.config", "m2.conf", "maven/m2.conf", "papersize"),
    *("libreoffice/registry/**/*.xcd", "libreoffice/sofficerc", "texmf/web2c/texmf.cnf"),
    "R/Renviron",
)
# These would change the PATH of the agent's shell, or configure the agent itself.
_LEFT_OUT = ("profile", "profile.d", "bash.bashrc", "zsh", "environment", "claude-code", "codex")
_IDENTITY = {
    "passwd": "agent:x:1000:1000:Agent:/session/home:/bin/bash\n",
    "group": "agent:x:1000:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
}

_building = threading.Lock()


def folder() -> Path:
    """Return the copy of /etc that all sandboxes of a run share."""
    with _building:
        return _build(ETC, DPKG_STATUS)


@functools.cache
def _build(source: Path, dpkg_status: Path) -> Path:
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    copy = stack.enter_context(temp_folders.folder("skilleval.etc-")) / "etc"
    copy.mkdir()
    # The sandbox cannot make mount points in a read-only folder.
    mounted = [
        path for path in visible_programs.SYSTEM if path.is_relative_to("/etc") and path.exists()
    ]
    files = dict(_public_files(source, dpkg_status))
    files |= {Path(name): text.encode() for name, text in _IDENTITY.items()}
    files |= {path.relative_to("/etc"): b"" for path in mounted if path.is_file()}
    for path in filter(Path.is_dir, mounted):
        (copy / path.relative_to("/etc")).mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(data)
    return copy


def _public_files(source: Path, dpkg_status: Path) -> Iterator[tuple[Path, bytes]]:
    """Yield the world-readable files that are essential or still as a package shipped them."""
    essential = {path.relative_to(source) for glob in _ESSENTIAL for path in source.glob(glob)}
    shipped = _shipped_hashes(dpkg_status)
    for name in {*essential, *shipped}:
        if name.parts[0] in _LEFT_OUT:
            continue
        with contextlib.suppress(OSError):
            mode = (source / name).stat().st_mode
            if stat.S_ISREG(mode) and mode & stat.S_IROTH:
                data = (source / name).read_bytes()
                md5 = hashlib.md5(data, usedforsecurity=False).hexdigest()
                if name in essential or md5 == shipped[name]:
                    yield name, data


def _shipped_hashes(dpkg_status: Path) -> dict[Path, str]:
    text = dpkg_status.read_text("utf-8", "replace") if dpkg_status.is_file() else ""
    return {Path(name): md5 for name, md5 in re.findall(r"\n /etc/(\S+) ([0-9a-f]{32})", text)}
