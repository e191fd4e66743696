"""What looks wrong with a month, to be read before it is closed."""

from collections.abc import Iterator
from itertools import chain

import polars as pl

from serfboard.periods import DAY, HOUR
from serfboard.queries.billing.drafts import next_open_month
from serfboard.queries.billing.ledger import read_ledger
from serfboard.queries.billing.pricing import Pricing
from serfboard.queries.billing.statement import Statement, totals
from serfboard.queries.billing.terms import UNMAPPED, first_billed_month, month_after
from serfboard.queries.selection import Selection
from serfboard.queries.sources.suspects import suspects
from serfboard.queries.usage.charges import usage_between
from serfboard.reports.billing.layout import amounts
from serfboard.reports.caveats import Caveat, caveats
from serfboard.reports.pdf import unprintable
from serfboard.reports.phrases import exact
from serfboard.sheets import loosely, tidy
from serfboard.store import Snapshot
from serfboard.store.plausibility import FUTURE
from serfboard.store.versions import leftover_runs
from serfboard.words import key_name, listing, number

_UNSTATED = {
    "gpu_hour": "If some did use it, check gpu_resource in the [[source]].",
    "memory_gb_hour": "If some did use it, check memory_resource in the [[source]].",
    "billing_hour": "Only Slurm gives that figure, in sacct's field AllocTRES.",
    "kwh": "To have it estimated, set watts_per_core under [energy].",
}


def findings(snapshot: Snapshot, statement: Statement) -> list[Caveat]:
    found = caveats(snapshot, statement.terms.period, Selection(timezone=statement.terms.calendar.zone))
    checks = (
        _in_the_sources,
        _in_the_records,
        _in_the_lines,
        _in_the_credits,
        _in_the_settings,
        _in_the_mapping,
        _in_earlier_months,
    )
    return found + [finding for check in checks for finding in check(snapshot, statement)]


def _in_the_sources(snapshot: Snapshot, statement: Statement) -> Iterator[Caveat]:
    sources, start, end = snapshot.manifest.sources.values(), statement.terms.start, statement.terms.end
    during = (pl.col("started") < end) & (pl.col("ended") > start)
    yield from (Caveat("edit", text) for text in leftover_runs(snapshot.folder, snapshot.manifest, sources, during))
    lost = {source.path: source.lost["runs"] for source in sources if "runs" in source.lost}
    if paths := [path for path, (since, until) in lost.items() if since < end and until >= start]:
        yield Caveat("damage", f"Runs from {listing(paths)} were lost to damage. Load those logs again, if you can.")


def _in_the_records(snapshot: Snapshot, statement: Statement) -> Iterator[Caveat]:
    found = suspects(snapshot, Selection(period=statement.terms.period)).drop_nulls("job_id")
    for (cluster, reason), rows in found.group_by("cluster", "reason", maintain_order=True):
        jobs = listing(rows["job_id"].unique(maintain_order=True).to_list())
        effect = "It counts for nothing until then" if reason == FUTURE else "It counts by what is still credible"
        text = f"On {cluster}, a record of job {jobs} {reason}. {effect}; see `serfboard export suspects`."
        yield Caveat("suspect", text)


def _in_the_lines(snapshot: Snapshot, statement: Statement) -> Iterator[Caveat]:
    month = statement.month
    used = [line for line in statement.lines if line.kind == "usage"]
    if not used:
        yield Caveat("empty", f"Nothing that is charged ran in {month}.")
    priced = {rate.resource for rate in statement.terms.rates if rate.price}
    for resource in sorted(priced & _UNSTATED.keys() - {line.resource for line in used}) if used else ():
        text = f"A rate prices {resource}, but no charged run in {month} states any."
        yield Caveat("rate", f"{text} {_UNSTATED[resource]}")
    only_metered = "kwh" in priced & {line.resource for line in used} and not statement.terms.energy.watts_per_core
    if only_metered and (seconds := Pricing(snapshot, [month]).usage(month, charged=True)["unmetered_cores"].sum()):
        text = f"Runs of {number(float(seconds) / HOUR)} core-hours state no energy, and are charged for none."
        yield Caveat("rate", f"{text} {_UNSTATED['kwh']}")
    if unmapped := [line for line in used if line.payer == UNMAPPED]:
        keys = statement.terms.payers.columns or ["project"]
        rows = Pricing(snapshot, [month], columns=[*keys, "user"]).rows(month).filter(payer=UNMAPPED)
        keys = ["user"] if statement.terms.payer_key else keys
        names = [
            " with ".join(f"{key} {value}" if value else f"no {key}" for key, value in row.items())
            for row in rows.select(keys).unique().sort(keys).iter_rows(named=True)
        ]
        amount = exact(totals(unmapped)[statement.terms.currency])
        yield Caveat("unmapped", f"Usage worth {amount} {statement.terms.currency} has no payer: {listing(names)}.")
    adjusted = [line for line in statement.lines if line.kind == "adjustment" and line.usage_period != month]
    if late := [line for line in adjusted if line.payer == UNMAPPED and line.seconds and line.seconds > 0]:
        months = listing(sorted({line.usage_period for line in late}))
        worth = " and ".join(amounts(totals(late)))
        text = f"Late usage worth {worth} has no payer under the frozen terms of {months}."
        yield Caveat("unmapped", f"{text} Today's mapping applies only if that month is voided and closed again.")
    if shrunk := sorted({line.usage_period for line in adjusted if line.seconds and line.seconds < 0}):
        text = f"Usage that was billed for {listing(shrunk)} is gone or was corrected, and is paid back."
        yield Caveat("refund", f"{text} If a source was forgotten by mistake, load it again first.")
    if statement.late_rates:
        months = listing(sorted(statement.late_rates))
        yield Caveat("rate", f"Late usage in {months} had no rate when that was closed, and takes today's.")
    if names := unprintable(statement.payers):
        text = f"No font on this machine can print {listing(names)} in the PDF. Install one, such as Noto Sans CJK."
        yield Caveat("font", text)


def _in_the_credits(snapshot: Snapshot, statement: Statement) -> Iterator[Caveat]:
    """A credit that has shrunk to nothing, as when its payer was renamed in the mapping, leaves no line to tell."""
    ledger = read_ledger(snapshot)
    for credit in ledger.credits:
        if credit.withdrawn or next_open_month(snapshot, credit.month) != statement.month:
            continue
        earlier = [line.amount for line in ledger.billed(credit.month) if line.credit == credit.number]
        new = [line.amount for line in statement.lines if line.credit == credit.number]
        if (new or not earlier) and (given := 0 * credit.amount - sum([*earlier, *new])) < credit.amount:
            text = f"Credit {credit.number} for {credit.payer} is cut from {credit.amount} to {given} {credit.currency}"
            cure = "If its usage now goes to another payer, withdraw it and give it anew."
            yield Caveat("credit", f"{text}, since the charge for {credit.month} has shrunk. {cure}")


def _in_the_settings(snapshot: Snapshot, statement: Statement) -> Iterator[Caveat]:
    terms = statement.terms
    rules = chain(terms.payers.mapping, *terms.payers.directory.values())
    named = {rate.cluster for rate in terms.rates} | {rule.match.get("cluster") for rule in rules}
    if absent := sorted(name for name in named if name and name not in snapshot.clusters):
        yield Caveat("rate", f"The settings name the cluster {listing(absent)}, which is not in the store.")
    for key in ("queue", "qos", "gpu_type"):
        if names := {rate.limits[key] for rate in terms.rates if rate.limits.get(key)}:
            ever = set(usage_between(snapshot, [terms.start - 366 * DAY, terms.end], [key])[key])
            if unused := listing(sorted(names - ever)):
                yield Caveat("rate", f"A rate names the {key_name(key)} {unused}, in which nothing has run for a year.")
    if typed := {rate.gpu_type for rate in terms.rates if rate.gpu_type and rate.resource == "gpu_hour"}:
        used, kind = usage_between(snapshot, [terms.start, terms.end], ["gpu_type"], ["gpu_hour"]), pl.col("gpu_type")
        if seconds := used.filter(kind.is_null() | (kind.str.contains("[+]") & ~kind.is_in(typed)))["gpu_hour"].sum():
            text = f"Runs of {number(float(seconds) / HOUR)} GPU-hours state no GPU type, or several"
            yield Caveat("rate", f"{text}, so no rate for one type applies to them.")
    near = {loosely(payer): payer for payer in statement.payers}
    for name in sorted({rate.payer for rate in terms.rates if rate.payer} - set(statement.payers)):
        meant = f'; "{near[loosely(name)]}" is' if loosely(name) in near else ""
        yield Caveat("rate", f'A rate names the payer "{name}", who is not on this statement{meant}.')


def _in_the_mapping(snapshot: Snapshot, statement: Statement) -> Iterator[Caveat]:
    """A row that only nearly names someone matches nothing, and a wider row then takes the usage without a word."""
    terms, payers = statement.terms, statement.terms.payers
    if not payers.mapping:
        return
    used = usage_between(snapshot, [terms.start, terms.end], payers.columns)
    for key in payers.keys:
        logged = {tidy(name) for name in used.get_column(key, default=pl.Series()).drop_nulls().unique()}
        logged |= {rule.value for rule in payers.directory.get(key, ())}
        named = {rule.match[key] for rule in payers.mapping if key in rule.match}
        near = {loosely(name): name for name in sorted(logged)}
        for name in sorted(named - logged):
            if meant := near.get(loosely(name)):
                yield Caveat("mapping", f'The mapping names the {key} "{name}", but the logs spell it "{meant}".')


def _in_earlier_months(snapshot: Snapshot, statement: Statement) -> Iterator[Caveat]:
    calendar, ledger = snapshot.settings.calendar, read_ledger(snapshot)
    closed, first = ledger.closed, first_billed_month(snapshot.settings)
    # With no `start`, replacing the earliest rate moves the first billed month, perhaps past an open one.
    ever = (one.month for one in ledger.statements)
    skipped, month = {}, first if snapshot.settings.billing.start else min([first, *ever])
    while month < statement.month:
        if month not in closed:
            skipped[month] = calendar.period(month)
        month = month_after(month)
    if not skipped:
        return
    usage = usage_between(snapshot, [at for period in skipped.values() for at in (period.start, period.end)], [])
    hours = dict(usage.select("since", pl.col("core_hour").cast(pl.Float64) / HOUR).rows())
    # An open month that follows a closed one holds its adjustments, even if nothing ran in it.
    waiting = [
        f"{month} ({number(hours.get(period.start, 0))} core-hours)"
        for month, period in skipped.items()
        if hours.get(period.start) or (month >= first and month_after(month, -1) in closed)
    ]
    if waiting:
        text = (
            f"Earlier months are still open: {listing(waiting)}. Their usage and adjustments are not on this statement."
        )
        yield Caveat("order", text)
