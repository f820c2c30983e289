"""Where a model is served, and the credentials for it, which only the model proxy uses."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from skilleval_action.core import secret_values
from skilleval_action.core.errors import InputError

ANTHROPIC_URL = "https://api.anthropic.com"
OPENAI_URL = "https://api.openai.com/v1"
GOOGLE_URL = "https://generativelanguage.googleapis.com"
OAUTH_PREFIX = "sk-ant-oat"
LOGIN_VARIABLE = "SKILLEVAL_USE_LOGIN"
"""A variable and not a setting, so that no repository can choose for the user."""
LOOPBACK = ("localhost", "127.0.0.1", "::1")
PLACEHOLDER_KEY = "the-relay-adds-the-key"

NO_KEY = "No key for {agent}. Set {variables}, or log in with `{login}` and set {choice}=1."
BAD_URL = "{source} must be a URL that starts with http:// or https://."
BAD_CHARACTERS = "The model key holds a line break or a character that no key has. Copy it again."

Signer = Callable[[str, bytes], Mapping[str, str]]
"""A request's URL and body in, its credentials out."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    sign: Signer | None = None
    signs_with: tuple[str, ...] = field(default=(), repr=False)
    provider_url: str = ""
    """The provider's own address, by which its prices are found when `url` is a gateway."""
    oauth: bool = False
    """A subscription's token, for which claude words its requests differently."""
    beta: str = ""
    """A feature that these credentials need in `anthropic-beta`, beside the agent's own."""

    def __post_init__(self) -> None:
        if not all(value.isascii() and value.isprintable() for value in self.headers.values()):
            raise InputError(BAD_CHARACTERS)

    def address(self, route: str) -> str:
        """Join the URL and a route, without repeating a `/v1` that both have."""
        return self.url + (route.removeprefix("/v1") if self.url.endswith("/v1") else route)

    @property
    def secrets(self) -> list[str]:
        found = (secret_values.in_header(name, value) for name, value in self.headers.items())
        values = [value for of_header in found for value in of_header]
        if host(self.url) in LOOPBACK:
            values = [value for value in values if not secret_values.is_placeholder(value)]
        return [v for v in (*values, *self.signs_with) if len(v) >= secret_values.SHORTEST_SECRET]


def first(environ: Mapping[str, str], *names: str) -> str:
    """Return the first variable that is not empty. GitHub passes a missing secret as empty."""
    return next(filter(None, (environ.get(name, "").strip() for name in names)), "")


def is_on(environ: Mapping[str, str], name: str) -> bool:
    return first(environ, name).lower() in ("1", "true", "yes", "on")


def may_use_login(environ: Mapping[str, str]) -> bool:
    """Whether the user has chosen to have sessions paid for by an agent's stored login."""
    return is_on(environ, LOGIN_VARIABLE)


def bearer(token: str) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"}


def base_url(environ: Mapping[str, str], variable: str, default: str) -> str:
    return checked_url(first(environ, variable) or default, variable)


def checked_url(url: str, source: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise InputError(BAD_URL.format(source=source))


def host(url: str) -> str:
    return str(urlsplit(url).hostname)


def identity(url: str) -> str:
    """Return a URL for cache keys: without credentials or a local server's changing port."""
    parts = urlsplit(url)
    local = parts.hostname in LOOPBACK
    return f"{parts.hostname}:{None if local else parts.port}{parts.path}"


def no_key(agent: str, variables: str, login: str) -> InputError:
    text = NO_KEY.format(agent=agent, variables=variables, login=login, choice=LOGIN_VARIABLE)
    return InputError(text)


def user_folder(environ: Mapping[str, str], variable: str, default: str) -> Path:
    return Path(first(environ, variable) or Path(environ.get("HOME", "/nonexistent"), default))


def stored(path: Path, *keys: str) -> Any:
    """A value in one of the user's JSON files, or None."""
    try:
        return inside(path.read_bytes(), *keys)
    except OSError:
        return None


def inside(data: bytes, *keys: str) -> Any:
    try:
        value = json.loads(data)
        for key in keys:
            value = value[key]
    except (ValueError, LookupError, TypeError):
        return None
    return value
