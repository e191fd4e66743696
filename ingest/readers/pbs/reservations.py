"""PBS Pro's advance, standing and maintenance reservations, as the accounting log and `pbs_rstat -f` tell them."""

import polars as pl

from serfboard.ingest.reader import Batch
from serfboard.ingest.readers.pbs.messages import text_of
from serfboard.ingest.readers.pbs.placement import with_placement
from serfboard.ingest.readers.pbs.values import moment

LOGGED_KEYS = ("name", "nodes")
# K is written when a reservation ends normally too, and nothing writes F any more.
_LOGGED_STATES = {"Y": "waiting", "B": "active", "F": "ended", "K": "ended", "k": "deleted", "A": "deleted"}


def add_logged_reservations(batch: Batch, records: pl.DataFrame) -> None:
    if records.is_empty():
        return
    kind = pl.col("type")
    # Whoever confirms or ends a reservation is the scheduler or an operator, and not its owner.
    owner = pl.when(kind == "U").then("requestor").when(kind == "B").then("owner")
    rows = records.select(
        "line",
        "time",
        "id",
        "nodes",
        "queue",
        text_of(pl.col("name", "account")),
        moment(pl.col("start")).alias("start"),
        moment(pl.col("end")).alias("end"),
        user=owner,
        place="Resource_List.place",
        submitted=moment(pl.col("ctime")),
        state=kind.replace_strict(_LOGGED_STATES, default=None),
    )
    add_reservations(batch, rows)


def add_reservations(batch: Batch, rows: pl.DataFrame) -> None:
    """`rows` has the table's columns, but the server's whole `id`, and `nodes` and `place` for hosts and cores."""
    placed = with_placement(rows.with_columns(exec_host=pl.lit(None, pl.String), exec_vnode="nodes"))
    batch.add(
        "advance_reservations",
        placed.explode("hosts", "host_cores").select(
            *(name for name in rows.columns if name not in ("id", "nodes", "place", "user", "queue")),
            reservation_id=pl.col("id").str.splitn(".", 2).struct[0],
            # Each occurrence of a standing reservation stands alone; another reservation that moves is the same one.
            occurrence=pl.when(pl.col("id").str.starts_with("S")).then("start"),
            user=pl.col("user").str.splitn("@", 2).struct[0],
            host="hosts",
            cores=pl.when(~pl.col("place").str.contains(r"\bexcl").fill_null(False)).then("host_cores"),
        ),
    )
