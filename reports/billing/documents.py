"""A statement as files. Those of a closed statement are made once, at the closing, and kept."""

import io
import re

import polars as pl

from serfboard.errors import UsageError, unknown_name
from serfboard.queries.billing.statement import Statement
from serfboard.reports.billing.layout import Layout
from serfboard.reports.exports import FORMATS, write_export
from serfboard.reports.pdf import typeset
from serfboard.reports.phrases import file_name
from serfboard.store import Snapshot
from serfboard.store.archives import read_archive

SUFFIXES = {name: format.suffix for name, format in FORMATS.items()} | {"pdf": ".pdf"}


def statement_file(snapshot: Snapshot, statement: Statement, format: str, payer: str | None = None) -> bytes:
    """The whole statement, or one payer's part. The whole PDF is a summary, and then each payer's statement."""
    if format not in SUFFIXES:
        raise UsageError(unknown_name("format", format, ["table", *SUFFIXES]))
    statement.of(payer)
    if statement.archive:
        return read_archive(snapshot.folder, statement.archive, _member(statement, format, payer))
    return _pdf(Layout(snapshot, statement), statement, payer) if format == "pdf" else _table(statement, format, payer)


def marked_file(snapshot: Snapshot, statement: Statement, format: str, payer: str | None = None) -> bytes:
    """The kept files do not change, so a void PDF is set under a mark, and a void table is made again with one."""
    if not (signed := statement.voided):
        return statement_file(snapshot, statement, format, payer)
    if format != "pdf":
        return _table(statement, format, payer)
    pdf = statement_file(snapshot, statement, format, payer)
    mark = f"{signed.author} voided this statement on {statement.terms.calendar.local(signed.time):%F}: {signed.reason}"
    pages = len(re.findall(rb"/Type ?/Page\b", pdf))
    content = {"title": f"Void statement {statement.number}", "mark": mark, "pages": pages, "pdf": list(pdf)}
    return typeset("void", content, signed.time)


def statement_file_name(statement: Statement, format: str, payer: str | None = None) -> str:
    stem = f"statement-{statement.month}-" + (f"no{statement.edition}" if statement.closed else "draft")
    stem += "-void" if statement.voided else ""
    return stem + ("" if payer is None else f"-{file_name(payer)}") + SUFFIXES[format]


def every_export(snapshot: Snapshot, statement: Statement) -> dict[str, bytes]:
    layout, files = Layout(snapshot, statement), {}
    for payer in (None, *statement.payers):
        files[_member(statement, "pdf", payer)] = _pdf(layout, statement, payer)
        files |= {_member(statement, format, payer): _table(statement, format, payer) for format in FORMATS}
    return files


def _member(statement: Statement, format: str, payer: str | None) -> str:
    """A payer goes by its place on the statement, which no later way of spelling file names can change."""
    return f"{'all' if payer is None else statement.payers.index(payer) + 1}.{format}"


def _pdf(layout: Layout, statement: Statement, payer: str | None) -> bytes:
    made = statement.closed.time if statement.closed else statement.terms.end
    return typeset("statement", layout.content(payer), made)


def _table(statement: Statement, format: str, payer: str | None) -> bytes:
    out, lines = io.BytesIO(), statement.of(payer).frame()
    write_export([lines.with_columns(state=pl.lit("void")) if statement.voided else lines], format, out)
    return out.getvalue()
