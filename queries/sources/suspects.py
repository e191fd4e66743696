"""The records that contradict themselves or the clock; see `store/plausibility.py`."""

import polars as pl

from serfboard.queries.engine import query
from serfboard.queries.keys import filtered
from serfboard.queries.selection import Selection
from serfboard.queries.visibility import restriction
from serfboard.store import Snapshot
from serfboard.store.plausibility import FUTURE
from serfboard.store.tables import TABLES
from serfboard.store.transaction import scan_parts

_SQL = """
    WITH found AS (
        SELECT cluster, job_id, task_id, reason, stated, counted, source, line, started, ended
        FROM derived.suspect_records WHERE coalesce(started, submitted, 0) < $hi AND coalesce(ended, $hi) >= $lo
        UNION ALL
        -- Its date is what is in doubt, so it can belong to any period.
        SELECT cluster, job_id, task_id, $future, due, 0, source, line, NULL, NULL FROM held
    )
    SELECT f.* REPLACE (s.path AS source) FROM found f JOIN stored.sources s ON s.id = f.source
    WHERE coalesce(f.cluster = $cluster, true) ORDER BY f.cluster, s.path, s.id, line
"""


def suspects(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    parts = [] if restriction(snapshot) else snapshot.manifest.parts_of("held")
    held = scan_parts(snapshot.folder, TABLES["held"], parts).drop("row").unique(["source", "line"]).collect()
    period = selection.bounds
    values = {"cluster": selection.cluster, "lo": period.start, "hi": period.end, "future": FUTURE}
    return filtered(query(snapshot, _SQL, {"held": held}, **values), selection)
