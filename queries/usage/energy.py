"""What turns sums of usage into energy."""

import polars as pl

from serfboard.periods import Period
from serfboard.queries.engine import query, sql_file
from serfboard.store import Snapshot

_METERED = "SELECT min(started), max(until) FROM derived.runs($lo, $hi) WHERE energy_joules IS NOT NULL"


def factors(snapshot: Snapshot) -> dict[str, object]:
    """The `[energy]` settings, as the values of a query."""
    return {name: None if value is None else float(value) for name, value in snapshot.settings.energy}


def shared_energy(snapshot: Snapshot, window: Period) -> pl.DataFrame | None:
    """For each `run` that shared a host, the part of its stated energy that was `not_own`. None if no run in the
    window states any."""
    first, last = query(snapshot, _METERED, lo=window.start, hi=window.end).row(0)
    return None if first is None else query(snapshot, sql_file("usage/shared_energy"), lo=first, hi=last)
