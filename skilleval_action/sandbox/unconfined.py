"""The back end for no sandbox: a session has its own folders and variables, but can leave them."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from skilleval_action.core.settings import Grants
from skilleval_action.sandbox import visible_programs
from skilleval_action.sandbox.base import Sandbox, SandboxContents, basic_variables, passed

NAME = "unconfined"
OWN_LOOPBACK = False


def problem() -> str:
    return "It confines nothing."


def inside(contents: SandboxContents, path: Path) -> Path:
    return path


def create(contents: SandboxContents, grants: Grants, environ: Mapping[str, str]) -> Sandbox:
    """Make the session's folders and variables. There is nothing to close afterwards."""
    granted = [program.parent for program in visible_programs.installed(grants, environ)]
    usual = environ.get("PATH", visible_programs.SYSTEM_PATH)
    off_path = [folder for folder in granted if str(folder) not in usual.split(":")]
    path: list[Path | str] = [*contents.extra_path, *off_path, usual]
    variables = basic_variables(contents.home, contents.make_folders(), path)
    variables = contents.with_software(variables, contents.workspace.parent)
    variables |= passed(grants.env, environ)
    return Sandbox((), contents.workspace, variables, owns=contents.workspace.parent)


@contextlib.contextmanager
def start(
    contents: SandboxContents, grants: Grants, environ: Mapping[str, str]
) -> Iterator[Sandbox]:
    yield create(contents, grants, environ)
