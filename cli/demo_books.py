"""The demo's accounting: rates, payers, budgets, closed months and a delivered report."""

from decimal import Decimal
from pathlib import Path

from serfboard.periods import DAY, HOUR, Period
from serfboard.reports.billing.closing import close_month, grant_credit
from serfboard.reports.billing.statement import Signature
from serfboard.reports.scheduled.delivery import deliver
from serfboard.reports.scheduled.due_dates import DueDate
from serfboard.settings import Settings
from serfboard.store import Store

_SETTINGS = '''\
store = "."

[billing]
currency = "EUR"
payer = "payers.csv"
issuer = """Research Computing
University of Example"""
footer = "The demo's cluster and its payers are invented."
rate = [
    {{ resource = "core_hour", price = "0.02", from = {start}-01 }},
    {{ resource = "core_hour", price = "0.022", from = {last_month}-16 }},
    {{ resource = "gpu_hour", price = "0.45", from = {start}-01 }},
]
budget = [
    {{ payer = "Geoscience", amount = 70000, from = {start}-01, until = {year_on}-01 }},
    {{ payer = "Engineering", amount = 35000, from = {start}-01, until = {year_on}-01 }},
    {{ payer = "Biology", amount = 6000, from = {start}-01, until = {year_on}-01 }},
]

[[report]]
name = "monthly"
cron = "0 7 1 * *"
period = "last-month"
formats = ["pdf", "html", "csv", "xlsx"]
folder = "reports"

[[report]]
name = "weekly-by-project"
cron = "0 7 * * mon"
period = "last-week"
split = "project"
by = ["user", "queue"]
folder = "reports"
'''
# One user of the vision project is left out, to show the line for unmapped usage.
_PAYERS = """\
project,user,payer
genomics,,Biology
fluids,,Engineering
materials,,Chemistry
climate,,Geoscience
vision,ekowalski,Informatics
"""


def write_settings(folder: Path, now: int) -> None:
    first, last = _last_two_months(Settings(), now)
    year_on = f"{int(first.name[:4]) + 1}{first.name[4:]}"
    text = _SETTINGS.format(start=first.name, last_month=last.name, year_on=year_on)
    (folder / "serfboard.toml").write_text(text, encoding="utf-8")
    (folder / "payers.csv").write_text(_PAYERS, encoding="utf-8")


def keep_books(store: Store, now: int) -> None:
    """What an administrator would have done by now."""
    first, last = _last_two_months(store.settings, now)
    close_month(store, first.name, Signature("ada", first.end + 2 * DAY))
    outage = Signature("ada", first.end + 9 * DAY, "Jobs lost when the file system hung")
    grant_credit(store, first.name, "Engineering", Decimal("48.00"), outage)
    close_month(store, last.name, Signature("ada", min(last.end + 2 * DAY, now)))
    due = min(last.end + 7 * HOUR, now)
    deliver(store, store.settings.report[0], DueDate(last, due), lambda: due)


def _last_two_months(settings: Settings, now: int) -> tuple[Period, Period]:
    last = settings.calendar.period("last-month", clock=now)
    return settings.calendar.before(last), last
