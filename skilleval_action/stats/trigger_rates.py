"""How well a skill fires when it should, and only then."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from skilleval_action.stats.intervals import z95


class RateInterval(NamedTuple):
    """A share and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Rates:
    """A rate with nothing to count is None."""

    precision: RateInterval | None
    recall: RateInterval | None
    f1: RateInterval | None
    false_trigger_rate: RateInterval | None


def share(hits: float, misses: float) -> RateInterval | None:
    """With Wilson's interval."""
    total = hits + misses
    if not total:
        return None
    z = z95()
    centre = (hits + z**2 / 2) / (total + z**2)
    reach = z * math.sqrt(hits * misses / total + z**2 / 4) / (total + z**2)
    return RateInterval(
        hits / total, centre - reach if hits else 0.0, centre + reach if misses else 1.0
    )


def rates(true_pos: float, false_pos: float, false_neg: float, true_neg: float) -> Rates:
    # F1 rises with the share of true positives among all but true negatives, so that share's
    # interval carries over.
    overlap = share(true_pos, false_pos + false_neg)
    return Rates(
        precision=share(true_pos, false_pos),
        recall=share(true_pos, false_neg),
        f1=RateInterval(*(2 * x / (1 + x) for x in overlap)) if overlap else None,
        false_trigger_rate=share(false_pos, true_neg),
    )
