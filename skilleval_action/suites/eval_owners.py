"""Decides which skill an eval file tests. A file is opened only where its path does not say."""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from skilleval_action.core import documents
from skilleval_action.core.errors import InputError
from skilleval_action.core.tree import Tree, ancestors, inside, parent
from skilleval_action.skills import catalog, frontmatter
from skilleval_action.suites import eval_paths, file_contents, formats
from skilleval_action.suites.formats import case_folders
from skilleval_action.suites.loose_values import listed, prose, snake

_SKILL_KEYS = ("skill_name", "skill", "skills", "target_skills", "expected_skill", "skill_file")
_NESTING_KEYS = ("setup", "environment", "default_test", "vars")
_SAYS_PROMPT = re.compile(
    rb"prompt|quer[yi]|question|task|input|instruction|checklist|trigger|request|utterance|should_"
)
_SAYS_CHECKS = re.compile(rb"assert|expect|criteria|rubric|claims|graders|should_trigger")
_WORD = re.compile(r"[\w-]+")


def stated_skills(value: Any) -> list[str]:
    """Name the skills that a file or a case says that it tests."""
    if not isinstance(value, dict):
        return []
    found = []
    for key, item in value.items():
        if snake(key) in _NESTING_KEYS:
            found += stated_skills(item)
        elif snake(key) in _SKILL_KEYS:
            found += [eval_paths.skill_name(path) for path in listed(item) if isinstance(path, str)]
    return found


class Broken(NamedTuple):
    error: InputError
    words: frozenset[str]


class Owners:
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
            found[self._name(skill)].append(skill)
        return found

    def _name(self, skill: str) -> str:
        main = catalog.main_file(skill)
        return frontmatter.read(self.tree.file(main).text).name if self.tree.is_file(main) else ""

    def enclosing(self, path: str) -> str | None:
        return next((folder for folder in ancestors(path) if folder in self.skills), None)

    def _open(self, path: str) -> Any:
        """Parse a file: its data if it has cases, `Broken` if it is meant to, or else None."""
        data = b""
        try:
            data = self.tree.file(path).data
            if path.endswith(eval_paths.PROMPT_FILES):
                stated = frontmatter.read(documents.decode(data)).fields
                return {**stated, **case_folders.stated_skills(self.tree, path)}
            says_prompt = _SAYS_PROMPT.search(data) or _SAYS_PROMPT.search(path.encode())
            parsed = documents.parse(path, data) if says_prompt else None
        except InputError as error:
            meant = _SAYS_PROMPT.search(data) and _SAYS_CHECKS.search(data)
            if meant or eval_paths.is_named_as_evals(path):
                return Broken(error, frozenset(_WORD.findall(data.decode(errors="replace"))))
            return None
        if eval_paths.is_among_output(path):
            return (
                parsed
                if formats.detect(parsed) and not file_contents.has_results(parsed, path)
                else None
            )
        return parsed if formats.detect(parsed) or file_contents.has_prompts(parsed, path) else None

    def _nearest(self, found: Iterable[str], path: str) -> list[str]:
        """Pick, of skills with one name, the one whose path is most like the file's."""
        parts = set(path.split("/"))
        return sorted(found, key=lambda skill: -len(parts.intersection(skill.split("/"))))[:1]

    def _by_path(self, path: str) -> list[str]:
        *folders, _ = path.split("/")
        places = [eval_paths.stem(path), *reversed(folders)]
        pairs = ((place, eval_paths.without_affix(place)) for place in places)
        named = (p for p in pairs if p[0] != p[1] or not eval_paths.EVAL_FOLDER.fullmatch(p[0]))
        for name in (name for pair in named for name in pair):
            if name in self.by_folder:
                return self._nearest(self.by_folder[name], path)
        return []

    def _by_content(self, path: str) -> list[str]:
        data = self.document(path)
        if isinstance(data, Broken):
            # Whichever skill it is for must not pass as one with no evals.
            return [s for name in sorted(data.words & self.names) for s in self.by_folder[name]]
        top = data if isinstance(data, dict) else {}
        cases = data if isinstance(data, list) else [c for v in top.values() for c in listed(v)]
        per_case = [stated_skills(case) for case in cases]
        # Of the skills that a case lists, the first is under test.
        names = stated_skills(top)[:1] or dict.fromkeys(n[0] for n in per_case if n)
        if not names and posixpath.basename(path) in eval_paths.CASE_FILES:
            words = set(_WORD.findall(prose([top.get("tags"), top.get("graders")])))
            names = list(words & self.names) if len(words & self.names) == 1 else []
        return [
            skill
            for name in names
            for skill in self._nearest(self.by_folder.get(name) or self.by_frontmatter[name], path)
        ]

    def _by_prefix(self, path: str) -> list[str]:
        in_folder = posixpath.basename(path) in eval_paths.CASE_FILES
        name = eval_paths.stem(parent(path) if in_folder else path)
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

    def of(self, path: str) -> list[str]:
        """List the skills that an eval file tests."""
        skill = self.enclosing(path)
        if skill and (skill != "." or len(self.skills) == 1):
            return [skill]
        rules = self._by_path, self._by_content, self._by_prefix, self._only_skill_near
        found = next(filter(None, (rule(path) for rule in rules)), [])
        if skill and skill not in found and (not found or any(map(self._copies_root, found))):
            return [skill, *found]
        return found

    def _copies_root(self, skill: str) -> bool:
        """Whether a skill has the name of the one at the root, as its copy in a plugin does."""
        root = self._name(".")
        return bool(root) and root in (posixpath.basename(skill), self._name(skill))
