"""The errors that a stage can raise, and descriptions of them that are safe to publish."""

import traceback

from skilleval_action.core.errors import InputError
from skilleval_action.github import actions_output
from skilleval_action.github.types import StageFailure

CANCELLED = "The run was cancelled. Re-run all jobs: it goes on where it stopped."
UNEXPECTED = "skilleval met a fault of its own ({kind}). The job's log shows where."


class ApiError(Exception):
    """A request failed. The text says which, and what to do."""


class Denied(ApiError):
    """GitHub refused, most often for want of a permission, so asking again is no use."""

    def __init__(self, text: str, status: int, said: str) -> None:
        super().__init__(text)
        self.status, self.said = status, said


def describe(error: BaseException) -> StageFailure:
    if isinstance(error, InputError | ApiError):
        return StageFailure(message=str(error), bad_input=isinstance(error, InputError))
    if isinstance(error, KeyboardInterrupt):
        return StageFailure(message=CANCELLED)
    # The place and not the text, which could quote a holdout case or a key.
    actions_output.print_line("".join(traceback.format_tb(error.__traceback__)))
    kind = error.strerror if isinstance(error, OSError) else None
    return StageFailure(message=UNEXPECTED.format(kind=kind or type(error).__name__))
