"""Serves the dashboard with waitress, on loopback only."""

import errno
import ipaddress
import logging
import re
import socket
import threading
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, request
from waitress import wasyncore
from waitress.server import create_server

from serfboard.dashboard.api import plain
from serfboard.dashboard.app import create_app
from serfboard.dashboard.visit import Site
from serfboard.errors import SerfboardError, UsageError
from serfboard.store import Store


class DashboardServer:
    def __init__(self, app: Flask, listener: socket.socket, prefix: str, largest_body: int) -> None:
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}{prefix}"
        self._channels: dict[int, Any] = {}
        self._server: Any = create_server(
            app,
            map=self._channels,
            sockets=[listener],
            threads=6,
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
            self._server.task_dispatcher.shutdown(timeout=2)
            wasyncore.close_all(self._channels)
            self._running.release()


def make_server(
    store: Store,
    *,
    host: str,
    port: int,
    invented: bool = False,
    problems: Callable[[], list[str]] = list,
    prefix: str = "/",
) -> DashboardServer:
    """Listens at once, and answers from `run` on. Port 0 picks a free one."""
    if not _is_loopback(host):
        raise SerfboardError(
            f"cannot serve on {host}: there is no sign-in, so anyone who reaches it would see every user's jobs. "
            f"Use --host 127.0.0.1, and from another machine: ssh -L {port}:127.0.0.1:{port} {socket.gethostname()}"
        )
    if not 0 <= port < 2**16:
        raise UsageError(f"there is no port {port}; give one up to 65535, or 0 for any free one")
    app = create_app(Site(store, invented, problems, prefix))
    app.before_request_funcs.setdefault(None, []).insert(0, _refuse_other_hosts)
    # A page's first load asks for more files than there are threads, which waitress would warn of each time.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # Only the ingest route takes large bodies. A little over its limit gets its message, and far over is cut off.
    intake = store.settings.ingest
    return DashboardServer(
        app, _listen(host, port), prefix, 2**20 + (2 * intake.max_request if intake.token_file else 0)
    )


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def _refuse_other_hosts() -> Response | None:
    """A web site could otherwise point its own name at 127.0.0.1 and read these pages through a visitor's browser."""
    if _is_loopback(re.sub(r":\d+$", "", request.headers.get("Host", ""))):
        return None
    return plain("serfboard answers only to localhost and loopback addresses; open it by one of those", 400)


def _listen(host: str, port: int) -> socket.socket:
    address = "127.0.0.1" if host.lower() == "localhost" else host.strip("[]")
    try:
        return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise SerfboardError(
            f"cannot serve on {host}:{port}: {cause}; choose another with --port, or --port 0 for any free one"
        ) from None
