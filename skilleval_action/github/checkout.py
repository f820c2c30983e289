"""Gets the commits that a check needs into the checkout, as objects: no file is checked out."""

import base64
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from skilleval_action.core.errors import InputError
from skilleval_action.core.git import GitError, Repository
from skilleval_action.github.context import Context
from skilleval_action.github.types import PullRequest

MAX_STALL_SECONDS = 300
NO_CHECKOUT = "The workspace holds no checkout. Add an actions/checkout step before this action."
CONFLICT = "{head} conflicts with the base branch. Merge or rebase, then push."


class Checkout(Repository):
    def __init__(self, context: Context) -> None:
        try:
            super().__init__(context.workspace)
        except GitError as error:
            if (context.workspace / ".git").exists():
                raise
            raise InputError(NO_CHECKOUT) from error
        self._context = context

    @property
    def _shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository").strip() == "true"

    def _run_with_token(self, *arguments: str) -> None:
        """Run a git command that talks to GitHub. It gives up when the connection stalls."""
        environ = {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_HTTP_LOW_SPEED_LIMIT": "1",
            "GIT_HTTP_LOW_SPEED_TIME": str(MAX_STALL_SECONDS),
        }
        if token := self._context.input("token"):
            header = f"http.{self._context.variable('GITHUB_SERVER_URL')}/.extraheader"
            basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            # The empty value drops a header that actions/checkout left: two are refused.
            environ |= {
                "GIT_CONFIG_COUNT": "2",
                "GIT_CONFIG_KEY_0": header,
                "GIT_CONFIG_VALUE_0": "",
                "GIT_CONFIG_KEY_1": header,
                "GIT_CONFIG_VALUE_1": f"AUTHORIZATION: basic {basic}",
            }
        self.git(*arguments, env=environ)

    def _fetch(self, *arguments: str) -> None:
        options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
        self._run_with_token("fetch", *options, "origin", *arguments)

    def push_message(self, ref: str, message: str) -> None:
        """Create `ref` on GitHub, at a commit that has a message but no files and no parents."""
        author = ("-c", "user.name=skilleval", "-c", "user.email=")
        empty = self.git("mktree").strip()
        commit = self.git(*author, "commit-tree", "--no-gpg-sign", "-m", message, empty).strip()
        self._run_with_token("push", "--quiet", "--no-verify", "origin", f"{commit}:{ref}")

    def fetch_commit(self, name: str) -> str:
        """Return the commit that a full SHA or a ref on GitHub names, fetching it if need be."""
        if not name.startswith("refs/") and self.commit(name):
            return name
        # With a depth, a fetch would cut short the history of a full clone.
        self._fetch(*(["--depth=1"] if self._shallow else []), name)
        return self.resolve("FETCH_HEAD")

    def resolve(self, name: str) -> str:
        return self.git("rev-parse", name + "^{commit}").strip()

    def fetch_history(self, *names: str) -> None:
        self._fetch(*(["--unshallow"] if self._shallow else []), *names)

    def parents(self, commit: str) -> list[str]:
        # Read from the object itself: in a shallow clone, git says that there are none.
        header = self.git("cat-file", "commit", commit).partition("\n\n")[0]
        return [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]

    def find_test_merge(
        self, pull: PullRequest, head: str, *offered: str
    ) -> tuple[str, str | None]:
        """Return the base branch's tip, and the first of `offered` that merges `head` into it.

        GitHub can keep a merge of an earlier push, or into a branch that is no longer the base.
        """
        base = self.fetch_commit(f"refs/heads/{pull.base_ref}")
        for name in offered:
            with suppress(GitError):
                if self.parents(merge := self.fetch_commit(name)) == [base, head]:
                    return base, merge
        return base, None

    def merge(self, base: str, head: str) -> str:
        """Return the tree that merging `head` into `base` gives."""
        self.fetch_history(base, head)
        try:
            return self.git("merge-tree", "--write-tree", base, head).strip()
        except GitError as error:
            # A conflict is told on standard output, so it leaves the error empty.
            if str(error).partition(":")[2].strip():
                raise
            raise InputError(CONFLICT.format(head=head[:7])) from None

    def contains(self, descendant: str, commit: str) -> bool:
        try:
            self.git("merge-base", "--is-ancestor", commit, descendant)
        except GitError:
            return False
        return True

    def last_tag(self, commit: str, patterns: Iterable[str], without: Iterable[str]) -> str | None:
        matching = self.git("tag", "--merged", commit, "--list", "--", *patterns).split()
        if not patterns or not (tags := set(matching) - set(without)):
            return None
        wanted = (f"--match={tag}" for tag in sorted(tags))
        return self.git("describe", "--tags", "--abbrev=0", *wanted, commit).strip()

    def date(self, commit: str) -> datetime:
        return datetime.fromisoformat(self.git("log", "-1", "--format=%cI", commit).strip())
