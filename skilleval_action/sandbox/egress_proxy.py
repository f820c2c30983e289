"""The only way from a sandbox to other hosts: an HTTP proxy that knows which are granted."""

import contextlib
import re
import socket
import threading
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from skilleval_action.core.errors import InputError
from skilleval_action.core.settings import Grants
from skilleval_action.sandbox import socket_server

PROXY_PORT = 18_418
LOOPBACK = ("localhost", "127.0.0.1")
WEB_PORTS = (80, 443)
CONNECT_SECONDS = 30
CHUNK_BYTES = 65_536

BAD_HOST = (
    "grants.hosts: {text!r} is not a host. Write example.com, *.example.com or example.com:8443."
)
REFUSED = "403 Forbidden", "skilleval: {host}:{port} is not in grants.hosts.\n"
UNREACHABLE = "502 Bad Gateway", "skilleval: {host}:{port} did not answer.\n"


def proxy_variables(port: int) -> dict[str, str]:
    """Return the variables that send programs to a proxy on this loopback port."""
    names = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
    return {
        **dict.fromkeys(names, f"http://127.0.0.1:{port}"),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(LOOPBACK)),
        "NODE_USE_ENV_PROXY": "1",
    }


PROXY_VARIABLES = proxy_variables(PROXY_PORT)


class Host(NamedTuple):
    name: str
    port: int | None

    @property
    def ports(self) -> tuple[int, ...]:
        return (self.port,) if self.port else WEB_PORTS

    def covers(self, other: "Host") -> bool:
        below = self.name.startswith("*.") and other.name.endswith(self.name[1:])
        return (below or other.name == self.name) and (not other.port or other.port in self.ports)


def parse(text: str) -> Host:
    """Read a host from a name, `name:port` or a URL."""
    with contextlib.suppress(ValueError):
        url = urlsplit(text.strip() if "://" in text else f"//{text.strip()}")
        if re.fullmatch(r"(\*\.)?\w[\w.-]*", url.hostname or "", re.ASCII):
            return Host(str(url.hostname), url.port)
    raise InputError(BAD_HOST.format(text=text))


def granted(grants: Grants) -> list[Host]:
    urls = [server.url for server in grants.mcp_servers.values() if server.url]
    return [parse(text) for text in (*grants.hosts, *urls)]


def serve(hosts: Iterable[Host], client: socket.socket) -> None:
    head, _, rest = _read_head(client).partition(b"\r\n\r\n")
    first, *headers = head.decode("latin-1").split("\r\n")
    try:
        method, target, version = first.split()
        name, port = parse(target)
    except (ValueError, InputError):
        return
    wanted = Host(name, port or 80)
    if not any(host.covers(wanted) for host in hosts):
        _refuse(client, REFUSED, wanted)
        return
    try:
        upstream = socket.create_connection((name, port or 80), CONNECT_SECONDS)
    except (OSError, UnicodeError):
        _refuse(client, UNREACHABLE, wanted)
        return
    with upstream:
        upstream.settimeout(None)
        if method == "CONNECT":
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            path = urlsplit(target)._replace(scheme="", netloc="").geturl() or "/"
            kept = [line for line in headers if not re.match("(?i)proxy-|connection:", line)]
            lines = [f"{method} {path} {version}", *kept, "Connection: close", "", ""]
            upstream.sendall("\r\n".join(lines).encode("latin-1"))
        upstream.sendall(rest)
        threading.Thread(target=_copy, args=(client, upstream), daemon=True).start()
        _copy(upstream, client)


def _read_head(client: socket.socket) -> bytes:
    data = b""
    while b"\r\n\r\n" not in data and (chunk := client.recv(CHUNK_BYTES - len(data))):
        data += chunk
    return data


def _refuse(client: socket.socket, answer: tuple[str, str], host: Host) -> None:
    status, text = answer[0], answer[1].format(host=host.name, port=host.port)
    head = f"HTTP/1.1 {status}\r\nContent-Length: {len(text)}\r\nConnection: close\r\n\r\n"
    client.sendall((head + text).encode())


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while chunk := source.recv(CHUNK_BYTES):
            target.sendall(chunk)
    socket_server.hang_up(target)
