"""Estimates decayed usage from runs, each spread evenly between its start and end."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from serfboard.queries.engine import query, sql_file
from serfboard.queries.share_policies import Charge
from serfboard.queries.share_trees import OUTSIDE, Layout, Payer
from serfboard.store import Snapshot

_AMOUNTS = {
    "core": "cores * elapsed",
    "wall": "elapsed",
    "cpu": "cpu_seconds",
    "memory": "memory_gb_seconds",
    "requested_memory": "memory_bytes / 2 ** 30 * elapsed",
    "io": "io_gb",
    # Slurm's: the weighted sum of what a run was given, times the usage factor of its quality of service.
    "billing": """
        coalesce(try_cast(attributes ->> 'billing' AS DOUBLE), cores) * elapsed * coalesce((
            SELECT arg_max(try_cast(c.value AS DOUBLE), c.time) FROM stored.configuration c
            WHERE c.cluster = $cluster AND c.kind = 'qos' AND c.object = (attributes ->> 'qos')
        ), 1)
    """,
}


@dataclass(frozen=True)
class Moments:
    """`first`, then every `step` seconds, and `last`."""

    first: int
    last: int
    step: int = 1

    @property
    def times(self) -> np.ndarray:
        return np.append(np.arange(self.first, self.last, self.step), self.last)


def decayed_usage(
    snapshot: Snapshot, cluster: str, charges: Iterable[Charge], moments: Moments, payer: str = '"user", project'
) -> dict[Payer, np.ndarray]:
    """The usage, at each of the moments, of everyone who has run by the last. `payer` is the SQL for who that is."""
    gaps = np.diff(moments.times)
    usage: dict[Payer, np.ndarray] = defaultdict(lambda: np.zeros(len(gaps) + 1))
    for charge in (charge for charge in charges if charge.measure in _AMOUNTS):
        sql = sql_file("share_usage").format(amount=_AMOUNTS[charge.measure], payer=payer)
        fallback = float(charge.measure == "cpu")
        added = query(snapshot, sql, cluster=cluster, rate=charge.rate, fallback=fallback, **vars(moments))
        payers = added.select("user", "project").unique().sort(pl.all()).with_row_index()
        added = added.join(payers, on=["user", "project"], nulls_equal=True)
        series = np.zeros((len(gaps) + 1, payers.height))
        series[added["point"].to_numpy(), added["index"].to_numpy()] = added["added"].to_numpy()
        for point, left in enumerate(np.exp(-charge.rate * gaps), 1):
            series[point] += left * series[point - 1]
        for index, user, project in payers.iter_rows():
            usage[Payer(user, project)] += charge.weight * series[:, index]
    return dict(usage)


def usage_by_node(layout: Layout, usage: Mapping[Payer, np.ndarray], points: np.ndarray) -> np.ndarray:
    """A row per node, which includes the nodes below it, and a column for each of these points."""
    rows = {node.names: row for row, node in enumerate(layout.nodes)}
    totals = np.zeros((len(rows), len(points)))
    for payer, series in usage.items():
        totals[rows[layout.takers[payer]]] += series[points]
    for node in reversed(layout.nodes):
        if node.names not in ((), (OUTSIDE,)):
            totals[rows[node.names[:-1]]] += totals[rows[node.names]]
    return totals
