"""Claims one edition of a report, makes its files, and takes them to each place that lacks them."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from serfboard.errors import SerfboardError
from serfboard.files import write_to_folder
from serfboard.models.writer import committing
from serfboard.periods import HOUR, Period
from serfboard.reports.scheduled.compose import compose
from serfboard.reports.scheduled.content import Content
from serfboard.reports.scheduled.due_dates import DueDate
from serfboard.reports.scheduled.files import mail_body, report_file, report_file_name
from serfboard.reports.scheduled.journal import Delivery, Made, note, read_journal
from serfboard.reports.scheduled.mail import DeliveryError, Mailer, build_message
from serfboard.reports.scheduled.parts import Part, parts_of
from serfboard.settings.reports import ReportSettings
from serfboard.store import Store
from serfboard.store.archives import read_archive, read_archive_folder, write_archive
from serfboard.store.books import read_books
from serfboard.store.transaction import Transaction

Clock = Callable[[], float]
FOLDER = "folder"
"""Stands for the report's folder among the addresses that a part was delivered to."""
_MAIL = "mail/"

log = logging.getLogger(__name__)


class _OvertakenError(Exception):
    """This runner stalled for so long that another took over."""


def deliver(
    store: Store, report: ReportSettings, due_date: DueDate, clock: Clock, *, again: bool = False
) -> Delivery | None:
    """The edition as it then stands; None if the period has gone out already, or another runner is at it."""
    with committing(store) as transaction:
        now, known = int(clock()), read_journal(transaction).latest(report.name).get(due_date.period.name)
        if known and known.state(now) in (["sending"] if again else ["sending", "sent"]):
            return None
        number = None if again or not known else known.number
        claim = note(transaction, "claim", report.name, now, edition=number, **asdict(due_date))
        edition = read_journal(transaction).editions[number or claim]
    try:
        _Delivery(store, report, edition, clock).run()
    except _OvertakenError:
        return None
    return read_journal(store.snapshot()).editions[edition.number]


def files_of(content: Content, report: ReportSettings, period: Period, part: str | None) -> dict[str, bytes]:
    return {report_file_name(report, period, part, format): report_file(content, format) for format in report.formats}


class _Delivery:
    def __init__(self, store: Store, report: ReportSettings, edition: Delivery, clock: Clock) -> None:
        self.store, self.report, self.edition, self.clock = store, report, edition, clock
        self.snapshot = store.snapshot()  # one for all parts, so that they add up
        self.period = edition.due_date.period
        self.mailer = Mailer(store.settings.mail)
        self.problems: dict[str, bool] = {}
        """Each with whether it is a permanent refusal."""

    def run(self) -> None:
        parts: list[Part] = []
        with self._noting_failure():
            paused = self._paused()
            parts = [part for part in parts_of(self.snapshot, self.report, self.period) if part.value not in paused]
        for part in parts:
            with self._noting_failure():
                self._deliver(part)
        mailed = bool(self.report.addresses) or any("{" in address for address in self.report.to)
        unaddressed = [part.value for part in parts if mailed and part.value and not part.addresses]
        with committing(self.store) as transaction:
            outcome = {"problems": list(self.problems), "refused": bool(self.problems) and all(self.problems.values())}
            self._note(transaction, "done", claim=self.edition.claim, unaddressed=unaddressed, **outcome)

    def _paused(self) -> set[str | None]:
        """The parts that were mailed too lately for another period. A pause of 14 days must not miss the report two
        weeks on, when that starts a minute sooner or the clocks have changed."""
        if not (pause := self.report.pause):
            return set()
        since = self.clock() - pause + min(pause // 20, HOUR + 600)
        editions = read_journal(self.snapshot).standing(self.report.name)
        others = [each for each in editions if each.due_date.period.name != self.period.name]
        paused = {part for each in others for part, at in each.mailed.items() if at > since}
        # While the mail server is down, a mail that is still to go counts as gone.
        failing = (each for each in others if each.state(int(self.clock())) == "failed" and each.active > since)
        paused |= {part for each in failing for part in each.made}
        return paused - set(self.edition.made) - ({None} if self.report.split else set())

    def _deliver(self, part: Part) -> None:
        places = [FOLDER, *part.addresses] if self.report.folder else list(part.addresses)
        places = [place for place in places if (part.value, place) not in self.edition.sent]
        # A retry sends the files of the first attempt, so that all recipients have the same figures.
        made = self.edition.made.get(part.value) or self._make(part)
        if not places:
            return
        files = {name: read_archive(self.store.folder, made.archive, name) for name in made.files}
        message = build_message(read_archive_folder(self.store.folder, made.archive, _MAIL), files, int(self.clock()))
        for place in places:
            with self._noting_failure():
                if place == FOLDER and self.report.folder:
                    write_to_folder(self.report.folder, files)
                else:
                    identity = hashlib.sha256(f"{made.archive} {self.edition.number} {place}".encode()).hexdigest()
                    self.mailer.send(message, place, identity[:32])
                with committing(self.store) as transaction:
                    self._note(transaction, "sent", part=part.value, to=place)
                self._require_claim()

    def _make(self, part: Part) -> Made:
        content = compose(self.snapshot, self.report, self.period, part.value, int(self.clock()))
        files = files_of(content, self.report, self.period, part.value)
        body = {_MAIL + name: piece for name, piece in mail_body(content).items()}
        with committing(self.store) as transaction:
            self._require_claim(transaction)
            made = Made(write_archive(transaction, files | body), list(files), content.provisional, content.has_money)
            self._note(transaction, "made", part=part.value, **asdict(made))
        return made

    def _note(self, transaction: Transaction, what: str, **body: object) -> None:
        note(transaction, what, self.report.name, int(self.clock()), edition=self.edition.number, **body)

    def _require_claim(self, transaction: Transaction | None = None) -> None:
        for claim in read_books(transaction or self.store.snapshot(), "report_claim"):
            if claim.body["edition"] == self.edition.number and claim.number > (self.edition.claim or 0):
                raise _OvertakenError

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """One part or address that fails does not hold up the others."""
        try:
            yield
        except _OvertakenError:
            raise
        except SerfboardError as error:
            self.problems[str(error)] = isinstance(error, DeliveryError) and error.permanent
        except Exception as error:
            log.exception("report %s failed", self.report.name)
            self.problems[f"a fault in serfboard: {error!r}"] = False
