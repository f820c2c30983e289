"""A rule as the writer states it, within the limits that any reply is held to."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import StringConstraints, field_validator, model_validator

from skilleval_action.core.content import Frozen
from skilleval_action.core.tree import ancestors, join

AskedBy = Literal["head", "base", "both"]

MAX_PROMPT, MAX_FILE_CHARACTERS, MAX_FILES, MAX_CLAIMS = 6000, 12_000, 8, 6
MAX_QUOTATION = 3000

_Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=600)]
_Quotation = Annotated[str, StringConstraints(max_length=MAX_QUOTATION)]
_PLAIN_PATH = re.compile(r"[\w.@+\[(][\w.@+\[\]() /-]{0,199}")
_CONFIGURES_THE_AGENT = re.compile(
    r"(?i)(^|/)\.(git|claude|codex|agents|pi|gemini|opencode|mcp\.json)(/|$)"
)
# Skills keep notes directly in these folders, and no agent loads those by itself.
_NOTES = re.compile(r"(?i)\.(agents|claude)/(?!(agents|claude|skill)\.)[\w-]+\.(md|txt)")


class WrittenRule(Frozen):
    """One rule of a skill, and the probe that tests it."""

    rule: _Sentence
    before: _Quotation = ""
    after: _Quotation = ""
    """The words of base and of head that ask for the rule. Empty where that version does not."""
    case: _Quotation = ""
    """A dev case that runs instead of `prompt`."""
    checks: tuple[int, ...] = ()
    """Which of that case's checks test the rule, from 1. By default all do."""
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_PROMPT)] = ""
    files: Mapping[str, str] = {}
    claims: tuple[_Sentence, ...] = ()

    @property
    def asked_by(self) -> AskedBy:
        return "base" if not self.after else "both" if self.before else "head"

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        stated = {key: value for key, value in data.items() if value not in (None, "null")}
        if isinstance(stated.get("claims"), str):
            stated["claims"] = [stated["claims"]]
        return stated | ({"case": str(stated["case"])} if "case" in stated else {})

    @field_validator("files", mode="before")
    @classmethod
    def _by_path(cls, files: Any) -> Any:
        if isinstance(files, list) and all(isinstance(file, dict) for file in files):
            return {file.get("path") and str(file["path"]): file.get("content") for file in files}
        return files

    @field_validator("files")
    @classmethod
    def _inside_the_workspace(cls, files: Mapping[str, str]) -> Mapping[str, str]:
        placed = {join(".", path) or ".": text for path, text in files.items()}
        folders = {".", *(folder for path in placed for folder in ancestors(path))}
        if not all(map(_PLAIN_PATH.fullmatch, files)) or not folders.isdisjoint(placed):
            raise ValueError("a file must have a plain path inside the workspace")
        if any(_CONFIGURES_THE_AGENT.search(p) and not _NOTES.fullmatch(p) for p in placed):
            raise ValueError("a file must not configure git or the agent")
        return placed

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        too_many = len(self.files) > MAX_FILES or len(self.claims) > MAX_CLAIMS
        if too_many or sum(map(len, self.files.values())) > MAX_FILE_CHARACTERS:
            raise ValueError("the probe is too large")
        return self


class Reply(Frozen):
    """The rules of a reply that are well formed, and how many others it had."""

    rules: tuple[WrittenRule, ...] = ()
    malformed: int = 0
