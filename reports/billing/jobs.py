"""The runs behind a statement's lines, each with the source line that it was read from."""

from decimal import Decimal

import polars as pl

from serfboard.periods import HOUR
from serfboard.queries.billing.drafts import require_billed
from serfboard.queries.billing.pricing import Pricing
from serfboard.store import Snapshot

_SHOWN = ("job_id", "task_id", "name", "user", "project", "queue", "outcome", "started", "ended", "cores")


def charged_runs(
    snapshot: Snapshot, month: str, payer: str | None = None, resource: str | None = None, price: Decimal | None = None
) -> pl.DataFrame:
    """One row per run, payer, resource and price, the dearest first. `cost` is not rounded: only lines are.

    In a closed month these are today's runs under its frozen terms, and `late` marks the records loaded since.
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

    late = pl.lit(False)
    if closed := pricing.ledger.closed.get(month):
        read = {int(source): lines for source, lines in closed.lines_read.items()}
        late = pl.col("line") > pl.col("source").replace_strict(read, default=0, return_dtype=pl.Int64)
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
