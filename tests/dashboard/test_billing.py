import csv
import io
from decimal import Decimal

import pytest
from pypdf import PdfReader

from serfboard.access import Viewer
from serfboard.reports.billing.closing import grant_credit, void_month
from serfboard.reports.billing.documents import statement_file
from serfboard.reports.billing.listings import closed_statement
from serfboard.words import UNKNOWN
from tests.dashboard.browsing import Drawn
from tests.reports.books import ADA, billing, close, load_runs, pdf_text, rate, run, store_with
from tests.support import new_store

LATE = run(3, "2025-03-20", 5, slots=2, name="straggler")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    settings = billing(rate(1)) + '[[billing.budget]]\npayer = "tides"\namount = 40\nperiod = "2025"\n'
    runs = [run(1, "2025-03-10", 10, slots=4), run(2, "2025-03-10", 3, project="a&b/c")]
    store = store_with(tmp_path_factory.mktemp("billing"), settings, *runs)
    close(store, "2025-03")
    load_runs(store, run(4, "2025-02-01", 1), LATE.replace("\n", ":qsub --token hunter2\n"))
    grant_credit(store, "2025-03", "tides", Decimal(2), ADA)
    return store


def test_the_page_opens_on_the_last_month_with_data(store):
    text = Drawn(store, "/billing").words()
    for part in ("March 2025 Closed 43.00 EUR", "Closed by ada", "bill void 2025-03", "Spent", "a good reason"):
        assert part in text
    # qacct adds 10 + 3 + 5 hours; the statement has 40 + 3, since the last run came late.
    assert "start in the month 64,800 18.0" in text
    assert "on the statement 154,800 43.0" in text


def test_an_adjustment_leads_to_its_job_and_on_to_the_source_line(store):
    april = Drawn(store, "/billing").follow("April 2025")
    assert "serfboard bill close 2025-04" in april.words()
    jobs = april.follow("Adjustment: core-hours")
    assert "3 Late straggler" in jobs.words()
    source = jobs.follow("accounting.1:2").words()
    assert LATE.strip() in source
    assert "hunter2" not in source


def test_every_download_works_and_a_closed_statement_is_the_kept_file(store):
    page, snapshot = Drawn(store, "/billing"), store.snapshot()
    statement = closed_statement(snapshot, "2025-03")
    pdfs = [page.fetch(url).data for url in page.links("PDF")[:3]]
    assert pdfs == [statement_file(snapshot, statement, "pdf", payer) for payer in (None, "a&b/c", "tides")]
    assert "3.00 EUR" in pdf_text(pdfs[1])
    urls = page.links("Exact CSV, for scripts") + page.follow("tides").links("Exact CSV, for scripts")[-1:]
    urls = list(dict.fromkeys(url for url in urls if "/cards/" not in url))
    tables = [list(csv.DictReader(page.fetch(url).text.splitlines())) for url in urls]
    assert [len(rows) for rows in tables] == [2, 10, 1, 1, 1, 2]
    assert tables[2][0]["used"] == "49.00"  # 1 in February, and 40 + 10 − 2 in March
    assert page.fetch("/api/v1/billing/statement.pdf?month=2025-03&payer=nobody").status_code == 400
    assert page.fetch("/api/v1/billing/budgets.pdf").status_code == 400


def test_the_page_says_what_is_missing(tmp_path):
    assert "[[billing.rate]]" in Drawn(new_store(tmp_path), "/billing").words()
    assert "No budgets are set" in Drawn(new_store(tmp_path, billing()), "/billing").words()
    store = store_with(tmp_path, billing(rate(1, queue="big.q")), run(1, "2025-03-10", 1))
    assert "March 2025 cannot be billed. 2025-03 has usage with no rate" in Drawn(store, "/billing").words()


def test_the_bridge_of_a_month_that_no_log_covers_says_unknown(store):
    assert f"Core time used in the month {UNKNOWN} {UNKNOWN}" in Drawn(store, "/billing?month=2025-04").words()


def test_a_replaced_log_is_not_quoted(tmp_path):
    store = store_with(tmp_path, billing(), run(1, "2025-03-10", 1))
    (tmp_path / "accounting.0").write_text(run(9, "2025-03-11", 1, name="stranger"))
    text = Drawn(store, "/billing").follow("Core-hours").follow("accounting.0:1").words()
    assert "moved or replaced" in text
    assert "stranger" not in text


def test_a_credit_for_a_closed_month_shows_on_that_month(store):
    for address in ("/billing?month=2025-03", "/billing?month=2025-03&payer=tides"):
        assert (
            "tides has a credit of 2.00 EUR for this month. It stands on the statement of April 2025"
            in Drawn(store, address).words()
        )


def test_every_file_of_a_void_statement_says_so(tmp_path):
    store = store_with(tmp_path, billing(rate(1)), run(1, "2025-03-10", 7))
    close(store, "2025-03")
    void_month(store, "2025-03", ADA)
    page = Drawn(store, "/billing?month=2025-03&number=1")
    pdf, *tables = map(page.fetch, [page.links("PDF")[0], *page.links("Exact CSV, for scripts")[:4]])
    assert ["void" in (one.text + one.headers["Content-Disposition"]).lower() for one in tables] == [True] * 4
    (line,) = csv.DictReader(io.StringIO(page.fetch("/api/v1/billing/statement.csv?month=2025-03&number=1").text))
    assert (line["amount"], list(line)[-2:], line["state"]) == ("7.00", ["digest", "state"], "void")
    assert pdf_text(pdf.data).count("Void. ada voided") == len(PdfReader(io.BytesIO(pdf.data)).pages) == 2
    assert "7.00 EUR" in pdf_text(pdf.data)


def test_a_lead_starts_at_a_project_that_has_a_bill(store):
    lead = Viewer("x", leads=frozenset(["idle", "tides"]))
    page = Drawn(store, "/billing", viewer=lead)
    assert "March 2025 Closed 40.00 EUR" in page.words()
    assert "nothing is charged to idle" in page.follow("idle").words()
