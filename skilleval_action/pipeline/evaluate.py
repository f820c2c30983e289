"""Carries out a plan, and reports on it."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from skilleval_action.agents import install
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.settings import Settings
from skilleval_action.gate.types import Decision, Purpose
from skilleval_action.pipeline import (
    blame_run,
    cap,
    estimate,
    holdout,
    open_regressions,
    plugin_failures,
    probe_estimate,
    probe_results,
    results,
    setup_results,
    summary,
    verdict_text,
)
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.estimate import ComparisonEstimate, Estimate
from skilleval_action.pipeline.plan_agents import Agents
from skilleval_action.pipeline.probe_run import ProbeRun
from skilleval_action.pipeline.scheduler import Scheduler
from skilleval_action.pipeline.setup_run import SetupRun, SkillSetupRun
from skilleval_action.pipeline.types import Comparison, Plan
from skilleval_action.pipeline.verdict_text import Evidence
from skilleval_action.report.schema import Report, SkillReport
from skilleval_action.runner import batches
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.store import Store
from skilleval_action.runner.types import JobResult, Progress

log = logging.getLogger(__name__)

TRIGGERS_UNKNOWN = "Routing was not measured: this agent does not tell whether a skill fired."
PROBES_CANNOT_RUN = "Probes cannot run: {cause}"
LIFT_DROPPED = "Lift was not fully measured: a run that is cut drops its no-skill sessions first."


@dataclass(frozen=True, eq=False)
class _Runs:
    """What one row is made from. It has cases, probes or both."""

    comparison: Comparison
    suite: ComparisonRun | None
    probes: ProbeRun | None


class Evaluation:
    """Setting it up and estimating are free. Only `run` spends."""

    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        *,
        cache: Path | None,
        environ: Mapping[str, str],
        pinned: bool = False,
    ) -> None:
        self._plan, self._cap = plan, settings.max_cost
        self._agents = Agents(environ, pinned=pinned)
        self._store = Store(cache)
        self._pool = Pool(self._store, max_cost=settings.max_cost, jobs=settings.jobs)
        self._stored: dict[ComparisonRun, holdout.StoredVerdict] = {}
        self._parts = [self._start(comparison) for comparison in plan.comparisons]
        self.comparison_runs = [part.suite for part in self._parts if part.suite]
        self.probe_runs = [part.probes for part in self._parts if part.probes]

    @classmethod
    def for_estimates(
        cls, plan: Plan, settings: Settings, cache: Path | None, environ: Mapping[str, str]
    ) -> Self:
        """Set up for `estimate` alone: an agent that is not installed counts as its pinned one."""
        pinned = not install.are_on_path((c.agent.kind for c in plan.comparisons), environ)
        return cls(plan, settings, cache=cache, environ=environ, pinned=pinned)

    def estimate(self) -> Estimate:
        forecasts = [forecast for part in self._parts for forecast in self._forecasts(part)]
        return Estimate(forecasts, self._pool.parallelism(self._tested_agents()), self._cap)

    @property
    def obstacles(self) -> list[str]:
        """What will keep cases from running, to be said before anything is spent."""
        of_cases = [
            f"{run.comparison.name}: {run.obstacles.sentence}"
            for run in self.comparison_runs
            if run.obstacles.sentence and not run.triggers_unknown
        ]
        of_probes = (
            PROBES_CANNOT_RUN.format(cause=p.obstacle) for p in self.probe_runs if p.obstacle
        )
        return [*of_cases, *dict.fromkeys(of_probes)]

    @property
    def stopped_by_cap(self) -> set[str]:
        """After `run`: the keys of the comparisons that the cap left without a verdict."""
        return {
            run.comparison.key
            for run in self.comparison_runs
            if run not in self._stored
            if run.decision is None
            or (run.decision.obstacle == "stopped" and not self._pool.halted)
        }

    def require_keys(self) -> None:
        """Raise InputError if a key is missing. What the store can answer needs none.

        Probes that lack a key are given up instead.
        """
        batches.require_keys(
            one for run in self._unfinished() for one in (*run.tested, *run.judges)
        )
        for probes in self.probe_runs:
            probes.check_keys()

    def run(self, progress: Progress | None = None) -> Report:
        self.require_keys()
        started, expected = time.monotonic(), self.estimate()
        with self._pool:
            if expected.affordable:
                self._spend(expected, progress)
            rows = {part: self._row(part, expected) for part in self._parts}
            blame_results = self._blame(rows, progress)
        measured = list(rows.values())
        notes = [note for agent in self._tested_agents() for note in agent.info.notes]
        others = [
            *(r for probes in self.probe_runs for r in probes.results.values()),
            *blame_results,
        ]
        cost = self._pool.spent.cost_usd
        totals = {
            "cost_usd": cost,
            "known_cost_usd": self._pool.known_cost_usd if cost is None else 0,
            "seconds": time.monotonic() - started,
            "sessions": results.session_counts(self.comparison_runs, others),
            "notes": (*self._plan.notes, *dict.fromkeys(notes)),
        }
        return summary.report(self._plan, measured).model_copy(update=totals)

    def _tested_agents(self) -> list[AgentConfig]:
        probing = (p.agent for p in self.probe_runs if p.agent and not p.obstacle)
        return [*(agent for run in self.comparison_runs for agent in run.tested), *probing]

    def _unfinished(self) -> list[ComparisonRun]:
        return [run for run in self.comparison_runs if run.batch and run not in self._stored]

    def _spend(self, expected: Estimate, progress: Progress | None) -> None:
        for run in self._unfinished():
            run.install_packages()
        for probes in self.probe_runs:
            probes.install_packages()
        most = expected.with_drops.cost_usd
        tight = most is None or most > self._cap
        ample = expected.likely.fits(self._cap)
        scheduler = Scheduler(self._pool, progress, budget_is_tight=tight, writes_first=ample)
        scheduler.run(self._groups_within_cap(), self.probe_runs)

    def _groups_within_cap(self) -> Iterator[list[ComparisonRun]]:
        """Yield what to start next, each time from the money that is left and the latest prices."""
        waiting = sorted(self._unfinished(), key=lambda run: run.comparison.regression is None)
        is_first = True
        while waiting and not self._pool.halted:
            forecasts = [self._forecast(run) for run in waiting]
            money = self._pool.unspent_usd
            chosen = {id(one) for one in cap.next_to_start(forecasts, money, is_first=is_first)}
            group = [run for run, one in zip(waiting, forecasts, strict=True) if id(one) in chosen]
            if not group:
                return
            for run in group:
                if run.comparison.private:
                    holdout.count_look(self._store, run.comparison.cases)
            waiting, is_first = [run for run in waiting if run not in group], False
            log.debug("Starting %d comparisons; %d wait for money", len(group), len(waiting))
            yield group
        yield waiting  # The pool has halted, and gives each the reason.

    def _blame(self, rows: dict[_Runs, SkillReport], progress: Progress | None) -> list[JobResult]:
        """Add to each red row the hunks that caused it, and return the sessions that it took."""
        cache = self._pool.cache
        # Blame takes head with all hunks undone to be base, which it is not in another set-up.
        searched = (part for part in rows if not part.comparison.has_two_setups)
        blames = {p: one for p in searched if (one := blame_run.after(p.suite, p.probes, cache))}
        blame_run.run_all(list(blames.values()), self._pool, progress)
        rows |= {run: blame.added_to(rows[run]) for run, blame in blames.items()}
        return [result for blame in blames.values() for result in blame.results]

    def _start(self, comparison: Comparison) -> _Runs:
        if self._plan.branch:
            regression = open_regressions.load(self._store, self._plan.branch, comparison)
            comparison = replace(comparison, regression=regression)
        suite = self._start_suite(comparison) if comparison.cases else None
        cache, shared_by = self._pool.cache, self._plan.shared_by
        probes = None
        if comparison.probes:
            probes = ProbeRun(comparison, suite, self._agents, cache, shared_by)
        return _Runs(comparison, suite, probes)

    def _start_suite(self, comparison: Comparison) -> ComparisonRun:
        cache, shared_by = self._pool.cache, self._plan.shared_by
        if comparison.members:
            run: ComparisonRun = SetupRun(comparison, self._agents, cache, shared_by)
        elif comparison.has_two_setups:
            run = SkillSetupRun(comparison, self._agents, cache, shared_by)
        else:
            agent = self._agents.tested(comparison)
            judged = any(case.needs_judge for case in comparison.cases)
            judge = self._agents.judge(comparison) if judged else None
            run = ComparisonRun(comparison, agent, judge, cache, shared_by)
        run.replay()
        run.take_up_open_regression()
        if run.decision and run.decision.obstacle == "no_arm_passes":
            run.start(afresh=True)  # what was missing may be there now
        if verdict := holdout.load_verdict(self._store, run):
            self._stored[run] = verdict
        return run

    def _forecasts(self, part: _Runs) -> list[ComparisonEstimate]:
        forecasts = [self._forecast(part.suite)] if part.suite else []
        forecasts += [probe_estimate.forecast(part.probes, self._pool)] if part.probes else []
        if not part.comparison.has_two_setups:
            forecasts[0] = blame_run.with_blame(forecasts[0], part.suite, part.probes, self._pool)
        return forecasts

    def _row(self, part: _Runs, expected: Estimate) -> SkillReport:
        """Make a comparison's row from its cases and its probes, and note what it leaves open."""
        comparison, suite, probes = part.comparison, part.suite, part.probes
        row = self._finish(suite, expected) if suite else results.blank(comparison, "skipped")
        if probes:
            row = probe_results.add_to(row, probes, self._pool.halted)
        if suite and comparison.has_two_setups:
            row = setup_results.add_to(row, suite)
        row = plugin_failures.add_to(row, suite, probes)
        log.debug("%s: the verdict is %s", comparison.label, row.verdict)
        is_fresh = row.verdict not in ("unmeasured", "skipped") and suite not in self._stored
        lost_before = comparison.regression and comparison.regression.rules
        # Without probes, nothing has shown that a lost rule is mended.
        is_untried = not (probes or row.regression) and lost_before
        if self._plan.branch and is_fresh and not is_untried:
            with suppress(OSError):  # the verdict stands, stored or not
                open_regressions.save(self._store, self._plan.branch, comparison, row.regression)
        return row

    def _forecast(self, run: ComparisonRun) -> ComparisonEstimate:
        return estimate.forecast(run, self._pool, done=run in self._stored)

    def _finish(self, run: ComparisonRun, expected: Estimate) -> SkillReport:
        """Make a comparison's row of the report, and store what the next run needs of it."""
        comparison, evidence = run.comparison, self._evidence(run)
        row = results.build(run, evidence.decision, evidence.sessions)
        if comparison.private:
            row, evidence = holdout.redact(row, evidence)
            looks = holdout.looks(self._store, comparison.cases)
            row = row.model_copy(update={"holdout_looks": looks or None})
        if stored := self._stored.get(run):
            return row.model_copy(update={**dict(stored), "cost_usd": 0})
        if run.triggers_unknown:
            # Beside a check it is a remark; asked for by name, it is a failure to measure.
            verdict = "skipped" if self._plan.command == "check" else "unmeasured"
            blank: dict[str, object] = {"arms": {}, "cases": (), "routing": None, "notes": ()}
            return row.model_copy(update={"verdict": verdict, "why": TRIGGERS_UNKNOWN, **blank})
        notes = (*row.notes, *_verdict_notes(run, evidence))
        is_unreached = run.decision is None and expected.affordable
        why = cap.not_reached(self._forecast(run), self._cap) if is_unreached else None
        row = row.model_copy(update={"why": why or _why(run, evidence, expected), "notes": notes})
        with suppress(OSError):  # the verdict stands, stored or not
            self._save(run, evidence.decision, row)
        return row

    def _evidence(self, run: ComparisonRun) -> Evidence:
        decision, halted = run.decision or Decision("unmeasured"), self._pool.halted
        if more := decision.sessions_to_finish:  # No less than the next run's estimate.
            size = run.size()
            more = max(more, math.ceil(size.likely - size.lift - run.stored_sessions()))
        suspicious = decision.suspicious and not run.in_outage
        return Evidence(
            decision=replace(decision, suspicious=suspicious, sessions_to_finish=more),
            gate=run.comparison.settings.gate,
            case_count=len(run.comparison.cases),
            cap=self._cap,
            cost_to_finish=more and self._forecast(run).cost_of(more),
            halt_reason=halted.reason if halted else None,
            halt_detail=halted.detail if halted else "",
            cases=run.comparison.cases,
            sessions=results.sessions(run),
        )

    def _save(self, run: ComparisonRun, decision: Decision, row: SkillReport) -> None:
        """Make a verdict come out the same next time, and a failure to measure be tried again."""
        comparison, cache, seen = run.comparison, self._pool.cache, run.observations
        measured = decision.verdict != "unmeasured"
        if decision.obstacle == "invalid_sessions" or (decision.obstacle and run.in_outage):
            cache.forget(one.result for one in seen if one.result.grade is None)
        elif measured and comparison.private:
            # A stored verdict has no sessions that would show a failed hook again.
            if plugin_failures.add_to(row, run, None).verdict == row.verdict:
                holdout.save_verdict(self._store, run, row)
        elif measured and not comparison.repeats:
            cache.settle([one.result for one in seen if one.purpose != Purpose.LIFT])


def _why(run: ComparisonRun, evidence: Evidence, expected: Estimate) -> str:
    if run.decision is None:
        cost = expected.first_batch.cost_usd
        return verdict_text.CANNOT_AFFORD.format(cost=cost, cap=expected.cap)
    cannot_run = run.decision.obstacle == "cannot_run"
    return run.obstacles.sentence if cannot_run else verdict_text.why(evidence)


def _verdict_notes(run: ComparisonRun, evidence: Evidence) -> list[str]:
    """What a verdict does not cover."""
    if evidence.decision.verdict == "unmeasured":
        return []
    is_cut = any(seen.result.stopped for seen in run.observations if seen.arm == "none")
    notes = [LIFT_DROPPED] if is_cut else []
    notes += verdict_text.unmeasured_cases(evidence)
    notes += filter(None, [run.obstacles.note])
    return notes
