"""The `[[capacity]]` settings, one row per cluster and host that each applies to."""

from collections import defaultdict

import polars as pl

from serfboard.queries.engine import query
from serfboard.store import Snapshot

_SCHEMA = dict.fromkeys(("cluster", "host"), pl.String) | dict.fromkeys(
    ("position", "since", "until", "cores", "gpus", "memory_bytes", "seen"), pl.Int64
)


def build(snapshot: Snapshot) -> pl.DataFrame:
    rows = []
    known = _known_hosts(snapshot) if snapshot.settings.capacity else {}
    moment = snapshot.settings.calendar.moment
    for position, entry in enumerate(snapshot.settings.capacity, 1):
        dates = [text and moment(text) for text in (entry.since, entry.until)]
        clusters = [cluster for cluster in snapshot.clusters if entry.cluster in (None, cluster)]
        # With no cluster named, an entry belongs to those that have any of its hosts.
        familiar = [cluster for cluster in clusters if any((cluster, name) in known for name in entry.hosts)]
        for cluster in familiar or (clusters if len(clusters) == 1 else []):
            for name in entry.hosts:
                host = known.get((cluster, name))
                rows.append(
                    (cluster, host or name, position, *dates, entry.cores, entry.gpus, entry.memory, bool(host))
                )
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row", strict=False)


def _known_hosts(snapshot: Snapshot) -> dict[tuple[str, str], str]:
    """Hosts by each name that the settings may use for them: as logged, short, or qualified."""
    names = query(snapshot, "SELECT cluster, name, host FROM derived.host_names").rows()
    by_short = defaultdict(set)
    for cluster, name, host in names:
        by_short[cluster, name.partition(".")[0]].add(host)
    known = {key: next(iter(hosts)) for key, hosts in by_short.items() if len(hosts) == 1}
    for name in (name for entry in snapshot.settings.capacity for name in entry.hosts):
        for cluster in snapshot.clusters:
            if by_short.get((cluster, short := name.partition(".")[0])) == {short}:
                known[cluster, name] = short
    return known | {(cluster, name): host for cluster, name, host in names}
