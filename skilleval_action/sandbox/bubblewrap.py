"""The bubblewrap sandbox: an allow-list of files at fixed paths, and no network of its own."""

import contextlib
import functools
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from skilleval_action.core.settings import Grants
from skilleval_action.sandbox import (
    base,
    egress_proxy,
    etc_files,
    resource_limits,
    socket_server,
    temp_folders,
    visible_programs,
)
from skilleval_action.sandbox.egress_proxy import LOOPBACK, PROXY_PORT

NAME = "bubblewrap"
OWN_LOOPBACK = True
ROOT = Path("/session")
"""Where the folder that holds the workspace appears, so that no request names a random path."""
PROGRAMS = Path("/opt/programs")
AGENT = Path("/opt/agent")
PROBE_SECONDS = 10

NOT_LINUX = (
    "The sandbox needs Linux or macOS. Run skilleval in a Linux container or virtual machine."
)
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
  { "$0" -d -d "$1" "$2" </dev/null 2>&1 >/dev/null & } |
    { while read -r line; do case $line in *listening*) break;; esac; done; }
  shift 2
done
shift
exec "$@"
"""


def problem() -> str | None:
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


def inside(contents: base.SandboxContents, path: Path) -> Path:
    mounts = [(ROOT, contents.workspace.parent)]
    mounts += [(AGENT / name, source) for name, source in contents.agent_files.items()]
    found = (at / path.relative_to(source) for at, source in mounts if path.is_relative_to(source))
    return next(found, path)


@contextlib.contextmanager
def start(
    contents: base.SandboxContents, grants: Grants, environ: Mapping[str, str]
) -> Iterator[base.Sandbox]:
    with contextlib.ExitStack() as stack:
        private, tmp = stack.enter_context(temp_folders.folder()), contents.make_folders()
        granted = visible_programs.installed(grants, environ)
        variables = _variables(contents, granted)
        ports = {port: socket for port, socket in contents.ports.items() if socket}
        if hosts := egress_proxy.granted(grants):
            ports[PROXY_PORT] = private / "proxy"
            serve = functools.partial(egress_proxy.serve, hosts)
            stack.enter_context(socket_server.serving(serve, ports[PROXY_PORT]))
            variables |= egress_proxy.PROXY_VARIABLES
        hidden = visible_programs.checkouts_in_system()
        prefix = [
            *(shutil.which("bwrap") or "bwrap", *_ISOLATION),
            *("--bind", tmp, "/tmp", "--bind", tmp, "/dev/shm"),
            *("--ro-bind", etc_files.folder(), "/etc"),
            *_system(),
            *(part for path in hidden for part in ("--tmpfs", path)),
            *_granted_programs(granted),
            *_mounts(contents, ports),
            *("--remount-ro", "/dev", "--remount-ro", "/"),
            *("--chdir", inside(contents, contents.workspace)),
            *_process_limit(),
            *bridges(ports, hosts, "/run/socat", PROXY_PORT),
        ]
        # The sandbox's own HOME, PATH and proxy win over granted variables of the same name.
        variables = base.passed(grants.env, environ) | variables
        yield base.Sandbox([str(part) for part in prefix], contents.workspace, variables)


def _variables(contents: base.SandboxContents, granted: Sequence[Path]) -> dict[str, str]:
    own = visible_programs.environment_folders(granted)
    path = [*(inside(contents, folder) for folder in contents.extra_path), *own, PROGRAMS]
    home = inside(contents, contents.home)
    basic = base.basic_variables(home, Path("/tmp"), [*path, visible_programs.SYSTEM_PATH])
    return contents.with_software(basic, ROOT)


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
    """Have the kernel hold back a fork bomb until `ResourceMonitor` sees it. Root is exempt."""
    if not visible_programs.in_system("prlimit"):
        return []
    most, (allowed, _) = 2 * resource_limits.MAX_THREADS, resource.getrlimit(resource.RLIMIT_NPROC)
    return [] if 0 <= allowed <= most else ["prlimit", f"--nproc={most}"]


def _granted_programs(granted: Sequence[Path]) -> Iterator[Path | str]:
    for path in dict.fromkeys(
        path for program in granted for path in visible_programs.files_of(program)
    ):
        yield from ("--ro-bind", path, path)
    for name, program in visible_programs.by_name(granted).items():
        yield from ("--symlink", program.resolve(), PROGRAMS / name)


def _mounts(contents: base.SandboxContents, ports: Mapping[int, Path]) -> Iterator[Path | str]:
    """Yield the bind options. No source may be below a folder that the sandbox can replace."""
    writable = (contents.workspace, contents.home, *contents.writable)
    apart = [path for path in contents.extra_path if not any(map(path.is_relative_to, writable))]
    read_only = {inside(contents, path): path for path in (*apart, *contents.read_only)}
    read_only |= {inside(contents, link): path for link, path in contents.links.items()}
    read_only |= {AGENT / name: path for name, path in contents.agent_files.items()}
    read_only |= {Path(f"/run/{port}"): socket for port, socket in ports.items()}
    read_only[Path("/run/socat")] = Path(shutil.which("socat") or "socat")
    mounts = {target: ("--ro-bind", source) for target, source in read_only.items()}
    mounts |= {inside(contents, path): ("--bind", path) for path in writable}
    # Java takes the home folder from /etc/passwd, not from HOME.
    mounts[ROOT / "home"] = ("--bind", contents.home)
    for target in sorted(mounts):  # a folder before what is in it
        yield from (*mounts[target], target)


def bridges(
    ports: Mapping[int, Path], hosts: Sequence[egress_proxy.Host], socat: str, proxy_port: int
) -> Iterator[str]:
    """Yield what goes before a command so that it finds these ports on its own loopback."""
    yield from ("/bin/sh", "-c", _BRIDGES, socat)
    targets = {port: f"UNIX-CONNECT:/run/{port}" for port in ports}
    # Programs do not use a proxy for loopback, so a granted local port is forwarded as it is.
    for name, port in hosts:
        if name in LOOPBACK and port:
            targets[port] = f"PROXY:127.0.0.1:{name}:{port},proxyport={proxy_port}"
    for port, target in targets.items():
        yield from (f"TCP4-LISTEN:{port},bind=127.0.0.1,fork,nodelay,backlog=64", target)
    yield "--"
