"""How many sessions run at once: fewer when the provider pushes back, then more again."""

import time

DEFAULT_JOBS = 16
FIRST_PAUSE_SECONDS = 0.5
LONGEST_OWN_PAUSE_SECONDS = 30
MAX_REFUSED_SECONDS = 180
"""Rate limits are counted by the minute, so one that lasts this long is not going to lift."""


class RateLimiter:
    def __init__(self, jobs: int | None) -> None:
        self.most = jobs or DEFAULT_JOBS
        self._allowed = float(self.most)
        self._resume_at = 0.0
        self._pause = FIRST_PAUSE_SECONDS
        self._refused_since: float | None = None

    @property
    def allowed(self) -> int:
        return int(self._allowed)

    @property
    def pause_left(self) -> float:
        return max(0.0, self._resume_at - time.monotonic())

    @property
    def refused_too_long(self) -> bool:
        """Whether the provider has refused every request for MAX_REFUSED_SECONDS."""
        since = self._refused_since
        return since is not None and time.monotonic() - since > MAX_REFUSED_SECONDS

    def throttled(self, retry_after: float | None) -> None:
        now = time.monotonic()
        self._refused_since = self._refused_since or now
        # Sessions that were already running all hear of the same limit: that is one signal.
        if not self.pause_left:
            self._allowed = max(1, self._allowed / 2)
            self._resume_at = now + (retry_after or self._pause)
            self._pause = min(2 * self._pause, LONGEST_OWN_PAUSE_SECONDS)
        self._resume_at = max(self._resume_at, now + (retry_after or 0))

    def answered(self) -> None:
        """Record that one request got through."""
        self._refused_since = None

    def succeeded(self) -> None:
        """Record that a whole session or judge call got through, and allow more at once."""
        self._allowed = min(self.most, self._allowed + 0.5)
        self._pause = FIRST_PAUSE_SECONDS
