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
from benchmarks.side_by_side.timed_runs import Lane, Step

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
    add("--quick", action="store_true", help="the target table alone, against the two lean peers")
    add("--simulate", action="store_true", help="the simulated tables alone")
    add("--scale", type=float, default=20, help="how many times shorter than life the delays are")
    add("--lanes", type=int, default=3, help="tools that run at once")
    add("--sizes", type=int, nargs="+", default=scenarios.SIZES, help="cases in each real suite")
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


def plan(options: argparse.Namespace) -> list[Lane]:
    """The longest first. The dearer peers, and the peers that default to one at a time, run only
    the first pull request: they are several times slower than the best."""
    suites = [
        scenarios.suite(f"pull {options.seed}.{number}", size)
        for number, size in enumerate(options.sizes, 1)
    ]
    lanes = []
    for suite in [suites[0], *sorted(suites[1:], key=lambda suite: -len(suite.cases))]:
        survey = suite is suites[0] and not options.quick
        for peer in reversed(tools.ALL_PEERS if survey else tools.LEAN_PEERS):
            widths = {scenarios.WORKERS, peer.default_workers} if survey else {scenarios.WORKERS}
            lanes.append(Lane(peer, suite, options.scale, tuple(widths), harm=survey))
        cold = not options.quick
        lanes.append(Lane(tools.OURS, suite, options.scale, simulation.WIDTHS, cold, survey))
    return lanes


def run(lanes: list[Lane], at_once: int) -> list[Step]:
    with ThreadPoolExecutor(at_once) as pool:
        done = pool.map(lambda lane: lane.run(Path(tempfile.mkdtemp())), lanes)
        return [step for steps in done for step in steps]


def measure(options: argparse.Namespace) -> None:
    lanes = plan(options)
    for size in options.sizes:  # so that no tool's clock runs while these are worked out
        rules.tolerance(rules.pass_rate, size)
        rules.tolerance(rules.lowest_pass_rate, size)
    # A rehearsal compiles each tool's Python, and shows a broken set-up at once.
    tiny = scenarios.suite("rehearsal", 1)
    entrants = {lane.tool for lane in lanes}
    run([Lane(tool, tiny, 1000, (), harm=True) for tool in entrants], options.lanes)
    started, load = time.monotonic(), os.getloadavg()[0]
    steps = run(lanes, options.lanes)
    print(
        f"Suites of {list(options.sizes)} cases, seed {options.seed}, "
        f"delays 1/{options.scale:g} of life, {options.lanes} tools at once on "
        f"{os.cpu_count()} cores. Took {time.monotonic() - started:.0f} s. "
        f"Load: {load:.1f} before, {os.getloadavg()[1]:.1f} over the last five minutes.\n"
    )
    print(tables.targets(steps), tables.profile(steps), sep="\n")
    if not options.quick:
        lean = {tool.name for tool in (tools.OURS, *tools.LEAN_PEERS)}
        first = [step for step in steps if step.suite == lanes[0].suite.name]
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
