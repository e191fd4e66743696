"""The `[[capacity]]` settings, one row per cluster and host that each applies to."""

from collections import defaultdict

import polars as pl

from serfboard.models.model import Inputs
from serfboard.periods import FOREVER

_COLUMNS = ("cluster", "host", "position", "since", "until", "cores", "gpus", "memory_bytes", "seen")


def build(inputs: Inputs) -> pl.DataFrame:
    rows = []
    every = inputs.query("SELECT DISTINCT cluster FROM stored.sources").to_series().to_list()
    known = _known_hosts(inputs, every) if inputs.settings.capacity else {}
    for position, entry in enumerate(inputs.settings.capacity, 1):
        span = entry.span(inputs.settings.calendar)
        dates = [entry.since and span.start, span.end if span.end < FOREVER else None]
        clusters = [cluster for cluster in every if entry.cluster in (None, cluster)]
        # With no cluster named, an entry belongs to those that have any of its hosts.
        familiar = [cluster for cluster in clusters if any((cluster, name) in known for name in entry.hosts)]
        for cluster in familiar or (clusters if len(clusters) == 1 else []):
            for name in entry.hosts:
                host = known.get((cluster, name))
                rows.append(
                    (cluster, host or name, position, *dates, entry.cores, entry.gpus, entry.memory, bool(host))
                )
    return pl.DataFrame(rows, _COLUMNS, orient="row", infer_schema_length=None)


def _known_hosts(inputs: Inputs, every: list[str]) -> dict[tuple[str, str], str]:
    """Hosts by each name that the settings may use for them: as logged, short, or qualified."""
    names = inputs.query("SELECT cluster, name, host FROM derived.host_names").rows()
    by_short = defaultdict(set)
    for cluster, name, host in names:
        by_short[cluster, name.partition(".")[0]].add(host)
    known = {key: next(iter(hosts)) for key, hosts in by_short.items() if len(hosts) == 1}
    for name in (name for entry in inputs.settings.capacity for name in entry.hosts):
        for cluster in every:
            if by_short.get((cluster, short := name.partition(".")[0])) == {short}:
                known[cluster, name] = short
    return known | {(cluster, name): host for cluster, name, host in names}
