"""One comparison under way: the gate asks for sessions, and they become the runner's jobs."""

import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic import Field, ValidationError

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import Frozen, digest
from skilleval_action.core.outcome import Reason, SkillCopy
from skilleval_action.gate import fixed_repeats, power, sequential
from skilleval_action.gate.types import (
    Arm,
    Decision,
    GateInput,
    Purpose,
    SessionEstimate,
    SessionRequest,
    SessionResult,
)
from skilleval_action.pipeline import open_regressions, unrunnable_cases
from skilleval_action.pipeline.gate_inputs import result_of, shape_of, without_skill_checks
from skilleval_action.pipeline.types import Comparison
from skilleval_action.report.schema import Regression
from skilleval_action.runner.cache import MAX_AGE_SECONDS, SessionCache
from skilleval_action.runner.types import Job, JobResult
from skilleval_action.suites.types import Rubric, TextMatch

MAX_CACHED_A_CASE = 6
PROBE = "probe"
ANY_ANSWER = Rubric(checks=(TextMatch(type="contains", value="", text="Answers"),))


class StartState(Frozen):
    """What a comparison started from, so that running it again asks the very same questions."""

    started: float
    series: int = 0
    """Raised to leave the sessions so far behind."""
    cached: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For each group of sessions, the earlier repeats that it leans on."""
    regression: Regression | None = None
    """What was open when it started."""


@dataclass(frozen=True)
class JobBatch:
    purpose: Purpose
    asks: Sequence[SessionRequest]
    jobs: Sequence[Job]


@dataclass(frozen=True)
class Observation:
    arm: Arm
    case: int
    run: JobResult
    purpose: Purpose


class ComparisonRun:
    """Run `step`'s jobs and call `advance`, until there is a `decision`."""

    def __init__(
        self,
        comparison: Comparison,
        agent: AgentConfig,
        judge: AgentConfig | None,
        cache: SessionCache,
        shared_by: int,
    ) -> None:
        self.comparison, self.agent, self.judge = comparison, agent, judge
        self._cache, self._shared_by = cache, shared_by
        self._skills: dict[Arm, SkillCopy | None] = {
            "head": comparison.head,
            "base": comparison.base,
            "none": None,
        }
        base = comparison.base and comparison.base.key
        self._name = digest(agent.info.key, comparison.head.key, base, bool(comparison.repeats))
        self._state_key = f"pairing {self._name} {comparison.split}"
        self._shapes = [
            shape_of(case, added=comparison.origins.get(case.id) in ("added", "edited"))
            for case in comparison.cases
        ]
        self._duplicate_numbers = list(self._number_duplicates())
        self.discarded: list[Observation] = []
        self.observations: list[Observation] = []
        self.triggers_unknown = False
        self.obstacles = unrunnable_cases.find(comparison, agent)
        self.start()

    def start(self, *, afresh: bool = False) -> None:
        """From the beginning, with what the store holds now."""
        self.discarded += self.observations
        self.observations = []
        self.decision: Decision | None = None
        self._start_state = self._load_start_state(afresh)
        self._prefix = digest(self._name, self._start_state.series)[:12]
        self._requested: Counter[SessionRequest] = Counter()
        self._cached = self._cached_batch()
        self.gate_input = self._gate_input([self._cache.recall(job) for job in self._cached.jobs])
        self._generator = self._batches()
        self.batch: JobBatch | None = None
        self._resume(None)

    def advance(self, runs: Sequence[JobResult]) -> None:
        assert self.batch
        for ask, run in zip(self.batch.asks, runs, strict=True):
            self.observations.append(Observation(ask.arm, ask.case, run, self.batch.purpose))
        self._resume(runs)

    def _resume(self, runs: Sequence[JobResult] | None) -> None:
        try:
            self.batch = next(self._generator) if runs is None else self._generator.send(runs)
        except StopIteration as end:
            self.batch, self.decision = None, end.value

    def replay(self) -> None:
        """Advance as far as the store alone can take it."""
        while self.batch and all(runs := [self._cache.recall(job) for job in self.batch.jobs]):
            self.advance([run for run in runs if run])

    def commit(self) -> None:
        """Call before spending."""
        if not self.comparison.private:
            self._cache.store.set_mark(self._state_key, self._start_state.model_dump(mode="json"))

    def size(self) -> SessionEstimate:
        repeats = self.comparison.repeats
        return (
            fixed_repeats.size(self.gate_input, repeats)
            if repeats
            else sequential.size(self.gate_input)
        )

    @property
    def too_small(self) -> bool:
        return self.comparison.question == "change" and power.too_small(self.gate_input)

    @property
    def in_outage(self) -> bool:
        """Sessions were started in this run, and none gave an answer."""
        fresh = [
            work
            for observed in self.observations
            for work in observed.run.attempts[observed.run.reused :]
        ]
        failed = [
            work.outcome.reason not in (None, Reason.BUDGET, Reason.CANCELLED) for work in fresh
        ]
        return any(failed) and all(work.outcome.reason for work in fresh)

    def stored_results(self) -> list[list[SessionResult]]:
        """For each case, head's recent graded sessions, whichever run made them."""
        runs = (
            [self._cache.recall(self.job(ask, s.repeat)) for s in self._cache.recent(sample)]
            for ask, sample in self._sample_jobs(["head"])
        )
        return [[result_of(run) for run in of_case if run] for of_case in runs]

    def stored_sessions(self) -> int:
        """How many of this comparison's own sessions earlier runs have paid for."""
        if self.comparison.private:
            return 0
        groups = {job.group for _, job in self._sample_jobs(("head", "base", "none"))}
        repeats = (repeat for group in groups for repeat in self._cache.store.repeats(group))
        return sum(repeat.startswith(self._prefix) for repeat in repeats)

    def job(self, ask: SessionRequest, repeat: str) -> Job:
        case = self.comparison.cases[ask.case]
        if ask.arm == "none":
            case = case.model_copy(update={"rubric": without_skill_checks(case.rubric)})
        judge = self.judge if case.rubric.needs_judge else None
        return Job(self.agent, judge, self._skills[ask.arm], case, repeat, self.comparison.private)

    def _batches(self) -> Generator[JobBatch, Sequence[JobResult], Decision]:
        silent = self.agent.settings.kind != "command" and not self.agent.info.detects_triggers
        if self.obstacles.blocks and not (self.comparison.is_routing and silent):
            return Decision("unmeasured", obstacle="cannot_run")
        if self.comparison.is_routing and not (yield from self._agent_reports_triggers()):
            self.triggers_unknown = True
            return Decision("unmeasured")
        # Earlier sessions come first: a new check or judge has to grade them.
        self.gate_input = self._gate_input((yield self._cached))
        repeats = self.comparison.repeats
        gate = (
            fixed_repeats.decide(self.gate_input, repeats)
            if repeats
            else sequential.decide(self.gate_input)
        )
        try:
            batch = next(gate)
            while True:
                runs = yield JobBatch(
                    batch.purpose, batch.asks, [*map(self._fresh_job, batch.asks)]
                )
                batch = gate.send([result_of(run) for run in runs])
        except StopIteration as end:
            decision: Decision = end.value
            return decision

    def _agent_reports_triggers(self) -> Generator[JobBatch, Sequence[JobResult], bool]:
        """Only a session shows whether the user's own program reports that a skill fired."""
        if self.agent.settings.kind != "command":
            return self.agent.info.detects_triggers
        # On base, so that the pull request has no say in whether it is gated.
        wanted = [case.should_trigger is not False for case in self.comparison.cases]
        ask = SessionRequest("base" if self.comparison.base else "head", wanted.index(max(wanted)))
        case = self.comparison.cases[ask.case].model_copy(update={"rubric": ANY_ANSWER})
        [run] = yield JobBatch(
            Purpose.FIRST_LOOK, [ask], [replace(self.job(ask, PROBE), case=case)]
        )
        self.discarded.append(self.observations.pop())
        return run.score is None or run.attempts[-1].outcome.triggered is not None

    def _fresh_job(self, ask: SessionRequest) -> Job:
        self._requested[ask] += 1
        return self.job(
            ask, f"{self._prefix}-{self._duplicate_numbers[ask.case]}-{self._requested[ask]}"
        )

    def _number_duplicates(self) -> Iterator[int]:
        """Cases with one task get sessions of their own, but an edit of checks reuses them."""
        observed: Counter[tuple[str, bool]] = Counter()
        for case, shape in zip(self.comparison.cases, self._shapes, strict=True):
            yield observed[case.task.key, shape.added]
            observed[case.task.key, shape.added] += 1

    def _gate_input(self, earlier: Sequence[JobResult | None]) -> GateInput:
        cached: dict[Arm, list[list[SessionResult]]] = defaultdict(
            lambda: [[] for _ in self._shapes]
        )
        for ask, run in zip(self._cached.asks, earlier, strict=True):
            if run and run.score is not None:
                cached[ask.arm][ask.case].append(result_of(run))
        with_skill = (results for arm in cached.keys() - {"none"} for results in cached[arm])
        earned = [result.score for results in with_skill for result in results]
        if earned and not any(earned):
            cached.clear()  # nothing worked that day, so any head would look no worse
        return GateInput(
            question=self.comparison.question,
            cases=self._shapes,
            settings=self.comparison.settings.gate,
            cached=dict(cached),
            comparisons=self._shared_by,
            measure_lift=not self.comparison.is_routing,
            is_routing=self.comparison.is_routing,
            earlier_drops=open_regressions.as_drops(self._start_state.regression, self.comparison),
        )

    def _sample_jobs(self, arms: Sequence[Arm]) -> Iterator[tuple[SessionRequest, Job]]:
        for arm in arms:
            for case in range(len(self._shapes)) if self._skills[arm] or arm == "none" else ():
                yield SessionRequest(arm, case), self.job(SessionRequest(arm, case), "")

    def _cached_batch(self) -> JobBatch:
        """Stored sessions of other comparisons that this one may lean on."""
        comparison, cached = self.comparison, self._start_state.cached
        arms: tuple[Arm, ...] = ("head" if comparison.question == "lift" else "base", "none")
        asks, jobs = [], []
        for ask, sample in self._sample_jobs(() if comparison.repeats else arms):
            if sample.group not in cached:
                recent = [session.repeat for session in self._cache.recent(sample)]
                others = [
                    repeat for repeat in recent if not repeat.startswith((self._prefix, PROBE))
                ]
                cached[sample.group] = tuple(others[:MAX_CACHED_A_CASE])
            for job in (self.job(ask, repeat) for repeat in cached[sample.group]):
                if self._cache.session(job):
                    asks.append(ask)
                    jobs.append(job)
        return JobBatch(Purpose.FIRST_LOOK, asks, jobs)

    def _load_start_state(self, afresh: bool) -> StartState:
        fresh = StartState(started=time.time(), regression=self.comparison.regression)
        try:
            state = StartState.model_validate(self._cache.store.mark(self._state_key))
        except ValidationError:
            return fresh
        # A verdict stands while its content does. A benchmark is of this week's model.
        expired = self.comparison.repeats and time.time() - state.started > MAX_AGE_SECONDS
        renewed = fresh.model_copy(update={"series": state.series + 1})
        return renewed if expired or afresh else state
