"""The runs behind a statement's lines, each with the source line that it was read from."""

from decimal import Decimal

import polars as pl

from serfboard.periods import HOUR
from serfboard.queries.billing.drafts import require_billed
from serfboard.queries.billing.pricing import Pricing
from serfboard.queries.billing.statement import Statement
from serfboard.settings.billing import PAYER_KEYS
from serfboard.store import Snapshot
from serfboard.store.tables import TABLES
from serfboard.store.transaction import scan_parts

_SHOWN = ("job_id", "task_id", "name", "user", "project", "queue", "outcome", "started", "ended", "cores")
_RECORD = ("source", "line", "job_id", "task_id")
_BILLED = [*PAYER_KEYS, "job_id", "task_id", "outcome", "started", "ended", "wall_seconds"]
_BILLED += ["cores", "gpus", "memory_bytes", "nodes", "billing", "energy_joules"]


def charged_runs(
    snapshot: Snapshot, month: str, payer: str | None = None, resource: str | None = None, price: Decimal | None = None
) -> pl.DataFrame:
    """One row per run, payer, resource and price, the dearest first. `cost` is not rounded: only lines are.

    In a closed month these are today's runs under its frozen terms, and `late` marks new or corrected records.
    """
    require_billed(snapshot, month)
    pricing = Pricing(snapshot, [month], columns=[*_SHOWN, "source", "line"])
    rows = pricing.rows(month)
    wanted = {"payer": payer, "resource": resource, "price": None if price is None else f"{price.normalize():f}"}
    for name, value in wanted.items():
        rows = rows if value is None else rows.filter(pl.col(name) == value)
    rows = rows.group_by("payer", "cluster_today", *_SHOWN, "resource", "price", "source", "line").agg(
        pl.sum("seconds")
    )

    closed = pricing.ledger.closed.get(month)
    late = pl.struct(_RECORD).is_in(_late(snapshot, closed).to_struct().implode()) if closed else pl.lit(False)
    paths = {source.id: source.path for source in snapshot.manifest.sources.values()}
    hours, rate = pl.col("seconds").cast(pl.Float64) / HOUR, pl.col("price").cast(pl.Float64)
    return (
        rows.with_columns(pl.from_epoch(pl.col("started", "ended")).dt.replace_time_zone("UTC"))
        .select(
            "payer",
            pl.col("cluster_today").alias("cluster"),
            *_SHOWN,
            "resource",
            quantity=hours.round(6),
            price=rate,
            cost=(hours * rate).round(6),
            late=late,
            source=pl.col("source").replace_strict(paths, default=None, return_dtype=pl.String),
            line="line",
        )
        .sort("cost", "quantity", "source", "line", "payer", descending=[True, True, False, False, False])
    )


def _late(snapshot: Snapshot, closed: Statement) -> pl.DataFrame:
    """The records loaded since the closing, but for those that only repeat an earlier one, as a fresh dump's do."""
    read = {int(source): lines for source, lines in closed.lines_read.items()}
    since = pl.col("line") > pl.col("source").replace_strict(read, default=0, return_dtype=pl.Int64)
    runs, others = (
        scan_parts(snapshot.folder, TABLES[table], snapshot.manifest.parts_of(table)).filter(
            pl.col("started") < closed.terms.end, pl.col("ended") >= closed.terms.start
        )
        for table in ("runs", "shadowed_runs")
    )
    late = runs.filter(since).join(others.filter(~since), on=_BILLED, how="anti", nulls_equal=True)
    return late.select(_RECORD).collect()
