"""The three ways of learning who sends a request."""

import hmac
import ipaddress
import re
import secrets
from pathlib import Path
from urllib.parse import quote, urlencode

from flask import Response, request

from serfboard.access import ANYONE, Viewer, login_name
from serfboard.dashboard.web.responses import plain, unauthorized
from serfboard.errors import SerfboardError, SettingsError
from serfboard.ingest.remote.client import read_token
from serfboard.settings.access import SECRET_HEADER, AuthSettings
from serfboard.store import Store
from serfboard.store.keys import READ_TOKEN

_SHORTEST_SECRET = 8


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def same_secret(given: str, secret: str) -> bool:
    """In constant time."""
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def bearer_token() -> str:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


class SignIn:
    """None at all: whoever reaches loopback may look."""

    def misdirected(self) -> Response | None:
        """A web site could otherwise point its own name at 127.0.0.1 and read these pages through a visitor."""
        if is_loopback(re.sub(r":\d+$", "", request.headers.get("Host", ""))):
            return None
        return plain("serfboard answers only to localhost and loopback addresses; open it by one of those", 400)

    def viewer(self) -> Viewer | Response:
        """Who sends the request, or else the answer to it."""
        return ANYONE


class TokenSignIn(SignIn):
    """One secret, whose holder is an administrator. A browser trades it for a cookie; a script sends it each time.

    The token in the store only reads, since people may read a store who may not change it.
    """

    def __init__(self, store: Store, prefix: str) -> None:
        token_file = store.settings.auth.token_file
        self.token = _read_secret(token_file) if token_file else secrets.token_urlsafe(32)
        self._session = hmac.new(self.token.encode(), b"session", "sha256").hexdigest()
        self._holder = Viewer(login_name(), admin=True, signed_in=store.is_writable or not store.exists)
        self._read_token = store.folder / READ_TOKEN
        self._prefix = prefix

    def misdirected(self) -> Response | None:
        return None

    def viewer(self) -> Viewer | Response:
        # A browser sends a host's cookies to all its ports, so two dashboards need two names.
        cookie = "serfboard" + "".join(f"-{port}" for port in re.findall(r":(\d+)$", request.headers.get("Host", "")))
        if "token" in request.args and request.method == "GET":
            if same_secret(request.args["token"], self.token):
                return self._traded(cookie)
        elif same_secret(request.cookies.get(cookie, ""), self._session) or same_secret(bearer_token(), self.token):
            return self._holder
        elif bearer_token() and self._is_read_token(bearer_token()):
            return Viewer(f"({READ_TOKEN})", admin=True, signed_in=False)
        return unauthorized(
            "Sign in again: open the link that `serfboard serve` printed when it last started. "
            f"A script sends `Authorization: Bearer TOKEN`, with the content of {READ_TOKEN} in the store."
        )

    def _is_read_token(self, given: str) -> bool:
        try:
            return same_secret(given, _read_secret(self._read_token))
        except SerfboardError:
            return False

    def _traded(self, cookie: str) -> Response:
        """Leads to the same page without the secret, which so stays out of bookmarks and pasted addresses."""
        rest = urlencode([pair for pair in request.args.items(multi=True) if pair[0] != "token"])
        answer = plain("Signed in.", 303)
        answer.headers["Location"] = "/" + quote(request.path.lstrip("/")) + (f"?{rest}" if rest else "")
        encrypted = request.headers.get("X-Forwarded-Proto") == "https"
        answer.set_cookie(cookie, self._session, path=self._prefix, httponly=True, samesite="Lax", secure=encrypted)
        return answer


class ProxySignIn(SignIn):
    """The site's web server tells the name. Any local user can reach our port, so it must also tell the secret."""

    def __init__(self, settings: AuthSettings, secret_file: Path) -> None:
        self._settings = settings
        self._secret = _read_secret(secret_file)

    def misdirected(self) -> Response | None:
        return None

    def viewer(self) -> Viewer | Response:
        if not same_secret(request.headers.get(SECRET_HEADER, ""), self._secret):
            cure = f"It must send the content of secret_file in {SECRET_HEADER}."
            return plain(f"Open serfboard through the site's web server, which signs you in. {cure}", 403)
        header = self._settings.user_header
        name = request.headers.get(header, "").encode("latin-1", "replace").decode(errors="replace").strip()
        name = name.removesuffix(self._settings.user_suffix)
        if name in ("", "(null)") or not name.isprintable():  # Apache spells a missing value (null)
            return plain(f"The web server signed nobody in. It must send the user's name in {header}.", 401)
        return self._settings.viewer(name)


def sign_in_for(store: Store, prefix: str) -> SignIn:
    settings = store.settings.auth
    if settings.mode == "none":
        return SignIn()
    if settings.mode == "token":
        return TokenSignIn(store, prefix)
    assert settings.secret_file
    return ProxySignIn(settings, settings.secret_file)


def _read_secret(path: Path) -> str:
    if len(secret := read_token(path)) < _SHORTEST_SECRET:
        raise SettingsError(f"{path}: so short a secret can be guessed; make it with `openssl rand -hex 32 > {path}`")
    return secret
