"""Carries a confirmed drop from one push to the next, until a push is shown to have mended it."""

import posixpath
from collections.abc import Iterable

from skilleval_action.core.content import digest
from skilleval_action.gate.types import Decision, Drops
from skilleval_action.pipeline.types import Comparison
from skilleval_action.probes.types import WrittenRule
from skilleval_action.report.schema import Regression, SkillReport
from skilleval_action.runner.store import Entry, Store
from skilleval_action.suites.types import Task

OPEN = Entry("regression", Regression)


def find(regressions: Iterable[Regression], comparison: Comparison) -> Regression | None:
    """Find the regression of this comparison's skill, split and agent.

    Since it was found, the base branch may have moved the skill or changed the agent's settings.
    """
    paths, agent = (comparison.path, comparison.base_path), digest(comparison.agent)
    other_agents = set(map(digest, comparison.settings.agent)) - {agent}
    found = (
        one
        for one in regressions
        if one.split == comparison.split and one.agent not in other_agents
        if posixpath.basename(one.path) in map(posixpath.basename, paths)
    )
    return min(found, key=lambda one: (one.path not in paths, one.agent != agent), default=None)


def as_drops(regression: Regression | None, comparison: Comparison) -> Drops:
    """Convert a regression for the gate, which knows cases by their positions."""
    if regression is None or comparison.question == "lift":
        return Drops()
    tasks = [case.task for case in comparison.cases]
    gone = regression.prompts.keys() - {task.key for task in tasks}
    by_prompt = {regression.prompts[key]: regression.cases.get(key) for key in gone}
    drops = (regression.cases.get(t.key, by_prompt.get(_prompt_key(t))) for t in tasks)
    return Drops(regression.drop, {at: drop for at, drop in enumerate(drops) if drop is not None})


def _prompt_key(task: Task) -> str:
    return digest(task.prompt)[:12]


def is_settled(drops: Drops, decision: Decision | None, comparison: Comparison) -> bool:
    """Whether a decision that did not know of these drops is red, or ran all that they concern."""
    if not drops or (decision and decision.verdict == "regressed"):
        return True
    concerned = range(len(comparison.cases)) if drops.suite else drops.cases
    return bool(decision and not decision.small_look and {*decision.cases_run} >= {*concerned})


def after(decision: Decision, comparison: Comparison, earlier: Drops) -> Regression | None:
    """What the push after a red must mend: this decision's drops, and those still open."""
    suite, cases = earlier.suite or decision.drops.suite, {**decision.drops.cases, **earlier.cases}
    if decision.verdict != "regressed" or not (suite or cases):
        return None
    tasks = {at: comparison.cases[at].task for at in cases}
    return Regression(
        path=comparison.path,
        split=comparison.split,
        agent=digest(comparison.agent),
        drop=round(suite, 2),
        cases={tasks[at].key: round(drop, 2) for at, drop in cases.items()},
        prompts={task.key: _prompt_key(task) for task in tasks.values()},
    )


def with_rules(
    row: SkillReport, comparison: Comparison, rules: Iterable[WrittenRule]
) -> Regression:
    """Add lost rules to what the row's cases leave open. Unmeasured cases close nothing."""
    of_cases = comparison.regression if row.verdict == "unmeasured" else row.regression
    none = Regression(path=comparison.path, split=comparison.split, agent=digest(comparison.agent))
    return (of_cases or none).model_copy(update={"path": comparison.path, "rules": tuple(rules)})


def load(store: Store, branch: str, comparison: Comparison) -> Regression | None:
    """What an earlier local check of this branch left open."""
    return store.get(OPEN, _key(branch, comparison))


def save(store: Store, branch: str, comparison: Comparison, regression: Regression | None) -> None:
    """Note what is open on a local branch. None closes it."""
    if regression != load(store, branch, comparison):
        store.put(OPEN, _key(branch, comparison), regression)


def _key(branch: str, comparison: Comparison) -> str:
    path = comparison.base_path or comparison.path
    return f"{branch} {path} {comparison.split} {digest(comparison.agent)}"
