"""Trees from git: a commit, or the working tree."""

import os
import posixpath
import stat
import subprocess
import threading
import weakref
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from skilleval_action.errors import InputError
from skilleval_action.suites.tree import (
    EXECUTABLE,
    REGULAR,
    SYMLINK,
    Entry,
    Tree,
    refuse_if_large,
)

SUBMODULE = "160000"
ASSUMED_UNCHANGED = "h"
WORTH_A_GREP = 50
MAX_GREP_NEEDLES = 500
DEFAULT_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
NO_REPOSITORY = "{folder} is not in a git repository. Run this inside one, or run `git init`."
UNKNOWN_BASE = "--base: git does not know {ref!r}. Name a branch, tag or commit, or fetch it."
NO_DEFAULT_BASE = "There is no main or master branch to compare with. Name one with --base."
NO_MERGE_BASE = (
    "--base: HEAD shares no history with {ref!r}. In a shallow clone, run `git fetch --unshallow`."
)


class GitError(InputError):
    """git refused a command."""


def run(
    folder: Path, *args: str, env: Mapping[str, str] | None = None, accept: Collection[int] = (0,)
) -> str:
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=folder,
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en", **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise InputError("git is not installed, or not on PATH.") from None
    if done.returncode not in accept:
        raise GitError(f"git {args[0]}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)


class Repository:
    def __init__(self, folder: Path) -> None:
        try:
            self.root = Path(run(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
        except GitError as error:
            if "not a git repository" not in str(error):
                raise
            raise GitError(NO_REPOSITORY.format(folder=folder)) from None
        self._lock = threading.Lock()

    def git(
        self, *args: str, env: Mapping[str, str] | None = None, accept: Collection[int] = (0,)
    ) -> str:
        return run(self.root, *args, env=env, accept=accept)

    def records(self, *args: str) -> list[str]:
        """The NUL-separated output of a command that was given `-z`."""
        return self.git(*args).split("\0")[:-1]

    def commit(self, ref: str) -> str | None:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", ref + "^{commit}").strip()
        except GitError:
            return None

    def merge_base(self, ref: str | None) -> str:
        candidates = [ref] if ref else DEFAULT_BASES
        commit = next(filter(None, map(self.commit, candidates)), None)
        if commit is None:
            raise InputError(UNKNOWN_BASE.format(ref=ref) if ref else NO_DEFAULT_BASE)
        try:
            return self.git("merge-base", commit, "HEAD").strip()
        except GitError:
            raise InputError(NO_MERGE_BASE.format(ref=ref or commit)) from None

    def at(self, commit: str) -> Tree:
        return CommitTree(self, commit)

    def working_tree(self) -> Tree:
        edited = self.records("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        entries = {}
        for record in self.records("ls-files", "-z", "--stage", "-v"):
            details, path = record.split("\t", 1)
            tag, mode, oid, _ = details.split()
            if mode != SUBMODULE:
                entries[path] = Entry(mode, oid)
            if tag == ASSUMED_UNCHANGED:
                edited.append(path)
        for path in edited:
            entries.pop(path, None)
        return WorkingTree(self, entries | _entries_on_disk(self.root, edited))

    @cached_property
    def _reader(self) -> subprocess.Popen[bytes]:
        # One long-lived process: a process for each file would dominate a large repository.
        process = subprocess.Popen(
            ["git", "cat-file", "--batch"],
            cwd=self.root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        weakref.finalize(self, process.communicate)
        return process

    @cached_property
    def _uses_filters(self) -> bool:
        return bool(self.git("grep", "-lF", "filter=", "--", "*.gitattributes", accept=(0, 1)))

    def check_out(self, oid: str, path: str) -> bytes:
        """Through the file's filter, such as Git LFS's, if it has one."""
        attribute = self._uses_filters and self.records("check-attr", "-z", "filter", "--", path)
        if attribute and attribute[2] not in ("unspecified", "unset"):
            quiet = {"GIT_TERMINAL_PROMPT": "0"}
            data = os.fsencode(self.git("cat-file", "--filters", f"--path={path}", oid, env=quiet))
            refuse_if_large(path, len(data))
            return data
        return self.read_object(oid, path)

    def read_object(self, oid: str, path: str) -> bytes:
        with self._lock:
            requests, replies = self._reader.stdin, self._reader.stdout
            assert requests and replies
            requests.write(oid.encode() + b"\n")
            requests.flush()
            header = replies.readline().split()
            if len(header) != 3:
                raise GitError(f"{path}: git does not have its content. Fetch the full commit.")
            size = int(header[2])
            try:
                refuse_if_large(path, size)
            except InputError:
                self.__dict__.pop("_reader").kill()
                raise
            return replies.read(size + 1)[:-1]


class CommitTree(Tree):
    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository, self._commit = repository, commit
        entries = {}
        for record in repository.records("ls-tree", "-r", "-z", "--full-tree", commit):
            details, path = record.split("\t", 1)
            mode, _, oid = details.split()
            # A hand-made tree object can hold names that a checkout would refuse.
            if mode != SUBMODULE and not {"", ".", "..", ".git"} & set(path.split("/")):
                entries[path] = Entry(mode, oid)
        self.entries = entries

    def blob(self, path: str) -> bytes:
        return self._repository.read_object(self.entries[path].oid, path)

    def checked_out(self, path: str) -> bytes:
        return self._repository.check_out(self.entries[path].oid, path)

    def containing(self, needles: Collection[str], among: Collection[str]) -> set[str]:
        if len(among) < WORTH_A_GREP or len(needles) > MAX_GREP_NEEDLES:
            return super().containing(needles, among)
        kinds = {"*" + posixpath.splitext(path)[1] for path in among}
        patterns = [f"-e{needle}" for needle in needles]
        # Threads only queue for git's lock on its objects.
        search = "grep", "-lzF", "--no-color", "--threads=1", *patterns
        hits = self._repository.git(*search, self._commit, "--", *kinds, accept=(0, 1))
        return {hit.removeprefix(self._commit + ":") for hit in hits.split("\0")} & set(among)


class FolderTree(Tree):
    def __init__(self, root: Path, entries: Mapping[str, Entry]) -> None:
        self.root, self.entries = root, entries

    def blob(self, path: str) -> bytes:
        file = self.root / path
        try:
            if self.entries[path].mode == SYMLINK:
                return os.fsencode(file.readlink())
            refuse_if_large(path, file.stat().st_size)
            return file.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None


class WorkingTree(FolderTree):
    def __init__(self, repository: Repository, entries: Mapping[str, Entry]) -> None:
        super().__init__(repository.root, entries)
        self._repository = repository

    def blob(self, path: str) -> bytes:
        # Unedited files come from git, as base's do, so that line-ending conversion is no change.
        oid = self.entries[path].oid
        return self._repository.read_object(oid, path) if oid else super().blob(path)

    def checked_out(self, path: str) -> bytes:
        oid = self.entries[path].oid
        return self._repository.check_out(oid, path) if oid else super().blob(path)


def _entries_on_disk(root: Path, paths: Iterable[str]) -> dict[str, Entry]:
    entries = {}
    for path in paths:
        try:
            mode = (root / path).lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISLNK(mode):
            entries[path] = Entry(SYMLINK, "")
        elif stat.S_ISREG(mode):
            entries[path] = Entry(EXECUTABLE if mode & stat.S_IXUSR else REGULAR, "")
    return entries


def folder_tree(folder: Path) -> Tree:
    """A plain folder, whether or not git knows it."""
    paths = []
    for directory, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        paths += [str(Path(directory, name).relative_to(folder)) for name in (*folders, *files)]
    return FolderTree(folder, _entries_on_disk(folder, paths))


def open_folder(folder: Path) -> tuple[Path, Tree]:
    """The working tree that `folder` is in, and its root. Outside git, the folder itself."""
    try:
        repository = Repository(folder)
    except GitError:
        return folder, folder_tree(folder)
    return repository.root, repository.working_tree()
