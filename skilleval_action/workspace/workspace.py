"""A session's workspace: made from a task, read afterwards, and rebuilt for checks."""

import contextlib
import errno
import os
import stat
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from skilleval_action.core import excerpts
from skilleval_action.core.content import File, Files
from skilleval_action.core.outcome import SKILL_FAULTS, Reason, SkillCopy
from skilleval_action.core.settings import Grants
from skilleval_action.core.work import Changes, CommandResult, Shell, Work
from skilleval_action.grading import session_files
from skilleval_action.packages import installation
from skilleval_action.sandbox import commands, registry, temp_folders
from skilleval_action.sandbox.base import SandboxContents
from skilleval_action.suites.types import Task
from skilleval_action.workspace import git_history, stub_programs, untrusted_files
from skilleval_action.workspace.untrusted_files import SetupFailed, TooLarge

COMMAND_SECONDS = 300
GIT_SECONDS = 30
GIT_ROOM = 40_000

NO_SANDBOX = (
    "Set-up commands, command checks and graders run only in the sandbox, and there is none "
    "here. `skilleval doctor` says how to get one."
)
SETUP_FAILED = "The set-up command {command!r} {ending}: {output}"
CANNOT_MAKE = "The workspace could not be made: {error}"
COULD_NOT_RUN = "The command {command!r} could not be run: {cause}"
NO_GIT_STATE = "(The state of the repository could not be read: {cause})"


def _from_skill(task: Task, skill: SkillCopy | None) -> dict[str, File]:
    """Return the skill's files that go into the workspace, by their path there."""
    # What the skill names from the repository's root. The case's own files come first.
    given = session_files.given(task)
    taken = {*given, *(str(folder) for path in given for folder in Path(path).parents)}
    found = {
        path: skill.files[source]
        for path, source in (skill.workspace_files.items() if skill else ())
        if skill and path not in taken and given.keys().isdisjoint(map(str, Path(path).parents))
    }
    for target, source in task.skill_fixtures.items():
        folder = "" if source == "." else source.rstrip("/") + "/"
        for path, file in skill.files.items() if skill else ():
            if path == source:
                found[target] = file
            elif path.startswith(folder) and not path.removeprefix(folder).startswith("../"):
                found[os.path.normpath(f"{target}/{path.removeprefix(folder)}")] = file
    return found


def _version(status: os.stat_result | None) -> object:
    if status is None or stat.S_ISDIR(status.st_mode):
        return status is not None
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _in_git(path: str) -> bool:
    return ".git" in path.split("/")[:-1]


def _storable(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


class Workspace:
    def __init__(
        self,
        folder: Path,
        task: Task,
        grants: Grants,
        environ: Mapping[str, str],
        packages: Sequence[str] = (),
        dated_from: int | None = None,
    ) -> None:
        is_dated = task.git and task.git.is_dated
        self._dated_from = (dated_from or int(time.time())) if is_dated else None
        self._now = self._dated_from or untrusted_files.EPOCH
        self._packages = packages
        self.path = folder / "workspace"
        self.mounts = (folder / "stubs",) if task.stubs else ()
        """Folders that the agent's tools must be able to read and write."""
        self.extra_path = tuple(stubs / stub_programs.BIN for stubs in self.mounts)
        self._home = folder / "setup-home"
        self._task, self._grants, self._environ = task, grants, environ
        self._given: dict[str, File] = {}
        self._start: dict[str, os.stat_result] = {}
        self._tips = ""

    def contents(self, home: Path) -> SandboxContents:
        """Return what a sandbox holds that works here. Raises CannotInstall."""
        software = installation.install(self._packages, self._grants, self._environ)
        return SandboxContents(self.path, home, self.mounts, self.extra_path, software=software)

    def run(
        self,
        command: str,
        *,
        stdin: str = "",
        seconds: float | None = None,
        programs: Collection[str] = (),
    ) -> CommandResult:
        """Run a command here, in the sandbox."""
        if not registry.available():
            raise SetupFailed(NO_SANDBOX, Reason.NOT_GRANTED)
        result = commands.run(
            ["bash", "-c", command],
            self.contents(self._home),
            self._grants.model_copy(update={"programs": (*programs, *self._grants.programs)}),
            self._environ,
            stdin=stdin,
            timeout=seconds or COMMAND_SECONDS,
        )
        # The code under test can hang or flood, and then the command has simply failed.
        if result.exit_code is None and result.reason not in SKILL_FAULTS:
            cause = excerpts.clip(result.stderr.strip())
            detail = COULD_NOT_RUN.format(command=excerpts.clip(command), cause=cause)
            raise SetupFailed(detail, result.reason or Reason.SETUP_FAILED)
        return result

    def add(self, files: Files) -> None:
        """Write files that do not count as the session's changes."""
        # With an old date, even an edit in the same tick of the clock shows.
        untrusted_files.write(self.path, files, modified=untrusted_files.EPOCH)
        self._given |= files
        self._start |= {name: (self.path / name).lstat() for name in files}

    def _set_up(self, skill: SkillCopy | None) -> None:
        task, own = self._task, _from_skill(self._task, skill)
        self.path.mkdir(parents=True)
        self.add(session_files.given(task))
        if task.git:
            git_history.create(self.path, task.git, task.fixtures, self._environ, self._now)
        # The skill's files stay out of the history, which is then the same in every arm.
        self.add(own)
        if task.git and own:
            exclude = "".join(f"/{path}\n" for path in own)
            untrusted_files.write(self.path, {".git/info/exclude": File(data=exclude.encode())})
        self._reset_stubs()
        for command in task.setup_commands:
            self._run_setup(command)
        if task.setup_commands:
            self._given.clear()
            self._reset_stubs()
        if task.git or task.setup_commands:
            self._start = untrusted_files.scan(self.path)
            self._tips = self._commits_at_start()

    def _reset_stubs(self) -> None:
        for folder in self.mounts:
            stub_programs.install(folder, self._task.stubs)

    def _run_setup(self, command: str) -> None:
        result = self.run(f"{git_history.export_dates(self._now)}; set -e\n{command}")
        if result.exit_code != 0:
            ending = "was ended" if result.reason else f"exited with {result.exit_code}"
            output = excerpts.clip((result.stderr or result.stdout).strip(), 600)
            shown = excerpts.clip(command)
            raise SetupFailed(SETUP_FAILED.format(command=shown, ending=ending, output=output))

    def _commits_at_start(self) -> str:
        if self._task.git and not self._task.setup_commands:
            return (self.path / ".git/refs/heads" / self._task.git.branch).read_text()
        return self.run(git_history.TIPS).stdout if ".git/HEAD" in self._start else ""

    def _git_state(self) -> str:
        try:
            result = self.run(git_history.state_script(self._tips), seconds=GIT_SECONDS)
        except SetupFailed as error:
            if error.reason is not Reason.NOT_GRANTED:
                raise
            return NO_GIT_STATE.format(cause=error)
        return excerpts.clip(f"{result.stdout}\n{result.stderr}".strip(), GIT_ROOM)

    def changes(self) -> Changes:
        """Return what differs from the start. Call it once the agent's processes have ended."""
        now = untrusted_files.scan(self.path)
        changed = {
            path: now[path]
            for path in sorted(now)
            if _version(now[path]) != _version(self._start.get(path))
        }
        if len(changed) > untrusted_files.MAX_CHANGED_FILES:
            raise TooLarge(untrusted_files.MAX_CHANGED_FILES, "changed files")
        if sum(status.st_size for status in changed.values()) > untrusted_files.MAX_CHANGED_BYTES:
            raise TooLarge(untrusted_files.MAX_CHANGED_BYTES, "changed bytes")

        written, links, folders = {}, {}, []
        for path, status in changed.items():
            if stat.S_ISLNK(status.st_mode):
                links[_storable(path)] = _storable(str((self.path / path).readlink()))
            elif stat.S_ISDIR(status.st_mode):
                folders.append(_storable(path))
            elif (file := untrusted_files.read(self.path, path)) and file != self._given.get(path):
                written[_storable(path)] = file
        gone = [
            _storable(path)
            for path, status in sorted(self._start.items())
            # A folder that was empty is not gone when it has been filled.
            if path not in now
            and not (stat.S_ISDIR(status.st_mode) and (self.path / path).is_dir())
        ]
        stub_calls = tuple(call for stubs in self.mounts for call in stub_programs.calls(stubs))
        return Changes(
            written={path: file for path, file in written.items() if not _in_git(path)},
            deleted=tuple(path for path in gone if not _in_git(path)),
            links=links,
            folders=tuple(folders),
            git_files={p: written.get(p) for p in (*gone, *written) if _in_git(p)},
            git=self._git_state() if ".git/HEAD" in now else "",
            stub_calls=stub_calls,
            dated_from=self._dated_from,
        )


def packages_for(task: Task, skill: SkillCopy | None, grants: Grants) -> tuple[str, ...]:
    """Return the packages that a session gets. Without a sandbox, none can be installed."""
    if task.mode == "trigger" or task.no_tools or not registry.available():
        return ()
    return (*grants.packages, *(skill.packages if skill else ()))


def prepare(
    folder: Path,
    task: Task,
    skill: SkillCopy | None,
    grants: Grants,
    environ: Mapping[str, str],
    dated_from: int | None = None,
) -> Workspace:
    """Make the workspace under `folder`, which the caller removes. Raises SetupFailed."""
    workspace = Workspace(
        folder, task, grants, environ, packages_for(task, skill, grants), dated_from
    )
    with _as_setup_failure():
        workspace._set_up(skill)
    return workspace


@contextlib.contextmanager
def _as_setup_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = Reason.DISK_FULL if error.errno == errno.ENOSPC else Reason.SETUP_FAILED
        raise SetupFailed(CANNOT_MAKE.format(error=error), reason) from None


def _replay(root: Path, changes: Changes) -> None:
    edits = {**dict.fromkeys(changes.deleted), **changes.git_files, **changes.written}
    for path in (path for path, file in edits.items() if file is None):
        untrusted_files.delete(root, path)
    for path in changes.folders:
        untrusted_files.vacate(root, path).mkdir()
    untrusted_files.write(root, {path: file for path, file in edits.items() if file})
    for path, target in changes.links.items():
        untrusted_files.vacate(root, path).symlink_to(target)


class _Rebuilt(contextlib.ExitStack):
    def __init__(self, make: Callable[[Path], Workspace], changes: Changes) -> None:
        super().__init__()
        self._make, self._changes = make, changes

    @cached_property
    def _workspace(self) -> Workspace:
        workspace = self._make(self.enter_context(temp_folders.folder()))
        _replay(workspace.path, self._changes)
        return workspace

    @_as_setup_failure()
    def __call__(
        self, command: str, *, files: Files, stdin: str = "", programs: Collection[str] = ()
    ) -> CommandResult:
        untrusted_files.write(self._workspace.path, files)
        return self._workspace.run(command, stdin=stdin, programs=programs)

    @_as_setup_failure()
    def paths(self) -> Collection[str]:
        return untrusted_files.scan(self._workspace.path)

    @_as_setup_failure()
    def read(self, path: str) -> File | None:
        return untrusted_files.read(self._workspace.path, path)


def shell(
    task: Task, skill: SkillCopy | None, work: Work, grants: Grants, environ: Mapping[str, str]
) -> contextlib.AbstractContextManager[Shell]:
    """Return a shell in the workspace as a session left it, which is rebuilt on first use."""
    then = work.changes.dated_from
    return _Rebuilt(lambda path: prepare(path, task, skill, grants, environ, then), work.changes)
