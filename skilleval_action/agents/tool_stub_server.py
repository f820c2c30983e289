"""Serves a case's tool stubs as MCP servers, over HTTP from outside the sandbox.

The agent therefore learns a canned reply only by calling its tool.
"""

import contextlib
import json
import re
import secrets
import socket
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from skilleval_action.core.settings import McpServer
from skilleval_action.suites.types import CannedReply, ToolStub

MAX_REQUEST_BYTES = 10_000_000
MAX_ECHOED = 100_000
METHOD_NOT_FOUND = -32601
NO_MATCH = CannedReply(reply="Nothing was found for these arguments.", error=True)

_ARGUMENT = re.compile(r"\{\{\s*input\.([\w.-]+)\s*\}\}")


class ToolStubServer:
    """The stubs of one session. It remembers, across turns, which replies were given."""

    def __init__(self, stubs: Mapping[str, Mapping[str, ToolStub]]) -> None:
        token = secrets.token_hex(8)
        self._names = {f"/{token}/{name}": name for name in stubs}
        self._waiting = {
            (name, tool): list(stub.replies) for name in stubs for tool, stub in stubs[name].items()
        }
        self._stubs, self._lock = stubs, threading.Lock()

    def servers(self, port: int) -> dict[str, McpServer]:
        """Return the servers' settings, for an agent that finds this one on that loopback port."""
        return {
            name: McpServer(url=f"http://127.0.0.1:{port}{path}")
            for path, name in self._names.items()
        }

    def serve(self, connection: socket.socket) -> None:
        _Handler(self, connection)

    def respond(self, path: str, message: Any) -> dict[str, Any] | None:
        """Answer one JSON-RPC message. A notification gets no answer."""
        server = self._names[path]
        if "id" not in message or "method" not in message:
            return None
        result = self._result(server, message["method"], message.get("params") or {})
        error = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
        body = {"error": error} if result is None else {"result": result}
        return {"jsonrpc": "2.0", "id": message["id"], **body}

    def _result(self, server: str, method: str, params: Any) -> dict[str, Any] | None:
        match method:
            case "initialize":
                return {
                    "protocolVersion": params["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": server, "version": "1"},
                }
            case "ping":
                return {}
            case "tools/list":
                return {"tools": [_listed(*pair) for pair in self._stubs[server].items()]}
            case "tools/call":
                arguments = params.get("arguments") or {}
                with self._lock:
                    canned = _take(self._waiting.get((server, params["name"]), []), arguments)
                text = _ARGUMENT.sub(lambda found: _argument(arguments, found[1]), canned.reply)
                return {"content": [{"type": "text", "text": text}], "isError": canned.error}
        return None


def _listed(name: str, stub: ToolStub) -> dict[str, Any]:
    schema = {"type": "object", "properties": {}, **stub.input_schema}
    return {"name": name, "description": stub.description or name, "inputSchema": schema}


def _take(waiting: list[CannedReply], arguments: Mapping[str, Any]) -> CannedReply:
    """Return the first reply that fits. It is used up if a later one has the same `when`."""
    for at, canned in enumerate(waiting):
        if all(name in arguments and arguments[name] == v for name, v in canned.when.items()):
            has_next = any(later.when == canned.when for later in waiting[at + 1 :])
            return waiting.pop(at) if has_next else canned
    return NO_MATCH


def _argument(value: Any, path: str) -> str:
    for key in path.split("."):
        value = value.get(key, "") if isinstance(value, dict) else ""
    return (value if isinstance(value, str) else json.dumps(value))[:MAX_ECHOED]


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, stubs: ToolStubServer, connection: socket.socket) -> None:
        self._stubs = stubs
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        status, answer = HTTPStatus.BAD_REQUEST, None
        with contextlib.suppress(
            ValueError, LookupError, TypeError, AttributeError, RecursionError
        ):
            if 0 < (size := int(self.headers["Content-Length"])) <= MAX_REQUEST_BYTES:
                answer = self._stubs.respond(self.path, json.loads(self.rfile.read(size)))
                status = HTTPStatus.OK if answer else HTTPStatus.ACCEPTED
        self._send(status, json.dumps(answer).encode() if answer else b"")

    def do_GET(self) -> None:
        self._send(HTTPStatus.METHOD_NOT_ALLOWED, b"")

    def _send(self, status: HTTPStatus, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)
