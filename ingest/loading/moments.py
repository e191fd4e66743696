"""When a listing was taken. A file's date is the last resort, since copying a file changes it."""

import re
import time
from dataclasses import replace
from pathlib import Path

import polars as pl

from serfboard.ingest.files.chunks import LARGEST_PIECE, read_whole
from serfboard.ingest.files.decompression import open_stream
from serfboard.ingest.options import Options
from serfboard.ingest.reader import Batch, Context, Format
from serfboard.store.manifest import BY_CONTENT, BY_FILE_DATE

_PAST = {
    "jobs": ("seen", "submitted", "started"),
    "runs": ("submitted", "started", "ended"),
    "advance_reservations": ("submitted",),
    "cycles": ("time",),
}


def stated_moment(name: str, options: Options) -> int | None:
    """From `--as-of`, or epoch seconds in the name of the file or of its folder."""
    stamps = re.findall(r"(?<!\d)[12]\d{9}(?!\d)", "/".join(Path(name).parts[-2:]))
    return options.as_of or (int(stamps[-1]) if stamps else None)


def moment_of(path: Path, format: Format, context: Context, options: Options) -> tuple[int, str | None]:
    """The moment, and how it was assumed if it was. `context.as_of` is the file's date."""
    if stated := stated_moment(context.name, options):
        return stated, None
    now = int(time.time())
    dated = min(context.as_of, now)
    if context.name == "-" or options.appeared:  # we saw it being written
        return dated, None
    if not format.undated:
        return dated, BY_FILE_DATE
    with open_stream(path) as stream:
        data = stream.read(LARGEST_PIECE)
    times = _times(read_whole(format, data, replace(context, as_of=dated))[0])
    if times.count():
        # Some are reckoned back from the moment, and so tell nothing of it. They change with it.
        again = _times(read_whole(format, data, replace(context, as_of=dated - 1))[0])
        times = times.filter(times == again) if len(times) == len(again) else times.clear()
    past = times.filter(times <= now)
    return (max(past), BY_CONTENT) if len(past) else (dated, BY_FILE_DATE)


def _times(batch: Batch) -> pl.Series:
    return pl.concat(batch.frame(table)[name].alias("time") for table, names in _PAST.items() for name in names)
