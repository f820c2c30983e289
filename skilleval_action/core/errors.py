"""Errors whose text is meant for the user, and the exit statuses."""

from enum import IntEnum


class Exit(IntEnum):
    PASS = 0
    DROPPED = 1
    BAD_INPUT = 2
    UNMEASURED = 3


class InputError(Exception):
    """Bad input or settings. The text names the file or setting, and what to do."""
