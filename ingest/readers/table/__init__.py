"""Any table with a row for each run: our own export, Open XDMoD's, or one whose columns the settings name."""

from collections.abc import Mapping, Set
from dataclasses import asdict, dataclass
from itertools import islice

import polars as pl

from serfboard.errors import SourceError
from serfboard.ingest.reader import Batch, Chunk, Format, after_last_line
from serfboard.ingest.readers.table import xdmod
from serfboard.ingest.readers.table.records import add_records
from serfboard.ingest.readers.table.stamps import order_shown
from serfboard.settings.tables import FIELDS, TIMES, lacking
from serfboard.sheets import Header, find_header, heading
from serfboard.store.tables import INT, TEXT
from serfboard.words import listing

_TITLE_LINES = 100
_MOST_LINES_IN_A_ROW = 50
_ROWS_AT_ONCE = 50_000


@dataclass
class _Layout:
    """What is remembered from one chunk to the next."""

    delimiter: str
    names: list[str]
    places: dict[str, int]
    """Of our fields, and of Open XDMoD's own."""
    cluster: str | None = None
    date_order: str | None = None


def _fields(names: Set[str], columns: Mapping[str, str]) -> dict[str, str]:
    """The heading of each field that these headings give."""
    usual = xdmod.COLUMNS if xdmod.is_header(names) else {field: field for field in (*FIELDS, "estimated_core_seconds")}
    chosen = {field: heading(name) for field, name in columns.items()}
    unused = {field: name for field, name in usual.items() if name not in chosen.values()}
    return {field: name for field, name in (unused | chosen).items() if name in names}


def _header(lines: list[str], columns: Mapping[str, str]) -> tuple[int, Header] | None:
    wanted = set(map(heading, columns.values()))
    return find_header(lines[:_TITLE_LINES], lambda names: wanted <= names and not lacking(_fields(names, columns)))


def _layout(chunk: Chunk, lines: list[str]) -> tuple[int, _Layout]:
    """With the number of lines down to its header."""
    columns, place = dict(chunk.context.columns or ()), chunk.context.name
    if not (found := _header(lines, columns)):
        wanted = {heading(name): name for name in columns.values()}
        some = find_header(lines[:_TITLE_LINES], lambda names: bool(names & {*wanted, "job_id"}))
        names = set(some[1].names) if some else set()
        if absent := [f'"{name}"' for key, name in wanted.items() if key not in names]:
            raise SourceError(f"{place}: found no header with {listing(absent)}; check `columns` in its [[source]]")
        raise SourceError(
            f"{place}: no column is known to hold {lacking(_fields(names, columns))}; name it in the file's "
            '[[source]], as in columns = { job_id = "id", user = "login", started = "t0", ended = "t1", cores = "n" }'
        )
    at, header = found
    fields = _fields(set(header.names), columns)
    if twice := [name for name in fields.values() if header.names.count(name) > 1]:
        raise SourceError(f'{place}:{chunk.first_line + at}: two columns are headed "{twice[0]}"; remove one')
    return at + 1, _Layout(
        header.delimiter, header.names, {ours: header.names.index(name) for ours, name in fields.items()}
    )


def read_table(chunk: Chunk) -> Batch:
    batch, lines, above = Batch(), [f"{text}\n" for _, text in chunk.numbered_lines()], 0
    if known := chunk.recall(None):
        layout = _Layout(**known)
    elif chunk.provisional and not _header(lines, dict(chunk.context.columns or ())):
        return Batch(ignored=len(lines))
    else:
        above, layout = _layout(chunk, lines)
    rows, batch.ignored = Header(layout.delimiter, layout.names).rows(lines[above:]), len(lines)
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        batch.ignored -= len(some)
        sound = []
        for at, cells in some:
            line = chunk.first_line + above + at
            if not isinstance(cells, str) and len(cells) <= max(layout.places.values()):
                cells = f"has {len(cells)} of the header's {len(layout.names)} cells"
            if isinstance(cells, str):
                batch.reject(line, "(not kept: it can hold a command)", cells)
            else:
                sound.append((line, *map(cells.__getitem__, layout.places.values())))
        fields = pl.DataFrame(sound, {"line": INT, **dict.fromkeys(layout.places, TEXT)}, orient="row")
        _add(batch, chunk, layout, fields)
    batch.remember(asdict(layout))
    return batch


def _add(batch: Batch, chunk: Chunk, layout: _Layout, fields: pl.DataFrame) -> None:
    text = pl.selectors.string()
    # An apostrophe keeps a spreadsheet from taking a text for a formula or a number.
    fields = fields.with_columns(
        text.str.strip_chars().str.replace(r"^'([=+\-@0-9])", "${1}").replace(["", "NULL", r"\N"], None)
    )
    fields = fields.with_columns(pl.lit(None, TEXT).alias(name) for name in FIELDS if name not in fields.columns)
    if xdmod.is_header(set(layout.names)):
        fields = xdmod.as_ours(fields)
    layout.cluster = layout.cluster or fields["cluster"].drop_nulls().first()  # type: ignore[assignment]
    layout.date_order = (
        chunk.context.date_order or layout.date_order or order_shown(fields.select("line", *TIMES), chunk.context.name)
    )
    add_records(
        batch, fields, chunk.context.zone, layout.cluster, layout.date_order, decimal_comma=layout.delimiter == ";"
    )


def _cluster_in(head: str) -> str | None:
    lines = head.splitlines(keepends=True)
    if not (found := find_header(lines[:_TITLE_LINES], lambda names: "cluster" in _fields(names, {}))):
        return None
    at, header = found
    place = header.names.index(_fields(set(header.names), {})["cluster"])
    named = (
        cells[place].strip()
        for _, cells in header.rows(lines[at + 1 : -1] or lines[at + 1 :])
        if isinstance(cells, list) and cells[place:]
    )
    return next(filter(None, named), None)


def _after_last_row(data: bytes) -> int:
    """A cell in quotes can hold line breaks. A quote that stays open for long is a fault in its row."""
    end = last = after_last_line(data)
    quotes = data.count(b'"', 0, end)
    for _ in range(_MOST_LINES_IN_A_ROW):
        if quotes % 2 == 0:
            return end
        start = data.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', start, end), start
    return last


FORMAT = Format(
    "table",
    "a table with a row for each job",
    lambda head: _header(head.split("\n", _TITLE_LINES), {}) is not None,
    read_table,
    _after_last_row,
    zoned=True,
    cluster_in=_cluster_in,
    headed=True,
    chunk_scale=0.5,
    named_columns=True,
)
