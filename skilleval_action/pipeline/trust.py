"""A pull request cannot loosen its own gate: whose settings and whose cases count."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from skilleval_action.changes import changed_skills
from skilleval_action.core import settings as settings_file
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import FILE_NAME, Grants, Settings, SkillOverrides
from skilleval_action.pipeline.setup_change import SetupChange

if TYPE_CHECKING:
    from skilleval_action.core.outcome import SkillCopy
    from skilleval_action.core.tree import Tree
    from skilleval_action.pipeline.types import Comparison, Origin
    from skilleval_action.suites.types import Case, Suite

BASE_SETTINGS_BROKEN = (
    "{error} That is the base branch's file, which governs this check: mend it in a pull request "
    "that changes no skill."
)
SETTINGS_DIFFER = (
    f"{FILE_NAME} differs from base's in the gate's settings or in which cases count. "
    "Base's decide this check, and the new ones apply once they are merged."
)

_SWITCHES = frozenset({"enabled", "advisory", "ignore"})
_PROBE_GATE = frozenset({"enabled", "max_rules", "block_dropped"})

Level = TypeVar("Level", Settings, SkillOverrides)


def read_settings(tree: Tree) -> Settings:
    if FILE_NAME not in tree.entries:
        return Settings()
    return settings_file.parse(tree.file(FILE_NAME).data)


def trusted_settings(base: Tree, head: Tree, fork: bool, defaults: Settings) -> Settings:
    """Base's file over `defaults`. Head's is validated, and counts only where base has none."""
    proposed = read_settings(head)
    if FILE_NAME not in base.entries:
        own = settings_file.merged(defaults, proposed)
        return defaults if fork else with_gate_of(defaults, own)
    try:
        return settings_file.merged(defaults, read_settings(base))
    except InputError as error:
        if changed_skills.find(base, head, defaults) or changed_skills.find(base, head, proposed):
            raise InputError(BASE_SETTINGS_BROKEN.format(error=error)) from None
        return defaults


def local_settings(base: Tree, head: Tree, own: Settings) -> Settings:
    """The user's own way to run, with what decides the verdict taken from base."""
    return with_gate_of(trusted_settings(base, head, False, Settings()), own)


def setup_change(trusted: Tree, old: Tree, new: Tree, defaults: Settings) -> SetupChange | None:
    """The set-ups of two commits, to run under the settings of `trusted`. None if those are bad."""
    try:
        first, before, after = (
            settings_file.merged(defaults, read_settings(tree)) for tree in (trusted, old, new)
        )
    except InputError:
        return None
    return SetupChange(first, trusted, before, old, after, new, FILE_NAME not in trusted.entries)


def local_setup_change(
    base: Tree, head: Tree, options: Settings, base_model: str | None
) -> SetupChange | None:
    """Base's set-up and the working tree's. The options hold for both, but for `base_model`."""
    tree = files_tree(base, head, fork=False) if base_model else base
    try:
        before = settings_file.commanded(read_settings(tree), options)
    except InputError:
        if base_model:
            raise
        return None
    if base_model:
        before = settings_file.commanded(before, settings_file.from_options(model=base_model))
    after = settings_file.commanded(read_settings(head), options)
    adds_settings = FILE_NAME not in tree.entries and not base_model
    return SetupChange(before, tree, before, tree, after, head, adds_settings, bool(base_model))


def with_gate_of(trusted: Settings, own: Settings) -> Settings:
    """`own`, with all that decides what is checked and what blocks taken from `trusted`."""

    def governed(mine: Level, theirs: Level) -> Level:
        # The change may say where cases are and fill in placeholders, where base is silent.
        stated = mine.suite.model_fields_set - {"exclude_ids", "exclude_tags"}
        suite = type(mine.suite)(**mine.suite.model_dump(include=stated))
        suite = settings_file.overlay(suite, theirs.suite)
        probes = type(mine.probes)(
            **mine.probes.model_dump(include=mine.probes.model_fields_set - _PROBE_GATE),
            **theirs.probes.model_dump(include=theirs.probes.model_fields_set & _PROBE_GATE),
        )
        # Built anew, since an override counts only where it is stated.
        stated_now = {
            **{key: getattr(mine, key) for key in mine.model_fields_set - _SWITCHES},
            **{key: getattr(theirs, key) for key in theirs.model_fields_set & _SWITCHES},
        }
        tables = {"gate": theirs.gate, "suite": suite, "probes": probes}
        return type(mine)().model_copy(update=stated_now | tables)

    skills = {}
    for path in {**trusted.skills, **own.skills}:
        mine, theirs = (one.overrides(path) or SkillOverrides() for one in (own, trusted))
        depends_on = tuple(dict.fromkeys((*theirs.depends_on, *mine.depends_on)))
        skills[path] = governed(mine, theirs).model_copy(update={"depends_on": depends_on})
    return governed(own, trusted).model_copy(update={"skills": skills})


def differences(used: Settings, proposed: Settings) -> tuple[str, ...]:
    """A note, if the change has edited settings that do not count before it is merged."""

    def deciding(settings: Settings) -> object:
        levels = (settings.for_skill(path) for path in ("", *used.skills, *proposed.skills))
        keys = {*_SWITCHES, "gate", "suite"}
        return [
            (level.model_dump(include=keys), level.probes.model_dump(include={*_PROBE_GATE}))
            for level in levels
        ]

    return () if deciding(used) == deciding(proposed) else (SETTINGS_DIFFER,)


def files_tree(base: Tree, head: Tree, fork: bool) -> Tree:
    """Where the files that the settings name come from: the same place as the settings."""
    return base if fork or FILE_NAME in base.entries else head


def for_fork(settings: Settings) -> Settings:
    own = settings.grants
    grants = Grants(tools=settings.forks.tools, replies=own.replies, packages=own.packages)
    return settings.model_copy(update={"grants": grants})


def without_own_code(comparison: Comparison) -> Comparison:
    """Give a fork's version base's packages, and run neither version's hooks or commands."""
    packages = comparison.base.packages if comparison.base else ()
    head = _withheld(comparison.head.model_copy(update={"packages": packages}))
    return replace(comparison, head=head, base=comparison.base and _withheld(comparison.base))


def _withheld(skill: SkillCopy) -> SkillCopy:
    return skill.model_copy(update={"commands": "withheld"}) if skill.commands else skill


def declarative(cases: Sequence[Case]) -> Iterator[Case]:
    """The cases of a fork, without anything that would run its code."""
    for case in cases:
        checks = tuple(check for check in case.rubric.checks if not check.runs_code)
        programs = any(stub.program for stub in case.task.stubs.values())
        if checks and not case.task.setup_commands and not programs:
            yield case.model_copy(
                update={"rubric": case.rubric.model_copy(update={"checks": checks})}
            )


def with_base_splits(head: Sequence[Case], base: Sequence[Case]) -> list[Case]:
    """Give head's cases their split in base, so that no move or edit brings holdout into view."""
    by_content = {_content(case): case.split for case in base}
    by_task = {case.task.key: case.split for case in base}
    unseen_prompts = {case.task.prompt for case in base if case.split == "holdout"}
    kept = {case.task.key for case in head}
    # Ids that are positions shift, so an id counts only when its old task is gone.
    unseen_ids = {c.id for c in base if c.split == "holdout" and c.task.key not in kept}

    def split_of(case: Case) -> str:
        known = by_content.get(_content(case)) or by_task.get(case.task.key)
        unseen = case.task.prompt in unseen_prompts or case.id in unseen_ids
        return known or ("holdout" if unseen else case.split)

    return [case.model_copy(update={"split": split_of(case)}) for case in head]


def renamed_out_of_holdout(base: Sequence[Case], head: Sequence[Case]) -> list[Case]:
    """Select head's dev cases that base holds out under another id."""
    held = {_content(case): case.id for case in base if case.split == "holdout"}
    for case in (*(c for c in base if c.split == "dev"), *(c for c in head if c.split != "dev")):
        held.pop(_content(case), None)
    return [case for case in head if held.get(_content(case), case.id) != case.id]


def gating_cases(
    base: Sequence[Case], head: Sequence[Case]
) -> tuple[list[Case], dict[str, Origin]]:
    """All of base's cases, then the new and edited ones, and what happened to which."""
    if not base:
        return list(head), {}
    before, after = set(map(_content, base)), set(map(_content, head))
    fresh = [case for case in with_base_splits(head, base) if _content(case) not in before]
    replaced = {case.id for case in base if _content(case) not in after}
    cases = list(base)
    origins: dict[str, Origin] = dict.fromkeys(replaced - {case.id for case in fresh}, "removed")
    taken = {case.id for case in base}
    for case in fresh:
        origin: Origin = "edited" if case.id in replaced else "added"
        name = case.id
        while name in taken:
            name += f" ({origin})"
        taken.add(name)
        cases.append(case.model_copy(update={"id": name}))
        origins[name] = origin
    return cases, origins


def with_accepted(base: Suite, accepted: Suite, head: Suite, ids: Collection[str]) -> Suite:
    """Give these cases of base the form in which they were accepted, unless head has put them back.

    A suite that would have no case left stays as it is.
    """
    present = set(map(_content, (*head.cases, *head.triggers)))

    def forms(cases: Sequence[Case], later: Sequence[Case]) -> Iterator[Case]:
        by_id, others = {case.id: case for case in later}, set(map(_content, cases))
        for case in cases:
            if case.id not in ids or _content(case) in present:
                yield case
            elif (form := by_id.get(case.id)) and _content(form) not in others:
                yield form.model_copy(update={"split": case.split})

    return base.model_copy(
        update={
            "cases": tuple(forms(base.cases, accepted.cases)) or base.cases,
            "triggers": tuple(forms(base.triggers, accepted.triggers)) or base.triggers,
        }
    )


def touched(cases: Sequence[Case], base: Sequence[Case], head: Sequence[Case]) -> frozenset[str]:
    """Select the ids of the `cases` that only one of base's and head's suites has."""
    kept = set(map(_content, base)) & set(map(_content, head))
    return frozenset(case.id for case in cases if _content(case) not in kept)


def removed(base: Sequence[Case], head: Sequence[Case]) -> int:
    """How many of base's cases head has under neither the same prompt nor the same id."""
    before, after = (Counter(case.task.prompt for case in cases) for cases in (base, head))
    new_ids = {case.id for case in head if case.task.prompt not in before}
    edited = sum(case.task.prompt not in after and case.id in new_ids for case in base)
    return max(0, (before - after).total() - edited)


def _content(case: Case) -> tuple[str, str]:
    return case.task.key, case.rubric.key
