"""The estimate, as it is printed before spending."""

import math
from collections.abc import Iterator

from skilleval_action.core.text import count
from skilleval_action.pipeline.estimate import ComparisonEstimate, Estimate
from skilleval_action.pipeline.types import Plan
from skilleval_action.report.number_format import dollars

NOTHING_TO_RUN = "Nothing to run: 0 sessions, $0.00."
TOO_SMALL = (
    "The suite is too small to show any but a large drop. "
    "`skilleval power {path}` says what would help."
)
CANNOT_AFFORD = "The cap does not cover the first sessions, which cost {cost}."
PART_OF_IT = (
    "The cap is likely to finish {reached} of {total}, the riskiest first. The rest will be "
    "unmeasured, and a higher cap goes on from there."
)


def describe(estimate: Estimate, plan: Plan) -> str:
    lines = [line for forecast in estimate.forecasts for line in _lines(forecast)]
    lines += skip_reasons(plan)
    if not estimate.spends:
        return "\n".join([*lines, NOTHING_TO_RUN])
    lines += [
        f"Likely:  {estimate.likely}",
        f"At most: {estimate.at_most.bounded_by(estimate.cap)}",
        estimate.at_most.basis(estimate.cap, measured=estimate.from_stored_costs),
    ]
    if not estimate.affordable:
        lines.append(CANNOT_AFFORD.format(cost=dollars(estimate.first_batch.cost_usd)))
    elif (reached := len(estimate.within_cap)) < len(estimate.suites):
        lines.append(PART_OF_IT.format(reached=reached, total=len(estimate.suites)))
    return "\n".join(lines)


def skip_reasons(plan: Plan) -> Iterator[str]:
    """Why some skills will not run."""
    for row in plan.not_run:
        errors = [f"{p.file}: {p.message}" for p in row.problems if p.level == "error"]
        yield from errors or [f"{row.name}: {row.why}"]


def _lines(forecast: ComparisonEstimate) -> Iterator[str]:
    return _probes(forecast) if forecast.writer else _comparison(forecast)


def _probes(forecast: ComparisonEstimate) -> Iterator[str]:
    comparison, size = forecast.comparison, forecast.sessions
    label = "  Probes" if comparison.cases else f"{comparison.label}, probes"
    if not size.at_most:
        yield f"{label}: nothing to run"
        return
    writing = (
        "1 request to write them, then " if forecast.writer and forecast.writer.seconds else ""
    )
    likely = count(math.ceil(size.likely), "session")
    yield f"{label}: {writing}{likely} likely, {size.at_most:,} at most"
    if comparison.reason and not comparison.cases:
        yield f"  It runs because {comparison.reason}."


def _comparison(forecast: ComparisonEstimate) -> Iterator[str]:
    comparison, size = forecast.comparison, forecast.sessions
    label = comparison.label
    cases = count(len(comparison.cases), "case")
    if forecast.first_cases < len(comparison.cases):
        cases = f"{forecast.first_cases} of {cases}"
    if not size.at_most and not forecast.regrades:
        yield f"{label}: {cases}, nothing to run"
        return
    has_lift = not comparison.is_routing and comparison.lift_cases != 0
    arms = ["head", *["base"] * bool(comparison.base), *["none"] * has_lift]
    repeats = count(comparison.repeats, "repeat") if comparison.repeats else "repeats as needed"
    shape = f" x {repeats} x {count(len(arms), 'variant')}"
    shape = ", a small look" if forecast.small_look else shape
    sessions = f"{math.ceil(round(size.likely, 6)):,}"
    if size.at_most > size.likely:
        sessions += f" likely, {size.at_most:,} at most"
    regrades = f"; {forecast.regrades:,} stored to judge" if forecast.regrades else ""
    yield f"{label}: {cases}{shape} = {sessions}{regrades}"
    if comparison.reason:
        yield f"  It runs because {comparison.reason}."
    is_whole = comparison.sample_size is None and not (comparison.members or forecast.small_look)
    if forecast.too_small and is_whole:
        yield "  " + TOO_SMALL.format(path=comparison.path)
