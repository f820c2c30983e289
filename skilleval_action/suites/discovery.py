"""Which eval files belong to which skill. Files are opened only where their paths do not say."""

import fnmatch
import functools
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from skilleval_action.core import documents
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import FILE_NAME, Settings
from skilleval_action.core.tree import Tree, ancestors, inside, parent
from skilleval_action.skills import catalog, frontmatter
from skilleval_action.suites import eval_paths, formats, loose_values
from skilleval_action.suites.formats import case_folders
from skilleval_action.suites.types import Problem

STRAY = (
    "it is unclear which skill it tests. Move it to the skill's evals/ folder, or name it under "
    f"[skills.NAME.suite] evals in {FILE_NAME}."
)
NOT_UNDERSTOOD = (
    "it looks like evals, but no cases were found in a format that skilleval reads, so nothing "
    "in it is run. docs/suites.md lists the formats."
)
SKILL_KEYS = ("skill_name", "skill", "skills", "target_skills", "expected_skill", "skill_file")
_HOLDERS = ("setup", "environment", "default_test", "vars")
_SAYS_PROMPT = re.compile(rb"prompt|query|question|task|input|instruction|checklist|trigger")
_SAYS_CHECKS = re.compile(rb"assert|expect|criteria|rubric|claims|graders|should_trigger")
_PROMPT_KEY = re.compile(
    rb"(?:prompt|quer|question|task|input|instruction|message)\w{0,30}[\"']?\s*:", re.I
)
_CHECKS_KEY = re.compile(
    rb"(?:assert|expect|criteri|rubric|claim|grader|check|trigger)\w{0,30}[\"']?\s*:", re.I
)
_ABOUT_SKILLS = re.compile(r"skill|trigger|routing")
_SOURCE_FOLDERS = frozenset({"src", "lib", "pkg", "internal", "node_modules", "vendor"})
_WORD = re.compile(r"[\w-]+")
_GLOB = re.compile(r"[*?\[]")


def stated_skills(value: Any) -> list[str]:
    """The names of the skills that a file or a case says that it tests."""
    if not isinstance(value, dict):
        return []
    found = []
    for key, item in value.items():
        if loose_values.snake(key) in _HOLDERS:
            found += stated_skills(item)
        elif loose_values.snake(key) in SKILL_KEYS:
            paths = [path for path in loose_values.listed(item) if isinstance(path, str)]
            found += [
                path.removesuffix("SKILL.md").rstrip("/").rpartition("/")[2] for path in paths
            ]
    return found


def mentions_cases(data: bytes) -> bool:
    """Whether a document has keys such as prompts and checks have."""
    return bool(_PROMPT_KEY.search(data) and _CHECKS_KEY.search(data))


def _has_content(tree: Tree, folder: str) -> bool:
    names = map(posixpath.basename, tree.under(folder))
    return any(not name.lower().startswith((".", "readme")) for name in names)


def own_eval_folders(tree: Tree, skill: str) -> list[str]:
    """The skill's folders that are named for evals, and are not empty."""
    folders = (posixpath.normpath(f"{skill}/{name}") for name in ("evals", "eval", "evaluations"))
    return [folder for folder in folders if _has_content(tree, folder)]


def named_by(tree: Tree, pattern: str) -> list[str]:
    """The eval files that a file, folder or glob in the settings names."""
    pattern = posixpath.normpath(pattern)
    if pattern in tree.entries:
        return [pattern]
    fixed = _GLOB.split(pattern)[0]
    folder = pattern if fixed == pattern else parent(fixed)
    glob = pattern.replace("**/", "*")
    return [
        path
        for path in tree.under(folder)
        if eval_paths.may_hold_cases(path.removeprefix(f"{folder}/"), frozenset())
        and not path.endswith((".md", ".txt"))
        and any(fnmatch.fnmatchcase(place, glob) for place in (path, *ancestors(path)))
    ]


class _Broken(NamedTuple):
    error: InputError
    words: frozenset[str]


class _Finder:
    def __init__(self, tree: Tree, wanted: Collection[str]) -> None:
        self.tree = tree
        # All of them, so that a file is not given to one skill because its own was not asked for.
        self.skills = frozenset({*catalog.find(tree), *wanted})
        self.by_folder: dict[str, list[str]] = defaultdict(list)
        for skill in sorted(self.skills):
            self.by_folder[posixpath.basename(skill)].append(skill)
        self.names = frozenset(self.by_folder)
        self.document = functools.lru_cache(maxsize=1)(self._open)

    @functools.cached_property
    def by_frontmatter(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for skill in sorted(self.skills):
            if self.tree.is_file(main := f"{skill}/{catalog.MAIN_FILE}"):
                found[frontmatter.read(self.tree.file(main).text).name].append(skill)
        return found

    def owner(self, path: str) -> str | None:
        return next((folder for folder in ancestors(path) if folder in self.skills), None)

    def candidates(self) -> Iterator[tuple[str, bool]]:
        """Each file that may hold cases, and whether its path is enough to think so."""
        for path in self.tree.paths:
            if not path.endswith((*documents.SUFFIXES, *eval_paths.PROMPT_FILES)):
                continue
            owner = self.owner(path)
            local = path.removeprefix(f"{owner}/")
            if not eval_paths.may_hold_cases(local, self.names) or self._inside_a_case(path):
                continue
            if self._inside_a_sample(path):
                continue
            folders = local.split("/")[:-1]
            named = eval_paths.is_named_as_evals(path)
            # In a skill, references/evals/ is ordinary content.
            places = folders[:1] if owner else folders
            if any(map(eval_paths.EVAL_FOLDER.fullmatch, places)):
                yield path, True
            elif path.endswith(eval_paths.PROMPT_FILES):
                continue
            elif any(map(eval_paths.TEST_FOLDER.fullmatch, places)):
                last = folders[-1]
                about_skills = last in self.names or _ABOUT_SKILLS.search(last)
                if named or about_skills or eval_paths.TEST_FOLDER.fullmatch(last):
                    yield path, named and eval_paths.stem(path).startswith("eval")
            elif named and not (owner and folders):
                yield path, bool(owner) and eval_paths.stem(path) in ("eval", "evals")

    def _inside_a_sample(self, path: str) -> bool:
        """Whether the nearest SKILL.md above is that of a sample, and not of a skill."""
        for folder in ancestors(path):
            if folder in self.skills:
                break
            is_evals = eval_paths.EVAL_FOLDER.fullmatch(posixpath.basename(folder))
            if f"{folder}/{catalog.MAIN_FILE}" in self.tree.entries and not is_evals:
                return True
        return False

    def _prompt_file(self, folder: str) -> str | None:
        """The prompt of the case that a folder is, if its checks are in text files too."""
        entries = self.tree.entries
        prompt = next(
            (name for name in eval_paths.PROMPT_FILES if f"{folder}/{name}" in entries), None
        )
        if prompt is None or any(
            f"{folder}/{n}" in entries for n in ("case.yaml", "case.yml", "criteria.json")
        ):
            return None
        graded = prompt == "prompt.md" and self.tree.under(f"{folder}/graders")
        return (
            prompt
            if graded or any(f"{folder}/{n}" in entries for n in eval_paths.RUBRIC_FILES)
            else None
        )

    def _inside_a_case(self, path: str) -> bool:
        entries, folder = self.tree.entries, parent(path)
        name = posixpath.basename(path)
        if name in eval_paths.PROMPT_FILES:
            return name != self._prompt_file(folder)
        if (
            posixpath.basename(folder) == "tasks"
            and f"{parent(folder)}/eval.yaml".removeprefix("./") in entries
        ):
            return True
        return name not in eval_paths.CASE_FILES and any(
            f"{above}/case.yaml" in entries
            or f"{above}/criteria.json" in entries
            or self._prompt_file(above)
            for above in ancestors(path)
            if not eval_paths.EVAL_FOLDER.fullmatch(posixpath.basename(above))
            and above not in self.skills
        )

    def _open(self, path: str) -> Any:
        """The file's data if it is in a known format, a `_Broken` if it seems meant to be."""
        data = b""
        try:
            data = self.tree.file(path).data
            if path.endswith(eval_paths.PROMPT_FILES):
                stated = frontmatter.read(documents.decode(data)).fields
                return {**stated, **case_folders.stated_skills(self.tree, path)}
            parsed = documents.parse(path, data) if _SAYS_PROMPT.search(data) else None
        except InputError as error:
            meant = _SAYS_PROMPT.search(data) and _SAYS_CHECKS.search(data)
            if meant or eval_paths.is_named_as_evals(path):
                return _Broken(error, frozenset(_WORD.findall(data.decode(errors="replace"))))
            return None
        return parsed if formats.detect(parsed) else None

    def _nearest(self, found: Iterable[str], path: str) -> list[str]:
        """Of skills with one name, the one whose path has most in common with the file's."""
        parts = set(path.split("/"))
        return sorted(found, key=lambda skill: -len(parts.intersection(skill.split("/"))))[:1]

    def _by_path(self, path: str) -> list[str]:
        *folders, _ = path.split("/")
        places = [eval_paths.stem(path), *reversed(folders)]
        plain = [
            p
            for p in places
            if not (eval_paths.EVAL_FOLDER.fullmatch(p) and p == eval_paths.subject(p))
        ]
        for name in (name for place in plain for name in (place, eval_paths.subject(place))):
            if name in self.by_folder:
                return self._nearest(self.by_folder[name], path)
        return []

    def _by_content(self, path: str) -> list[str]:
        data = self.document(path)
        if isinstance(data, _Broken):
            # Whichever skill it is for must not pass as one with no evals.
            return [
                skill for name in sorted(data.words & self.names) for skill in self.by_folder[name]
            ]
        top = data if isinstance(data, dict) else {}
        cases = (
            data
            if isinstance(data, list)
            else [c for v in top.values() for c in loose_values.listed(v)]
        )
        per_case = [stated_skills(case) for case in cases]
        # Of the skills that a case lists, the first is under test.
        names = stated_skills(top)[:1] or dict.fromkeys(n[0] for n in per_case if n)
        if not names and posixpath.basename(path) in eval_paths.CASE_FILES:
            words = set(_WORD.findall(loose_values.prose([top.get("tags"), top.get("graders")])))
            names = list(words & self.names) if len(words & self.names) == 1 else []
        return [
            skill
            for name in names
            for skill in self._nearest(self.by_folder.get(name) or self.by_frontmatter[name], path)
        ]

    def _by_prefix(self, path: str) -> list[str]:
        name = eval_paths.stem(
            parent(path) if posixpath.basename(path) in eval_paths.CASE_FILES else path
        )
        for cut in reversed([match.start() for match in re.finditer("[-_.]", name)]):
            if found := self.by_folder.get(name[:cut].replace("_", "-")):
                return self._nearest(found, path)
        return []

    def _only_skill_near(self, path: str) -> list[str]:
        homes = [
            parent(folder)
            for folder in ancestors(path)
            if eval_paths.EVAL_FOLDER.fullmatch(name := posixpath.basename(folder))
            or eval_paths.TEST_FOLDER.fullmatch(name)
        ]
        home = homes[-1] if homes else parent(path)
        near = [skill for skill in self.skills if inside(skill, home)]
        # A copy that is installed for an agent, in .claude/skills for one, is not a second skill.
        shown = [skill for skill in near if not skill.startswith(".")]
        return next((found for found in (near, shown) if len(found) == 1), [])

    def stray(self, path: str) -> Problem:
        if isinstance(data := self.document(path), _Broken):
            line = documents.line_of(data.error)
            return Problem(level="error", file=path, message=str(data.error), line=line)
        return Problem(level="warning", file=path, message=STRAY)

    def unread(self, read: Iterable[str], bare: Collection[str]) -> Iterator[Problem]:
        """Eval folders near a skill with no evals (`bare`) that hold none of the files `read`."""
        holding = {folder for path in read for folder in ancestors(path)}
        near_bare = {folder for skill in bare for folder in ancestors(skill)}
        names = {posixpath.basename(skill) for skill in bare}
        places = set()
        for folder in {parent(path) for path in self.tree.paths if "eval" in path}:
            parts = folder.split("/")
            at = next(
                (at for at, part in enumerate(parts) if eval_paths.EVAL_FOLDER.fullmatch(part)),
                None,
            )
            if at is None or self.owner(f"{folder}/") or not _SOURCE_FOLDERS.isdisjoint(parts[:at]):
                continue
            if (top := "/".join(parts[: at + 1])) not in holding:
                places |= {top} if parent(top) in near_bare and top not in near_bare else set()
            elif named := [
                end for end, part in enumerate(parts, 1) if end > at + 1 and part in names
            ]:
                places.add("/".join(parts[: named[0]]))
        for place in sorted(places - holding):
            if f"{place}/{catalog.MAIN_FILE}" in self.tree.entries:
                continue
            if _has_content(self.tree, place) and eval_paths.may_hold_cases(
                f"{place}/evals.json", self.names
            ):
                yield Problem(level="warning", file=place, message=NOT_UNDERSTOOD)

    def assign(self, path: str) -> list[str]:
        owner = self.owner(path)
        if owner and (owner != "." or len(self.skills) == 1):
            return [owner]
        for match in (self._by_path, self._by_content, self._by_prefix, self._only_skill_near):
            if found := match(path):
                return found
        return [owner] if owner else []


def survey(
    tree: Tree, skill_paths: Collection[str], settings: Settings
) -> tuple[dict[str, list[str]], Iterator[Problem]]:
    """Each skill's eval files, and a problem for each eval file that belongs to no skill."""
    finder = _Finder(tree, skill_paths)
    found: dict[str, list[str]] = {skill: [] for skill in skill_paths}
    strays, read = [], []
    chosen = {path: True for glob in settings.suite.evals for path in named_by(tree, glob)}
    for path, likely in chosen.items() if settings.suite.evals else finder.candidates():
        if not likely and finder.document(path) is None:
            continue
        owners = finder.assign(path)
        if not owners and chosen and len(finder.skills) == 1:
            owners = list(finder.skills)
        read += [path] if owners else []
        for skill in filter(found.__contains__, owners):
            found[skill].append(path)
        if not owners and (eval_paths.is_named_as_evals(path) or finder.document(path) is not None):
            strays.append(path)
    for skill in finder.skills:
        if (own := settings.overrides(skill)) and own.suite.evals:
            named = sorted({path for glob in own.suite.evals for path in named_by(tree, glob)})
            strays = [path for path in strays if path not in named]
            if skill in found:
                found[skill] = named
    # Each problem opens its file again, and most callers want none.
    bare = [skill for skill, files in found.items() if not files]
    read += [*strays, *(path for files in found.values() for path in files)]
    return found, itertools.chain(map(finder.stray, strays), finder.unread(read, bare))


def find_evals(
    tree: Tree, skill_paths: Collection[str], settings: Settings
) -> dict[str, list[str]]:
    return survey(tree, skill_paths, settings)[0]
