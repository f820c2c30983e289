"""The bubblewrap sandbox: an allow-list of files at fixed paths, and no network of its own."""

import contextlib
import functools
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skilleval_action.core import redaction
from skilleval_action.core.outcome import Reason
from skilleval_action.core.settings import Grants
from skilleval_action.core.work import CommandResult
from skilleval_action.sandbox import (
    egress_proxy,
    etc_files,
    process,
    resource_limits,
    socket_server,
    temp_folders,
    visible_programs,
)

ROOT = Path("/session")
"""Where the folder that holds the workspace appears, so that no request names a random path."""
PROGRAMS = Path("/opt/programs")
PROXY_PORT = 18_418
LOOPBACK = ("localhost", "127.0.0.1")
PROXY_VARIABLES = {
    **dict.fromkeys(
        ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{PROXY_PORT}"
    ),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(LOOPBACK)),
    "NODE_USE_ENV_PROXY": "1",
}
PROBE_SECONDS = 10

NOT_LINUX = "The sandbox needs Linux. Run skilleval in a Linux container or virtual machine."
NOT_INSTALLED = "The sandbox needs bubblewrap and socat. As root: apt-get install bubblewrap socat"
REFUSED = (
    "bubblewrap cannot start ({error}). On Ubuntu: sudo sysctl -w "
    "kernel.apparmor_restrict_unprivileged_userns=0. A container must allow user namespaces and "
    "a new /proc, as Docker's --privileged does."
)

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"),
)
# Starts one socat for each pair of addresses before `--`, and the program once all of them listen.
_BRIDGES = """
while [ "$1" != -- ]; do
  { /run/socat -d -d "$1" "$2" </dev/null 2>&1 >/dev/null & } |
    { while read -r line; do case $line in *listening*) break;; esac; done; }
  shift 2
done
shift
exec "$@"
"""


@dataclass(frozen=True)
class SandboxContents:
    """All that a sandbox holds besides the system. The folders lie beside the workspace."""

    workspace: Path
    home: Path
    writable: Sequence[Path] = ()
    extra_path: Sequence[Path] = ()
    read_only: Mapping[Path, Path] = field(default_factory=dict)
    """By path inside."""
    ports: Mapping[int, Path] = field(default_factory=dict)
    """Loopback ports inside, each of which leads to a Unix socket outside."""

    def inside(self, path: Path) -> Path:
        folder = self.workspace.parent
        return ROOT / path.relative_to(folder) if path.is_relative_to(folder) else path


def available() -> bool:
    return problem() is None


def problem() -> str | None:
    """Why there is no sandbox, and how to get one."""
    if sys.platform != "linux":
        return NOT_LINUX
    bwrap = shutil.which("bwrap")
    return _probe(bwrap) if bwrap and shutil.which("socat") else NOT_INSTALLED


@functools.cache
def _probe(bwrap: str) -> str | None:
    argv = [bwrap, *_ISOLATION, *_system(), "/bin/sh", "-c", ":"]
    try:
        tried = subprocess.run(argv, capture_output=True, text=True, timeout=PROBE_SECONDS, env={})
    except (OSError, subprocess.TimeoutExpired) as error:
        return REFUSED.format(error=error)
    return REFUSED.format(error=tried.stderr.strip()) if tried.returncode else None


def run(
    argv: Sequence[str],
    workspace: Path,
    home: Path,
    grants: Grants,
    environ: Mapping[str, str],
    *,
    stdin: str = "",
    timeout: float,
    extra_path: Sequence[Path] = (),
    mounts: Sequence[Path] = (),
) -> CommandResult:
    """Run a repository's code. Without a sandbox nothing is run, and `stderr` says why."""
    if why := problem():
        return CommandResult(exit_code=None, stderr=why, reason=Reason.NOT_GRANTED)
    watch = resource_limits.ResourceMonitor(workspace.parent, timeout)
    with confined(SandboxContents(workspace, home, mounts, extra_path), grants, environ) as box:
        done = process.run(box.command(argv, {}), stdin, watch.check)
    fault = (
        resource_limits.too_much_output(process.MAX_OUTPUT_BYTES)
        if done.overflowed
        else watch.fault
    )
    stderr = f"{fault.detail}\n{done.stderr}".strip() if fault else done.stderr
    scrubber = redaction.Redactor(environ, grants.env)
    return CommandResult(
        exit_code=done.exit_code,
        stdout=scrubber.text(done.stdout),
        stderr=scrubber.text(stderr),
        reason=fault.reason if fault else None,
    )


@dataclass(frozen=True)
class Bubblewrap:
    """Makes the commands that run in one place."""

    prefix: Sequence[str]
    cwd: Path
    environ: Mapping[str, str]
    owns: Path | None = None

    def command(self, argv: Sequence[str], environ: Mapping[str, str]) -> process.ProcessSpec:
        merged = {**self.environ, **environ}
        return process.ProcessSpec([*self.prefix, *argv], self.cwd, merged, self.owns)


def passed(names: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in names if name in environ}


def unconfined(contents: SandboxContents, grants: Grants, environ: Mapping[str, str]) -> Bubblewrap:
    """A session's own folders and environment, and nothing to keep a program within them."""
    folder = contents.workspace.parent
    for needed in (contents.home, folder / "tmp"):
        needed.mkdir(exist_ok=True)
    granted = [program.parent for program in _installed(grants, environ)]
    usual = environ.get("PATH", visible_programs.SYSTEM_PATH)
    off_path = [folder for folder in granted if str(folder) not in usual.split(":")]
    path = [*contents.extra_path, *off_path, usual]
    variables = _variables(contents.home, folder / "tmp", path) | passed(grants.env, environ)
    return Bubblewrap((), contents.workspace, variables, owns=folder)


@contextlib.contextmanager
def confined(
    contents: SandboxContents, grants: Grants, environ: Mapping[str, str]
) -> Iterator[Bubblewrap]:
    with contextlib.ExitStack() as stack:
        private = stack.enter_context(temp_folders.folder())
        tmp = contents.workspace.parent / "tmp"
        for needed in (contents.home, tmp):
            needed.mkdir(exist_ok=True)
        granted = _installed(grants, environ)
        # Python finds its virtual environment only when it is started from there.
        own = [
            p.parent for p in granted if visible_programs.virtual_environment(p) == p.parent.parent
        ]
        path = [
            *map(contents.inside, contents.extra_path),
            *own,
            PROGRAMS,
            visible_programs.SYSTEM_PATH,
        ]
        variables = _variables(contents.inside(contents.home), Path("/tmp"), path)
        ports = dict(contents.ports)
        if hosts := egress_proxy.granted(grants):
            ports[PROXY_PORT] = private / "proxy"
            serve = functools.partial(egress_proxy.serve, hosts)
            stack.enter_context(socket_server.serving(serve, ports[PROXY_PORT]))
            variables |= PROXY_VARIABLES
        files = {Path(f"/run/{port}"): socket for port, socket in ports.items()}
        files[Path("/run/socat")] = Path(shutil.which("socat") or "socat")
        prefix = [
            *(shutil.which("bwrap") or "bwrap", *_ISOLATION),
            *(
                "--bind",
                tmp,
                "/tmp",
                "--bind",
                tmp,
                "/dev/shm",
                "--ro-bind",
                etc_files.folder(),
                "/etc",
            ),
            *_system(),
            *(
                part
                for path in visible_programs.checkouts_in_system()
                for part in ("--tmpfs", path)
            ),
            *_granted_programs(granted),
            *_mounts(contents, files),
            *("--remount-ro", "/dev", "--remount-ro", "/"),
            *("--chdir", contents.inside(contents.workspace)),
            *_process_limit(),
            *("/bin/sh", "-c", _BRIDGES, "sandbox", *_bridges(ports, hosts), "--"),
        ]
        # The sandbox's own HOME, PATH and proxy win over granted variables of the same name.
        variables = passed(grants.env, environ) | variables
        yield Bubblewrap([str(part) for part in prefix], contents.workspace, variables)


def _variables(home: Path, tmp: Path, path: Sequence[object]) -> dict[str, str]:
    folders = ":".join(map(str, path))
    return {"HOME": str(home), "TMPDIR": str(tmp), "PATH": folders, "LANG": "C.UTF-8"}


@functools.cache
def _system() -> list[str]:
    options = []
    for path in visible_programs.SYSTEM:
        if path.is_symlink() and not path.is_relative_to("/etc"):
            options += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            options += ["--ro-bind", str(path), str(path)]
    return options


def _process_limit() -> list[str]:
    """Has the kernel hold back a runaway fork until `limits.Watch` sees it. Root is exempt."""
    if not visible_programs.in_system("prlimit"):
        return []
    most, (allowed, _) = 2 * resource_limits.MAX_THREADS, resource.getrlimit(resource.RLIMIT_NPROC)
    return [] if 0 <= allowed <= most else ["prlimit", f"--nproc={most}"]


def _installed(grants: Grants, environ: Mapping[str, str]) -> list[Path]:
    return list(filter(None, visible_programs.granted(grants, environ).values()))


def _granted_programs(granted: Sequence[Path]) -> Iterator[Path | str]:
    for path in dict.fromkeys(
        path for program in granted for path in visible_programs.files_of(program)
    ):
        yield from ("--ro-bind", path, path)
    for name, program in visible_programs.by_name(granted).items():
        yield from ("--symlink", program.resolve(), PROGRAMS / name)


def _mounts(contents: SandboxContents, files: Mapping[Path, Path]) -> Iterator[Path | str]:
    """No source may lie below a folder that the sandbox can replace with a link."""
    writable = (contents.workspace, contents.home, *contents.writable)
    apart = [path for path in contents.extra_path if not any(map(path.is_relative_to, writable))]
    read_only = {contents.inside(path): path for path in apart} | {**files, **contents.read_only}
    mounts = {inside: ("--ro-bind", outside) for inside, outside in read_only.items()}
    mounts |= {contents.inside(path): ("--bind", path) for path in writable}
    # Java takes the home folder from /etc/passwd, not from HOME.
    mounts[ROOT / "home"] = ("--bind", contents.home)
    for inside in sorted(mounts):  # a folder before what is in it
        yield from (*mounts[inside], inside)


def _bridges(ports: Mapping[int, Path], hosts: Sequence[egress_proxy.Host]) -> Iterator[str]:
    targets = {port: f"UNIX-CONNECT:/run/{port}" for port in ports}
    # Programs do not use a proxy for loopback, so a granted local port is forwarded as it is.
    for name, port in hosts:
        if name in LOOPBACK and port:
            targets[port] = f"PROXY:127.0.0.1:{name}:{port},proxyport={PROXY_PORT}"
    for port, target in targets.items():
        yield from (f"TCP4-LISTEN:{port},bind=127.0.0.1,fork,nodelay,backlog=64", target)
