"""Runs a program with bounded output, and leaves none of its processes behind."""

import contextlib
import os
import selectors
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skilleval_action.sandbox import cleanup, resource_limits

TICK_SECONDS = 0.05
DRAIN_SECONDS = 1
MAX_OUTPUT_BYTES = 8_000_000
CHUNK_BYTES = 65_536


@dataclass(frozen=True)
class ProcessSpec:
    argv: Sequence[str]
    cwd: Path
    environ: Mapping[str, str]
    owns: Path | None = None
    """Without a sandbox: the folder by which children that left its process group are found."""


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    """None when it was ended from outside."""
    stdout: str
    stderr: str
    overflowed: bool


def run(
    command: ProcessSpec,
    stdin: str,
    must_end: Callable[[], object],
    *,
    on_line: Callable[[bytes], None] | None = None,
    max_bytes: int = MAX_OUTPUT_BYTES,
) -> Finished:
    """Run until it exits, prints too much, or `must_end()`. With `on_line`, stdout is not kept."""
    pipe, others = subprocess.PIPE, cleanup.pids()
    with (
        subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env=command.environ,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            bufsize=0,
            start_new_session=True,
        ) as child,
        cleanup.if_killed(command.owns, child.pid),
        resource_limits.applied_to(cleanup.ProcessTree(child.pid, command.owns, others)) as tree,
        selectors.DefaultSelector() as selector,
    ):
        pipes = _Pipes(selector, child, stdin.encode(errors="replace"), on_line)
        try:
            while child.poll() is None and pipes.total <= max_bytes and not must_end():
                if pipes.open:
                    pipes.pump(TICK_SECONDS)
                else:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        child.wait(TICK_SECONDS)
            exit_code = child.returncode
        finally:
            tree.kill()
        deadline = time.monotonic() + DRAIN_SECONDS
        while pipes.open and pipes.total <= max_bytes and time.monotonic() < deadline:
            pipes.pump(TICK_SECONDS)
    overflowed = pipes.total > max_bytes
    stdout, stderr = (data.decode("utf-8-sig", "replace") for data in (pipes.stdout, pipes.stderr))
    return Finished(None if overflowed else exit_code, stdout, stderr, overflowed)


class _Pipes:
    def __init__(
        self,
        selector: selectors.BaseSelector,
        child: subprocess.Popen[bytes],
        stdin: bytes,
        on_line: Callable[[bytes], None] | None,
    ) -> None:
        assert child.stdin and child.stdout and child.stderr
        self.stdout, self.stderr, self.total = bytearray(), bytearray(), 0
        self._selector, self._on_line = selector, on_line
        self._stdin, self._unsent = child.stdin, memoryview(stdin)
        os.set_blocking(child.stdin.fileno(), False)
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ, self.stdout)
        selector.register(child.stderr, selectors.EVENT_READ, self.stderr)

    @property
    def open(self) -> bool:
        return bool(self._selector.get_map())

    def pump(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            if key.data is None:
                self._send()
            elif chunk := os.read(key.fd, CHUNK_BYTES):
                self._keep(key.data, chunk)
            else:
                self._selector.unregister(key.fileobj)

    def _send(self) -> None:
        try:
            sent = os.write(self._stdin.fileno(), self._unsent[:CHUNK_BYTES])
        except BrokenPipeError:
            sent = len(self._unsent)
        self._unsent = self._unsent[sent:]
        if not self._unsent:
            self._selector.unregister(self._stdin)
            self._stdin.close()

    def _keep(self, buffer: bytearray, chunk: bytes) -> None:
        self.total += len(chunk)
        buffer += chunk
        if self._on_line and buffer is self.stdout and b"\n" in chunk:
            *lines, buffer[:] = bytes(buffer).split(b"\n")
            for line in lines:
                self._on_line(line)
