"""Sets up the agent and the judge, with the repository's files that their settings name."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from skilleval_action.agents import registry
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.core.content import File, Files
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import (
    FILE_NAME,
    AgentSettings,
    Grants,
    ModelSettings,
    Settings,
    overlay,
)
from skilleval_action.core.tree import Tree, join, parent
from skilleval_action.pipeline import instruction_imports
from skilleval_action.runner import session
from skilleval_action.skills import catalog

SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
MISSING_FILE = f"{FILE_NAME}: {{name!r}} is not in the repository, or git ignores it."
NO_JUDGE = (
    "Prose claims need a judge, as does a case's `user`, and the {kind} agent has no default one. "
    f"Pass --judge-model, or add a [judge] table to {FILE_NAME}."
)
OWN_JUDGE = (
    "{model} is both the tested model and the judge. Choose another judge with --judge-model, or "
    f"in the [judge] table of {FILE_NAME}."
)


def agent(
    settings: Settings, chosen: AgentSettings, tree: Tree, environ: Mapping[str, str]
) -> AgentConfig:
    return session.prepare(
        chosen, settings.grants, named_files(chosen, settings.grants, tree), environ
    )


def judge(
    settings: Settings, tested: AgentConfig, tree: Tree, environ: Mapping[str, str]
) -> AgentConfig:
    return judge_with(settings, tested, judge_files(settings, tested.settings, tree), environ)


def judge_with(
    settings: Settings,
    tested: AgentConfig,
    files: Files,
    environ: Mapping[str, str],
    *,
    pinned: bool = False,
) -> AgentConfig:
    chosen = judge_settings(settings, tested.settings)
    if chosen is None:
        raise InputError(NO_JUDGE.format(kind=tested.settings.kind))
    config = session.prepare(chosen, Grants(tools=()), files, environ, pinned=pinned)
    model = config.info.model
    if model and posixpath.basename(model) == posixpath.basename(tested.info.model or ""):
        raise InputError(OWN_JUDGE.format(model=model))
    return config


def judge_settings(settings: Settings, tested: ModelSettings) -> ModelSettings | None:
    """The [judge] table over the tested agent's default judge."""
    stated = settings.judge
    if stated.command and "kind" not in stated.model_fields_set:
        stated = stated.model_copy(update={"kind": registry.COMMAND})
    default = session.default_judge(tested)
    if default is None:
        return stated if stated.model_fields_set else None
    return overlay(default, stated)


def judge_files(settings: Settings, tested: ModelSettings, tree: Tree) -> Files:
    chosen = judge_settings(settings, tested)
    return named_files(chosen, Grants(), tree) if chosen else {}


def writer_settings(settings: Settings, tested: ModelSettings) -> ModelSettings | None:
    """The [probes] table over the tested model. A `command` or `local` agent has no default."""
    stated = _model_keys(settings.probes)
    if stated.command and "kind" not in stated.model_fields_set:
        stated = stated.model_copy(update={"kind": registry.COMMAND})
    agent = registry.get(tested.kind)
    if agent.needs_command or agent.cannot_judge:
        return stated if stated.model_fields_set & {"kind", "model"} else None
    return overlay(_model_keys(tested), stated)


def writer_with(
    chosen: ModelSettings, files: Files, environ: Mapping[str, str], *, pinned: bool = False
) -> AgentConfig:
    return session.prepare(chosen, Grants(tools=()), files, environ, pinned=pinned)


def _model_keys(table: ModelSettings) -> ModelSettings:
    stated = table.model_fields_set & ModelSettings.model_fields.keys()
    return ModelSettings(**table.model_dump(include=stated))


def named_files(chosen: ModelSettings, grants: Grants, tree: Tree) -> Files:
    told: list[str] = []
    if isinstance(chosen, AgentSettings):
        told += filter(None, (chosen.system_prompt, *chosen.instructions))
    found: dict[str, str] = {}
    instructions: dict[str, File] = {}
    for name in (*chosen.files, *told):
        if not (walked := tree.walk(join(".", name) or "/")):
            raise InputError(MISSING_FILE.format(name=name))
        found |= walked
        if name in told:
            instructions |= {n: instruction_imports.expanded(tree, walked[n]) for n in walked}
    commands = (chosen.command, *(server.command for server in grants.mcp_servers.values()))
    for argument in (argument for command in commands for argument in command):
        path = join(".", argument)
        if path and tree.is_file(path):
            found |= {name: name for name in _with_helpers(tree, path)}
        elif path and argument.endswith(SCRIPT_SUFFIXES) and " " not in argument:
            raise InputError(MISSING_FILE.format(name=argument))
    return {name: tree.file(real) for name, real in sorted(found.items())} | instructions


def _with_helpers(tree: Tree, script: str) -> Iterator[str]:
    """A script, and the files beside it that it mentions or imports, and so on."""
    folder = parent(script)
    beside = {
        path
        for path in tree.under(folder)
        if parent(path) == folder
        and posixpath.basename(path) not in (FILE_NAME, catalog.MAIN_FILE)
        and tree.is_file(path)
    }
    waiting = [script]
    while waiting:
        yield (path := waiting.pop())
        beside.discard(path)
        words = _words(tree.file(path))
        mentioned = {other for other in beside if _names(other) & words}
        beside -= mentioned
        waiting += mentioned


def _words(file: File) -> set[str]:
    return {*re.findall(r"[\w.-]+", file.text), *re.findall(r"[\w-]+", file.text)}


def _names(path: str) -> set[str]:
    name = posixpath.basename(path)
    return {name, posixpath.splitext(name)[0]} if name.endswith(SCRIPT_SUFFIXES) else {name}
