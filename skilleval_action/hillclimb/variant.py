"""Loads the skill that a climb edits, as it is at one commit."""

from collections.abc import Mapping

from skilleval_action.core.content import digest
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Settings, commanded
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import loaded_skill, trust
from skilleval_action.pipeline.loaded_skill import LoadedSkill

NO_EVALS = "{path} has no evals to climb against. Start a suite with `skilleval new {path}`."
SEVERAL_AGENTS = "A climb tests one model, and the settings name {count}. Choose one with --model."


def load(tree: Tree, path: str, options: Settings, environ: Mapping[str, str]) -> LoadedSkill:
    """Load a skill that has one agent and a sound suite. `options` override its settings."""
    loaded = loaded_skill.load(tree, path, commanded(trust.read_settings(tree), options), environ)
    if len(loaded.settings.agent) > 1:
        raise InputError(SEVERAL_AGENTS.format(count=len(loaded.settings.agent)))
    if not loaded.version.has_evals:
        raise InputError(NO_EVALS.format(path=path))
    loaded.raise_errors(loaded.suite.problems)
    return loaded


def suite_key(loaded: LoadedSkill) -> str:
    cases = (*loaded.suite.cases, *loaded.suite.triggers)
    return digest([(case.id, case.split, case.task.key, case.rubric.key) for case in cases])


def key(loaded: LoadedSkill) -> str:
    """Hash all that the results of a climb from this version depend on."""
    return digest(
        *(loaded.path, loaded.copy.key, suite_key(loaded), loaded.agent_files, loaded.judge_files),
        *(loaded.agent_settings, loaded.settings.judge, loaded.settings.grants),
    )
