"""A scripted model server on loopback that the real agents accept.

    with ModelServer([Reply(tool="Read", input={"file_path": "a"}), Reply("done")]) as server:
        environ = server.environ()  # base URLs and a made-up key, for every agent

A script is a list with one reply for each request, the last of which repeats, or a function from
a `Request` to a `Reply` or a string. It speaks Anthropic's Messages (also as Bedrock and Vertex
do), OpenAI's Responses and Chat Completions, and Gemini; Chat Completions for text only.
"""

import base64
import json
import re
import struct
import sys
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-made-up-4f9c1b7e2d6a"
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass
class Reply:
    text: str | None = None
    tool: str | None = None
    input: dict | str = field(default_factory=dict)
    namespace: str | None = None
    stop: str | None = None
    """`max_tokens` or `refusal`."""
    status: int = 200
    """Any other status is an error, with `text` as its message."""
    headers: dict = field(default_factory=dict)
    model: str | None = None
    delay: float = 0
    input_tokens: int = 1000
    output_tokens: int = 50
    broken: str | None = None
    """`cut` drops the connection in mid-stream, `error` ends the stream with an error, and
    `throttled` sends that error alone."""
    body: dict | list | None = None
    """An error's whole body, for providers that do not shape it as Anthropic does."""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    number: int = 0
    reply: Reply | None = None

    @property
    def model(self):
        in_path = re.search(r"/models?/([^/]+)[/:]", self.path)
        return self.body.get("model") or (in_path and in_path[1])

    @property
    def text(self):
        """Every string in the request, one to a line."""
        return "\n".join(_strings(self.body))

    @property
    def declared(self):
        """The definition of each tool that is offered."""
        listed = self.body.get("tools") or ()
        return [one for tool in listed for one in tool.get("functionDeclarations", [tool]) if one]

    @property
    def tools(self):
        return [tool.get("name") or tool.get("type") for tool in self.declared]


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _error(status, message=None):
    kind = ERROR_TYPES.get(status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": message or f"scripted {kind}"}}


def _message(request, reply):
    blocks = [] if reply.text is None else [{"type": "text", "text": reply.text}]
    if reply.tool:
        call = {"id": f"toolu_{request.number:04d}", "name": reply.tool, "input": reply.input}
        blocks.append({"type": "tool_use", **call})
    return {
        "id": f"msg_{request.number:04d}",
        "type": "message",
        "role": "assistant",
        "model": reply.model or request.model,
        "content": blocks,
        "stop_reason": reply.stop or ("tool_use" if reply.tool else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    }


def _message_events(request, reply):
    message = _message(request, reply)
    usage = {"input_tokens": reply.input_tokens, "output_tokens": 1}
    yield (
        "message_start",
        {"message": message | {"content": [], "stop_reason": None, "usage": usage}},
    )
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield "content_block_start", {"index": index, "content_block": start}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    if not reply.broken:
        delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield "message_delta", {"delta": delta, "usage": {"output_tokens": reply.output_tokens}}
        yield "message_stop", {}


def _response_items(number, reply):
    if reply.text is not None:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        yield {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
    if reply.tool:
        call = {"id": f"fc_{number}", "call_id": f"call_{number}", "name": reply.tool}
        call |= {"namespace": reply.namespace} if reply.namespace else {}
        if isinstance(reply.input, str):
            yield call | {"type": "custom_tool_call", "input": reply.input}
        else:
            yield call | {"type": "function_call", "arguments": json.dumps(reply.input)}


def _response_events(request, reply):
    items = [item | {"status": "completed"} for item in _response_items(request.number, reply)]
    response = {"id": f"resp_{request.number}", "object": "response", "output": []}
    response["model"] = reply.model or request.model
    yield "response.created", {"response": response | {"status": "in_progress"}}
    for index, item in enumerate(items):
        empty = item | {"content": []} if item["type"] == "message" else item
        yield "response.output_item.added", {"output_index": index, "item": empty}
        if item["type"] == "message":
            place = {"output_index": index, "content_index": 0, "item_id": item["id"]}
            yield "response.output_text.delta", place | {"delta": reply.text}
        yield "response.output_item.done", {"output_index": index, "item": item}
    if reply.broken:
        return
    response["output"] = items
    response["usage"] = {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    if why := {"max_tokens": "max_output_tokens", "refusal": "content_filter"}.get(reply.stop):
        response |= {"status": "incomplete", "incomplete_details": {"reason": why}}
        yield "response.incomplete", {"response": response}
    else:
        yield "response.completed", {"response": response | {"status": "completed"}}


def _chat_events(request, reply):
    chunk = {"id": "chat", "object": "chat.completion.chunk", "model": request.model}
    choice = {"index": 0, "delta": {"role": "assistant", "content": reply.text}}
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
    yield "message", chunk | {"choices": [choice | {"finish_reason": "stop"}]}
    yield "message", chunk | {"choices": [], "usage": usage}


def _gemini_events(request, reply):
    text = reply.text or ""
    parts = [{"text": piece} for piece in (text[:3], text[3:]) if piece]
    if reply.tool:
        parts.append({"functionCall": {"name": reply.tool, "args": reply.input}})
    chunk = {"modelVersion": reply.model or request.model}
    for part in parts:
        yield "", chunk | {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
    if not reply.broken:
        stop = {"max_tokens": "MAX_TOKENS", "refusal": "SAFETY"}.get(reply.stop, "STOP")
        last = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": stop}
        read, written = reply.input_tokens, reply.output_tokens
        usage = {"promptTokenCount": read, "candidatesTokenCount": written}
        yield "", chunk | {"candidates": [last], "usageMetadata": usage}


def _server_sent(name, event):
    line = f"event: {name}\n" if name else ""
    return f"{line}data: {json.dumps({'type': name} | event)}\n\n".encode()


def _bedrock_frame(name, event):
    fields = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    inner = base64.b64encode(json.dumps({"type": name} | event).encode()).decode()
    payload = json.dumps({"bytes": inner}).encode()
    if name == "error":
        fields = {":exception-type": "throttlingException", ":message-type": "exception"}
        payload = json.dumps({"message": "Too many tokens, please wait."}).encode()
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


ROUTES = {
    "messages": _message_events,
    "streamRawPredict": _message_events,
    "invoke-with-response-stream": _message_events,
    "responses": _response_events,
    "completions": _chat_events,
    "streamGenerateContent": _gemini_events,
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _send(self, status, text, kind="application/json", headers=(), missing=0):
        data = text.encode() if isinstance(text, str) else text
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data) + missing))
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
        self.close_connection |= bool(missing)

    def do_GET(self):
        self.server.others.append(f"{self.command} {self.path}")
        self._send(404, json.dumps(_error(404)))

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        route = re.split("[/:]", self.path.partition("?")[0])[-1]
        if (events := ROUTES.get(route)) is None:
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, json.loads(raw))
        reply = self.server.answer(request)
        if reply.status != 200:
            error = reply.body or _error(reply.status, reply.text)
            return self._send(reply.status, json.dumps(error), headers=reply.headers)
        if route == "messages" and not request.body.get("stream"):
            whole = _error(529) if reply.broken else _message(request, reply)
            return self._send(529 if reply.broken else 200, json.dumps(whole))
        stream = [] if reply.broken == "throttled" else list(events(request, reply))
        stream += [("error", _error(529))] if reply.broken in ("error", "throttled") else []
        frame, kind = _server_sent, "text/event-stream"
        if route.startswith("invoke"):
            frame, kind = _bedrock_frame, "application/vnd.amazon.eventstream"
        data = b"".join(frame(name, event) for name, event in stream)
        return self._send(200, data, kind, missing=1000 * (reply.broken == "cut"))


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script=("An answer.",), port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script = script
        self.requests = []
        """The model requests, each with its reply."""
        self.others = []
        """Every other request, as `METHOD /path`."""
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def environ(self):
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": KEY,
        }

    def answer(self, request):
        with self._lock:
            request.number = len(self.requests)
            self.requests.append(request)
        script = self.script
        reply = (
            script(request) if callable(script) else script[min(request.number, len(script) - 1)]
        )
        request.reply = Reply(reply) if isinstance(reply, str) else reply
        self._closing.wait(request.reply.delay)
        return request.reply

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # clients hang up all the time
            super().handle_error(request, client_address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self.shutdown()
        self.server_close()
