"""Where the marks of the rounds' chart go, in percent of its width and height."""

from collections.abc import Mapping
from typing import NamedTuple

from skilleval_action.hillclimb.types import Climb, Measured, SplitName
from skilleval_action.report.chart_axis import Axis

STEPS = (0.02, 0.05, 0.1, 0.2, 0.25, 0.5)
MOST_STEPS = 6


class Mark(NamedTuple):
    split: SplitName
    at: float
    low: float
    high: float


class Column(NamedTuple):
    title: str
    verdict: str
    marks: list[Mark]


class Chart(NamedTuple):
    ticks: list[tuple[float, str]]
    wanted: float
    """The smallest gain worth having."""
    columns: list[Column]


def of(climb: Climb) -> Chart | None:
    rows: list[tuple[str, str, Mapping[SplitName, Measured]]] = [
        (str(round_.number), round_.verdict, round_.splits) for round_ in climb.rounds
    ]
    if climb.confirmation:
        rows.append(("Final", "fresh", climb.confirmation.splits))
    gains = [split.gain for _, _, splits in rows for split in splits.values()]
    if not gains:
        return None
    # A cost can grow many times over. Past a doubling it is drawn at the edge.
    low = max(-1, min(0, *(gain.low for gain in gains)))
    high = max(climb.aim.min_gain, *(gain.high for gain in gains))
    step = next((step for step in STEPS if (high - low) / step <= MOST_STEPS), STEPS[-1])
    axis = Axis.covering(low, high, step)

    def height(gain: float) -> float:
        return round(100 * (1 - axis.share(gain)), 2)

    def marks(splits: Mapping[SplitName, Measured]) -> list[Mark]:
        return [
            Mark(name, height(split.gain.delta), height(split.gain.low), height(split.gain.high))
            for name, split in splits.items()
        ]

    return Chart(
        ticks=[(height(value), label) for value, label in axis.ticks],
        wanted=height(climb.aim.min_gain),
        columns=[Column(title, verdict, marks(splits)) for title, verdict, splits in rows],
    )
