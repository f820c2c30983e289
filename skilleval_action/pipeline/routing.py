"""Trigger cases: does the agent pick the skill, with the repository's others beside it?"""

import posixpath
from collections.abc import Sequence

from skilleval_action.content import File
from skilleval_action.suites import frontmatter, skills
from skilleval_action.suites.model import Case, Rubric, SkillFired
from skilleval_action.suites.tree import Tree, parent

MAX_NEIGHBOURS = 40


def from_prompts(cases: Sequence[Case]) -> list[Case]:
    """Forcing a skill hides a broken description, so ordinary prompts can stand in for triggers."""

    def as_trigger(case: Case) -> Case:
        wanted = case.should_trigger is not False
        text = "The skill fires" if wanted else "The skill does not fire"
        return case.model_copy(
            update={
                "task": case.task.model_copy(update={"mode": "trigger", "no_tools": False}),
                "rubric": Rubric(checks=(SkillFired(text=text, negate=not wanted),)),
                "should_trigger": wanted,
            }
        )

    return [as_trigger(case) for case in cases]


def with_neighbours(cases: Sequence[Case], tree: Tree, path: str, names: set[str]) -> list[Case]:
    """`names` are the tested skill's own, which no neighbour may take."""
    others = sorted(skills.find(tree), key=lambda other: parent(other) != parent(path))
    neighbours: dict[str, dict[str, File]] = {}
    for other in others:
        main = posixpath.normpath(f"{other}/{skills.MAIN_FILE}")
        if len(neighbours) == MAX_NEIGHBOURS:
            break
        if tree.is_file(main) and (name := skills.name_of(tree, other)) not in names:
            # Routing rests on the frontmatter alone, so an edit to a body reruns nothing here.
            text = tree.file(main).text.replace("\r\n", "\n")
            header = text.removesuffix(frontmatter.read(text).body)
            neighbours.setdefault(name, {skills.MAIN_FILE: File(data=header.encode())})

    def beside(case: Case) -> Case:
        installed = {**neighbours, **case.task.other_skills}
        task = case.task.model_copy(update={"other_skills": installed})
        return case.model_copy(update={"task": task})

    return [beside(case) for case in cases]
