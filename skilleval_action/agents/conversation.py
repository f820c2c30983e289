"""Takes any agent through a task's turns, and makes an outcome of what it did."""

import posixpath
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skilleval_action.agents.agent_config import AgentConfig
from skilleval_action.agents.skill_layout import SkillLayout
from skilleval_action.core.content import write_files
from skilleval_action.core.outcome import (
    Control,
    Fault,
    Outcome,
    PluginFailure,
    Reason,
    SkillCopy,
    Step,
    Usage,
)
from skilleval_action.core.questions import ends_with_question
from skilleval_action.core.settings import AgentSettings
from skilleval_action.sandbox import resource_limits
from skilleval_action.sandbox.base import SandboxContents
from skilleval_action.suites.types import Task

PROGRAM_FOLDER = "program"
EMPTY = Fault(Reason.EMPTY, "The agent gave no answer.")
EXITED = "{program} {ending}: {output}"
MAX_ANSWERS = 5
"""How often a case's `user` answers in one session."""

User = Callable[[Sequence[Step]], str | Fault | None]
"""Gives the user's next message, or None if the agent does not wait for one."""


@dataclass(frozen=True)
class SessionSetup:
    """The task, the skill and the folders of a session that is about to start."""

    config: AgentConfig
    skill: SkillCopy | None
    task: Task
    library: SkillLayout
    contents: SandboxContents
    control: Control
    judge_system: str | None = None

    @property
    def folder(self) -> Path:
        return self.contents.workspace.parent

    @property
    def timeout(self) -> float:
        return self.task.timeout or self.config.settings.timeout

    @cached_property
    def monitor(self) -> resource_limits.ResourceMonitor:
        """The monitor of the session's limits. Its clock starts when this is first read."""
        return resource_limits.ResourceMonitor(self.folder, self.timeout)

    @property
    def max_turns(self) -> int:
        settings = self.config.settings
        agent = settings if isinstance(settings, AgentSettings) else AgentSettings()
        return self.task.max_turns or agent.max_turns

    @property
    def system(self) -> str:
        settings, files = self.config.settings, self.config.files
        if self.judge_system is not None or not isinstance(settings, AgentSettings):
            return self.judge_system or ""
        names = filter(None, (settings.system_prompt, *settings.instructions))
        roots = [f"{posixpath.normpath(name)}/" for name in names]
        paths = [path for root in roots for path in files if f"{path}/".startswith(root)]
        return "\n\n".join(files[path].text.replace("\r\n", "\n").strip() for path in paths)

    @cached_property
    def program_folder(self) -> Path:
        """A private copy of the repository's files that the settings name."""
        folder = self.folder / PROGRAM_FOLDER
        folder.mkdir()
        write_files(self.config.files, folder)
        return folder

    def with_private_files(self, command: Sequence[str], folder: Path) -> list[str]:
        named = [posixpath.normpath(argument) in self.config.files for argument in command]
        return [str(folder / a) if own else a for a, own in zip(command, named, strict=True)]


class AgentSession(ABC):
    """An agent in the middle of a session."""

    tools_hidden = False

    def __init__(self, setup: SessionSetup) -> None:
        self.setup = setup
        self.steps: list[Step] = []
        self.plugin_failures: list[PluginFailure] = []
        self.usage = Usage()
        self.model = setup.config.info.model
        self.triggered: bool | None = None
        self.decided = False
        """A trigger case has its result, whether or not the agent got to answer."""

    @abstractmethod
    def answer(self, prompt: str, *, first: bool) -> Fault | None:
        """Take one turn, and add what happens in it to `steps`."""

    def close(self) -> None:  # noqa: B027
        """Finish the session's accounts after its last turn."""


def _next_message(session: AgentSession, user: User | None, given: int) -> str | Fault | None:
    """Return what the user says once the case's own turns are over and `given` answers sent."""
    setup = session.setup
    if setup.task.mode == "trigger" and session.triggered:
        return None
    if user is None:
        replies = setup.config.grants.replies[given:]
        return replies[0] if replies and ends_with_question(session.steps) else None
    if given == MAX_ANSWERS or session.steps[-1].kind != "assistant":
        return None
    began = time.monotonic()
    said = user(session.steps)
    setup.monitor.exclude_time(time.monotonic() - began)
    return said


def run_turns(session: AgentSession, user: User | None = None) -> Outcome:
    setup = session.setup
    task, monitor, steps = setup.task, setup.monitor, session.steps
    prompts, fault, asked_at = [*task.prior_turns, task.prompt], None, 0
    scripted = len(prompts)
    for number, prompt in enumerate(prompts, 1):
        asked_at = len(steps) if number <= scripted else asked_at
        steps.append(Step(kind="user", text=prompt))
        fault = monitor.check() or session.answer(prompt, first=number == 1)
        if fault or (session.decided and number < scripted):
            break
        said = _next_message(session, user, number - scripted) if number >= scripted else None
        if isinstance(said, Fault):
            fault = said
        elif said is not None:
            prompts.append(said)
    session.close()
    answer = "\n\n".join(step.text.strip() for step in steps[asked_at:] if step.kind == "assistant")
    fault = monitor.check_disk() or fault or (None if answer or session.decided else EMPTY)
    return Outcome(
        answer=answer,
        reason=fault.reason if fault else None,
        detail=fault.detail if fault else "",
        steps=tuple(steps),
        triggered=session.triggered,
        tools_hidden=session.tools_hidden,
        model=session.model,
        usage=session.usage,
        seconds=monitor.seconds,
        plugin_failures=tuple(session.plugin_failures),
    )


def crash(program: str, exit_code: int, output: str) -> Fault:
    ending = f"exited with {exit_code}" if exit_code >= 0 else f"was killed by signal {-exit_code}"
    text = EXITED.format(program=program, ending=ending, output=output.strip())
    return Fault(Reason.CRASH, text.removesuffix(": "))
