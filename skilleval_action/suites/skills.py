"""What a skill is made of: one list of files for change detection, the hash and the copy."""

import difflib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from skilleval_action import settings as settings_file
from skilleval_action.content import Files
from skilleval_action.errors import InputError
from skilleval_action.settings import Settings
from skilleval_action.suites import frontmatter, references
from skilleval_action.suites.tree import SUBMODULE, Tree, inside, join, parent
from skilleval_action.suites.tree import ancestors as ancestors

MAIN_FILE = references.MAIN_FILE
MAX_FILES = 20_000
MAX_BYTES = 200_000_000
EVAL_FOLDERS = frozenset({"evals", "evaluations"})
RESULT_FOLDER = re.compile(r"benchmarks|results|skilleval-report|.+-workspace")
RESULT_FILES = frozenset({"benchmark.json", "grading.json", "summary.json", "report.json"})
SESSIONS_FILE = "sessions.jsonl"
OUR_OUTPUTS = (SESSIONS_FILE, "report.", "benchmark.json", "benchmark-")
ABOUT_THE_REPOSITORY = re.compile(r"(readme|licen[cs]e|copying)\b[^/]*", re.IGNORECASE)
TEST_DATA = re.compile(
    r"(^|/)(_*tests?_*/(.*/)?[\w-]*(fixture|sample|data|snapshot|mock)s?_*|testdata|__fixtures__"
    r"|fixtures|node_modules|skill-snapshot|iteration-\d+)/"
)
SAMPLE_FOLDER = re.compile(
    r"(^|/)(_*tests?_*|evals?|evaluations|graders|testdata|[\w-]*(fixture|sample)s?_*|examples?"
    r"|inputs?)/"
)
INSTRUCTIONS = re.compile(r"SKILL\.md$|(references?|scripts)(/|$)")
_TESTS = re.compile(r"(^|/)(evals?|evaluations|tests?|testdata|graders|[\w-]*fixtures?_*)/")
RESOURCES = re.compile(r"(assets|templates?|rules)(/|$)")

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
    """The same files, by their paths in the repository. Those of submodules are left out."""
    path_in_plugin: str | None = None
    """Its folder from its plugin's root, if it uses `${CLAUDE_PLUGIN_ROOT}`."""
    workspace_files: Mapping[str, str] = field(default_factory=dict)
    """What it names from the working folder: that path, and the file's key in `files`."""
    absent_submodules: Mapping[str, str] = field(default_factory=dict)
    """The submodules that it reaches and whose files are not here, each with its commit."""
    unfollowed: Mapping[str, str] = field(default_factory=dict)
    """Each folder that it names but does not take in, and the file that names it."""

    @property
    def description(self) -> str:
        return self.header.description or ""

    def loads(self, settings: Settings) -> bool:
        """Whether any of the agents in the settings loads it."""
        return any(self.header.loads_in(agent.kind) for agent in settings.agent)


@dataclass
class Contents:
    """What a skill is made of, before its files are read."""

    files: dict[str, str]
    """The path that each file is seen at, and where its content is."""
    plugin_root: str | None = None
    from_root: dict[str, str] = field(default_factory=dict)
    """A path from the working folder, and where that file is seen."""
    unfollowed: dict[str, str] = field(default_factory=dict)
    """A folder that is named but not taken in, and the file that names it."""


def _with_main_file(tree: Tree) -> set[str]:
    ending = f"/{MAIN_FILE}"
    return {parent(path) for path in tree.entries if path.endswith(ending) or path == MAIN_FILE}


def find(tree: Tree) -> list[str]:
    """Every skill's folder. A SKILL.md that is test data, a sample or a snapshot is no skill."""
    folders = _with_main_file(tree)

    def is_sample(folder: str) -> bool:
        above = list(ancestors(folder))
        if not above:
            return False
        if TEST_DATA.search(f"{above[0]}/") or above[0].endswith("-workspace"):
            return True
        if any(posixpath.basename(f) in EVAL_FOLDERS for f in above):
            # A group of skills may be about evals, as in skills/evals/write-a-judge.
            return not re.search(r"(^|/)(skills|plugins)/(evals|evaluations)(/skills)?$", above[0])
        outer = next((f for f in above if f in folders), None)
        between = f"{above[0]}/".removeprefix(f"{outer}/")
        if outer is None:
            return False
        if SAMPLE_FOLDER.search(between) or re.match(r"(assets|templates?)/", between):
            return True
        return not f"/{between}".endswith("/skills/") and _is_plain_document(tree, folder)

    found = {folder for folder in folders if not is_sample(folder)}
    in_evals = {f"{owner}/{name}" for owner in found for name in EVAL_FOLDERS}
    return sorted(folder for folder in found if in_evals.isdisjoint(ancestors(folder)))


def _is_plain_document(tree: Tree, folder: str) -> bool:
    """Whether a folder's SKILL.md has neither frontmatter nor evals."""
    if any(tree.under(f"{folder}/{name}") for name in EVAL_FOLDERS):
        return False
    try:
        return (
            frontmatter.read(tree.file(f"{folder}/{MAIN_FILE}").text).error == frontmatter.MISSING
        )
    except InputError:
        return False


def samples(tree: Tree) -> set[str]:
    """The folders that have a SKILL.md and are no skill."""
    return _with_main_file(tree).difference(find(tree))


def is_instruction(tree: Tree, skill: str, path: str) -> bool:
    """Whether a file in a skill's folder tells the agent what to do, and is not a case's input."""
    name = path.removeprefix(f"{skill}/")
    if path == skill or INSTRUCTIONS.match(name):
        return True
    if SAMPLE_FOLDER.search(name):
        return False
    main = f"{skill}/{MAIN_FILE}"
    return bool(RESOURCES.match(name)) or (
        name.endswith((*references.PROSE, *references.SCRIPTS))
        and tree.is_file(main)
        and name in tree.file(main).text
    )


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


def load(
    tree: Tree,
    path: str,
    settings: Settings,
    exclude: Collection[str] = (),
    fixtures: Collection[str] = (),
) -> Skill:
    """Read a skill. `exclude` and `fixtures` are as for `contents`."""
    whole = tree.with_submodules
    main = tree.file(posixpath.normpath(f"{path}/{MAIN_FILE}"))
    found = contents(tree, path, settings, exclude, fixtures)
    files, absent, size = {}, {}, 0
    for seen_at, real in found.files.items():
        if whole.entries[real].mode == SUBMODULE:
            absent[real] = whole.entries[real].oid
            continue
        file = files[_from(path, seen_at)] = whole.file(real)
        size += len(file.data)
        if size > MAX_BYTES or len(found.files) > MAX_FILES:
            raise InputError(TOO_LARGE.format(path=path))
    keys = {place: _from(path, seen_at) for place, seen_at in sorted(found.from_root.items())}
    return Skill(
        path=path,
        name=name_of(tree, path),
        header=frontmatter.read(main.text),
        files=files,
        sources=frozenset(real for real in found.files.values() if real in tree.entries),
        path_in_plugin=found.plugin_root and _from(found.plugin_root, path),
        workspace_files={place: key for place, key in keys.items() if key in files},
        absent_submodules=absent,
        unfollowed=found.unfollowed,
    )


def _from(folder: str, path: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def listing(tree: Tree, path: str, settings: Settings) -> dict[str, str]:
    """Each of the skill's files: the path that it is seen at, and where its content is."""
    return contents(tree, path, settings).files


def contents(
    tree: Tree,
    path: str,
    settings: Settings,
    exclude: Collection[str] = (),
    fixtures: Collection[str] = (),
) -> Contents:
    """A skill's folder, its `depends_on`, and all that these refer to, at any remove.

    `exclude` names its suite's files, wherever they are. Those of them in `fixtures` are still
    the skill's if it refers to them, or if they lie among its own files outside a folder of tests.
    """
    tree = tree.with_submodules
    results = tuple(_results(tree, path))

    def kept(target: str, *, named: bool) -> dict[str, str]:
        def is_left_out(name: str) -> bool:
            if name in fixtures and named and name == target:
                return False
            is_shared = name in fixtures and (named or not _TESTS.search(_from(path, name)))
            return (
                (name in exclude and not is_shared)
                or name.startswith(results)
                or _among_evals(tree, path, name)
            )

        walked = tree.walk(target).items()
        return {seen: real for seen, real in walked if not any(map(is_left_out, {seen, real}))}

    own = kept(path, named=False)
    if path == ".":
        text = tree.file(MAIN_FILE).text
        own = {name: real for name, real in own.items() if not _serves_repository(name, text)}
    found = Contents(own)
    stated = list(filter(None, dependencies(tree, path, settings).values()))
    for target in stated:
        found.files |= kept(target, named=True)

    waiting, walked = list(found.files), dict[str, dict[str, str]]()
    leads_to: dict[str, set[str]] = defaultdict(set)
    from_root: set[tuple[str, str]] = set()
    while waiting and len(found.files) <= MAX_FILES:
        file = waiting.pop()
        for reference in _references(tree, file, found.files[file]):
            target = reference.target
            if reference.start == "plugin":
                found.plugin_root = min(found.plugin_root or reference.folder, reference.folder)
            if inside(path, target) and reference.followed:
                continue
            if not reference.followed and not inside(target, path):
                found.unfollowed.setdefault(target, file)
                continue
            if target not in walked:
                walked[target] = kept(target, named=True)
                if path == ".":
                    walked[target] = {
                        name: real
                        for name, real in walked[target].items()
                        if name in own or name in fixtures
                    }
                new = {k: v for k, v in walked[target].items() if k not in found.files}
                found.files |= new
                # Another skill's SKILL.md is a pointer to it. What that skill reaches is its own.
                waiting += (name for name in new if posixpath.basename(name) != MAIN_FILE)
            leads_to[file].update(walked[target])
            if reference.start == "root":
                from_root.update((reference.folder, name) for name in walked[target])
    found.unfollowed = {
        folder: file
        for folder, file in found.unfollowed.items()
        if not any(inside(target, folder) or inside(folder, target) for target in stated)
    }
    found.from_root = _from_working_folder(from_root, leads_to)
    if found.plugin_root is None and any(_uses_plugin_root(tree, f) for f in found.files.values()):
        found.plugin_root = references.plugin_roots(tree, f"{path}/{MAIN_FILE}")[0]
    return found


def _references(tree: Tree, seen_at: str, real: str) -> frozenset[references.Reference]:
    """A file behind a symlink may write its paths from either place."""
    found = references.find(tree, seen_at)
    return found if real == seen_at else found | references.find(tree, real)


def _uses_plugin_root(tree: Tree, path: str) -> bool:
    is_text = path.endswith((*references.PROSE, *references.SCRIPTS))
    return is_text and references.PLUGIN_ROOT.encode() in tree.blob(path)


def _from_working_folder(
    named: set[tuple[str, str]], leads_to: Mapping[str, set[str]]
) -> dict[str, str]:
    """The files that are named from a root, with all that they lead to, by their path from it."""
    waiting, seen, placed = sorted(named), set(named), {}
    while waiting:
        root, file = waiting.pop()
        # In the workspace, a SKILL.md could load as a second skill.
        if inside(file, root) and posixpath.basename(file) != MAIN_FILE:
            placed[_from(root, file)] = file
            more = {(root, other) for other in leads_to.get(file, ())} - seen
            seen |= more
            waiting += sorted(more)
    return placed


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


def dependencies(tree: Tree, skill: str, settings: Settings) -> dict[str, str | None]:
    """Each `depends_on` entry and what it names: from the root, the skill or a folder beside it."""
    overrides = settings.overrides(skill)
    tree, found = tree.with_submodules, {}
    for name in overrides.depends_on if overrides else ():
        places = (join(start, name) for start in (".", skill, parent(skill)))
        found[name] = next((place for place in places if place and tree.resolve(place)), None)
    return found
