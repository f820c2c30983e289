"""Reads the requests and responses of the model APIs that agents speak."""

import base64
import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from skilleval_action.agents.proxy import provider_errors
from skilleval_action.core.outcome import Fault, Reason

ROUTES = {
    "messages": r"/v1/messages(/count_tokens)?"
    r"|/model/(?P<model>[\w.:%-]+)/invoke(-with-response-stream)?"
    r"|/projects/[\w.:-]+/locations/[\w-]+/publishers/anthropic/models/"
    r"(?P<other>[\w.@%-]+):(streamRawPredict|rawPredict)",
    "responses": r"/responses(/compact)?",
    "chat": r"/chat/completions",
    "gemini": r"(?:/v1beta)?/models/(?P<model>[\w.-]+):(streamGenerateContent|generateContent)",
}
BYTES_PER_TOKEN = 4
FRAME_PIECE_BYTES = 16_384

REFUSED = Fault(Reason.REFUSAL, "The model refused to answer.")
CUT_OFF = Fault(Reason.CUT_OFF, "The answer reached the model's limit on output.")
BROKEN = Fault(Reason.CONNECTION, "The provider's answer ended before it was complete.")
_STOPS = {
    **dict.fromkeys(("refusal", "content_filter", "safety", "prohibited_content"), REFUSED),
    **dict.fromkeys(("recitation", "blocklist", "spii"), REFUSED),
    **dict.fromkeys(("max_tokens", "max_output_tokens", "length"), CUT_OFF),
    "model_context_window_exceeded": CUT_OFF,
}
_SEARCH = re.compile("web_search|google_?[sS]earch")
_DELAY = re.compile(
    r'(?:"retryDelay":\s*"|(?:retry|try again) in )((?:\d{1,9}(?:\.\d{1,12})?(?:ms|[hms])){1,3})',
    re.I,
)
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_REMOTE = re.compile("web_|mcp|code_|url_?[cC]ontext|codeExecution")


@dataclass(frozen=True)
class ModelRequest:
    api: str
    model: str
    counts_tokens: bool
    """It only counts tokens, so it is free and is not a turn."""
    offers_tools: bool
    remote_tools: frozenset[str]
    """What it asks the provider to fetch or run: `search`, or the provider's name for it."""
    body: dict[str, Any]

    def mentions(self, text: str) -> bool:
        quoted, whole = (json.dumps(value, ensure_ascii=False) for value in (text, self.body))
        return quoted[1:-1] in whole


def request(path: str, data: bytes) -> ModelRequest | None:
    """Parse a request to a model. Return None for anything else."""
    matches = ((api, re.fullmatch(route, path, re.ASCII)) for api, route in ROUTES.items())
    api, match = next((found for found in matches if found[1]), ("", None))
    remote: set[str] = set()

    def note(value: dict[str, Any]) -> dict[str, Any]:
        remote.update(_remote_tools(value))
        return value

    try:
        body = json.loads(data, object_hook=note)
    except (ValueError, RecursionError):
        return None
    if not match or not isinstance(body, dict):
        return None
    in_path = next(filter(None, match.groupdict().values()), "")
    return ModelRequest(
        api=api,
        model=unquote(in_path) or str(body.get("model", "")),
        counts_tokens=path.endswith("/count_tokens") or in_path == "count-tokens",
        offers_tools=any("input_schema" in tool for tool in _objects(body.get("tools"))),
        remote_tools=frozenset(remote | ({"mcp_servers"} if body.get("mcp_servers") else set())),
        body=body,
    )


def _remote_tools(value: dict[str, Any]) -> Iterator[str]:
    tools = value.get("tools")
    for tool in _objects([tools] if isinstance(tools, dict) else tools):  # Gemini takes either
        for name in (str(tool.get("type")), *tool):
            if _SEARCH.match(name):
                yield "search"
            elif _REMOTE.match(name):
                yield name
    yield from _remote_files(value)


def _remote_files(value: dict[str, Any]) -> Iterator[str]:
    if value.get("type") in ("image", "document", "image_url", "input_image", "input_file"):
        for place in (value.get(key) for key in ("source", "image_url", "file_url")):
            url = place.get("url") if isinstance(place, dict) else place
            if isinstance(url, str) and not url.startswith("data:"):
                yield "url"
    for file in _objects([value.get("fileData"), value.get("file_data")]):
        if "fileUri" in file or "file_uri" in file:
            yield "url"


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


@dataclass
class ModelResponse:
    """The model, usage and fault read from one response, whole or broken off."""

    model: str = ""
    usage: dict[str, Any] = field(default_factory=dict)
    begun: bool = False
    complete: bool = False
    fault: Fault | None = None
    retry_after: float | None = None
    """The seconds that an error's own text asks to wait."""
    streamed_bytes: int = 0

    def read(self, event: dict[str, Any]) -> None:
        inner = next(iter(_objects([event.get("message"), event.get("response")])), event)
        if error := inner.get("error") or (event if event.get("type") == "error" else None):
            self.fault, self.retry_after = _error(200, error), _delay(json.dumps(error))
            return
        self.begun = True
        self.model = str(inner.get("model") or inner.get("modelVersion") or self.model)
        reported = inner.get("usage") or inner.get("usageMetadata") or {}
        self.usage |= {name: value for name, value in reported.items() if value is not None}
        delta = event.get("delta")
        if isinstance(delta, dict):
            self.streamed_bytes += sum(len(str(v)) for k, v in delta.items() if k != "type")
        elif isinstance(delta, str):
            self.streamed_bytes += len(delta)
        choices = _objects(event.get("choices") or event.get("candidates"))
        for part in _objects([inner, delta, inner.get("incomplete_details"), *choices]):
            stops = ("stop_reason", "finish_reason", "finishReason", "reason")
            if stop := next(filter(None, map(part.get, stops)), None):
                self.complete, self.fault = True, _STOPS.get(str(stop).lower())
        if event.get("promptFeedback", {}).get("blockReason"):
            self.complete, self.fault = True, REFUSED
        self.complete |= event.get("type") == "response.completed"


def response(status: int, data: bytes) -> ModelResponse:
    if status != 200:
        text = data.decode(errors="replace")
        error = next(_events(data), {"message": text})
        return ModelResponse(
            fault=_error(status, error.get("error") or error), retry_after=_delay(text)
        )
    result = ModelResponse()
    for event in _events(data):
        with contextlib.suppress(AttributeError, TypeError):  # an event of no shape that we know
            result.read(event)
    result.complete |= result.begun and data.lstrip().startswith(b"{")
    result.fault = result.fault or (None if result.complete else BROKEN)
    return result


def billed(asked: ModelRequest, request_bytes: int, answer: ModelResponse) -> dict[str, Any]:
    """The usage, with what a broken stream never got to report estimated from its size."""
    if answer.complete:
        return answer.usage
    read, written = {
        "chat": ("prompt_tokens", "completion_tokens"),
        "gemini": ("promptTokenCount", "candidatesTokenCount"),
    }.get(asked.api, ("input_tokens", "output_tokens"))
    stated, estimate = answer.usage.get(written), answer.streamed_bytes // BYTES_PER_TOKEN
    output = max(stated, estimate) if isinstance(stated, int) else estimate
    return {read: request_bytes // BYTES_PER_TOKEN, **answer.usage, written: output}


def _error(status: int, error: object) -> Fault:
    fields = error if isinstance(error, dict) else {"message": error}
    kind = " ".join(str(fields[key]) for key in ("type", "code", "status") if fields.get(key))
    return provider_errors.of_error(
        status, kind, str(fields.get("message") or fields.get("detail") or "")
    )


def _delay(text: str) -> float | None:
    """Read a wait from Gemini's `"retryDelay": "34s"`, or words such as "try again in 1m20s"."""
    if not (found := _DELAY.search(text)):
        return None
    parts = re.findall(r"([\d.]+)(ms|[hms])", found[1].lower())
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def _events(data: bytes) -> Iterator[dict[str, Any]]:
    """Yield the events in a JSON body, in server-sent events, or in Bedrock's binary frames."""
    texts: Iterable[bytes]
    if data.lstrip().startswith((b"{", b"[")):
        texts = [data]
    elif b":message-type" in data[:200]:
        texts = _frames(data)
    else:
        texts = [line[5:] for line in data.splitlines() if line.startswith(b"data:")]
    for text in texts:
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(text)
            yield from _objects(value if isinstance(value, list) else [value])


def _frames(data: bytes) -> Iterator[bytes]:
    """The JSON in each of Bedrock's frames, up to a damaged one. An exception becomes an error."""
    from botocore.eventstream import EventStreamBuffer, ParserError

    frames = EventStreamBuffer()
    # In pieces, since the buffer copies all that it has left after each frame.
    with contextlib.suppress(ParserError, ValueError, LookupError, TypeError):
        for start in range(0, len(data), FRAME_PIECE_BYTES):
            frames.add_data(data[start : start + FRAME_PIECE_BYTES])
            for frame in frames:
                headers, fields = frame.headers, json.loads(frame.payload or b"{}")
                if kind := headers.get(":exception-type") or headers.get(":error-code"):
                    error = {"message": headers.get(":error-message"), **fields, "type": kind}
                    yield json.dumps({"error": error}).encode()
                elif "bytes" in fields:
                    yield base64.b64decode(fields["bytes"])
