"""Carries out a plan, and reports on it."""

import os
import shutil
import signal
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from skilleval_action.agents import install
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import digest
from skilleval_action.core.settings import Settings
from skilleval_action.gate.types import Decision, Purpose
from skilleval_action.pipeline import (
    agent_setup,
    estimate,
    estimate_text,
    holdout,
    open_regressions,
    results,
    summary,
    verdict_text,
)
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.estimate import ComparisonEstimate, Estimate
from skilleval_action.pipeline.scheduler import Scheduler
from skilleval_action.pipeline.types import Comparison, Plan, Progress
from skilleval_action.report.schema import Report, SessionCounts, SkillReport
from skilleval_action.runner import session
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.store import Store

TRIGGERS_UNKNOWN = "Routing was not measured: this agent does not tell whether a skill fired."
PARTLY_KNOWN = "At least ${cost:.2f} was spent. Some sessions did not report a cost."
LIFT_DROPPED = "Lift was not fully measured: the `none` arm is the first to go when a run is cut."


class Evaluation:
    """Setting it up and estimating are free. Only `run` spends."""

    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        *,
        cache: Path | None,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        self._plan, self._settings, self._environ = plan, settings, environ
        self._store = Store(cache)
        self._pool = Pool(self._store, max_cost=settings.max_cost, jobs=settings.jobs)
        self._agents: dict[str, AgentConfig] = {}
        self.comparison_runs = [self._start(comparison) for comparison in plan.comparisons]
        self._finished: dict[ComparisonRun, SkillReport] = {}
        for comparison_run in self.comparison_runs:
            comparison_run.replay()
            if comparison_run.decision and comparison_run.decision.obstacle == "no_arm_passes":
                comparison_run.start(afresh=True)  # what was missing may be there now
            if comparison_run.comparison.private and (
                row := holdout.kept(self._store, comparison_run)
            ):
                self._finished[comparison_run] = row

    @classmethod
    def for_estimates(cls, plan: Plan, settings: Settings, cache: Path | None) -> Self:
        """Not for running. An agent that is not installed is priced at its pinned version."""
        kinds = {c.agent.kind for c in plan.comparisons} & install.PINS.keys()
        pinned = {} if all(map(shutil.which, kinds)) else {install.TOOLS_VARIABLE: os.devnull}
        return cls(plan, settings, cache=cache, environ={**os.environ, **pinned})

    def estimate(self) -> Estimate:
        forecasts = [self._forecast(comparison_run) for comparison_run in self.comparison_runs]
        limits = (comparison_run.agent.info.max_jobs for comparison_run in self.comparison_runs)
        jobs = min(filter(None, (self._pool.most_jobs, *limits)))
        return Estimate(forecasts, jobs, self._settings.max_cost)

    @property
    def obstacles(self) -> list[str]:
        """What will keep cases from running, to be said before anything is spent."""
        found = (
            comparison_run
            for comparison_run in self.comparison_runs
            if comparison_run.obstacles.sentence
        )
        return [
            f"{c.comparison.name}: {c.obstacles.sentence}" for c in found if not c.triggers_unknown
        ]

    def require_keys(self) -> None:
        """A run that the store can answer needs none."""
        for comparison_run in self._open():
            for needed in filter(None, (comparison_run.agent, comparison_run.judge)):
                session.require_key(needed)

    def run(self, progress: Progress | None = None) -> Report:
        started, expected = time.monotonic(), self.estimate()
        self.require_keys()
        if expected.affordable:
            self._spend(expected, progress)
        measured = [self._finished.get(c) or self._row(c, expected) for c in self.comparison_runs]
        notes = [
            note
            for comparison_run in self.comparison_runs
            for note in comparison_run.agent.info.notes
        ]
        if self._pool.spent.cost_usd is None and self._pool.known_cost_usd:
            notes.append(PARTLY_KNOWN.format(cost=self._pool.known_cost_usd))
        totals = {
            "cost_usd": self._pool.spent.cost_usd,
            "seconds": time.monotonic() - started,
            "sessions": _counts(self.comparison_runs),
            "notes": (*self._plan.notes, *dict.fromkeys(notes)),
        }
        return summary.report(self._plan, measured).model_copy(update=totals)

    def _open(self) -> list[ComparisonRun]:
        return [c for c in self.comparison_runs if c.batch and c not in self._finished]

    def _spend(self, expected: Estimate, progress: Progress | None) -> None:
        comparison_runs, most = self._open(), expected.at_most.cost_usd
        for comparison_run in comparison_runs:
            comparison_run.commit()
            if comparison_run.comparison.private:
                holdout.count_look(self._store, comparison_run.comparison.cases)
        short = most is None or most > expected.cap
        with cancelled_by_signals(self._pool), self._pool:
            Scheduler(self._pool, progress, budget_is_tight=short).run(comparison_runs)

    def _start(self, comparison: Comparison) -> ComparisonRun:
        settings = comparison.settings
        key = digest(comparison.agent, settings.grants, comparison.agent_files)
        if key not in self._agents:
            self._agents[key] = session.prepare(
                comparison.agent, settings.grants, comparison.agent_files, self._environ
            )
        agent, judge = self._agents[key], None
        if any(case.rubric.needs_judge for case in comparison.cases):
            key = digest(key, settings.judge, comparison.judge_files)
            if key not in self._agents:
                self._agents[key] = agent_setup.judge_with(
                    settings, agent, comparison.judge_files, self._environ
                )
            judge = self._agents[key]
        if self._plan.branch:
            regression = open_regressions.load(self._store, self._plan.branch, comparison)
            comparison = replace(comparison, regression=regression)
        return ComparisonRun(comparison, agent, judge, self._pool.memory, self._plan.shared_by)

    def _forecast(self, comparison_run: ComparisonRun) -> ComparisonEstimate:
        done = comparison_run in self._finished
        return estimate.forecast(comparison_run, self._pool.prices, self._pool.memory, done=done)

    def _without_routing(self, comparison_run: ComparisonRun) -> SkillReport:
        """Beside a check it is a remark; asked for by name, it is a failure to measure."""
        row = results.build(comparison_run, Decision("unmeasured"))
        verdict = "skipped" if self._plan.command == "check" else "unmeasured"
        unknown: dict[str, object] = {"arms": {}, "cases": (), "routing": None, "notes": ()}
        return row.model_copy(update={"verdict": verdict, "why": TRIGGERS_UNKNOWN, **unknown})

    def _row(self, comparison_run: ComparisonRun, expected: Estimate) -> SkillReport:
        if comparison_run.triggers_unknown:
            return self._without_routing(comparison_run)
        comparison, decision = (
            comparison_run.comparison,
            comparison_run.decision or Decision("unmeasured"),
        )
        row = results.build(comparison_run, decision)
        why, notes = "", row.notes
        if comparison_run.decision is None:
            why = verdict_text.CANNOT_AFFORD.format(
                cost=expected.first_look.cost_usd, cap=expected.cap
            )
        elif decision.obstacle == "cannot_run":
            why = comparison_run.obstacles.sentence
        elif decision.verdict == "unmeasured":
            why = verdict_text.obstacle(
                replace(decision, suspicious=decision.suspicious and not comparison_run.in_outage),
                self._forecast(comparison_run),
                row.sessions,
                self._pool.halted,
                expected.cap,
            )
        elif decision.verdict == "regressed":
            why = verdict_text.regression(
                decision, comparison.settings.gate, private=comparison.private
            )
        if decision.verdict != "unmeasured" and any(
            s.run.stopped for s in comparison_run.observations
        ):
            notes += (LIFT_DROPPED,)
        if decision.verdict != "unmeasured":
            notes += tuple(verdict_text.unmeasured_cases(decision, comparison, row.sessions))
        if decision.verdict == "no_drop" and comparison_run.too_small:
            notes += (estimate_text.TOO_SMALL.format(path=comparison.path),)
        still_open = open_regressions.after_red(
            comparison, comparison_run.gate_input.earlier_drops, decision.drops
        )
        row = row.model_copy(
            update={
                "why": why,
                "notes": notes,
                "regression": still_open if decision.verdict == "regressed" else None,
                "removed_cases": comparison.removed_cases,
            }
        )
        if comparison.private:
            looks = holdout.looks(self._store, comparison.cases)
            row = holdout.veiled(row.model_copy(update={"holdout_looks": looks or None}))
        self._remember(comparison_run, decision, row)
        return row

    def _remember(
        self, comparison_run: ComparisonRun, decision: Decision, row: SkillReport
    ) -> None:
        """A verdict must come out the same next time; a failure to measure must not."""
        memory = self._pool.memory
        runs = [observed.run for observed in comparison_run.observations]
        deciding = [
            observed.run
            for observed in comparison_run.observations
            if observed.purpose != Purpose.LIFT
        ]
        with suppress(OSError):  # the verdict stands, stored or not
            if self._plan.branch and decision.verdict != "unmeasured":
                open_regressions.save(
                    self._store, self._plan.branch, comparison_run.comparison, row.regression
                )
            if decision.obstacle == "invalid_sessions" or (
                decision.obstacle and comparison_run.in_outage
            ):
                memory.forget(run for run in runs if run.grade is None)
            elif decision.verdict != "unmeasured" and comparison_run.comparison.private:
                holdout.keep(self._store, comparison_run, row)
            elif decision.verdict != "unmeasured" and not comparison_run.comparison.repeats:
                memory.settle(deciding)


def _counts(comparison_runs: Sequence[ComparisonRun]) -> SessionCounts:
    current = [
        observed.run
        for comparison_run in comparison_runs
        for observed in comparison_run.observations
    ]
    discarded = [
        observed.run for comparison_run in comparison_runs for observed in comparison_run.discarded
    ]
    return SessionCounts(
        run=sum(len(run.attempts) - run.reused for run in (*current, *discarded)),
        cached=sum(run.reused for run in current),
        invalid=sum(len(run.attempts) - (run.score is not None) for run in current),
    )


@contextmanager
def cancelled_by_signals(pool: Pool) -> Iterator[None]:
    """SIGINT, SIGTERM and SIGHUP end the sessions, and leave time for a partial report."""
    signals: Sequence[int] = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        signals = ()
    heeded = (number for number in signals if signal.getsignal(number) != signal.SIG_IGN)  # nohup
    before = {number: signal.signal(number, lambda *_: pool.cancel()) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
