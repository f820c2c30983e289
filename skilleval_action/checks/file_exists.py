"""The `file_exists` check."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from skilleval_action.checks.base import BaseCheck, CheckVerdict, GradedSession
from skilleval_action.core import excerpts

NO_FILE = "No file matches `{path}`"


class FileExists(BaseCheck):
    """The session left a file, link or folder that `path`, which may be a glob, names."""

    type: Literal["file_exists"] = "file_exists"
    path: str

    runs_code = False
    operand = "path"
    short_forms = ("file_not_exists",)
    verbs: ClassVar = {"file_exists": ("exists", "does not exist")}

    def grade(self, session: GradedSession) -> CheckVerdict:
        paths = session.files.matching(self.path)
        evidence = f"Found {', '.join(paths)}" if paths else NO_FILE.format(path=self.path)
        return CheckVerdict(met=bool(paths), evidence=excerpts.clip(evidence))

    def needed_tools(self) -> Iterable[str]:
        return ["write"]
