"""Tells the secrets among variables and headers from the settings that stand beside them."""

import re

SHORTEST_SECRET = 8
"""Shorter values, such as `true`, stand in too much ordinary text."""

_SECRET_WORD = re.compile(
    r"(api|access|app|auth|private|secret)?keys?|.*(token|secret|password|passwd|credential)s?"
    r"|auth|authorization|authentication|cookie|signature|jwt|pat|pass|webhook"
)
_SETTING_WORD = re.compile(
    "region|zone|env|environment|name|namespace|project|cluster|model|mode|version|provider|title|beta"
)
_PLACE_WORD = re.compile("url|uri|host|endpoint|domain|path|file|dir|home|sock|referer|origin")
_SECRET_PLACES = frozenset({"secret", "private", "signed", "webhook"})
# A long run of letters with digits, or of both cases; or a UUID.
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])((?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{12,}"
    r"|(?=[a-z]*[A-Z])(?=[A-Z]*[a-z])[A-Za-z]{20,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})"
)
_WORDS = re.compile(r"[A-Za-z]{1,14}([-_ ./,][A-Za-z]{1,14})*|[\d.-]+")
_LABEL = re.compile(r"[A-Za-z]{1,14}\d{0,2}([-_ ./,:]([A-Za-z]{1,14}\d{0,2}|\d{1,4}))*|[\d.-]+")
"""Words with short numbers, such as `team-42` or `eval/v2`."""


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower()) or [""]


def _is_place(name: str, value: str) -> bool:
    """Whether a value is an address or a path with no password, query or token in it."""
    *_, last = words = _words(name)
    plain = not re.search(r"[@?=;\s]", value) and not _TOKEN.search(value)
    return plain and bool(_PLACE_WORD.fullmatch(last)) and _SECRET_PLACES.isdisjoint(words)


def is_setting(name: str, value: str) -> bool:
    """Whether a name says that its value is no secret, as a region's or a model's does."""
    words = _words(name)
    if _SETTING_WORD.fullmatch(words[-1]) and not any(map(_SECRET_WORD.fullmatch, words)):
        return True
    return _is_place(name, value)


def in_header(name: str, value: str) -> list[str]:
    """The secrets in an HTTP header: its value, unless that is a setting or ordinary words."""
    value = re.sub(r"^(Bearer|Basic) ", "", value)
    named = any(map(_SECRET_WORD.fullmatch, _words(name)))
    if is_setting(name, value) or (not named and _LABEL.fullmatch(value)):
        return []
    # A gateway's configuration is JSON, and can hold the provider's key.
    return [value, *(text for text in re.findall(r'"([^"]*)"', value) if _TOKEN.search(text))]


def is_placeholder(value: str) -> bool:
    """Whether a key is words such as `not-needed`, which servers that check no key are given."""
    return len(value) <= 16 and bool(
        re.fullmatch(r"[A-Za-z_-]+", value) and _WORDS.fullmatch(value)
    )
