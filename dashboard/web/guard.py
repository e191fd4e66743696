"""What every request passes through: sign-in, limits, the audit log and the protective headers.

A route of ours that is not named here needs a signed-in viewer and waits its turn. If it changes something it needs
our own form, and if it lies under /api/ it is an export and is recorded.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from flask import Flask, Response, g, request
from werkzeug.exceptions import HTTPException

from serfboard.dashboard.frame.context import Site
from serfboard.dashboard.web.concurrency import PLACES, BusyError, RequestQueue
from serfboard.dashboard.web.csrf import require_own_form
from serfboard.dashboard.web.responses import asked, current_site, plain
from serfboard.dashboard.web.sign_in import SignIn
from serfboard.errors import ForbiddenError, SerfboardError, StoreError, UsageError
from serfboard.queries.limits import time_limit
from serfboard.store.audit import append_audit

LARGEST_BODY = 2**18
THREADS = 2 * PLACES + 8
"""Enough that files, `/healthz` and arriving logs get one while both lines are full."""

OPEN = ("api.health", "intake.streams", "intake.take")
"""The ingest route has a token of its own."""
_QUICK = ("status.badge",)
_CHANGING = ("text/html", "application/json", "text/plain")
"""Whatever else Dash serves is a static file."""
_ONLY_READS = (
    'this access only reads. Changing the books takes the link of a server that may write to the store (mode = "token" '
    "under [auth]), or a sign-in at the site's web server"
)
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
}


class Guard:
    def __init__(self, site: Site, sign_in: SignIn) -> None:
        self._site, self._sign_in = site, sign_in
        self._timeout = site.store.settings.server.query_timeout
        self._pages, self._exports = RequestQueue(8, 4, self._timeout), RequestQueue(3, 2, self._timeout)
        self._script_hashes: Callable[[], Iterable[str]] = tuple

    def protect(self, server: Flask, script_hashes: Callable[[], Iterable[str]]) -> None:
        """Dash adds an inline script at its first request, so the hashes are asked for each time."""
        self._script_hashes = script_hashes
        server.before_request_funcs.setdefault(None, []).insert(0, self._admit)
        server.after_request(self._finish)
        server.teardown_request(lambda _: g.pop("turn", ExitStack()).close())
        server.register_error_handler(SerfboardError, _refusal)
        server.register_error_handler(HTTPException, self._plainly)
        server.register_error_handler(Exception, _malformed)

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        """A card takes its turn by itself, so that it can show a refusal."""
        with self._pages.turn(current_site().viewer.name), time_limit(self._timeout):
            yield

    def _route(self) -> str | None:
        return request.url_rule.rule.removeprefix(self._site.prefix) if request.url_rule else None

    def _admit(self) -> Response | None:
        if refusal := self._sign_in.misdirected():
            return refusal
        if request.endpoint in OPEN:
            return None
        viewer = self._sign_in.viewer()
        if isinstance(viewer, Response):
            return viewer
        g.site, g.turn_to_draw, route = self._site.seen_by(viewer), self._drawing, self._route()
        if (request.content_length or 0) > LARGEST_BODY:
            return plain(f"the body is over {LARGEST_BODY:,} bytes, the limit for all but the ingest route", 413)
        if route == "<path:path>" and request.path.startswith(f"{self._site.prefix}_"):
            return plain("there is no such route", 404)
        if route is None or request.blueprint is None or request.endpoint in _QUICK:
            return None
        if request.method not in ("GET", "HEAD", "OPTIONS"):
            if not viewer.signed_in:
                raise ForbiddenError(_ONLY_READS)
            require_own_form(viewer)
        g.turn = ExitStack()
        g.turn.enter_context((self._exports if route.startswith("api/") else self._pages).turn(viewer.name))
        g.turn.enter_context(time_limit(self._timeout))
        return None

    def _finish(self, response: Response) -> Response:
        route = self._route() or ""
        if "site" in g and route.startswith("api/") and request.method == "GET" and response.status_code == 200:
            response = self._recorded(response)
        # Plotly and Dash set styles from script, and draw heat maps as inline images.
        policy = (
            f"default-src 'self'; script-src 'self' {' '.join(self._script_hashes())}; "
            "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; object-src 'none'; frame-ancestors 'none'; "
            "base-uri 'none'; form-action 'self'"
        )
        response.headers.update(_HEADERS | {"Content-Security-Policy": policy})
        if response.status_code != 304 and (request.blueprint or response.mimetype in _CHANGING):
            response.headers["Cache-Control"] = "no-store"
        return response

    def _recorded(self, export: Response) -> Response:
        viewer, (path, _, query) = current_site().viewer, str(asked()).partition("?")
        try:
            append_audit(self._site.store.folder, viewer.name, "export", path.partition("/api/v1/")[2], query)
        except StoreError as error:
            # With no name to record, as where the store may only be read, the download goes out all the same.
            if viewer.signed_in:
                export.close()
                return _refusal(error)
        return export

    def _plainly(self, error: HTTPException) -> Response | HTTPException:
        if error.code == 404 and not request.path.startswith(self._site.prefix):
            return plain(f"serfboard is under {self._site.prefix}; a proxy must pass the path on unchanged", 404)
        return error


def _malformed(error: Exception) -> Response:
    """Pages and cards show their own failures, so what is left of a callback is a request that Dash cannot read."""
    if request.blueprint or request.method != "POST":
        raise error
    return plain("this is not a request that the dashboard's pages make", 400)


def _refusal(error: SerfboardError) -> Response:
    kinds = ((ForbiddenError, 403), (BusyError, 429), (UsageError, 400))
    response = plain(str(error), next((status for kind, status in kinds if isinstance(error, kind)), 503))
    if isinstance(error, BusyError):
        response.headers["Retry-After"] = "5"
    return response
