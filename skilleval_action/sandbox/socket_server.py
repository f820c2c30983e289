"""A server that lives as long as one session, and takes its connections with it."""

import contextlib
import os
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

MAX_CONNECTIONS = 128


@contextlib.contextmanager
def serving(handle: Callable[[socket.socket], object], path: Path | None = None) -> Iterator[int]:
    """Serve on the Unix socket `path` or, with none, on a loopback port, which is yielded."""
    connections: set[socket.socket] = set()

    def serve(connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection:
            handle(connection)
        connections.discard(connection)

    def accept() -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = server.accept()
                if len(connections) >= MAX_CONNECTIONS:
                    connection.close()
                    continue
                connections.add(connection)
                threading.Thread(target=serve, args=(connection,), daemon=True).start()

    with _unix_server(path) if path else socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield 0 if path else server.getsockname()[1]
        finally:
            for open_socket in (server, *connections.copy()):
                hang_up(open_socket)


def hang_up(connection: socket.socket) -> None:
    """Shut a socket down, which unlike `close` wakes the threads that wait on it."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _unix_server(path: Path) -> socket.socket:
    # A socket's path may have 107 bytes at most, which a long TMPDIR would pass.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        address = f"/proc/self/fd/{folder}/{path.name}"
        return socket.create_server(address, family=socket.AF_UNIX)
    finally:
        os.close(folder)
