"""Coming and past reports, for `report list` and the Reports page."""

from dataclasses import dataclass
from itertools import chain

import polars as pl

from serfboard.errors import UsageError
from serfboard.reports.scheduled.due_dates import DueDate, due_dates
from serfboard.reports.scheduled.journal import Delivery, Made, read_journal
from serfboard.reports.scheduled.parts import foreseen_faults, unmatched_conditions
from serfboard.reports.scheduled.readiness import awaited
from serfboard.settings.reports import ReportSettings
from serfboard.store import Snapshot
from serfboard.store.archives import read_archive
from serfboard.words import listing


@dataclass(frozen=True)
class Coming:
    report: ReportSettings
    due_date: DueDate
    state: str
    """next; due, until a runner takes it up; or waiting, for logs."""
    detail: str


def coming(snapshot: Snapshot, now: int) -> list[Coming]:
    """For each report, what is overdue and then its next time."""
    journal, found = read_journal(snapshot), []
    for report in snapshot.settings.report:
        known = journal.latest(report.name)
        for due_date in due_dates(report, snapshot.settings.calendar, journal.settled_until(report, now)):
            if due_date.period.name in known:
                continue
            if (due_date.due or 0) > now:
                found.append(Coming(report, due_date, "next", _fault(snapshot, report)))
                break
            if clusters := awaited(snapshot, report, due_date, now):
                found.append(Coming(report, due_date, "waiting", f"for the logs of {listing(clusters)}"))
            else:
                found.append(Coming(report, due_date, "due", "goes out with `serfboard serve` or `report due`"))
    return found


def past(snapshot: Snapshot) -> list[Delivery]:
    """The latest first."""
    return list(reversed(read_journal(snapshot).editions.values()))


def state_of(snapshot: Snapshot, edition: Delivery, now: int) -> str:
    """A failed edition is no longer tried once its period has been sent again by hand."""
    state = edition.state(now)
    latest = read_journal(snapshot).latest(edition.report).get(edition.due_date.period.name, edition)
    return state if latest.number == edition.number or state in ("sent", "early") else "replaced"


def detail_of(edition: Delivery) -> str:
    return "; ".join([*edition.problems, *edition.remarks])


def report_list(snapshot: Snapshot, now: int) -> pl.DataFrame:
    rows: list[tuple[object, ...]] = [
        (
            each.report.name,
            each.due_date.period.name,
            each.state,
            each.due_date.due,
            None,
            None,
            None,
            each.detail or None,
        )
        for each in coming(snapshot, now)
    ]
    for each in past(snapshot):
        provisional = any(made.provisional for made in each.made.values())
        times = (each.due_date.due, each.active)
        state, detail = state_of(snapshot, each, now), detail_of(each) or None
        rows.append((each.report, each.due_date.period.name, state, *times, len(each.sent), provisional, detail))
    schema = {
        **dict.fromkeys(("report", "period", "state"), pl.String()),
        **dict.fromkeys(("due", "attempted", "delivered"), pl.Int64()),
        "provisional": pl.Boolean(),
        "detail": pl.String(),
    }
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    return frame.with_columns(pl.from_epoch(pl.col("due", "attempted")).dt.replace_time_zone("UTC"))


def kept_file(snapshot: Snapshot, edition: int, name: str) -> tuple[bytes, Made]:
    """A file exactly as it was delivered."""
    known = read_journal(snapshot).editions.get(edition)
    for made in known.made.values() if known else ():
        if name in made.files:
            return read_archive(snapshot.folder, made.archive, name), made
    raise UsageError(f'no report has the file "{name}"; the Reports page lists those that were made')


def _fault(snapshot: Snapshot, report: ReportSettings) -> str:
    faults = [f"will fail: {fault}" for fault in foreseen_faults(snapshot, report)]
    return next(chain(faults, unmatched_conditions(snapshot, report)), "")
