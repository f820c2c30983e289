"""The queries of a skill's nearest siblings, which a new or changed description must not take."""

from collections.abc import Collection, Sequence

from skilleval_action.checks.skill_fired import SkillFired
from skilleval_action.core import text_search
from skilleval_action.core.settings import Settings
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import trigger_cases
from skilleval_action.skills import catalog, frontmatter
from skilleval_action.skills.catalog import Skill
from skilleval_action.suites import skill_suites
from skilleval_action.suites.types import Case, Rubric

MOST_SIBLINGS = 3
MOST_READ = 12
"""Suites to open, of the siblings whose descriptions are nearest."""
MOST_QUERIES = 6
LEAVES_IT = "The skill leaves this to `{sibling}`"


def queries(
    skill: Skill,
    earlier: Skill | None,
    own: Sequence[Case],
    base: Tree,
    head: Tree,
    settings: Settings,
) -> list[Case]:
    """Trigger cases in which `skill` must stay silent, taken from base's suites.

    `own` are the skill's trigger cases. A query that they already decide is left to them.
    """
    remaining = set(catalog.find(head)) - {skill.path, earlier.path if earlier else ""}
    eval_files = skill_suites.eval_files(base, settings)
    known = set(earlier.description.split()) if earlier else set()
    added = " ".join(word for word in skill.description.split() if word not in known)

    def nearness(texts: Sequence[str]) -> dict[str, float]:
        """Score texts against the description, in which the added words count three times."""
        scores = text_search.scores(texts, skill.description, added, added)
        return dict(zip(texts, scores, strict=True))

    paths = (path for path in sorted(remaining) if eval_files.get(path))
    descriptions = {path: text for path in paths if (text := _description(base, path))}
    described = nearness(list(descriptions.values()))
    taken = {case.task.prompt for case in own}
    ranked = []
    for path in sorted(descriptions, key=lambda path: -described[descriptions[path]])[:MOST_READ]:
        suite = skill_suites.load(base, path, settings)
        if wanted := _wanted(trigger_cases.cases(suite.triggers, suite.cases), taken):
            ranked.append((path, wanted))
    asked = nearness([case.task.prompt for _, wanted in ranked for case in wanted])
    for _, wanted in ranked:
        wanted.sort(key=lambda case: -asked[case.task.prompt])
    ranked.sort(key=lambda one: -described[descriptions[one[0]]] - asked[one[1][0].task.prompt])
    nearest = ranked[:MOST_SIBLINGS]
    return [
        _as_negative(case, base, path)
        for path, wanted in nearest
        for case in wanted[: MOST_QUERIES // len(nearest)]
    ]


def _description(tree: Tree, path: str) -> str:
    """A skill's description, or nothing for a skill that the model may not pick."""
    header = frontmatter.read(tree.file(catalog.main_file(path)).text)
    return (header.description or "") if trigger_cases.can_fire(header) else ""


def _wanted(triggers: Sequence[Case], taken: Collection[str]) -> list[Case]:
    visible = (case for case in triggers if case.split == "dev" and case.task.prompt not in taken)
    return [case for case in visible if case.should_trigger is not False]


def _as_negative(case: Case, tree: Tree, path: str) -> Case:
    sibling = catalog.name_of(tree, path)
    installed = {sibling: trigger_cases.listing_only(tree, path)}
    task = case.task.model_copy(update={"other_skills": installed, "skill_fixtures": {}})
    check = SkillFired(text=LEAVES_IT.format(sibling=sibling), negate=True)
    update = {"id": f"{path}/{case.id}", "task": task, "rubric": Rubric(checks=(check,))}
    return case.model_copy(update={**update, "should_trigger": False})
