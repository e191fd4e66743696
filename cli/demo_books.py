"""The demo's accounting: rates, payers, budgets, closed months and a delivered report."""

from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from serfboard.periods import DAY, FOREVER, HOUR, Period
from serfboard.queries.billing.statement import Signature
from serfboard.queries.selection import Selection
from serfboard.queries.usage.usage import usage
from serfboard.reports.billing.closing import close_month, grant_credit
from serfboard.reports.scheduled.delivery import deliver
from serfboard.reports.scheduled.due_dates import DueDate
from serfboard.settings import Settings
from serfboard.store import Store

_SETTINGS = '''\
store = "."

[directory]
file = "people.csv"

[energy]
pue = 1.25
grams_per_kwh = 340
watts_per_core = 7
watts_per_gpu = 280

[billing]
budgets = "grants.csv"
currency = "EUR"
payer = "payers.csv"
issuer = """Research Computing
University of Example"""
footer = "The demo's cluster and its payers are invented."
rate = [
    {{ resource = "core_hour", price = "0.02", from = {start}-01 }},
    {{ resource = "core_hour", price = "0.022", from = {last_month}-16 }},
    {{ resource = "gpu_hour", price = "0.45", from = {start}-01 }},
    {{ resource = "gpu_hour", price = "0.80", from = {start}-01, gpu_type = "a100" }},
]
budget = [
    {{ payer = "Geoscience", amount = 70000, from = {start}-01, through = {through} }},
    {{ payer = "Engineering", amount = 35000, from = {start}-01, through = {through} }},
    {{ payer = "Biology", amount = 6000, from = {start}-01, through = {through} }},
]

[[report]]
name = "monthly"
cron = "0 7 1 * *"
period = "last-month"
formats = ["pdf", "html", "csv", "xlsx"]
folder = "reports"

[[report]]
name = "funder"
title = "Research computing on tern"
cron = "0 7 2 * *"
chapters = ["over_time", "faculty", "field_of_science", "availability", "gpus", "energy", "waits"]
text = "The cluster serves three faculties. This report gives its use for the body that funds it."
anonymous = true
by = ["faculty", "project"]
folder = "reports"

[[report]]
name = "unused-cores"
title = "Cores that your jobs did not use"
cron = "0 7 * * mon"
period = "last-week"
split = "user"
when = ["wasted_core_hours > 100", "cpu_efficiency < 60%"]
pause = "4w"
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
# Farid Haddad changes faculty in the middle of last month.
_PEOPLE = """\
user,project,name,email,faculty,department,PI,field of science,from
,genomics,Plant genomics,,,,Marta Rivera,Biology,
,fluids,Turbulent flows,,,,Dayo Okafor,Engineering,
,materials,Battery materials,,,,Yun Chen,Chemistry,
,vision,Machine vision,,,,Ewa Kowalski,Computer science,
,climate,Regional climate,,,,Aiko Sato,Earth science,
mrivera,,Marta Rivera,mrivera@example.org,Life Sciences,Genetics,,,
okeller,,Olaf Keller,okeller@example.org,Life Sciences,Genetics,,,
tnguyen,,Thao Nguyen,tnguyen@example.org,Life Sciences,Ecology,,,
hbakker,,Hanne Bakker,hbakker@example.org,Life Sciences,Ecology,,,
dokafor,,Dayo Okafor,dokafor@example.org,Engineering,Mechanics,,,
pbrandt,,Paul Brandt,pbrandt@example.org,Engineering,Mechanics,,,
lmoreau,,Lise Moreau,lmoreau@example.org,Engineering,Hydraulics,,,
ekowalski,,Ewa Kowalski,ekowalski@example.org,Engineering,Informatics,,,
sabadi,,Sara Abadi,sabadi@example.org,Engineering,Informatics,,,
ychen,,Yun Chen,ychen@example.org,Natural Sciences,Chemistry,,,
rpatel,,Ravi Patel,rpatel@example.org,Natural Sciences,Chemistry,,,
nsilva,,Nuno Silva,nsilva@example.org,Natural Sciences,Physics,,,
asato,,Aiko Sato,asato@example.org,Natural Sciences,Geoscience,,,
jlindqvist,,Jon Lindqvist,jlindqvist@example.org,Natural Sciences,Geoscience,,,
fhaddad,,Farid Haddad,fhaddad@example.org,Natural Sciences,Geoscience,,,
fhaddad,,,,Engineering,Hydraulics,,,{last_month}-16
"""
_GRANT = "Chemistry,{amount},core_hour,{start}-01,{through}\n"


def write_settings(folder: Path, now: int) -> None:
    first, last = _last_two_months(Settings(), now)
    text = _SETTINGS.format(start=first.name, last_month=last.name, through=_last_day(Settings(), first))
    (folder / "serfboard.toml").write_text(text, encoding="utf-8")
    (folder / "payers.csv").write_text(_PAYERS, encoding="utf-8")
    (folder / "people.csv").write_text(_PEOPLE.format(last_month=last.name), encoding="utf-8")
    (folder / "grants.csv").write_text("payer,amount,unit,from,through\n", encoding="utf-8")


def keep_books(store: Store, now: int) -> None:
    """What an administrator would have done by now."""
    first, last = _last_two_months(store.settings, now)
    close_month(store, first.name, Signature("ada", first.end + 2 * DAY))
    outage = Signature("ada", first.end + 9 * DAY, "Jobs lost when the file system hung")
    grant_credit(store, first.name, "Engineering", Decimal("48.00"), outage)
    close_month(store, last.name, Signature("ada", min(last.end + 2 * DAY, now)))
    _grant_too_little(store, first)
    due = min(last.end + 7 * HOUR, now)
    deliver(store, store.settings.report[0], DueDate(last, due), lambda: due)


def _grant_too_little(store: Store, first: Period) -> None:
    """However much the simulation has given the materials project to do, its grant is about to run out."""
    since = Selection(Period(first.start, FOREVER), where=(("project", "materials"),), measures=("core_hours",))
    amount = int(round(usage(store.snapshot(), since).item() / 0.93, -3))
    with (store.folder / "grants.csv").open("a", encoding="utf-8") as grants:
        grants.write(_GRANT.format(amount=amount, start=first.name, through=_last_day(store.settings, first)))


def _last_day(settings: Settings, first: Period) -> date:
    """Of the year that begins with this month."""
    start = settings.calendar.local(first.start).date()
    return start.replace(year=start.year + 1) - timedelta(1)


def _last_two_months(settings: Settings, now: int) -> tuple[Period, Period]:
    last = settings.calendar.period("last-month", clock=now)
    return settings.calendar.before(last), last
