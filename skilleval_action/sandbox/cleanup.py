"""Finds and ends a session's processes and removes its folders, even if skilleval is killed.

Run as a script, this is the process that does so once skilleval is gone. It therefore imports
only the standard library.
"""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

KILL_SECONDS = 5
HAS_PROC = sys.platform == "linux"
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")

_sending = threading.Lock()


class Process(NamedTuple):
    started: int
    pid: int
    parent: int
    session: int
    threads: int
    resident_bytes: int


class ProcessTree:
    """A session leader and all that it started."""

    def __init__(self, leader: int, folder: Path | None, others: frozenset[int]) -> None:
        """Only the tree uses `folder`, and the process ids in `others` are no part of it."""
        self.leader, self._folder, self._others = leader, folder, others
        self._started: dict[int, int] = {}

    def processes(self) -> list[Process]:
        table = None if HAS_PROC else _ask_ps()
        listed, read = (pids(), _read) if table is None else (frozenset(table), table.get)
        members: dict[int, Process] = {}
        unknown = sorted(listed - self._others)
        for process in sorted(filter(None, map(read, unknown))):  # parents first
            if (
                process.session == self.leader
                or process.parent in members
                or self._started.get(process.pid) == process.started
                or self._uses_folder(process.pid)
            ):
                members[process.pid] = process
        self._others = listed.difference(members)
        self._started = {pid: process.started for pid, process in members.items()}
        return list(members.values())

    def kill(self) -> None:
        """Kill the processes until none is left, since they may start others meanwhile."""
        deadline = time.monotonic() + KILL_SECONDS
        _signal(-self.leader, signal.SIGSTOP)  # so that children keep their parents until listed
        alive = self.processes()
        _signal(-self.leader, signal.SIGKILL)
        while alive and time.monotonic() < deadline:
            for process in alive:
                _signal(process.pid, signal.SIGKILL)
            time.sleep(0.002)
            alive = self.processes()

    def _uses_folder(self, pid: int) -> bool:
        """Tell whether its home or working folder is the tree's, which gives away a daemon."""
        if self._folder is None:
            return False
        try:
            if Path(f"/proc/{pid}/cwd").readlink().is_relative_to(self._folder):
                return True
            home = b"\0HOME=" + bytes(self._folder) + b"/"
            return home in b"\0" + Path(f"/proc/{pid}/environ").read_bytes()
        except OSError:
            return False


def pids() -> frozenset[int]:
    if not HAS_PROC:
        return frozenset(_ask_ps())
    names = (path.name for path in Path("/proc").iterdir())
    return frozenset(map(int, filter(str.isdigit, names)))


def _ask_ps() -> dict[int, Process]:
    """List the living processes on a system without /proc. Each counts as one thread."""
    columns = [f"-o{name}=" for name in ("pid", "ppid", "rss", "stat", "lstart")]
    listing = subprocess.run(["/bin/ps", "-A", *columns], capture_output=True, text=True, env={})
    found = {}
    for line in listing.stdout.splitlines():
        with contextlib.suppress(OSError, ValueError):
            *numbers, state, date = line.split(maxsplit=4)
            pid, parent, kilobytes = map(int, numbers)
            started = int(time.mktime(time.strptime(date.strip(), "%a %b %d %H:%M:%S %Y")))
            if not state.startswith("Z"):
                found[pid] = Process(started, pid, parent, os.getsid(pid), 1, 1024 * kilobytes)
    return found


def _read(pid: int) -> Process | None:
    """Read a process from /proc. Return None if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    if not fields or (fields[0] in b"ZX" and int(fields[17]) <= 1):
        return None
    started, parent, session, threads, pages = (int(fields[n]) for n in (19, 1, 3, 17, 21))
    return Process(started, pid, parent, session, threads, pages * PAGE_BYTES)


def _signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # Locked folders, or more levels than Python can descend.
        for program in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*program, folder], capture_output=True, check=False)


@contextlib.contextmanager
def if_killed(folder: Path | None, leader: int | None = None) -> Iterator[None]:
    """If skilleval dies in this block, end the tree of `leader`, or with none, remove `folder`."""
    entry = (str(folder) if folder else None, leader)
    _send(entry, wanted=True)
    try:
        yield
    finally:
        _send(entry, wanted=False)


def _send(entry: tuple[str | None, int | None], *, wanted: bool) -> None:
    # If the watchdog was killed, the run goes on without it.
    with _sending, contextlib.suppress(BrokenPipeError):
        os.write(_watchdog(), json.dumps([*entry, wanted]).encode() + b"\n")


@functools.cache
def _watchdog() -> int:
    """Start the watchdog, and return a pipe to it that closes only when this process ends."""
    read_end, write_end = os.pipe()
    subprocess.run(
        [sys.executable, "-I", "-S", __file__],
        stdin=read_end,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
        start_new_session=True,
        check=False,
    )
    os.close(read_end)
    return write_end


def _watch() -> None:
    left: set[tuple[Path | None, int | None]] = set()
    for line in sys.stdin:
        name, leader, wanted = json.loads(line)
        (left.add if wanted else left.discard)((Path(name) if name else None, leader))
    for folder, leader in left:
        if leader:
            ProcessTree(leader, folder, frozenset()).kill()
    for folder, leader in left:
        if folder and not leader:
            remove(folder)


# The fork takes the watchdog out of skilleval's tree, which may be killed as a whole.
if __name__ == "__main__" and os.fork() == 0:
    _watch()
