"""Sends logs to a dashboard on another machine. It keeps no state: the other side says how far each log has come."""

import secrets
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from zoneinfo import ZoneInfo

from serfboard.errors import SourceError
from serfboard.ingest.files.chunks import LARGEST_PIECE
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.files.fingerprints import continued_source
from serfboard.ingest.files.neighbors import stated_cluster
from serfboard.ingest.formats import HEAD_BYTES, format_of
from serfboard.ingest.live.destinations import Output
from serfboard.ingest.live.history import Cursor
from serfboard.ingest.live.watch import Watch
from serfboard.ingest.loading.file_load import File
from serfboard.ingest.loading.loader import Outcome
from serfboard.ingest.loading.moments import moment_of
from serfboard.ingest.loading.targets import Summary, Target, one_by_one, take_files
from serfboard.ingest.loading.writing import Loaded
from serfboard.ingest.options import DEFAULT_CLUSTER
from serfboard.ingest.reader import Context
from serfboard.ingest.remote.client import Remote
from serfboard.periods import Calendar
from serfboard.store.manifest import Counts, Source

PIECE_BYTES = 8 << 20


def forward(
    remote: Remote,
    calendar: Calendar,
    targets: Sequence[Target],
    watch: Watch | None = None,
    after_piece: Callable[[], None] = lambda: None,
) -> Summary:
    """Sends what the other side lacks. Times with no zone are this machine's, unless the targets say otherwise."""
    streams = cache(remote.streams)

    def send(file: File) -> Loaded:
        loaded = _send_file(remote, file, calendar.zone, streams, after_piece)
        if loaded.changed:
            streams.cache_clear()
        return loaded

    return take_files(targets, partial(one_by_one, send), watch)


@dataclass(frozen=True)
class RemoteDestination:
    remote: Remote

    def cursor(self, cluster: str, name: str) -> Cursor:
        return Cursor(**self.remote.cursor(cluster, name))

    def deliver(self, outputs: list[Output]) -> list[Outcome]:
        files = [Loaded(one.name, one.options.format, one.options.cluster) for one in outputs]
        for loaded, one in zip(files, outputs, strict=True):
            _note(loaded, self.remote.send(one.text, one.options, one.name))
        return list(files)


def _send_file(
    remote: Remote, given: File, zone: ZoneInfo, streams: Callable[[str], list[Source]], after_piece: Callable[[], None]
) -> Loaded:
    file, name, options = given.path, given.name, replace(given.options, timezone=given.options.timezone or zone)
    loaded = Loaded(name, cluster=options.cluster)
    with open_stream(file) as stream:
        stream.unread(head := stream.read(HEAD_BYTES))
        if not head.strip():
            return loaded
        format = format_of(name, head, options.format)
        unstated = options.cluster or given.cluster_nearby or DEFAULT_CLUSTER
        loaded.format, loaded.cluster = format.name, options.cluster or stated_cluster(format, head) or unstated
        options = replace(options, format=format.name, cluster=loaded.cluster)
        if format.settled is None:
            dated = Context(options.timezone or zone, int(file.stat().st_mtime), name=name)
            moment, _ = moment_of(file, format, dated, options)
            if len(listing := stream.read(LARGEST_PIECE)) == LARGEST_PIECE:
                raise SourceError(f"{name}: a listing of over {LARGEST_PIECE >> 20} MB cannot be sent")
            _note(loaded, remote.send(listing, replace(options, as_of=moment)))
            return loaded
        # A log goes on where and in the zone that it began, also if it did not yet state its cluster then.
        alike = [one for cluster in {loaded.cluster, unstated} for one in streams(cluster) if one.format == format.name]
        if known := continued_source(alike, file, head, given.only_grew):
            options = replace(options, cluster=known.cluster, timezone=given.options.timezone)
            loaded.cluster = known.cluster
        offset = known.seen.offset if known and not options.reload else 0
        label = known.path if known else f"{socket.gethostname()}:{name}#{secrets.token_hex(4)}"
        stream.skip_to(offset)
        while piece := stream.read(PIECE_BYTES):
            _note(loaded, remote.send(piece, options, label, offset))
            offset += len(piece)
            after_piece()
    return loaded


def _note(loaded: Loaded, answer: dict[str, int]) -> None:
    loaded.counts = Counts(**{name: answer[name] for name in vars(loaded.counts)})
    loaded.changed |= bool(answer["changed"])
    loaded.new_runs += answer["new_runs"]
    loaded.known_runs += answer["known_runs"]
