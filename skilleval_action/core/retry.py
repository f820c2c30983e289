"""The retry policy: which failed requests and sessions are tried again, how often and how soon."""

from collections.abc import Sequence

from skilleval_action.core.outcome import SKILL_FAULTS, Reason
from skilleval_action.core.work import Work

TRANSIENT = frozenset({Reason.RATE_LIMIT, Reason.SERVER_ERROR, Reason.CONNECTION})
"""The same request may well succeed a little later."""
OUTAGES = TRANSIENT | {Reason.UNKNOWN}
"""A new session or judge call may well succeed a little later."""
LIMITS = frozenset(
    {
        Reason.TIMEOUT,
        Reason.TURN_LIMIT,
        Reason.PROMPT_TOO_LONG,
        Reason.OUTPUT_LIMIT,
        Reason.WORKSPACE_LIMIT,
    }
)
"""Never retried: such a session costs the most, and would most likely end the same way."""

FIRST_REQUEST_RETRIES = 2
LATER_REQUEST_RETRIES = 7
"""More, since giving up would throw away what the session has paid for."""
MAX_SKILL_FAULTS = 2
MAX_ATTEMPTS = {
    Reason.RATE_LIMIT: 6,
    Reason.SERVER_ERROR: 4,
    Reason.CONNECTION: 3,
    Reason.UNKNOWN: 3,
    Reason.SETUP_FAILED: 2,
}
"""For a session or judge call, by the reason that it failed."""

FIRST_WAIT_SECONDS = 0.25
MAX_RETRY_AFTER_SECONDS = 120
"""A provider that asks for a longer wait stops the run."""


def backoff_seconds(retries: int) -> float:
    """Return how long to wait before the next try, after this many earlier retries."""
    return FIRST_WAIT_SECONDS * 2.0**retries


def finished(attempts: Sequence[Work]) -> bool:
    """Tell whether a session has an answer, met a limit, or used up its tries on skill faults."""
    reasons = [work.outcome.reason for work in attempts]
    faults = sum(reason in SKILL_FAULTS for reason in reasons)
    return None in reasons or not LIMITS.isdisjoint(reasons) or faults >= MAX_SKILL_FAULTS


def should_retry(failures: Sequence[Reason]) -> bool:
    """Tell whether a session or judge call gets another try after these failures in this run."""
    last = failures[-1]
    return last in SKILL_FAULTS or failures.count(last) < MAX_ATTEMPTS.get(last, 1)


def wait_seconds(failures: Sequence[Reason]) -> float:
    """Return how long a session or judge call waits after these failures."""
    return backoff_seconds(len(failures) - 1) if failures and failures[-1] in OUTAGES else 0
