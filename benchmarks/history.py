"""Replays a repository's history, and counts the sessions that `check` would take for each commit.

    python -m benchmarks.history CLONE [--up-to REF] [--commits N] [--each]

No model is asked. The figures are the estimate's likely sessions, at default settings and prices.
As a check on the estimate, the gate also runs on each commit's cases, with simulated answers.
"""

import argparse
import math
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks import gate_scenarios
from skilleval_action.changes import changed_files
from skilleval_action.core import git
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree, ancestors
from skilleval_action.gate import power, sequential
from skilleval_action.gate.types import SessionRequest, SessionResult
from skilleval_action.pipeline import loaded_skill, plan
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.evaluate import Evaluation
from skilleval_action.skills import catalog

REPEATS, ARMS = 3, 2
STORE_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Commit:
    name: str
    comparisons: int
    """Of cases, that is, without probes."""
    probes: int
    cold: int
    """Likely sessions with an empty store, those of probes included."""
    played: int
    """As `cold`, but with the sessions that the gate took on simulated answers."""
    warm: int
    """With the sessions of the last seven days' commits in the store."""
    fixed: int
    """For a tool that runs three repeats of two arms on each skill whose folder changed."""
    within_cap: int
    """The comparisons that the default cap is likely to finish."""
    spends: bool
    """Whether any session starts at the default cap."""


class CarriedStore:
    """Remembers when each group of sessions last ran, as the store would after each merge."""

    def __init__(self) -> None:
        self._times: dict[str, int] = {}

    def saved(self, run: ComparisonRun, now: int) -> float:
        """Return how many likely sessions the store spares a comparison, and store its own."""
        inputs, cases = run.gate_input, range(len(run.comparison.cases))

        def stored(arm, case):
            group = run.job(SessionRequest(arm, case), "").group
            return [SessionResult(1.0)] * (now - self._times.get(group, 0) <= STORE_SECONDS)

        earlier = "head" if inputs.question == "lift" else "base"
        cached = {arm: [stored(arm, case) for case in cases] for arm in (earlier, "none")}
        warm = sequential.size(replace(inputs, cached=cached))
        first = inputs.first or cases
        # A small look's few sessions of base are not counted on.
        ran = {
            "head": first,
            "base": () if inputs.small_look else first,
            "none": first[: inputs.lift_cases],
        }
        for arm, positions in ran.items():
            for case in positions if arm != "base" or run.comparison.base else ():
                if arm == "head" or not stored(arm, case):
                    self._times[run.job(SessionRequest(arm, case), "").group] = now
        return sequential.size(inputs).likely - warm.likely


def played_sessions(run: ComparisonRun, random: np.random.Generator) -> int:
    """Take the gate to its verdict on a harmless change, and count the distinct sessions."""
    shapes = run.gate_input.cases
    rates = [gate_scenarios.draw_rates(random, 1, len(shape.weights))[0] for shape in shapes]
    asked: Counter[SessionRequest] = Counter()
    sessions = set()

    def answer(ask: SessionRequest) -> SessionResult:
        asked[ask] += 1
        job = run.nth_job(ask, asked[ask])
        sessions.add((job.group, job.repeat))
        chances = rates[ask.case] * (0.5 if ask.arm == "none" else 1)
        met = tuple((random.random(len(chances)) < chances).tolist())
        return SessionResult(power.score(shapes[ask.case], met), met)

    power.play(sequential.decide(run.gate_input), lambda batch: list(map(answer, batch.asks)))
    return len(sessions)


def fixed_sessions(base: Tree, head: Tree) -> int:
    folders = {f for path in changed_files.changed_paths(base, head) for f in ancestors(path)}
    skills = loaded_skill.load_all(head, sorted(folders & {*catalog.find(head)}), Settings(), {})
    return REPEATS * ARMS * sum(len(skill.suite.cases) for skill in skills)


def replay(clone: Path, up_to: str, commits: int) -> Iterator[Commit]:
    """Estimate the last first-parent commits that touch a `skills` folder, the oldest first."""
    repository, store, settings = git.Repository(clone), CarriedStore(), Settings()
    random = np.random.default_rng(0)
    log = "log", "--first-parent", "--min-parents=1", f"-{commits}", "--format=%h %ct"
    for line in reversed(repository.git(*log, up_to, "--", "*skills/*").splitlines()):
        name, time = line.split()
        base, head = repository.at(f"{name}^"), repository.at(name)
        planned = plan.plan_check(base, head, settings)
        evaluation = Evaluation(planned, settings, cache=None, environ={}, pinned=True)
        estimate = evaluation.estimate()
        runs = [run for run in evaluation.comparison_runs if run.batch]
        saved = sum(store.saved(run, int(time)) for run in runs)
        probes = sum(math.ceil(one.sessions.likely) for one in estimate.forecasts if one.writer)
        yield Commit(
            name=name,
            comparisons=len(estimate.suites),
            probes=probes,
            played=probes + sum(played_sessions(run, random) for run in runs),
            cold=estimate.likely.count,
            warm=math.ceil(estimate.likely.count - saved),
            fixed=fixed_sessions(base, head),
            within_cap=len(estimate.within_cap),
            spends=estimate.affordable,
        )


def summary(commits: list[Commit]) -> dict[str, float]:
    gated = [commit for commit in commits if commit.comparisons]
    spending = [commit.cold for commit in commits if commit.cold]
    return {
        "Commits": len(commits),
        "Gated by cases": len(gated),
        "Likely sessions, cold": sum(spending),
        "Of those, for probes": sum(commit.probes for commit in commits),
        "With simulated answers": sum(commit.played for commit in commits),
        "Median": statistics.median(spending or [0]),
        "With the store carried along": sum(commit.warm for commit in commits),
        "3 repeats of 2 arms": sum(commit.fixed for commit in commits),
        "Finished at the default cap": sum(c.within_cap == c.comparisons for c in gated),
        "No verdict at the default cap": sum(not commit.within_cap for commit in gated),
        "No session at the default cap": sum(not commit.spends for commit in gated),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clone", type=Path)
    parser.add_argument("--up-to", default="HEAD", metavar="REF")
    parser.add_argument("--commits", type=int, default=40, metavar="N")
    parser.add_argument("--each", action="store_true", help="print each commit too")
    options = parser.parse_args()
    commits = []
    try:
        for commit in replay(options.clone, options.up_to, options.commits):
            commits.append(commit)
            if options.each:
                print(commit, flush=True)
    except InputError as error:
        parser.error(str(error))
    for label, value in summary(commits).items():
        print(f"{label}: {value:,g}")


if __name__ == "__main__":
    main()
