"""What a reader must know before trusting a period's figures. Statements and reports say it in the same words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from serfboard.periods import DAY, HOUR, Calendar, Period
from serfboard.queries.selection import Selection
from serfboard.queries.sources.sources import records_begin
from serfboard.queries.usage.completeness import LONGEST_LIMIT, completeness, silences
from serfboard.store import Snapshot
from serfboard.words import counted, duration, listing, moment, number


@dataclass(frozen=True)
class Caveat:
    kind: str
    text: str
    provisional: bool = False
    """Whether records still to come may change the figures."""


def caveats(snapshot: Snapshot, period: Period, selection: Selection | None = None) -> list[Caveat]:
    selection = selection or Selection()
    calendar = selection.calendar(snapshot)
    named = selection.values("cluster")
    clusters = [
        row
        for row in completeness(snapshot, selection, period).iter_rows(named=True)
        if not named or row["cluster"] in named
    ]
    # A cluster that was shut down long ago, or came later, is no gap as long as another has data.
    current = [
        row
        for row in clusters
        if row["last"] is None or (row["first"] < period.end and row["last"] >= period.start - LONGEST_LIMIT)
    ]
    if not clusters:
        return [Caveat("gap", "No logs are loaded.", provisional=True)]
    quiet = silences(snapshot, period)
    found: list[Caveat] = []
    for row in current or clusters:
        found += _of_cluster(row, records_begin(snapshot, row["cluster"]), period, calendar)
        stretches = [
            f"from {moment(calendar, start)} to {moment(calendar, end)}"
            for _, start, end in quiet.filter(cluster=row["cluster"]).iter_rows()
        ]
        if stretches:
            text = f"No run ended on {row['cluster']} {listing(stretches, 3)}. It was quiet, or a log is missing."
            found.append(Caveat("gap", text))
    return found


def _of_cluster(row: dict[str, Any], first_record: int | None, period: Period, calendar: Calendar) -> Iterator[Caveat]:
    cluster, first, last = row["cluster"], row["first"], row["last"]
    if row["rejects"]:
        yield Caveat(
            "rejects", f"{counted(row['rejects'], 'rejected line')} in the logs of cluster {cluster} may hold usage."
        )
    if last is None:
        yield Caveat("gap", f"No job is known on cluster {cluster}.")
        return
    if first_record and first_record > period.start + DAY:
        text = f"The records of cluster {cluster} only begin on {moment(calendar, first_record)}."
        yield Caveat("gap", f"{text} Any job that ended earlier is missing.")
    elif first > period.start + HOUR:
        yield Caveat("gap", f"The data of cluster {cluster} only begins on {moment(calendar, first)}.")
    if last < period.end:
        yield Caveat(
            "gap", f"The data of cluster {cluster} ends on {moment(calendar, last)}, before the period does.", True
        )
    elif (row["watched_until"] or 0) < period.end and last < period.end + row["longest_seconds"]:
        text = (
            f"The logs of cluster {cluster} show a job only once it has ended, and its jobs may last "
            f"{duration(row['longest_seconds'])}. Some that span the period's end may still be running."
        )
        yield Caveat("running", text, provisional=True)
    hours = f"about {number(row['estimated_core_seconds'] / HOUR)} core-hours"
    if row["running"]:
        text = f"Still running on cluster {cluster}: {counted(row['running'], 'job')}, not counted until finished"
        yield Caveat("running", f"{text}." if row["unstated"] else f"{text} ({hours} in this period).", True)
    if row["unstated"]:
        text = f"No record states the usage of {counted(row['unstated'], 'run')} on cluster {cluster}."
        yield Caveat("estimate", f"{text} In all, {hours} are only estimated, and not counted.")
