"""What `pbs_rstat -f` prints."""

import re

import polars as pl

from serfboard.ingest.parsing.listings import mark_all_reservations_listed
from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.pbs.reservations import add_reservations
from serfboard.ingest.readers.pbs.stanzas import Stanza, from_text
from serfboard.ingest.readers.pbs.values import stamp_seconds
from serfboard.store.tables import INT, TEXT

_HEADING = re.compile(r"Resv ID: +(\S+)\s*")
_STATES = {
    "RESV_RUNNING": "active",
    "RESV_FINISHED": "ended",
    "RESV_BEING_DELETED": "deleted",
    "RESV_DELETED": "deleted",
    "RESV_DEGRADED": "error",
    "RESV_IN_CONFLICT": "error",
}
_COLUMNS = dict.fromkeys(("line", "time", "submitted", "start", "end"), INT) | dict.fromkeys(
    ("id", "name", "user", "account", "state", "nodes", "place"), TEXT
)


def _row(reservation: Stanza, context: Context) -> dict[str, object]:
    def time(name: str, near: int) -> int:
        return stamp_seconds(reservation.values.get(name, ""), context.zone, near)

    start, length = time("reserve_start", 0), reservation.values.get("reserve_duration", "")
    return {
        "line": reservation.line,
        "time": context.as_of,
        "id": reservation.name,
        "name": None if reservation.first("Reserve_Name") == "NULL" else reservation.first("Reserve_Name"),
        "user": reservation.first("Reserve_Owner"),
        "account": reservation.first("Account_Name"),
        "submitted": time("ctime", 0) if "ctime" in reservation.values else None,
        "start": start,
        "end": time("reserve_end", start + int(length[:10]) if length.isdecimal() else start),
        "state": _STATES.get(reservation.values.get("reserve_state", ""), "waiting"),
        "nodes": reservation.first("resv_nodes"),
        "place": reservation.first("Resource_List.place"),
    }


def read_rstat(chunk: Chunk) -> Batch:
    batch, rows = Batch(), []
    for reservation in from_text(batch, chunk, _HEADING):
        try:
            if reservation.first("reserve_state") != "RESV_UNCONFIRMED":
                rows.append(_row(reservation, chunk.context))
        except ValueError as error:
            reservation.reject(batch, f"in this reservation, {error}")
    add_reservations(batch, pl.DataFrame(rows, schema=_COLUMNS))
    mark_all_reservations_listed(batch, chunk, chunk.context.as_of)
    return batch


FORMAT = Format(
    "pbs-rstat",
    "the output of PBS's pbs_rstat -f",
    lambda head: bool(re.search(r"^Resv ID: +\S+\s*\n\w+ = ", head, re.MULTILINE)),
    read_rstat,
    settled=None,
    zoned=True,
    undated=True,
)
