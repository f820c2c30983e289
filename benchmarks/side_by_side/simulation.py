"""Many more pull requests than real sessions allow: each tool's rule, with no process started.

skilleval's rule is its own gate. Times are at full length, with no overhead for any tool.
"""

import functools
import heapq
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from benchmarks.side_by_side import rules, scenarios, tools
from skilleval_action.gate import sequential
from skilleval_action.gate.types import Arm, CaseShape, GateInput, SessionResult

SHAPE = CaseShape((1.0,) * len(scenarios.TOPICS), (False,) * len(scenarios.TOPICS))
WIDTHS = (scenarios.WORKERS, tools.OURS.default_workers)
MOST_STORED = 6
FINER_PLUGIN = "claude plugin eval, a grader a check"
PEER_RULES = {peer.name: peer.rule for peer in tools.ALL_PEERS} | {
    FINER_PLUGIN: functools.partial(rules.beyond_tolerance, rules.lowest_score)
}

Stored = dict[Arm, list[list[SessionResult]]]
Totals = dict[tuple[object, ...], float]


@dataclass
class Check:
    red: bool
    batches: list[list[float]]
    """The seconds of each session, in the order in which they start."""
    stored: Stored


def _result(
    suite: scenarios.Suite, quality: scenarios.Quality, case: int, label: object
) -> SessionResult:
    checks, seconds = suite.session(quality, case, label)
    return SessionResult(sum(checks) / len(checks), checks, seconds=seconds)


def _baseline(suite: scenarios.Suite) -> Stored:
    return {
        arm: [
            [_result(suite, quality, case, (arm, repeat)) for repeat in range(scenarios.REPEATS)]
            for case in suite.cases
        ]
        for arm, quality in (("base", "same"), ("none", "none"))
    }


def check(suite: scenarios.Suite, quality: scenarios.Quality, stored: Stored, label: str) -> Check:
    qualities = {"head": quality, "base": "same", "none": "none"}
    seen = {arm: [list(c) for c in stored.get(arm, [[]] * len(suite.cases))] for arm in qualities}
    gate = sequential.decide(GateInput("change", [SHAPE] * len(suite.cases), cached=stored))
    batches: list[list[float]] = []
    results = None
    while True:
        try:
            asks = gate.send(results).asks
        except StopIteration as finished:
            kept = {arm: [c[-MOST_STORED:] for c in seen[arm]] for arm in ("base", "none")}
            return Check(finished.value.verdict == "regressed", batches, kept)
        last_seconds = [case[-1].seconds if case else 0 for case in seen["base"]]
        results = []
        for arm, case in asks:
            results.append(_result(suite, qualities[arm], case, (label, arm, len(seen[arm][case]))))
            seen[arm][case].append(results[-1])
        order = sorted(range(len(asks)), key=lambda index: -last_seconds[asks[index].case])
        batches.append([results[index].seconds for index in order])


def _span(work: Iterable[tuple[float, float]], workers: int) -> float:
    """Each item holds a worker for its first number of seconds, and ends after its second."""
    free, end = [0.0] * workers, 0.0
    for held, more in work:
        released = heapq.heappop(free) + held
        heapq.heappush(free, released)
        end = max(end, released + more)
    return end


def _costs(totals: Totals, name: str, checks: Sequence[Check], rng: random.Random) -> None:
    for batch in (batch for done in checks for batch in done.batches):
        totals[name, "sessions"] += len(batch)
        totals[name, "batches"] += 1
        work = [(seconds, scenarios.judge_seconds(rng)) for seconds in batch]
        for workers in WIDTHS:
            totals[name, "seconds", workers] += _span(work, workers)


def _pull(seed: int, number: int) -> Totals:
    suite = scenarios.suite(
        f"simulated {seed} {number}", scenarios.SIZES[number % len(scenarios.SIZES)]
    )
    totals: Totals = defaultdict(float, {("cases",): len(suite.cases)})
    rng, baseline = random.Random(suite.name), _baseline(suite)
    base = rules.sample(suite, "same", "base")
    for quality in ("same", *scenarios.HARMS):
        head = rules.sample(suite, quality, "head")
        for name, rule in PEER_RULES.items():
            totals[name, quality] += rule(base, head)
        for name, stored in (("warm", baseline), ("cold", {})):
            done = check(suite, quality, stored, "edit 1")
            totals[name, quality] += done.red
            totals[name, "sessions", quality] += sum(map(len, done.batches))
            if (name, quality) == ("warm", "same"):
                _costs(totals, "ours", [done, check(suite, "same", done.stored, "edit 2")], rng)
    # One push of a peer that runs head alone, and whose worker also waits for the judge.
    work = [
        (suite.session("same", case, ("head", repeat))[1] + scenarios.judge_seconds(rng), 0.0)
        for case in suite.cases
        for repeat in range(scenarios.REPEATS)
    ]
    totals["lean", "sessions"] += len(work)
    totals["lean", "seconds"] += _span(work, scenarios.WORKERS)
    return totals


def run(seed: int, pulls: int) -> Totals:
    """Sums over all pull requests."""
    totals: Totals = defaultdict(float)
    with ProcessPoolExecutor() as pool:
        for one in pool.map(functools.partial(_pull, seed), range(pulls), chunksize=20):
            for key, value in one.items():
                totals[key] += value
    return totals
