"""The recorded verdict on one version of a skill, which spares measuring that version again."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from skilleval_action.core.content import Frozen
from skilleval_action.report.schema import Acceptance, Cause, RowVerdict, SkillReport, Split

MAX_TEXT = 300
FAILING = ("regressed", "unmeasured")
_TOO_LARGE = {"sessions", "diff", "problems", "not_understood"}


class Replaceable(Frozen):
    def replace(self, **changes: object) -> Self:
        return type(self)(**dict(self) | changes)


class Record(Replaceable):
    key: str = ""
    """A hash of the skill, suite, base and settings that the verdict rests on."""
    name: str
    path: str
    split: Split = "dev"
    verdict: RowVerdict
    causes: tuple[Cause, ...] = ()
    accepted: Acceptance | None = None
    details: Mapping[str, Any] = {}
    """The other fields of the report's row, as JSON. They are dropped when room runs out."""
    since: datetime
    """When this verdict was first shown."""
    current: bool = False
    """Whether the comment shows this version."""

    @classmethod
    def of(cls, row: SkillReport, since: datetime, current: bool) -> Self:
        """Keep enough of a row to repeat its line of the table and name the cases that broke."""
        cases = tuple(
            case.model_copy(
                update={
                    "prompt": case.prompt[:MAX_TEXT],
                    "checks": tuple(check[:MAX_TEXT] for check in case.checks),
                }
            )
            for case in row.cases
            if case.id in row.regressed_cases
        )
        short = row.model_copy(update={"cases": cases})
        return cls.model_validate({"row": short, "since": since, "current": current})

    def as_row(self) -> SkillReport:
        return SkillReport.model_validate({**self.details, **dict(self)})

    # The stored form is {row, since, current}. It stays so, because a repository's workflows can
    # pin different versions of the action and must read each other's records.
    @model_validator(mode="before")
    @classmethod
    def _from_stored(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "row" not in data:
            return data
        row = SkillReport.model_validate(data["row"])
        fields = row.model_dump(mode="json", exclude_defaults=True, exclude=_TOO_LARGE)
        details = {name: value for name, value in fields.items() if name not in cls.model_fields}
        return data | fields | {"details": details}

    @model_serializer(mode="wrap")
    def _to_stored(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = dump(self)
        outer = {name: fields.pop(name) for name in ("since", "current") if name in fields}
        details = fields.pop("details", {})
        return {"row": fields | details} | outer


def blocks(result: Record | SkillReport) -> bool:
    """Whether a result fails the check."""
    return result.verdict in FAILING and result.accepted is None


def has_errors(row: SkillReport) -> bool:
    return any(problem.level == "error" for problem in row.problems)


def rank(result: Record | SkillReport) -> int:
    """Order results on one version: the higher wins. A drop outranks an accepted "unmeasured"."""
    accepted = result.accepted is not None
    return {"unmeasured": 0, "regressed": 3}.get(result.verdict, 2) + accepted
