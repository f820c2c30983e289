"""One attempt by one agent at one task, from an empty folder to a scrubbed result."""

import contextlib
import errno
import tempfile
from collections.abc import Iterator
from pathlib import Path

from skilleval_action.agents import allowed_tools, conversation, local_model, registry, skill_layout
from skilleval_action.agents import missing_needs as agents_missing_needs
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.agents.command import CommandSession
from skilleval_action.agents.configure import prepare
from skilleval_action.agents.conversation import AgentSession, SessionSetup
from skilleval_action.agents.local import LocalSession
from skilleval_action.agents.missing_needs import missing as missing_needs
from skilleval_action.core import redaction
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Control, Fault, Outcome, Reason, SkillCopy
from skilleval_action.core.settings import ModelSettings
from skilleval_action.core.work import CannotGrade, Work
from skilleval_action.sandbox import bubblewrap, resource_limits, temp_folders
from skilleval_action.suites.types import Task
from skilleval_action.workspace import workspace

__all__ = [
    "ask",
    "default_judge",
    "execute",
    "key_variable",
    "missing_needs",
    "prepare",
    "require_key",
]

NEEDS = "It needs {things}."
NO_LOCAL_JUDGE = "The local model is too small to judge. Choose another kind for [judge]."


def require_key(config: AgentConfig) -> None:
    """For when there is something to run: it also fetches an agent or model that is not here yet.

    Raises InputError, naming the variable to set or what could not be fetched.
    """
    model = str(config.info.model)
    if adapter := registry.BY_KIND.get(config.settings.kind):
        adapter.endpoint(model, config.environ)
        adapter.program(config.environ)
    elif config.settings.kind == "local":
        local_model.load(model)


def key_variable(settings: ModelSettings, key: str) -> str | None:
    """The variable in which that agent expects this key."""
    adapter = registry.BY_KIND.get(settings.kind)
    return adapter.key_variable(settings.model or adapter.default_model, key) if adapter else None


def default_judge(agent: ModelSettings) -> ModelSettings | None:
    """The same kind of agent, so that one key serves both, with another model."""
    adapter = registry.BY_KIND.get(agent.kind)
    model = adapter and adapter.judge_for(agent.model or adapter.default_model)
    return ModelSettings(kind=agent.kind, model=model) if model else None


def execute(config: AgentConfig, skill: SkillCopy | None, task: Task, control: Control) -> Work:
    """Thread-safe. A fault is an outcome with a reason, never an exception."""
    return _attempt(config, skill, task, control, None)


def ask(config: AgentConfig, system: str, prompt: str, control: Control) -> Outcome:
    """One reply, with no tools and no skills."""
    if config.settings.kind == "local":
        return Outcome(reason=Reason.JUDGE_FAILED, detail=NO_LOCAL_JUDGE)
    return _attempt(config, None, Task(prompt=prompt, no_tools=True), control, system).outcome


def _attempt(
    config: AgentConfig, skill: SkillCopy | None, task: Task, control: Control, system: str | None
) -> Work:
    adapter = registry.BY_KIND.get(config.settings.kind)
    config = allowed_tools.narrowed(config, task)
    if absent := allowed_tools.missing(config, task) or agents_missing_needs.missing_here(
        config, task, skill
    ):
        detail = NEEDS.format(things="; ".join(absent))
        return Work(outcome=Outcome(reason=Reason.NOT_GRANTED, detail=detail))
    outcome, changes = Outcome(), None
    try:
        with resource_limits.obeying(control), temp_folders.folder() as folder:
            skills = skill_layout.lay_out(
                folder, skill, task, adapter.skill_name if adapter else str
            )
            place = workspace.prepare(folder, task, skill, config.grants, config.environ)
            contents = bubblewrap.SandboxContents(
                place.path, folder / "home", place.mounts, place.extra_path
            )
            with _speaker(
                SessionSetup(config, skill, task, skills, contents, control, system)
            ) as session:
                outcome = conversation.run_turns(session)
            if not outcome.reason and task.mode != "trigger" and system is None:
                changes = place.changes()
    except (CannotGrade, InputError, OSError) as error:
        reason, detail = _fault(error)
        outcome = outcome.model_copy(update={"reason": reason, "detail": detail})
    granted = (*config.settings.env, *config.grants.env)
    redactor = redaction.Redactor(
        config.environ, granted, agents_missing_needs.model_secrets(config)
    )
    work = Work(outcome=redactor.outcome(outcome))
    return work.model_copy(update={"changes": redactor.changes(changes)}) if changes else work


@contextlib.contextmanager
def _speaker(setup: SessionSetup) -> Iterator[AgentSession]:
    kind = setup.config.settings.kind
    if kind in registry.BY_KIND:
        from skilleval_action.agents.cli_session import CliSession  # its HTTP client loads slowly

        with contextlib.ExitStack() as stack:
            yield CliSession(setup, stack)
    else:
        yield CommandSession(setup) if kind == "command" else LocalSession(setup)


def _fault(error: Exception) -> Fault:
    if isinstance(error, CannotGrade):
        return Fault(error.reason, str(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return resource_limits.disk_full(Path(tempfile.gettempdir()))
    return Fault(Reason.SETUP_FAILED, str(error))
