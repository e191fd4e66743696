"""Reservations: those to come, from `scontrol show reservation`, and past ones too, from `sacctmgr`."""

import re
from typing import Any

from serfboard.ingest.parsing.listings import mark_all_reservations_listed
from serfboard.ingest.reader import Batch, Chunk, Context, Format
from serfboard.ingest.readers.slurm.listings import Row, cluster_column, headed, keyed_rows, table_rows
from serfboard.ingest.readers.slurm.values import hosts_in, moment, split_evenly, tres_of

_is_history = headed({"Name"}, {"TimeStart"}, {"TimeEnd"}, {"TRES", "NodeName", "UnusedWall"})


def _rows(row: Row, context: Context) -> list[dict[str, Any]]:
    name = row.get("ReservationName", "Name")
    start, end = (moment(row.get(f"{edge}Time", f"Time{edge}"), context.zone) for edge in ("Start", "End"))
    if start is None or not name:
        raise ValueError("this reservation has no name or no start")
    hosts = hosts_in(row.get("Nodes") if row.has("ReservationName") else row.get("NodeName"))
    # `cpu` counts threads, as jobs do; CoreCnt counts cores.
    cores = int(tres_of(row.get("TRES")).get("cpu") or row.number("CoreCnt") or 0)
    told = {
        "line": row.line,
        "time": context.as_of,
        # scontrol shows no id, and each recurrence has the name of the one before.
        "reservation_id": name,
        "occurrence": start,
        "name": name,
        "user": row.get("Users") or None,
        "account": row.get("Accounts") or None,
        "submitted": min(start, context.as_of),
        "start": start,
        "end": end,
        "state": "waiting" if context.as_of < start else "active" if context.as_of < (end or 2**62) else "ended",
    }
    # Unless single cores were asked for, each node is taken whole, whatever its size.
    whole = len(hosts) > 1 and not row.has("CoreIDs")
    parts = dict.fromkeys(hosts) if whole else split_evenly(cores, hosts)
    return [told | {"host": host, "cores": part or None} for host, part in parts.items()] or [told]


def _read(batch: Batch, chunk: Chunk, rows: list[Row]) -> Batch:
    told = []
    for row in rows:
        with batch.rejecting(row.line, row.text):
            told += _rows(row, chunk.context)
    batch.add("advance_reservations", told)
    return batch


def read_current(chunk: Chunk) -> Batch:
    batch = Batch()
    mark_all_reservations_listed(batch, chunk, chunk.context.as_of)
    return _read(batch, chunk, list(keyed_rows(batch, chunk, "ReservationName")))


def read_history(chunk: Chunk) -> Batch:
    batch = Batch()
    rows = list(table_rows(batch, chunk, _is_history))
    if rows and not rows[0].has("NodeName"):
        batch.notes.append("these reservations name no nodes; add NodeNames to sacctmgr's format=")
    # Once a reservation was changed, sacct gives its jobs only its number.
    numbers = {row.get("ID").removesuffix(".0"): row for row in rows if row.get("ID")}
    setting = {"time": chunk.context.as_of, "kind": "reservation", "name": "id"}
    batch.add(
        "configuration",
        [setting | {"line": row.line, "object": number, "value": row.get("Name")} for number, row in numbers.items()],
    )
    return _read(batch, chunk, rows)


CURRENT = Format(
    "slurm-reservations",
    "the output of Slurm's scontrol show reservation",
    lambda head: bool(re.search(r"^ReservationName=\S+ StartTime=|^No reservations in the system", head, re.MULTILINE)),
    read_current,
    settled=None,
    zoned=True,
    undated=True,
)
HISTORY = Format(
    "slurm-reservation-history",
    "the output of Slurm's sacctmgr -P show reservation",
    _is_history,
    read_history,
    settled=None,
    zoned=True,
    undated=True,
    cluster_in=cluster_column,
)
