"""What a skill is made of: one list of files for change detection, the hash and the copy."""

import difflib
import os
import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from skilleval_action import settings as settings_file
from skilleval_action.content import Files
from skilleval_action.errors import InputError
from skilleval_action.settings import Settings
from skilleval_action.suites import frontmatter
from skilleval_action.suites.tree import Tree, inside, join, parent

MAIN_FILE = "SKILL.md"
MAX_FILES = 20_000
MAX_BYTES = 200_000_000
EVAL_FOLDERS = frozenset({"evals", "evaluations"})
RESULT_FOLDER = re.compile(r"benchmarks|results|skilleval-report|.+-workspace")
RESULT_FILES = frozenset({"benchmark.json", "grading.json", "summary.json", "report.json"})
SESSIONS_FILE = "sessions.jsonl"
OUR_OUTPUTS = (SESSIONS_FILE, "report.", "benchmark.json", "benchmark-")
ABOUT_THE_REPOSITORY = re.compile(r"(readme|licen[cs]e|copying)\b[^/]*", re.IGNORECASE)
WAYS_OUT = ("../", "](/")
LINK = re.compile(
    r"\]\(<([^<>#\n]{1,500})"  # [text](<../a b.md>)
    r"|\]\((/[^\s()#]{1,500})"  # [text](/docs/a.md), from the repository's root
    r"|[`\"'](\.\./[^`\"'#\n]{1,500})"  # `../a b.md`
    r"|(?<![\w.])(\.\./[^\s`\"'()<>\[\]#]{1,500})"
)

NO_SUCH_SKILL = "{argument}: no such skill. Name a folder that has a SKILL.md."
UNMATCHED = "The table [skills.{name}] names no skill, so it has no effect."
AMBIGUOUS_SKILL = "{argument}: several skills have that name. Give its path: {paths}."
TOO_LARGE = (
    f"{{path}}: the skill is larger than the limit of {MAX_FILES:,} files or {MAX_BYTES:,} bytes."
)


@dataclass(frozen=True)
class Skill:
    path: str
    name: str
    """What users type: its folder's name or, at the root, the name in its frontmatter."""
    header: frontmatter.Frontmatter
    files: Files
    """By path from its folder."""
    sources: frozenset[str]
    """The same files, by their paths in the repository."""

    @property
    def description(self) -> str:
        return self.header.description or ""


def find(tree: Tree) -> list[str]:
    """Every skill's folder. A SKILL.md among another skill's evals is a fixture."""
    ending = f"/{MAIN_FILE}"
    folders = {parent(path) for path in tree.entries if path.endswith(ending) or path == MAIN_FILE}
    evals = {f"{owner}/{name}" for owner in folders for name in EVAL_FOLDERS} | EVAL_FOLDERS
    return sorted(folder for folder in folders if evals.isdisjoint(ancestors(folder)))


def ancestors(path: str) -> Iterator[str]:
    """The folders above a path, nearest first, down to "."."""
    while path != ".":
        path = parent(path)
        yield path


def locate(tree: Tree, root: Path, argument: str) -> str:
    """The skill that a command-line argument names: by folder, by SKILL.md or by name."""
    known = find(tree)
    for start in (Path.cwd(), root):
        path = tree.resolve(os.path.relpath((start / argument).resolve(), root.resolve()))
        if path and posixpath.basename(path) == MAIN_FILE:
            path = parent(path)
        if path in known:
            return path
    named = [path for path in known if name_of(tree, path) == argument]
    if len(named) > 1:
        raise InputError(AMBIGUOUS_SKILL.format(argument=argument, paths=", ".join(named)))
    if not named:
        raise InputError(NO_SUCH_SKILL.format(argument=argument))
    return named[0]


def unmatched_overrides(known: Collection[str], settings: Settings) -> list[str]:
    """A message for each [skills.NAME] table that names none of these skills."""
    names = {*known, *map(posixpath.basename, known)}
    return [
        UNMATCHED.format(name=name)
        + "".join(
            f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, names, 1)
        )
        for name in settings.skills
        if name not in names
    ]


def name_of(tree: Tree, path: str) -> str:
    if path != ".":
        return posixpath.basename(path)
    stated = frontmatter.read(tree.file(MAIN_FILE).text).name or ""
    return re.sub(r"[^\w-]+", "-", stated)[:64].strip("-") or "skill"


def load(tree: Tree, path: str, settings: Settings, exclude: Collection[str] = ()) -> Skill:
    """`exclude` names its suite's files, wherever they are."""
    main = tree.file(posixpath.normpath(f"{path}/{MAIN_FILE}"))
    listed = listing(tree, path, settings, exclude)
    files, size = {}, 0
    for seen_at, real in listed.items():
        file = files[posixpath.relpath(seen_at, path)] = tree.file(real)
        size += len(file.data)
        if size > MAX_BYTES or len(listed) > MAX_FILES:
            raise InputError(TOO_LARGE.format(path=path))
    return Skill(
        path=path,
        name=name_of(tree, path),
        header=frontmatter.read(main.text),
        files=files,
        sources=frozenset(listed.values()),
    )


def listing(
    tree: Tree, path: str, settings: Settings, exclude: Collection[str] = ()
) -> dict[str, str]:
    """Each of the skill's files: the path that it is seen at, and where its content is."""
    results = tuple(_results(tree, path))

    def kept(found: dict[str, str]) -> dict[str, str]:
        return {
            seen_at: real
            for seen_at, real in found.items()
            if not any(
                name in exclude or name.startswith(results) or _among_evals(tree, path, name)
                for name in {seen_at, real}
            )
        }

    own = kept(tree.walk(path))
    if path == ".":
        text = tree.file(MAIN_FILE).text
        return {name: real for name, real in own.items() if not _serves_repository(name, text)}
    elsewhere: dict[str, str] = {}
    named = filter(None, dependencies(tree, path, settings).values())
    for target in {*_linked(tree, path, own), *named}:
        elsewhere |= tree.walk(target)
    return kept(elsewhere) | own


def _among_evals(tree: Tree, skill: str, path: str) -> bool:
    # Inside the skill, references/evals/ is ordinary content.
    return any(
        posixpath.basename(folder) in EVAL_FOLDERS
        and not inside(skill, folder)
        and (not inside(folder, skill) or join(parent(folder), MAIN_FILE) in tree.entries)
        for folder in ancestors(path)
    )


def _results(tree: Tree, skill: str) -> Iterator[str]:
    """How the paths of results start."""
    prefix = "" if skill == "." else skill + "/"
    for path in tree.under(skill):
        folder, _, rest = path.removeprefix(prefix).partition("/")
        if posixpath.basename(rest) in RESULT_FILES and RESULT_FOLDER.fullmatch(folder):
            yield f"{prefix}{folder}/"
        elif posixpath.basename(path) == SESSIONS_FILE:
            start = path.removesuffix(SESSIONS_FILE)
            if f"{start}report.json" in tree.entries:
                yield from (start + name for name in OUR_OUTPUTS)


def _serves_repository(path: str, skill_text: str) -> bool:
    if ABOUT_THE_REPOSITORY.fullmatch(path):
        return path not in skill_text
    return path.startswith(".github/") or path == settings_file.FILE_NAME


def _linked(tree: Tree, skill: str, own: dict[str, str]) -> Iterator[str]:
    """What the skill's Markdown points to outside its folder. Their own links are not followed."""
    for seen_at, real in own.items():
        if not seen_at.endswith(".md"):
            continue
        for match in LINK.finditer(tree.file(real).text):
            written = unquote(match[match.lastindex or 0]).rstrip(".,;:!?*")
            # A quoted link may be a command line, with arguments after the path.
            for link in {written, written.partition(" ")[0]}:
                starts = {"."} if link.startswith("/") else {parent(seen_at), skill}
                for target in {join(start, link.lstrip("/")) for start in starts}:
                    if target and not inside(skill, target) and not inside(target, skill):
                        yield target


def dependencies(tree: Tree, skill: str, settings: Settings) -> dict[str, str | None]:
    """Each `depends_on` entry and what it names: from the root, the skill or a folder beside it."""
    overrides = settings.overrides(skill)
    found = {}
    for name in overrides.depends_on if overrides else ():
        places = (join(start, name) for start in (".", skill, parent(skill)))
        found[name] = next((place for place in places if place and tree.resolve(place)), None)
    return found
