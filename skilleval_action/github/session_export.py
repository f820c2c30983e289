"""Copies the sessions that a run paid for, so that the default branch can have them after a merge.

GitHub lets no branch read a pull request's cache, so they travel as an artifact.
"""

from collections.abc import Iterable
from pathlib import Path

from skilleval_action.core.content import Frozen
from skilleval_action.runner.cache import SessionCache
from skilleval_action.runner.store import Store
from skilleval_action.runner.types import JobResult

ARTIFACT = "skilleval-sessions-"
ORIGINS = "origins"


class Origin(Frozen):
    """The keys that a group of sessions is named after, so that a reader can tell whose it is."""

    agent: str
    skill: str | None
    task: str
    extras: tuple[str, ...] = ()


def write(results: Iterable[JobResult], folder: Path) -> None:
    """Write the graded sessions that were run just now.

    None comes from the pull request's cache, which any of its workflows can write to.
    """
    cache = SessionCache(Store(folder))
    for result in results:
        job = result.job
        if job.private or result.reused or not result.grade:
            continue
        cache.keep_session(job, result.attempts)
        cache.keep_grade(job, result.attempts[-1], result.grade)
        skill = job.skill.key if job.skill else None
        origin = Origin(
            agent=job.agent.info.key, skill=skill, task=job.case.task.key, extras=job.extras
        )
        (folder / ORIGINS).mkdir(exist_ok=True)
        (folder / ORIGINS / f"{job.group}.json").write_text(origin.model_dump_json())
