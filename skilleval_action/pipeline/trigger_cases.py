"""Trigger cases: does the agent pick the skill, with the repository's others beside it?"""

import re
from collections.abc import Sequence

from skilleval_action.changes import visible
from skilleval_action.checks.skill_fired import SkillFired
from skilleval_action.core.content import File
from skilleval_action.core.tree import Tree, parent
from skilleval_action.skills import catalog, frontmatter
from skilleval_action.suites.types import Case, Rubric

MAX_NEIGHBOURS = 40
_HANDS_OFF = re.compile(
    r"\b(?:defer|redirect|delegat|hand(?:s|ed|ing)?[ -]?(?:\w+ )?(?:off|over)|rout(?:e|ing)|refer"
    r"|point)\w*\b[^.]{0,80}\bskill\b"
    r"|\b(?:defer(?:s|ring)?|hands? (?:it |this )?off) to\b"
    r"|\bskill\b[^.]{0,40}\binstead\b|\b(?:outside|out of) (?:\S+ ){0,3}scope\b"
    r"|(?:\bnot|n't|\bnever) (?:be )?(?:trigger|activate)(?:e?d)?\b(?! an? )",
    re.IGNORECASE,
)
_NEGATIVE = re.compile(r"negative|near.?miss|out.of.scope|off.topic", re.IGNORECASE)


def can_fire(header: frontmatter.Frontmatter) -> bool:
    """Whether the model may pick the skill by itself."""
    return str(header.fields.get("disable-model-invocation")).lower() != "true"


def lacks_positives(triggers: Sequence[Case]) -> bool:
    """Whether no dev trigger case asks the skill to fire."""
    return not any(c.split == "dev" and c.should_trigger is not False for c in triggers)


def cases(triggers: Sequence[Case], ordinary: Sequence[Case]) -> list[Case]:
    """A suite's trigger cases, with its ordinary prompts when none of them asks it to fire."""
    if not lacks_positives(triggers):
        return list(triggers)
    ids, prompts = {c.id for c in triggers}, {c.task.prompt for c in triggers}
    usable = [c for c in ordinary if c.task.prompt not in prompts and not _hands_off(c)]
    return [*triggers, *(_as_trigger(case, ids) for case in usable)]


def _hands_off(case: Case) -> bool:
    """Whether the right answer may be to stay out, or to send the user to another skill."""
    texts = (case.rubric.context, *(check.text for check in case.rubric.checks))
    labels = (case.id.rpartition("/")[2], *case.tags)
    in_doubt = any(map(_HANDS_OFF.search, texts)) or any(map(_NEGATIVE.match, labels))
    return case.should_trigger is None and in_doubt


def _as_trigger(case: Case, taken_ids: set[str]) -> Case:
    """Turn an ordinary case into one that checks only whether the skill fires."""
    wanted = case.should_trigger is not False
    text = "The skill fires" if wanted else "The skill does not fire"
    return case.model_copy(
        update={
            "id": f"{case.id} (prompt)" if case.id in taken_ids else case.id,
            "task": case.task.model_copy(update={"mode": "trigger", "no_tools": False}),
            "rubric": Rubric(checks=(SkillFired(text=text, negate=not wanted),)),
            "should_trigger": wanted,
        }
    )


def with_neighbours(cases: Sequence[Case], tree: Tree, path: str, names: set[str]) -> list[Case]:
    """Install the repository's other skills in each case, except any called one of `names`."""
    others = sorted(catalog.find(tree), key=lambda other: parent(other) != parent(path))
    neighbours: dict[str, dict[str, File]] = {}
    for other in others:
        main = catalog.main_file(other)
        if len(neighbours) == MAX_NEIGHBOURS:
            break
        if tree.is_file(main) and (name := catalog.name_of(tree, other)) not in names:
            neighbours.setdefault(name, listing_only(tree, other))

    def beside(case: Case) -> Case:
        installed = {**neighbours, **case.task.other_skills}
        task = case.task.model_copy(update={"other_skills": installed})
        return case.model_copy(update={"task": task})

    return [beside(case) for case in cases]


def listing_only(tree: Tree, path: str) -> dict[str, File]:
    """A skill cut down to its frontmatter, so that an edit to its body reruns nothing."""
    main = {catalog.MAIN_FILE: tree.file(catalog.main_file(path))}
    text = visible.main_text(main).replace("\r\n", "\n")
    return {catalog.MAIN_FILE: File(data=text.removesuffix(frontmatter.read(text).body).encode())}
