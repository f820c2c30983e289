"""The sandbox for macOS, on Anthropic's sandbox-runtime, which also runs on Linux.

Files keep their own paths, and the session shares the machine's loopback ports.
"""

import contextlib
import functools
import json
import secrets
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skilleval_action.core.settings import Grants
from skilleval_action.sandbox import (
    base,
    bubblewrap,
    egress_proxy,
    self_test,
    socket_server,
    temp_folders,
    visible_programs,
)
from skilleval_action.sandbox.process import ProcessSpec

NAME = "sandbox-runtime"
OWN_LOOPBACK = False
PACKAGE, VERSION = "@anthropic-ai/sandbox-runtime", "0.0.84"
LINUX_PROXY_PORT = 3128
RUN = "run"
"""A folder for our scripts and the runtime's sockets, which the sandbox can read."""
SHARED_FOLDERS = (Path("/tmp/claude"), Path("/private/tmp/claude"))
"""sandbox-runtime lets every sandbox write to these."""

NOT_INSTALLED = f"The sandbox needs Node.js 22.12 or newer, and: npm install -g {PACKAGE}@{VERSION}"
NOT_PROVEN = "sandbox-runtime is not used, since in a test on this machine {failure}."


@dataclass(frozen=True)
class _Sandbox(base.Sandbox):
    """Starts each command from a script, so that only the confined side gets its variables.

    The runtime itself is unconfined, and must not look for programs on a session's PATH.
    """

    setup: str = ""

    def command(self, argv: Sequence[str], environ: Mapping[str, str]) -> ProcessSpec:
        pairs = (
            shlex.quote(f"{name}={value}") for name, value in {**self.environ, **environ}.items()
        )
        # Not `exec`: the runtime reports success for a command that a signal ended.
        lines = [f"export {' '.join(pairs)}", f"{self.setup} {shlex.join(argv)}", "exit $?"]
        script = self.cwd / RUN / secrets.token_hex(8)
        script.write_text("\n".join(lines), encoding="utf-8", errors="replace")
        outside = base.basic_variables(self.cwd, self.cwd / RUN, [visible_programs.SYSTEM_PATH])
        argv = [*self.argv, "/usr/bin/env", "-i", "/bin/sh", str(script)]
        return ProcessSpec(argv, self.cwd, outside, self.owns)


def problem() -> str | None:
    return _problem(shutil.which("node"), shutil.which("srt"))


@functools.cache
def _problem(node: str | None, srt: str | None) -> str | None:
    try:
        manifest = json.loads((Path(srt or "").resolve().parents[1] / "package.json").read_bytes())
    except (OSError, ValueError, IndexError):
        return NOT_INSTALLED
    if not (node and srt) or (manifest.get("name"), manifest.get("version")) != (PACKAGE, VERSION):
        return NOT_INSTALLED
    failure = self_test.failure(start)
    return failure and NOT_PROVEN.format(failure=failure)


def inside(contents: base.SandboxContents, path: Path) -> Path:
    return path


@contextlib.contextmanager
def start(
    contents: base.SandboxContents, grants: Grants, environ: Mapping[str, str]
) -> Iterator[base.Sandbox]:
    relays = [egress_proxy.Host("127.0.0.1", port) for port in contents.ports]
    hosts = [*egress_proxy.granted(grants), *relays]
    ports = [port for name, port in hosts if name in egress_proxy.LOOPBACK and port]
    with (
        temp_folders.folder() as private,
        socket_server.serving(functools.partial(egress_proxy.serve, hosts)) as proxy_port,
    ):
        tmp, granted = contents.make_folders(), visible_programs.installed(grants, environ)
        scripts, programs = private / RUN, private / "programs"
        for folder in (scripts, programs):
            folder.mkdir()
        for name, program in visible_programs.by_name(granted).items():
            (programs / name).symlink_to(program.resolve())
        runtime = Path(shutil.which("srt") or "srt").resolve()
        readable = [scripts, programs, runtime.parents[1] / "vendor"]
        readable += [path for program in granted for path in visible_programs.files_of(program)]
        settings = {
            "filesystem": _file_rules(contents, tmp, readable),
            "network": _network_rules(proxy_port, ports),
            # It searches its working folder for files to protect, and that folder is ours.
            "ripgrep": {"command": "true"},
        }
        (private / "settings.json").write_text(json.dumps(settings))

        path = [*contents.extra_path, *visible_programs.environment_folders(granted), programs]
        variables = base.basic_variables(contents.home, tmp, [*path, visible_programs.SYSTEM_PATH])
        variables = contents.with_software(variables, contents.workspace.parent)
        # claude ignores TMPDIR, and as root it runs no command unless told that it is confined.
        variables |= {"CLAUDE_CODE_TMPDIR": str(tmp), "IS_SANDBOX": "1"}
        setup = f"cd {shlex.quote(str(contents.workspace))} &&"
        if sys.platform == "linux":  # there the runtime does give a network of its own
            proxy_port = LINUX_PROXY_PORT
            setup += " " + shlex.join(bubblewrap.bridges({}, hosts, "socat", proxy_port))
        if egress_proxy.granted(grants):
            variables |= egress_proxy.proxy_variables(proxy_port)
        node = shutil.which("node") or "node"
        argv = [node, str(runtime), "--settings", str(private / "settings.json"), "--"]
        variables = base.passed(grants.env, environ) | variables
        yield _Sandbox(argv, private, variables, contents.workspace.parent, setup)


def _file_rules(
    contents: base.SandboxContents, tmp: Path, readable: Sequence[Path]
) -> dict[str, object]:
    writable = (contents.workspace, contents.home, tmp, *contents.writable)
    fixed = [path for path in contents.read_only if any(map(path.is_relative_to, writable))]
    if sys.platform == "darwin":
        # A folder with a protected path in it cannot be moved, and so not replaced by a link.
        fixed += [*(folder / temp_folders.LOCK for folder in writable), *SHARED_FOLDERS]
    # Not / itself, whose links such as /etc and /var must still be followed.
    everything = [
        path
        for path in Path("/").iterdir()
        if not path.is_symlink() and path.name not in ("dev", "proc", "sys")
    ]
    outside = (*visible_programs.SYSTEM, *readable, *contents.agent_files.values())
    shown = [path.resolve() for path in outside if path.exists()]
    shown += [*contents.links, *contents.links.values(), *contents.read_only, *contents.extra_path]
    return {
        "denyRead": _literal([*everything, *visible_programs.checkouts_in_system()]),
        "allowRead": _literal([*shown, *writable]),
        "allowWrite": _literal(writable),
        "denyWrite": _literal(fixed),
    }


def _network_rules(proxy_port: int, ports: Sequence[int]) -> dict[str, object]:
    """Allow nothing but these loopback ports and our own proxy, which knows the granted hosts."""
    return {
        "allowedDomains": [],
        "deniedDomains": [],
        "httpProxyPort": proxy_port,
        "socksProxyPort": proxy_port,
        "allowLocalPorts": ports,
    }


def _literal(paths: Iterable[Path]) -> list[dict[str, object]]:
    """Mark paths so that a `*` or `[` in one is not taken for a pattern."""
    return [{"path": str(path), "literal": True} for path in dict.fromkeys(paths)]
