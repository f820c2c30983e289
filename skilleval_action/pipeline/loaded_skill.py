"""A skill with its suite, settings, agent and judge, as they are in one tree."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.changes import skill_version
from skilleval_action.changes.skill_version import SkillVersion
from skilleval_action.changes.visible import copy_of as copy_of
from skilleval_action.core.content import Files
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import AgentSettings, Settings
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import agent_setup, free_checks
from skilleval_action.skills.catalog import Skill
from skilleval_action.suites import skill_suites
from skilleval_action.suites.types import Suite

BROKEN = "{file}: {message} `skilleval validate {path}` lists every problem."


@dataclass(frozen=True)
class LoadedSkill:
    """The agent is the first that the settings name. It and the judge are set up on first use."""

    version: SkillVersion
    tree: Tree
    settings: Settings
    """With the skill's overrides applied."""
    environ: Mapping[str, str]

    @property
    def path(self) -> str:
        return self.version.path

    @property
    def suite(self) -> Suite:
        return self.version.suite

    @property
    def skill(self) -> Skill:
        """Raises InputError if the skill's own files cannot be read."""
        if self.version.skill is None:
            self.raise_errors(self.suite.problems)
        assert self.version.skill
        return self.version.skill

    @cached_property
    def copy(self) -> SkillCopy:
        return copy_of(self.skill)

    @property
    def agent_settings(self) -> AgentSettings:
        return self.settings.agent[0]

    def with_agent(self, agent: AgentSettings) -> Self:
        return replace(self, settings=self.settings.model_copy(update={"agent": (agent,)}))

    @cached_property
    def agent(self) -> AgentConfig:
        return agent_setup.agent(self.settings, self.agent_settings, self.tree, self.environ)

    @cached_property
    def judge(self) -> AgentConfig:
        return agent_setup.judge(self.settings, self.agent, self.tree, self.environ)

    @cached_property
    def agent_files(self) -> Files:
        return agent_setup.named_files(self.agent_settings, self.settings.grants, self.tree)

    @cached_property
    def judge_files(self) -> Files:
        return agent_setup.judge_files(self.settings, self.agent_settings, self.tree)

    def problems(self, *, execute: bool = True) -> list[Problem]:
        """Run the checks that cost nothing. Without `execute`, no repository code is run."""
        if self.version.skill is None:
            return self.suite.errors
        return free_checks.problems(
            self.tree, self.path, self.suite, self.settings, self.environ, execute=execute
        )

    def raise_errors(self, problems: Iterable[Problem]) -> None:
        """Raise InputError for the first problem that is an error."""
        if error := next((problem for problem in problems if problem.level == "error"), None):
            raise InputError(BROKEN.format(file=error.file, message=error.message, path=self.path))


def load(tree: Tree, path: str, settings: Settings, environ: Mapping[str, str]) -> LoadedSkill:
    """Load one skill. What is wrong with it is in `suite.problems`, and is not raised."""
    version = skill_version.load(tree, path, settings)
    return LoadedSkill(version, tree, settings.for_skill(path), environ)


def load_all(
    tree: Tree, paths: Iterable[str] | None, settings: Settings, environ: Mapping[str, str]
) -> Iterator[LoadedSkill]:
    """Load the skills at `paths` or, given None, every skill that has evals."""
    eval_files = skill_suites.eval_files(tree, settings)
    for path in filter(eval_files.get, eval_files) if paths is None else dict.fromkeys(paths):
        yield load(tree, path, settings, environ)
