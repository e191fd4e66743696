"""The most cores that runs are known to have held at once on each host, where some host's size is unknown.

That takes sorting every run of such hosts' time, so it is found for one stretch after another, and kept on disk.
"""

from dataclasses import replace
from functools import partial

import polars as pl

from serfboard.periods import FOREVER, Period
from serfboard.queries.engine import query
from serfboard.queries.kept import fingerprint, in_pieces
from serfboard.queries.volumes import NAMED_PLACEMENTS, VOLUME_SECONDS, digest_of, sealed_parts, unsealed
from serfboard.store import Snapshot
from serfboard.store.scan_range import ScanRange

_SCHEMA = {"cluster": pl.String, "host": pl.String, "peak": pl.Int32}
_HELD = """
    SELECT cluster, host, started, greatest(until, started + 1) AS until, cores * share AS cores
    FROM derived.named_placements WHERE fits AND started IS NOT NULL
"""
_UNSIZED = """
    SELECT min(first), max(last) FROM derived.service
    SEMI JOIN (SELECT cluster, host FROM derived.sizes GROUP BY ALL HAVING count(cores) = 0) USING (cluster, host)
"""
_PEAKS = f"""
    SELECT cluster, host, round(max(busy))::INTEGER AS peak
    FROM (
        SELECT cluster, host, sum(sum(change)) OVER (PARTITION BY cluster, host ORDER BY time) AS busy
        FROM (
            SELECT cluster, host, unnest([greatest(started, $lo), until]) AS time, unnest([cores, -cores]) AS change
            FROM ({_HELD}) WHERE started < $hi AND until > $lo
        )
        GROUP BY cluster, host, time
    )
    GROUP BY cluster, host
"""
_UNSEALED = f"""
    SELECT stretch, sum(hash(cluster, host, started, until, cores))::VARCHAR
    FROM (SELECT *, unnest(generate_series(started // $length, until // $length)) AS stretch FROM ({_HELD}))
    GROUP BY stretch
"""


def build(snapshot: Snapshot) -> pl.DataFrame:
    first, last = query(snapshot, _UNSIZED).row(0)
    if first is None:
        return pl.DataFrame(schema=_SCHEMA)
    if not (sealed := sealed_parts(snapshot)):
        return query(snapshot, _PEAKS, lo=0, hi=FOREVER)
    loose = dict(query(snapshot, _UNSEALED, length=VOLUME_SECONDS, during=unsealed(snapshot)).rows())
    stretches = set(loose)
    for part in sealed:
        stretches.update(range((part.earliest or 0) // VOLUME_SECONDS, (part.latest or 0) // VOLUME_SECONDS + 1))
    pieces = {}
    for stretch in stretches.intersection(range(first // VOLUME_SECONDS, last // VOLUME_SECONDS + 1)):
        period = Period(stretch * VOLUME_SECONDS, (stretch + 1) * VOLUME_SECONDS)
        parts = ScanRange.during(replace(snapshot.manifest, parts=sealed), period).parts
        inputs = fingerprint(_PEAKS, period, parts and digest_of(snapshot, parts, NAMED_PLACEMENTS), loose.get(stretch))
        pieces[inputs] = partial(query, snapshot, _PEAKS, lo=period.start, hi=period.end, during=period)
    found = in_pieces(snapshot, "peaks", pieces) if pieces else pl.DataFrame(schema=_SCHEMA)
    return found.group_by("cluster", "host").max()
