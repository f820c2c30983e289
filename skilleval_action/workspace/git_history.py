"""A workspace as a git repository, with its history and a local remote."""

import functools
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from skilleval_action.core.content import Files
from skilleval_action.suites.types import Commit, GitWorkspace
from skilleval_action.workspace import untrusted_files
from skilleval_action.workspace.untrusted_files import EPOCH, SetupFailed

NAME, EMAIL = "Developer", "developer@example.com"
REMOTE = ".git/origin.git"
"""Inside the workspace, and relative, so that it works wherever the workspace is mounted."""
FIRST_MESSAGE = "Initial commit"
FIXTURES_MESSAGE = "Add project files"
INSIDE_GIT = "{path!r}: the files of a git workspace cannot be inside .git."
FAILED = "The git workspace could not be made: {cause}"

# Uncompressed, so that a secret that the agent commits can be found before it is stored.
_PLAIN = "[core]\n\tcompression = 0\n[gc]\n\tauto = 0\n"
# A linked worktree is elsewhere, where the remote's relative path would lead nowhere.
_TO_REMOTE = r"\"$(git rev-parse --git-common-dir)/origin.git\" #"
_CONFIG = f"""\
[user]
\tname = {NAME}
\temail = {EMAIL}
[remote "origin"]
\turl = {REMOTE}
\tfetch = +refs/heads/*:refs/remotes/origin/*
\treceivepack = "git receive-pack {_TO_REMOTE}"
\tuploadpack = "git upload-pack {_TO_REMOTE}"
"""

TIPS = "git rev-list --no-walk --all"

_STATE = f"""\
git() {{ command git --no-optional-locks -c core.fsmonitor=false -c color.ui=never "$@"; }}
refs() {{ git "$@" for-each-ref --format='%(refname) %(objectname:short) %(subject)'; }}
log() {{ git log --all --ignore-missing --no-ext-diff --no-textconv "$@" --not $start --; }}
echo '# Status'; git status --short --branch | head -n 200
echo '# Local refs'; refs | head -n 100
if [ -d {REMOTE} ]; then echo '# Refs on the remote'; refs --git-dir={REMOTE} | head -n 100; fi
echo '# Commits made in the session'; log -n 30 --decorate --stat --format='commit %h%d%n%B'
echo '# Their patches'; log -n 30 --patch --format='commit %h' | head -c 200000
"""


def export_dates(now: int) -> str:
    """Return a line that makes set-up commands' commits the same when a workspace is rebuilt."""
    return f"export GIT_AUTHOR_DATE='{now} +0000' GIT_COMMITTER_DATE='{now} +0000'"


def state_script(start: str) -> str:
    """Return a script that describes the repository. Run it in the sandbox: git can run code."""
    return f"start={shlex.quote(start)}\n{_STATE}"


def _git(root: Path, search_path: str, *args: str, stdin: bytes = b"") -> None:
    env = {"PATH": search_path, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *args], cwd=root, env=env, input=stdin, capture_output=True)
    if done.returncode:
        raise SetupFailed(FAILED.format(cause=os.fsdecode(done.stderr).strip()))


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def _times(commits: list[Commit], now: int) -> Iterator[int]:
    """Yield each commit's time. Those before the first with a date are long ago, an hour apart."""
    start = min([EPOCH, *(now - commit.age for commit in commits if commit.age is not None)])
    dated = None
    for number, commit in enumerate(commits):
        dated = dated if commit.age is None else now - commit.age
        yield dated or start - 3600 * (len(commits) - number)


def _import_stream(branch: str, commits: list[Commit], now: int) -> Iterator[bytes]:
    for commit, when in zip(commits, _times(commits, now), strict=True):
        yield f"commit refs/heads/{branch}\ncommitter {NAME} <{EMAIL}> {when} +0000\n".encode()
        yield _data(commit.message.rstrip().encode() + b"\n")
        for path, file in commit.files.items():
            name = "/".join(untrusted_files.parts(path)).encode()
            quoted = "".join(f"\\{byte:03o}" for byte in name)
            yield f'M {"755" if file.executable else "644"} inline "{quoted}"\n'.encode()
            yield _data(file.data)


def create(
    root: Path, spec: GitWorkspace, fixtures: Files, environ: Mapping[str, str], now: int
) -> None:
    """Make the repository, before any code of the suite or the agent has run in `root`."""
    for path in (*fixtures, *(path for commit in spec.history for path in commit.files)):
        if ".git" in path.lower().split("/"):
            raise SetupFailed(INSIDE_GIT.format(path=path))
    commits = list(spec.history)
    if spec.fixtures == "committed" and fixtures:
        commits.append(
            Commit(message=FIXTURES_MESSAGE if commits else FIRST_MESSAGE, files=fixtures)
        )
    stream = b"".join(_import_stream(spec.branch, commits or [Commit(message=FIRST_MESSAGE)], now))

    git = functools.partial(_git, root, environ.get("PATH", os.defpath))
    git("init", "--quiet", "--template=", f"--initial-branch={spec.branch}")
    git("fast-import", "--quiet", stdin=stream)
    for name in ("objects", "refs"):
        shutil.copytree(root / ".git" / name, root / REMOTE / name)
    head, local = f"refs/heads/{spec.branch}", root / ".git"
    (root / REMOTE / "HEAD").write_text(f"ref: {head}\n")
    (root / REMOTE / "config").write_text("[core]\n\tbare = true\n" + _PLAIN)
    tracking = f"refs/remotes/origin/{spec.branch}"
    untrusted_files.vacate(local, tracking).write_bytes((local / head).read_bytes())
    (local / "refs/remotes/origin/HEAD").write_text(f"ref: {tracking}\n")
    with (local / "config").open("a") as config:
        config.write(_PLAIN + _CONFIG)
    git("branch", "--quiet", "--set-upstream-to", f"origin/{spec.branch}")
    git("reset", "--quiet")
    if spec.fixtures == "staged" and fixtures:
        paths = "\0".join(fixtures).encode()
        git("update-index", "--add", "--replace", "-z", "--stdin", stdin=paths)
    (local / "hooks").mkdir()
    (local / "info").mkdir(exist_ok=True)
