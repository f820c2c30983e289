"""Runs the search for the hunks behind a red, once every verdict is settled."""

import functools
import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.blame import search, symptoms
from skilleval_action.changes import edit
from skilleval_action.changes.visible import VisibleCopy
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Reason
from skilleval_action.packages import declarations
from skilleval_action.pipeline import probe_results
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.cost_estimate import total
from skilleval_action.pipeline.estimate import ComparisonEstimate
from skilleval_action.pipeline.probe_run import ProbeRun
from skilleval_action.pipeline.types import Comparison
from skilleval_action.probes.quotations import Place
from skilleval_action.probes.untested import Side
from skilleval_action.report.schema import Blame, Count, SkillReport
from skilleval_action.runner import batches
from skilleval_action.runner.batches import Batches
from skilleval_action.runner.cache import SessionCache
from skilleval_action.runner.pool import Pool
from skilleval_action.runner.types import Job, JobResult, Progress

log = logging.getLogger(__name__)

BLAMABLE_CAUSES = frozenset({"suite", "case", "faults", "unmended"})
MOST_LOST_SESSIONS = 3
"""Sessions that say nothing, as when a judge fails, are asked for again up to this many times."""
LIMIT_OVER_USUAL = 6
"""A search usually takes this many times fewer sessions than its limit."""

NOT_FOUND = "No few lines of the edit could be shown to cause the drop."
NOT_ALL = "Other lines may add to the drop: undoing these was not shown to mend all of it."
OUT_OF_MONEY = "The cap ran out before the search for the lines that cause the drop had ended."
OUT_OF_SESSIONS = "`max_sessions` left too few to search for the lines that cause the drop."
INTERRUPTED = "The search for the lines that cause the drop stopped early: sessions could not run."

SessionKey = tuple[search.Hunks, str, int]
"""The hunks that are undone, the case's id and the repeat."""


def _edit_of(comparison: Comparison) -> edit.Edit:
    """The edit to search. Holdout has none: the hunks that mend its cases would describe them."""
    is_searched = comparison.question == "change" and not comparison.private
    return comparison.edit if is_searched and comparison.edit else edit.Edit((), {}, {})


class BlameRun:
    """One red's search. Run its `jobs` and call `advance`, until there are none."""

    def __init__(
        self,
        comparison: Comparison,
        agent: AgentConfig,
        judge: AgentConfig | None,
        found: Sequence[symptoms.Symptom],
        cache: SessionCache,
        room: float,
    ) -> None:
        """`room` is what the verdict has left of `max_sessions`."""
        self.comparison, self.agent, self.judge, self._room = comparison, agent, judge, room
        self._symptoms, self._cache, self._edit = found, cache, _edit_of(comparison)
        self._search = search.Search(len(self._edit.hunks), list(map(symptoms.as_failure, found)))
        self._steps = self._search.steps()
        self._trials = next(self._steps, [])
        self._results: dict[SessionKey, JobResult] = {}
        self._lost: list[JobResult] = []
        self._waiting: dict[SessionKey, Job] = {}
        self.stopped_by = ""
        self._continue()

    @property
    def jobs(self) -> list[Job]:
        return [] if self.stopped_by else list(self._waiting.values())

    @property
    def results(self) -> list[JobResult]:
        return [*self._results.values(), *self._lost]

    @property
    def sessions_left(self) -> int:
        """The most sessions that it may still take."""
        return int(min(self._room, search.most_sessions(len(self._edit.hunks)))) - len(self.results)

    def advance(self, results: Sequence[JobResult]) -> None:
        for key, result in zip(self._waiting, results, strict=True):
            if symptoms.is_usable(result):
                self._results[key] = result
            else:
                self._lost.append(result)
        stops = {result.stopped for result in self._lost if result.stopped}
        if stops or len(self._lost) > MOST_LOST_SESSIONS:
            self.stopped_by = OUT_OF_MONEY if Reason.BUDGET in stops else INTERRUPTED
        else:
            self._continue()

    def added_to(self, row: SkillReport) -> SkillReport:
        """Return the comparison's row with the hunks found, and with what the search cost."""
        blame = {(one.file, one.side, one.line): one for one in self._blame()}
        unexplained = len(self._search.findings) < len(self._symptoms)
        note = (NOT_ALL if unexplained else "") if blame else NOT_FOUND
        cost = total([row.cost_usd, *(result.paid.cost_usd for result in self.results)])
        found = {"blame": tuple(blame.values()), "blame_note": self.stopped_by or note}
        return row.model_copy(update={**found, "cost_usd": cost})

    def _continue(self) -> None:
        """Follow the search as far as the sessions at hand and the store can take it."""
        while self._trials:
            wanted = [self._session(trial) for trial in self._trials]
            self._waiting = {
                key: self._job(key, check) for key, check in wanted if key not in self._results
            }
            if len(self._waiting) > self.sessions_left:
                is_cut = len(self._waiting) + len(self.results) > self._room
                self.stopped_by = OUT_OF_SESSIONS if is_cut else ""
                break
            stored = {key: self._cache.recall(job) for key, job in self._waiting.items()}
            usable = {key: one for key, one in stored.items() if one and symptoms.is_usable(one)}
            if len(usable) < len(stored):
                return
            self._results |= usable
            passes = [check.passed_in(self._results[key]) for key, check in wanted]
            self._log(passes)
            try:
                self._trials = self._steps.send(passes)
            except StopIteration:
                break
        self._waiting = {}

    def _log(self, passes: Sequence[bool]) -> None:
        for trial, passed in zip(self._trials, passes, strict=True):
            undone, result = sorted(trial.undone), "passed" if passed else "failed"
            log.debug("%s: blame: with hunks %s undone: %s", self.comparison.label, undone, result)

    def _session(self, trial: search.Trial) -> tuple[SessionKey, symptoms.FallenCheck]:
        symptom = self._symptoms[trial.failure]
        repeat, turn = divmod(trial.repeat, len(symptom))
        return (trial.undone, symptom[turn].case.id, repeat), symptom[turn]

    def _job(self, key: SessionKey, check: symptoms.FallenCheck) -> Job:
        undone, _, repeat = key
        head, base = self.comparison.head, self.comparison.base
        files = self._edit.undo(self._edit.hunks[at] for at in sorted(undone))
        reached = {**(base.workspace_files if base else {}), **head.workspace_files}
        reached = {path: name for path, name in reached.items() if name in files}
        # Only these two sets are installed, and a fork's files must not choose a third.
        ignored = head.ignored if isinstance(head, VisibleCopy) else ()
        arm = base if base and declarations.declared(files, ignored) == base.packages else head
        update = {"files": files, "workspace_files": reached, "packages": arm.packages}
        skill = head.model_copy(update=update)
        judge = self.judge if check.case.needs_judge else None
        return Job(self.agent, judge, skill, check.case, f"blame-{repeat}")

    def _blame(self) -> Iterator[Blame]:
        for hunks in dict.fromkeys(finding.hunks for finding in self._search.findings):
            count = self._count(hunks)
            named = tuple(self._edit.hunks[at] for at in sorted(hunks))
            if len(self._edit.hunks) == 1:  # Base was run, which also has its own ignored files.
                named = edit.between(self._edit.base, self._edit.head).hunks
            for hunk in named:
                yield from (self._place(hunk, side, count) for side in self._sides(hunk))

    def _count(self, hunks: search.Hunks) -> Count:
        """How the cases that these hunks broke did with them undone. A lone hunk undone is base."""
        mended = (
            self._symptoms[one.failure] for one in self._search.findings if one.hunks == hunks
        )
        checks = [check for symptom in mended for check in symptom]
        passes: list[bool] = []
        for case in dict.fromkeys(check.case.id for check in checks):
            own = [check for check in checks if check.case.id == case]
            results = [one for key, one in self._results.items() if key[:2] == (hunks, case)]
            if len(self._edit.hunks) == 1:  # A case and a rule that names it share sessions.
                results += {r.job.repeat: r for c in own for r in c.base_sessions}.values()
            passes += (all(check.passed_in(result) for check in own) for result in results)
        return Count(met=sum(passes), sessions=len(passes))

    def _sides(self, hunk: edit.Hunk) -> list[Side]:
        """The versions in which to show a hunk: base for what it deletes outright."""
        if hunk.file not in self._edit.head or (any(hunk.removed) and not any(hunk.added)):
            return ["base"]
        return ["head", "base"] if _paragraphs(hunk.removed) > _paragraphs(hunk.added) else ["head"]

    def _place(self, hunk: edit.Hunk, side: Side, count: Count) -> Blame:
        """Locate a hunk without the blank lines at its ends."""
        files = self._edit.base if side == "base" else self._edit.head
        texts = files[hunk.file].text.split("\n")
        numbers = hunk.base_lines if side == "base" else hunk.head_lines
        lines = [number for number in numbers if texts[number - 1].strip()] or [numbers.start]
        place = Place(hunk.file, range(lines[0], lines[-1] + 1))
        return Blame(**dict(probe_results.lines_of(place, side, self.comparison)), undone=count)


def _paragraphs(lines: Sequence[str]) -> int:
    return sum(has_text for has_text, _ in itertools.groupby(lines, key=bool))


def after(
    suite: ComparisonRun | None, probes: ProbeRun | None, cache: SessionCache
) -> BlameRun | None:
    """Set up the search for a comparison, if its edit made cases worse or lost a rule."""
    found: list[symptoms.Symptom] = []
    red: ComparisonRun | ProbeRun | None = None
    if suite and suite.decision and BLAMABLE_CAUSES.intersection(suite.decision.causes):
        broken = {suite.comparison.cases[one.case].id for one in suite.decision.broken}
        sessions = [(seen.arm, seen.result) for seen in suite.observations]
        red, found = suite, symptoms.find(*_base_and_head(sessions), broken)
    for rule in probes.lost() if probes else ():
        red = probes  # it has a judge whenever the suite has one
        found += symptoms.of_rule(*_base_and_head(rule.sessions), rule.probe.checks)
    if not (red and red.agent and _edit_of(red.comparison)):
        return None
    return BlameRun(
        red.comparison, red.agent, red.judge, found, cache, max(0, (probes or red).room)
    )


def _base_and_head(
    sessions: Sequence[tuple[str, JobResult]],
) -> tuple[list[JobResult], list[JobResult]]:
    base, head = ([one for arm, one in sessions if arm == side] for side in ("base", "head"))
    return base, head


def with_blame(
    forecast: ComparisonEstimate, suite: ComparisonRun | None, probes: ProbeRun | None, pool: Pool
) -> ComparisonEstimate:
    """Add to an estimate the sessions that blame may take, or will if the red is known."""
    likely = most = 0
    if (suite and not suite.decision) or (probes and (probes.needs_writer or probes.batch)):
        most = search.most_sessions(len(_edit_of(forecast.comparison).hunks))
    elif (blame := after(suite, probes, pool.cache)) and blame.jobs:
        most = blame.sessions_left
        likely = max(len(blame.jobs), most // LIMIT_OVER_USUAL)
        grading = pool.prices.of_grading(blame.jobs[0])
        forecast = replace(forecast, session=pool.prices.of_session(blame.jobs[0]), grading=grading)
    size = forecast.sessions
    limit = forecast.comparison.settings.gate.max_sessions or size.at_most + most
    at_most = max(size.at_most, min(size.at_most + most, limit))
    size = replace(size, likely=size.likely + likely, at_most=at_most)
    return replace(forecast, sessions=size)


def run_all(runs: Sequence[BlameRun], pool: Pool, progress: Progress | None) -> None:
    """Run the searches side by side on an open pool, with the money that the verdicts left."""
    running = Batches(pool, progress)

    def submit(run: BlameRun) -> None:
        if run.jobs:
            running.add_sessions(run.jobs, functools.partial(advance, run))

    def advance(run: BlameRun, results: Sequence[JobResult]) -> None:
        run.advance(results)
        submit(run)

    for run in runs:
        try:
            batches.require_keys([run.agent, run.judge] if run.jobs else [])
        except InputError:  # the verdict came from the store, and must not fail for want of a key
            run.stopped_by = INTERRUPTED
        submit(run)
    running.wait()
