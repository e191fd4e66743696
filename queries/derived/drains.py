"""The held cores of `derived.losses`, dealt out to the reservations that held them, the earliest first.

A job reservation goes by its number, an advance reservation by its `start`, `end` and id.
"""

import polars as pl

from serfboard.periods import Period
from serfboard.queries.engine import query
from serfboard.queries.sweep import Sweep
from serfboard.store import Snapshot

_HELD = """
    SELECT place, greatest(start, first) AS start, least("end", last) AS "end", held
    FROM derived.losses l JOIN derived.spans USING (cluster) JOIN places USING (cluster, host)
    WHERE held > 0 AND greatest(l.start, first) < least(l."end", last)
"""
# `due` is the reservation's own start. An advance reservation's jobs take from its claim.
_CLAIMS = """
    WITH claims AS (
        SELECT b.cluster, b.host, o.reservation, b.start AS due, a.time AS start, z.until AS "end", b.cores
        FROM derived.bookings b
        JOIN derived.offers o ON o.cluster = b.cluster AND o.job_id = b.job_id AND o.task = b.task AND o.start = b.start
            AND b.first BETWEEN o.first AND o.last
        JOIN derived.cycles a ON a.cluster = b.cluster AND a.cycle = b.first
        JOIN derived.cycles z ON z.cluster = b.cluster AND z.cycle = b.last
        WHERE reserving
        UNION ALL BY NAME
        SELECT cluster, host, advance, start AS due, start, least("end", released, forever()) AS "end", cores
        FROM derived.advance_reservations r JOIN (SELECT cluster, advance, reservation_id, due, closes FROM advances) a
            USING (cluster)
        WHERE a.reservation_id IS NOT DISTINCT FROM r.reservation_id AND due = start
            AND closes IS NOT DISTINCT FROM "end"
        UNION ALL BY NAME
        SELECT cluster, host, advance, due, started AS start, until AS "end", -cores * share AS cores
        FROM derived.placements JOIN advances USING (cluster, reservation_id) WHERE started < $hi AND until > $lo
    )
    SELECT place, start, "end", due, reservation, advance, cores::DOUBLE AS cores
    FROM claims JOIN places USING (cluster, host) WHERE start < "end"
"""
_ADVANCES = """
    SELECT DISTINCT cluster, reservation_id, start AS due, "end" AS closes
    FROM derived.advance_reservations ORDER BY ALL
"""
_NAMED = """
    SELECT coalesce(a.cluster, r.cluster) AS cluster, reservation, reservation_id, due AS start, closes AS "end",
        lo, hi, held_cores
    FROM dealt LEFT JOIN advances a USING (advance) LEFT JOIN derived.reservers r USING (reservation) ORDER BY lo
"""


def build(snapshot: Snapshot) -> pl.DataFrame:
    places = query(snapshot, "SELECT DISTINCT cluster, host FROM derived.capacity").with_row_index("place")
    frames = {"places": places, "advances": query(snapshot, _ADVANCES).with_row_index("advance")}
    held = query(snapshot, _HELD, frames)
    # Runs matter only where they ran in an advance reservation.
    ends = held.select(pl.col("start").min(), pl.col("end").max()).fill_null(0)
    lo, hi = ends.row(0) if frames["advances"].height else (0, 0)
    claims = query(snapshot, _CLAIMS, frames, lo=lo, hi=hi, during=Period(lo, hi))
    spells = pl.concat([claims, held], how="diagonal")
    sweep = Sweep(spells)
    stretches = sweep.stretches().select(lo="start", hi="end", held=sweep.total(spells["held"].fill_null(0)))
    # Numbering only the stretches in which cores were held, each claim covers a run of them.
    before = (stretches["held"] > 0).cum_sum().shift(fill_value=0).cast(pl.Int64)
    stretches = stretches.filter(pl.col("held") > 0)
    covered = pl.int_ranges(before.gather(sweep.first[: claims.height]), before.gather(sweep.beyond[: claims.height]))
    who, cores = ("reservation", "advance"), pl.col("cores")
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
    return query(snapshot, _NAMED, frames | {"dealt": dealt})
