"""What task records, steps and interim records add to their run.

Matching them up takes sorting both, so a large store does it for one volume after another, and keeps each on disk.
"""

from functools import partial

import polars as pl

from serfboard.periods import FOREVER, Period
from serfboard.queries.engine import query, sql_file
from serfboard.queries.kept import fingerprint, in_pieces
from serfboard.queries.volumes import sealed_parts, volumes
from serfboard.store import Snapshot
from serfboard.store.catalog import file_list, reading
from serfboard.store.manifest import PARTS
from serfboard.store.scan_range import EARLY_STEP, ScanRange


def build(snapshot: Snapshot) -> pl.DataFrame:
    sql, manifest = sql_file("run_details"), snapshot.manifest
    if not (sealed_parts(snapshot) and snapshot.rows("steps")):
        return query(snapshot, sql.format(condition="true"), lo=0, hi=FOREVER)
    pieces = {}
    for parts in volumes(part for part in manifest.parts_of("runs") if not part.merge_group):
        first, last = min(part.earliest or 0 for part in parts), max(part.latest or FOREVER for part in parts)
        period = Period(first - EARLY_STEP, last)
        # A step of that time can also belong to a run in a neighboring volume.
        near = [part for table in ("runs", "steps") for part in ScanRange.during(manifest, period, table).parts]
        names = [part.file for part in parts]
        inputs = fingerprint(sql, names, [part.file for part in near if part.table == "steps" or not part.merge_group])
        own = f"run IN (SELECT run_number(source, line) {reading(file_list(snapshot.folder / PARTS, names))})"
        pieces[inputs] = partial(query, snapshot, sql.format(condition=own), lo=period.start, hi=last, during=period)
    return in_pieces(snapshot, "run_details", pieces)
