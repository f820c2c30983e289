"""The skill, its suite and its agent as they are at one commit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.changes import changed_skills
from skilleval_action.core import settings as settings_file
from skilleval_action.core.content import Files, digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.core.settings import AgentSettings, Settings
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import agent_setup, free_checks, trust
from skilleval_action.pipeline.loaded_skill import copy_of
from skilleval_action.skills import catalog
from skilleval_action.skills.catalog import Skill
from skilleval_action.suites import discovery
from skilleval_action.suites.types import Case, Problem, Suite

BROKEN = "{file}: {message} (`skilleval validate {path}` lists every problem.)"
NO_EVALS = "{path} has no evals to climb against. Start a suite with `skilleval new {path}`."
SEVERAL_AGENTS = "A climb tests one model, and the settings name {count}. Choose one with --model."


@dataclass(frozen=True)
class Variant:
    tree: Tree
    settings: Settings
    """With the command line's options and the skill's overrides applied."""
    skill: Skill
    suite: Suite
    environ: Mapping[str, str]

    @property
    def agent_settings(self) -> AgentSettings:
        return self.settings.agent[0]

    @cached_property
    def agent(self) -> AgentConfig:
        return agent_setup.agent(self.settings, self.agent_settings, self.tree, self.environ)

    @cached_property
    def agent_files(self) -> Files:
        return agent_setup.named_files(self.agent_settings, self.settings.grants, self.tree)

    @cached_property
    def judge_files(self) -> Files:
        return agent_setup.judge_files(self.settings, self.agent_settings, self.tree)

    @cached_property
    def copy(self) -> SkillCopy:
        return copy_of(self.skill)

    @cached_property
    def suite_key(self) -> str:
        cases: Sequence[Case] = (*self.suite.cases, *self.suite.triggers)
        return digest([(case.id, case.split, case.task.key, case.rubric.key) for case in cases])

    @cached_property
    def key(self) -> str:
        """Of all that a climb from here would rest on."""
        settings = self.settings
        return digest(
            *(self.skill.path, self.copy.key, self.suite_key, self.agent_files, self.judge_files),
            *(self.agent_settings, settings.judge, settings.grants),
        )

    def validate(self) -> None:
        path = self.skill.path
        arguments = self.tree, path, self.suite, self.settings, self.environ
        _raise_errors(free_checks.problems(*arguments, execute=False), path)


def _raise_errors(problems: Sequence[Problem], path: str) -> None:
    if error := next((problem for problem in problems if problem.level == "error"), None):
        raise InputError(BROKEN.format(file=error.file, message=error.message, path=path))


def load(tree: Tree, path: str, options: Settings, environ: Mapping[str, str]) -> Variant:
    """`options` states what the command line gave, which wins over the tree's settings."""
    settings = settings_file.commanded(trust.read_settings(tree), options).for_skill(path)
    if len(settings.agent) > 1:
        raise InputError(SEVERAL_AGENTS.format(count=len(settings.agent)))
    eval_files = discovery.find_evals(tree, catalog.find(tree), settings).get(path)
    if not eval_files:
        raise InputError(NO_EVALS.format(path=path))
    version = changed_skills.read(tree, path, eval_files, settings)
    _raise_errors(version.suite.problems, path)
    assert version.skill
    return Variant(tree, settings, version.skill, version.suite, environ)
