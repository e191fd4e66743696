"""What routes share: who asks, what for, and the plain kinds of answer."""

import io
from typing import cast

from flask import Response, g, request, send_file

from serfboard.dashboard.address import Address
from serfboard.dashboard.visit import Site
from serfboard.reports.scheduled.files import media_type


def current_site() -> Site:
    """As the sender of this request may see it."""
    return cast(Site, g.site)


def asked() -> Address:
    return Address(request.path, tuple(request.args.items(multi=True)))


def plain(text: str, status: int = 200) -> Response:
    return Response(f"{text}\n", status, mimetype="text/plain")


def attachment(content: bytes, name: str) -> Response:
    response = send_file(io.BytesIO(content), as_attachment=True, download_name=name, conditional=False)
    response.content_type = media_type(name)
    return response
