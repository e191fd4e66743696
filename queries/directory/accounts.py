"""Slurm's tree of accounts, as rules of the directory."""

import polars as pl

from serfboard.queries.directory.rules import Rule
from serfboard.queries.engine import query
from serfboard.store import Snapshot

LEVEL = "account_level_"
_PLACES = """
    WITH seen AS (
        SELECT p.cluster, project, p.path, unnest([first, last]) AS time
        FROM derived.account_paths p JOIN stored.sources s ON s.id = p.source WHERE format LIKE 'slurm-%'
    )
    SELECT cluster, project AS account, string_split(ltrim(path, '/'), '/') AS path, time
    FROM (SELECT *, lag(path) OVER (PARTITION BY cluster, project ORDER BY time, path) AS before FROM seen)
    WHERE path IS DISTINCT FROM before ORDER BY cluster, project, time
"""


def account_places(snapshot: Snapshot) -> pl.DataFrame:
    """Each account's `path` from below the root down to itself, from each `time` at which it was seen to change."""
    return query(snapshot.unmasked, _PLACES)


def tree_rules(snapshot: Snapshot) -> dict[str, list[Rule]]:
    """A key for each level. An account that lies above the level stands for itself, and the first place at which it
    was seen also holds before."""
    places, calendar = account_places(snapshot), snapshot.settings.calendar
    depth = max(places["path"].list.len(), default=0)
    dated: dict[tuple[str, str, int], list[str]] = {}
    for cluster, account, path, time in places.rows():
        moved = (cluster, account, 0) in dated
        dated.setdefault((cluster, "root", 0), ["root"])
        dated[cluster, account, calendar.containing(time, "day").start if moved else 0] = path
    return {
        f"{LEVEL}{level}": [
            Rule({"account": account, "cluster": cluster}, path[:level][-1], start)
            for (cluster, account, start), path in dated.items()
        ]
        for level in range(1, depth + 1)
    }
