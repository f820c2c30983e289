"""Checks the cases' `ground_truth` with the skill's own command, in the sandbox."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from skilleval_action.core.content import write_files
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree, join
from skilleval_action.sandbox import commands, registry, temp_folders
from skilleval_action.sandbox.base import SandboxContents
from skilleval_action.skills import contents
from skilleval_action.suites.types import Case, Suite

SECONDS = 120
SHOWN = 600
NOT_FOUND = 127
SCRIPT = "evals/check-ground-truth"
INTERPRETERS = {
    ".py": ("python3",),
    ".sh": ("bash",),
    ".mjs": ("node",),
    ".js": ("node",),
    ".ts": ("node", "--experimental-strip-types"),
}

NO_COMMAND = (
    "`ground_truth` is not checked. Name the skill's check in suite.ground_truth_command, "
    f"or add {SCRIPT}.py."
)
NOT_RUN = "`ground_truth` was not checked: {cause}"
FOR_A_FORK = "a fork's code is not run."
NO_PROGRAM = "`{program}` is not in the sandbox. Install it, or name it in grants.programs."
FAILED = "the ground-truth check, `{command}`, {ending}. {output}"
WITHHELD = "Its output is not shown, since it may quote holdout cases."


def _command(tree: Tree, skill: str, settings: Settings) -> Sequence[str]:
    scripts = (
        (*interpreter, SCRIPT + suffix)
        for suffix, interpreter in INTERPRETERS.items()
        if tree.is_file(f"{skill}/{SCRIPT}{suffix}")
    )
    return settings.suite.ground_truth_command or next(scripts, ())


def _copy(
    tree: Tree, skill: str, suite: Suite, command: Sequence[str], settings: Settings, to: Path
) -> None:
    """Copy the skill with its evals, and the files that the command names."""
    tree = tree.with_submodules
    named = (join(skill, word) for word in command)
    paths = {*tree.walk(skill), *contents.find(tree, skill, settings).files, *suite.files}
    paths.update(path for path in named if path and tree.is_file(path))
    for path in paths:
        write_files({path: tree.file(path)}, to)


def _as_input(cases: Sequence[Case]) -> str:
    return json.dumps(
        [
            {
                "id": case.id,
                "ground_truth": case.ground_truth,
                "files": {path: file.text for path, file in case.task.fixtures.items()},
            }
            for case in cases
        ]
    )


def problems(
    tree: Tree,
    skill: str,
    suite: Suite,
    settings: Settings,
    environ: Mapping[str, str],
    *,
    execute: bool,
) -> list[Problem]:
    cases = [*(c for c in suite.cases if c.ground_truth is not None), *suite.ground_truth_cases]
    if not cases:
        return []

    def problem(message: str, *, error: bool = False) -> list[Problem]:
        return [Problem(level="error" if error else "warning", file=cases[0].file, message=message)]

    if not (command := _command(tree, skill, settings)):
        return problem(NO_COMMAND)
    if cause := registry.problem() if execute else FOR_A_FORK:
        return problem(NOT_RUN.format(cause=cause))
    with temp_folders.folder() as folder:
        folders = SandboxContents(folder / "workspace", folder / "home")
        _copy(tree, skill, suite, command, settings, folders.workspace)
        argv = ["sh", "-c", 'cd "./$0" && exec "$@"', skill, *command]
        stdin = _as_input(cases)
        result = commands.run(argv, folders, settings.grants, environ, stdin=stdin, timeout=SECONDS)
    if result.exit_code == 0:
        return []
    if result.exit_code == NOT_FOUND and not settings.suite.ground_truth_command:
        return problem(NOT_RUN.format(cause=NO_PROGRAM.format(program=command[0])))
    held_out = any(case.split == "holdout" for case in suite.counted)
    output = WITHHELD if held_out else f"{result.stdout}\n{result.stderr}".strip()[-SHOWN:]
    ending = "was ended" if result.exit_code is None else f"exited with {result.exit_code}"
    return problem(
        FAILED.format(command=shlex.join(command), ending=ending, output=output), error=True
    )
