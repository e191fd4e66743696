"""Tells a form on our own page from one that another site makes a visitor's browser send."""

import hmac
import secrets

from flask import request

from serfboard.access import Viewer
from serfboard.dashboard.web.sign_in import same_secret
from serfboard.errors import ForbiddenError

FIELD = "form_token"
_KEY = secrets.token_bytes(32)


def form_token(viewer: Viewer, nonce: str | None = None) -> str:
    """Good for this person until the server restarts. No two are alike, or compression could give one away."""
    nonce = nonce or secrets.token_hex(8)
    return f"{nonce}.{hmac.new(_KEY, f'{nonce}.{viewer.name}'.encode(errors='replace'), 'sha256').hexdigest()}"


def require_own_form(viewer: Viewer) -> None:
    given = request.form.get(FIELD, "")
    from_here = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    if not (from_here and same_secret(given, form_token(viewer, given.partition(".")[0]))):
        raise ForbiddenError("this form is out of date, or is not from this dashboard; reload the page and try again")
