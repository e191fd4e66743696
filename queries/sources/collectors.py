"""Sources that have stopped giving news. Unlike any other answer, this one depends on the clock."""

import re
import time

import polars as pl

from serfboard.queries.visibility import restriction
from serfboard.store import Snapshot
from serfboard.store.manifest import COLLECTED
from serfboard.store.problems import posted_problems

SILENT_POLLS, _LEAST_POLL = 10, 60


def silent_collectors(snapshot: Snapshot) -> pl.DataFrame:
    """Each `cluster` whose collector has added nothing `since` a time, and for how many seconds: the `amount`."""
    latest: dict[str, int] = {}
    for source in snapshot.manifest.sources.values():
        if source.path.startswith(COLLECTED):
            latest[source.cluster] = max(latest.get(source.cluster, 0), source.loaded)
    rows, now = [], int(time.time())
    for cluster, since in sorted(latest.items()):
        polls = (one.every for one in snapshot.settings.source if one.collect and one.cluster in (None, cluster))
        if now - since > SILENT_POLLS * max([_LEAST_POLL, *polls]):
            rows.append((cluster, "collector", since, now - since))
    schema = {"cluster": pl.String, "subject": pl.String, "since": pl.Int64, "amount": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")


def failing_sources(snapshot: Snapshot) -> pl.DataFrame:
    """What followers and the last load of the configured sources report, as `subject`. That can quote a log."""
    rows = [
        (
            named[1] if (named := re.match(r"cluster (\S+): ", text)) else None,
            "a source" if restriction(snapshot) else text,
        )
        for text in posted_problems(snapshot.folder)
    ]
    return pl.DataFrame(rows, {"cluster": pl.String, "subject": pl.String}, orient="row").unique(maintain_order=True)
