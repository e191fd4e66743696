"""A statement's files."""

import csv
import io
import shutil

import openpyxl
import pytest

from serfboard.errors import StoreError
from serfboard.models.writer import committing
from serfboard.queries.billing.drafts import draft
from serfboard.reports.billing import documents
from serfboard.reports.billing.closing import void_month
from serfboard.reports.billing.documents import SUFFIXES, statement_file, statement_file_name
from serfboard.reports.billing.listings import closed_statement
from serfboard.reports.pdf import unprintable
from serfboard.reports.phrases import file_name
from serfboard.store.undo import forget_sources
from tests.reports.books import ADA, billing, close, load_runs, pdf_text, rate, run, store_with
from tests.support import CASES, expected, loaded_store, new_store


def test_a_closed_statement_exports_the_same_bytes_whatever_changes(tmp_path, monkeypatch):
    def exports(store):
        statement = closed_statement(store.snapshot(), "2025-03", 1)
        return [statement_file(store.snapshot(), statement, f, payer) for f in SUFFIXES for payer in (None, "tides")]

    store = store_with(tmp_path, billing(), run(1, "2025-03-10", 10), run(2, "2025-03-10", 5, project="winds"))
    digest = close(store, "2025-03").digest
    before = exports(store)
    assert before[1].splitlines() == [
        b"payer,kind,usage_period,resource,quantity,price,amount,currency,note,digest",
        b"tides,usage,2025-03,core_hour,10.000000,0.02,0.20,EUR,," + digest.encode(),
    ]
    load_runs(store, run(3, "2025-03-11", 1))
    with committing(store) as transaction:
        forget_sources(transaction, [1])
    void_month(store, "2025-03", ADA)
    # As if a later version wrote every format differently.
    monkeypatch.setattr(documents, "typeset", None)
    monkeypatch.setattr(documents, "write_export", None)
    assert exports(new_store(tmp_path, "", "Asia/Tokyo")) == before
    shutil.rmtree(store.folder / "archives")
    with pytest.raises(StoreError, match="restore it from a backup"):
        exports(store)


def test_a_payers_pdf_has_its_own_figures_and_nobody_elses(tmp_path):
    settings = billing(rate("0.02"), rate("0.03", "2025-03-16"), more='issuer = "Research Computing"')
    runs = [run(1, "2025-03-15T20:00", 10, slots=1000), run(2, "2025-03-10", 5, project="winds", user="birch")]
    snapshot = store_with(tmp_path, settings, *runs).snapshot()
    text = pdf_text(statement_file(snapshot, draft(snapshot, "2025-03"), "pdf", "tides"))
    for part in ("Draft", "Research Computing", "260.00 EUR", "80.00", "180.00", "alder", "2025-03-01 to 2025-03-15"):
        assert part in text
    assert "winds" not in text
    assert "birch" not in text


def test_names_in_a_spreadsheet(tmp_path):
    case = "names-in-a-spreadsheet"
    store = loaded_store(tmp_path, CASES / case / "accounting", settings=billing(rate(1)))
    statement, snapshot = close(store, "2025-03"), store.snapshot()
    exact = statement_file(snapshot, statement, "csv")
    rows = list(csv.DictReader(io.StringIO(exact.decode())))
    assert [row["payer"] for row in rows] == ["00417", "marées"]
    assert sum(float(row["quantity"]) for row in rows) == expected(case)["core_hours"]
    sheet = openpyxl.load_workbook(io.BytesIO(statement_file(snapshot, statement, "xlsx"))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [("00417", "s"), ("marées", "s")]
    assert [cell.value for cell in sheet["G"][1:]] == [1, 1]


def test_a_payers_name_stays_text_in_pdf_cells_and_file_names(tmp_path):
    names = ["=1+2", "#panic() *b* $x$ @r <l>", "../../etc", "Физика", "物理学", "فيزياء"]
    runs = [run(job, "2025-03-10", 1, project=name) for job, name in enumerate(names, 1)]
    snapshot = store_with(tmp_path, billing(), *runs).snapshot()
    statement = draft(snapshot, "2025-03")
    text = pdf_text(statement_file(snapshot, statement, "pdf"))
    assert [name for name in names[:4] if name not in text] == []
    sheet = openpyxl.load_workbook(io.BytesIO(statement_file(snapshot, statement, "xlsx"))).active
    assert {(cell.value, cell.data_type) for cell in sheet["A"][1:]} == {(name, "s") for name in names}
    assert b"\n'=1+2," in statement_file(snapshot, statement, "excel-csv")
    assert all("/" not in statement_file_name(statement, "pdf", name) for name in names)


def test_different_names_give_different_file_names():
    names = ["a b", "a/b", "a_b", "A_B", "", "..", "-rf", "é" * 300, "é" * 301, "a\nb"]
    safe = [file_name(name) for name in names]
    assert len({name.lower() for name in safe}) == len(names)
    assert all(0 < len(name.encode()) < 80 and name[0] not in ".-" and name.isprintable() for name in safe)


def test_a_name_that_no_font_can_print_is_pointed_out():
    rare = "\U00030000"  # an ideograph of 2020, which even the large CJK fonts lack
    assert unprintable(["plain", "marées", "Физика", rare]) == [rare]


def test_two_statements_with_one_number_differ_in_their_digest_which_every_file_shows(tmp_path):
    digests = []
    for hours in (1, 2):
        lines = run(1, "2025-03-10", hours), run(2, "2025-03-10", 5, project="winds")
        store = store_with(tmp_path / str(hours), billing(), *lines)
        statement = close(store, "2025-03")
        digests.append(statement.digest)
        for payer in (None, "winds"):
            pdf, table = (statement_file(store.snapshot(), statement, format, payer) for format in ("pdf", "csv"))
            assert f"Digest {statement.digest}" in pdf_text(pdf)
            assert table.decode().splitlines()[-1].endswith(f",{statement.digest}")
    assert (statement.number, len(set(digests))) == ("2025-03/1", 2)


def test_a_payers_draft_tells_of_gaps_in_the_data(tmp_path):
    snapshot = store_with(tmp_path, billing(), run(1, "2025-03-10", 10), cluster="north").snapshot()
    text = pdf_text(statement_file(snapshot, draft(snapshot, "2025-03"), "pdf", "tides"))
    assert "The data of cluster north ends on 2025-03-10 10:00, before the period does." in text
