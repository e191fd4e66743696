"""Views as files over HTTP."""

import tempfile
from contextlib import ExitStack

from flask import Blueprint, Response, request, send_file

from serfboard.dashboard.address import SELECTION_PARAMETERS, Address
from serfboard.errors import SerfboardError, UsageError, unknown_name
from serfboard.queries.views import VIEWS
from serfboard.reports.exports import FORMATS, write_export
from serfboard.store import Store


def plain(text: str, status: int = 200) -> Response:
    return Response(f"{text}\n", status, mimetype="text/plain")


def api(store: Store) -> Blueprint:
    routes = Blueprint("api", __name__)

    @routes.get("/healthz")
    def health() -> Response:
        store.snapshot()
        return plain("ok")

    @routes.get("/api/<path:name>")
    def export(name: str) -> Response:
        if not name.startswith("v1/"):
            return plain("there is no such route; views are at /api/v1/VIEW.csv", 404)
        view, _, ending = name.removeprefix("v1/").partition(".")
        formats = [key for key, format in FORMATS.items() if format.suffix.lstrip(".") == ending]
        if view not in VIEWS:
            return plain(unknown_name("view", view, VIEWS), 404)
        if not formats:
            endings = dict.fromkeys(format.suffix.lstrip(".") for format in FORMATS.values())
            return plain(unknown_name("ending", ending, endings), 404)
        address = Address(request.path, tuple(request.args.items(multi=True)))
        address.check((*SELECTION_PARAMETERS, "format"))
        format = address.choice("format", formats, ending)
        snapshot = store.snapshot()
        # Writing to disk first bounds memory, and lets a late error be an error instead of a file cut short.
        with ExitStack() as unsent:
            file = unsent.enter_context(tempfile.TemporaryFile())
            write_export(VIEWS[view].batches(snapshot, address.selection(snapshot)), format, file)
            length = file.tell()
            file.seek(0)
            response = send_file(file, as_attachment=True, download_name=f"{view}.{ending}", conditional=False)
            unsent.pop_all()
        response.content_type, response.content_length = FORMATS[format].media_type, length
        return response

    @routes.app_errorhandler(SerfboardError)
    def refuse(error: SerfboardError) -> Response:
        return plain(str(error), 400 if isinstance(error, UsageError) else 503)

    return routes
