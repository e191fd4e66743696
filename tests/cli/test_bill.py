import csv
import os
import pty
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

from tests.reports.books import billing, pdf_text, rate, run, store_with
from tests.support import CASES, expected, ingest, loaded_store, with_models

CONFIG = ("--config", "serfboard.toml")


def test_rate_change_and_late_record(serfboard, tmp_path):
    case, want = CASES / "rate-change-and-late-record", expected("rate-change-and-late-record")
    stated = csv.DictReader((case / "rates.csv").read_text().splitlines())
    settings = billing(*(rate(row["price_per_core_hour"], row["effective_from"]) for row in stated))
    store = loaded_store(tmp_path, case / "accounting", settings=settings)

    assert "bill preview 2025-03" in serfboard("bill", "show", "2025-03", *CONFIG, status=1).stderr
    closed = serfboard("bill", "close", "2025-03", *CONFIG)
    assert "Check: The data of cluster default ends on 2025-03-16 06:00" in closed.stderr
    assert f"{want['march_total']} EUR" in closed.stderr
    march = serfboard("bill", "show", "2025-03", *CONFIG)
    assert [(row["price"], row["amount"]) for row in march.rows] == [("0.02", "0.80"), ("0.03", "1.80")]

    ingest(store, case / "accounting.late")
    again = serfboard("bill", "show", "2025-03/1")
    assert again.stdout == march.stdout
    assert sum(Decimal(row["amount"]) for row in again.rows) == Decimal(want["march_total_after_late_load"])
    (late,) = serfboard("bill", "preview", "2025-04", *CONFIG).rows
    assert (late["kind"], late["usage_period"], late["price"]) == ("adjustment", "2025-03", "0.03")
    assert late["amount"] == want["april_adjustment_for_march"]


def test_a_credit_and_a_statement_per_payer(serfboard, tmp_path):
    store_with(tmp_path, billing(rate(1)), run(1, "2025-03-10", 10), run(2, "2025-03-10", 5, project="winds"))
    credit = ("--payer", "winds", "--amount", "1.25", "--reason", "Outage", "--author", "bo")
    assert "on the statement of 2025-03" in serfboard("bill", "credit", "2025-03", *credit, *CONFIG).stderr
    serfboard("bill", "preview", "2025-03", "-o", "out/", *CONFIG)
    tides, winds = (pdf_text(path.read_bytes()) for path in sorted((tmp_path / "out").iterdir()))
    assert "10.00 EUR" in tides
    assert "3.75 EUR" in winds
    assert "by bo: Outage" in winds
    assert "not a month" in serfboard("bill", "preview", "2025-Q1", *CONFIG, status=2).stderr


def test_on_a_terminal_a_closing_with_findings_can_be_declined(tmp_path):
    store = with_models(store_with(tmp_path, billing(), run(1, "2025-03-10", 10)))
    version, (ours, theirs) = store.manifest().version, pty.openpty()
    os.write(ours, b"n\n")
    command = [Path(sys.executable).with_name("serfboard"), "bill", "close", "2025-03", *CONFIG]
    done = subprocess.run(command, cwd=tmp_path, stdin=theirs, stdout=theirs, stderr=theirs, timeout=60)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert "Close 2025-03 all the same?" in shown
    assert (done.returncode, store.manifest().version) == (1, version)
