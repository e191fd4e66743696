"""Stretches in which some of a host's free cores were down, held or stranded.

That can only be so during an outage or while plans were logged, so only the runs of those times are swept.
"""

import numpy as np
import polars as pl

from serfboard.models.hosts.sweep import Sweep
from serfboard.models.model import Inputs, sql_file

PLACES = "SELECT cluster, host, row_number() OVER () AS place FROM derived.capacity GROUP BY cluster, host"
_MATTERS = """
    SELECT 1 FROM derived.plan_spans WHERE first < $hi AND until > $lo
    UNION ALL SELECT 1 FROM derived.host_states WHERE state <> 'up' AND start < $hi AND "end" > $lo
    UNION ALL SELECT 1 FROM derived.capacity WHERE offline > 0 AND start < $hi AND "end" > $lo
"""
_PARTS = """
    SELECT cluster, host, $edges[number] AS unit,
        greatest(l.start, unit) AS start, least(l."end", $edges[number + 1]) AS "end",
        down_cores(free, offline) AS down, held_cores(free, offline, claimed) AS held,
        stranded_cores(free, offline, claimed, blocked) AS stranded, down_gpus
    FROM (
        SELECT *, unnest(numbers_between(unit_of(start, $edges, $width), unit_of("end" - 1, $edges, $width))) AS number
        FROM levels
    ) l JOIN places USING (place)
    WHERE down + held + stranded + down_gpus > 0
"""


def build(inputs: Inputs) -> pl.DataFrame:
    if inputs.query(_MATTERS).is_empty():
        return pl.DataFrame()
    places = inputs.query(PLACES)
    spells = inputs.query(sql_file("hosts/unusable_cores"), places=places)
    sweep = Sweep(spells)
    at = {name: sweep.total(spells[name]) for name in spells.columns[3:]}
    free, claimed = np.maximum(at["size"] - at["busy"], 0), at["reserved"] + np.maximum(at["set_aside"], 0)
    full, unavailable = (at["memory_size"] > 0) & (at["memory"] >= at["memory_size"]), at["unavailable"] > 0
    levels = sweep.stretches().with_columns(
        free=free,
        claimed=claimed,
        blocked=np.where(full | (at["exclusive"] > 0), free, 0),
        offline=np.where(unavailable, free, at["offline"]),
        down_gpus=np.where(unavailable, np.maximum(at["gpus"] - at["busy_gpus"], 0), 0),
    )
    # Neighbors that are alike become one.
    changes = pl.any_horizontal(pl.all().exclude("start", "end") != pl.all().exclude("start", "end").shift())
    levels = levels.filter(changes.fill_null(True)).with_columns(end=pl.col("start").shift(-1))
    lost = levels.filter(pl.any_horizontal(pl.col("claimed", "blocked", "offline", "down_gpus") > 0))
    return inputs.query(_PARTS, levels=lost, places=places)
