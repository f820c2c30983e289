"""The interface of a package manager, and the steps that package managers share."""

import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from skilleval_action.core import redaction
from skilleval_action.core.outcome import Reason
from skilleval_action.core.settings import Grants
from skilleval_action.core.work import CannotGrade
from skilleval_action.sandbox import commands, temp_folders, visible_programs
from skilleval_action.sandbox.base import SandboxContents, Software

INSTALL_SECONDS = 600
SETTINGS_SECONDS = 60
SHOWN_CHARACTERS = 400

NO_PROGRAM = "{program} is not in the sandbox. Install it, or name it in grants.programs."
NO_SETTINGS = "the settings of {manager} could not be read: {cause}"


class CannotInstall(CannotGrade):
    def __init__(self, detail: str) -> None:
        super().__init__(detail, Reason.NOT_GRANTED)


@dataclass(frozen=True)
class Installer:
    """Runs the steps of one installation, each in a sandbox of its own."""

    folder: Path
    """What the steps fill. It is their working folder, and all that they share."""
    grants: Grants
    environ: Mapping[str, str]

    def program(self, name: str) -> Path:
        """Return the program that a sandbox finds under this name."""
        granted = visible_programs.by_name(visible_programs.installed(self.grants, self.environ))
        if found := granted.get(name) or shutil.which(name, path=visible_programs.SYSTEM_PATH):
            return Path(found)
        raise CannotInstall(NO_PROGRAM.format(program=name))

    def read_settings(self, manager: str, argv: Sequence[str | Path]) -> str:
        """Ask a package manager for the user's settings, away from the checkout's."""
        try:
            return subprocess.run(
                argv,
                cwd="/",
                env=self.environ,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=True,
                timeout=SETTINGS_SECONDS,
            ).stdout
        except (OSError, subprocess.SubprocessError) as error:
            said = error.stderr if isinstance(error, subprocess.CalledProcessError) else str(error)
            cause = said.strip().rpartition("\n")[2][:SHOWN_CHARACTERS]
            raise CannotInstall(NO_SETTINGS.format(manager=manager, cause=cause)) from None

    def run(
        self,
        argv: Sequence[str],
        variables: Mapping[str, str],
        *,
        hosts: Iterable[str] = (),
        readable: Iterable[Path] = (),
        secrets: Iterable[str] = (),
    ) -> str | None:
        """Run a step, which gets none of the user's variables. Return its errors if it fails."""
        grants = Grants(programs=self.grants.programs, hosts=tuple(hosts))
        with temp_folders.folder() as session:
            workspace = self.folder.rename(session / "workspace")
            contents = SandboxContents(
                workspace,
                session / "home",
                read_only=[path for path in readable if path.exists()],
                software=[Software(variables=variables)],
            )
            try:
                done = commands.run(argv, contents, grants, self.environ, timeout=INSTALL_SECONDS)
            finally:
                workspace.rename(self.folder)
        if done.exit_code == 0:
            return None
        said = redaction.Redactor({}, (), secrets).text(done.stderr or done.stdout)
        return said.strip() or f"exit status {done.exit_code}"


class Manager(Protocol):
    """What a package manager's module defines."""

    PREFIX: str
    RUNTIME: str
    """The program that runs its packages."""

    def install(self, wanted: Sequence[str], installer: Installer) -> None:
        """Fill the installer's folder. Raises CannotInstall."""

    def software(self, folder: Path, grants: Grants) -> Software:
        """Describe how a sandbox uses a folder that `install` has filled."""


def host_of(url: str) -> str:
    """Return a URL's host and port, without its credentials."""
    return urlsplit(url).netloc.rpartition("@")[2]


def credentials_in(urls: Iterable[str]) -> list[str]:
    found = (parts.password or parts.username for parts in map(urlsplit, urls))
    return [spelling for text in filter(None, found) for spelling in (text, unquote(text))]
