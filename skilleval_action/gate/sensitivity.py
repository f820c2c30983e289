"""The smallest drop that a comparison would usually catch, by a formula fitted to simulations."""

import math
from statistics import fmean

from skilleval_action.gate import error_budget, small_look, tuning
from skilleval_action.gate.correlation import DesignEffect
from skilleval_action.gate.observations import Observations, scores, sessions_in
from skilleval_action.stats.intervals import variance

USUAL_NOISE = 0.05
"""The variance of one check between sessions, in a suite that has not been run."""
USUAL_PASS_RATE = 0.85
SCREEN = (0.36, 3.6)
CONFIRM = (0.5, 7.0)
"""For each stage, the weight of a score's coarseness and of its noise in the squared drop."""
LEAST_COARSE = 0.6
"""A change can make checks fail together that never did under base, however many there are."""
THIN_CACHE = 1.15
NEAR_ENOUGH = 0.7
"""A drop must be this part of the slightest harm that the gate looks for."""


def detectable_drop(seen: Observations, cases: float = 1, checks: float = 1) -> float | None:
    """The drop of all of base's cases that is caught four times in five, or None.

    `cases` and `checks` multiply the suite's cases and each case's checks.
    """
    inputs = seen.inputs
    if small_look.applies(inputs):
        return None
    # A drop is caught or missed on the cases that a comparison starts with.
    first = Observations(inputs)
    count = len(first.base_cases)
    design_effect = DesignEffect(inputs.cases)
    coarse = squares = freedom = 0.0
    means, well_known = [], 0
    for case in first.base_cases:
        design_effect.add(
            "base", case, [r for r in seen.known("base", case) if r.score is not None]
        )
        coarse += inputs.cases[case].coarseness ** 2 / count
        well_known += len(scores(seen.cached["base"][case])) > 1
        if known := scores(seen.known("base", case)):
            means.append(fmean(known))
        if len(known) > 1:
            squares += variance(known) * (len(known) - 1)
            freedom += len(known) - 1
    guessed = 2 * math.sqrt(count)  # How many sessions the usual noise counts for.
    noise = (squares + guessed * USUAL_NOISE * coarse) / (freedom + guessed) / checks
    coarse = min(1, max(LEAST_COARSE, design_effect.value * coarse / checks))

    room = (inputs.settings.max_sessions or math.inf) - cases * sessions_in(
        first.first_look(first.cases)
    )
    pairs = min(room, error_budget.sessions(inputs, cases * len(first.cases))) / 2
    evidence = -math.log(error_budget.drop_error(inputs))
    if pairs < evidence * 1.5:  # A pair does little more than double it, however large the drop.
        return None
    screen = (SCREEN[0] * coarse + SCREEN[1] * noise) / (count * cases)
    screen *= THIN_CACHE ** (2 - 2 * well_known / count)
    confirm = (CONFIRM[0] * coarse + CONFIRM[1] * noise) * evidence / pairs
    size = cases * checks * sum(len(inputs.cases[case].weights) for case in first.base_cases)
    slightest = float(tuning.KEPT[1 if size >= tuning.LARGE_SUITE else 2])
    drop = max(math.sqrt(max(screen, confirm)), NEAR_ENOUGH * (1 - slightest))
    if margin := inputs.settings.margin:
        drop = margin + max(drop, 2 * evidence / pairs)
    return drop if drop <= (fmean(means) if means else USUAL_PASS_RATE) else None
