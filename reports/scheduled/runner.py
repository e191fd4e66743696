"""Sends whatever is due. `report due` does so once, and `serve` every half minute."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile

from serfboard.models.writer import committing
from serfboard.periods import FOREVER, HOUR
from serfboard.reports.repeating import repeat
from serfboard.reports.scheduled.delivery import FOLDER, Clock, deliver
from serfboard.reports.scheduled.due_dates import DueDate, due_dates
from serfboard.reports.scheduled.journal import REFUSALS, Delivery, Journal, note, read_journal, schedule_of
from serfboard.reports.scheduled.readiness import awaited
from serfboard.settings.reports import ReportSettings
from serfboard.store import Store
from serfboard.words import counted, listing, moment

LOOK_SECONDS = 30
LONGEST_PAUSE = 6 * HOUR
_CLOCKS_DIFFER = HOUR

CatchUp = Callable[[], Collection[str]]
"""Loads what is new, and names the clusters whose sources it could read to their end."""


@dataclass
class Round:
    """What one look at the reports came to."""

    editions: list[Delivery] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(edition.problems for edition in self.editions)

    @property
    def messages(self) -> list[str]:
        return [*map(describe, self.editions), *self.waiting]


def run_due(store: Store, clock: Clock = time.time, catch_up: CatchUp = tuple, *, pausing: bool = False) -> Round:
    """With `pausing`, a failed report is left alone for a while, twice as long after each attempt."""
    _note_the_time(store, int(clock()))
    done, catch_up = Round(), cache(catch_up)
    for report in store.settings.report:
        for due_date in _retries(store, report, int(clock()), pausing):
            done.editions += filter(None, [deliver(store, report, due_date, clock)])
        for due_date in _new(store, report, int(clock())):
            just_read = catch_up()
            if clusters := awaited(store.snapshot(), report, due_date, int(clock()), just_read):
                limit = moment(store.settings.calendar, (due_date.due or 0) + report.wait)
                why = f"waits for the logs of {listing(clusters)}, at most until {limit}"
                done.waiting.append(f"{report.name} {due_date.period.name}: {why}")
                break  # a later edition would mark this time as taken up
            done.editions += filter(None, [deliver(store, report, due_date, clock)])
    return done


def keep_running(store: Store, stop: threading.Event, catch_up: CatchUp = tuple, clock: Clock = time.time) -> None:
    repeat("reports", lambda: run_due(store, clock, catch_up, pausing=True).messages, stop, LOOK_SECONDS)


def describe(edition: Delivery) -> str:
    mails = sum(place != FOLDER for _, place in edition.sent)
    places = [f"sent {counted(mails, 'mail')}"] if mails else []
    if mails < len(edition.sent):
        places.append("written to its folder")
    text = " and ".join(places) or ("nothing went out" if edition.problems or not edition.made else "kept in the store")
    if any(made.provisional for made in edition.made.values()):
        text += " (provisional)"
    text = "; ".join([text, *edition.remarks])
    if edition.problems:
        outlook = "will be tried again" if edition.refusals < REFUSALS else "was refused for good"
        text = f"failed, and {outlook}; {text}\n" + "\n".join(f"  {problem}" for problem in edition.problems)
    return f"{edition.report} {edition.due_date.period.name}: {text}"


def _note_the_time(store: Store, now: int) -> None:
    """Notes which reports are new, and takes back what the books say of a time that has not come yet."""

    def notes(journal: Journal) -> Iterator[tuple[str, str, dict[str, object]]]:
        for report in store.settings.report:
            if journal.first_seen.get((report.name, schedule_of(report)), FOREVER) > now + _CLOCKS_DIFFER:
                yield "seen", report.name, {"schedule": schedule_of(report)}
            for edition in journal.standing(report.name):
                # If the logs had passed the period's end, then it is our own clock that is slow.
                is_final = edition.made and not any(made.provisional for made in edition.made.values())
                if edition.active > now + _CLOCKS_DIFFER and not is_final:
                    yield "early", report.name, {"edition": edition.number}

    if any(notes(read_journal(store.snapshot()))):
        with committing(store) as transaction:
            for what, name, body in notes(read_journal(transaction)):
                note(transaction, what, name, now, **body)


def _retries(store: Store, report: ReportSettings, now: int, pausing: bool) -> list[DueDate]:
    def has_paused(edition: Delivery) -> bool:
        return not pausing or abs(now - edition.active) >= min(60 * 2 ** min(edition.attempts - 1, 10), LONGEST_PAUSE)

    editions = read_journal(store.snapshot()).latest(report.name).values()
    return [each.due_date for each in editions if each.state(now) in ("failed", "interrupted") and has_paused(each)]


def _new(store: Store, report: ReportSettings, now: int) -> list[DueDate]:
    journal = read_journal(store.snapshot())
    coming = due_dates(report, store.settings.calendar, journal.settled_until(report, now))
    known = journal.latest(report.name)
    return [each for each in takewhile(lambda each: (each.due or 0) <= now, coming) if each.period.name not in known]
