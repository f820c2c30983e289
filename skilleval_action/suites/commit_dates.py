"""Reads the relative dates of a git workspace's commits."""

import re
from collections.abc import Sequence

from skilleval_action.core.documents import DocumentError

BAD_DATE = "a commit's `date` must be such as `3 days ago`, `yesterday` or `now`, within 50 years"
OUT_OF_ORDER = "`git.history` must be oldest first, but a `date` is before the one above it."

DAY = 86_400
UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": DAY, "week": 7 * DAY}
UNITS |= {"month": 30 * DAY, "year": 365 * DAY}
WORDS = {"now": 0, "today": 0, "yesterday": DAY}
MAX_AGE = 50 * UNITS["year"]

_AGO = re.compile(rf"([0-9]{{1,10}}|an?) ?({'|'.join(UNITS)})s? ago")


def ages(dates: Sequence[str | None]) -> list[int | None]:
    """Turn each commit's date, if it has one, into seconds before the session."""
    found = [None if date is None else _age(date) for date in dates]
    stated = [age for age in found if age is not None]
    if stated != sorted(stated, reverse=True):
        raise DocumentError(OUT_OF_ORDER)
    return found


def _age(date: str) -> int:
    text = " ".join(date.lower().split())
    age = WORDS.get(text)
    if found := _AGO.fullmatch(text):
        age = (int(found[1]) if found[1].isdigit() else 1) * UNITS[found[2]]
    if age is None or age > MAX_AGE:
        raise DocumentError(BAD_DATE, quote=date)
    return age
