"""Divides a comparison's false-red limit between its tests, and bounds their sessions."""

import math

from skilleval_action.gate import thresholds, tuning
from skilleval_action.gate.types import GateInput

USUAL_ERROR = 0.05


def _error(inputs: GateInput) -> float:
    return inputs.settings.false_red_rate / max(1, inputs.comparisons)


def threshold_error(inputs: GateInput) -> float:
    share = tuning.THRESHOLDS_SHARE if inputs.question == "change" else 1
    return _error(inputs) * share / max(1, len(thresholds.against(inputs)))


def faults_error(inputs: GateInput) -> float:
    return _error(inputs) * tuning.FAULTS_SHARE


def drop_error(inputs: GateInput) -> float:
    return _error(inputs) * (
        1 - tuning.FAULTS_SHARE - (tuning.THRESHOLDS_SHARE if thresholds.against(inputs) else 0)
    )


def gain_error(inputs: GateInput) -> float:
    """The limit on a false `improved`, which takes nothing from the false-red limit."""
    return _error(inputs)


def sessions(inputs: GateInput, cases: float) -> int:
    """The most sessions for one test on so many cases."""
    strictness = max(1, math.log(_error(inputs)) / math.log(USUAL_ERROR))
    return round((tuning.SESSIONS + tuning.SESSIONS_A_CASE * cases) * strictness)
