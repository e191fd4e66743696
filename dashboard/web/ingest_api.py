"""The route by which logs and events are sent to us."""

import re
import zlib

from flask import Blueprint, Response, jsonify, request

from serfboard.dashboard.web.responses import asked, plain, unauthorized
from serfboard.dashboard.web.sign_in import bearer_token, same_secret
from serfboard.errors import SourceError, UsageError
from serfboard.ingest.live.destinations import StoreDestination
from serfboard.ingest.live.history import PROGRESS_NUMBERS
from serfboard.ingest.loading.appending import GapError
from serfboard.ingest.options import Options
from serfboard.ingest.remote.client import read_token
from serfboard.ingest.remote.receive import receive, streams_of
from serfboard.periods import Calendar, parse_zone
from serfboard.store import Store

_PARAMETERS = (
    "format",
    "timezone",
    "as_of",
    "gpu_resource",
    "memory_resource",
    "stream",
    "offset",
    "appeared",
    "progress",
    "reload",
)
_ROUTE = "/api/v1/ingest/<cluster>"


def ingest_routes(store: Store) -> Blueprint:
    routes, settings = Blueprint("intake", __name__), store.settings.ingest
    token = settings.token_file and read_token(settings.token_file)

    @routes.before_request
    def check_token() -> Response | None:
        if not token:
            return plain("the ingest route is off; set token_file under [ingest] in the settings", 404)
        if same_secret(bearer_token(), token):
            return None
        return unauthorized("send the content of the ingest token_file as `Authorization: Bearer TOKEN`")

    @routes.get(_ROUTE)
    def streams(cluster: str) -> Response:
        if history := request.args.get("stream"):
            return jsonify(vars(StoreDestination(store).cursor(cluster, history)))
        return jsonify(
            [
                {"stream": s.path, "format": s.format, "seen": vars(s.seen), "head": s.head, "edge": s.edge}
                for s in streams_of(store, cluster)
            ]
        )

    @routes.post(_ROUTE)
    def take(cluster: str) -> Response:
        asked().check(_PARAMETERS)
        data = _body(settings.max_request + 1)
        if len(data) > settings.max_request:
            return plain(
                f"the body is over {settings.max_request:,} bytes; send it in pieces, or raise max_request", 413
            )
        offset = _numbers("offset", 1)
        try:
            loaded = receive(
                store, data, _options(store, cluster), request.args.get("stream"), offset[0] if offset else None
            )
        except GapError as gap:
            refusal = plain(str(gap), 409)
            refusal.headers["X-Serfboard-Offset"] = str(gap.offset)
            return refusal
        except SourceError as error:
            return plain(str(error), 400)
        facts = {name: getattr(loaded, name) for name in ("format", "changed", "new_runs", "known_runs", "notes")}
        return jsonify(**facts, **vars(loaded.counts))

    return routes


def _body(most: int) -> bytes:
    data: bytes = request.stream.read(most) if (request.content_length or 0) < most else bytes(most)
    if request.content_encoding != "gzip" and not data.startswith(b"\x1f\x8b"):
        return data
    if len(data) >= most:
        return data
    try:
        unpacker = zlib.decompressobj(wbits=31)
        data = unpacker.decompress(data, most)
    except zlib.error as error:
        raise UsageError(f"the body is not valid gzip ({error})") from None
    if len(data) < most and (not unpacker.eof or unpacker.unused_data):
        raise UsageError("the body is not one whole gzip stream")
    return data


def _numbers(name: str, count: int) -> list[int] | None:
    if name not in request.args:
        return None
    if not re.fullmatch(",".join(["[0-9]{1,15}"] * count), request.args[name]):
        raise UsageError(f"{name} must be {count} whole number{'s' if count > 1 else ''}")
    return [int(text) for text in request.args[name].split(",")]


def _options(store: Store, cluster: str) -> Options:
    given = request.args.get
    zone = parse_zone(name) if (name := given("timezone")) else None
    moment = Calendar(zone or store.settings.timezone).moment(text) if (text := given("as_of")) else None
    appeared = _numbers("appeared", 2)
    window = (min(appeared), max(appeared)) if appeared else None
    resources, progress = (given("gpu_resource"), given("memory_resource")), _numbers("progress", PROGRESS_NUMBERS)
    told = (cluster, given("format"), zone, moment, *resources, window, tuple(progress) if progress else None)
    return Options(*told, reload=asked().flag("reload"))
