"""Usage cut at any moments, such as those at which a rate or a payer changes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import polars as pl

from serfboard.models.rollups.terms import PLACEMENTS, RUNS
from serfboard.periods import Period
from serfboard.queries.buckets import Buckets
from serfboard.queries.engine import query, sql_file
from serfboard.queries.selection import Selection, data_span
from serfboard.queries.usage.measures import MEASURES, OWN_JOULES, UNMETERED, Measure
from serfboard.queries.usage.sums import sums
from serfboard.store import Snapshot

RESOURCES = {
    "core_hour": {"core_hour": MEASURES["core_seconds"].sql},
    "gpu_hour": {"gpu_hour": MEASURES["gpu_seconds"].sql},
    "memory_gb_hour": {"memory_gb_hour": MEASURES["memory_gb_seconds"].sql},
    "node_hour": {"node_hour": "from_millionths({node_millionths})"},
    "billing_hour": {"billing_hour": MEASURES["billing_seconds"].sql},
    "kwh": {"joules": OWN_JOULES, "unmetered_cores": UNMETERED["core"], "unmetered_gpus": UNMETERED["gpu"]},
}
"""What can have a price, and the amounts that count it."""
AMOUNTS = [name for amounts in RESOURCES.values() for name in amounts]
_SO_FAR = "(SELECT * REPLACE (false AS estimated) FROM {} WHERE estimated AND outcome IS NULL)"


def usage_between(
    snapshot: Snapshot,
    moments: Iterable[int],
    columns: Iterable[str],
    resources: Iterable[str] = (),
    *,
    outcomes: Iterable[str] = (),
    running: bool = False,
) -> pl.DataFrame:
    """Decimal amounts of cores and these resources, by these columns of the runs and by stretch [`since`, `till`).

    Of finished runs, or else what the `running` ones have used so far. `outcome` names only the given `outcomes`,
    unless it is among the columns, so that a rollup can give the rest.
    """
    edges = tuple(sorted(set(moments)))
    asked = [tuple(dict.fromkeys(one)) for one in (columns, ("core_hour", *resources), sorted(outcomes))]
    return snapshot.cached(
        ("charges", edges, *asked, running), partial(_between, snapshot, edges, *asked, running=running)
    )


def _between(
    snapshot: Snapshot,
    edges: Sequence[int],
    columns: tuple[str, ...],
    resources: Sequence[str],
    outcomes: Sequence[str],
    *,
    running: bool,
) -> pl.DataFrame:
    stretches = pl.DataFrame(list(pairwise(edges)), schema={"lo": pl.Int64, "hi": pl.Int64}, orient="row")
    whole, data = Period(edges[0], edges[-1]), data_span(snapshot)
    cut = Buckets((), whole, stretches.with_columns(bucket="lo"))
    cut = cut.within(replace(whole, end=min(whole.end, max(whole.start, data.end if data else 0) + 1)))

    def amounts(selection: Selection) -> pl.DataFrame:
        frames = []
        for rows in (RUNS, PLACEMENTS):
            own = [RESOURCES[name] for name in resources if (name == "node_hour") == (rows == PLACEMENTS)]
            if measures := {name: Measure("", sql, summed=True) for one in own for name, sql in one.items()}:
                frames.append(sums(snapshot, selection, cut, measures, _SO_FAR.format(rows) if running else rows))
        return pl.concat(frames, how="diagonal")

    figures, every = pl.selectors.by_name(AMOUNTS, require_all=False), Selection(period=whole, by=columns)
    frame = amounts(every)
    if "outcome" in columns:
        frame = frame.with_columns(pl.col("outcome").fill_null("unknown"))
    elif outcomes and not running:
        wanted = [*outcomes, ""] if "unknown" in outcomes else outcomes
        apart = amounts(replace(every, by=(*columns, "outcome"), where=tuple(("outcome", one) for one in wanted)))
        named = apart.with_columns(pl.col("outcome").fill_null("unknown"))
        frame = pl.concat([frame, named, apart.drop("outcome").with_columns(-figures)], how="diagonal")
    else:
        frame = frame.with_columns(outcome=pl.lit(None, pl.String))
    frame = frame.group_by(~figures).agg(figures.sum()).filter(pl.any_horizontal(figures != 0))
    return frame.rename({"bucket": "since"}).join(stretches.select(since="lo", till="hi"), on="since")


def qacct_differences(snapshot: Snapshot, period: Period) -> dict[str, float]:
    """The seconds by which each of `qacct`'s habits takes its wallclock away from a period's core-seconds."""
    sql = sql_file("usage/qacct_differences")
    return query(snapshot, sql, lo=period.start, hi=period.end).fill_null(0).row(0, named=True)
