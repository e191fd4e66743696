"""Views as files over HTTP."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from contextvars import copy_context

import polars as pl
from flask import Blueprint, Response, send_file

from serfboard.dashboard.frame.urls import SELECTION_PARAMETERS
from serfboard.dashboard.web.responses import asked, current_site, plain
from serfboard.errors import LimitError, unknown_name
from serfboard.queries.jobs.runs import count_runs
from serfboard.queries.selection import Selection
from serfboard.queries.views import VIEWS
from serfboard.reports.exports import FORMATS, write_export
from serfboard.reports.pseudonyms import pseudonymized
from serfboard.store import Snapshot, Store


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
        address, snapshot = asked(), current_site().snapshot()
        address.check((*SELECTION_PARAMETERS, "format", "pseudonymize"))
        format, selection = address.choice("format", formats, ending), address.selection(snapshot)
        batches = _limited(snapshot, view, selection)
        if address.flag("pseudonymize", default="pseudonymize" in dict(address.parameters)):
            batches = pseudonymized(batches, snapshot.folder, selection.by)
        # Writing to disk first bounds memory, and lets a late error be an error instead of a file cut short.
        with ExitStack() as unsent:
            file = unsent.enter_context(tempfile.TemporaryFile())
            write_export(batches, format, file)
            length = file.tell()
            file.seek(0)
            response = send_file(file, as_attachment=True, download_name=f"{view}.{ending}", conditional=False)
            unsent.pop_all()
        response.content_type, response.content_length = FORMATS[format].media_type, length
        return response

    return routes


def _limited(snapshot: Snapshot, view: str, selection: Selection) -> Iterator[pl.DataFrame]:
    most, rows = snapshot.settings.server.max_rows, 0
    refusal = LimitError(
        f"this export has over {most:,} rows, the limit; choose a shorter period or a filter, "
        "use `serfboard export`, or raise max_rows under [server]"
    )
    # Counting is much quicker than writing rows until there are too many.
    if view == "runs" and snapshot.rows("runs") > most and count_runs(snapshot, selection) > most:
        raise refusal
    # A writer may ask for the later batches from another thread, where the time limit must still hold.
    batches, context = VIEWS[view].batches(snapshot, selection), copy_context()
    while (batch := context.run(next, batches, None)) is not None:
        if (rows := rows + batch.height) > most:
            raise refusal
        yield batch
