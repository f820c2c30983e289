"""The base of checks that read the answer or, given a `path`, the session's files."""

from skilleval_action.checks import binary_files
from skilleval_action.checks.base import AnswerCheck, CheckVerdict, GradedSession
from skilleval_action.checks.file_exists import NO_FILE
from skilleval_action.core.content import File
from skilleval_action.core.work import CannotGrade, is_by_product


class AnswerOrFileCheck(AnswerCheck):
    path: str | None = None
    """A workspace file or glob to look in, instead of the answer. Any one file may meet it."""

    @property
    def reads_only_answer(self) -> bool:
        return not self.path

    def grade_file(self, path: str, file: File, session: GradedSession) -> CheckVerdict | None:
        """Grade one file, or return None if it has no text. May raise CannotGrade."""
        return self.grade_text([file.text])

    def grade(self, session: GradedSession) -> CheckVerdict:
        if self.path is None:
            return super().grade(session)
        verdict = None
        unread: dict[str, CannotGrade | None] = {}
        for path in session.files.matching(self.path):
            if (file := session.files.read(path)) is None:
                continue
            try:
                found = self.grade_file(path, file, session)
            except CannotGrade as error:
                unread[path] = error
                continue
            if found is None:
                unread |= {} if is_by_product(path) else {path: None}
                continue
            verdict = CheckVerdict(met=found.met, evidence=f"{path}: {found.evidence}")
            if verdict.met:
                return verdict
        if unread:
            raise binary_files.unreadable(self.text, unread)
        # Or else "the file has no TODO" would reward writing no file. A glob may match nothing.
        must_exist = self.negate and not any(sign in self.path for sign in "*?")
        return verdict or CheckVerdict(met=must_exist, evidence=NO_FILE.format(path=self.path))
