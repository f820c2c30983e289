"""The list of check types. After a change, run `python -m skilleval_action.suites.json_schema`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Union, get_args

from pydantic import Field

from skilleval_action.checks.base import BaseCheck

_NAMES = (
    "claim:Claim",
    "text_match:TextMatch",
    "label:Label",
    "json_match:JsonMatch",
    "file_exists:FileExists",
    "command:CommandPasses",
    "used:Used",
    "skill_fired:SkillFired",
    "custom_grader:CustomGrader",
    "findings:Findings",
    "prose_heuristic:ProseHeuristic",
)
CLASSES: tuple[type[BaseCheck], ...] = tuple(resolve_name(f"{__package__}.{n}") for n in _NAMES)
BY_TYPE = {name: cls for cls in CLASSES for name in get_args(cls.model_fields["type"].annotation)}
"""Each class, by the `type` that suites write."""

if TYPE_CHECKING:
    Check = BaseCheck
else:
    Check = Annotated[Union[CLASSES], Field(discriminator="type")]  # noqa: UP007
