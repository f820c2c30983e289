"""Recognises credentials, so that none is stored in a suite or sent to a model."""

import re
from collections.abc import Iterator, Mapping

from skilleval_action.core.errors import InputError
from skilleval_action.core.redaction import looks_secret

REFUSED = (
    "{where}: line {line} holds what looks like a secret ({kind}), so nothing was {done}. "
    "Remove it, or put a placeholder such as <KEY> in its place."
)
LEFT_OUT = "with what looks like a secret"
MIN_VALUE_LENGTH = 12

_TOKENS = {
    "a private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.{0,200}?)[A-Za-z0-9+/]{32}",
    "an API key": r"sk-(?=[\w-]{0,99}\d)[\w-]{20,}|(?:gsk_|xai-|hf_|r8_)[A-Za-z0-9]{30,}",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "an AWS key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a Google key": r"AIza[\w-]{35}|ya29\.[\w-]{30,}",
    "a Slack token": r"xox[abeprs]-\d[\w-]{10,}|hooks\.slack\.com/services/T\w{6,12}/B\w+/\w{20,}",
    "a Stripe key": r"[rs]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",
    "a registry token": r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{40,}",
    "a JSON web token": r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
}
# These have no shape of their own: only the place and the mix of characters give them away.
_VALUES = {
    "an authorization header": r"(?i:bearer|authorization\W{1,5}(?:basic|token)) ([\w.+/=~-]{12,})",
    "a password or key": (
        r"(?i:passw(?:or)?d|secret|token|(?:api|access|account|private|secret)[ _-]?key)"
        r"""\\?["']?(?: {0,9}[:=] {0,9}| is )\\?["']?([^\s"'`,;\\]{8,})"""
    ),
}
_URL_PASSWORD = re.compile(r"://([^\s:/@]{0,99}):(?!\1@|(?i:password|secret)@)([^\s/@]{6,200})@")
_PLACEHOLDER = re.compile(
    r"(?i)example|placeholder|redacted|changeme|your[_-]|dummy|fake|xxxx|\*{3}|\.{3}|^[$%<{\[]"
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+$")


def _looks_random(value: str) -> bool:
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return mixed and not _CODE.match(value)


def _matches(text: str, environ: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    for kind, pattern in _TOKENS.items():
        # `\n` is let through before a token, as it stands in JSON text.
        for match in re.finditer(rf"(?:(?<![\w-])|(?<=\\[nrt]))(?:{pattern})", text):
            if not _PLACEHOLDER.search(match[0]):
                yield match.start(), kind
    for kind, pattern in _VALUES.items():
        for match in re.finditer(pattern, text):
            if _looks_random(match[1]) and not _PLACEHOLDER.search(match[1]):
                yield match.start(), kind
    for match in _URL_PASSWORD.finditer(text):
        if not _PLACEHOLDER.search(match[2]):
            yield match.start(), "a password in a URL"
    yield from _from_environment(text, environ)


def _from_environment(text: str, environ: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    for name, value in environ.items():
        if looks_secret(name) and len(value) >= MIN_VALUE_LENGTH and value in text:
            yield text.index(value), f"the value of {name}"


def found_in(text: str, environ: Mapping[str, str]) -> bool:
    return any(_matches(text, environ))


def refuse(text: str, where: str, environ: Mapping[str, str], done: str = "stored") -> None:
    """Raise an InputError if `text` holds a secret, naming its line and kind but not its value."""
    for position, kind in _matches(text, environ):
        line = text.count("\n", 0, position) + 1
        raise InputError(REFUSED.format(where=where, line=line, kind=kind, done=done))
