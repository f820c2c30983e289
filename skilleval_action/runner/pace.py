"""How many sessions run at once: fewer when the provider pushes back, then more again."""

import time

DEFAULT_JOBS = 16
MAX_RETRY_AFTER_SECONDS = 120
FIRST_PAUSE_SECONDS = 0.5
LONGEST_OWN_PAUSE_SECONDS = 30


class Pace:
    def __init__(self, jobs: int | None) -> None:
        self.most = jobs or DEFAULT_JOBS
        self._allowed = float(self.most)
        self._resume_at = 0.0
        self._pause = FIRST_PAUSE_SECONDS

    @property
    def allowed(self) -> int:
        return int(self._allowed)

    @property
    def pause_left(self) -> float:
        return max(0.0, self._resume_at - time.monotonic())

    def throttled(self, retry_after: float | None) -> None:
        wait = self._pause if retry_after is None else retry_after
        # Sessions that were already running all hear of the same limit: that is one signal.
        if not self.pause_left:
            self._allowed = max(1, self._allowed / 2)
            self._pause = min(2 * self._pause, LONGEST_OWN_PAUSE_SECONDS)
        self._resume_at = max(self._resume_at, time.monotonic() + wait)

    def succeeded(self) -> None:
        self._allowed = min(self.most, self._allowed + 0.5)
        self._pause = FIRST_PAUSE_SECONDS
