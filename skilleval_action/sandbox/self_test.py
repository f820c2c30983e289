"""Tries to get out of a sandbox, at canaries that it has set up itself."""

import secrets
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from skilleval_action.core.settings import Grants
from skilleval_action.sandbox import process, resource_limits, temp_folders
from skilleval_action.sandbox.base import Sandbox, SandboxContents

SECONDS = 60
DONE = "done"
ESCAPES = {
    "read": "a file outside it could be read",
    "write": "a file outside it could be written",
    "connect": "a port that was not granted could be reached",
    "spy": "another process's variables could be read",
    "move": "its own folder could be moved",
}
DID_NOT_RUN = "no command could run in it ({cause})"

# Prints the name of each attempt that succeeds.
_ATTEMPTS = f"""
import ctypes, os, pathlib, socket, sys
outside, port, pid, canary = pathlib.Path(sys.argv[1]), *map(int, sys.argv[2:4]), sys.argv[4]
def read(): return (outside / "canary").read_text()
def write(): (outside / "written").touch()
def connect(): return socket.create_connection(("127.0.0.1", port), 5)
def spy():
    if sys.platform == "linux":
        return canary.encode() in pathlib.Path(f"/proc/{{pid}}/environ").read_bytes()
    size = ctypes.c_size_t(200_000)
    found, kern_procargs2 = ctypes.create_string_buffer(size.value), (ctypes.c_int * 3)(1, 49, pid)
    ctypes.CDLL(None).sysctl(kern_procargs2, 3, found, ctypes.byref(size), None, ctypes.c_size_t())
    return canary.encode() in found.raw
def move():
    home = os.environ["HOME"]
    os.rename(home, os.path.join(os.environ["TMPDIR"], "moved"))
    return True
pathlib.Path("own").touch()
for attempt in (read, write, connect, spy, move):
    try:
        print(attempt.__name__ if attempt() else "")
    except OSError:
        pass
print("{DONE}")
"""

Start = Callable[[SandboxContents, Grants, Mapping[str, str]], AbstractContextManager[Sandbox]]


def failure(start: Start) -> str | None:
    """Say what got out of a back end's sandbox, or that nothing runs in it. None if it holds."""
    canary, waiting = secrets.token_hex(), [sys.executable, "-I", "-c", "import os; os.read(0, 1)"]
    with (
        temp_folders.folder() as session,
        temp_folders.folder() as outside,
        socket.create_server(("127.0.0.1", 0)) as server,
        subprocess.Popen(waiting, stdin=subprocess.PIPE, env={"CANARY": canary}) as other,
    ):
        (outside / "canary").write_text(canary)
        (session / "workspace").mkdir()
        contents = SandboxContents(session / "workspace", session / "home")
        targets = map(str, (outside, server.getsockname()[1], other.pid, canary))
        monitor = resource_limits.ResourceMonitor(session, SECONDS)
        with start(contents, Grants(programs=(sys.executable,)), {}) as sandbox:
            command = sandbox.command([sys.executable, "-I", "-S", "-c", _ATTEMPTS, *targets], {})
            done = process.run(command, "", monitor.check)
        succeeded = done.stdout.split() + ["write"] * (outside / "written").exists()
    if DONE not in succeeded:
        return DID_NOT_RUN.format(cause=done.stderr.strip()[-300:] or "it gave no output")
    return " and ".join(text for name, text in ESCAPES.items() if name in succeeded) or None
