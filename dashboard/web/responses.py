"""What routes share: who asks, what for, and the plain kinds of answer."""

import io
from collections.abc import Mapping
from typing import cast

import polars as pl
from flask import Response, g, request, send_file

from serfboard.dashboard.frame.context import Site
from serfboard.dashboard.frame.urls import Url
from serfboard.errors import UsageError, unknown_name
from serfboard.reports.exports import FORMATS, write_export
from serfboard.reports.scheduled.files import media_type


def current_site() -> Site:
    """As the sender of this request may see it."""
    return cast(Site, g.site)


def asked() -> Url:
    return Url(request.path, tuple(request.args.items(multi=True)))


def plain(text: str, status: int = 200) -> Response:
    return Response(f"{text}\n", status, mimetype="text/plain")


def attachment(content: bytes, name: str) -> Response:
    response = send_file(io.BytesIO(content), as_attachment=True, download_name=name, conditional=False)
    response.content_type = media_type(name)
    return response


def unauthorized(text: str) -> Response:
    refusal = plain(text, 401)
    refusal.headers["WWW-Authenticate"] = "Bearer"
    return refusal


def table_file(frame: pl.DataFrame, stem: str, ending: str, address: Url) -> Response:
    out, suffixes = io.BytesIO(), {name: format.suffix for name, format in FORMATS.items()}
    write_export([frame], format_for(address, ending, suffixes), out)
    return attachment(out.getvalue(), f"{stem}.{ending}")


def format_for(address: Url, ending: str, suffixes: Mapping[str, str]) -> str:
    """Where formats share an ending, the parameter `format` tells which."""
    fitting = [name for name, suffix in suffixes.items() if suffix == f".{ending}"]
    if not fitting:
        raise UsageError(unknown_name("ending", ending, dict.fromkeys(suffix[1:] for suffix in suffixes.values())))
    return address.choice("format", fitting, ending)
