"""The estimate, as it is printed before spending."""

import math
from collections.abc import Iterator

from skilleval_action.core.text import count
from skilleval_action.pipeline.estimate import Amount, ComparisonEstimate, Estimate
from skilleval_action.pipeline.types import Plan
from skilleval_action.report.number_format import dollars, duration

NOTHING_TO_RUN = "Nothing to run: 0 sessions, $0.00."
TOO_SMALL = (
    "The suite is too small to show any but a large drop. "
    "`skilleval power {path}` says what would help."
)
CANNOT_AFFORD = "The cap does not cover the first look, which costs {cost}."
ALL_WOULD_COST = "At these prices, all {sessions:,} would cost {cost}."
SOURCES = {True: "stored sessions", False: "a guess, until sessions are stored"}


def describe(estimate: Estimate, plan: Plan) -> str:
    lines = [line for forecast in estimate.forecasts for line in _comparison(forecast)]
    lines += excuses(plan)
    if not estimate.spends:
        return "\n".join([*lines, NOTHING_TO_RUN])
    lines += [
        f"Likely:  {amount(estimate.likely)}",
        f"At most: {amount(estimate.bound)}",
        basis(estimate.at_most, estimate.cap, measured=estimate.from_stored_costs),
    ]
    if not estimate.affordable:
        lines.append(CANNOT_AFFORD.format(cost=dollars(estimate.first_look.cost_usd)))
    return "\n".join(lines)


def basis(most: Amount, cap: float, *, measured: bool) -> str:
    text = f"The cap is {dollars(cap)}. Prices and times: {SOURCES[measured]}."
    if most.cost_usd and most.sessions:
        text += " " + ALL_WOULD_COST.format(sessions=most.sessions, cost=dollars(most.cost_usd))
    return text


def excuses(plan: Plan) -> Iterator[str]:
    """Why some skills will not run."""
    for row in plan.rows or plan.not_run:
        errors = [f"{p.file}: {p.message}" for p in row.problems if p.level == "error"]
        yield from errors or [f"{row.name}: {row.why}"]


def amount(of: Amount) -> str:
    sessions = count(of.sessions, "session")
    cost = "cost unknown" if of.cost_usd is None else dollars(of.cost_usd)
    return f"{sessions}, {cost}, about {duration(of.seconds)}"


def _comparison(forecast: ComparisonEstimate) -> Iterator[str]:
    comparison, size = forecast.comparison, forecast.sessions
    label = (
        f"{comparison.name} ({comparison.split}, {comparison.agent.model or comparison.agent.kind})"
    )
    cases = count(len(comparison.cases), "case")
    if not size.at_most and not forecast.regrades:
        yield f"{label}: {cases}, nothing to run"
        return
    arms = ["head", *["base"] * bool(comparison.base), *["none"] * (not comparison.is_routing)]
    repeats = count(comparison.repeats, "repeat") if comparison.repeats else "repeats as needed"
    sessions = f"{math.ceil(size.likely):,}"
    if size.at_most > size.likely:
        sessions += f" likely, {size.at_most:,} at most"
    regrades = f"; {forecast.regrades:,} stored to judge" if forecast.regrades else ""
    yield f"{label}: {cases} x {repeats} x {count(len(arms), 'arm')} = {sessions}{regrades}"
    if forecast.too_small:
        yield "  " + TOO_SMALL.format(path=comparison.path)
