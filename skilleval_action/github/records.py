"""The recorded verdict on one version of a skill, which spares measuring that version again."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from skilleval_action.core.content import Frozen
from skilleval_action.report.intended_changes import EDITED_ID
from skilleval_action.report.schema import Acceptance, Cause, RowVerdict, SkillReport, Split

MAX_TEXT = 300
MAX_UNTESTED = 20
FAILING = ("regressed", "unmeasured")
_LEFT_OUT = {"sessions", "diff", "problems", "not_understood", "advisory"}
"""Too large to keep or, for `advisory`, read from base's settings in each run."""
_OUTER = ("since", "current", "commit", "base", "asked")
_PROBE = {"sessions": (), "prompt": "", "files": {}, "claims": (), "quotation": ""}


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
    commit: str = ""
    """The pull request's head when a maintainer accepted this."""
    base: str = ""
    """For an accepted set-up, the base branch's commit at that time."""
    asked: bool = False
    """Whether a maintainer has asked to measure this after it was waived."""

    @classmethod
    def of(cls, row: SkillReport, since: datetime, current: bool) -> Self:
        """Keep enough of a row to repeat its line of the table and name what broke, and where."""
        edited = (EDITED_ID.format(id=case) for case in row.regressed_cases)
        named = {*row.regressed_cases, *edited, *row.unconfirmed_cases}
        cases = tuple(
            case.model_copy(
                update={
                    "prompt": case.prompt[:MAX_TEXT],
                    "checks": tuple(check[:MAX_TEXT] for check in case.checks),
                }
            )
            for case in row.cases
            if case.id in named
        )
        rules = tuple(
            rule.model_copy(update=_PROBE | {"rule": rule.rule[:MAX_TEXT]}) for rule in row.rules
        )
        short = row.model_copy(
            update={"cases": cases, "rules": rules, "untested": row.untested[:MAX_UNTESTED]}
        )
        return cls.model_validate({"row": short, "since": since, "current": current})

    def as_row(self) -> SkillReport:
        return SkillReport.model_validate({**self.details, **dict(self)})

    # The stored form has {row, since, current}. It stays so, because a repository's workflows can
    # pin different versions of the action and must read each other's records.
    @model_validator(mode="before")
    @classmethod
    def _from_stored(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "row" not in data:
            return data
        row = SkillReport.model_validate(data["row"])
        fields = row.model_dump(mode="json", exclude_defaults=True, exclude=_LEFT_OUT)
        details = {name: value for name, value in fields.items() if name not in cls.model_fields}
        return data | fields | {"details": details}

    @model_serializer(mode="wrap")
    def _to_stored(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = dump(self)
        outer = {name: fields.pop(name) for name in _OUTER if name in fields}
        details = fields.pop("details", {})
        return {"row": fields | details} | outer


def blocks(result: Record | SkillReport) -> bool:
    """Whether a result fails the check, unless its skill is advisory."""
    return result.verdict in FAILING and result.accepted is None


def is_accepted_drop(record: Record) -> bool:
    """Whether a drop in quality was accepted. Accepting that cases were removed is not one."""
    dropped = record.verdict == "regressed" and "cases_removed" not in record.causes
    return dropped and record.accepted is not None


def is_waiting(result: Record | SkillReport) -> bool:
    """Whether a result is still to be measured, whether or not it blocks meanwhile."""
    return bool(result.key) and rank(result) == 0


def has_errors(row: SkillReport) -> bool:
    return any(problem.level == "error" for problem in row.problems)


def rank(result: Record | SkillReport) -> int:
    """Order results on one version: the higher wins. A drop outranks an accepted "unmeasured"."""
    if (result.verdict, result.split) == ("skipped", "dev"):
        return 0  # A skill with no evals, whose probes have not run.
    accepted = result.accepted is not None and result.verdict in FAILING
    return {"unmeasured": 0, "regressed": 3}.get(result.verdict, 2) + accepted
