"""`bill preview` and `bill show`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serfboard.cli.audit import record_export
from serfboard.cli.bill.messages import say_findings, summary
from serfboard.cli.bill.options import Month, Payer, open_month
from serfboard.cli.options import ConfigOption, StoreOption
from serfboard.cli.output import chosen_format, emit, say, write_output
from serfboard.errors import UsageError
from serfboard.files import write_to_folder

if TYPE_CHECKING:
    from serfboard.queries.billing.statement import Statement
    from serfboard.store import Snapshot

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
    from serfboard.queries.billing.drafts import statement_of
    from serfboard.reports.billing.findings import findings

    opened, month = open_month(store, config, period)
    statement = statement_of(snapshot := opened.snapshot(), month)
    _write(snapshot, statement, payer, format, output)
    record_export(opened.folder, "bill preview", month=month, payer=payer)
    if not statement.closed:
        say_findings(findings(snapshot, statement))
    say(summary(statement.of(payer)))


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
    opened, month = open_month(store, config, name if numbered else period)
    statement = closed_statement(snapshot := opened.snapshot(), month, int(edition) if numbered else None)
    _write(snapshot, statement, payer, format, output)
    record_export(opened.folder, "bill show", number=statement.number, payer=payer)
    say(summary(statement.of(payer)))


def _write(
    snapshot: "Snapshot", statement: "Statement", payer: str | None, format: str | None, path: str | None
) -> None:
    from serfboard.reports.billing.documents import SUFFIXES, statement_file, statement_file_name

    output = Path(path) if path and path != "-" else None
    if output and (str(path).endswith("/") or output.is_dir()):
        format = format or "pdf"
        if format == "table":
            raise UsageError("a table is for the terminal; for a file per payer, give --format pdf or csv")
        for name in [payer] if payer else statement.payers:
            content = statement_file(snapshot, statement, format, name)
            write_to_folder(output, {statement_file_name(statement, format, name): content})
        return
    format = chosen_format(format, output, SUFFIXES)
    if format == "table":
        emit([statement.of(payer).frame()], format, output)
    else:
        content = statement_file(snapshot, statement, format, payer)
        write_output(lambda out: out.write(content), output)
