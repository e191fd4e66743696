"""What the books say about reports: which were claimed, made and delivered, and to whom."""

import json
from dataclasses import dataclass, field
from typing import Any

from serfboard.periods import Period
from serfboard.reports.scheduled.due_dates import DueDate
from serfboard.settings.reports import ReportSettings
from serfboard.store import Snapshot
from serfboard.store.books import BookEntry, read_books, write_books
from serfboard.store.transaction import Transaction
from serfboard.words import listing

CLAIM_SECONDS = 15 * 60
"""A runner that has noted nothing for so long is taken to have crashed."""
REFUSALS = 3
"""After so many attempts that met only permanent refusals, a message is given up."""
KINDS = ("report_seen", "report_claim", "report_made", "report_sent", "report_done", "report_early")


@dataclass(frozen=True)
class Made:
    """The files of one part of a report, as kept in the store."""

    archive: str
    files: list[str]
    provisional: bool
    has_money: bool


@dataclass
class Delivery:
    """One report for one period. Its parts go by their values, and the whole by None."""

    number: int
    report: str
    due_date: DueDate
    claim: int | None = None
    """The entry of the claim that stands, if any."""
    active: int = 0
    """When a runner last worked on it."""
    attempts: int = 0
    refusals: int = 0
    made: dict[str | None, Made] = field(default_factory=dict)
    sent: set[tuple[str | None, str]] = field(default_factory=set)
    mailed: dict[str | None, int] = field(default_factory=dict)
    """When each part last went to an address."""
    problems: list[str] = field(default_factory=list)
    unaddressed: list[str] = field(default_factory=list)
    early: bool = False
    """It was made under a clock that was fast, so its period is still to go out."""

    @property
    def remarks(self) -> list[str]:
        """What did not go out, and is no failure."""
        if not (self.made or self.problems or self.claim):
            return ["nothing was made, since no part ran anything, met the conditions and was past its pause"]
        return [f"no address for {listing(self.unaddressed)}"] if self.unaddressed else []

    def state(self, now: int) -> str:
        if self.early:
            return "early"
        if self.claim is not None:
            return "sending" if abs(now - self.active) < CLAIM_SECONDS else "interrupted"
        return "sent" if not self.problems else "refused" if self.refusals >= REFUSALS else "failed"


@dataclass
class Journal:
    editions: dict[int, Delivery] = field(default_factory=dict)
    first_seen: dict[tuple[str, str], int] = field(default_factory=dict)
    """By report and schedule."""

    def latest(self, report: str) -> dict[str, Delivery]:
        """By the name of the period. An edition sent again by hand takes the place of the one before."""
        return {each.due_date.period.name: each for each in self.standing(report)}

    def standing(self, report: str) -> list[Delivery]:
        return [each for each in self.editions.values() if each.report == report and not each.early]

    def settled_until(self, report: ReportSettings, now: int) -> int:
        """No time up to this one is still to be taken up: it has an edition, or lies before the report existed."""
        seen = self.first_seen.get((report.name, schedule_of(report)), now)
        taken = [each.due_date.due or 0 for each in self.standing(report.name)]
        # cron starts a runner some seconds into the minute that the report names.
        return max([seen - seen % 60 - 1, *taken])


def schedule_of(report: ReportSettings) -> str:
    """With another schedule a report starts afresh, or going from monthly to daily would send every day since."""
    return json.dumps([report.cron, report.period])


def read_journal(state: Snapshot | Transaction) -> Journal:
    if isinstance(state, Snapshot):
        return state.cached("report journal", lambda: _replay(read_books(state, *KINDS)))
    return _replay(read_books(state, *KINDS))


def note(transaction: Transaction, what: str, report: str, now: int, **body: Any) -> int:
    return write_books(transaction, f"report_{what}", report, "serfboard", {"at": now, **body}).number


def _replay(entries: list[BookEntry]) -> Journal:
    journal = Journal()
    for entry in entries:
        body = entry.body
        if entry.kind == "report_seen":
            journal.first_seen[entry.key, body["schedule"]] = body["at"]
            continue
        if body["edition"] is None:
            due_date = DueDate(Period(**body["period"]), body["due"])
            journal.editions[entry.number] = Delivery(entry.number, entry.key, due_date)
        edition = journal.editions[body["edition"] or entry.number]
        if entry.kind == "report_early":
            edition.early = True
            continue
        edition.active = body["at"]
        if entry.kind == "report_claim":
            edition.claim, edition.attempts = entry.number, edition.attempts + 1
        elif entry.kind == "report_made":
            edition.made[body["part"]] = Made(
                body["archive"], body["files"], body["provisional"], body.get("has_money", False)
            )
        elif entry.kind == "report_sent":
            edition.sent.add((body["part"], body["to"]))
            if "@" in body["to"]:
                edition.mailed[body["part"]] = body["at"]
        elif body["claim"] == edition.claim:
            edition.claim, edition.problems, edition.unaddressed = None, body["problems"], body["unaddressed"]
            edition.refusals += body.get("refused", False)
    return journal
