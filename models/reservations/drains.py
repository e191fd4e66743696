"""The held cores of `derived.unusable_cores`, dealt out to the reservations that held them, the earliest first.

A job reservation goes by its id, an advance reservation by its `start`, `end` and id.
"""

import polars as pl

from serfboard.models.hosts.sweep import Sweep
from serfboard.models.hosts.unusable_cores import PLACES
from serfboard.models.model import Inputs

_HELD = """
    SELECT place, start, "end", held FROM derived.unusable_cores($lo, $hi) JOIN places USING (cluster, host)
    WHERE held > 0 AND within(unit, $lo, $hi)
"""
# `due` is the reservation's own start. An advance reservation's jobs take from its claim.
_CLAIMS = """
    WITH claims AS (
        SELECT cluster, host, reservation, due, start, "end", reserved AS cores
        FROM derived.claims($lo, $hi) WHERE reservation IS NOT NULL
        UNION ALL BY NAME
        SELECT cluster, host, advance, start AS due, start, least("end", released, forever()) AS "end", cores
        FROM derived.advance_reservations r JOIN (SELECT cluster, advance, reservation_id, due, closes FROM advances) a
            USING (cluster)
        WHERE a.reservation_id IS NOT DISTINCT FROM r.reservation_id AND due = start
            AND closes IS NOT DISTINCT FROM "end"
        UNION ALL BY NAME
        SELECT cluster, host, advance, due, started AS start, until AS "end", -cores * share AS cores
        FROM derived.placements($lo, $hi) JOIN advances USING (cluster, reservation_id)
    )
    SELECT place, start, "end", due, turn, advance, cores::DOUBLE AS cores
    FROM claims JOIN places USING (cluster, host) LEFT JOIN turns USING (reservation) WHERE start < "end"
"""
# Of reservations that are due at the same time, advance reservations come first, and then the jobs by their ids.
_TURNS = """
    SELECT cluster AS own_cluster, reservation, row_number() OVER (ORDER BY cluster, job_id, task, reservation) AS turn
    FROM derived.claims($lo, $hi) WHERE reservation IS NOT NULL GROUP BY cluster, job_id, task, reservation
"""
_ADVANCES = """
    SELECT DISTINCT cluster, reservation_id, start AS due, "end" AS closes
    FROM derived.advance_reservations ORDER BY ALL
"""
_NAMED = """
    SELECT coalesce(cluster, own_cluster) AS cluster, reservation, reservation_id, due AS start, closes AS "end",
        lo, hi, held_cores, $edges[unit_of(lo, $edges, $width)] AS unit
    FROM dealt LEFT JOIN advances USING (advance) LEFT JOIN turns USING (turn)
"""


def build(inputs: Inputs) -> pl.DataFrame:
    places = inputs.query(PLACES)
    if (held := inputs.query(_HELD, places=places)).is_empty():
        return pl.DataFrame()
    frames = {"advances": inputs.query(_ADVANCES).with_row_index("advance"), "turns": inputs.query(_TURNS)}
    claims = inputs.query(_CLAIMS, places=places, **frames)
    spells = pl.concat([claims, held], how="diagonal")
    sweep = Sweep(spells)
    stretches = sweep.stretches().select(lo="start", hi="end", held=sweep.total(spells["held"].fill_null(0)))
    # Numbering only the stretches in which cores were held, each claim covers a run of them.
    before = (stretches["held"] > 0).cum_sum().shift(fill_value=0).cast(pl.Int64)
    stretches = stretches.filter(pl.col("held") > 0)
    covered = pl.int_ranges(before.gather(sweep.first[: claims.height]), before.gather(sweep.beyond[: claims.height]))
    who, cores = ("turn", "advance"), pl.col("cores")
    wanted = (
        claims.select(*who, "due", "cores", stretch=covered)
        .explode("stretch")
        .drop_nulls("stretch")
        .group_by("stretch", "due", *who)
        .agg(cores.sum().clip(0))
        .sort("stretch", "due", *who)
    )
    earlier = cores.cum_sum() - cores
    taken = earlier - pl.when(pl.col("stretch").is_first_distinct()).then(earlier).forward_fill()
    dealt = (
        wanted.hstack(stretches[wanted["stretch"]])
        .with_columns(held_cores=pl.min_horizontal(cores, pl.col("held") - taken).round(6))
        .filter(pl.col("held_cores") > 0)
        .group_by(*who, "lo", "hi")
        .agg(pl.col("held_cores").sum())
    )
    return inputs.query(_NAMED, dealt=dealt, **frames)
