"""Stands between an agent and its model: holds the key, counts the cost, and rides out faults.

A response is passed on only when it is whole, so one that breaks off can be asked for again
without the agent noticing, and every agent meets the provider's faults in the same way.
"""

import contextlib
import json
import logging
import random
import secrets
import socket
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from http.server import BaseHTTPRequestHandler

import requests
import urllib3

from skilleval_action.agents.proxy import credentials, protocols, token_prices
from skilleval_action.agents.proxy.credentials import Endpoint
from skilleval_action.core import retry
from skilleval_action.core.outcome import FATAL, Control, Fault, Reason, Usage
from skilleval_action.sandbox.resource_limits import ResourceMonitor

log = logging.getLogger(__name__)

LONGEST_HOLD_SECONDS = 480
"""The longest that a rate limit may delay one request. The agents wait longer than this."""
MAX_IN_FLIGHT = 4
"""Requests at once from one session: enough for a few subagents."""
CONNECT_SECONDS = 10
MAX_BODY_BYTES = 64_000_000
CHUNK_BYTES = 65_536

NOT_SERVED = "skilleval's relay serves model requests only."
NOT_GRANTED = "skilleval's relay refuses {tools}, which the settings do not grant."
UNREACHABLE = "{host} could not be reached: {error}"
NOT_SIGNED = "The request could not be signed: {error}"

_NOT_FORWARDED = {
    *("host", "connection", "content-length", "transfer-encoding", "accept-encoding", "upgrade"),
    *("authorization", "proxy-authorization", "x-api-key", "x-goog-api-key", "cookie"),
}


@dataclass
class _Attempt:
    """One try at one request."""

    request: protocols.ModelRequest
    body: bytes
    status: int = 502
    headers: Mapping[str, str] = field(default_factory=dict)
    data: bytearray = field(default_factory=bytearray)
    heard_at: float = field(default_factory=time.monotonic)
    stream: urllib3.HTTPResponse | None = None
    retry_after: float | None = None
    fault: Fault | None = None


class ModelProxy:
    def __init__(
        self,
        endpoint: Endpoint,
        control: Control,
        monitor: ResourceMonitor,
        admit: Callable[[protocols.ModelRequest], Fault | None],
        *,
        search: bool = False,
    ) -> None:
        self.path = f"/{secrets.token_hex(12)}"
        """A secret URL prefix, since without a sandbox any local program can reach the port."""
        self.usage = Usage()
        self.paid_usd = 0.0
        """The part of the cost that is known."""
        self.models: list[tuple[str, str]] = []
        """For each whole answer: the model asked for, and the one that says it answered."""
        self.fault: Fault | None = None
        """Why the session cannot go on."""
        self.last_fault: Fault | None = None
        """The fault of the latest request, which the agent may yet recover from."""
        self._endpoint, self._control, self._monitor, self._admit = (
            endpoint,
            control,
            monitor,
            admit,
        )
        self._allowed = {"search"} if search else set()
        self._client = requests.Session()
        self._client.auth = lambda request: request  # or ~/.netrc would replace the key
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._in_flight = threading.Semaphore(MAX_IN_FLIGHT)
        self._open: dict[int, _Attempt] = {}

    @property
    def silent_seconds(self) -> float:
        """How long the provider has kept a request waiting without a word."""
        with self._lock:
            return max((time.monotonic() - e.heard_at for e in self._open.values()), default=0)

    def serve(self, connection: socket.socket) -> None:
        _Handler(connection, ("", 0), self)  # type: ignore[arg-type]

    def close(self) -> None:
        """Break off the requests in flight, and count what they have cost so far."""
        with self._lock:
            self._closed.set()
            for attempt in list(self._open.values()):
                self._account_for(attempt)
                if attempt.stream:
                    with contextlib.suppress(OSError, ValueError, RuntimeError):
                        attempt.stream.shutdown()
        self._client.close()

    def forward(
        self, target: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[int, str, bytes]:
        """Send a request on, and return the answer's status, content type and body."""
        route = target.removeprefix(self.path)
        request = protocols.request(route.partition("?")[0], body) if route != target else None
        if request is None:
            return _refusal(404, NOT_SERVED)
        if barred := request.remote_tools - self._allowed:
            return _refusal(400, NOT_GRANTED.format(tools=", ".join(sorted(barred))))
        with self._in_flight:
            self._end(self._stopped() or self._admit(request))
            return self._try_until_answered(request, route, headers, body)

    def _try_until_answered(
        self, request: protocols.ModelRequest, route: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[int, str, bytes]:
        retries = retry.LATER_REQUEST_RETRIES if self.models else retry.FIRST_REQUEST_RETRIES
        waited, hold_until = 0, time.monotonic() + LONGEST_HOLD_SECONDS
        while not self.fault:
            began, attempt = time.monotonic(), _Attempt(request, body)
            with self._control.sending() as unpaid:
                self._monitor.exclude_time(time.monotonic() - began)
                self._end(Fault(unpaid) if unpaid else self._stopped())
                if self.fault:
                    break
                began = time.monotonic()
                self._send(attempt, route, headers)
            fault = self.last_fault = attempt.fault
            if not fault or fault.reason not in FATAL | retry.TRANSIENT:
                kind = attempt.headers.get("content-type", "application/json")
                return attempt.status, kind, bytes(attempt.data)
            asked = _retry_after(attempt.headers.get("retry-after", "")) or attempt.retry_after
            wait = self._pause_for_rate_limit(fault, asked, hold_until)
            if wait is None:
                wait = max(asked or 0, retry.backoff_seconds(waited) * random.uniform(0.75, 1.25))
                waited += 1
            too_long = wait > retry.MAX_RETRY_AFTER_SECONDS + 1
            if fault.reason in FATAL or waited > retries or too_long:
                self._end(fault)
                continue
            self._monitor.exclude_time(time.monotonic() - began + wait)
            log.debug("A model request failed (%s): retrying in %.1f s", fault.reason, wait)
            self._closed.wait(wait)
        return _refusal(400, self.fault.detail or self.fault.reason)

    def _pause_for_rate_limit(
        self, fault: Fault, asked: float | None, until: float
    ) -> float | None:
        """Return the wait that the pool sets for a rate limit, which uses up no retry."""
        pause = self._control.throttled(asked) if fault.reason == Reason.RATE_LIMIT else None
        if pause is None or time.monotonic() >= until:
            return None
        return pause + retry.FIRST_WAIT_SECONDS * random.uniform(0.25, 1.25)

    def _end(self, fault: Fault | None) -> None:
        with self._lock:
            self.fault = self.fault or fault

    def _stopped(self) -> Fault | None:
        reason = self._control.stopped() or (Reason.CANCELLED if self._closed.is_set() else None)
        return Fault(reason) if reason else None

    def _send(self, attempt: _Attempt, route: str, headers: Mapping[str, str]) -> None:
        endpoint, url = self._endpoint, self._endpoint.address(route)
        kept = {
            name.lower(): v for name, v in headers.items() if name.lower() not in _NOT_FORWARDED
        }
        kept |= {"accept-encoding": "identity", **endpoint.headers}
        if endpoint.beta:
            betas = filter(None, (kept.get("anthropic-beta"), endpoint.beta))
            kept["anthropic-beta"] = ",".join(betas)
        try:
            kept |= endpoint.sign(url, attempt.body) if endpoint.sign else {}
        except Exception as error:  # each cloud's library has its own errors
            attempt.fault = Fault(Reason.BAD_KEY, NOT_SIGNED.format(error=error))
            return
        with self._lock:
            self._open[id(attempt)] = attempt
        try:
            with self._client.post(
                url,
                attempt.body,
                headers=kept,
                stream=True,
                allow_redirects=False,
                timeout=(CONNECT_SECONDS, None),
            ) as response:
                self._receive(attempt, response)
        except (OSError, urllib3.exceptions.HTTPError) as error:
            text = UNREACHABLE.format(host=credentials.host(url), error=_first_cause(error))
            attempt.fault = None if attempt.stream else Fault(Reason.CONNECTION, text)
        self._account_for(attempt)

    def _receive(self, attempt: _Attempt, response: requests.Response) -> None:
        attempt.status, attempt.headers = response.status_code, response.headers
        attempt.stream = response.raw
        while not self._closed.is_set() and len(attempt.data) < MAX_BODY_BYTES:
            if not (chunk := response.raw.read1(CHUNK_BYTES, decode_content=True)):
                break
            attempt.data += chunk
            attempt.heard_at = time.monotonic()

    def _account_for(self, attempt: _Attempt) -> None:
        """Parse an attempt's response and record its cost, once."""
        request = attempt.request
        with self._lock:
            if not self._open.pop(id(attempt), None):
                return
            for secret in self._endpoint.secrets:  # some providers repeat the key in an error
                attempt.data = attempt.data.replace(secret.encode(), b"*" * len(secret))
            if request.counts_tokens or not attempt.stream:
                return
            answer = protocols.response(attempt.status, bytes(attempt.data))
            attempt.fault, attempt.retry_after = answer.fault, answer.retry_after
            if answer.fault and answer.fault.reason == Reason.UNKNOWN_MODEL and self.models:
                # The tested model has answered, so this is no reason to stop the whole run.
                attempt.fault = answer.fault._replace(reason=Reason.UNKNOWN)
            if answer.complete:
                self.models.append((request.model, answer.model or request.model))
            if answer.begun:
                billed = protocols.billed(request, len(attempt.body), answer)
                models = (answer.model or request.model, request.model)
                provider_url = self._endpoint.provider_url or self._endpoint.url
                usage = token_prices.usage(request.api, billed, models, provider_url)
                self.usage += usage
                if usage.cost_usd or answer.complete:
                    self.paid_usd += usage.cost_usd or 0
                    self._control.spent(usage.cost_usd or 0)


def _refusal(status: int, text: str) -> tuple[int, str, bytes]:
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": text}}
    return status, "application/json", json.dumps(error).encode()


def _retry_after(header: str) -> float | None:
    with contextlib.suppress(ValueError):
        return max(0.0, float(header))
    with contextlib.suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None


def _first_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    server: ModelProxy  # type: ignore[assignment]

    def log_message(self, format: str, *args: object) -> None:
        pass

    def finish(self) -> None:
        # The base class leaves this open when its last write finds that the agent has gone.
        with self.rfile:
            super().finish()

    def do_POST(self) -> None:
        length = self.headers.get("content-length", "")
        if length.isdecimal() and int(length) <= MAX_BODY_BYTES:
            body = self.rfile.read(int(length))
            status, kind, data = self.server.forward(self.path, dict(self.headers), body)
        else:
            status, kind, data = _refusal(413, NOT_SERVED)
            self.close_connection = True
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
