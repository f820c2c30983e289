"""Runs one agent on one task, from an empty folder to a redacted result."""

import contextlib
import errno
import tempfile
from pathlib import Path

from skilleval_action.agents import allowed_tools, conversation, registry, skill_layout
from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.agents.configure import prepare
from skilleval_action.agents.conversation import SessionSetup, User
from skilleval_action.agents.missing_needs import missing as missing_needs
from skilleval_action.agents.missing_needs import missing_here, model_secrets
from skilleval_action.changes import visible
from skilleval_action.core import redaction
from skilleval_action.core.content import Files
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Control, Fault, Outcome, Reason, SkillCopy
from skilleval_action.core.settings import ModelSettings
from skilleval_action.core.work import CannotGrade, Work
from skilleval_action.sandbox import resource_limits, temp_folders
from skilleval_action.suites.types import Task
from skilleval_action.workspace import workspace

__all__ = ["missing_needs", "prepare"]

NEEDS = "It needs {things}."


def require_key(config: AgentConfig) -> None:
    """Check for the key, and fetch the agent or model if it is absent. Raises InputError."""
    config.agent.endpoint(str(config.info.model), config.environ)
    config.agent.fetch(config)


def key_variable(settings: ModelSettings, key: str) -> str | None:
    """Return the variable in which that agent expects this key."""
    agent = registry.get(settings.kind)
    return agent.key_variable(settings.model or agent.default_model, key)


def default_judge(tested: ModelSettings) -> ModelSettings | None:
    """Choose a judge: another model of the same kind of agent, so that one key serves both."""
    agent = registry.get(tested.kind)
    model = agent.judge_for(tested.model or agent.default_model)
    return ModelSettings(kind=tested.kind, model=model) if model else None


def execute(
    config: AgentConfig,
    skill: SkillCopy | None,
    task: Task,
    control: Control,
    user: User | None = None,
) -> Work:
    """Run one session. Thread-safe. A fault is an outcome with a reason, never an exception."""
    return _attempt(config, skill and visible.for_session(skill), task, control, None, user)


def ask(
    config: AgentConfig, system: str, prompt: str, control: Control, images: Files | None = None
) -> Outcome:
    """Ask the model for one reply, with no tools and no skills. `images` need `sees_images`."""
    if config.agent.cannot_judge:
        return Outcome(reason=Reason.JUDGE_FAILED, detail=config.agent.cannot_judge)
    task = Task(prompt=prompt, fixtures=images or {}, no_tools=True)
    return _attempt(config, None, task, control, system).outcome


def _attempt(
    config: AgentConfig,
    skill: SkillCopy | None,
    task: Task,
    control: Control,
    system: str | None,
    user: User | None = None,
) -> Work:
    config = allowed_tools.narrowed(config, task)
    if absent := allowed_tools.missing(config, task) or missing_here(config, task, skill):
        detail = NEEDS.format(things="; ".join(absent))
        return Work(outcome=Outcome(reason=Reason.NOT_GRANTED, detail=detail))
    outcome, changes = Outcome(), None
    try:
        with resource_limits.cancellable_by(control), temp_folders.folder() as folder:
            skills = skill_layout.lay_out(
                folder, skill, task, config.agent.skill_name, in_plugin=config.agent.loads_plugins
            )
            place = workspace.prepare(folder, task, skill, config.grants, config.environ)
            contents = place.contents(folder / "home")
            setup = SessionSetup(config, skill, task, skills, contents, control, system)
            with contextlib.ExitStack() as stack:
                outcome = conversation.run_turns(config.agent.start(setup, stack), user)
            if not outcome.reason and task.mode != "trigger" and system is None:
                changes = place.changes()
    except (CannotGrade, InputError, OSError) as error:
        reason, detail = _fault(error)
        outcome = outcome.model_copy(update={"reason": reason, "detail": detail})
    granted = (*config.settings.env, *config.grants.env)
    redactor = redaction.Redactor(config.environ, granted, model_secrets(config))
    work = Work(outcome=redactor.outcome(outcome))
    return work.model_copy(update={"changes": redactor.changes(changes)}) if changes else work


def _fault(error: Exception) -> Fault:
    if isinstance(error, CannotGrade):
        return Fault(error.reason, str(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return resource_limits.disk_full(Path(tempfile.gettempdir()))
    return Fault(Reason.SETUP_FAILED, str(error))
