"""The skills that differ between two trees, each with its suite before and after."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from skilleval_action.changes import changed_files, line_diff
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import FILE_NAME, Settings
from skilleval_action.core.tree import Tree, ancestors, inside, parent
from skilleval_action.skills import catalog, contents
from skilleval_action.skills.catalog import Skill
from skilleval_action.suites.types import Problem, Suite

RENAME_SIMILARITY = 0.5
SAME_PURPOSE = 0.8
NEARLY_ALL = 0.9
MAX_SHARED_BY = 20
"""A line or prompt that more skills have is a template's, and says nothing of a rename."""
MAX_DIFF_BYTES = 200_000
BAD_DEPENDENCY = "depends_on of {path}: {name!r} is not in the repository."
STOPS_LOADING = "after this edit, {agents} no longer loads the skill: {cause}"
LOSES_DESCRIPTION = "after this edit, {agents} finds no description to pick the skill by: {cause}"
SUBMODULE_MOVED = (
    "the skill uses this submodule, which changed, and one of its two commits is not here. Run "
    "`git submodule update --init`, or give actions/checkout `submodules: recursive` and "
    "`fetch-depth: 0`."
)

_discovered: WeakKeyDictionary[Tree, tuple[Settings, dict[str, list[str]]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class SkillVersion:
    """A skill and its suite in one tree."""

    path: str
    skill: Skill | None
    """None when it cannot be read: then the suite's problems say why."""
    suite: Suite
    has_evals: bool
    broken_by_edit: tuple[Problem, ...] = ()
    """Errors that its earlier version does not have. They are among the suite's problems too."""

    @property
    def name(self) -> str:
        return self.skill.name if self.skill else posixpath.basename(self.path)

    @property
    def content(self) -> object:
        return self.skill and (
            self.skill.name,
            self.skill.files,
            *self.skill.absent_submodules.items(),
        )

    @property
    def evals(self) -> object:
        cases = (*self.suite.cases, *self.suite.triggers)
        errors = [problem.message for problem in self.suite.errors]
        return sorted((case.task.key, case.rubric.key, case.split) for case in cases), errors


@dataclass(frozen=True)
class SkillChange:
    base: SkillVersion | None
    """None for a new skill."""
    head: SkillVersion | None
    """None for a deleted one."""

    @property
    def names(self) -> set[str]:
        version = self.head or self.base
        return {version.name, version.path} if version else set()


def read(
    tree: Tree,
    path: str,
    eval_files: Sequence[str],
    settings: Settings,
    exclude: Collection[str] = (),
) -> SkillVersion:
    suite = _suite(tree, path, eval_files, settings)
    problems = [
        Problem(level="error", file=FILE_NAME, message=BAD_DEPENDENCY.format(path=path, name=name))
        for name, found in contents.dependencies(tree, path, settings).items()
        if found is None
    ]
    try:
        hidden = {*suite.files, *exclude, *_others_evals(tree, path, settings)}
        fixtures = _fixtures(tree, path, suite, eval_files, exclude)
        skill = catalog.load(tree, path, settings, hidden, fixtures)
    except InputError as error:
        skill, file = None, posixpath.normpath(f"{path}/{catalog.MAIN_FILE}")
        problems.append(Problem(level="error", file=file, message=str(error)))
    suite = suite.model_copy(update={"problems": (*suite.problems, *problems)})
    return SkillVersion(path, skill, suite, has_evals=bool(eval_files))


def _fixtures(
    tree: Tree, path: str, suite: Suite, eval_files: Collection[str], former: Collection[str]
) -> set[str]:
    """Those of the suite's files that a case hands to the agent, which the skill may use too."""
    cases = (*suite.cases, *suite.triggers)
    given = {split: set[bytes]() for split in ("dev", "holdout")}
    for case in cases:
        given.setdefault(case.split, set()).update(f.data for f in case.task.fixtures.values())
    unseen = given["holdout"] - given["dev"]
    shown = set().union(*given.values())
    return {
        file
        for file in {*suite.files, *former}.difference(eval_files)
        if shown and tree.is_file(file) and (data := tree.file(file).data) in shown
        if data not in unseen or not (inside(file, path) or catalog.SAMPLE_FOLDER.search(file))
    }


def _suite(tree: Tree, path: str, eval_files: Sequence[str], settings: Settings) -> Suite:
    from skilleval_action.suites import loader  # it loads every format's reader

    return loader.load(tree, path, list(eval_files), settings)


def _eval_files(tree: Tree, settings: Settings) -> dict[str, list[str]]:
    from skilleval_action.suites import discovery  # it loads every format's reader

    # Every skill that links outside its folder asks, and one answer serves them all.
    known = _discovered.get(tree)
    if known is None or known[0] is not settings:
        known = settings, discovery.find_evals(tree, catalog.find(tree), settings)
        _discovered[tree] = known
    return known[1]


def _others_evals(tree: Tree, path: str, settings: Settings) -> Iterator[str]:
    """A skill can take in another's folder, as a parent or by a link, but never its suite."""
    listed = set(contents.find(tree, path, settings).files.values())
    folders = {folder for file in listed for folder in ancestors(file)}
    nested = any(posixpath.basename(f) == catalog.MAIN_FILE and parent(f) != path for f in listed)
    if path == "." or nested or not all(inside(file, path) for file in listed):
        for other, files in _eval_files(tree, settings).items():
            if other != path and files and (other in folders or listed.intersection(files)):
                yield from _suite(tree, other, files, settings).files


def find(
    base: Tree, head: Tree, settings: Settings, suspects: changed_files.AffectedSkills | None = None
) -> list[SkillChange]:
    """The skills whose files or evals differ. `suspects` spares a caller who has them a search."""
    suspects = suspects or changed_files.find(base, head, settings)
    if not suspects.skills and not suspects.eval_files:
        return []
    base_evals, head_evals = _eval_files(base, settings), _eval_files(head, settings)
    before, after = set(base_evals), set(head_evals)
    paths = suspects.skills | {
        path
        for path in before & after
        if base_evals[path] != head_evals[path]
        or suspects.eval_files.intersection(base_evals[path])
    }
    old = {path: read(base, path, base_evals[path], settings) for path in sorted(paths & before)}
    gone = {path: version for path, version in old.items() if path not in after}
    changes = []
    for path in sorted(paths & after):
        # What was an eval on base is never skill content, whatever the pull request calls it.
        hidden = old[path].suite.files if path in old else ()
        changes.append(
            SkillChange(old.get(path), read(head, path, head_evals[path], settings, hidden))
        )

    def paired(change: SkillChange) -> SkillChange:
        old, new = change.base, change.head
        if not old or not new:
            return change
        if (both := settings.across_rename(old.path, new.path)) is not settings:
            old = read(base, old.path, base_evals[old.path], both)
            new = read(head, new.path, head_evals[new.path], both)
        new = _without_moved_evals(new, old, base)
        broken = tuple(_broken_by_edit(old, new, both.for_skill(new.path)))
        suite = new.suite.model_copy(update={"problems": (*new.suite.problems, *broken)})
        return SkillChange(old, replace(new, suite=suite, broken_by_edit=broken))

    return list(filter(_differs, map(paired, _with_renames(changes, gone, head))))


def _broken_by_edit(old: SkillVersion, new: SkillVersion, settings: Settings) -> Iterator[Problem]:
    if not old.skill or not new.skill:
        return
    before, after = old.skill.header, new.skill.header
    kinds = sorted({agent.kind for agent in settings.agent})
    dropped = [kind for kind in kinds if before.loads_in(kind) and not after.loads_in(kind)]
    unlisted = [
        kind
        for kind in kinds
        if before.has_description_in(kind) and not after.has_description_in(kind)
        if not after.fields.get("disable-model-invocation")
    ]
    if dropped or unlisted:
        form = STOPS_LOADING if dropped else LOSES_DESCRIPTION
        agents = " or ".join(dropped or unlisted).replace("command", "the agent")
        yield Problem(
            level="error",
            file=posixpath.normpath(f"{new.path}/{catalog.MAIN_FILE}"),
            message=form.format(agents=agents, cause=after.flaw),
            line=after.line,
        )
    absent = old.skill.absent_submodules.items() ^ new.skill.absent_submodules.items()
    for folder in sorted(dict(absent)):
        if folder in new.skill.absent_submodules or any(
            inside(posixpath.normpath(f"{new.path}/{name}"), folder) for name in new.skill.files
        ):
            yield Problem(level="error", file=folder, message=SUBMODULE_MOVED)


def _without_moved_evals(new: SkillVersion, old: SkillVersion, base: Tree) -> SkillVersion:
    """Base's cases and holdout fixtures stay out of the skill under any name."""
    if not new.skill or not old.skill:
        return new
    cases = (*old.suite.cases, *old.suite.triggers)
    evals = {base.file(name).data for name in {case.file for case in cases}}
    unseen = (case.task.fixtures.values() for case in cases if case.split == "holdout")
    evals |= {file.data for fixtures in unseen for file in fixtures}
    evals -= {b"", *(file.data for file in old.skill.files.values())}
    files = {name: file for name, file in new.skill.files.items() if file.data not in evals}
    placed = {place: key for place, key in new.skill.workspace_files.items() if key in files}
    return replace(new, skill=replace(new.skill, files=files, workspace_files=placed))


def _differs(change: SkillChange) -> bool:
    base, head = change.base, change.head
    return not base or not head or base.content != head.content or base.evals != head.evals


def _with_renames(
    changes: list[SkillChange], gone: dict[str, SkillVersion], head: Tree
) -> Iterator[SkillChange]:
    """Each new skill takes as its base the deleted one most like it, if any is."""
    new = [change.head for change in changes if change.head and not change.base]
    bases: dict[str, SkillVersion] = {}
    for likeness, old_path, new_path in sorted(
        _alike(list(gone.values()), new, head), reverse=True
    ):
        if likeness >= RENAME_SIMILARITY and old_path in gone and new_path not in bases:
            bases[new_path] = gone.pop(old_path)
    for change in changes:
        assert change.head
        yield SkillChange(change.base or bases.get(change.head.path), change.head)
    yield from (SkillChange(version, None) for version in gone.values())


class _Traits(NamedTuple):
    """What a skill is recognised by under another path."""

    names: set[str]
    prompts: set[str]
    lines: set[str]
    description: set[str]
    """Its words."""

    @classmethod
    def of(cls, version: SkillVersion) -> "_Traits":
        assert version.skill
        header = version.skill.header
        return cls(
            {version.name, header.name} - {""},
            {case.task.prompt for case in version.suite.cases},
            _instructions(header.body),
            set(re.findall(r"\w+", header.description.lower())),
        )

    @property
    def keys(self) -> set[str]:
        return self.names | self.prompts | self.lines


def _instructions(body: str) -> set[str]:
    """A body's lines, without headings, fences and rules, which unrelated skills share."""
    lines = map(str.strip, body.splitlines())
    return {line for line in lines if re.search(r"\w", line) and not line.startswith(("#", "```"))}


def _alike(
    gone: Sequence[SkillVersion], new: Sequence[SkillVersion], head: Tree
) -> Iterator[tuple[float, str, str]]:
    """The likeness and the paths of each deleted and new skill that have something in common."""
    if not gone or not new:
        return
    before, after = ({v.path: _Traits.of(v) for v in side if v.skill} for side in (gone, new))
    holders: dict[str, list[str]] = defaultdict(list)
    for path, traits in before.items():
        # With their folders, for a group of skills that moved as one and shares its names.
        for key in traits.keys | {_last_folders(path)}:
            holders[key].append(path)
    template = _template_lines(head, after)
    template |= {key for key, paths in holders.items() if len(paths) > MAX_SHARED_BY}
    for path, traits in after.items():
        keys = (traits.keys - template) | traits.names | {_last_folders(path)}
        shared = Counter(old for key in keys for old in holders.get(key, ())[:MAX_SHARED_BY])
        for old in shared:
            same_group = _last_folders(old) == _last_folders(path)
            yield _likeness(before[old], traits, template) + same_group, old, path


def _last_folders(path: str) -> str:
    return "/" + "/".join([name for name in path.split("/") if name != "skills"][-2:])


def _template_lines(head: Tree, new: Collection[str]) -> set[str]:
    """The lines of some of the skills that stayed as they are: sharing those is no likeness."""
    stayed = [path for path in catalog.find(head) if path not in new][:MAX_SHARED_BY]
    mains = filter(head.is_file, (f"{path}/{catalog.MAIN_FILE}" for path in stayed))
    return {line for main in mains for line in _instructions(head.file(main).text)}


def _likeness(old: _Traits, new: _Traits, template: set[str]) -> float:
    """A shared name or shared prompts make a rename. Shared lines do if nothing speaks against."""
    prompts = len(old.prompts & new.prompts) / max(1, min(len(old.prompts), len(new.prompts)))
    lines = _overlap(old.lines - template, new.lines - template)
    other_cases = bool(old.prompts and new.prompts and not prompts)
    other_purpose = _overlap(old.description, new.description) < SAME_PURPOSE
    if lines < NEARLY_ALL and (other_cases or other_purpose):
        lines = min(lines, RENAME_SIMILARITY) / 2
    elif other_cases and other_purpose:
        lines /= 4
    return bool(old.names & new.names) + prompts + lines


def _overlap(first: set[str], second: set[str]) -> float:
    return len(first & second) / max(1, len(first), len(second))


def diff(base: Skill | None, head: Skill) -> str:
    """A unified diff of the skill's own files. Evals are not among them."""
    old = base.files if base else {}
    lines: list[str] = []
    for name in sorted({*old, *head.files}):
        sides = old.get(name), head.files.get(name)
        if sides[0] == sides[1]:
            continue
        if any(file and (b"\0" in file.data or len(file.data) > MAX_DIFF_BYTES) for file in sides):
            lines.append(f"Binary or large file {name} differs")
            continue
        before, after = (file.text.splitlines() if file else [] for file in sides)
        lines += line_diff.unified(before, after, name)
    return "\n".join(lines)
