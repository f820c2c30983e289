"""The `equals`, `contains` and `regex` checks."""

import re
from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal

from skilleval_action.checks import binary_files, document_reader, final_message, safe_regex
from skilleval_action.checks.answer_or_file import AnswerOrFileCheck
from skilleval_action.checks.base import CheckVerdict, GradedSession
from skilleval_action.checks.document_reader import UnreadableDocument
from skilleval_action.checks.plain_text import (
    TYPED,
    TYPED_IN_PATTERN,
    as_typed,
    normalized,
    with_look_alikes,
)
from skilleval_action.core import excerpts
from skilleval_action.core.content import File
from skilleval_action.core.work import is_by_product

NO_VALUE = "a `{type}` check has an empty `value`, which every answer would match."
PARTLY_READ = "The rest has no match, and {part} was not read."
NOT_CALCULATED = (
    "Its formulas were never calculated, so their errors do not show. Have the skill recalculate "
    "it, or use a `command` check that does."
)

_REGEX_SYNTAX = re.compile(r"\\[A-Za-z]|\{[\d,]+\}|\[[^\]]{0,40}\]|\(\?[a-z]+\)")
_FORMULA_ERROR = re.compile(
    r"#(?:\((?:\?:)?)?(?:DIV|REF|NAME|VALUE|NUM|NULL|N\\?/A|SPILL|CALC)\b", re.I
)
_PATTERN_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]| ")
# After a hyphen, and in Chinese and Japanese, a line wraps with no space.
_WRAP_IN_WORD = re.compile(r"(?<=\w-)\n|(?<=[\u3000-\u9fff\uff00-\uffef])\n(?=[\u3000-\u9fff])")


class TextMatch(AnswerOrFileCheck):
    """The answer, or a file at `path`, equals or contains `value`, or matches it as a regex."""

    type: Literal["equals", "contains", "regex"]
    value: str
    ignore_case: bool = False

    runs_code = False
    operand = "value"
    short_forms = (
        *("not_equals", "not_contains", "not_regex", "iequals", "icontains", "iregex"),
        *("not_icontains", "file_contains", "file_matches", "starts_with", "ends_with"),
    )
    verbs: ClassVar = {
        "equals": ("equals", "does not equal"),
        "contains": ("contains", "does not contain"),
        "regex": ("matches", "does not match"),
    }

    def grade_text(self, messages: Sequence[str]) -> CheckVerdict:
        """`equals` and anchors read the final message. A phrase may be in any message."""
        anywhere = safe_regex.without_anchors(self.value) if self.type == "regex" else self.value
        if self.type != "equals" and anywhere == self.value:
            return _match(self, "\n\n".join(messages))
        final = final_message.final(messages)
        verdict = _match(self, final)
        others = [text for text in messages if text != final]
        if verdict.met or not others:
            return verdict
        if self.type == "regex":
            # `(^|\s)word` needs no anchor to match.
            elsewhere = _match(self.model_copy(update={"value": anywhere}), "\n\n".join(others))
            verdict = elsewhere if elsewhere.met else verdict
        # A case may ask for the very word that others sign off with.
        if messages[-1] != final and not self.negate and not verdict.met:
            asks_for_words = self.type == "equals" or safe_regex.is_literal(self.value)
            if asks_for_words and (last := _match(self, messages[-1])).met:
                return last
        return verdict

    def grade_file(self, path: str, file: File, session: GradedSession) -> CheckVerdict | None:
        extension = document_reader.extension(path, file)
        if not extension and not binary_files.is_binary(file):
            return _match(self, file.text)
        if binary_files.is_signature(self.value, file):
            return _match(self, file.text if binary_files.is_binary(file) else "")
        if not extension or is_by_product(path):
            return None
        document = session.documents.read(path, file)
        verdict = _match(self, document.text)
        if not verdict.met and extension == ".pdf":
            unwrapped = _match_across_lines(self, document.text)
            verdict = unwrapped if unwrapped.met else verdict
        if not verdict.met and document.unread:
            raise UnreadableDocument(PARTLY_READ.format(part=excerpts.clip(document.unread[0])))
        if not verdict.met and document.has_uncalculated and _FORMULA_ERROR.search(self.value):
            raise UnreadableDocument(NOT_CALCULATED)
        return verdict

    def load_error(self) -> str | None:
        return None if self.value or self.type == "equals" else NO_VALUE.format(type=self.type)

    def problem(self) -> str | None:
        return safe_regex.problem(self.value) if self.type == "regex" else None

    def expected_texts(self) -> Iterable[str]:
        return [_REGEX_SYNTAX.sub(" ", self.value) if self.type == "regex" else self.value]

    @property
    def expected_answer(self) -> str | None:
        return None if self.negate else self.value

    @property
    def requires_text(self) -> bool:
        return self.type == "contains" and not self.negate


def _comparable(check: TextMatch, text: str) -> tuple[str, str]:
    """Put the text and the check's value in the form in which they are compared."""
    is_pattern = check.type == "regex"
    words = re.sub(r"\\\w", "", check.value) if is_pattern else check.value
    # A check for a curly quote or a zero-width space alone is about that very character.
    about_signs = all(ord(sign) < 128 and not sign.isalnum() for sign in as_typed(words))
    if about_signs:
        return normalized(text), normalized(check.value)
    if is_pattern and not safe_regex.is_literal(check.value):
        return normalized(text), with_look_alikes(normalized(check.value))
    return as_typed(text), as_typed(check.value, TYPED_IN_PATTERN if is_pattern else TYPED)


def _match_across_lines(check: TextMatch, text: str) -> CheckVerdict:
    """Match with a space standing for the end of a line too, since a PDF's lines wrap anywhere."""
    text = _WRAP_IN_WORD.sub("", text)
    if check.type == "regex" and not safe_regex.is_literal(check.value):
        value = _PATTERN_TOKEN.sub(lambda m: r"\s" if m[0] in (" ", r"\ ") else m[0], check.value)
    else:
        text, value = text.replace("\n", " "), check.value.replace("\n", " ")
    return _match(check.model_copy(update={"value": value}), text)


def _match(check: TextMatch, text: str) -> CheckVerdict:
    text, value = _comparable(check, text)
    if check.type == "equals":
        got, wanted = text.strip(), value.strip()
        same = got.casefold() == wanted.casefold() if check.ignore_case else got == wanted
        return CheckVerdict(met=same, evidence=f"Got `{excerpts.clip(got)}`")
    if check.type == "regex":
        found = safe_regex.search(value, text, ignore_case=check.ignore_case)
        start, end = found.span() if found else (-1, -1)
    else:
        start = text.casefold().find(value.casefold()) if check.ignore_case else text.find(value)
        end = start + len(value)
    if start < 0:
        return CheckVerdict(met=False, evidence=f"No match for `{excerpts.clip(check.value)}`")
    return CheckVerdict(met=True, evidence=f"Found {excerpts.around(text, start, end)}")
