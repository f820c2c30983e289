"""The interface of a sandbox back end, and what back ends share."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from skilleval_action.core.settings import Grants
from skilleval_action.sandbox.process import ProcessSpec


@dataclass(frozen=True)
class Software:
    """Installed packages, and how programs find them. Paths are from the session's folder."""

    folders: Mapping[str, Path] = field(default_factory=dict)
    """Folders of the host, by the name under which they appear there, read-only."""
    path: Sequence[Path] = ()
    variables: Mapping[str, str | Path] = field(default_factory=dict)


@dataclass(frozen=True)
class SandboxContents:
    """All that a sandbox holds besides the system, by its path on the host."""

    workspace: Path
    home: Path
    writable: Sequence[Path] = ()
    extra_path: Sequence[Path] = ()
    read_only: Sequence[Path] = ()
    agent_files: Mapping[str, Path] = field(default_factory=dict)
    """The agent's own program, read-only. Unlike the rest, it is not in the session's folder."""
    ports: Mapping[int, Path | None] = field(default_factory=dict)
    """Loopback ports inside, and the Unix socket outside for each. None leads to the same port."""
    software: Sequence[Software] = ()

    @property
    def links(self) -> dict[Path, Path]:
        """Map the places of `software` in the session's folder to the folders that hold it."""
        session = self.workspace.parent
        return {session / name: path for one in self.software for name, path in one.folders.items()}

    def make_folders(self) -> Path:
        """Create the home and temporary folders, and return the latter."""
        tmp = self.workspace.parent / "tmp"
        for folder in (self.home, tmp):
            folder.mkdir(exist_ok=True)
        for link, target in self.links.items():
            if not link.is_symlink():
                link.symlink_to(target)
        return tmp

    def with_software(self, variables: Mapping[str, str], session: Path) -> dict[str, str]:
        """Add what `software` needs to a sandbox's variables. `session` is as seen inside."""
        added = {
            name: str(session / value) if isinstance(value, Path) else value
            for one in self.software
            for name, value in one.variables.items()
        }
        # After the stubs, which stand in for any program of their name.
        usual, stubs = variables["PATH"].split(":"), len(self.extra_path)
        own = [str(session / folder) for one in self.software for folder in one.path]
        return {**variables, **added, "PATH": ":".join([*usual[:stubs], *own, *usual[stubs:]])}


class Sandbox(ProcessSpec):
    """A started sandbox. Its `argv` goes before each command line that runs in it."""

    def command(self, argv: Sequence[str], environ: Mapping[str, str]) -> ProcessSpec:
        return ProcessSpec([*self.argv, *argv], self.cwd, {**self.environ, **environ}, self.owns)


class Backend(Protocol):
    """What a back end's module defines."""

    NAME: str
    OWN_LOOPBACK: bool
    """Whether each sandbox has loopback ports of its own, so that `ports` takes sockets."""

    def problem(self) -> str | None:
        """Say why it cannot confine programs on this machine and what to do, or return None."""

    def inside(self, contents: SandboxContents, path: Path) -> Path:
        """Return where programs in the sandbox find a path of the host. It may be the same."""

    def start(
        self, contents: SandboxContents, grants: Grants, environ: Mapping[str, str]
    ) -> AbstractContextManager[Sandbox]:
        """Set up a sandbox that lasts as long as the context."""


def passed(names: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    """Return those of the named variables that are set."""
    return {name: environ[name] for name in names if name in environ}


def basic_variables(home: Path, tmp: Path, path: Sequence[Path | str]) -> dict[str, str]:
    folders = ":".join(map(str, path))
    return {"HOME": str(home), "TMPDIR": str(tmp), "PATH": folders, "LANG": "C.UTF-8"}
