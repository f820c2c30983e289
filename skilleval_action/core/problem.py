"""An error or a warning about a file of the repository."""

from typing import Literal

from pydantic import Field

from skilleval_action.core.content import Frozen


class Problem(Frozen):
    level: Literal["error", "warning"]
    file: str
    message: str
    line: int | None = None
    case: str | None = Field(default=None, exclude=True)
    """The id of the one case that has it. The suite's other cases can still run.

    It is never written out, since a holdout case's id may be made from its name.
    """
