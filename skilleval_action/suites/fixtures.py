"""Which files a case's workspace holds, and where they land."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from skilleval_action.core.content import File
from skilleval_action.core.documents import CannotRun, DocumentError
from skilleval_action.core.tree import ancestors, inside, join
from skilleval_action.skills import catalog, contents
from skilleval_action.suites.eval_file import NOT_FOUND, EvalFile
from skilleval_action.suites.native_format import FileEntry

MAX_FILES = 20_000
TOO_MANY = f"its fixtures pass the limit of {MAX_FILES:,} files."
INCOMPLETE = "each of `files` needs a `source`, or a `path` and its `content`."
OUTSIDE = "a file must land inside the workspace, and not in .git"
AT_THE_ROOT = (
    "a file that it names is only at the repository's root, and may be another of that name. "
    "If that one is meant, put `./` in front"
)
CLASH = "two of its files land on the same path"

TEST_FOLDER = contents.TEST_FOLDER
ROOTED = r"(?:~/|/workspace/|/)"
"""How a prompt that was written for another tool's container starts a path."""
_STALE = re.compile(r"^[\w-][\w./-]*?/(?=evals/)")
_CONTAINER = re.compile(r"^(?:\.\./)*(?:.*/)?(?:evals?|files|fixtures?)/|^(?:\.\./)+")


@dataclass
class Placed:
    files: dict[str, File] = field(default_factory=dict)
    from_skill: dict[str, str] = field(default_factory=dict)
    """Workspace path to a path in the skill."""
    listed: list[str] = field(default_factory=list)
    """The files and folders that the agent should know of."""

    def add(self, path: str, file: File, executable: bool) -> None:
        file = File(data=file.data, executable=True) if executable else file
        if self.files.setdefault(path, file) != file:
            raise DocumentError(CLASH, quote=path)
        if len(self.files) > MAX_FILES:
            raise DocumentError(TOO_MANY)


def _named_in(prompt: str, written: str) -> str | None:
    """Find the path that the prompt gives to this file, if it names it."""
    name = posixpath.basename(written)
    if name not in prompt:
        return None
    pattern = rf"(?<![\w./~-])({ROOTED}|\./)?((?:[\w.-]+/){{0,20}}{re.escape(name)})(?![\w-]|\.\w)"
    found = [match[2] for match in re.finditer(pattern, prompt, re.ASCII) if join(".", match[2])]
    if "." not in name:
        # A bare word in a sentence is no path.
        found = [path for path in found if "/" in path]
    exact = [path for path in found if f"/{written}".endswith(f"/{path}")]
    return max(exact or found, key=len, default=None)


def _in_named_folder(prompt: str, written: str) -> str | None:
    """Keep the path as it is written, if the prompt names a folder above the file by that path."""
    above = [f for f in ancestors(written.lstrip("/")) if "/" in f and f in prompt]
    named = (
        re.search(rf"(?<![\w/.-])(?:\./)?{re.escape(folder)}/?(?![\w/-]|\.\w)", prompt)
        for folder in above
    )
    return written if join(".", written) and any(named) else None


def _find(entry: FileEntry, source: EvalFile) -> tuple[str, str]:
    """Return an entry's path as it is written, normalised, and its path in the repository."""
    if not (written := entry.source or entry.path) or entry.content is not None:
        raise DocumentError(INCOMPLETE)
    # A skill that has moved may still name its fixtures from the folder above.
    if (found := source.find(written) or source.find(_STALE.sub("", written))) is None:
        raise DocumentError(NOT_FOUND, quote=written)
    skill, tree = source.reading.skill, source.reading.tree
    own_suite = skill != "." and inside(source.path, skill) and not source.is_native
    if own_suite and "/" not in written and found == written and written in tree.entries:
        raise CannotRun(AT_THE_ROOT, quote=written)
    return posixpath.normpath(written.strip().replace("\\", "/")), found


def is_own(path: str, source: EvalFile) -> bool:
    """Whether a file is the skill's, and so differs between arms."""
    skill = source.reading.skill
    return inside(path, skill) and catalog.is_instruction(source.reading.tree, skill, path)


def locate(
    entries: Sequence[FileEntry], prompt: str, source: EvalFile
) -> list[tuple[str, str | None]]:
    """Give each entry's path in the workspace, and its path in the repository if it has one."""
    located: list[tuple[str, str | None]] = []
    roots, unnamed = set(), {}
    for entry in entries:
        if entry.content is not None and entry.path and not entry.source:
            located.append((entry.path, None))
            continue
        written, found = _find(entry, source)
        target = entry.path or _named_in(prompt, written) or _in_named_folder(prompt, written)
        if not target:
            unnamed[len(located)] = found
        elif not entry.path and found.endswith(f"/{target}"):
            roots.add(found.removesuffix(target))
        located.append((target or _CONTAINER.sub("", written), found))
    # Files that the prompt does not name stay beside those that it does.
    root = roots.pop() if len(roots) == 1 else None
    for at, found in unnamed.items():
        if root and found.startswith(root) and not is_own(found, source):
            located[at] = (found.removeprefix(root), found)
    uses = Counter(target for target, _ in set(located))
    # before/app.py and after/app.py both answer to "app.py", so each keeps its own path.
    for at, (target, path) in enumerate(located):
        if path and uses[target] > 1 and not entries[at].path:
            located[at] = (source.from_skill(path).replace("../", ""), path)
    return located


def _in_workspace(path: str) -> str:
    target = join(".", path.replace("\\", "/"))
    if target is None or "\0" in target or ".git" in target.lower().split("/"):
        raise DocumentError(OUTSIDE, quote=path)
    return target


def _refuse_clashes(paths: Iterable[str]) -> None:
    taken = set(paths)
    if folders := taken.intersection(folder for path in taken for folder in ancestors(path)):
        raise DocumentError(CLASH, quote=max(folders))
    if "." in taken:
        raise DocumentError(INCOMPLETE)


def _files_in(found: str, target: str, source: EvalFile) -> list[tuple[str, str, str]]:
    """List each file at `found`: its path in the workspace, through symlinks, and its real one."""
    source.reading.spend(len(found))
    walked = source.reading.tree.walk(found)
    if len(walked) > MAX_FILES:
        raise DocumentError(TOO_MANY)
    if found in walked:
        return [(target, found, walked[found])]
    return [
        (_in_workspace(f"{target}/{seen_at.removeprefix(f'{found}/')}"), seen_at, real)
        for seen_at, real in walked.items()
        # An eval file holds the answers.
        if real not in source.reading.eval_files
    ]


def place(
    entries: Sequence[FileEntry], prompt: str, source: EvalFile, *, by_arm: bool = True
) -> Placed:
    """Read a case's fixtures. With `by_arm`, each arm supplies the skill's own files itself."""
    placed, reading = Placed(), source.reading
    for entry, (target, found) in zip(entries, locate(entries, prompt, source), strict=True):
        target = _in_workspace(target)
        if found is None:
            placed.add(target, File(data=(entry.content or "").encode()), entry.executable)
        for path, seen_at, real in _files_in(found, target, source) if found else ():
            if not is_own(seen_at, source):
                reading.used.add(seen_at)
            elif by_arm and not entry.every_arm:
                placed.from_skill[path] = source.from_skill(seen_at)
                continue
            placed.add(path, reading.file(real), entry.executable)
        if target != "." and not (found and catalog.INSTRUCTIONS.match(source.from_skill(found))):
            placed.listed.append(target)
    _refuse_clashes([*placed.files, *placed.from_skill])
    return placed
