"""The time, disk, memory and processes that a session may use."""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from skilleval_action.core.outcome import Control, Fault, Reason
from skilleval_action.sandbox.cleanup import HAS_PROC, PAGE_BYTES, Process, ProcessTree

MAX_FOLDER_BYTES = 1_000_000_000
MAX_FOLDER_FILES = 100_000
MIN_FREE_BYTES = 1_000_000
MEASURE_SECONDS = 0.5
MAX_MEMORY_BYTES = min(4_000_000_000, os.sysconf("SC_PHYS_PAGES") * PAGE_BYTES // 2)
MAX_THREADS = 2_000
"""Of all of a session's processes, each of which has at least one."""

TIMED_OUT = "No result after {seconds:g} s. Raise `timeout` in the settings if it needs longer."
TOO_MUCH_OUTPUT = "It printed more than the limit of {limit:,} bytes."
TOO_LARGE = "It wrote more than the limit of {size:,} bytes or {files:,} files."
TOO_MUCH_MEMORY = "It used more than the limit of {limit:,} bytes of memory."
TOO_MANY_THREADS = "It ran more than the limit of {limit:,} processes and threads at once."
DISK_FULL = "No space is left in {folder}. Free some, or point TMPDIR at another disk."

_control: ContextVar[Control | None] = ContextVar("control", default=None)
_tree: ContextVar[ProcessTree | None] = ContextVar("tree", default=None)


@contextlib.contextmanager
def cancellable_by(control: Control) -> Iterator[None]:
    """End whatever this thread runs in the block as soon as `control` says to stop."""
    token = _control.set(control)
    try:
        yield
    finally:
        _control.reset(token)


@contextlib.contextmanager
def applied_to(tree: ProcessTree) -> Iterator[ProcessTree]:
    """Make each `ResourceMonitor` that this thread checks in the block measure these processes."""
    # If the machine runs out of memory first, the kernel ends the largest of them, not skilleval.
    with contextlib.suppress(OSError):
        Path(f"/proc/{tree.leader}/oom_score_adj").write_text("1000")
    token = _tree.set(tree)
    try:
        yield tree
    finally:
        _tree.reset(token)


def too_much_output(limit: int) -> Fault:
    return Fault(Reason.OUTPUT_LIMIT, TOO_MUCH_OUTPUT.format(limit=limit))


def disk_full(folder: Path) -> Fault:
    return Fault(Reason.DISK_FULL, DISK_FULL.format(folder=folder))


class ResourceMonitor:
    """Checks the work in a folder against the limits, and keeps the first fault."""

    def __init__(self, folder: Path, timeout: float) -> None:
        self.fault: Fault | None = None
        self._folder, self._timeout, self._control = folder, timeout, _control.get()
        self._started = time.monotonic()
        self._measure_at = self._started + MEASURE_SECONDS
        self._count_at = self._started
        self._excluded = 0.0

    @property
    def seconds(self) -> float:
        return max(0, time.monotonic() - self._started - self._excluded)

    def exclude_time(self, seconds: float) -> None:
        """Leave time lost to the provider's faults out of the session's time."""
        self._excluded += seconds

    def check(self) -> Fault | None:
        self.fault = self.fault or self._new_fault()
        return self.fault

    def check_disk(self) -> Fault | None:
        full = shutil.disk_usage(self._folder).free < MIN_FREE_BYTES
        return disk_full(self._folder.parent) if full else None

    def _new_fault(self) -> Fault | None:
        if self._control and (reason := self._control.stopped()):
            return Fault(reason)
        if self.seconds > self._timeout:
            return Fault(Reason.TIMEOUT, TIMED_OUT.format(seconds=self._timeout))
        return self._process_fault() or self._folder_fault()

    def _process_fault(self) -> Fault | None:
        if not (tree := _tree.get()) or time.monotonic() < self._count_at:
            return None
        began = time.thread_time()
        detail = _excess(tree.processes())
        # Counting must not take more than a fiftieth of a core.
        pause = min(MEASURE_SECONDS, 50 * (time.thread_time() - began))
        self._count_at = time.monotonic() + pause
        return Fault(Reason.WORKSPACE_LIMIT, detail) if detail else None

    def _folder_fault(self) -> Fault | None:
        if (began := time.monotonic()) < self._measure_at:
            return None
        if _too_large(self._folder):
            detail = TOO_LARGE.format(size=MAX_FOLDER_BYTES, files=MAX_FOLDER_FILES)
            return Fault(Reason.WORKSPACE_LIMIT, detail)
        # Measuring a large folder must not take more than a tenth of the time.
        self._measure_at = began + max(MEASURE_SECONDS, 10 * (time.monotonic() - began))
        return self.check_disk()


def _excess(processes: list[Process]) -> str | None:
    if sum(process.threads for process in processes) > MAX_THREADS:
        return TOO_MANY_THREADS.format(limit=MAX_THREADS)
    # The first sum is quick, but counts shared memory once for each process.
    if (
        sum(process.resident_bytes for process in processes) > MAX_MEMORY_BYTES
        and sum(map(_proportional_bytes, processes)) > MAX_MEMORY_BYTES
    ):
        return TOO_MUCH_MEMORY.format(limit=MAX_MEMORY_BYTES)
    return None


def _proportional_bytes(process: Process) -> int:
    try:
        text = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
    except PermissionError:
        return process.resident_bytes
    except OSError:  # it has ended, or this system cannot tell
        return 0 if HAS_PROC else process.resident_bytes
    return 1024 * sum(map(int, re.findall(r"\nPss: +(\d+)", text)))


def _too_large(folder: Path) -> bool:
    size, files, waiting = 0, 0, [str(folder)]
    while waiting:
        with contextlib.suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                files += 1
                size += entry.stat(follow_symlinks=False).st_size
                if size > MAX_FOLDER_BYTES or files > MAX_FOLDER_FILES:
                    return True
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return False
