"""Lists a repository's skills for `init`, and proposes settings that suit them."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import tomli_w

from skilleval_action.changes import edit
from skilleval_action.core.content import File
from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Grants, Settings
from skilleval_action.core.text import count
from skilleval_action.core.tree import Tree
from skilleval_action.pipeline import agent_setup, plan_benchmark
from skilleval_action.pipeline.evaluate import Evaluation
from skilleval_action.pipeline.types import Comparison, Plan, ProbePlan, Scope
from skilleval_action.skills import catalog
from skilleval_action.suites import skill_suites

HEADER = "# Settings for skilleval. A pull request is checked under its base branch's copy.\n"
NO_SKILLS = "Found no SKILL.md yet. The check passes until a pull request changes one."
FOUND = "Found {skills}, {with_cases} with cases to run."
NO_EVALS = "no evals"
PROBES = (
    "A skill needs no evals: a model writes probes for each edit, and the comment shows what the "
    "agent now does differently. `skilleval new {path} --keep` later turns them into a suite."
)
NO_PROBES = (
    "Probes are off, so a skill with no evals is skipped. Start with `skilleval new {path}`."
)
COVERS = "Confirming a drop in {path}, the dearest skill, may cost ${cost:,.2f}, {source}."
SOURCES = {True: "at the prices of stored sessions", False: "at a guess"}
UNKNOWN_PRICE = "This agent has no known price, so the limit on sessions bounds a run."
MOST_LISTED = 20


@dataclass(frozen=True)
class RepositoryScan:
    lines: list[str]
    needed_usd: float
    """What confirming a drop in the costliest skill may cost. 0 when that is not known."""

    @property
    def cap(self) -> float:
        """The cap to propose: never under the default, since the first prices are guesses."""
        return max(math.ceil(self.needed_usd), Settings().max_cost)


def scan(
    tree: Tree, settings: Settings, cache: Path | None, environ: Mapping[str, str]
) -> RepositoryScan:
    paths = catalog.find(tree)
    if not paths:
        return RepositoryScan([NO_SKILLS], 0)
    eval_files = skill_suites.eval_files(tree, settings)
    bare = [path for path in paths if not eval_files.get(path)]
    has_evals = len(bare) < len(paths)
    plan = plan_benchmark.plan_run(tree, settings, Scope(environ=environ)) if has_evals else Plan()
    ready = {one.path: count(len(one.cases), "case") for one in plan.comparisons}
    summaries = dict.fromkeys(paths, NO_EVALS)
    summaries |= {row.path: row.why for row in plan.not_run if row.path not in bare} | ready
    lines = [FOUND.format(skills=count(len(paths), "skill"), with_cases=len(ready))]
    lines += [f"  {path}: {summaries[path]}" for path in paths[:MOST_LISTED]]
    lines += [f"  and {len(paths) - MOST_LISTED:,} more"] if paths[MOST_LISTED:] else []
    advice = PROBES if settings.probes.enabled else NO_PROBES
    lines += [advice.format(path=path) for path in bare[:1]]
    # Each skill is estimated as if a pull request edited only that one.
    edits = (_with_one_line_added(comparison, tree) for comparison in plan.comparisons)
    each = Plan(comparisons=tuple(edits), shared_by=len(settings.agent))
    try:
        estimate = Evaluation.for_estimates(each, settings, cache, environ).estimate()
    except InputError as error:
        return RepositoryScan([*lines, str(error)], 0)
    costs: dict[str, float] = defaultdict(float)
    for forecast in estimate.forecasts:
        if cost := forecast.cost_of(forecast.sessions.at_most):
            costs[forecast.comparison.path] += cost
    if not costs:
        return RepositoryScan([*lines, UNKNOWN_PRICE] if ready else lines, 0)
    costliest = max(costs, key=costs.__getitem__)
    source = SOURCES[estimate.from_stored_costs]
    lines.append(COVERS.format(path=costliest, cost=costs[costliest], source=source))
    return RepositoryScan(lines, costs[costliest])


def _with_one_line_added(benchmark: Comparison, tree: Tree) -> Comparison:
    files, settings = benchmark.head.files, benchmark.settings
    longer = File(data=files[catalog.MAIN_FILE].data + b"\nOne more rule.\n")
    added = edit.between(files, {**files, catalog.MAIN_FILE: longer})
    probes = None
    if settings.probes.enabled and (
        writer := agent_setup.writer_settings(settings, benchmark.agent)
    ):
        probes = ProbePlan(added, writer, agent_setup.named_files(writer, Grants(), tree), "")
    return replace(
        benchmark, question="change", base=benchmark.head, repeats=None, edit=added, probes=probes
    )


def settings_file(settings: Settings, cap: float) -> str:
    agents = [
        agent.model_dump(include={"kind", "model"}, exclude_none=True) for agent in settings.agent
    ]
    tables: dict[str, object] = {
        "max_cost": int(cap) if cap == int(cap) else cap,
        "agent": agents if agents[1:] else agents[0],
    }
    if settings.judge.model:
        tables["judge"] = {"model": settings.judge.model}
    return HEADER + tomli_w.dumps(tables)
