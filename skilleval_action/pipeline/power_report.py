"""What the gate could show of the next change to a skill, and at what cost: `skilleval power`."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from skilleval_action.core.content import Frozen
from skilleval_action.core.text import count
from skilleval_action.gate import power, sequential
from skilleval_action.pipeline.comparison_run import MAX_CACHED_A_CASE, ComparisonRun
from skilleval_action.pipeline.estimate import ComparisonEstimate
from skilleval_action.report.number_format import dollars, percent

SCENARIOS = {"harmless": "harmless", "suite": "all cases {drop} worse", "case": "one case broken"}
FROM_STORED = "Simulated from {sessions}."
FROM_TYPICAL = "Simulated for a typical suite of this shape. `skilleval run {path}` sharpens it."
TOO_SMALL = "Too small to show any but a large drop."


class PricedScenario(Frozen):
    scenario: power.Scenario
    drop: float
    red: float
    pulls: int
    sessions: float
    cost_usd: float | None


class PricedOption(Frozen):
    cases: int
    checks: float
    detectable_drop: float | None
    sessions: float
    cost_usd: float | None


class PowerReport(Frozen):
    name: str
    path: str
    split: str
    model: str | None
    stored_sessions: int
    detectable_drop: float | None
    too_small: bool
    most_sessions: int
    catches: tuple[PricedScenario, ...]
    options: tuple[PricedOption, ...]
    """The suite as it is comes first."""


def of(run: ComparisonRun, forecast: ComparisonEstimate) -> PowerReport:
    """Simulate the gate on the stored sessions of this comparison's head."""
    comparison = run.comparison
    stored = [results[:MAX_CACHED_A_CASE] for results in run.stored_results()]
    gate_input = replace(
        run.gate_input,
        question="change",
        cached={"base": stored},
        comparisons=1,
        measure_lift=False,
    )
    cost_of = replace(forecast, regrades=0).cost_of
    return PowerReport(
        name=comparison.name,
        path=comparison.path,
        split=comparison.split,
        model=run.agent.info.model,
        stored_sessions=sum(map(len, stored)),
        detectable_drop=power.detectable_drop(gate_input),
        too_small=power.too_small(gate_input),
        most_sessions=sequential.size(gate_input).at_most,
        catches=tuple(
            PricedScenario(**asdict(row), cost_usd=cost_of(row.sessions))
            for row in power.simulate(gate_input)
        ),
        options=tuple(
            PricedOption(**asdict(row), cost_usd=cost_of(row.sessions))
            for row in power.options(gate_input)
        ),
    )


def lines(report: PowerReport) -> Iterator[str]:
    label = ", ".join(filter(None, (report.split, report.model)))
    yield f"{report.name} ({label}): {_suite(report.options[0])}"
    if report.too_small:
        yield TOO_SMALL
    yield f"\n  {'A change that is':34}{'Red':>8}{'Sessions':>10}{'Cost':>10}"
    for catch in report.catches:
        scenario = SCENARIOS[catch.scenario].format(drop=_points(catch.drop))
        yield f"  {scenario:34}{percent(catch.red):>8}{_spending(catch)}"
    yield f"\n  {'A suite of':27}{'Shows a drop of':>15}{'Sessions':>10}{'Cost':>10}"
    for option in report.options:
        yield f"  {_suite(option):27}{_points(option.detectable_drop):>15}{_spending(option)}"
    source = FROM_STORED if report.stored_sessions else FROM_TYPICAL
    yield (
        f'\n"Shows" is caught 4 times in 5; its sessions are for a harmless change. '
        f"The most for any change is {report.most_sessions:,}."
    )
    yield source.format(sessions=count(report.stored_sessions, "stored session"), path=report.path)


def _suite(option: PricedOption) -> str:
    return f"{count(option.cases, 'case')} of {count(round(option.checks), 'check')}"


def _points(drop: float | None) -> str:
    return "no size" if drop is None else count(round(100 * drop), "point")


def _spending(row: PricedScenario | PricedOption) -> str:
    return f"{row.sessions:>10,.0f}{dollars(row.cost_usd):>10}"
