"""What `qrstat` prints of advance reservations, as text or XML."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import polars as pl

from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.gridengine.documents import documents, opens_xml, value_of
from serfboard.ingest.readers.gridengine.listings import is_comment, local_time, numbered, whole_number
from serfboard.ingest.readers.gridengine.values import reservation_state

_HEADER = re.compile(r"^[ \t]*ar-id[ \t]+name[ \t]+owner[ \t]+state\b", re.MULTILINE)
_STAMP = r"(\d\d/\d\d/\d{4}\s+[\d:.]+|\d{4}-\d\d-\d\d[ T][\d:.]+)"
# A reservation need not have a name.
_ROW = re.compile(rf"\s*(\d+)\s+(?:(\S.*?)\s+)?(\S+)\s+([A-Za-z])\s+{_STAMP}\s+{_STAMP}(?:\s.*)?")
_FIELDS = {"id": "reservation_id", "name": "name", "owner": "user", "state": "state"}
_TIMES = {"start_time": "start", "end_time": "end", "submission_time": "submitted"}

_Row = dict[str, object]


def _reservation(told: dict[str, str | None], line: int, context: Context) -> _Row:
    whole_number(told["id"], "the id")
    times = {ours: local_time(stamp, context.zone) for theirs, ours in _TIMES.items() if (stamp := told.get(theirs))}
    if not times.keys() >= {"start", "end"}:
        raise ValueError("the start or the end is missing")
    return {"line": line, "time": context.as_of, **{ours: told[theirs] for theirs, ours in _FIELDS.items()}, **times}


def _from_text(batch: Batch, chunk: Chunk) -> Iterator[_Row]:
    begun = False
    for line, text in numbered(chunk):
        if match := _ROW.fullmatch(text):
            with batch.rejecting(line, text):
                yield _reservation(dict(zip([*_FIELDS, *_TIMES], match.groups(), strict=False)), line, chunk.context)
        # With -explain, indented sentences follow a reservation that is in error.
        elif not begun or is_comment(text) or _HEADER.match(text) or re.match(r"\s*-+\s*$|\s+[A-Za-z]", text):
            begun = begun or bool(_HEADER.match(text))
            batch.ignored += 1
        else:
            batch.reject(line, text, "lacks the id, owner, state, start or end of an advance reservation")


def _places(element: Element) -> Iterator[_Row]:
    """Only `qrstat -ar` tells them."""
    for granted in element.iter("granted_slots"):
        queue, _, host = granted.get("queue_instance", "").partition("@")
        yield {"queue": queue, "host": host or None, "cores": whole_number(granted.get("slots"), "slots")}


def _from_xml(batch: Batch, chunk: Chunk) -> Iterator[_Row]:
    for document in documents(batch, chunk, "qrstat"):
        for element in document.root.iter("ar_summary"):
            line, text = document.lines[element]
            with batch.rejecting(line, text, "in this reservation, "):
                row = _reservation({tag: value_of(element, tag) for tag in (*_FIELDS, *_TIMES)}, line, chunk.context)
                row["account"] = value_of(element, "account")
                yield from (row | place for place in list(_places(element)) or [{}])


def read_qrstat(chunk: Chunk) -> Batch:
    batch = Batch()
    rows = list((_from_xml if opens_xml(chunk.text, "qrstat") else _from_text)(batch, chunk))
    frame = batch.fitting("advance_reservations", rows)
    batch.add("advance_reservations", frame.with_columns(state=reservation_state(pl.col("state"))))
    return batch


FORMAT = Format(
    "gridengine-qrstat",
    "the output of Grid Engine's qrstat",
    lambda head: bool(_HEADER.search(head)) or opens_xml(head, "qrstat"),
    read_qrstat,
    settled=None,
    zoned=True,
    undated=True,
)
