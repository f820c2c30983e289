"""One comparison's probes under way: the writer's request, and then each rule's sessions."""

import logging
import math
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Outcome, Usage
from skilleval_action.gate import rule_test
from skilleval_action.gate.rule_test import Ask, RuleTest
from skilleval_action.gate.types import Arm, SessionRequest
from skilleval_action.packages.base import CannotInstall
from skilleval_action.pipeline import arm_packages, case_selection
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.plan_agents import Agents
from skilleval_action.pipeline.types import Comparison
from skilleval_action.probes import reply, request
from skilleval_action.probes.reply import Probe
from skilleval_action.probes.types import Reply
from skilleval_action.runner import batches
from skilleval_action.runner.cache import SessionCache
from skilleval_action.runner.store import Entry
from skilleval_action.runner.types import Job, JobResult

log = logging.getLogger(__name__)

REPLIES = Entry("probes", Reply)
OUT_OF_SESSIONS = "`max_sessions` left too few sessions for them."
NEEDS_A_JUDGE = "for want of a judge"

SessionName = tuple[str, str, str]
"""A job's group, repeat and rubric. Rules that share a prompt share its sessions."""


@dataclass
class ProbedRule:
    probe: Probe
    test: RuleTest
    sessions: list[tuple[Arm, JobResult]] = field(default_factory=list)

    def met(self, result: JobResult) -> bool | None:
        """Whether a session followed the rule. None if that is not known."""
        if result.score is None or result.grade is None:
            # Or a version that only ever times out would lose no rule.
            fails = result.has_own_fault and not result.stopped
            return False if fails and self.probe.written.asked_by == "both" else None
        verdicts = {result.grade.verdicts[at].met for at in self.probe.checks} - {None}
        return all(verdicts) if verdicts else None


class ProbeRun:
    """If `needs_writer`, pass its answer to `take_reply`. Then run `batch` and call `advance`."""

    def __init__(
        self,
        comparison: Comparison,
        suite: ComparisonRun | None,
        agents: Agents,
        cache: SessionCache,
        shared_by: int,
    ) -> None:
        assert comparison.probes
        self.comparison, self.plan, self.suite = comparison, comparison.probes, suite
        self._cache, self._shared_by = cache, shared_by
        self.lost_before = comparison.regression.rules if comparison.regression else ()
        most = comparison.settings.probes.max_rules
        self.wanted = request.wanted(self.plan.edit, most, has_suite=bool(comparison.cases))
        self.rules: list[ProbedRule] = []
        self.left_out: Counter[str] = Counter()
        self.results: dict[SessionName, JobResult] = {}
        self.batch: Sequence[Job] = ()
        self.reply: Reply | None = None
        self.failed_reply: Outcome | None = None
        self.writer_usage = Usage()
        self.obstacle = ""
        """Why nothing more can run."""
        self.agent: AgentConfig | None = None
        self.base_agent: AgentConfig | None = None
        """Differs from `agent` where the set-up changes too."""
        self.judge: AgentConfig | None = None
        self.writer: AgentConfig | None = None
        try:
            self._set_up(agents)
        except InputError as error:
            self.obstacle = str(error)
        if self.writer and (stored := cache.store.get(REPLIES, self._key)):
            self._start(stored)

    @property
    def needs_writer(self) -> bool:
        return not (self.obstacle or self.reply or self.failed_reply)

    @property
    def room(self) -> float:
        """What the suite and the probes have left of `max_sessions`."""
        most = self.comparison.settings.gate.max_sessions or math.inf
        return (self.suite.room if self.suite else most) - len(self.results)

    @cached_property
    def request(self) -> str:
        edit, cases = self.plan.edit, self.comparison.cases
        nearest = case_selection.nearest(cases, case_selection.text_of(edit)) if cases else []
        return request.write(edit, self.wanted, [cases[at] for at in nearest])

    def check_keys(self) -> None:
        """Give up, rather than raise, if a key or a program that is still needed is missing."""
        writer = self.writer if self.needs_writer else None
        needed = [self.agent, self.base_agent, self.judge, writer]
        try:
            batches.require_keys(needed if writer or self.batch else [])
        except InputError as error:
            self.obstacle, self.batch = str(error), ()

    def check_room(self) -> None:
        """Give up before the writer is paid, if `max_sessions` leaves too few for one rule."""
        if self.needs_writer and self.room < 2 * rule_test.REPEATS:
            self.obstacle = OUT_OF_SESSIONS

    def install_packages(self) -> None:
        """Install the arms' packages, or give up before anything is spent."""
        try:
            if self.agent and (self.needs_writer or self.batch):
                self.comparison = arm_packages.installed(self.comparison, self.agent)
        except CannotInstall as error:
            self.obstacle, self.batch = str(error), ()

    def take_reply(self, outcome: Outcome) -> None:
        self.writer_usage = outcome.usage
        if written := None if outcome.reason else reply.read(outcome.answer):
            with suppress(OSError):  # the probes can run, stored or not
                self._cache.store.put(REPLIES, self._key, written)
        else:
            log.debug("%s: the writer gave no probes: %s", self.comparison.label, outcome.reason)
            self.failed_reply = outcome
        self._start(written)

    def advance(self, results: Sequence[JobResult]) -> None:
        self.results |= {_name(result.job): result for result in results}
        self.batch = next(self._rounds, ())

    def replay(self) -> None:
        """Advance as far as the store alone can take it."""
        while self.batch and all(results := [self._cache.recall(job) for job in self.batch]):
            self.advance([result for result in results if result])
        if self.batch and sum(not self._cache.recall(job) for job in self.batch) > self.room:
            self.obstacle, self.batch = OUT_OF_SESSIONS, ()

    def can_block(self, asked_by: str) -> bool:
        blocks_dropped = self.comparison.settings.probes.block_dropped
        return asked_by == "both" or (asked_by == "base" and blocks_dropped)

    def lost(self) -> list[ProbedRule]:
        """The rules that make the comparison red."""
        return [rule for rule in self.rules if rule.test.red]

    def _set_up(self, agents: Agents) -> None:
        self.base_agent = agents.tested(self.comparison, "base")
        self.agent = agents.tested(self.comparison)
        try:
            self.judge = agents.judge(self.comparison)
        except InputError:
            if not self.comparison.cases:  # With cases, the writer may name some that need none.
                raise
        self.writer = agents.writer(self.plan)

    @cached_property
    def _key(self) -> str:
        assert self.writer
        writer = self.writer.info.key, request.SYSTEM, self.wanted.most
        return digest(self.plan.edit.key, self.comparison.name, writer)

    def _start(self, written: Reply | None) -> None:
        self.reply, comparison = written, self.comparison
        found, self.left_out = reply.checked(
            written or Reply(), self.plan.edit, comparison.cases, self.wanted.most, self.lost_before
        )
        probes = [probe for probe in found if self.judge or not probe.case.needs_judge]
        self.left_out += Counter({NEEDS_A_JUDGE: len(found) - len(probes)})
        gate = comparison.settings.gate
        blocking = sum(self.can_block(probe.written.asked_by) for probe in probes)
        rate = rule_test.false_red_rate(
            gate.false_red_rate / self._shared_by, blocking, has_cases=bool(comparison.cases)
        )
        for probe in probes:
            asked_by = probe.written.asked_by
            own_rate = rate if self.can_block(asked_by) else None
            test = RuleTest(asked_by, own_rate, margin=gate.margin, was_lost=probe.was_lost)
            self.rules.append(ProbedRule(probe, test))
            log.debug(
                "%s: probing %r, asked for by %s", comparison.label, probe.written.rule, asked_by
            )
        if self.suite and (named := {probe.written.case for probe in probes} - {""}):
            self.suite.start_with(named)
        self._rounds = self._batches()
        self.advance([])
        self.replay()

    def _batches(self) -> Generator[Sequence[Job], None, None]:
        """Yield the jobs of all rules' tests, a round at a time. Their results are in `results`."""
        steps = [(rule, rule.test.run()) for rule in self.rules]
        waiting = [(rule, step, next(step)) for rule, step in steps]
        while waiting:
            wanted = [[self._job(rule.probe, ask) for ask in asks] for rule, _, asks in waiting]
            new = {_name(j): j for jobs in wanted for j in jobs if _name(j) not in self.results}
            if new:
                yield list(new.values())
            asked, waiting = waiting, []
            for (rule, step, asks), jobs in zip(asked, wanted, strict=True):
                results = [self.results[_name(job)] for job in jobs]
                rule.sessions += zip(map(self._arm, asks), results, strict=True)
                with suppress(StopIteration):
                    waiting.append((rule, step, step.send(list(map(rule.met, results)))))

    def _arm(self, ask: Ask) -> Arm:
        return "none" if ask.side == "base" and not self.comparison.base else ask.side

    def _job(self, probe: Probe, ask: Ask) -> Job:
        comparison = self.comparison
        if probe.written.case and self.suite:  # so that no session of a case is paid for twice
            at = comparison.cases.index(probe.case)
            return self.suite.nth_job(SessionRequest(self._arm(ask), at), ask.number)
        assert self.agent
        assert self.base_agent
        head = comparison.head
        setups = comparison.setups if comparison.has_two_setups else None
        pair = digest(head.key, comparison.base and comparison.base.key, *setups or ())[:12]
        repeat = f"probe-{pair}-{ask.number}" if ask.paired else f"probe-{ask.number}"
        skill = comparison.head if ask.side == "head" else comparison.base
        judge = self.judge if probe.case.needs_judge else None
        agent = self.agent if ask.side == "head" else self.base_agent
        agent = agent if skill else arm_packages.agent_without_skill(agent, head)
        return Job(agent, judge, skill, probe.case, repeat)


def _name(job: Job) -> SessionName:
    return job.group, job.repeat, job.case.rubric.key
