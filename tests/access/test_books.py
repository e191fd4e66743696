"""Closing and crediting over HTTP, the audit log, and pseudonyms."""

import csv
import io
import re

import polars as pl
import pytest

from serfboard.access import login_name
from serfboard.dashboard.web.csrf import FIELD, form_token
from serfboard.queries.billing.ledger import read_ledger
from serfboard.reports.audit import audit_log
from serfboard.reports.pseudonyms import pseudonymized
from serfboard.reports.scheduled.listing import past
from serfboard.store import Store
from serfboard.store.audit import AUDIT
from serfboard.store.upkeep import back_up
from tests.access.people import march_store, named, people
from tests.cli.command import call
from tests.reports.books import load_runs, run
from tests.support import epoch

PAGE, CLOSE, CREDIT = "/billing?month=2025-03", "/api/v1/billing/close", "/api/v1/billing/credit"
GIFT = {"payer": "tides", "amount": "5", "reason": "outage"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Nothing here changes its books."""
    store = march_store(tmp_path_factory.mktemp("books"))
    as_ = people(store)
    return store, as_, as_("fiona").form(PAGE, "close") | as_("fiona").form(PAGE, "credit") | GIFT


@pytest.mark.parametrize("route", [CLOSE, CREDIT])
def test_only_finances_own_form_from_this_site_changes_the_books(site, route):
    store, as_, fields = site
    refused = [
        as_("fiona").post(route, data=fields | {FIELD: ""}),
        as_("fiona").post(route, data=fields | {FIELD: fields[FIELD][::-1]}),
        as_("fiona").post(route, {"Sec-Fetch-Site": "cross-site"}, data=fields),
        as_("fiona").post(route, {"Sec-Fetch-Site": "same-site"}, data=fields),
        as_("ada").post(route, data=fields),
    ]
    for name in ("sam", "lena", "bodhi"):
        refused.append(as_(name).post(route, data=fields | {FIELD: form_token(store.settings.auth.viewer(name))}))
    assert {answer.status_code for answer in refused} == {403}
    assert as_("fiona").get(route).status_code == 404
    assert read_ledger(store.snapshot()).last_entry == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"amount": "40.01"}, "give at most 40.00"),
        ({"amount": "5,00"}, "digits and a point"),
        ({"reason": " "}, "give the reason"),
        ({"reason": "x" * 501}, "at most 500"),
        ({"payer": "tide"}, 'did you mean "tides"'),
        ({"credits": "1"}, "another credit was given meanwhile"),
    ],
)
def test_a_wrong_credit_is_refused_with_its_cure(site, change, message):
    _, as_, fields = site
    answer = as_("fiona").post(CREDIT, data=fields | change)
    assert (answer.status_code in (400, 409), message in answer.json["error"]) == (True, True), answer.json


def test_without_sign_in_the_browser_only_reads(tmp_path):
    anyone = people(march_store(tmp_path, auth=""))(None)
    assert [anyone.form(PAGE, act) for act in ("close", "credit")] == [None, None]
    assert 'mode = "token"' in anyone.post(CLOSE, data={"month": "2025-03"}).json["error"]


def test_a_closing_freezes_the_draft_that_was_seen_and_a_form_sent_twice_acts_once(tmp_path):
    store = march_store(tmp_path)
    fiona = people(store)("fiona")
    stale, credit = fiona.form(PAGE, "close"), fiona.form(PAGE, "credit") | GIFT
    assert [fiona.post(CREDIT, data=credit).status_code for _ in range(2)] == [200, 409]
    assert "the draft has changed" in fiona.post(CLOSE, data=stale).json["error"]
    fresh = fiona.form(PAGE, "close")
    assert [fiona.post(CLOSE, data=fresh).status_code for _ in range(2)] == [200, 409]
    assert audit_log(store.snapshot()).drop("time").sort("action").rows() == [
        ("fiona", "closing", "2025-03/1", "40.00 EUR"),  # 40 + 3 + 2 − 5
        ("fiona", "credit", "2025-03", "credit 1, 5.00 EUR for tides: outage"),
    ]


def test_exports_are_recorded_with_no_commit_and_the_log_survives_a_crash_and_a_backup(tmp_path):
    store = march_store(tmp_path)
    as_, version = people(store), store.snapshot().version
    as_("bodhi").get("/api/v1/sources.csv?cluster=default")
    as_("bodhi").get("/api/v1/billing/credits.csv")
    with (store.folder / AUDIT).open("a") as log:
        log.write('{"time": 17')
    as_("fiona").get("/api/v1/billing/credits.xlsx")
    call("sql", "SELECT 1", "--store", store.folder)
    back_up(store, tmp_path / "copy")
    assert store.snapshot().version == version
    listed = call("audit", "--store", tmp_path / "copy").stdout
    assert [row[1:] for row in csv.reader(io.StringIO(listed))][1:] == [
        ["bodhi", "export", "sources.csv", "cluster=default"],
        ["fiona", "export", "billing/credits.xlsx", ""],
        [login_name(), "export", "serfboard sql", "query=SELECT 1"],
    ]

    (store.folder / AUDIT).unlink()
    (store.folder / AUDIT).mkdir()
    answer = as_("bodhi").get("/api/v1/sources.csv")
    assert (answer.status_code, "cannot write to the audit log" in answer.text) == (503, True)


def test_pseudonyms_keep_the_figures_and_hold_for_one_store_and_its_backup(tmp_path):
    store = march_store(tmp_path)
    load_runs(store, run(9005, "2025-03-13", 1, user="bodhi", project="astro", name="alder"))
    ada = people(store)("ada")
    hours = {row["user"]: row["core_hours"] for row in ada.rows("usage", "by=user&pseudonymize=1")}
    assert (sorted(hours.values()), list(hours)) == ([3, 3, 40], sorted(hours))
    assert all(re.fullmatch("user-[0-9a-f]{12}", name) for name in hours)
    assert [row["user"] for row in ada.rows("usage", "by=user&pseudonymize")] == list(hours)

    back_up(store, tmp_path / "copy")
    text = call("export", "runs", "--pseudonymize", "--store", tmp_path / "copy").stdout
    runs = {row["job_id"]: row for row in csv.DictReader(io.StringIO(text))}
    assert named(text, ["alder", "bodhi", "tides", "moorings", "lab", str(tmp_path)]) == set()
    assert hours[runs["9001"]["user"]] == 40
    assert runs["9005"]["name"][-12:] != runs["9001"]["user"][-12:]

    other = Store.at(tmp_path / "other").create()
    (elsewhere,) = pseudonymized([pl.DataFrame({"user": ["alder"], "novel": ["alder"]})], other.folder)
    assert not {*elsewhere.row(0)} & {"alder", *hours}


def test_support_reads_no_report_that_shows_a_budget_in_money(tmp_path):
    budget = '[[billing.budget]]\npayer = "tides"\namount = 7654\nperiod = "2025"\n'
    report = '[[report]]\nname = "own"\ncron = "0 7 1 * *"\nsplit = "project"\nformats = "html"\nchapters = "grants"\n'
    store = march_store(tmp_path, budget + report)
    call("report", "run", "own", "--period", "2025-03", "--config", tmp_path / "serfboard.toml")
    (edition,), as_ = past(store.snapshot()), people(store)
    for part, status in (("tides", 403), ("astro", 200)):
        kept = f"{edition.number}/{edition.made[part].files[0]}"
        for path in (kept, f"preview.html?report=own&period=2025-03&part={part}"):
            assert [as_(name).get(f"/api/v1/reports/{path}").status_code for name in ("sam", "fiona")] == [status, 200]
    page = f"/reports?report=own&part=tides&due={epoch('2025-04-01T07:00Z')}"
    assert ["7,654" in as_(name).page(page) for name in ("sam", "fiona")] == [False, True]
