"""Estimates decayed usage from runs, each spread evenly between its start and end."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from serfboard.models.build import LAST_BUILT
from serfboard.models.rollups.decay import AMOUNTS
from serfboard.models.rollups.share_policies import Charge
from serfboard.periods import DAY, FOREVER, Period
from serfboard.queries.engine import query, sql_file
from serfboard.queries.fairshare.trees import OUTSIDE, Payer, ShareLayout
from serfboard.store import Snapshot

_PAYER = '"user", project'
_HALF_LIVES = 40
"""After so many, under a trillionth is left, and runs are not read."""
_TYPICAL_SECONDS = 30 * DAY
_NO_TYPICAL_USAGE = pl.DataFrame(
    schema={"user": pl.String, "name": pl.String, "breadth": pl.Int64, "per_core_second": pl.Float64}
)
_DAYS = "FROM derived.decayed_days($horizon, $last) WHERE cluster = $cluster AND measure = $measure AND rate = $rate"
_USABLE_UNTIL = f"""
    SELECT coalesce((SELECT min(unit) FROM ({_DAYS}) WHERE unstated > 0), forever())
    FROM derived.share_charges WHERE cluster = $cluster AND measure = $measure AND rate = $rate
"""
_ROLLED = f"""
    SELECT "user", project, greatest(ceil((unit + {DAY} - $first) / $step), 0)::BIGINT AS point,
        fsum(added * exp(-$rate::DOUBLE * (least($first + point * $step, $last) - unit - {DAY}))) AS added
    FROM ({_DAYS}) WHERE unit < $since AND added IS NOT NULL
    GROUP BY "user", project, point
"""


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
    snapshot: Snapshot, cluster: str, charges: Iterable[Charge], moments: Moments, payer: str = _PAYER
) -> dict[Payer, np.ndarray]:
    """The usage, at each of the moments, of everyone who has any by the last. `payer` is the SQL for who that is."""
    gaps = np.diff(moments.times)
    usage: dict[Payer, np.ndarray] = defaultdict(lambda: np.zeros(len(gaps) + 1))
    for charge in (charge for charge in charges if charge.measure in AMOUNTS):
        payers = _added(snapshot, cluster, charge, moments, payer).sort("user", "project").with_row_index()
        added = payers.select("index", "point", "added").explode("point", "added")
        series = np.zeros((len(gaps) + 1, payers.height))
        np.add.at(series, (added["point"].to_numpy(), added["index"].to_numpy()), added["added"].to_numpy())
        for point, left in enumerate(np.exp(-charge.rate * gaps), 1):
            series[point] += left * series[point - 1]
        for index, user, project in payers.select("index", "user", "project").iter_rows():
            usage[Payer(user, project)] += charge.weight * series[:, index]
    return dict(usage)


def _added(snapshot: Snapshot, cluster: str, charge: Charge, moments: Moments, payer: str) -> pl.DataFrame:
    """For each `user` and `project`, lists of what was `added` since the moment before, as it stands at a `point`."""
    forgotten = math.log(2) * _HALF_LIVES / charge.rate if charge.rate else FOREVER
    horizon = max(int(moments.first - forgotten) // DAY * DAY, 0)
    values = {"cluster": cluster, "rate": charge.rate, "fallback": float(charge.measure == "cpu"), **vars(moments)}
    since, rolled = horizon, []
    ask = partial(query, snapshot, horizon=horizon, measure=charge.measure, **values)
    if payer == _PAYER and (usable := ask(_USABLE_UNTIL)).height:
        # Whole days serve up to the first that holds a moment, or a run that does not state what it used.
        inside = next((int(time) for time in moments.times if time % DAY), moments.last)
        since = max(horizon, min(inside // DAY * DAY, usable.item(), LAST_BUILT))
        rolled = [ask(_ROLLED, since=since)]
    sql = sql_file("fairshare/decayed_usage").format(amount=AMOUNTS[charge.measure], payer=payer)
    during = Period(since, moments.last + 1)
    typical_usage = _typical_usage(snapshot, cluster, charge, payer, during)
    recent = query(snapshot, sql, {"typical_usage": typical_usage}, since=since, **values)
    return pl.concat([recent, *rolled]).group_by("user", "project").agg("point", "added")


def _typical_usage(snapshot: Snapshot, cluster: str, charge: Charge, payer: str, period: Period) -> pl.DataFrame:
    """How those with runs that state no amount have lately used their cores, by the run's name and in all."""
    runs = f"""(
        SELECT {payer}, name, until, cores * elapsed AS core_seconds, {AMOUNTS[charge.measure]} AS amount
        FROM derived.runs($lo, $hi) r WHERE cluster = $cluster AND started < $hi AND until >= $lo
    )"""
    if charge.measure in ("core", "wall"):  # these are known while a run goes on
        return _NO_TYPICAL_USAGE
    sql = f'SELECT DISTINCT "user" FROM {runs} WHERE amount IS NULL'
    users = query(snapshot, sql, cluster=cluster, lo=period.start, hi=period.end)
    if users.is_empty():
        return _NO_TYPICAL_USAGE
    lately = Period(period.end - _TYPICAL_SECONDS, period.end)
    sql = f"""
        SELECT "user", name, grouping("user", name) AS breadth, median(amount / core_seconds) AS per_core_second
        FROM {runs} SEMI JOIN users USING ("user")
        WHERE amount IS NOT NULL AND core_seconds > 0 GROUP BY "user", ROLLUP (name)
    """
    return query(snapshot, sql, {"users": users}, cluster=cluster, lo=lately.start, hi=lately.end)


def usage_by_node(layout: ShareLayout, usage: Mapping[Payer, np.ndarray], points: np.ndarray) -> np.ndarray:
    """A row per node, which includes the nodes below it, and a column for each of these points."""
    rows = {node.names: row for row, node in enumerate(layout.nodes)}
    totals = np.zeros((len(rows), len(points)))
    for payer, series in usage.items():
        totals[rows[layout.takers[payer]]] += series[points]
    for node in reversed(layout.nodes):
        if node.names not in ((), (OUTSIDE,)):
            totals[rows[node.names[:-1]]] += totals[rows[node.names]]
    return totals
