"""The most cores and GPUs that runs are known to have held at once, by week, on hosts whose size nothing states."""

import polars as pl

from serfboard.models.hosts.sweep import Sweep
from serfboard.models.model import Inputs

_PLACES = """
    SELECT cluster, host, number, $edges[number] AS unit, row_number() OVER () AS place
    FROM derived.unsized_hosts, range(1, len($edges)) weeks(number)
"""
_SPELLS = """
    WITH held AS (
        SELECT cluster, host, started, greatest(until, started + 1) AS "end",
            cores * share AS cores, gpus * share AS gpus,
            unit_of(greatest(started, $lo), $edges, $width) AS low,
            unit_of(least(greatest(started, until - 1), $hi - 1), $edges, $width) AS high
        FROM derived.named_placements($lo, $hi) WHERE fits AND started < $hi AND greatest(until, started + 1) > $lo
    )
    SELECT place, greatest(started, unit) AS start, "end", coalesce(COLUMNS('^(cores|gpus)$'), 0)::DOUBLE
    FROM (SELECT *, unnest(numbers_between(low, high)) AS number FROM held) JOIN places USING (cluster, host, number)
"""


def build(inputs: Inputs) -> pl.DataFrame:
    places = inputs.query(_PLACES)
    spells = inputs.query(_SPELLS, places=places)
    sweep = Sweep(spells)
    levels = sweep.stretches().select("place", peak=sweep.total(spells["cores"]), gpu_peak=sweep.total(spells["gpus"]))
    peaks = levels.group_by("place").agg(pl.all().max().round(mode="half_away_from_zero"))
    return places.join(peaks, on="place").with_columns(pl.col("gpu_peak").replace(0, None))
