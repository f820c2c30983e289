"""The climb's own branch and worktree. Nothing here writes to the user's files or index."""

import contextlib
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path

from skilleval_action.core.content import File
from skilleval_action.core.errors import InputError
from skilleval_action.core.git import GitError, Repository
from skilleval_action.core.tree import EXECUTABLE, REGULAR
from skilleval_action.sandbox import temp_folders

NO_COMMIT = "This repository has no commit yet. Commit the skill and its evals first."
CHECKED_OUT = (
    "The climb cannot open its branch {branch}. If you have it checked out, switch to the branch "
    "that the climb began from. ({cause})"
)
MOVED = (
    "The branch {branch} has commits that this climb did not make, so it cannot go on there. "
    "Pass --restart to begin a new climb; the branch is left as it is."
)
GONE = "The commits of {branch} are gone. Pass --restart to begin a new climb."
SNAPSHOT_MESSAGE = "Take in uncommitted work on {name}\n\nThe hillclimb begins from these files."
DEFAULT_AUTHOR = {"NAME": "skilleval", "EMAIL": "skilleval@localhost"}
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")


def home(repository: Repository) -> Path:
    """Return the folder of climbs' state: inside .git, which no status lists and no agent sees."""
    common = repository.git("rev-parse", "--path-format=absolute", "--git-common-dir")
    return Path(common.removesuffix("\n"), "skilleval", "hillclimb")


def head(repository: Repository) -> str:
    if (commit := repository.commit("HEAD")) is None:
        raise InputError(NO_COMMIT)
    return commit


def uncommitted(repository: Repository) -> list[str]:
    """Every path at which the working tree differs from HEAD."""
    status = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    # A name that ends in a slash is a repository of its own.
    return [record[3:] for record in repository.records(*status) if not record.endswith("/")]


def new_name(repository: Repository, skill_name: str) -> str:
    slug = re.sub(r"[^\w-]+", "-", skill_name).strip("-") or "skill"
    # git cannot hold both a branch and a folder of branches by one name.
    separator = "-" if repository.commit("refs/heads/hillclimb") else "/"
    return f"hillclimb{separator}{slug}-{secrets.token_hex(3)}"


def _author(repository: Repository) -> dict[str, str]:
    try:
        repository.git("var", "GIT_AUTHOR_IDENT")
    except GitError:
        roles = ("AUTHOR", "COMMITTER")
        return {f"GIT_{role}_{key}": v for role in roles for key, v in DEFAULT_AUTHOR.items()}
    return {}


@contextlib.contextmanager
def _index(repository: Repository, parent: str) -> Iterator[tuple[Path, dict[str, str]]]:
    """A scratch folder, and the environment in which git uses a scratch index of `parent`."""
    with temp_folders.folder() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index", **_author(repository)}
        repository.git("read-tree", parent, env=env)
        yield folder, env


def _commit(repository: Repository, parent: str, message: str, env: Mapping[str, str]) -> str:
    tree = repository.git("write-tree", env=env).strip()
    made = repository.git(
        "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, tree, env=env
    )
    return made.strip()


def snapshot(repository: Repository, paths: list[str], skill_name: str) -> str:
    """Commit HEAD with `paths` as they are in the working tree, on no branch."""
    parent = head(repository)
    if not paths:
        return parent
    with _index(repository, parent) as (_, env):
        repository.git("update-index", "--add", "--remove", "--replace", "--", *paths, env=env)
        return _commit(repository, parent, SNAPSHOT_MESSAGE.format(name=skill_name), env)


def commit(repository: Repository, parent: str, files: Mapping[str, File], message: str) -> str:
    """Commit `files` on top of `parent`, on no branch."""
    with _index(repository, parent) as (folder, env):
        for path, file in files.items():
            (folder / "blob").write_bytes(file.data)
            oid = repository.git("hash-object", "-w", "--no-filters", f"{folder}/blob").strip()
            mode = EXECUTABLE if file.executable else REGULAR
            repository.git("update-index", "--add", "--cacheinfo", mode, oid, path, env=env)
        return _commit(repository, parent, message, env)


def diff(repository: Repository, parent: str, commit: str) -> str:
    text = repository.git("diff-tree", "-r", "--patch", "--no-color", parent, commit)
    return os.fsencode(text).decode(errors="replace")


class Worktree:
    """The branch, checked out for as long as the climb runs, so that no one else can be on it."""

    def __init__(self, repository: Repository, folder: Path, branch: str) -> None:
        self._repository, self._folder, self._branch = repository, folder, branch

    def open(self, tip: str) -> None:
        """Check out the branch and advance it to `tip`, the journal's last kept commit."""
        git = self._repository.git
        self.close()
        if self._repository.commit(tip) is None:
            raise InputError(GONE.format(branch=self._branch))
        current = self._repository.commit(f"refs/heads/{self._branch}")
        if current and git("merge-base", current, tip).strip() != current:
            raise InputError(MOVED.format(branch=self._branch))
        if current is None:
            git("branch", "--no-track", self._branch, tip)
        if not self._folder.exists():
            try:
                git(*NO_HOOKS, "worktree", "add", "--quiet", str(self._folder), self._branch)
            except GitError as error:
                raise InputError(CHECKED_OUT.format(branch=self._branch, cause=error)) from None
        self.advance(tip)

    def advance(self, commit: str) -> None:
        merge = ("merge", "--quiet", "--ff-only", "--no-verify-signatures", commit)
        Repository(self._folder).git(*NO_HOOKS, *merge)

    def close(self) -> None:
        """Frees the branch. git refuses if someone has edited the worktree, which then stays."""
        with contextlib.suppress(GitError):
            self._repository.git("worktree", "remove", str(self._folder))

    def drop_if_at(self, commit: str) -> None:
        """Delete the branch if it is still at `commit`."""
        if self._repository.commit(f"refs/heads/{self._branch}") == commit:
            with contextlib.suppress(GitError):  # it is still checked out somewhere
                self._repository.git("branch", "--quiet", "-D", self._branch)
