"""Serves the dashboard with waitress."""

import errno
import logging
import socket
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from flask import Flask
from waitress import wasyncore
from waitress.server import create_server

from serfboard.dashboard.app import create_app
from serfboard.dashboard.frame.context import Site
from serfboard.dashboard.web.guard import THREADS
from serfboard.dashboard.web.sign_in import SignIn, TokenSignIn, is_loopback, sign_in_for
from serfboard.errors import SerfboardError, UsageError
from serfboard.periods import HOUR
from serfboard.settings.access import parse_prefix
from serfboard.store import Store


class DashboardServer:
    def __init__(self, app: Flask, listener: socket.socket, prefix: str, largest_body: int, sign_in: SignIn) -> None:
        host, self.port = listener.getsockname()[:2]
        host = socket.gethostname() if host in ("0.0.0.0", "::") else host
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.port}{prefix}"
        self.link = (
            f"{self.url}?token={quote(sign_in.token, safe='')}" if isinstance(sign_in, TokenSignIn) else self.url
        )
        """With the secret, where one opens the dashboard."""
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            app,
            map=self._channels,
            sockets=[listener],
            threads=THREADS,
            connection_limit=500,
            max_request_header_size=2**16,
            clear_untrusted_proxy_headers=False,  # X-Forwarded-Proto can only make the cookie stricter
            ident="serfboard",
            max_request_body_size=largest_body,
        )
        self._closing = threading.Event()
        self._running = threading.Lock()

    def run(self) -> None:
        """Blocks until `close` is called from another thread, or an interrupt."""
        with self._running:
            while not self._closing.is_set():
                wasyncore.loop(timeout=0.2, map=self._channels, use_poll=True, count=1)

    def close(self) -> None:
        self._closing.set()
        # A signal handler runs in the serving thread, which then cannot let go.
        if self._running.acquire(timeout=2):
            # A thread that came back from DuckDB while Python shuts down would abort the process.
            for channel in list(self._server.active_channels.values()):
                channel.handle_close()
            self._server.task_dispatcher.shutdown(timeout=HOUR)
            wasyncore.close_all(self._channels)
            self._running.release()


def make_server(
    store: Store,
    *,
    host: str,
    port: int,
    invented: bool = False,
    problems: Callable[[], list[str]] = list,
    prefix: str | None = None,
) -> DashboardServer:
    """Listens at once, and answers from `run` on. Port 0 picks a free one."""
    settings = store.settings
    if settings.auth.mode == "none" and not is_loopback(host):
        raise SerfboardError(
            f"cannot serve on {host}: there is no sign-in, so anyone who reaches it would see every user's jobs. "
            'Set mode = "token" or "proxy" under [auth] in the settings. '
            f"Or use --host 127.0.0.1, and from another machine: ssh -L {port}:127.0.0.1:{port} {socket.gethostname()}"
        )
    if not 0 <= port < 2**16:
        raise UsageError(f"there is no port {port}; give one up to 65535, or 0 for any free one")
    prefix = settings.server.prefix if prefix is None else parse_prefix(prefix)
    sign_in = sign_in_for(store, prefix)
    app = create_app(Site(store, invented, problems, prefix), sign_in)
    # waitress would warn of every request that has to wait for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # Only the ingest route takes large bodies. A little over its limit gets its message, and far over is cut off.
    largest_body = 2**20 + (2 * settings.ingest.max_request if settings.ingest.token_file else 0)
    return DashboardServer(app, _listen(host, port), prefix, largest_body, sign_in)


def _listen(host: str, port: int) -> socket.socket:
    address = "127.0.0.1" if host.lower() == "localhost" else host.strip("[]")
    try:
        return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise SerfboardError(
            f"cannot serve on {host}:{port}: {cause}; choose another with --port, or --port 0 for any free one"
        ) from None
