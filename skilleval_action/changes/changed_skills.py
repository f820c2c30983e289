"""The skills that differ between two trees, each with its suite before and after."""

import logging
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from skilleval_action.changes import (
    changed_files,
    edit,
    line_diff,
    other_parts,
    renames,
    skill_version,
)
from skilleval_action.changes.skill_version import SkillVersion
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree, inside
from skilleval_action.skills import catalog, contents, frontmatter
from skilleval_action.skills.catalog import Skill
from skilleval_action.suites import skill_suites

MAX_DIFF_BYTES = 200_000
STOPS_LOADING = "after this edit, {agents} no longer loads the skill: {cause}"
LOSES_DESCRIPTION = "after this edit, {agents} finds no description to pick the skill by: {cause}"
SUBMODULE_MOVED = (
    "the skill uses this submodule, which changed, and one of its two commits is not here. Run "
    "`git submodule update --init`, or give actions/checkout `submodules: recursive` and "
    "`fetch-depth: 0`."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SkillChange:
    base: SkillVersion | None
    """None for a new skill."""
    head: SkillVersion | None
    """None for a deleted one."""
    relinked: frozenset[str] = frozenset()
    """The files that joined or left it, and that the repository has before and after."""

    @property
    def latest(self) -> SkillVersion:
        return next(filter(None, (self.head, self.base)))

    @property
    def names(self) -> set[str]:
        return {self.latest.name, self.latest.path}

    @cached_property
    def edit(self) -> edit.Edit:
        """The hunks that an agent could see. A version that is missing or unreadable is empty."""
        old, new = (version and version.skill for version in (self.base, self.head))
        sides = [skill for skill in (old, new) if skill]
        counted = {name for skill in sides for name in skill.files.keys() - skill.ignored}
        ignored = {name for skill in sides for name in skill.ignored} - counted
        before, after = (skill.files if skill else {} for skill in (old, new))
        return edit.between(before, after, ignored, self.relinked)

    @property
    def is_visible(self) -> bool:
        """Whether an agent could tell the two versions of the skill apart."""
        old, new = (version and version.skill for version in (self.base, self.head))
        if not old or not new:
            return True
        same = (old.name, old.absent_submodules) == (new.name, new.absent_submodules)
        return bool(self.edit) or not same or old.plugin != new.plugin

    @property
    def evals_differ(self) -> bool:
        return not self.base or not self.head or self.base.evals != self.head.evals


def find(
    base: Tree, head: Tree, settings: Settings, affected: changed_files.AffectedSkills | None = None
) -> list[SkillChange]:
    """Find the skills whose files or evals differ. Pass `affected` if it is already known."""
    affected = affected or changed_files.find(base, head, settings)
    if not affected.skills and not affected.eval_files:
        return []
    before, after = skill_suites.eval_files(base, settings), skill_suites.eval_files(head, settings)
    paths = affected.skills | {
        path
        for path in before.keys() & after.keys()
        if before[path] != after[path] or affected.eval_files.intersection(before[path])
    }
    old = {p: skill_version.load(base, p, settings) for p in sorted(paths & before.keys())}
    # What was an eval on base is never skill content, whatever the pull request calls it.
    new = [
        skill_version.load(head, p, settings, exclude=old[p].suite.files if p in old else ())
        for p in sorted(paths & after.keys())
    ]
    deleted = {path: version for path, version in old.items() if path not in after}
    renamed = renames.find(deleted.values(), [v for v in new if v.path not in old], head)

    def compared(now: SkillVersion) -> SkillChange:
        was = deleted.pop(renamed[now.path]) if now.path in renamed else old.get(now.path)
        if not was:
            return SkillChange(None, now)
        if (both := settings.across_rename(was.path, now.path)) is not settings:
            was = skill_version.load(base, was.path, both, before[was.path])
            now = skill_version.load(head, now.path, both, after[now.path])
        now = _without_moved_evals(now, was, base)
        broken = tuple(_broken_by_edit(was, now, both.for_skill(now.path)))
        suite = now.suite.model_copy(update={"problems": (*now.suite.problems, *broken)})
        relinked = frozenset({*_left_out(was, now, head), *_left_out(now, was, base)})
        return SkillChange(was, replace(now, suite=suite, broken_by_edit=broken), relinked)

    changes = [compared(version) for version in new]
    changes += [SkillChange(version, None) for version in deleted.values()]
    changes = list(filter(_differs, changes))
    for change in changes if log.isEnabledFor(logging.DEBUG) else ():
        for reason in _reasons(change, head, settings):
            log.debug("Picked %s: %s", change.latest.path, reason)
    return changes


def _left_out(one: SkillVersion, other: SkillVersion, others_tree: Tree) -> Iterator[str]:
    """Yield the files of one version that the other lacks, though its tree has them."""
    if one.skill and other.skill:
        for name in one.skill.files.keys() - other.skill.files.keys():
            if others_tree.with_submodules.is_file(f"{one.path}/{name}"):
                yield name


def _broken_by_edit(old: SkillVersion, new: SkillVersion, settings: Settings) -> Iterator[Problem]:
    if not old.skill or not new.skill:
        return
    before, after = old.skill.header, new.skill.header
    kinds = sorted({agent.kind for agent in settings.agent})
    dropped = [kind for kind in kinds if before.loads_in(kind) and not after.loads_in(kind)]
    picking = [] if after.fields.get("disable-model-invocation") else kinds
    unlisted = [k for k in picking if before.has_description_in(k)]
    unlisted = [kind for kind in unlisted if not after.has_description_in(kind)]
    if dropped or unlisted:
        form = STOPS_LOADING if dropped else LOSES_DESCRIPTION
        agents = " or ".join(map(frontmatter.agent_name, dropped or unlisted))
        file, message = catalog.main_file(new.path), form.format(agents=agents, cause=after.flaw)
        yield Problem(level="error", file=file, message=message, line=after.line)
    absent = old.skill.absent_submodules.items() ^ new.skill.absent_submodules.items()
    for folder in sorted(dict(absent)):
        paths = (posixpath.normpath(f"{new.path}/{name}") for name in new.skill.files)
        if folder in new.skill.absent_submodules or any(inside(path, folder) for path in paths):
            yield Problem(level="error", file=folder, message=SUBMODULE_MOVED)


def _without_moved_evals(new: SkillVersion, old: SkillVersion, base: Tree) -> SkillVersion:
    """Remove from a skill the copies of base's eval files and holdout fixtures."""
    if not new.skill or not old.skill:
        return new
    cases = (*old.suite.cases, *old.suite.triggers)
    evals = {base.file(name).data for name in {case.file for case in cases}}
    unseen = (case.task.fixtures.values() for case in cases if case.split == "holdout")
    evals |= {file.data for fixtures in unseen for file in fixtures}
    evals -= {b"", *(file.data for file in old.skill.files.values())}
    files = {name: file for name, file in new.skill.files.items() if file.data not in evals}
    placed = {place: key for place, key in new.skill.workspace_files.items() if key in files}
    others = other_parts.beside_base(new.skill, old.skill, evals)
    skill = replace(new.skill, files=files, workspace_files=placed, other_parts=others)
    return replace(new, skill=skill)


def _differs(change: SkillChange) -> bool:
    """Whether it needs a row: an invisible change has one only if it is in the skill's folder."""
    if change.evals_differ or change.is_visible:
        return True
    old, new = change.edit.base, change.edit.head
    return any(old.get(name) != new.get(name) for name in {*old, *new} if name[:3] != "../")


def _reasons(change: SkillChange, tree: Tree, settings: Settings) -> Iterator[str]:
    """Say why a skill was picked. Eval files go unnamed, since a name may be a holdout case's."""
    base, head = change.base, change.head
    if not base or not head:
        yield "it is new" if head else "it was deleted"
        return
    if base.path != head.path:
        yield f"it was renamed from {base.path}"
    if base.evals != head.evals:
        yield "its evals changed"
    before, after = (version.skill.files if version.skill else {} for version in (base, head))
    named_by = contents.find(tree, head.path, settings, head.suite.files).named_by
    for name in sorted(n for n in {*before, *after} if before.get(n) != after.get(n)):
        chain = [posixpath.normpath(f"{head.path}/{name}")]
        while chain[-1] in named_by:
            chain.append(named_by[chain[-1]])
        if name not in after:
            yield f"{chain[0]} is no longer part of it"
        else:
            origin = "in its folder" if inside(chain[-1], head.path) else "in its depends_on"
            yield f"{chain[0]} changed, {''.join(f'named by {p}, ' for p in chain[1:])}{origin}"


def diff(base: Skill | None, head: Skill) -> str:
    """Write a unified diff of the skill's own files. Evals are not among them."""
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
