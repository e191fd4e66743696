"""The timeline in other terms than cores: GPUs, memory, licenses and the slots of parallel environments."""

from dataclasses import replace

import polars as pl

from serfboard.errors import UsageError, unknown_name
from serfboard.queries.engine import query, sql_file
from serfboard.queries.keys import filtered, natural
from serfboard.queries.schedule.plans import chosen_cycles
from serfboard.queries.schedule.timeline import PLAN_LIFE, moment_of, timeline
from serfboard.queries.selection import Selection, cluster_by_cluster
from serfboard.store import Snapshot

_OWN = ("resource", "place")
_FIRST_ORDINAL = """
    SELECT coalesce(min(if(completed_by IS NULL, ordinal, 0)), 0)
    FROM derived.cycles WHERE coalesce(time >= $since, true)
"""


@cluster_by_cluster
def resources(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """Those besides cores that any job took. `level` tells what a `place` is: a host, the cluster, or a pe."""
    frame = query(snapshot, sql_file("schedule/resources"), at=moment_of(snapshot, selection))
    frame = frame.filter(cluster=selection.cluster) if selection.cluster else frame
    return filtered(frame.sort("cluster", "resource", natural("place")), selection)


def allocations(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The timeline's rows that hold some of the resource that `where` names, with its `place` and `amount`."""
    name, *more = selection.values("resource") or ["cores"]
    if more:
        raise UsageError("amounts of different resources do not compare; name one")
    bars = timeline(snapshot, selection.without(*_OWN))
    if name == "cores":
        return filtered(bars.with_columns(resource=pl.lit(name), place="host", amount="cores"), selection)
    levels = dict(resources(snapshot, replace(selection, where=())).select("resource", "level").rows())
    if name not in levels:
        raise UsageError(unknown_name("resource", name, ["cores", *levels]))

    # A job takes a host's resource once however many queues it has there, and any other once for all its hosts.
    each = ["cluster", "job_id", "task_id", "state", "start", "end", *(["host"] if levels[name] == "host" else [])]
    host = pl.when(pl.col("host").n_unique().over(each) == 1).then("host")
    bars = (
        bars.with_columns(host, cores=pl.col("cores").sum().over(each))
        .unique(each, keep="first", maintain_order=True)
        .with_row_index("bar")
    )
    frames = {"bars": bars, "chosen": chosen_cycles(snapshot, selection)}
    since = min(selection.bounds.start, moment_of(snapshot, selection))
    bounds: dict[str, object] = {
        "since": since,
        "first_start": bars["start"].min() or 0,
        "last_start": bars["start"].max() or 0,
    }
    bounds["first_ordinal"] = query(snapshot, _FIRST_ORDINAL, since=since - PLAN_LIFE).item()
    amounts = query(snapshot, sql_file("schedule/allocations"), frames, resource=name, level=levels[name], **bounds)
    frame = bars.with_columns(resource=pl.lit(name)).join(amounts, on="bar", maintain_order="left")
    return filtered(frame.drop("bar"), selection)
