"""Checks on plain text: equals, contains, regex and label."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import regex

from skilleval_action.grading import excerpts, final_message, safe_regex
from skilleval_action.grading.types import CheckVerdict
from skilleval_action.suites.types import Label, TextMatch

_DENIAL = re.compile(r"(?:\bnot|\bno|\bnon|\bnever|n['’]t|\brather than)(?: an?)?[\s*_`'\"-]*$")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_LOOK_ALIKES = {
    "'": "\u2018\u2019\u201b\u02bc\u2032",
    '"': "\u201c\u201d\u201f\u2033",
    "-": "\u2010\u2011\u2012\u2212",
    " ": "\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f",
    "...": "\u2026",
    "fi": "\ufb01",
    "fl": "\ufb02",
}
_TYPED = {ord(sign): typed for typed, signs in _LOOK_ALIKES.items() for sign in signs}
_TYPED_IN_PATTERN = {sign: typed.replace(".", r"\.") for sign, typed in _TYPED.items()}


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n"))


def as_typed(text: str, table: dict[int, str] = _TYPED) -> str:
    """The text without invisible characters, and with plain quotes, hyphens and spaces."""
    return _plain(text if text.isascii() else _INVISIBLE.sub("", text).translate(table))


def _comparable(check: TextMatch, text: str) -> tuple[str, str]:
    """The text and the check's value, each in the form in which they are compared."""
    is_pattern = check.type == "regex"
    words = re.sub(r"\\\w", "", check.value) if is_pattern else check.value
    # A check for a curly quote or a zero-width space alone is about that very character.
    about_signs = all(ord(sign) < 128 and not sign.isalnum() for sign in as_typed(words))
    if about_signs or (is_pattern and not safe_regex.is_literal(check.value)):
        return _plain(text), _plain(check.value)
    return as_typed(text), as_typed(check.value, _TYPED_IN_PATTERN if is_pattern else _TYPED)


def match(check: TextMatch, said: Sequence[str]) -> CheckVerdict:
    """`equals` and anchors read the final message. A phrase may be in any message."""
    anywhere = safe_regex.without_anchors(check.value) if check.type == "regex" else check.value
    if check.type != "equals" and anywhere == check.value:
        return _match(check, "\n\n".join(said))
    final = final_message.final(said)
    verdict = _match(check, final)
    others = [text for text in said if text != final]
    if verdict.met or not others:
        return verdict
    if check.type == "regex":
        # `(^|\s)word` needs no anchor to match.
        elsewhere = _match(check.model_copy(update={"value": anywhere}), "\n\n".join(others))
        verdict = elsewhere if elsewhere.met else verdict
    # A case may ask for the very word that others sign off with.
    if said[-1] != final and not check.negate and not verdict.met:
        asks_for_words = check.type == "equals" or safe_regex.is_literal(check.value)
        if asks_for_words and (last := _match(check, said[-1])).met:
            return last
    return verdict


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
        return CheckVerdict(met=False, evidence=f"No match for `{excerpts.clip(value)}`")
    return CheckVerdict(met=True, evidence=f"Found {excerpts.around(text, start, end)}")


def _folded(text: str) -> str:
    return re.sub(r"[ _-]+", " ", as_typed(text).casefold())


def _standing_alone(labels: Collection[str], text: str) -> set[str]:
    """The labels that are alone on a line, or after a colon."""
    ends = (line.rpartition(":")[2].strip(" \t*`'\".!#>") for line in text.splitlines())
    return {end for end in ends if end in labels}


def _picked(labels: Collection[str], said: Sequence[str]) -> set[str]:
    longest_first = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    mention = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")
    for text in map(_folded, (said[-1], final_message.final(said))):
        if alone := _standing_alone(labels, text):
            return alone
        if mentions := list(mention.finditer(text)):
            return {
                m[0]
                for m in mentions
                if not _DENIAL.search(text, max(0, m.start() - 24), m.start())
            }
    # An earlier message may wonder about a label, so only a stated one counts there.
    earlier = (_standing_alone(labels, _folded(text)) for text in reversed(said))
    return next(filter(None, earlier), set())


def label(check: Label, said: Sequence[str]) -> CheckVerdict:
    labels = {_folded(name): name for name in (*check.labels, check.value)}
    picked = _picked(labels, said)
    names = ", ".join(sorted(labels[name] for name in picked)) or "none of the labels"
    return CheckVerdict(met=picked == {_folded(check.value)}, evidence=f"Picked {names}")
