"""What `sge_share_mon` prints: reports of the share tree, in columns or as `name=value`."""

import re

import polars as pl

from serfboard.ingest.reader import Batch, Chunk, Format
from serfboard.ingest.readers.gridengine.listings import is_comment, numbered
from serfboard.ingest.readers.gridengine.record_types import TYPES, add_typed
from serfboard.store.tables import INT, TEXT

_COLUMNS = TYPES["sharelog"].names
_NEEDED = [*TYPES["sharelog"].numbers, "node_name", "user_name", "project_name"]
# -d sets the delimiter.
_HEADER = re.compile(r"^curr_time([^\w=\n])(?:\w.*\1)?node_name\b", re.MULTILINE)
_NAMED = re.compile(r"^curr_time=[^=\n]*?([^\w\n])\w+=.*", re.MULTILINE)
_ROW = re.compile(r"^\d{9,16}([^\w.\n])\d+\1/", re.MULTILINE)


def _is_share_mon(head: str) -> bool:
    return any(pattern.search(head) for pattern in (_HEADER, _NAMED)) or any(
        head[row.start() :].partition("\n")[0].count(row[1]) >= len(_COLUMNS) - 1 for row in _ROW.finditer(head)
    )


def read_share_mon(chunk: Chunk) -> Batch:
    batch, rows = Batch(), []
    columns, delimiter, rooted = _COLUMNS, "", False
    for line, text in numbered(chunk):
        if header := _HEADER.match(text):
            columns, delimiter = text.rstrip().rstrip(header[1]).split(header[1]), header[1]
        elif start := _NAMED.match(text) or _ROW.match(text):
            delimiter = start[1]
        if header or not delimiter or is_comment(text):
            batch.ignored += 1
            continue
        values = text.split(delimiter)
        named = text.startswith("curr_time=")
        row = dict(value.partition("=")[::2] for value in values) if named else dict(zip(columns, values, strict=False))
        rooted = rooted or row.get("node_name") == "/"
        if missing := [name for name in _NEEDED if name not in row]:
            batch.reject(line, text, f"lacks {', '.join(missing)}; it was cut short, or sge_share_mon was given -f")
        elif not row["node_name"].startswith("/"):
            batch.reject(line, text, f'node_name is "{row["node_name"][:40]}", not a path')
        elif not rooted:
            batch.reject(line, text, "is in a report with no root; run sge_share_mon without -x and node names")
        else:
            rows.append({"line": line, "text": text, **{name: row[name] for name in _NEEDED}})
    schema = {"line": INT, "text": TEXT} | dict.fromkeys(_NEEDED, TEXT)
    add_typed(batch, "sharelog", pl.DataFrame(rows, schema=schema), chunk.context)
    return batch


FORMAT = Format(
    "gridengine-share-mon", "the output of Grid Engine's sge_share_mon", _is_share_mon, read_share_mon, settled=None
)
