"""What each goal measures in a session, and how its figures are written."""

from collections.abc import Callable

from skilleval_action.hillclimb.types import Measured
from skilleval_action.pipeline import gate_inputs
from skilleval_action.report import number_format
from skilleval_action.runner import large_sessions
from skilleval_action.runner.types import JobResult
from skilleval_action.stats import group_sequential
from skilleval_action.stats.group_sequential import Evidence, Goal, Sample
from skilleval_action.stats.intervals import Interval

UNITS: dict[Goal, Callable[[float], str]] = {
    "quality": number_format.percent,
    "cost": "${:.4f}".format,
    "latency": "{:.2f} s".format,
    "length": "{:,.0f} characters".format,
}
NAMES: dict[Goal, str] = {
    "quality": "Pass rate",
    "cost": "Cost of a session",
    "latency": "Time of a session",
    "length": "Length of an answer",
}


def sample(run: JobResult, goal: Goal) -> Sample:
    if run.score is None:
        lost = run.grade.reason in gate_inputs.UNGRADABLE if run.grade else run.faults > 0
        return Sample(None, None, lost=lost)
    outcome = run.attempts[-1].outcome
    amounts = {
        "quality": run.score,
        "cost": outcome.usage.cost_usd,
        "latency": outcome.seconds,
        "length": large_sessions.answer_length(run.attempts[-1]),
    }
    return Sample(run.score, amounts[goal])


def measured(evidence: Evidence, goal: Goal) -> Measured:
    sums, interval = evidence.goal, group_sequential.interval
    return Measured(
        before=sums.before / sums.cases,
        after=sums.after / sums.cases,
        gain=interval(sums, goal),
        quality=None if goal == "quality" else interval(evidence.quality, "quality"),
    )


def shown(amount: float, goal: Goal) -> str:
    return UNITS[goal](amount)


def size(gain: float, goal: Goal) -> str:
    return f"{round(100 * gain, 1):g}" + (" points" if goal == "quality" else "%")


def change(gain: Interval, goal: Goal) -> str:
    unit = " points" if goal == "quality" else "% saved"
    delta, low, high = map(number_format.points, (gain.delta, gain.low, gain.high))
    return f"{delta}{unit} ({low} to {high})"


def summary(split: Measured, goal: Goal) -> str:
    quality = f", quality {change(split.quality, 'quality')}" if split.quality else ""
    levels = f"{shown(split.before, goal)} to {shown(split.after, goal)}"
    return f"{levels}, {change(split.gain, goal)}{quality}"
