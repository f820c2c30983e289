"""One comparison under way: the gate asks for sessions, and they become the runner's jobs."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.checks.text_match import TextMatch
from skilleval_action.core.content import Frozen, digest
from skilleval_action.core.outcome import Reason
from skilleval_action.core.settings import GateSettings
from skilleval_action.gate import fixed_repeats, power, rule_test, sequential
from skilleval_action.gate.types import (
    Arm,
    Decision,
    GateInput,
    Purpose,
    SessionEstimate,
    SessionRequest,
    SessionResult,
)
from skilleval_action.packages.base import CannotInstall
from skilleval_action.pipeline import (
    arm_packages,
    case_selection,
    open_regressions,
    unrunnable_cases,
)
from skilleval_action.pipeline.gate_inputs import for_no_skill, result_of, shape_of
from skilleval_action.pipeline.types import Comparison
from skilleval_action.report.schema import ARMS, Regression
from skilleval_action.runner.cache import MAX_AGE_SECONDS, SessionCache
from skilleval_action.runner.store import Entry
from skilleval_action.runner.types import Job, JobResult
from skilleval_action.suites.types import Rubric

log = logging.getLogger(__name__)

MAX_CACHED_A_CASE = 6
PROBE = "probe"
ANY_ANSWER = Rubric(checks=(TextMatch(type="contains", value="", text="Answers"),))


class StartState(Frozen):
    """What a comparison started from, so that running it again requests the same sessions."""

    started: float
    series: int = 0
    """Part of each session's name: raising it gets fresh sessions."""
    cached: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """For each group of sessions, the earlier repeats that it reuses."""
    regression: Regression | None = None
    """The regression that was open when it started."""
    named: frozenset[str] = frozenset()
    """The cases that the probes' writer had named by then, which are among the first to run."""


START_STATES = Entry("pairing", StartState)


@dataclass(frozen=True)
class JobBatch:
    purpose: Purpose
    requests: Sequence[SessionRequest]
    jobs: Sequence[Job]
    later: Sequence[SessionRequest] = ()
    """Sessions that may be started ahead of their own batch."""


@dataclass(frozen=True)
class Observation:
    arm: Arm
    case: int
    result: JobResult
    purpose: Purpose


class ComparisonRun:
    """Run `batch`'s jobs and call `advance`, until there is a `decision`."""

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
        self._skills = {"head": comparison.head, "base": comparison.base, "none": None}
        self._name = self._identity()
        self._state_key = f"{self._name} {comparison.split}"
        self._shapes = [
            shape_of(case, added=comparison.origins.get(case.id) in ("added", "edited"))
            for case in comparison.cases
        ]
        self._duplicate_numbers = list(self._number_duplicates())
        self._named: frozenset[str] = frozenset()
        self.discarded: list[Observation] = []
        self.observations: list[Observation] = []
        self.triggers_unknown = self._begun = self._takes_open_regression = False
        self.obstacles = self._find_obstacles()
        self.start()

    @property
    def tested(self) -> list[AgentConfig]:
        return [self.agent]

    @property
    def judges(self) -> list[AgentConfig]:
        return [self.judge] if self.judge else []

    def _identity(self) -> str:
        """A hash of what the arms are, which names this comparison's own sessions."""
        head, base = self.comparison.head, self.comparison.base
        return digest(
            self.agent.info.key, head.key, base and base.key, bool(self.comparison.repeats)
        )

    def _find_obstacles(self) -> unrunnable_cases.Obstacles:
        return unrunnable_cases.find(self.comparison, self.agent)

    def start(self, *, afresh: bool = False) -> None:
        """Start from the beginning, with what the store holds now."""
        self.discarded += self.observations
        self.observations = []
        self.decision: Decision | None = None
        self._start_state = self._load_start_state(afresh)
        cases, named = self.comparison.cases, self._start_state.named
        positions = [at for at, case in enumerate(cases) if case.id in named]
        self._first_cases = case_selection.first(self.comparison, positions)
        self._prefix = digest(self._name, self._start_state.series)[:12]
        self._requested: Counter[SessionRequest] = Counter()
        self._cached = self._cached_batch()
        self.gate_input = self._gate_input([self._cache.recall(job) for job in self._cached.jobs])
        self._generator = self._batches()
        self.batch: JobBatch | None = None
        self._resume(None)

    @property
    def takes_named(self) -> bool:
        """Whether it runs a sample of its cases, and which ones is still open."""
        is_sample = self.comparison.sample_size is not None and self.batch is not None
        return (
            is_sample
            and not self._cache.store.get(START_STATES, self._state_key)
            and not self._begun
        )

    def start_with(self, named: Collection[str]) -> None:
        """Put the cases with these ids among the first, if it is not too late."""
        if self.takes_named:
            self._named = frozenset(named)
            self.start()
            self.replay()

    def take_up_open_regression(self) -> None:
        """Start again from the regression that is open now, if the replay says nothing of it."""
        drops = open_regressions.as_drops(self.comparison.regression, self.comparison)
        is_known = drops == self.gate_input.earlier_drops
        if not (is_known or open_regressions.is_settled(drops, self.decision, self.comparison)):
            self._takes_open_regression = True
            self.start()
            self.replay()

    def install_packages(self) -> None:
        """Install the arms' packages. If head's cannot be had, end with nothing spent."""
        try:
            self.comparison = arm_packages.installed(self.comparison, self.agent)
        except CannotInstall as error:
            self.obstacles = unrunnable_cases.Obstacles(str(error), blocks=True)
        if self.obstacles.blocks or self._skills["base"] != self.comparison.base:
            self._skills |= {"head": self.comparison.head, "base": self.comparison.base}
            self.start()
            self.replay()

    def advance(self, results: Sequence[JobResult]) -> None:
        assert self.batch
        for (arm, case), result in zip(self.batch.requests, results, strict=True):
            self.observations.append(Observation(arm, case, result, self.batch.purpose))
        self._resume(results)

    def discard(self, request: SessionRequest, result: JobResult) -> None:
        """Count the cost of a session that was started early and then not needed."""
        self.discarded.append(Observation(*request, result, Purpose.LIFT))

    def _resume(self, results: Sequence[JobResult] | None) -> None:
        try:
            self.batch = next(self._generator) if results is None else self._generator.send(results)
        except StopIteration as end:
            self.batch, self.decision = None, end.value

    def replay(self) -> None:
        """Advance as far as the store alone can take it."""
        while self.batch and all(results := [self._cache.recall(job) for job in self.batch.jobs]):
            self.advance([result for result in results if result])

    def save_start_state(self) -> None:
        self._begun = True
        self._cache.store.put(START_STATES, self._state_key, self._start_state)

    def size(self) -> SessionEstimate:
        if repeats := self.comparison.repeats:
            return fixed_repeats.size(self.gate_input, repeats)
        size, cases = sequential.size(self.gate_input), self.comparison.cases
        # A case whose checks were edited runs in both forms, on the same first sessions.
        first = self._first_cases or range(len(cases))
        distinct = {(cases[at].task.key, self._duplicate_numbers[at]) for at in first}
        shared = size.first_look * (len(first) - len(distinct)) // len(first)
        return replace(size, first_look=size.first_look - shared, likely=size.likely - shared)

    @property
    def room(self) -> float:
        """What the gate has left of `max_sessions`."""
        asked = self._requested.total()
        return (self.comparison.settings.gate.max_sessions or math.inf) - asked

    @property
    def too_small(self) -> bool:
        return self.comparison.question == "change" and power.too_small(self.gate_input)

    @property
    def in_outage(self) -> bool:
        """Whether sessions were started in this run, and none gave an answer."""
        results = (seen.result for seen in self.observations)
        reasons = {work.outcome.reason for one in results for work in one.attempts[one.reused :]}
        return None not in reasons and bool(reasons - {Reason.BUDGET, Reason.CANCELLED})

    @property
    def model_changed(self) -> bool:
        """Whether a fresh session or grade has shown that stored ones came from another model."""
        results, superseded = (seen.result for seen in self.observations), self._cache.superseded
        return any(
            superseded(result.job.agent, result.attempts[-1].outcome.model)
            or (result.job.judge and superseded(result.job.judge, result.grade.judge_model))
            for result in results
            if result.grade
        )

    def stored_results(self) -> list[list[SessionResult]]:
        """For each case, head's recent graded sessions, whichever run made them."""
        results = (
            [self._cache.recall(self.job(request, s.repeat)) for s in self._cache.recent(sample)]
            for request, sample in self._sample_jobs(["head"])
        )
        return [[result_of(result) for result in of_case if result] for of_case in results]

    def stored_sessions(self) -> int:
        """How many of this comparison's own sessions earlier runs have paid for."""
        groups = {job.group for _, job in self._sample_jobs(ARMS) if not job.private}
        repeats = (repeat for group in groups for repeat in self._cache.store.repeats(group))
        return sum(repeat.startswith(self._prefix) for repeat in repeats)

    def job(self, request: SessionRequest, repeat: str) -> Job:
        case = self.comparison.cases[request.case]
        if request.arm == "none":
            case = for_no_skill(case)
        judge = self.judge if case.needs_judge else None
        skill = self._skills[request.arm]
        head = self.comparison.head
        agent = self.agent if skill else arm_packages.agent_without_skill(self.agent, head)
        return Job(agent, judge, skill, case, repeat, self.comparison.private)

    def nth_job(self, request: SessionRequest, number: int) -> Job:
        """The job for one of this comparison's own sessions of an arm and case, from 1."""
        duplicate = self._duplicate_numbers[request.case]
        return self.job(request, f"{self._prefix}-{duplicate}-{number}")

    def _batches(self) -> Generator[JobBatch, Sequence[JobResult], Decision]:
        silent = not (self.agent.agent.may_report_triggers or self.agent.info.detects_triggers)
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
                jobs = [self._fresh_job(request) for request in batch.asks]
                log.debug("%s: %d sessions: %s", self.comparison.label, len(jobs), batch.reason)
                results = yield JobBatch(batch.purpose, batch.asks, jobs, batch.later)
                batch = gate.send([result_of(result) for result in results])
        except StopIteration as end:
            decision: Decision = end.value
            return decision

    def _agent_reports_triggers(self) -> Generator[JobBatch, Sequence[JobResult], bool]:
        """Whether the agent reports that a skill fired. The user's own program takes a session."""
        if not self.agent.agent.may_report_triggers:
            return self.agent.info.detects_triggers
        # On base, so that the pull request has no say in whether it is gated.
        wanted = [case.should_trigger is not False for case in self.comparison.cases]
        arm: Arm = "base" if self.comparison.base else "head"
        request = SessionRequest(arm, wanted.index(max(wanted)))
        case = self.comparison.cases[request.case].model_copy(update={"rubric": ANY_ANSWER})
        job = replace(self.job(request, PROBE), case=case)
        [result] = yield JobBatch(Purpose.FIRST_LOOK, [request], [job])
        self.discarded.append(self.observations.pop())
        return result.score is None or result.attempts[-1].outcome.triggered is not None

    def _fresh_job(self, request: SessionRequest) -> Job:
        self._requested[request] += 1
        return self.nth_job(request, self._requested[request])

    def _number_duplicates(self) -> Iterator[int]:
        """Number the cases that share a task, so that each gets sessions of its own."""
        seen: Counter[tuple[str, bool]] = Counter()
        for case, shape in zip(self.comparison.cases, self._shapes, strict=True):
            yield seen[case.task.key, shape.added]
            seen[case.task.key, shape.added] += 1

    def _gate_input(self, earlier: Sequence[JobResult | None]) -> GateInput:
        cached: dict[Arm, list[list[SessionResult]]] = defaultdict(
            lambda: [[] for _ in self._shapes]
        )
        for request, result in zip(self._cached.requests, earlier, strict=True):
            if result and result.score is not None:
                cached[request.arm][request.case].append(result_of(result))
        with_skill = (results for arm in cached.keys() - {"none"} for results in cached[arm])
        earned = [result.score for results in with_skill for result in results]
        if earned and not any(earned):
            cached.clear()  # nothing worked that day, so any head would look no worse
        return GateInput(
            question=self.comparison.question,
            cases=self._shapes,
            settings=_gate_of_cases(self.comparison),
            cached=dict(cached),
            comparisons=self._shared_by,
            measure_lift=not (self.comparison.is_routing or self.comparison.members),
            is_routing=self.comparison.is_routing,
            earlier_drops=open_regressions.as_drops(self._start_state.regression, self.comparison),
            first=self._first_cases,
            lift_cases=self.comparison.lift_cases,
            small_look=self.comparison.small_look,
        )

    def _sample_jobs(self, arms: Sequence[Arm]) -> Iterator[tuple[SessionRequest, Job]]:
        for arm in arms:
            for case in range(len(self._shapes)) if self._skills[arm] or arm == "none" else ():
                yield SessionRequest(arm, case), self.job(SessionRequest(arm, case), "")

    def _cached_batch(self) -> JobBatch:
        """Stored sessions of other comparisons that this one may reuse."""
        comparison, cached = self.comparison, self._start_state.cached
        arms: tuple[Arm, ...] = ("head" if comparison.question == "lift" else "base", "none")
        requests, jobs = [], []
        for request, sample in self._sample_jobs(() if comparison.repeats else arms):
            if sample.group not in cached:
                recent = [session.repeat for session in self._cache.recent(sample)]
                others = [
                    repeat for repeat in recent if not repeat.startswith((self._prefix, PROBE))
                ]
                cached[sample.group] = tuple(others[:MAX_CACHED_A_CASE])
            for job in (self.job(request, repeat) for repeat in cached[sample.group]):
                if self._cache.session(job):
                    requests.append(request)
                    jobs.append(job)
        return JobBatch(Purpose.FIRST_LOOK, requests, jobs)

    def _load_start_state(self, afresh: bool) -> StartState:
        fresh = StartState(
            started=time.time(), regression=self.comparison.regression, named=self._named
        )
        if not (state := self._cache.store.get(START_STATES, self._state_key)):
            return fresh
        # A verdict stands while its content does. A benchmark is of this week's model.
        expired = self.comparison.repeats and time.time() - state.started > MAX_AGE_SECONDS
        renewed = fresh.model_copy(update={"series": state.series + 1})
        if self._takes_open_regression:
            state = state.model_copy(update={"regression": self.comparison.regression})
        return renewed if expired or afresh else state


def _gate_of_cases(comparison: Comparison) -> GateSettings:
    """The gate's settings, less the part of the false-red limit that the probes take."""
    gate = comparison.settings.gate
    if not (comparison.probes and comparison.base):
        return gate
    rate = gate.false_red_rate * (1 - rule_test.SHARE_BESIDE_A_SUITE)
    return gate.model_copy(update={"false_red_rate": rate})
