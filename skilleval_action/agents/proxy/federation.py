"""Access to Anthropic with no stored key: a GitHub job's OIDC token buys a short-lived one."""

import functools
import logging
import threading
import time
from collections.abc import Mapping
from typing import Any

from skilleval_action.agents.proxy import credentials
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core.errors import InputError

log = logging.getLogger(__name__)
RULE = "ANTHROPIC_FEDERATION_RULE_ID"
ORGANIZATION = "ANTHROPIC_ORGANIZATION_ID"
VARIABLES = (RULE, ORGANIZATION, "ANTHROPIC_SERVICE_ACCOUNT_ID", "ANTHROPIC_WORKSPACE_ID")
REQUEST_URL = "ACTIONS_ID_TOKEN_REQUEST_URL"
REQUEST_TOKEN = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
GRANT_TYPE = "urn:ietf:params:oauth:grant-type:jwt-bearer"
BEARER_BETA = "oauth-2025-04-20"
EXCHANGE_BETA = "oidc-federation-2026-04-01"
TIMEOUT_SECONDS = 30
RETRIES = 3

NO_ORGANIZATION = f"{RULE} is set, so {ORGANIZATION} is needed too."
NO_PERMISSION = (
    f"{RULE} is set, but GitHub gives this job no OIDC token. "
    "Add `id-token: write` to the job's `permissions`."
)
NO_IDENTITY = "GitHub gave no OIDC token ({cause}). Re-run the job."
NO_ACCESS = (
    "Anthropic did not accept the job's OIDC token ({cause}). Check that the federation rule "
    "matches this repository and event."
)


def is_chosen(environ: Mapping[str, str]) -> bool:
    return bool(credentials.first(environ, RULE))


def endpoint(url: str, environ: Mapping[str, str]) -> Endpoint:
    """Return an endpoint that gets its token at the first request. Raises InputError."""
    ids = tuple(credentials.first(environ, name) for name in VARIABLES)
    issuer, request_token = (credentials.first(environ, n) for n in (REQUEST_URL, REQUEST_TOKEN))
    if not credentials.first(environ, ORGANIZATION):
        raise InputError(NO_ORGANIZATION)
    if not (issuer and request_token):
        raise InputError(NO_PERMISSION)
    source = _shared_source(Endpoint(url).address("/v1/oauth/token"), issuer, request_token, ids)
    return Endpoint(
        url,
        sign=lambda _url, _body: credentials.bearer(source.token()),
        signs_with=(request_token, *source.issued),
        beta=BEARER_BETA,
    )


class _TokenSource:
    """Holds one access token for all sessions, and replaces it before it expires."""

    def __init__(self, url: str, issuer: str, request_token: str, ids: tuple[str, ...]) -> None:
        self._url, self._issuer, self._request_token = url, issuer, request_token
        names = (name.removeprefix("ANTHROPIC_").lower() for name in VARIABLES)
        self._ids = {name: value for name, value in zip(names, ids, strict=True) if value}
        self._lock = threading.Lock()
        self._renew_at = 0.0
        self.issued: list[str] = []

    def token(self) -> str:
        with self._lock:
            if time.monotonic() >= self._renew_at:
                asked = time.monotonic()
                token, lifetime = self._exchange()
                log.debug("The OIDC token was exchanged for one that lasts %d s", lifetime)
                self.issued.append(token)
                self._renew_at = asked + lifetime / 2
            return self.issued[-1]

    def _exchange(self) -> tuple[str, float]:
        # An OIDC token lasts minutes and may be good for one use, so each exchange gets its own.
        [identity] = _request(
            "GET",
            self._issuer,
            ["value"],
            NO_IDENTITY,
            params={"audience": credentials.ANTHROPIC_URL},
            headers=credentials.bearer(self._request_token),
        )
        token, lifetime = _request(
            "POST",
            self._url,
            ["access_token", "expires_in"],
            NO_ACCESS,
            json={"grant_type": GRANT_TYPE, "assertion": identity, **self._ids},
            headers={"anthropic-beta": f"{BEARER_BETA},{EXCHANGE_BETA}"},
        )
        return str(token), float(lifetime)


_shared_source = functools.cache(_TokenSource)


def _request(method: str, url: str, fields: list[str], failure: str, **options: Any) -> list[Any]:
    """Return fields of a JSON answer. An error quotes nothing, since any text may hold a token."""
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    retry = Retry(
        RETRIES, allowed_methods=None, status_forcelist=(429, 500, 502, 503, 504), backoff_factor=1
    )
    try:
        with requests.Session() as client:
            client.mount(url, HTTPAdapter(max_retries=retry))
            answer = client.request(
                method, url, timeout=TIMEOUT_SECONDS, allow_redirects=False, **options
            )
    except requests.RequestException:
        raise InputError(failure.format(cause="no answer")) from None
    values = [credentials.inside(answer.content, name) for name in fields]
    if not all(values):
        raise InputError(failure.format(cause=f"status {answer.status_code}"))
    return values
