"""Any table with a row for each run: our own export, Open XDMoD's, or one whose columns the settings name."""

from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from zoneinfo import ZoneInfo

import polars as pl

from serfboard.errors import SourceError
from serfboard.ingest.parsing.delimited import reject_unless
from serfboard.ingest.reader import Batch, Chunk, Context, Format, after_last_line
from serfboard.ingest.readers.table import xdmod
from serfboard.ingest.readers.table.records import OF_EXPORTS, add_records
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
    usual = xdmod.COLUMNS if xdmod.is_header(names) else {field: field for field in (*FIELDS, *OF_EXPORTS)}
    chosen = {field: heading(name) for field, name in columns.items()}
    unused = {field: name for field, name in usual.items() if name not in chosen.values()}
    return {field: name for field, name in (unused | chosen).items() if name in names}


def _header(lines: list[str], columns: Mapping[str, str]) -> tuple[int, Header] | None:
    wanted = set(map(heading, columns.values()))
    return find_header(lines[:_TITLE_LINES], lambda names: wanted <= names and not lacking(_fields(names, columns)))


def _layout(chunk: Chunk, lines: list[str]) -> tuple[int, _Layout]:
    """With the number of lines down to its header."""
    columns, place = chunk.context.columns, chunk.context.name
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
    batch, clusters, own = Batch(), chunk.context.clusters, chunk.context.cluster
    strays = Batch() if clusters and own != clusters[0] else batch
    for layout, fields in _cells(batch, chunk, strays):
        rows = fields
        if clusters:
            rows = fields.with_columns(text=pl.format("job {}", pl.col("job_id").fill_null("")))
            listed = pl.col("cluster").is_in(clusters).fill_null(False)
            rows = reject_unless(strays, rows, listed, pl.lit("is no job of any of this table's clusters"))
            batch.ignored += int((rows["cluster"] != own).sum())
            rows = rows.filter(cluster=own)
        _add(batch, chunk, layout, rows)
    batch.ignored += 0 if strays is batch else strays.frame("rejects").height
    return batch


def _list_clusters(chunk: Chunk) -> Batch:
    """A row of totals is no job, whatever stands in its place for the cluster."""
    batch = Batch()
    for _, fields in _cells(batch, chunk, Batch(), ("cluster", "job_id", "user", "outcome")):
        jobs = fields.filter(pl.coalesce("user", "outcome").is_not_null()).drop_nulls(["job_id", "cluster"])
        batch.notes += jobs["cluster"].unique(maintain_order=True).to_list()
    return batch


def _cells(
    batch: Batch, chunk: Chunk, strays: Batch, only: tuple[str, ...] = ()
) -> Iterator[tuple[_Layout, pl.DataFrame]]:
    """`line` and every field as text, for some rows at a time. With `only`, none if the header lacks its first."""
    lines, above = [f"{text}\n" for _, text in chunk.numbered_lines()], 0
    batch.ignored = len(lines)
    if known := chunk.recall(None):
        layout = _Layout(**known)
    elif chunk.provisional and not _header(lines, chunk.context.columns):
        return
    else:
        above, layout = _layout(chunk, lines)
    places = {name: at for name, at in layout.places.items() if not only or name in only}
    width = max(layout.places.values()) + 1
    rows = Header(layout.delimiter, layout.names).rows([] if only and only[0] not in places else lines[above:])
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        batch.ignored -= len(some)
        sound = []
        for at, cells in some:
            line = chunk.first_line + above + at
            if not isinstance(cells, str) and len(cells) < width:
                cells = f"has {len(cells)} of the header's {len(layout.names)} cells"
            if isinstance(cells, str):
                strays.reject(line, "(not kept: it can hold a command)", cells)
            else:
                sound.append((line, *map(cells.__getitem__, places.values())))
        fields = pl.DataFrame(sound, {"line": INT, **dict.fromkeys(places, TEXT)}, orient="row")
        yield layout, _as_ours(fields, layout)
    batch.remember(asdict(layout))


def _as_ours(fields: pl.DataFrame, layout: _Layout) -> pl.DataFrame:
    text = pl.selectors.string()
    # An apostrophe keeps a spreadsheet from taking a text for a formula or a number.
    fields = fields.with_columns(
        text.str.strip_chars().str.replace(r"^'([=+\-@0-9])", "${1}").replace(["", "NULL", r"\N"], None)
    )
    fields = fields.with_columns(pl.lit(None, TEXT).alias(name) for name in FIELDS if name not in fields.columns)
    return xdmod.as_ours(fields) if xdmod.is_header(set(layout.names)) else fields


def _add(batch: Batch, chunk: Chunk, layout: _Layout, fields: pl.DataFrame) -> None:
    layout.cluster = layout.cluster or fields["cluster"].drop_nulls().first()  # type: ignore[assignment]
    layout.date_order = (
        chunk.context.date_order or layout.date_order or order_shown(fields.select("line", *TIMES), chunk.context.name)
    )
    add_records(
        batch, fields, chunk.context.zone, layout.cluster, layout.date_order, decimal_comma=layout.delimiter == ";"
    )


def _cluster_in(head: str) -> str | None:
    whole_lines = Chunk(head[: head.rfind("\n") + 1].encode(), Context(ZoneInfo("UTC"), 0), provisional=True)
    with suppress(SourceError):  # the load itself reports it
        if len(names := {*_list_clusters(whole_lines).notes}) == 1:
            return min(names)
    return None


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
    list_clusters=_list_clusters,
)
