"""Carries a confirmed drop from one push to the next, until a push is shown to have mended it."""

from collections.abc import Iterable

from pydantic import ValidationError

from skilleval_action.core.content import digest
from skilleval_action.gate.types import Drops
from skilleval_action.pipeline.types import Comparison
from skilleval_action.report.schema import Regression
from skilleval_action.runner.store import Store

HOLDOUT_DROP = 0.25
"""Stands in for the size of a drop on holdout, which may not be shown."""


def find(regressions: Iterable[Regression], comparison: Comparison) -> Regression | None:
    """The one that is about this comparison's skill, split and agent."""
    paths, rest = (
        (comparison.path, comparison.base_path),
        (comparison.split, digest(comparison.agent)),
    )
    return next((r for r in regressions if r.path in paths and (r.split, r.agent) == rest), None)


def as_drops(regression: Regression | None, comparison: Comparison) -> Drops:
    """For the gate, which knows cases by their positions."""
    if regression is None or comparison.question == "lift":
        return Drops()
    keys = (case.task.key for case in comparison.cases)
    cases = {at: regression.cases[key] for at, key in enumerate(keys) if key in regression.cases}
    return Drops(regression.drop, cases)


def after_red(comparison: Comparison, earlier: Drops, found: Drops) -> Regression | None:
    """All that the next push must have mended: this red's drops, and those still open."""
    suite, cases = earlier.suite or found.suite, {**found.cases, **earlier.cases}
    if comparison.private:
        suite, cases = HOLDOUT_DROP if suite else 0, {}
    if not (suite or cases):
        return None
    return Regression(
        path=comparison.path,
        split=comparison.split,
        agent=digest(comparison.agent),
        drop=round(suite, 2),
        cases={comparison.cases[at].task.key: round(drop, 2) for at, drop in cases.items()},
    )


def load(store: Store, branch: str, comparison: Comparison) -> Regression | None:
    """What an earlier local check of this branch left open."""
    try:
        return Regression.model_validate(store.mark(_key(branch, comparison)))
    except ValidationError:
        return None


def save(store: Store, branch: str, comparison: Comparison, regression: Regression | None) -> None:
    """Note what is open on a local branch. None closes it."""
    if regression != load(store, branch, comparison):
        value = regression.model_dump(mode="json") if regression else None
        store.set_mark(_key(branch, comparison), value)


def _key(branch: str, comparison: Comparison) -> str:
    path = comparison.base_path or comparison.path
    return f"regression {branch} {path} {comparison.split} {digest(comparison.agent)}"
