"""The client of another serfboard's ingest route."""

import gzip
import json
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import Request, urlopen

from serfboard.errors import SerfboardError, SettingsError, SourceError, UsageError
from serfboard.ingest.loading.appending import GapError
from serfboard.ingest.options import DEFAULT_CLUSTER, Options
from serfboard.store.manifest import Cursor, Source
from serfboard.text import decode_text

TIME_LIMIT = 120
_SMALLEST_PIECE = 1 << 10


class RemoteError(SerfboardError):
    """The other side is away, or refused. Nothing is lost: the same can be sent again."""


class RefusedError(RemoteError, SourceError):
    """The other side will never take this text."""


class TooLargeError(RemoteError):
    """The other side would take it in smaller pieces."""


def read_token(path: Path) -> str:
    try:
        token = decode_text(path.read_bytes()).strip()
    except OSError as error:
        raise SettingsError(f"{path}: cannot read the token ({error.strerror}); check the path") from None
    if not (token and token.isascii() and token.isprintable()):
        raise SettingsError(f"{path}: must hold one line of ASCII; make it with `openssl rand -hex 32 > {path}`")
    return token


class Remote:
    def __init__(self, url: str, token: str) -> None:
        if urlsplit(url).scheme not in ("http", "https"):
            raise UsageError(f'"{url}" is not the address of a dashboard; write it like http://127.0.0.1:8050')
        self.url = url.partition("/api/v1/ingest")[0].rstrip("/")
        self._token = token.strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise UsageError("the token must be one line of ASCII; give the content of the dashboard's token_file")

    def streams(self, cluster: str) -> list[Source]:
        """How far each of the cluster's logs has arrived."""
        return [
            Source(
                0, row["stream"], row["format"], cluster, seen=Cursor(**row["seen"]), head=row["head"], edge=row["edge"]
            )
            for row in self._request(cluster, {}, None)
        ]

    def cursor(self, cluster: str, stream: str) -> Any:
        """How far a collector has read one history."""
        return self._request(cluster, {"stream": stream}, None)

    def send(self, data: bytes, options: Options, stream: str | None = None, offset: int | None = None) -> Any:
        values = {**vars(options), "stream": stream, "offset": offset, "cluster": None}
        values |= {name: ",".join(map(str, values[name])) for name in ("appeared", "progress") if values[name]}
        parameters = {name: value for name, value in values.items() if value is not None}
        try:
            return self._request(options.cluster or DEFAULT_CLUSTER, parameters, gzip.compress(data, 1))
        except TooLargeError:
            if offset is None or (half := len(data) // 2) < _SMALLEST_PIECE:
                raise
        first = self.send(data[:half], options, stream, offset)
        second = self.send(data[half:], options, stream, offset + half)
        return second | {name: first[name] + second[name] for name in ("changed", "new_runs", "known_runs")}

    def _request(self, cluster: str, parameters: dict[str, Any], body: bytes | None) -> Any:
        request = Request(f"{self.url}/api/v1/ingest/{quote(cluster, safe='')}?{urlencode(parameters)}", body)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        if body is not None:
            request.add_header("Content-Encoding", "gzip")
            request.add_header("Content-Type", "text/plain")
        try:
            with urlopen(request, timeout=TIME_LIMIT) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                if error.code == 409:
                    raise GapError(parameters["stream"], int(error.headers["X-Serfboard-Offset"])) from None
                detail = error.read(500).decode(errors="replace").strip()
            refusal = {400: RefusedError, 413: TooLargeError}.get(error.code, RemoteError)
            raise refusal(f"{self.url}: refused with status {error.code}: {detail}") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise RemoteError(f"{self.url}: cannot be reached ({cause}); is `serfboard serve` running there?") from None
