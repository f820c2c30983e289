"""The queries of a skill's nearest siblings, which a new or changed description must not take."""

import re
from collections.abc import Collection, Sequence

from skilleval_action.checks.skill_fired import SkillFired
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
    words = _words(skill.description)
    added = words - _words(earlier.description) if earlier else words

    def similarity(text: str) -> float:
        other = _words(text)
        return float((len(other & words) + 2 * len(other & added)) / (len(other) + 1) ** 0.5)

    descriptions = {
        path: _description(base, path) for path in sorted(remaining) if eval_files.get(path)
    }
    taken = {case.task.prompt for case in own}
    ranked = []
    for path in sorted(descriptions, key=lambda path: -similarity(descriptions[path]))[:MOST_READ]:
        suite = skill_suites.load(base, path, settings)
        wanted = _wanted(trigger_cases.cases(suite.triggers, suite.cases), taken)
        wanted.sort(key=lambda case: -similarity(case.task.prompt))
        if wanted and descriptions[path]:
            ranked.append((path, wanted))
    ranked.sort(key=lambda s: -similarity(descriptions[s[0]]) - similarity(s[1][0].task.prompt))
    nearest = ranked[:MOST_SIBLINGS]
    return [
        _as_negative(case, base, path)
        for path, wanted in nearest
        for case in wanted[: MOST_QUERIES // len(nearest)]
    ]


def _words(text: str) -> set[str]:
    """Stems of the longer words, and single characters of scripts that have no spaces."""
    return {word[:6] for word in re.findall(r"[\u3040-\u9fff]|\w{3,}", text.lower())}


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
