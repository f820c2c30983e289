"""When an invalid session is tried again."""

from collections import Counter
from collections.abc import Sequence

from skilleval_action.core.outcome import SKILL_FAULTS, Reason
from skilleval_action.core.work import Work

MAX_FAULTS = 2
LIMITS = frozenset(
    {
        Reason.TIMEOUT,
        Reason.TURN_LIMIT,
        Reason.PROMPT_TOO_LONG,
        Reason.OUTPUT_LIMIT,
        Reason.WORKSPACE_LIMIT,
    }
)
"""A session that ran into one of these is the dearest kind, and would most likely do so again."""
OUTAGES = frozenset({Reason.RATE_LIMIT, Reason.SERVER_ERROR, Reason.CONNECTION, Reason.UNKNOWN})
MAX_ATTEMPTS = {
    Reason.RATE_LIMIT: 6,
    Reason.SERVER_ERROR: 4,
    Reason.CONNECTION: 3,
    Reason.UNKNOWN: 3,
    Reason.SETUP_FAILED: 2,
}
FIRST_WAIT_SECONDS = 0.25


def finished(attempts: Sequence[Work]) -> bool:
    """It has an answer, or met a limit, or the skill's own faults have used up its tries."""
    reasons = [work.outcome.reason for work in attempts]
    faults = sum(reason in SKILL_FAULTS for reason in reasons)
    return None in reasons or not LIMITS.isdisjoint(reasons) or faults >= MAX_FAULTS


def worth_another(reasons: Sequence[Reason]) -> bool:
    """After these failures in this run."""
    last = reasons[-1]
    return last in SKILL_FAULTS or Counter(reasons)[last] < MAX_ATTEMPTS.get(last, 1)


def wait_seconds(reasons: Sequence[Reason]) -> float:
    return FIRST_WAIT_SECONDS * 2.0 ** (len(reasons) - 1) if reasons[-1] in OUTAGES else 0
