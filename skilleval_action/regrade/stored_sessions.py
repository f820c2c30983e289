"""The stored sessions that belong to a skill's present suite."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from skilleval_action.changes import changed_skills
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree
from skilleval_action.core.work import Work
from skilleval_action.pipeline import (
    agent_setup,
    answer_ids,
    arm_packages,
    loaded_skill,
    plan_benchmark,
)
from skilleval_action.pipeline.gate_inputs import for_no_skill
from skilleval_action.pipeline.loaded_skill import LoadedSkill, copy_of
from skilleval_action.runner.cache import SessionCache
from skilleval_action.runner.types import Job
from skilleval_action.skills.catalog import Skill
from skilleval_action.suites.types import Case

log = logging.getLogger(__name__)

NO_CASES = "{path} has no cases to grade, holdout aside. Start a suite with `skilleval new {path}`."
UNKNOWN_IDS = "--ids: no case {ids} to grade. Holdout cases are never stored."


@dataclass(frozen=True, eq=False)
class StoredAnswer:
    """One answer to grade."""

    arm: str
    job: Job
    work: Work

    @property
    def case(self) -> Case:
        return self.job.case

    @cached_property
    def key(self) -> str:
        return answer_ids.session_key(self.job, self.work)


@dataclass(frozen=True, eq=False)
class RegradeTarget:
    """The cases to regrade for one skill with one agent, and its earlier version if any."""

    head: LoadedSkill
    base: SkillCopy | None
    cases: Sequence[Case]

    def job(self, case: Case, skill: SkillCopy | None, repeat: str) -> Job:
        judge = self.head.judge if case.needs_judge else None
        agent = self.head.agent
        agent = agent if skill else arm_packages.agent_without_skill(agent, self.head.copy)
        return Job(agent, judge, skill, case, repeat)

    def items(self, cache: SessionCache) -> list[StoredAnswer]:
        arms = {"head": self.head.copy, **({"base": self.base} if self.base else {}), "none": None}
        return [
            item
            for case in self.cases
            for arm, skill in arms.items()
            for item in _answered(
                arm, self.job(case if skill else for_no_skill(case), skill, ""), cache
            )
        ]

    def items_by(self, model: str, cache: SessionCache) -> list[StoredAnswer]:
        """Head's sessions with another model, to be graded by the same judge."""
        chosen = self.head.agent_settings.model_copy(update={"model": model})
        other = self.head.with_agent(chosen).agent
        jobs = [replace(self.job(case, self.head.copy, ""), agent=other) for case in self.cases]
        if any(job.judge and job.judge.info.model == other.info.model for job in jobs):
            raise InputError(agent_setup.OWN_JUDGE.format(model=model))
        return [item for job in jobs for item in _answered("stronger", job, cache)]


def _answered(arm: str, sample: Job, cache: SessionCache) -> Iterator[StoredAnswer]:
    for repeat in cache.store.repeats(sample.group):
        job = replace(sample, repeat=repeat)
        session = cache.session(job)
        if session and (work := session.attempts[-1]).outcome.reason is None:
            yield StoredAnswer(arm, job, work)


def _targets_of(head: LoadedSkill, base: Skill | None, ids: Sequence[str]) -> list[RegradeTarget]:
    changed = copy_of(base) if base and copy_of(base).key != head.copy.key else None
    cases = [c for c in head.suite.cases if c.split != "holdout" and (not ids or c.id in ids)]
    log.debug("%s: %d cases to grade, changed: %s", head.path, len(cases), bool(changed))
    return [RegradeTarget(head.with_agent(a), changed, cases) for a in head.settings.agent if cases]


def targets(
    tree: Tree,
    base: Tree | None,
    paths: Sequence[str],
    settings: Settings,
    ids: Sequence[str],
    environ: Mapping[str, str],
) -> tuple[list[RegradeTarget], list[str]]:
    """Return what can be graded, and why the rest cannot. No paths means every skill with evals."""
    changed = changed_skills.find(base, tree, settings) if base else []
    earlier = {c.head.path: c.base.skill for c in changed if c.head and c.base}
    found, broken = [], []
    for head in loaded_skill.load_all(tree, paths or None, settings, environ):
        try:
            head.raise_errors(head.suite.problems)
        except InputError as error:
            broken.append(str(error))
            continue
        if paths and all(case.split == "holdout" for case in head.suite.cases):
            raise InputError(NO_CASES.format(path=head.path))
        found += _targets_of(head, earlier.get(head.path), ids)
    unknown = sorted(set(ids) - {case.id for target in found for case in target.cases})
    if not found or (unknown and not broken):
        lack = UNKNOWN_IDS.format(ids=", ".join(unknown)) if unknown else plan_benchmark.NO_SKILLS
        raise InputError("\n".join(broken) or lack)
    return found, broken
