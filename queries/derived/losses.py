"""Stretches in which some of a host's free cores were down, held or stranded.

That can only be so during an outage or while plans were logged, so only the runs of those times are swept.
"""

import numpy as np
import polars as pl

from serfboard.periods import Period
from serfboard.queries.engine import query, sql_file
from serfboard.queries.sweep import Sweep
from serfboard.store import Snapshot

_BOUNDS = """
    FROM (SELECT coalesce(min(time), forever()) AS lo, coalesce(max(until), 0) AS hi FROM derived.cycles), (
        SELECT coalesce(min(start), forever()) AS down_from, coalesce(max("end"), 0) AS down_until
        FROM derived.host_states WHERE state <> 'up'
    )
"""
_PARTS = """
    SELECT cluster, host, start, "end", down_cores(free, unavailable) AS down,
        held_cores(free, unavailable, claimed) AS held,
        stranded_cores(free, unavailable, claimed, "full") AS stranded
    FROM levels JOIN places USING (place) WHERE down + held + stranded > 0
"""
_AMOUNTS = ("size", "busy", "memory_size", "memory", "unavailable", "reserved", "set_aside")


def build(snapshot: Snapshot) -> pl.DataFrame:
    places = query(snapshot, "SELECT DISTINCT cluster, host FROM derived.capacity").with_row_index("place")
    bounds = query(snapshot, _BOUNDS).row(0, named=True)
    during = Period(min(bounds["lo"], bounds["down_from"]), max(bounds["hi"], bounds["down_until"]))
    spells = query(snapshot, sql_file("spells"), {"places": places}, during=during, **bounds)
    sweep = Sweep(spells)
    at = {name: sweep.total(spells[name]) for name in _AMOUNTS}
    free, claimed = np.maximum(at["size"] - at["busy"], 0), at["reserved"] + np.maximum(at["set_aside"], 0)
    full, unavailable = (at["memory_size"] > 0) & (at["memory"] >= at["memory_size"]), at["unavailable"] > 0
    levels = sweep.stretches().with_columns(free=free, claimed=claimed, full=full, unavailable=unavailable)
    # Neighbors that are alike become one.
    changes = pl.any_horizontal(pl.all().exclude("start", "end") != pl.all().exclude("start", "end").shift())
    levels = levels.filter(changes.fill_null(True)).with_columns(end=pl.col("start").shift(-1))
    lost = levels.filter(pl.col("free") > 0, (pl.col("claimed") > 0) | pl.col("full") | pl.col("unavailable"))
    return query(snapshot, _PARTS, {"levels": lost, "places": places})
