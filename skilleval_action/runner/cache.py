"""Decides which stored sessions and grades can answer a job, and stores new ones."""

import time
from collections.abc import Iterable

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import digest
from skilleval_action.core.outcome import Reason
from skilleval_action.core.questions import ends_with_question
from skilleval_action.core.retry import finished
from skilleval_action.core.work import Work
from skilleval_action.grading import grade as grading
from skilleval_action.grading.types import Grade
from skilleval_action.runner.large_sessions import Abridged, abridge
from skilleval_action.runner.store import Entry, Store, StoredSession
from skilleval_action.runner.types import Job, JobResult

CURRENT_MODEL = Entry("model", str)
"""By agent key: the exact model that last answered."""
MAX_AGE_SECONDS = 7 * 24 * 3600
FORMERLY_WRONG_MODEL = "The session went to"
"""Version 1 also said this when a provider answered under another name, which is now valid."""


class SessionCache:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._models: dict[str, str | None] = {}

    def recall(self, job: Job) -> JobResult | None:
        """Return the job's stored result, if nothing is left to run or grade."""
        session = self.session(job)
        if session is None or not (session.settled or finished(session.attempts)):
            return None
        last, grade = session.attempts[-1], None
        if last.outcome.reason is None and (grade := self.grade(job, last)) is None:
            return None
        return JobResult(
            job, tuple(map(abridge, session.attempts)), grade, reused=len(session.attempts)
        )

    def session(self, job: Job) -> StoredSession | None:
        session = None if job.private else self.store.session(job.group, job.repeat)
        usable = session and self._is_current(job, session) and self._can_grade(job, session)
        return session if usable else None

    def whole(self, work: Work) -> Work | None:
        """Return the unabridged session, or None if the store no longer has it."""
        gradable = work.outcome.reason is None
        return self.store.whole(work.whole) if isinstance(work, Abridged) and gradable else work

    def recent(self, job: Job) -> list[StoredSession]:
        """Return the group's answered sessions that are fresh enough to reuse, newest first."""
        oldest = time.time() - MAX_AGE_SECONDS
        return [
            session
            for session in ([] if job.private else self.store.sessions(job.group))
            if session.created >= oldest
            and session.attempts[-1].outcome.reason is None
            and self._is_current(job, session)
        ]

    def grade(self, job: Job, work: Work) -> Grade | None:
        if job.private:
            return None
        grade = self.store.grade(_grade_key(job, short := abridge(work)))
        if grade is None and short is not work:  # the first release abridged nothing
            grade = self.store.grade(_grade_key(job, work))
        if grade and job.judge and self.superseded(job.judge, grade.judge_model):
            return None
        return grade

    def keep_session(
        self,
        job: Job,
        attempts: tuple[Work, ...],
        *,
        whole: Work | None = None,
        settled: bool = False,
    ) -> None:
        """Store a job's attempts. `whole` is the last one, unabridged."""
        if not job.private:
            if whole and isinstance(last := attempts[-1], Abridged) and not last.outcome.reason:
                self.store.put_whole(last.whole, whole)
            self.store.put_session(job.group, job.repeat, attempts, settled=settled)

    def keep_grade(self, job: Job, work: Work, grade: Grade) -> None:
        if not job.private:
            self.store.put_grade(_grade_key(job, abridge(work)), grade)

    def settle(self, runs: Iterable[JobResult]) -> None:
        """Store a verdict's failed sessions too, so that a re-run cannot get another verdict."""
        for run in runs:
            if run.score is not None or run.stopped:
                continue
            if run.grade:
                self.keep_grade(run.job, run.attempts[-1], run.grade)
            elif run.reused < len(run.attempts):
                self.keep_session(run.job, run.attempts, settled=True)

    def forget(self, runs: Iterable[JobResult]) -> None:
        """Let the next run try these sessions again."""
        for run in runs:
            self.store.forget_session(run.job.group, run.job.repeat)

    def saw(self, agent: AgentConfig, model: str | None) -> None:
        """Record the exact model that answered for this agent."""
        if model and model != self._model(agent):
            self._models[agent.info.key] = model
            self.store.put(CURRENT_MODEL, agent.info.key, model)

    def superseded(self, agent: AgentConfig, model: str | None) -> bool:
        """Tell whether a model other than `model` answers for this agent now."""
        return model is not None and self._model(agent) not in (None, model)

    def _model(self, agent: AgentConfig) -> str | None:
        key = agent.info.key
        if key not in self._models:
            self._models[key] = self.store.get(CURRENT_MODEL, key)
        return self._models[key]

    def _can_grade(self, job: Job, session: StoredSession) -> bool:
        last = session.attempts[-1]
        if not isinstance(last, Abridged) or last.outcome.reason:
            return True
        return self.store.has_whole(last.whole) or self.grade(job, last) is not None

    def _is_current(self, job: Job, session: StoredSession) -> bool:
        last, agent = session.attempts[-1].outcome, job.agent
        if last.reason is Reason.TIMEOUT:  # a default limit is in no key, and may have been raised
            return last.seconds >= 0.9 * (job.case.task.timeout or agent.settings.timeout)
        if last.reason is Reason.WRONG_MODEL and last.detail.startswith(FORMERLY_WRONG_MODEL):
            return last.model == agent.info.model
        if last.reason is not None:
            return True
        return not (self.superseded(agent, last.model) or _lacks_a_reply(job, session.attempts[-1]))


def _lacks_a_reply(job: Job, work: Work) -> bool:
    """Whether it ended on a question with a fixed reply unsent, as version 1's sessions could."""
    task, outcome = job.case.task, work.outcome
    if isinstance(work, Abridged) or task.user or (task.mode == "trigger" and outcome.triggered):
        return False
    sent = sum(step.kind == "user" for step in outcome.steps) - len(task.prior_turns) - 1
    return 0 <= sent < len(job.agent.grants.replies) and ends_with_question(outcome.steps)


def _grade_key(job: Job, work: Work) -> str:
    judge = job.needed_judge and job.needed_judge.info.key
    return digest(grading.VERSION, job.group, job.repeat, work, job.case.rubric.key, judge)
