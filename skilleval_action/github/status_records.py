"""Each run's new records, kept in the link of the commit status that it posts.

GitHub has no conditional update of a comment, so one run can overwrite what another has just
written. Statuses are only ever added, and the lost records are read back from them.
"""

from collections.abc import Iterable, Iterator

from skilleval_action.github import state_encoding
from skilleval_action.github.api import Status
from skilleval_action.github.pr_state import PrState

MAX_PACKED = 1_600
"""Keeps a link under 2,000 characters. What does not fit is left out, reds and accepts last."""
VOID = "void"
"""The anchor with which a command that reported failure takes its entry back."""
TAG = 0
"""Stands for the pull request's number in the entries of a tag's gate."""


def entry(pull: int, state: PrState, keys: Iterable[str]) -> str:
    """Pack the state, with only the records under `keys`, for the end of a status's link."""
    return f"~{pull}~{state_encoding.pack(state.only(keys), MAX_PACKED)}"


def entries(pull: int, statuses: Iterable[Status]) -> Iterator[PrState]:
    """Read a pull request's entries from a commit's statuses, which come newest first."""
    void = set()
    for status in statuses:
        packed = status.anchor.partition(f"~{pull}~")[2]
        if status.anchor == VOID:
            void.add(status.run_url)
        elif packed and status.run_url in void:
            void.remove(status.run_url)
        elif packed:
            yield state_encoding.unpack(packed)
