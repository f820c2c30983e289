"""A pull request cannot loosen its own gate: whose settings and whose cases count."""

from collections.abc import Iterator, Sequence

from skilleval_action import settings as settings_file
from skilleval_action.errors import InputError
from skilleval_action.pipeline.model import Origin
from skilleval_action.settings import FILE_NAME, Grants, Settings
from skilleval_action.suites import changes
from skilleval_action.suites.model import Case, CommandPasses, CustomGrader
from skilleval_action.suites.tree import Tree

BASE_SETTINGS_BROKEN = (
    "{error} That is the base branch's file, which governs this check: mend it in a pull request "
    "that changes no skill."
)


def read_settings(tree: Tree) -> Settings:
    if FILE_NAME not in tree.entries:
        return Settings()
    return settings_file.parse(tree.file(FILE_NAME).data)


def trusted_settings(base: Tree, head: Tree, fork: bool, defaults: Settings) -> Settings:
    """Base's file over `defaults`. Head's is validated, and counts only where base has none."""
    proposed = read_settings(head)
    if FILE_NAME not in base.entries:
        return defaults if fork else settings_file.merged(defaults, proposed)
    try:
        return settings_file.merged(defaults, read_settings(base))
    except InputError as error:
        if changes.find(base, head, defaults) or changes.find(base, head, proposed):
            raise InputError(BASE_SETTINGS_BROKEN.format(error=error)) from None
        return defaults


def files_tree(base: Tree, head: Tree, fork: bool) -> Tree:
    """Where the files that the settings name come from: the same place as the settings."""
    return base if fork or FILE_NAME in base.entries else head


def for_fork(settings: Settings) -> Settings:
    grants = Grants(tools=settings.forks.tools, replies=settings.grants.replies)
    return settings.model_copy(update={"grants": grants})


def declarative(cases: Sequence[Case]) -> Iterator[Case]:
    """The cases of a fork, without anything that would run its code."""
    for case in cases:
        checks = tuple(
            check
            for check in case.rubric.checks
            if not isinstance(check, CommandPasses | CustomGrader)
        )
        if checks and not case.task.setup_commands:
            yield case.model_copy(
                update={"rubric": case.rubric.model_copy(update={"checks": checks})}
            )


def with_base_splits(head: Sequence[Case], base: Sequence[Case]) -> list[Case]:
    """Base's split governs a case that is moved. An edit does not bring holdout into view."""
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


def _content(case: Case) -> tuple[str, str]:
    return case.task.key, case.rubric.key
