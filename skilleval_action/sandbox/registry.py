"""The sandbox back ends, and which of them this machine uses."""

import sys

from skilleval_action.sandbox import bubblewrap, sandbox_runtime, unconfined
from skilleval_action.sandbox.base import Backend

BACKENDS: tuple[Backend, ...] = (
    sandbox_runtime if sys.platform == "darwin" else bubblewrap,
    unconfined,
)
"""In order of preference."""


def current() -> Backend:
    """Return the first back end that works here, or else the last, which confines nothing."""
    return next((backend for backend in BACKENDS if not backend.problem()), BACKENDS[-1])


def available() -> bool:
    return problem() is None


def problem() -> str | None:
    """Say why there is no sandbox and how to get one, or return None."""
    return current().problem() and BACKENDS[0].problem()
