"""Job and advance reservations, and what each costs in cores kept idle."""

from dataclasses import replace

import polars as pl

from serfboard.periods import FOREVER, Period
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import filtered
from serfboard.queries.schedule.holes import look_ahead
from serfboard.queries.schedule.plans import advance_reservations, chosen_cycles
from serfboard.queries.schedule.timeline import PLAN_LIFE, moment_of
from serfboard.queries.selection import Selection, cluster_by_cluster
from serfboard.store import Snapshot

CURRENT = ("promised", "undated", "active")
"""The states of those that are not over. Asking for no others spares reading the history of the plans."""


def reservations(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The costliest first. A job's `state` is promised, undated, started or dropped (deleted, or outranked); an
    advance reservation's is promised, active, ended or dropped."""
    costs = ("held_core_seconds", "planned_held_core_seconds")
    frame = _reservations(snapshot, selection).sort(costs, descending=True, nulls_last=True, maintain_order=True)
    return filtered(frame, selection)


def current_reservations(snapshot: Snapshot, moment: Selection) -> pl.DataFrame:
    return reservations(snapshot, replace(moment, where=tuple(("state", state) for state in CURRENT)))


@cluster_by_cluster
def _reservations(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    period, moment, states = selection.bounds, moment_of(snapshot, selection), set(selection.values("state"))
    windows = advance_reservations(snapshot, Selection(cluster=selection.cluster))
    first, last = min(windows["start"], default=moment), max(windows["end"].fill_null(FOREVER), default=0)
    used = Period(max(period.start, first), min(period.end, last))
    return query(
        snapshot,
        sql_file("reservations/reservations"),
        {
            "chosen": chosen_cycles(snapshot, selection),
            "ahead": look_ahead(snapshot, selection, "drain_ahead"),
            "untold": _untold(snapshot, used.start, min(used.end, moment)),
        },
        cluster=selection.cluster,
        lo=period.start,
        hi=period.end,
        moment=moment,
        past=not states or not states <= {*CURRENT},
        plan_life=PLAN_LIFE,
        used_from=used.start,
        used_until=used.end,
        recorded=_recorded_clusters(snapshot),
    )


def _untold(snapshot: Snapshot, lo: int, hi: int) -> pl.DataFrame:
    sources = snapshot.manifest.sources.values()
    if clusters := sorted({one.cluster for one in sources if one.format.startswith("slurm-reservation")}):
        return query(snapshot, sql_file("reservations/untold"), clusters=clusters, lo=lo, hi=hi)
    return pl.DataFrame(schema={"cluster": pl.String, "reservation_id": pl.String, "start": pl.Int64})


def _recorded_clusters(snapshot: Snapshot) -> list[str]:
    sources = snapshot.manifest.sources_of("runs")
    return sorted({snapshot.manifest.sources[source].cluster for source in sources})
