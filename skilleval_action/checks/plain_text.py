"""Normalises text, so that characters which look the same compare as the same."""

import re
import unicodedata

_LOOK_ALIKES = {
    "'": "\u2018\u2019\u201b\u02bc\u2032",
    '"': "\u201c\u201d\u201f\u2033",
    "-": "\u2010\u2011\u2012\u2212",
    " ": "\u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f",
    "...": "\u2026",
    "fi": "\ufb01",
    "fl": "\ufb02",
}
TYPED = {ord(sign): typed for typed, signs in _LOOK_ALIKES.items() for sign in signs}
TYPED_IN_PATTERN = {sign: typed.replace(".", r"\.") for sign, typed in TYPED.items()}
_SIGNS = {typed: typed + signs for typed, signs in _LOOK_ALIKES.items() if len(typed) == 1}
_CLASSES = {sign: f"[{re.escape(signs)}]" for signs in _SIGNS.values() for sign in signs}
_IN_WORDS = re.compile(
    r"\\[pPN]\{[^{}]*\}|\[\^?\]?(?:\\.|[^\]\\])*+\]|\(\?[\w-]+[:)]"
    rf"|(?<=[^\W\d_])\\?(?P<sign>[{re.escape(''.join(_CLASSES))}])|\\."
)
_VERBOSE = re.compile(r"\(\?[a-zA-Z]*x")


def normalized(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n"))


def as_typed(text: str, table: dict[int, str] = TYPED) -> str:
    """Drop invisible characters, and make quotes, hyphens and spaces plain."""
    if text.isascii():
        return normalized(text)
    import regex

    return normalized(regex.sub(r"\p{Default_Ignorable_Code_Point}", "", text).translate(table))


def with_look_alikes(pattern: str) -> str:
    """Let each quote, hyphen or space after a letter of a pattern match its look-alikes too."""
    if _VERBOSE.search(pattern):
        return pattern
    return _IN_WORDS.sub(lambda found: _CLASSES.get(found["sign"], found[0]), pattern)
