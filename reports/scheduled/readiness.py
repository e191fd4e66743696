"""Whether the logs of a period have been loaded, so that its report need wait no longer."""

from collections.abc import Collection

from serfboard.queries.selection import data_span
from serfboard.queries.usage.completeness import LONGEST_LIMIT
from serfboard.reports.scheduled.due_dates import DueDate
from serfboard.settings.reports import ReportSettings
from serfboard.store import Snapshot


def awaited(
    snapshot: Snapshot, report: ReportSettings, due_date: DueDate, now: int, just_read: Collection[str] = ()
) -> list[str]:
    """The clusters that the report waits for. `just_read` are those whose sources were read to their end just now."""
    if due_date.due is None or now >= due_date.due + report.wait:
        return []
    period = due_date.period
    named = [report.cluster] if report.cluster else [value for key, value in report.where if key == "cluster"]
    spans = {cluster: data_span(snapshot, cluster) for cluster in named or snapshot.clusters}
    in_service = [cluster for cluster, span in spans.items() if span and span.end >= period.start - LONGEST_LIMIT]
    with_runs = snapshot.manifest.sources_of("runs")

    def has_caught_up(cluster: str) -> bool:
        if cluster in just_read:
            return True
        logs = [each for each in snapshot.manifest.sources.values() if each.cluster == cluster and each.id in with_runs]
        # A file has no status until it is read to its end. Another log may be ahead of it meanwhile.
        if not logs or not all(log.stat for log in logs):
            return False
        span = spans[cluster]
        return max(span.end if span else 0, *(log.loaded for log in logs)) >= period.end

    return [cluster for cluster in in_service or spans if not has_caught_up(cluster)] if spans else ["any cluster"]
