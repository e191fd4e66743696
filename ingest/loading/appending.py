"""Sources with no file behind them: a log that arrives in pieces, and a listing that is taken again and again.

Each is one source, however many pieces it has, so that the manifest does not grow with them.
"""

import io
import time
from dataclasses import replace
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.errors import SourceError
from serfboard.ingest.files.chunks import Step, read_steps, read_whole
from serfboard.ingest.files.decompression import Stream
from serfboard.ingest.files.fingerprints import SAMPLE, digest
from serfboard.ingest.loading.edits import write_version
from serfboard.ingest.loading.writing import Loaded, write_step
from serfboard.ingest.options import DEFAULT_CLUSTER, Options
from serfboard.ingest.reader import Batch, Context, Format
from serfboard.store import Store
from serfboard.store.manifest import Counts, Cursor, Manifest, Source
from serfboard.store.tables import RECORD_TABLES
from serfboard.store.transaction import Transaction

KEEP_LISTING_EVERY = 900
"""Seconds. A listing in between stands only until the next, except for what changed in it."""
_KEPT_ON_CHANGE = ("host_facts", "host_groups", "configuration", "advance_reservations", "rejects")
PROGRESS = "progress "
"""In `reader_state`, how the names of the numbers in `Options.progress` begin."""
_PLAN = ("cycles", "entries")


class GapError(SourceError):
    """A piece begins beyond the end of what was received."""

    def __init__(self, name: str, offset: int) -> None:
        super().__init__(f"{name}: {offset} bytes of it were received; send on from there")
        self.offset = offset


def find_source(manifest: Manifest, cluster: str, name: str) -> Source | None:
    return next((s for s in manifest.sources.values() if (s.cluster, s.path) == (cluster, name)), None)


def open_source(store: Store, transaction: Transaction, name: str, format: Format, options: Options) -> Source:
    cluster = options.cluster or DEFAULT_CLUSTER
    zone = (options.timezone or store.settings.timezone).key if format.zoned else None
    return find_source(transaction.manifest, cluster, name) or Source(
        transaction.manifest.next_source, name, format.name, cluster, zone, written=time.time_ns()
    )


def context_of(source: Source, options: Options) -> Context:
    moment = options.as_of or source.as_of or int(time.time())
    told: dict[str, Any] = source.read_with or options.read_with
    zone = ZoneInfo(source.timezone or "UTC")
    return Context(zone, moment, name=source.path, clusters=source.clusters, cluster=source.stated_cluster, **told)


def append_piece(transaction: Transaction, source: Source, format: Format, data: bytes, options: Options) -> Loaded:
    """Reads on as if the data had been added to a file."""
    loaded = Loaded(source.path)
    here = [other for other in transaction.manifest.sources.values() if other.path.startswith(f"{source.place}#")]
    origin = max(0, source.settled.offset - SAMPLE)
    text = b"".join(transaction.rows_from("inbox", source.id)["bytes"]) + data
    reader_state = transaction.rows_from("reader_state", source.id)
    stream = Stream(source.path, file := io.BytesIO(text), file, origin)
    for step in read_steps(
        stream, format, source, context_of(source, options), reader_state if reader_state.height else None
    ):
        head = source.head if origin else digest(text[: min(step.source.seen.offset, SAMPLE)])
        kept = text[max(0, step.source.settled.offset - SAMPLE) - origin :]
        step.provisional.add("inbox", pl.DataFrame({"bytes": [kept]}))
        advanced = replace(step.source, head=head, loaded=int(time.time()))
        write_version(transaction, here, advanced, step, loaded, options.appeared, is_new=not source.seen.offset)
    return loaded


def append_listing(
    store: Store, transaction: Transaction, name: str, format: Format, data: bytes, options: Options
) -> Loaded:
    """Adds one more sight to a series of listings. One that is no newer than the last changes nothing,
    unless it tells of another window of a history."""
    loaded = Loaded(name, format.name, options.cluster)
    source = open_source(store, transaction, name, format, options)
    moment = options.as_of or int(time.time())
    if source.as_of and moment <= source.as_of and not options.progress:
        return loaded
    source = replace(source, as_of=moment, loaded=int(time.time()))
    batch, counts = read_whole(format, data, context_of(source, options), source.seen.line + 1)
    memory = dict(transaction.rows_from("reader_state", source.id).select("text", "number").iter_rows())
    memory |= {f"{PROGRESS}{at:02}": number for at, number in enumerate(options.progress or ())}
    has_passes = transaction.scan("cycles").filter(pl.col("entries") > 0, cluster=source.cluster, kind="pass")
    kept, passing = _sort_out(batch, memory, moment, plans_logged=not has_passes.head(1).collect().is_empty())
    position = Cursor(source.seen.offset + len(data), source.seen.line + counts.lines)
    source = replace(source, settled=position, seen=position, counts=_with_rejects(source.counts, counts, kept))
    write_step(transaction, source, Step(source, kept, passing, last=True), loaded)
    return loaded


def _sort_out(batch: Batch, memory: dict[str, int], moment: int, *, plans_logged: bool) -> tuple[Batch, Batch]:
    """The rows to keep for good, and those that hold until the next listing."""
    kept, passing = Batch(notes=batch.notes), Batch()
    due = moment >= memory.get("kept", 0) + KEEP_LISTING_EVERY
    ordinal = memory.get("ordinal", 0)
    for table in batch.tables:
        rows = batch.frame(table)
        lasting = due or table in RECORD_TABLES
        if table in _PLAN:  # where the scheduler logs no passes, these are the only history of its plans
            rows = rows.with_columns(pl.col("^(ordinal|first|last)$") + ordinal)
            lasting = lasting or not plans_logged
        if table in _KEPT_ON_CHANGE:
            content = int(digest(rows.drop("time", "line", strict=False).write_csv().encode())[:15], 16)
            changed, memory[table] = content != memory.get(table), content
            if table == "rejects" and not changed:
                continue
            lasting = lasting or changed
        (kept if lasting else passing).add(table, rows)
    memory |= {"ordinal": ordinal + kept.frame("cycles").height, "kept": moment if due else memory["kept"]}
    passing.add("reader_state", pl.DataFrame({"text": list(memory), "number": list(memory.values())}))
    return kept, passing


def _with_rejects(before: Counts, listing: Counts, kept: Batch) -> Counts:
    """A bad line that stands in every listing is rejected once, and ignored from then on."""
    rejected = kept.frame("rejects").height
    return before + replace(listing, rejected=rejected, ignored=listing.ignored + listing.rejected - rejected)
