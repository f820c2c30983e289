"""skilleval beside other tools. docs/measurements.md has the method.

python -m benchmarks.side_by_side [--quick]
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.side_by_side import checkout, rules, scenarios, simulation, tables, tools
from benchmarks.side_by_side.timed_runs import COLD, Lane, Step

MISSING_AGENT = "claude is not in .tools. Run: make .tools/agents.stamp"
NOT_ISOLATED = "--isolated is for the benchmark's own use, where there is only loopback."
# No network but loopback, nothing to write to but a new /tmp, and an ordinary user.
ISOLATION = [
    *("bwrap", "--unshare-user", "--uid", "1000", "--gid", "1000", "--unshare-net"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc"),
    *("--tmpfs", "/tmp", "--tmpfs", "/run", "--ro-bind", checkout.ROOT, checkout.ROOT),
    *("--die-with-parent", "--clearenv", "--setenv", "PATH", os.defpath),
]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--quick", action="store_true", help="the cold pushes alone")
    add("--simulate", action="store_true", help="the simulated tables alone")
    add("--scale", type=float, default=20, help="how many times shorter than life the delays are")
    add("--lanes", type=int, default=3, help="tools that run at once")
    sizes = (*scenarios.SIZES, scenarios.LARGE_SIZE)
    add("--sizes", type=int, nargs="+", default=sizes, help="cases in each real suite")
    add("--pulls", type=int, default=900, help="simulated pull requests")
    add("--seed", type=int, default=0)
    add("--isolated", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def install() -> None:
    if not (checkout.AGENTS / "claude").exists():
        sys.exit(MISSING_AGENT)
    uv = [Path(sys.executable).with_name("uv"), "--quiet"]
    for name, version in tools.PINS.items():
        folder = checkout.PEERS / name
        subprocess.run([*uv, "venv", "--allow-existing", "-p", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "-p", folder, f"{name}=={version}"], check=True)


def cold_lanes(suites: list[scenarios.Suite], scale: float) -> list[Lane]:
    """The longest first. A peer that defaults to one worker is slow, and runs only one suite."""
    return [
        Lane(tool, suite, scale, (), cold=True)
        for tool in (*tools.LEAN_PEERS, tools.OURS, tools.WITHOUT_PROBES)
        for suite in sorted(suites, key=lambda suite: -len(suite.cases))
        if tool.default_workers > 1 or suite is suites[0]
    ]


def warm_lanes(suites: list[scenarios.Suite], scale: float) -> list[Lane]:
    """The longest first. The dearer peers, and the peers that default to one at a time, run only
    the first pull request: they are several times slower than the best."""
    small = [suite for suite in suites[1:] if len(suite.cases) < scenarios.LARGE_SIZE]
    lanes = []
    for suite in [suites[0], *sorted(small, key=lambda suite: -len(suite.cases))]:
        survey = suite is suites[0]
        for peer in reversed(tools.ALL_PEERS if survey else tools.LEAN_PEERS):
            widths = {scenarios.WORKERS, peer.default_workers} if survey else {scenarios.WORKERS}
            lanes.append(Lane(peer, suite, scale, tuple(widths), harm=survey))
        lanes.append(Lane(tools.OURS, suite, scale, simulation.WIDTHS, harm=survey))
    return lanes


def run(lanes: list[Lane], at_once: int) -> list[Step]:
    with ThreadPoolExecutor(at_once) as pool:
        done = pool.map(lambda lane: lane.run(Path(tempfile.mkdtemp())), lanes)
        return [step for steps in done for step in steps]


def measure(options: argparse.Namespace) -> None:
    suites = [
        scenarios.suite(f"pull {options.seed}.{number}", size)
        for number, size in enumerate(options.sizes, 1)
    ]
    lanes = cold_lanes(suites, options.scale)
    lanes += [] if options.quick else warm_lanes(suites, options.scale)
    for lane in lanes:  # so that no tool's clock runs while its threshold is worked out
        if lane.tool in tools.ALL_PEERS:
            arm = rules.sample(lane.suite, "same", "threshold")
            lane.tool.rule(arm, arm)
    # A rehearsal compiles each tool's Python, and shows a broken set-up at once.
    tiny = scenarios.suite("rehearsal", 1)
    entrants = {lane.tool for lane in lanes}
    run([Lane(tool, tiny, 1000, (), cold=True) for tool in entrants], options.lanes)
    started, load = time.monotonic(), os.getloadavg()[0]
    steps = run(lanes, options.lanes)
    print(
        f"Suites of {list(options.sizes)} cases, seed {options.seed}, "
        f"delays 1/{options.scale:g} of life, {options.lanes} tools at once on "
        f"{os.cpu_count()} cores. Took {time.monotonic() - started:.0f} s. "
        f"Load: {load:.1f} before, {os.getloadavg()[1]:.1f} over the last five minutes.\n"
    )
    print(tables.cold_pushes(steps), flush=True)
    if not options.quick:
        steps = [step for step in steps if step.name not in COLD]
        print(tables.targets(steps), tables.profile(steps), sep="\n")
        lean = {tool.name for tool in (tools.OURS, *tools.LEAN_PEERS)}
        first = [step for step in steps if step.suite == suites[0].name]
        everywhere = [s for s in steps if s.tool in lean and s.name != "harm" and s.workers > 1]
        print(tables.costs(first, "The first pull request, at 4 workers unless stated"))
        print(tables.costs(everywhere, "All pull requests, at 4 workers unless stated"), flush=True)


def main() -> None:
    options = parse()
    if options.isolated:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit(NOT_ISOLATED)
        measure(options)
        return
    if not options.simulate:
        install()
        again = [sys.executable, "-m", __package__, *sys.argv[1:], "--isolated"]
        if status := subprocess.run([*ISOLATION, *again], cwd=checkout.ROOT).returncode:
            sys.exit(status)
    if not options.quick:
        totals = simulation.run(options.seed, options.pulls)
        print(tables.verdicts(totals, options.pulls))
        print(tables.expected(totals, options.pulls))


if __name__ == "__main__":
    main()
