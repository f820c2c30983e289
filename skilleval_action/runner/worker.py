"""Takes one job through its attempts and its grading."""

import functools
import logging
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from skilleval_action.agents import plugin_needs
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.agents.conversation import User
from skilleval_action.agents.model_consistency import AnsweringModels
from skilleval_action.checks.document_reader import DocumentReader
from skilleval_action.core import retry
from skilleval_action.core.content import Files
from skilleval_action.core.outcome import FATAL, SKILL_FAULTS, Fault, Outcome, Reason, Step, Usage
from skilleval_action.core.work import Work
from skilleval_action.grading import grade as grading
from skilleval_action.grading.judge import Judge
from skilleval_action.grading.types import Grade
from skilleval_action.runner import large_sessions, session, simulated_user
from skilleval_action.runner.budget import Budget, Prices, Reservation, kind_of_call
from skilleval_action.runner.cache import SessionCache
from skilleval_action.runner.rate_limit import MAX_REFUSED_SECONDS, RateLimiter
from skilleval_action.runner.types import Job, JobResult
from skilleval_action.sandbox import resource_limits
from skilleval_action.workspace import workspace

log = logging.getLogger(__name__)

STOPS = FATAL | {Reason.BUDGET, Reason.CANCELLED}
LARGE_BLOCK_BYTES = 1_000_000
M_MMAP_THRESHOLD = -3
LONG_RETRY_AFTER = "The provider asked to wait {asked:.0f} s; the limit is {limit} s."
ALL_REFUSED = f"The provider refused every request for {MAX_REFUSED_SECONDS} s."
NOT_KEPT = "The store had no room for all of this large session. `skilleval run` runs it again."
OWN_JUDGE = "{model} is both the tested model and the judge. Choose another with --judge-model."
CANNOT_STORE = "Sessions cannot be stored: {error}"


class RunState:
    """What all of a run's workers have in common."""

    def __init__(
        self, cache: SessionCache, prices: Prices, budget: Budget, limiter: RateLimiter
    ) -> None:
        self.cache, self.prices, self.budget, self.limiter = cache, prices, budget, limiter
        self.judges = threading.Semaphore(limiter.most)
        self.halted: Outcome | None = None
        self.models = AnsweringModels()
        self.largest_session = 0
        self.highest_request_cost: dict[tuple[str, ...], float] = defaultdict(float)
        """By `kind_of_call`."""

    def halt(self, reason: Reason, detail: str = "") -> None:
        self.halted = self.halted or Outcome(reason=reason, detail=detail)


class Worker:
    """Runs one job or call, and is the `Control` of the sessions that it starts."""

    def __init__(
        self, state: RunState, reservation: Reservation, *, optional: bool = False
    ) -> None:
        self._state, self._reservation, self._optional = state, reservation, optional
        self._paid = Usage()
        self._calling: tuple[str, ...] = ()
        """The kind of the call under way."""
        self._whole: Work | None = None
        """The session to grade, which the run itself holds only abridged."""

    def stopped(self) -> Reason | None:
        if self._state.halted:
            return Reason.CANCELLED
        return Reason.BUDGET if self._state.budget.exceeded else None

    @contextmanager
    def sending(self) -> Iterator[Reason | None]:
        with self._state.budget.request(
            self._state.highest_request_cost[self._calling]
        ) as paid_for:
            yield None if paid_for else Reason.BUDGET

    def spent(self, usd: float) -> None:
        self._reservation.running += usd
        highest = self._state.highest_request_cost
        highest[self._calling] = max(highest[self._calling], usd)
        self._state.limiter.answered()

    def throttled(self, retry_after: float | None) -> float | None:
        limiter = self._state.limiter
        if retry_after and retry_after > (limit := retry.MAX_RETRY_AFTER_SECONDS):
            detail = LONG_RETRY_AFTER.format(asked=retry_after, limit=limit)
        elif limiter.refused_too_long:
            detail = ALL_REFUSED
        else:
            limiter.throttled(retry_after)
            log.debug(
                "Rate limit: pausing %.1f s, then %d at once", limiter.pause_left, limiter.allowed
            )
            return limiter.pause_left
        self._state.halt(Reason.RATE_LIMIT, detail)
        return None

    def answer(self, job: Job) -> JobResult:
        """Get the job's session: take the stored attempts, and add more until it is finished."""
        cache = self._state.cache
        stored = cache.session(job)
        self._whole = cache.whole(stored.attempts[-1]) if stored else None
        stored = stored if self._whole else None
        attempts = tuple(map(large_sessions.abridge, stored.attempts)) if stored else ()
        reused, stopped = len(attempts), None
        case = plugin_needs.unmet(job.case, job.skill, job.agent)
        if not stored and (absent := session.missing_needs(job.agent.grants, case, job.agent)):
            detail = session.NEEDS.format(things="; ".join(absent))
            return JobResult(
                job, (Work(outcome=Outcome(reason=Reason.NOT_GRANTED, detail=detail)),)
            )
        failures: list[Reason] = []
        while not retry.finished(attempts):
            if stopped := self._wait_for_turn(failures):
                break
            self._calling = kind_of_call(job.agent, job)
            work = session.execute(job.agent, job.skill, job.case.task, self, self._user(job))
            work = self._whole = self._state.models.checked(job.agent.info, work)
            self._note_size(work)
            attempts += (large_sessions.abridge(work),)
            self._account(job.agent, job, work.outcome)
            reason = work.outcome.reason
            if reason is None or reason in SKILL_FAULTS:
                with self._storing():
                    cache.keep_session(job, attempts, whole=work)
            if reason:
                failures.append(reason)
                stopped = reason if reason in STOPS else None
                if not retry.should_retry(failures):
                    break
        return JobResult(job, attempts, reused=reused, paid=self._paid, stopped=stopped)

    def grade(self, run: JobResult) -> JobResult:
        if not run.attempts or (work := run.attempts[-1]).outcome.reason:
            return run
        job, cache = run.job, self._state.cache
        whole, self._whole = self._whole or work, None
        grade = cache.grade(job, work)
        if grade is None:
            grade = self.fresh_grade(job, whole)
            if grade.score is not None:
                with self._storing():
                    cache.keep_grade(job, work, grade)
        stopped = grade.reason if grade.reason in STOPS else None
        return replace(run, grade=grade, paid=self._paid, stopped=stopped)

    def ask(
        self, agent: AgentConfig, system: str, prompt: str, images: Files | None = None
    ) -> Outcome:
        failures: list[Reason] = []
        usage = Usage()
        while True:
            with self._state.judges:
                if stopped := self._wait_for_turn(failures):
                    return Outcome(reason=stopped, usage=usage)
                self._calling = kind_of_call(agent, None)
                outcome = session.ask(agent, system, prompt, self, images)
            self._account(agent, None, outcome)
            usage += outcome.usage
            if outcome.reason in retry.OUTAGES:
                failures.append(outcome.reason)
                if retry.should_retry(failures):
                    continue
            return outcome.model_copy(update={"usage": usage})

    def fresh_grade(self, job: Job, work: Work) -> Grade:
        agent, judge, task = job.agent, job.judge, job.case.task
        if (whole := self._state.cache.whole(work)) is None:
            return Grade(score=None, reason=Reason.JUDGE_FAILED, detail=NOT_KEPT)
        work = whole
        self._note_size(work)
        with (
            resource_limits.cancellable_by(self),
            workspace.shell(task, job.skill, work, agent.grants, agent.environ) as shell,
        ):
            ask = functools.partial(self.ask, judge) if judge else None
            grade = grading.grade(
                task,
                job.case.rubric,
                work,
                judge=Judge(ask, sees_images=bool(judge and judge.agent.sees_images)),
                shell=shell,
                documents=DocumentReader(agent.grants, agent.environ),
            )
        # Two names can turn out to be one model only once both have answered.
        if grade.judge_model and grade.judge_model == work.outcome.model:
            detail = OWN_JUDGE.format(model=grade.judge_model)
            self._state.halt(Reason.JUDGE_FAILED, detail)
            return Grade(score=None, reason=Reason.CANCELLED, detail=detail, usage=grade.usage)
        return grade

    def _user(self, job: Job) -> User | None:
        """Return the case's user, whose requests are paid for apart from the session's own."""
        ask = functools.partial(self.ask, job.judge) if job.judge else None

        def reply(steps: Sequence[Step]) -> str | Fault | None:
            with self._state.budget.interrupted(self._reservation):
                said = simulated_user.reply(job.case.task.user, ask, steps)
            self._calling = kind_of_call(job.agent, job)
            return said

        return reply if job.case.task.user else None

    def _wait_for_turn(self, failures: list[Reason]) -> Reason | None:
        until = time.monotonic() + retry.wait_seconds(failures)
        while not self.stopped() and (time.monotonic() < until or self._state.limiter.pause_left):
            time.sleep(0.05)
        unpaid = failures and not self._state.budget.affords_again(self._reservation)
        return self.stopped() or (Reason.BUDGET if unpaid else None)

    def _note_size(self, work: Work) -> None:
        size = large_sessions.size(work)
        self._state.largest_session = max(self._state.largest_session, size)
        if size > LARGE_BLOCK_BYTES:
            _return_large_blocks_when_freed()

    def _account(self, agent: AgentConfig, job: Job | None, outcome: Outcome) -> None:
        """Record the cost and outcome of the job's session or, with no job, of a judge call."""
        state = self._state
        if outcome.reason in (None, Reason.BUDGET, *SKILL_FAULTS):
            state.prices.note_cost(agent, job, outcome.usage.cost_usd)
        state.budget.pay(self._reservation, outcome.usage)
        self._paid += outcome.usage
        if outcome.reason and not (job and job.private):
            log.debug(
                "%s failed: %s", f"Case {job.case.id}" if job else "A request", outcome.reason
            )
        if outcome.reason in FATAL and not self._optional:
            state.halt(outcome.reason, outcome.detail)
        elif outcome.reason is None:
            state.limiter.succeeded()
            state.prices.observe(agent, outcome.usage, outcome.seconds, judging=job is None)
            with self._storing():
                state.cache.saw(agent, outcome.model)

    @contextmanager
    def _storing(self) -> Iterator[None]:
        """Stop the run if the store cannot be written, or the rest would be paid for twice."""
        try:
            yield
        except OSError as error:
            self._state.halt(Reason.DISK_FULL, CANNOT_STORE.format(error=error))


@functools.cache
def _return_large_blocks_when_freed() -> None:
    """Stop glibc from keeping freed blocks for each thread, which doubles a run's memory."""
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):
            ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES)
