"""Stores with rates, and statements as plain rows."""

import io

from pypdf import PdfReader

from serfboard.queries.billing.drafts import statement_of
from serfboard.queries.billing.statement import Signature
from serfboard.reports.billing.closing import close_month
from tests.support import epoch, ingest, new_store, record, write

LATER = epoch("2026-01-15T12:00Z")
ADA = Signature("ada", LATER, "a good reason")


def rate(price, since="2025-01-01", resource="core_hour", **limits):
    more = "".join(f'{name} = "{value}"\n' for name, value in limits.items())
    return f'[[billing.rate]]\nresource = "{resource}"\nprice = "{price}"\nfrom = {since}\n{more}'


def billing(*rates, more="", currency="EUR"):
    return f'[billing]\ncurrency = "{currency}"\n{more}\n' + "".join(rates or [rate("0.02")])


def run(job, start, hours, **more):
    """A record that starts at this UTC time."""
    begin = epoch(f"{start}Z" if "T" in start else f"{start}T00:00Z")
    return record(job, begin, begin + round(hours * 3600), **more)


def slurm_run(job, start, hours, *, user="alder", account="tides", cores=1, hosts="n1", qos="normal", **more):
    """A line for `sacct`. One that is `going` has run for so long."""
    begin = start if isinstance(start, int) else epoch(f"{start}Z" if "T" in start else f"{start}T00:00Z")
    seconds, going = round(hours * 3600), more.get("going")
    given = [f"billing={more.get('weight', 1)}", f"cpu={cores}"]
    given += [f"gres/gpu:{kind}={count}" for kind, count in more.get("gpus", {}).items()]
    cells = [
        job,
        user,
        account,
        "batch",
        qos,
        "RUNNING" if going else more.get("state", "COMPLETED"),
        begin - 60,
        begin,
    ]
    cells += ["Unknown" if going else begin + seconds, seconds, ",".join(given), hosts, more.get("joules", 0)]
    return "|".join(map(str, [*cells, f"{round(more.get('cpu_hours', 0) * 60)}:00", f"job{job}"])) + "\n"


def sacct(*lines):
    fields = "JobID|User|Account|Partition|QOS|State|Submit|Start|End|ElapsedRaw|AllocTRES|NodeList|ConsumedEnergyRaw"
    return "".join([f"{fields}|TotalCPU|JobName\n", *lines])


def load_runs(store, *lines, **options):
    """Into a new file each time."""
    folder = store.folder.parent
    path = write(folder / f"accounting.{len(list(folder.glob('accounting.*')))}", *lines)
    ingest(store, path, **options)
    return path


def store_with(folder, settings, *lines, zone="UTC", **options):
    store = new_store(folder, settings, zone)
    load_runs(store, *lines, **options)
    return store


def close(store, month):
    return close_month(store, month, ADA)


def lines_of(store, month, columns="payer kind usage_period quantity price amount"):
    """Each line as one text, with quantities and prices in their shortest spelling."""

    def cell(line, name):
        value = getattr(line, name)
        return f"{value.normalize():f}" if name in ("quantity", "price") and value is not None else str(value)

    return [
        " ".join(cell(line, name) for name in columns.split() if getattr(line, name) is not None)
        for line in statement_of(store.snapshot(), month).lines
    ]


def pdf_text(content):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages).split())
