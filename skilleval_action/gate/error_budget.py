"""How a trial divides its false-red limit, and the most that it spends on a doubt."""

import math

from skilleval_action.gate import thresholds
from skilleval_action.gate.types import GateInput

FAULTS_SHARE = 0.1
CLAIMS_SHARE = 0.3
SESSIONS = 60
SESSIONS_A_CASE = 8
USUAL_ERROR = 0.05


def _error(trial: GateInput) -> float:
    return trial.settings.false_red_rate / max(1, trial.comparisons)


def claim_error(trial: GateInput) -> float:
    share = CLAIMS_SHARE if trial.question == "change" else 1
    return _error(trial) * share / max(1, len(thresholds.against(trial)))


def faults_error(trial: GateInput) -> float:
    return _error(trial) * FAULTS_SHARE


def drop_error(trial: GateInput) -> float:
    return _error(trial) * (1 - FAULTS_SHARE - (CLAIMS_SHARE if thresholds.against(trial) else 0))


def gain_error(trial: GateInput) -> float:
    """A false `improved` is no false red, and has a limit of its own."""
    return _error(trial)


def gain_sessions(trial: GateInput) -> int:
    """Good news is not worth much money."""
    return sessions(trial) // 3


def sessions(trial: GateInput, cases: float = 1) -> int:
    """For one doubt, were the suite `cases` times its size. A stricter limit gets more."""
    strictness = max(1, math.log(_error(trial)) / math.log(USUAL_ERROR))
    return round((SESSIONS + SESSIONS_A_CASE * len(trial.cases) * cases) * strictness)
