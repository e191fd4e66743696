"""`bill`: statements, credits and budgets."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.access import login_name
from serfboard.cli.audit import record_export
from serfboard.cli.options import ConfigOption, FormatOption, OutputOption, StoreOption, open_store
from serfboard.cli.output import emit, emit_bytes, say
from serfboard.errors import SerfboardError, UsageError, unknown_name
from serfboard.words import counted

if TYPE_CHECKING:
    from serfboard.reports.billing.statement import Signature, Statement
    from serfboard.reports.caveats import Caveat
    from serfboard.store import Snapshot, Store

bill = typer.Typer(
    no_args_is_help=True,
    help="""Price usage by month, and close statements that never change.

    \b
    serfboard bill preview last-month
    serfboard bill close last-month
    serfboard bill show last-month -o statement.pdf
    """,
)

Month = Annotated[str, typer.Argument(metavar="PERIOD", help="A month: 2026-03, or last-month.")]
StatementFormat = Annotated[
    str | None,
    typer.Option(
        "--format",
        metavar="FORMAT",
        help="table, csv, excel-csv, xlsx, json, parquet or pdf. Default: by the file's ending; a table on a terminal.",
    ),
]
StatementOutput = Annotated[
    str | None,
    typer.Option("-o", "--output", metavar="PATH", help="Write this file, or into FOLDER/ a file per payer."),
]
Payer = Annotated[str | None, typer.Option(metavar="NAME", help="Only this payer.")]
Author = Annotated[str | None, typer.Option(metavar="NAME", help="For the books. Default: your login.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the books.")]


@bill.command()
def preview(
    period: Month,
    payer: Payer = None,
    format: StatementFormat = None,
    output: StatementOutput = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show a month's statement as it would be if closed now.

    \b
    serfboard bill preview last-month
    serfboard bill preview 2026-03 --payer astro -o draft.pdf
    """
    from serfboard.reports.billing.drafts import statement_of
    from serfboard.reports.billing.findings import findings

    opened, month = _open(store, config, period)
    statement = statement_of(snapshot := opened.snapshot(), month)
    _write(snapshot, statement, payer, format, output)
    record_export(opened.folder, "bill preview", month=month, payer=payer)
    if not statement.closed:
        _list_findings(findings(snapshot, statement))
    say(_summary(statement.of(payer)))


@bill.command()
def close(
    period: Month,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, whatever looks wrong.")] = False,
    author: Author = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List what looks wrong, then freeze the month's statement.

    \b
    serfboard bill close last-month
    """
    from serfboard.reports.billing.closing import close_month

    def review(statement: "Statement", found: list["Caveat"]) -> None:
        _list_findings(found)
        if found and not yes and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
            say(_summary(statement))
            if not typer.confirm(f"Close {month} all the same?", err=True):
                raise SerfboardError(f"{month} stays open")
        say(f"Writing the files of {counted(len(statement.payers), 'payer')} ...")

    opened, month = _open(store, config, period)
    say(_summary(close_month(opened, month, _signature(author), review)))
    say(f"Get it with: serfboard bill show {month} -o statement.pdf")


@bill.command()
def show(
    period: Annotated[str, typer.Argument(metavar="PERIOD", help="A closed month, or a number such as 2026-03/1.")],
    payer: Payer = None,
    format: StatementFormat = None,
    output: StatementOutput = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show a closed statement. Each file is the same, byte for byte, every time.

    \b
    serfboard bill show 2026-03 -o statement.pdf
    serfboard bill show 2026-03 --format xlsx -o statements/
    """
    from serfboard.reports.billing.listings import closed_statement

    name, _, edition = period.rpartition("/")
    numbered = bool(name) and edition.isdecimal() and len(name) > 4
    opened, month = _open(store, config, name if numbered else period)
    statement = closed_statement(snapshot := opened.snapshot(), month, int(edition) if numbered else None)
    _write(snapshot, statement, payer, format, output)
    record_export(opened.folder, "bill show", number=statement.number, payer=payer)
    say(_summary(statement.of(payer)))


@bill.command()
def void(
    period: Month, reason: Reason, author: Author = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Open a closed month again. Its statement is kept, and the next closing gets the next number.

    \b
    serfboard bill void 2026-03 --reason "The GPU rate was wrong"
    """
    from serfboard.reports.billing.closing import void_month

    opened, month = _open(store, config, period)
    statement = void_month(opened, month, _signature(author, reason))
    say(f"Statement {statement.number} is void. Replace it with: serfboard bill close {month}")


@bill.command()
def credit(
    period: Annotated[str, typer.Argument(metavar="PERIOD", help="The month whose usage is credited.")],
    payer: Annotated[str, typer.Option(metavar="NAME", help="As on the statement.")],
    amount: Annotated[str, typer.Option(metavar="NUMBER", help="At most the payer's charge for that month.")],
    reason: Reason,
    author: Author = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take something off a payer's charge. If the month is closed, the next open statement carries it.

    \b
    serfboard bill credit 2026-03 --payer astro --amount 12.50 --reason "Jobs lost to the outage"
    """
    from serfboard.reports.billing.closing import grant_credit
    from serfboard.reports.billing.drafts import next_open_month
    from serfboard.settings.billing import parse_money

    opened, month = _open(store, config, period)
    granted = grant_credit(opened, month, payer, parse_money(amount), _signature(author, reason))
    say(
        f"Credit {granted.number}: {granted.amount} {granted.currency} for {payer}, "
        f"on the statement of {next_open_month(opened.snapshot(), month)}."
    )


@bill.command()
def withdraw(
    number: Annotated[int, typer.Argument(metavar="CREDIT", help="Its number in `bill credits`.")],
    reason: Reason,
    author: Author = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take back a credit that was a mistake.

    \b
    serfboard bill withdraw 3 --reason "Given twice"
    """
    from serfboard.reports.billing.closing import withdraw_credit

    gone = withdraw_credit(open_store(store, config), number, _signature(author, reason))
    say(f"Credit {number}, of {gone.amount} {gone.currency} for {gone.payer}, is withdrawn.")


@bill.command("list")
def list_statements(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List the closed and the void statements.

    \b
    serfboard bill list
    """
    from serfboard.reports.billing.listings import statement_list

    emit([statement_list(open_store(store, config).snapshot())], format, output)


@bill.command("credits")
def list_credits(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List the credits, with their authors and reasons.

    \b
    serfboard bill credits -o credits.xlsx
    """
    from serfboard.reports.billing.listings import credit_list

    emit([credit_list(open_store(store, config).snapshot())], format, output)


@bill.command("budgets")
def list_budgets(
    format: FormatOption = None, output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Show how much of each budget is used, and when it runs out.

    \b
    serfboard bill budgets
    """
    from serfboard.reports.billing.budgets import budgets

    emit([budgets(open_store(store, config).snapshot())], format, output)


@bill.command("bridge")
def show_bridge(
    period: Month,
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show the steps from usage to the statement. For Grid Engine they start at the figure of qacct.

    \b
    serfboard bill bridge 2026-03
    """
    from serfboard.reports.billing.bridge import bridge

    opened, month = _open(store, config, period)
    emit([bridge(opened.snapshot(), month)], format, output)


@bill.command("jobs")
def list_jobs(
    period: Month,
    payer: Payer = None,
    format: FormatOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the runs behind a month's charges, with their source lines.

    \b
    serfboard bill jobs 2026-03 --payer astro -o astro.xlsx
    """
    from serfboard.reports.billing.jobs import charged_runs

    opened, month = _open(store, config, period)
    runs = charged_runs(opened.snapshot(), month)
    if payer is not None and payer not in runs["payer"]:
        raise UsageError(f"{month}: {unknown_name('payer', payer, runs['payer'].unique().sort())}")
    emit([runs if payer is None else runs.filter(payer=payer)], format, output)
    record_export(opened.folder, "bill jobs", month=month, payer=payer)


def _open(store: Path | None, config: Path | None, period: str) -> tuple["Store", str]:
    from serfboard.reports.billing.terms import month_named

    opened = open_store(store, config)
    return opened, month_named(opened.settings, period)


def _signature(author: str | None, reason: str = "") -> "Signature":
    from serfboard.reports.billing.statement import Signature

    author = login_name() if author is None else author
    # Bytes that are not UTF-8 reach us as lone surrogates, which no file could hold.
    author, reason = (text.encode(errors="replace").decode().strip() for text in (author, reason))
    return Signature(author, int(time.time()), reason)


def _write(
    snapshot: "Snapshot", statement: "Statement", payer: str | None, format: str | None, path: str | None
) -> None:
    from serfboard.reports.billing.documents import SUFFIXES, statement_file, statement_file_name
    from serfboard.reports.folders import write_to_folder

    output = Path(path) if path and path != "-" else None
    if output and (str(path).endswith("/") or output.is_dir()):
        format = format or "pdf"
        if format == "table":
            raise UsageError("a table is for the terminal; for a file per payer, give --format pdf or csv")
        for name in [payer] if payer else statement.payers:
            content = statement_file(snapshot, statement, format, name)
            write_to_folder(output, {statement_file_name(statement, format, name): content})
        return
    if format is None and output:
        format = next((name for name, suffix in SUFFIXES.items() if suffix == output.suffix.lower()), "csv")
    on_terminal = not output and sys.stdout.isatty()
    if format == "table" or (format is None and on_terminal):
        emit([statement.of(payer).frame()], "table", output)
    elif format in ("pdf", "xlsx", "parquet") and on_terminal:
        raise UsageError(f"{format} is not text; name a file with -o")
    else:
        emit_bytes(statement_file(snapshot, statement, format or "csv", payer), output)


def _list_findings(found: list["Caveat"]) -> None:
    for caveat in found:
        say(f"Check: {caveat.text}")


def _summary(statement: "Statement") -> str:
    total = " and ".join(f"{amount} {currency}" for currency, amount in statement.totals.items())
    figures = f"{total} for {counted(len(statement.payers), 'payer')}"
    if statement.voided:
        return f"Statement {statement.number} is VOID ({statement.voided.author}: {statement.voided.reason})."
    if statement.closed:
        return f"Statement {statement.number}, closed by {statement.closed.author}: {figures}."
    return f"Draft for {statement.month}: {figures}."
