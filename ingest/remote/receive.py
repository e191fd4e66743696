"""Takes text that is sent to us: by a forwarder, a `Recorder`, or anyone with curl."""

import io
from dataclasses import replace

import polars as pl

from serfboard.errors import SourceError
from serfboard.ingest.files.chunks import read_whole
from serfboard.ingest.files.fingerprints import SAMPLE, digest
from serfboard.ingest.formats import format_named, format_of
from serfboard.ingest.loading.appending import (
    GapError,
    append_listing,
    append_piece,
    context_of,
    find_source,
    open_source,
)
from serfboard.ingest.loading.targets import load_stream
from serfboard.ingest.loading.writing import Loaded
from serfboard.ingest.options import DEFAULT_CLUSTER, Options
from serfboard.ingest.reader import Format
from serfboard.models.writer import committing
from serfboard.store import Store
from serfboard.store.manifest import Source
from serfboard.store.repair import start_over
from serfboard.store.transaction import Transaction


def receive(
    store: Store, data: bytes, options: Options, stream: str | None = None, offset: int | None = None
) -> Loaded:
    """Returns once the data is committed. Sending the same again changes nothing.

    With a `stream` and an `offset` the data is that part of one long log, which is exact. Without, it is whole lines
    that follow those last sent in that format, and a repeat is known by its digest.
    """
    cluster = options.cluster or DEFAULT_CLUSTER
    known = find_source(store.create().manifest(), cluster, stream) if stream else None
    if offset and not known:
        raise GapError(stream or "", 0)
    if not (known or data.strip() or options.progress):
        return Loaded(stream or "", cluster=cluster)
    format = format_named(known.format) if known else format_of(stream or "the request", data, options.format)
    name = stream or f"{format.name} sent to {cluster}"
    if stream and (format.settled is None or options.progress):
        with committing(store) as transaction:
            return append_listing(store, transaction, stream, format, data, options)
    if format.settled is None:
        return _on_its_own(store, data, format, options, name)
    if offset is None:
        first = find_source(store.manifest(), cluster, name)
        if first and _has_other_zone(first, options):
            name += f" in {options.timezone}"
        return _append_lines(store, name, format, data.removesuffix(b"\n") + b"\n", options)
    with committing(store) as transaction:
        source = open_source(store, transaction, name, format, options)
        if options.reload and source.seen.offset and not offset:
            zone = str(options.timezone) if _has_other_zone(source, options) else source.timezone
            source = start_over(transaction, replace(source, timezone=zone))
        _check_continues(transaction, source, data, offset, options)
        if news := data[source.seen.offset - offset :]:
            return append_piece(transaction, source, format, news, options)
    return Loaded(name, format.name, cluster, source.counts)


def streams_of(store: Store, cluster: str) -> list[Source]:
    """The logs that arrive in pieces, so that a sender can find where it stopped."""
    manifest = store.create().manifest()
    numbers = {number for part in manifest.parts_of("inbox") for number in part.sources}
    return [
        source
        for source in manifest.sources.values()
        if source.id in numbers and source.cluster == cluster and not source.replaced_by
    ]


def _has_other_zone(source: Source, options: Options) -> bool:
    return bool(source.timezone and options.timezone and options.timezone.key != source.timezone)


def _check_continues(transaction: Transaction, source: Source, data: bytes, offset: int, options: Options) -> None:
    """What is sent again must be what was sent before, as far as the log's beginning and end tell."""
    if offset > (seen := source.seen.offset):
        raise GapError(source.path, seen)
    if _has_other_zone(source, options):
        raise SourceError(
            f"{source.path}: was read in the time zone {source.timezone}. To read it as {options.timezone}, send it "
            "again from its start with --reload"
        )
    end = b"".join(transaction.rows_from("inbox", source.id)["bytes"])
    since, head = max(offset, seen - len(end)), min(seen, SAMPLE)
    begins_alike = offset or not 0 < head <= len(data) or digest(data[:head]) == source.head
    if not (begins_alike and end[len(end) - (seen - since) :].startswith(data[since - offset : seen - offset])):
        raise SourceError(f"{source.path}: other text was received at this offset; give each log a stream of its own")


def _append_lines(store: Store, name: str, format: Format, data: bytes, options: Options) -> Loaded:
    with committing(store) as transaction:
        source = open_source(store, transaction, name, format, options)
        cycles = read_whole(format, data, context_of(source, options))[0].frame("cycles")
        # Lines that go on with a cycle can be the very lines that went on with the cycle before.
        mark = digest(f"{source.settled.offset if 0 in cycles['ordinal'] else ''}".encode() + data)
        if not transaction.scan("requests").filter(digest=mark, cluster=source.cluster).collect().is_empty():
            return Loaded(name, format.name, source.cluster, source.counts)
        if not _is_older(transaction, source, cycles):
            request = {"cluster": source.cluster, "source": source.id, "digest": mark}
            transaction.append("requests", pl.DataFrame([request]))
            return append_piece(transaction, source, format, data, options)
    return _on_its_own(store, data, format, options, f"older {name}")


def _is_older(transaction: Transaction, source: Source, cycles: pl.DataFrame) -> bool:
    """Whether these cycles belong before the stream's last one, and so cannot go on from it."""
    if not (timed := cycles.filter(pl.col("ordinal") > 0)["time"].drop_nulls()).len():
        return False
    return bool((transaction.rows_from("cycles", source.id)["time"] > timed[0]).any())


def _on_its_own(store: Store, data: bytes, format: Format, options: Options, name: str) -> Loaded:
    return load_stream(store, io.BytesIO(data), replace(options, format=format.name), name)
