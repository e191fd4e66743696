"""Usage that decays in steps, as in PBS and Maui: estimated from runs, or put together from the scheduler's files."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from serfboard.models.rollups.share_policies import EVERY_KIND, Policy, Steps
from serfboard.queries.engine import query
from serfboard.queries.fairshare.decayed_usage import Moments, decayed_usage, usage_by_node
from serfboard.queries.fairshare.layouts import KINDS
from serfboard.queries.fairshare.trees import Payer, ShareLayout
from serfboard.store import Snapshot

_ENTITIES = {name: f'"{name}"' for name in ("user", "group", "account", "project", "queue", "qos")} | {
    "group:user": """concat("group", ':', "user")""",
}
Usage = dict[Payer, np.ndarray]


def estimated_usage(snapshot: Snapshot, cluster: str, policy: Policy, moments: Moments) -> Usage:
    if policy.steps is None:
        return decayed_usage(snapshot, cluster, policy.charges, moments)
    if policy.entity != EVERY_KIND:
        return _stepped(snapshot, cluster, policy, policy.steps, moments)
    usage: Usage = {}
    for kind in KINDS:
        own = _stepped(snapshot, cluster, replace(policy, entity=kind), policy.steps, moments)
        usage |= {Payer(payer.user, kind): series for payer, series in own.items() if payer.user}
        if own:
            usage[Payer(None, None)] = np.sum(list(own.values()), axis=0)
    return usage


def _stepped(snapshot: Snapshot, cluster: str, policy: Policy, steps: Steps, moments: Moments) -> Usage:
    """Each window counts with the factor to the power of its age. The totals so far at its edges give its usage."""
    charges = [replace(charge, rate=0.0) for charge in policy.charges]
    payer = f'{_ENTITIES[policy.entity]} AS "user", NULL::VARCHAR AS project'
    windows = (moments.times - steps.phase) // steps.seconds
    first, last = (steps.phase + int(n) * steps.seconds for n in (windows[0] - steps.depth + 1, windows[-1]))
    totals = decayed_usage(snapshot, cluster, charges, moments, payer)
    at_edges = decayed_usage(snapshot, cluster, charges, Moments(first, last, steps.seconds), payer)
    latest = windows - windows[0] + steps.depth - 1
    weights = steps.factor ** np.arange(1, steps.depth)
    usage = {}
    for one, total in totals.items():
        edges = at_edges.get(one, np.zeros(latest[-1] + 1))
        whole = np.diff(edges)
        earlier = np.convolve(whole, weights)[latest - 1] if len(weights) else 0
        usage[one] = (total - edges[latest] + earlier).clip(0)
    return usage


def filed_usage(snapshot: Snapshot, cluster: str, policy: Policy, reports: np.ndarray) -> Usage:
    """From reports that list only who used how much. Each of Maui's holds one window, so that several add up."""
    steps = policy.steps if policy.steps and policy.entity == EVERY_KIND else Steps(1, 1.0, 1)
    sql = """
        WITH filed AS (
            SELECT time, "user", project, max(usage) AS usage
            FROM stored.shares SEMI JOIN derived.share_sources USING (source)
            WHERE cluster = $cluster AND usage IS NOT NULL AND actual IS NULL AND (path <> '/' OR $with_total)
            GROUP BY ALL
        ), windows AS (
            SELECT point, max(f.time) AS time, c.time // $seconds - f.time // $seconds AS age
            FROM chosen c JOIN (SELECT DISTINCT time FROM filed) f ON f.time <= c.time
            WHERE age < $depth GROUP BY point, age
        )
        SELECT "user", project, list(point), list(usage)
        FROM (
            SELECT "user", project, point, sum(usage * $factor::DOUBLE ** age) AS usage
            FROM windows JOIN filed USING (time) GROUP BY ALL
        )
        GROUP BY ALL
    """
    chosen = pl.DataFrame({"time": reports}).with_row_index("point")
    rows = query(
        snapshot, sql, {"chosen": chosen}, cluster=cluster, with_total=policy.entity == EVERY_KIND, **vars(steps)
    )
    usage: Usage = defaultdict(lambda: np.zeros(len(reports)))
    for user, project, points, amounts in rows.iter_rows():
        usage[Payer(user, project)][points] = amounts
    return dict(usage)


def node_totals(
    layout: ShareLayout, usage: Mapping[Payer, np.ndarray], points: np.ndarray, policy: Policy
) -> np.ndarray:
    if policy.entity != EVERY_KIND:
        return usage_by_node(layout, usage, points)
    # The total is stated, since a kind's members can add up to less, or with idle reservations, to more.
    rows = {node.names: row for row, node in enumerate(layout.nodes)}
    totals = np.zeros((len(rows), len(points)))
    for payer, names in layout.takers.items():
        totals[rows[names]] = usage[payer][points]
    totals[[len(names) == 1 for names in rows]] = np.nan
    return totals


def counted_from_one(layout: ShareLayout, totals: np.ndarray) -> np.ndarray:
    """In PBS no usage is below 1, and a group's is 1 more than that of its members in the file."""
    parents = {node.names[:-1] for node in layout.nodes if node.names}
    return np.asarray(np.maximum(totals + np.array([[node.names in parents] for node in layout.nodes]), 1))


def with_factors(tree: pl.DataFrame) -> pl.DataFrame:
    """Adds PBS Pro's `tree_usage` and `factor` to one tree, in which each parent comes before its children."""
    known: dict[str, tuple[float | None, float]] = {}
    for path, target, actual, depth in tree.select("path", "target", "actual", "depth").iter_rows():
        above, whole = known.get(path.rpartition("/")[0] or "/", (None, 0.0))
        part = (target or 0) / whole if whole else 0.0
        inherits = depth > 1 and actual is not None and above is not None
        known[path] = (actual + (above - actual) * part if inherits else actual, target or 0)
    usage, target = pl.col("tree_usage"), pl.col("target")
    return tree.with_columns(
        tree_usage=pl.Series([value for value, _ in known.values()], dtype=pl.Float64)
    ).with_columns(
        factor=pl.when(usage.is_not_null() & (pl.col("depth") > 0)).then(
            pl.when(target > 0).then(2.0 ** (-usage / target)).otherwise(0.0)
        )
    )
