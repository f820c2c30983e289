"""The results, as Markdown tables."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from benchmarks.side_by_side import scenarios, simulation, timed_runs, tools
from benchmarks.side_by_side.timed_runs import Step

OURS = tools.OURS.name
DEFAULTS = {tool.name: tool.default_workers for tool in (tools.OURS, *tools.ALL_PEERS)}
FOUR = dict.fromkeys(DEFAULTS, scenarios.WORKERS)
EDITS = ("edit 1", "edit 2")
COLD_TARGET = 0.5
PHASES = (
    "Start-up",
    "Every worker waits for the model",
    "Some workers wait, the rest idle or start",
    "Only the judge or the writer",
    "Between requests",
    "Wrap-up",
)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return f"{title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def _pick(steps: Sequence[Step], tool: str, names: Iterable[str], workers: int) -> list[Step]:
    return [s for s in steps if s.tool == tool and s.name in names and s.workers == workers]


def _sessions(steps: Sequence[Step]) -> float:
    return sum(len(step.tally.sessions) for step in steps)


def _seconds(steps: Sequence[Step]) -> float:
    return sum(step.seconds for step in steps)


def _best_peer(
    steps: Sequence[Step],
    names: Iterable[str],
    widths: dict[str, int],
    measure: Callable[[Sequence[Step]], float],
) -> tuple[float, float, float, str]:
    """The lowest ratio, ours, the peer's, and its name, on the pull requests that both ran."""
    found = []
    for peer in tools.ALL_PEERS:
        if theirs := _pick(steps, peer.name, names, widths[peer.name]):
            shared = [s for s in steps if s.suite in {step.suite for step in theirs}]
            ours = measure(_pick(shared, OURS, names, widths[OURS]))
            found.append((measure(theirs) / ours, ours, measure(theirs), peer.name))
    return min(found)


def cold_pushes(steps: Sequence[Step]) -> str:
    """A row for each suite and tool, then the totals of the tools that ran every suite."""
    steps = [step for step in steps if step.name in timed_runs.COLD]
    suites = sorted({step.suite for step in steps})
    names = [OURS, tools.WITHOUT_PROBES.name, *(peer.name for peer in tools.ALL_PEERS)]
    by_tool = {name: [step for step in steps if step.tool == name] for name in names}
    rows = [
        [suite, name, *_cold_cost(picked)]
        for suite, name in itertools.product(suites, names)
        if (picked := [step for step in by_tool[name] if step.suite == suite])
    ]
    whole = {n: own for n, own in by_tool.items() if len({s.suite for s in own}) == len(suites)}
    rows += [["All", name, *_cold_cost(own)] for name, own in whole.items()]
    header = ["Suite", "Tool", "Sessions", "Of those, probes", "Other requests", "Seconds", "Red"]
    title = "A harmless push with nothing stored, each tool at its default workers"
    return _table(title, header, rows) + "\n" + _cold_targets(whole)


def _cold_cost(steps: Sequence[Step]) -> list[object]:
    probes = sum(step.tally.probe_sessions for step in steps)
    others = sum(len(step.tally.judge_calls) + len(step.tally.writer_calls) for step in steps)
    return [_sessions(steps), probes, others, f"{_seconds(steps):.0f}", _reds(steps)]


def _cold_targets(by_tool: dict[str, list[Step]]) -> str:
    peers = [by_tool[peer.name] for peer in tools.ALL_PEERS if peer.name in by_tool]

    def result(name: str, measure: Callable[[Sequence[Step]], float]) -> str:
        share = measure(by_tool[name]) / min(map(measure, peers))
        return f"{share:.0%}, {'met' if share <= COLD_TARGET else 'MISSED'}"

    rows = [
        [name, result(name, _sessions), result(name, _seconds)]
        for name in (OURS, tools.WITHOUT_PROBES.name)
    ]
    title = f"As a share of the best peer's. The target is at most {COLD_TARGET:.0%}"
    return _table(title, ["Tool", "Sessions", "Seconds"], rows)


def targets(steps: Sequence[Step]) -> str:
    rows = []
    for work, target, widths, measure in (
        ("Sessions", 2.2, FOUR, _sessions),
        ("Seconds, all at 4 workers", 2, FOUR, _seconds),
        ("Seconds, all at their defaults", 3, DEFAULTS, _seconds),
    ):
        ratio, ours, theirs, peer = _best_peer(steps, timed_runs.PUSHES, widths, measure)
        skipping = _best_peer(steps, EDITS, widths, measure)[0]
        result = f"{ratio:.2f}x, {'met' if ratio >= target else 'MISSED'}"
        cells = [f"{ours:.0f}", f"{theirs:.0f} ({peer})", f"{target}x", result, f"{skipping:.2f}x"]
        rows.append([work, *cells])
    ours = _sessions([step for step in steps if step.tool == OURS and step.name == "readme"])
    theirs = min(
        _sessions(_pick(steps, p.name, ["readme"], FOUR[p.name])) for p in tools.LEAN_PEERS
    )
    result = "MISSED" if ours else "met"
    rows.append(["Sessions, the push that changes no skill", ours, theirs, "none", result, ""])
    header = ["Work", OURS, "Best peer", "Target", "Result", "The two edits alone"]
    return _table("Harmless pull requests of three pushes, baselines warm", header, rows)


def _cost(steps: Sequence[Step]) -> list[object]:
    judged = sum(len(step.tally.judge_calls) for step in steps)
    megabytes = sum(step.tally.sent_bytes for step in steps) / 1e6
    return [_sessions(steps), judged, f"{megabytes:.1f}", f"{_seconds(steps):.0f}"]


def _reds(steps: Sequence[Step]) -> str:
    verdicts = [step.red for step in steps if step.red is not None]
    return f"{sum(verdicts)} of {len(verdicts)}" if verdicts else ""


def costs(steps: Sequence[Step], title: str) -> str:
    rows = []
    for tool in DEFAULTS:
        kinds = {
            "Baseline on main": (["baseline"], scenarios.WORKERS),
            "Warm, first push": (["edit 1"], scenarios.WORKERS),
            "Warm, three pushes": (timed_runs.PUSHES, scenarios.WORKERS),
            f"The same, at its default of {DEFAULTS[tool]}": (timed_runs.PUSHES, DEFAULTS[tool]),
            "Warm, 20 points worse": (["harm"], scenarios.WORKERS),
        }
        for kind, (names, workers) in kinds.items():
            if picked := _pick(steps, tool, names, workers):
                rows.append([tool, kind, *_cost(picked), _reds(picked)])
    header = ["Tool", "Work", "Sessions", "Judge calls", "MB sent", "Seconds", "Red"]
    return _table(title, header, rows)


def _phases(step: Step) -> Counter[str]:
    tally, end = step.tally, step.started + step.seconds
    calls = [*tally.sessions, *tally.judge_calls, *tally.writer_calls]
    starts, ends = [c.started for c in calls], [c.started + c.seconds for c in calls]
    spent: Counter[str] = Counter()
    for since, until in itertools.pairwise(sorted([step.started, *starts, *ends, end])):
        now = (since + until) / 2
        sessions, judges = (
            sum(call.started <= now < call.started + call.seconds for call in kind)
            for kind in (tally.sessions, [*tally.judge_calls, *tally.writer_calls])
        )
        early, late = now < min(starts, default=end), now > max(ends, default=end)
        cases = (early, sessions >= step.workers, sessions, judges, not late, True)
        phase = next(name for name, holds in zip(PHASES, cases, strict=True) if holds)
        spent[phase] += until - since
    return spent


def profile(steps: Sequence[Step]) -> str:
    runs = [*((OURS, workers) for workers in simulation.WIDTHS)]
    runs += [(peer.name, scenarios.WORKERS) for peer in tools.LEAN_PEERS]
    spent = [sum(map(_phases, _pick(steps, t, timed_runs.PUSHES, w)), Counter()) for t, w in runs]
    rows = [[phase, *(f"{one[phase] / one.total():.0%}" for one in spent)] for phase in PHASES]
    header = ["Phase", *(f"{tool}, {workers}" for tool, workers in runs)]
    return _table("Where the time of those pushes goes, by tool and workers", header, rows)


def verdicts(totals: simulation.Totals, pulls: int) -> str:
    def reds(name: str) -> list[str]:
        return [f"{totals[name, quality] / pulls:.1%}" for quality in ("same", *scenarios.HARMS)]

    rows = []
    for name in ("warm", "cold"):
        each = [totals[name, "sessions", q] / totals["cases",] for q in ("same", *scenarios.HARMS)]
        cost = f"{each[0]:.2f} ({min(each[1:]):.1f} to {max(each[1:]):.1f})"
        rows.append([f"{OURS}, {name}", *reds(name), cost])
    lean = {simulation.FINER_PLUGIN, *(peer.name for peer in tools.LEAN_PEERS)}
    for name in simulation.PEER_RULES:
        rows.append([name, *reds(name), scenarios.REPEATS * (1 if name in lean else 2)])
    header = ["Rule", "Harmless", *scenarios.HARMS, "Sessions a case (when harmful)"]
    return _table(f"Simulated: red, of {pulls} pushes in each column", header, rows)


def expected(totals: simulation.Totals, pulls: int) -> str:
    pairs = {"Sessions": (totals["lean", "sessions"], totals["ours", "sessions"])}
    for workers in simulation.WIDTHS:
        seconds = totals["lean", "seconds"], totals["ours", "seconds", workers]
        pairs[f"Time, skilleval at {workers} workers"] = seconds
    rows = [
        [work, *(f"{len(pushes) * theirs / ours:.2f}x" for pushes in (timed_runs.PUSHES, EDITS))]
        for work, (theirs, ours) in pairs.items()
    ]
    batches = totals["ours", "batches"] / pulls / len(EDITS)
    title = f"Simulated: ratios over {pulls} harmless pull requests ({batches:.2f} batches an edit)"
    return _table(title, ["Work", "Three pushes", "The two edits alone"], rows)
