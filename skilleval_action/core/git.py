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
from subprocess import DEVNULL, PIPE

from skilleval_action.core.errors import InputError
from skilleval_action.core.tree import EXECUTABLE, REGULAR, SUBMODULE, SYMLINK, Tree, TreeEntry

Env = Mapping[str, str] | None
MAX_FILE_BYTES = 100_000_000
ASSUMED_UNCHANGED = "h"
SMALL_BYTES, MOST_SMALL_OBJECTS = 50_000, 1000
MIN_FILES_FOR_GREP = 50
REMOTE_DEFAULT = "origin/HEAD"
USUAL_BASES = ("origin/main", "origin/master", "main", "master")
NO_REPOSITORY = "{folder} is not in a git repository. Run this inside one, or run `git init`."
UNKNOWN_BASE = "--base: git does not know {ref!r}. Name a branch, tag or commit, or fetch it."
NO_DEFAULT_BASE = "There is no main or master branch to compare with. Name one with --base."
NO_MERGE_BASE = (
    "--base: HEAD shares no history with {ref!r}. In a shallow clone, run `git fetch --unshallow`."
)


class GitError(InputError):
    """git refused a command."""


def environment(extra: Env = None) -> dict[str, str]:
    """Build the variables that git runs with. In a GitHub job, they trust that job's checkout.

    In a container the checkout belongs to another user, and git would refuse it.
    """
    environ = {**os.environ, "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en", **(extra or {})}
    workspace = environ.get("GITHUB_WORKSPACE")
    if workspace and environ.get("GITHUB_ACTIONS") == "true":
        count = environ.get("GIT_CONFIG_COUNT", "")
        at = int(count) if count.isdecimal() else 0
        # The second covers submodules, and a checkout made with `path:`.
        for folder in (os.path.realpath(workspace), f"{os.path.realpath(workspace)}/*"):
            environ |= {f"GIT_CONFIG_KEY_{at}": "safe.directory", f"GIT_CONFIG_VALUE_{at}": folder}
            at += 1
        environ["GIT_CONFIG_COUNT"] = str(at)
    return environ


def run(folder: Path, *args: str, env: Env = None, accept: Collection[int] = (0,)) -> str:
    try:
        done = subprocess.run(
            ["git", *args], cwd=folder, env=environment(env), stdin=DEVNULL, capture_output=True
        )
    except FileNotFoundError:
        raise InputError("git is not installed, or not on PATH.") from None
    if done.returncode not in accept:
        raise GitError(f"git {args[0]}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)


def _refuse_if_large(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes for a file.")


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    """End a child process. A fork holds its pipes too, so waiting for their end could hang."""
    if os.getpid() == owner:
        process.kill()
        process.communicate()


class Repository:
    def __init__(self, folder: Path) -> None:
        try:
            self.root = Path(run(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))
        except GitError as error:
            if "not a git repository" not in str(error):
                raise
            raise GitError(NO_REPOSITORY.format(folder=folder)) from None
        self._lock = threading.Lock()

    def git(self, *args: str, env: Env = None, accept: Collection[int] = (0,)) -> str:
        return run(self.root, *args, env=env, accept=accept)

    def records(self, *args: str) -> list[str]:
        """Split the NUL-separated output of a command that was given `-z`."""
        return self.git(*args).split("\0")[:-1]

    def commit(self, ref: str) -> str | None:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", ref + "^{commit}").strip()
        except GitError:
            return None

    def _default_bases(self) -> tuple[str, ...]:
        """List the refs to try as base. origin/HEAD comes last if it may be this very branch."""
        remote, current = (
            self.git("symbolic-ref", "--quiet", "--short", name, accept=(0, 1)).strip()
            for name in (f"refs/remotes/{REMOTE_DEFAULT}", "HEAD")
        )
        is_this_branch = remote == f"origin/{current}" or (
            # Under another name, or detached, it may still be what is checked out.
            self.commit(REMOTE_DEFAULT) == self.commit("HEAD") and self._origin_is_a_checkout()
        )
        if not is_this_branch:
            return REMOTE_DEFAULT, *USUAL_BASES
        # A clone of a checkout takes whichever branch was open there for the default.
        others = self.git("branch", "--remotes", "--list", "origin/*", "--no-contains", "HEAD")
        is_doubtful = others.strip() and self._origin_is_a_checkout()
        return USUAL_BASES if is_doubtful else (*USUAL_BASES, REMOTE_DEFAULT)

    def _local_copy(self, remote: str) -> list[str]:
        """Find the local branch of a remote one, unless it is checked out."""
        full = self.git("rev-parse", "--symbolic-full-name", remote).strip()
        branch = full.removeprefix("refs/remotes/origin/")
        current = self.git("branch", "--show-current").strip()
        is_other = branch != full and current not in ("", branch)
        return [commit] if is_other and (commit := self.commit(f"refs/heads/{branch}")) else []

    def _origin_is_a_checkout(self) -> bool:
        url = self.git("config", "remote.origin.url", accept=(0, 1)).strip()
        folder = self.root / url.removeprefix("file://").removesuffix("/.git")
        return bool(url) and (folder / ".git").exists()

    def submodule(self, path: str) -> "Repository | None":
        """Open the submodule in that folder, if it is checked out."""
        folder = self.root / path
        is_there = os.path.realpath(folder) == str(folder) and (folder / ".git").exists()
        try:
            return Repository(folder) if is_there else None
        except GitError:
            return None

    def merge_base(self, ref: str | None) -> str:
        candidates = [ref] if ref else self._default_bases()
        found = next(((name, commit) for name in candidates if (commit := self.commit(name))), None)
        if found is None:
            raise InputError(UNKNOWN_BASE.format(ref=ref) if ref else NO_DEFAULT_BASE)
        name, commit = found
        local = [] if ref else self._local_copy(name)
        try:
            # Of several commits, git takes the one that HEAD parted from last.
            return self.git("merge-base", "HEAD", commit, *local).strip()
        except GitError:
            raise InputError(NO_MERGE_BASE.format(ref=ref or commit)) from None

    def base_of_checkout(self, branch: str, merge_commit: str | None) -> str | None:
        """Find the commit that a pull request's checkout was made from, and fetch it if need be."""
        header = self.git("cat-file", "commit", "HEAD").partition("\n\n")[0].split("\n")
        parents = [line.split()[1] for line in header if line.startswith("parent ")]
        try:
            if len(parents) != 2 or self.commit("HEAD") != merge_commit:
                remote = f"origin/{branch}"
                return self.merge_base(remote if self.commit(remote) else branch)
            if not self.commit(parents[0]):
                fetch = "fetch", "--quiet", "--no-tags", "--depth=1", "origin", parents[0]
                self.git(*fetch, env={"GIT_TERMINAL_PROMPT": "0"})
        except InputError:
            return None
        return parents[0]

    def at(self, commit: str) -> Tree:
        return CommitTree(self, commit)

    def working_tree(self) -> Tree:
        return WorkingTree(self)

    @cached_property
    def _reader(self) -> subprocess.Popen[bytes]:
        # One long-lived process: a process for each file would dominate a large repository.
        argv = "git", "cat-file", "--batch"
        process = subprocess.Popen(
            argv, cwd=self.root, env=environment(), stdin=PIPE, stdout=PIPE, start_new_session=True
        )
        weakref.finalize(self, _stop, process, os.getpid())
        return process

    @cached_property
    def _uses_filters(self) -> bool:
        return bool(self.git("grep", "-lF", "filter=", "--", "*.gitattributes", accept=(0, 1)))

    def check_out(self, oid: str, path: str) -> bytes:
        """Read a file through its filter, such as Git LFS's, if it has one."""
        attribute = self._uses_filters and self.records("check-attr", "-z", "filter", "--", path)
        if attribute and attribute[2] not in ("unspecified", "unset"):
            quiet = {"GIT_TERMINAL_PROMPT": "0"}
            data = os.fsencode(self.git("cat-file", "--filters", f"--path={path}", oid, env=quiet))
            _refuse_if_large(path, len(data))
            return data
        return self.read_object(oid, path)

    def read_object(self, oid: str, path: str) -> bytes:
        """Read a file's content. Small ones are kept, since a plugin's skills share pages."""
        if (data := self._small_objects.get(oid)) is None:
            data = self._read_object(oid, path)
            if len(data) <= SMALL_BYTES and len(self._small_objects) < MOST_SMALL_OBJECTS:
                self._small_objects[oid] = data
        return data

    @cached_property
    def _small_objects(self) -> dict[str, bytes]:
        return {}

    def _read_object(self, oid: str, path: str) -> bytes:
        with self._lock:
            requests, replies = self._reader.stdin, self._reader.stdout
            assert requests and replies
            requests.write(oid.encode() + b"\n")
            requests.flush()
            header = replies.readline().split()
            if len(header) != 3:
                raise GitError(f"{path}: git does not have its content. Fetch the full commit.")
            if (size := int(header[2])) > MAX_FILE_BYTES:
                self.__dict__.pop("_reader").kill()
            _refuse_if_large(path, size)
            return replies.read(size + 1)[:-1]


class CommitTree(Tree):
    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository, self._commit = repository, commit
        entries = {}
        for record in repository.records("ls-tree", "-r", "-z", "--full-tree", commit):
            details, path = record.split("\t", 1)
            mode, _, oid = details.split()
            # A hand-made tree object can hold names that a checkout would refuse.
            if {"", ".", "..", ".git"}.isdisjoint(path.split("/")):
                entries[path] = TreeEntry(mode, oid)
        self.submodules = {path: e.oid for path, e in entries.items() if e.mode == SUBMODULE}
        self.entries = {path: e for path, e in entries.items() if e.mode != SUBMODULE}

    def open_submodule(self, path: str) -> Tree | None:
        inner, commit = self._repository.submodule(path), self.submodules[path]
        return inner.at(commit) if inner and inner.commit(commit) else None

    def blob(self, path: str) -> bytes:
        return self._repository.read_object(self.entries[path].oid, path)

    def checked_out(self, path: str) -> bytes:
        return self._repository.check_out(self.entries[path].oid, path)

    def _search(self, needles: Collection[str], among: Collection[str]) -> set[str]:
        if len(among) < MIN_FILES_FOR_GREP:
            return super()._search(needles, among)
        kinds = {"*" + (posixpath.splitext(p)[1] or posixpath.basename(p)) for p in among}
        patterns = [f"-e{needle}" for needle in needles]
        # Threads only queue for git's lock on its objects.
        search = "grep", "-lzF", "--no-color", "--no-recurse-submodules", "--threads=1", *patterns
        hits = self._repository.git(*search, self._commit, "--", *kinds, accept=(0, 1))
        return {hit.removeprefix(self._commit + ":") for hit in hits.split("\0")} & set(among)


class FolderTree(Tree):
    def __init__(self, root: Path, entries: Mapping[str, TreeEntry]) -> None:
        self.root, self.entries = root, entries

    def blob(self, path: str) -> bytes:
        file = self.root / path
        try:
            if self.entries[path].mode == SYMLINK:
                return os.fsencode(file.readlink())
            _refuse_if_large(path, file.stat().st_size)
            return file.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None


class WorkingTree(FolderTree):
    def __init__(self, repository: Repository) -> None:
        edited = repository.records("ls-files", "-zm", "--others", "--exclude-standard")
        entries, submodules = {}, {}
        for record in repository.records("ls-files", "-z", "--stage", "-v"):
            details, path = record.split("\t", 1)
            tag, mode, oid, _ = details.split()
            if mode == SUBMODULE:
                submodules[path] = oid
            else:
                entries[path] = TreeEntry(mode, oid)
            if tag == ASSUMED_UNCHANGED:
                edited.append(path)
        for path in edited:
            entries.pop(path, None)
        super().__init__(repository.root, entries | _entries_on_disk(repository.root, edited))
        self._repository, self.submodules = repository, submodules

    def open_submodule(self, path: str) -> Tree | None:
        inner = self._repository.submodule(path)
        return inner.working_tree() if inner else None

    def blob(self, path: str) -> bytes:
        # Unedited files come from git, as base's do, so that line-ending conversion is no change.
        oid = self.entries[path].oid
        return self._repository.read_object(oid, path) if oid else super().blob(path)

    def checked_out(self, path: str) -> bytes:
        oid = self.entries[path].oid
        return self._repository.check_out(oid, path) if oid else super().blob(path)


def _entries_on_disk(root: Path, paths: Iterable[str]) -> dict[str, TreeEntry]:
    entries = {}
    for path in paths:
        try:
            mode = (root / path).lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_ISLNK(mode):
            entries[path] = TreeEntry(SYMLINK, "")
        elif stat.S_ISREG(mode):
            entries[path] = TreeEntry(EXECUTABLE if mode & stat.S_IXUSR else REGULAR, "")
    return entries


def folder_tree(folder: Path) -> Tree:
    """Open a plain folder, whether or not git knows it."""
    paths = []
    for directory, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        paths += [str(Path(directory, name).relative_to(folder)) for name in (*folders, *files)]
    return FolderTree(folder, _entries_on_disk(folder, paths))


def open_folder(folder: Path) -> tuple[Path, Tree]:
    """Open the working tree that `folder` is in, or outside git the folder, with its root."""
    try:
        repository = Repository(folder)
    except GitError:
        return folder, folder_tree(folder)
    return repository.root, repository.working_tree()
