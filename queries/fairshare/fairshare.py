"""Each node's target beside its decayed usage: as the scheduler reported it, or else estimated from the runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from serfboard.errors import UsageError
from serfboard.models.rollups.share_policies import EVERY_KIND, Policy, policy_for
from serfboard.periods import DAY, Period
from serfboard.queries.buckets import step_for
from serfboard.queries.engine import query
from serfboard.queries.fairshare.decayed_usage import Moments
from serfboard.queries.fairshare.rosters import LAYOUTS, configuration_at, roster_of
from serfboard.queries.fairshare.step_decay import (
    counted_from_one,
    estimated_usage,
    filed_usage,
    node_totals,
    with_factors,
)
from serfboard.queries.fairshare.trees import (
    OUTSIDE,
    Names,
    Node,
    Payer,
    ShareLayout,
    flat_layout,
    in_tree_order,
    names_of,
)
from serfboard.queries.fairshare.visible_nodes import visible_nodes
from serfboard.queries.keys import filtered
from serfboard.queries.selection import Selection, data_span
from serfboard.store import Snapshot
from serfboard.store.tables import FLAG, INT, REAL, TEXT

ON_TARGET = 0.15
"""How far a node's actual share may be from its target, as a part of the target."""
REPORT_REACH = DAY
MOST_POINTS = 10_000
_FILED = "(scheduler IN ('pbs', 'maui') AND usage IS NOT NULL AND actual IS NULL)"

_NODE = {"path": TEXT, "user": TEXT, "project": TEXT, "shares": REAL, "target": REAL, "bound": TEXT}
_FIGURES = {"usage": REAL, "actual": REAL, "origin": TEXT, "cluster": TEXT, "as_of": INT, "depth": INT}
_SCHEMA = _NODE | _FIGURES | {"half_life_seconds": INT, "time": INT, "judged": FLAG}
_FACTORS = {"tree_usage": REAL, "factor": REAL}


def fairshare(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    """The tree at the selected moment, or else at the end of the period."""
    frames = [pl.DataFrame(schema=_SCHEMA | _FACTORS)]
    for shares in _clusters(snapshot.unmasked, selection):
        moment = shares.latest(selection.period) if selection.at is None else selection.at
        tree = shares.at(Moments(moment, moment), lead=REPORT_REACH)
        frames.append(visible_nodes(snapshot, with_factors(tree) if shares.scheduler == "pbs" else tree))
    actual, target, bound = pl.col("actual"), pl.col("target"), pl.col("bound")
    verdict = (
        pl.when(actual > target * (1 + ON_TARGET), bound.ne_missing("floor"))
        .then(pl.lit("over"))
        .when(actual < target * (1 - ON_TARGET), bound.ne_missing("ceiling"))
        .then(pl.lit("under"))
        .when(actual.is_not_null() & target.is_not_null())
        .then(pl.lit("on_target"))
    )
    in_use = pl.col("usage").first().over("cluster") > 0
    frame = pl.concat(frames, how="diagonal").select(
        *(name for name in _NODE if name != "bound"),
        *_FIGURES,
        ratio=pl.when(target > 0).then(actual / target),
        verdict=pl.when(pl.col("judged") & in_use & (pl.col("depth") > 0)).then(verdict),
        half_life_seconds="half_life_seconds",
        bound=bound,
        **{name: name for name in _FACTORS},
    )
    return filtered(frame, selection)


def share_history(snapshot: Snapshot, selection: Selection) -> pl.DataFrame:
    frames = [pl.DataFrame(schema=_SCHEMA)]
    for shares in _clusters(snapshot.unmasked, selection):
        window = replace(selection, cluster=shares.cluster).window(snapshot)
        if window.start < window.end:
            moments = _moments(snapshot, selection, window)
            trees = visible_nodes(snapshot, shares.at(moments, lead=moments.step))
            frames.append(trees.filter(pl.col("usage").is_not_null()))
    return filtered(pl.concat(frames).select("time", "path", "target", "actual", "origin", "cluster"), selection)


def _moments(snapshot: Snapshot, selection: Selection, window: Period) -> Moments:
    step, last = selection.step or step_for(window, 200), window.end - 1
    if (window.end - window.start) // step > MOST_POINTS:
        raise UsageError(f"this period has over {MOST_POINTS:,} steps; choose a shorter one or a longer step")
    # Steps of days that we choose start at midnight UTC, for which there is a rollup.
    by_days = step >= DAY and not selection.step
    midnight = (
        -(-window.start // DAY) * DAY if by_days else selection.calendar(snapshot).containing(window.start, "day").start
    )
    return Moments(min(window.start + (midnight - window.start) % step, last), last, step)


@dataclass(frozen=True)
class _Shares:
    """What is known of one cluster's fair share."""

    snapshot: Snapshot
    cluster: str
    scheduler: str | None
    reports: np.ndarray
    """When the scheduler reported its tree with usage."""
    trees: np.ndarray
    """When its configured tree was listed."""
    has_records: bool
    filed: np.ndarray
    """Those of the reports that give only usage, and so need a tree from elsewhere."""

    def latest(self, period: Period | None) -> int:
        span = data_span(self.snapshot, self.cluster)
        last = span.end if span else int(self.trees.max(initial=0))
        return min(last, period.end - 1) if period else last

    def at(self, moments: Moments, lead: int) -> pl.DataFrame:
        """The tree at each moment. The first report also stands for the `lead` seconds before it."""
        times, settings = moments.times, self.snapshot.settings.fairshare
        lay_out = LAYOUTS.get(self.scheduler)
        configuration = configuration_at(self.snapshot, self.cluster, moments.last)
        policy = policy_for(self.scheduler, configuration, settings)
        covered = np.zeros(len(times), bool)

        def laid_out(tree: tuple[Node, ...], payers: Collection[Payer]) -> ShareLayout:
            return lay_out(tree, roster_of(configuration), payers) if lay_out else flat_layout(settings.shares, payers)

        frames = [pl.DataFrame(schema=_SCHEMA)]
        if len(self.reports):
            nearest = _nearest(self.reports, times)
            covered = (abs(nearest - times) <= REPORT_REACH) & (times >= self.reports[0] - lead)
            covered |= not self.has_records
            filed = covered & np.isin(nearest, self.filed)
            frames.append(self._reported(times[covered & ~filed], nearest[covered & ~filed], policy))
            usage = filed_usage(self.snapshot, self.cluster, policy, nearest) if filed.any() else {}
            for tree, points in self._trees_at(times, np.flatnonzero(filed)).items() if filed.any() else ():
                layout = laid_out(tree, usage)
                totals = node_totals(layout, usage, points, policy)
                totals = counted_from_one(layout, totals) if self.scheduler == "pbs" else totals
                made = _estimated(layout.nodes, totals, times[points], policy)
                as_of = np.repeat(nearest[points], len(layout.nodes))
                frames.append(made.with_columns(origin=pl.lit("scheduler"), as_of=as_of))
        if not covered.all():
            usage = estimated_usage(self.snapshot, self.cluster, policy, moments)
            for tree, points in self._trees_at(times, np.flatnonzero(~covered)).items():
                layout = laid_out(tree, usage)
                totals = node_totals(layout, usage, points, policy)
                known = totals if usage or self.has_records else totals * np.nan
                frames.append(_estimated(layout.nodes, known, times[points], policy))
        labels = {"cluster": pl.lit(self.cluster), "judged": pl.lit(policy.enforced)}
        if policy.entity not in ("user", EVERY_KIND):  # the leaves are groups, accounts or the like
            labels |= {"user": pl.lit(None), "project": pl.col("user") if policy.entity == "project" else pl.lit(None)}
        whole = [frame.with_columns(**labels).select(pl.col(n).cast(t) for n, t in _SCHEMA.items()) for frame in frames]
        return pl.concat(whole).sort("time", maintain_order=True)

    def _reported(self, times: np.ndarray, nearest: np.ndarray, policy: Policy) -> pl.DataFrame:
        rows = self._rows(nearest, reported=True)
        # Undoing more than a half-life of decay would mostly blow up usage that had not happened yet.
        age = np.maximum(times - nearest, -(policy.half_life_seconds or 0))
        left = np.exp(-policy.rate * age * policy.stated)
        order = [
            (time, node.path, len(node.names)) for time, tree in _trees(rows).items() for node in in_tree_order(tree)
        ]
        return (
            pl.DataFrame({"time": times, "as_of": nearest, "left": left})
            .join(
                pl.DataFrame(order, schema={"as_of": INT, "path": TEXT, "depth": INT}, orient="row"),
                on="as_of",
                maintain_order="left_right",
            )
            .join(rows, on=["as_of", "path"], how="left", maintain_order="left")
            .with_columns(
                pl.col("usage") * pl.col("left"),
                origin=pl.lit("scheduler"),
                half_life_seconds=policy.half_life_seconds if policy.stated else None,
            )
        )

    def _trees_at(self, times: np.ndarray, points: np.ndarray) -> dict[tuple[Node, ...], np.ndarray]:
        """Each distinct tree, and at which of the points it holds."""
        if len(self.trees):
            chosen = self.trees[(np.searchsorted(self.trees, times[points], "right") - 1).clip(0)]
        elif len(whole := np.setdiff1d(self.reports, self.filed)):
            chosen = _nearest(whole, times[points])
        else:
            return {(): points}
        holds = defaultdict(list)
        for time, tree in _trees(self._rows(chosen, reported=not len(self.trees))).items():
            holds[tuple(tree)].append(points[chosen == time])
        return {tree: np.concatenate(parts) for tree, parts in holds.items()}

    def _rows(self, times: np.ndarray, *, reported: bool) -> pl.DataFrame:
        sql = f"""
            SELECT time AS as_of, path, "user", project, shares, target, bound, usage, actual
            FROM stored.shares SEMI JOIN chosen USING (time) JOIN derived.share_sources USING (cluster, source)
            WHERE cluster = $cluster AND (usage IS NOT NULL) = $reported AND NOT {_FILED}
            QUALIFY row_number() OVER (PARTITION BY time, path ORDER BY usage DESC, shares, target, line) = 1
            ORDER BY time, line, path
        """
        chosen = pl.DataFrame({"time": np.unique(times)})
        return query(self.snapshot, sql, {"chosen": chosen}, cluster=self.cluster, reported=reported)


def _clusters(snapshot: Snapshot, selection: Selection) -> Iterator[_Shares]:
    sql = f"""
        SELECT cluster, time, usage IS NOT NULL AS reported, scheduler, bool_and({_FILED}) AS filed
        FROM stored.shares JOIN derived.share_sources USING (cluster, source) WHERE path = '/'
        GROUP BY ALL ORDER BY time, scheduler
    """
    roots = query(snapshot, sql)
    recorded = "SELECT DISTINCT cluster FROM derived.record_summary WHERE starts > 0"
    with_records = set(query(snapshot, recorded).to_series())
    for cluster in [selection.cluster] if selection.cluster else snapshot.clusters:
        own = roots.filter(cluster=cluster)
        reports, trees = (np.unique(own.filter(reported=kind)["time"].to_numpy()) for kind in (True, False))
        scheduler = own["scheduler"][-1] if own.height else None
        yield _Shares(
            snapshot,
            cluster,
            scheduler,
            reports,
            trees,
            cluster in with_records,
            own.filter("filed")["time"].to_numpy(),
        )


def _nearest(known: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Of two that are equally near, the earlier."""
    after = np.searchsorted(known, times).clip(0, len(known) - 1)
    earlier, later = known[(after - 1).clip(0)], known[after]
    return np.asarray(np.where(times - earlier <= abs(later - times), earlier, later))


def _trees(rows: pl.DataFrame) -> dict[int, list[Node]]:
    trees: dict[int, dict[Names, Node]] = defaultdict(dict)
    for time, path, *values in rows.select("as_of", *_NODE).iter_rows():
        names, tree = names_of(path), trees[time]
        # A rejected line must not take the nodes below it along.
        for depth in range(len(names)):
            if names[:depth] not in tree:
                tree[names[:depth]] = Node(names[:depth])
        tree[names] = Node(names, *values)
    return {time: list(tree.values()) for time, tree in trees.items()}


def _estimated(nodes: list[Node], totals: np.ndarray, times: np.ndarray, policy: Policy) -> pl.DataFrame:
    described = pl.DataFrame(
        [(node.path, node.user, node.project, node.shares, node.target, node.bound, len(node.names)) for node in nodes],
        schema=_NODE | {"depth": INT},
        orient="row",
    )
    usage = pl.col("usage")
    whole = usage.first().over("time")
    return (
        pl.DataFrame({"time": times, "as_of": times})
        .join(described, how="cross", maintain_order="left_right")
        .with_columns(usage=pl.Series(totals.T.ravel()).fill_nan(None))
        .with_columns(
            actual=pl.when((whole > 0) & (pl.col("path") != f"/{OUTSIDE}")).then(usage / whole),
            origin=pl.lit("estimate"),
            half_life_seconds=policy.half_life_seconds,
        )
    )
