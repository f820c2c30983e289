"""The `command` check, and how a check runs a program."""

import re
from collections.abc import Mapping
from typing import ClassVar, Literal

from skilleval_action.checks import final_message
from skilleval_action.checks.base import BaseCheck, CheckVerdict, GradedSession
from skilleval_action.core import excerpts
from skilleval_action.core.content import File, Files
from skilleval_action.core.outcome import Reason
from skilleval_action.core.work import CannotGrade, CommandResult, Shell

NOT_INSTALLED = (
    "A check needs {program!r}, which the sandbox does not have. Install it, and name it in "
    "`programs` under [grants] if it is outside the system folders."
)

_NOT_FOUND = re.compile(r"(?:^|: )([\w.+-]+): (?:command )?not found$", re.MULTILINE)


class CommandPasses(BaseCheck):
    """A shell command exits with 0 in the workspace that the session left."""

    type: Literal["command"] = "command"
    command: str
    files: Mapping[str, File] = {}
    """The check's own files, which the agent never sees."""

    runs_code = True
    operand = "command"
    verbs: ClassVar = {"command": ("passes", "fails")}

    def grade(self, session: GradedSession) -> CheckVerdict:
        result = run(session.shell, self.command, self.files, final_message.final(session.messages))
        return CheckVerdict(met=result.exit_code == 0, evidence=exit_summary(result))


def run(shell: Shell, command: str, files: Files, stdin: str, *programs: str) -> CommandResult:
    result = shell(command, files=files, stdin=stdin, programs=programs)
    # A program that the check itself names is the machine's lack, not the agent's fault.
    for program in _NOT_FOUND.findall(result.stderr) if result.exit_code else ():
        if program in re.split(r"[\s;&|()`]+", command):
            raise CannotGrade(NOT_INSTALLED.format(program=program), Reason.NOT_GRANTED)
    return result


def exit_summary(result: CommandResult) -> str:
    status = f"Ended ({result.reason})" if result.reason else f"Exit status {result.exit_code}"
    output = excerpts.clip(f"{result.stdout}\n{result.stderr}".strip(), 600)
    return f"{status}: {output}" if output else status
