"""What a session costs beyond the bare program, and the memory of 32 claude sessions at once.

python -m benchmarks.session_overhead [REPEATS]    (the agents on PATH)
"""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from skilleval_action.core.settings import AgentSettings, Grants
from skilleval_action.runner import session
from skilleval_action.suites.types import Task
from tests.agents import bare, support
from tests.support.model_server import ModelServer

AT_ONCE = 32


def ours(server, **settings):
    environ = {"PATH": os.environ["PATH"], **server.environ()}
    harness = session.prepare(AgentSettings(**settings), Grants(), {}, environ)

    def run():
        work = session.execute(harness, None, Task(prompt="Greet Bob."), support.Control())
        assert work.outcome.reason is None, work.outcome

    return run


def compare(name, bare_run, our_run, repeats):
    """The two take turns, so that both meet the same load."""
    times = {bare_run: [], our_run: []}
    for _ in range(repeats + 1):
        for run, taken in times.items():
            began = time.perf_counter()
            run()
            taken.append(1000 * (time.perf_counter() - began))
    for label, pick in (("median", statistics.median), ("best", min)):
        theirs, mine = (pick(taken[1:]) for taken in times.values())
        print(f"{name:9}{label:7}bare {theirs:6.1f} ms  ours {mine:6.1f} ms", end="")
        print(f"  {mine - theirs:+6.1f} ms  x{mine / theirs:.2f}")


def memory_mb(pid):
    """Proportional set size of a process and all below it."""
    total = 0
    with contextlib.suppress(OSError, TypeError):
        total = (
            int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) / 1000
        )
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(memory_mb, listing.read_text().split()))
    return total


def memory():
    """Measured when every session is waiting for the model."""
    peak = []
    everyone = threading.Barrier(AT_ONCE, lambda: peak.append(memory_mb(os.getpid())))
    with ModelServer(lambda _: f"Number {everyone.wait()}.") as server:
        run = ours(server, kind="claude")
        with ThreadPoolExecutor(AT_ONCE) as threads:
            list(threads.map(lambda _: run(), range(AT_ONCE)))
    print(f"{AT_ONCE} claude sessions at once: {peak[0]:,.0f} MB, skilleval included")


def main(repeats):
    with ModelServer() as server, tempfile.TemporaryDirectory() as folder:

        def cat():
            subprocess.run(["cat"], input=b"Greet Bob.", capture_output=True, check=True)

        compare("command", cat, ours(server, kind="command", command=["cat"]), 10 * repeats)
        for kind in support.KINDS:

            def alone(kind=kind):
                server.requests.clear()
                bare.run(kind, server, Path(tempfile.mkdtemp(dir=folder)))

            compare(kind, alone, ours(server, kind=kind), repeats)
    memory()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 101)
