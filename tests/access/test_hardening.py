import io
import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import quote

import polars as pl
import pytest

from serfboard.dashboard.web import concurrency
from serfboard.dashboard.web.concurrency import BusyError, RequestQueue
from serfboard.errors import LimitError
from serfboard.models.catalog import publish_catalog
from serfboard.queries.engine import query
from serfboard.queries.views import VIEWS, View
from serfboard.reports.billing.closing import close_month
from serfboard.store.problems import post_problems
from serfboard.store.upkeep import back_up
from tests.access.people import march_store, people
from tests.dashboard.callbacks import card_request
from tests.reports.books import ADA
from tests.support import eventually, with_models

ENDLESS = "SELECT sum(hash(n)) AS total FROM range(1000000000000) t(n)"
HOSTILE = "x'); DROP TABLE stored.sources; --\" $cluster derived.runs"


@pytest.fixture(scope="module")
def as_(tmp_path_factory):
    return people(march_store(tmp_path_factory.mktemp("hardened"), "[server]\nmax_rows = 2\n"))


@pytest.mark.parametrize(
    ("name", "url"), [("ada", "/"), ("ada", "/api/v1/sources.csv"), ("ada", "/api/x"), (None, "/")]
)
def test_every_answer_has_the_protective_headers(as_, name, url):
    headers = as_(name).get(url).headers
    policy = dict(part.strip().split(" ", 1) for part in headers["Content-Security-Policy"].split(";"))
    assert (policy["default-src"], policy["frame-ancestors"], policy["object-src"]) == ("'self'", "'none'", "'none'")
    assert "unsafe" not in policy["script-src"]
    usual = ("Cache-Control", "X-Content-Type-Options", "X-Frame-Options", "Referrer-Policy")
    assert [headers[name] for name in usual] == ["no-store", "nosniff", "DENY", "same-origin"]


def test_there_is_no_debug_route_and_a_malformed_callback_logs_no_traceback(as_, caplog):
    assert [as_("ada").get(url).status_code for url in ("/_mcp", "/__debugger__")] == [404] * 2
    assert as_("ada").get("/_reload-hash").json["files"] == []
    wrong = card_request("/", "", "now")
    wrong["inputs"][0]["value"]["width"] = "wide"
    bodies = [
        {"json": []},
        {"json": {"output": "x.y"}},
        {"data": "{"},
        {"json": wrong},
        {"json": card_request("//[", "", "now")},
    ]
    assert {as_("ada").post("/_dash-update-component", **body).status_code for body in bodies} == {400, 415}
    assert caplog.records == []


@pytest.mark.parametrize("name", ["ada", HOSTILE])
def test_what_a_browser_sends_never_becomes_sql(as_, name):
    person, text = as_(name), quote(HOSTILE)
    assert person.rows("usage", f"where=user={text}&measures=runs") == [{"runs": 0}]
    for parameter in ("by=", "measures=", "cluster=", "where=x"):
        assert person.get(f"/api/v1/usage.csv?{parameter}{text}=1").status_code == 400
    assert "Unknown column" in person.page(f"/jobs?sort={text}")
    assert person.rows("usage", "measures=runs") == [{"runs": 3}]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("runs.csv", "over 2 rows"),
        ("usage.xlsx?by=user", "over 2 rows"),
        ("usage.csv?by=time&step=1s", "over 200,000 rows"),
    ],
)
def test_an_export_past_a_limit_is_refused_with_the_limit(as_, url, message):
    answer = as_("ada").get(f"/api/v1/{url}")
    assert (answer.status_code, message in answer.text) == (400, True), answer.text


def test_the_limit_on_rows_holds_in_a_later_batch_and_a_large_body_is_refused(as_, monkeypatch):
    batches = View("many", "row", lambda snapshot, selection: iter([pl.DataFrame({"n": [1, 2]})] * 2))
    monkeypatch.setitem(VIEWS, "many", batches)
    assert [as_("ada").get(f"/api/v1/many.{ending}").status_code for ending in ("csv", "parquet")] == [400, 400]
    assert pl.read_parquet(io.BytesIO(as_("bodhi").get("/api/v1/runs.parquet").data)).height == 1
    answer = as_("ada").post("/_dash-update-component", data=bytes(2**18 + 1))
    assert (answer.status_code, "262,144 bytes" in answer.text) == (413, True)


def test_a_query_is_stopped_at_the_time_limit(tmp_path, monkeypatch):
    ada = people(march_store(tmp_path, '[server]\nquery_timeout = "1s"\n'))("ada")
    monkeypatch.setitem(VIEWS, "endless", View("endless", "row", lambda snapshot, _: query(snapshot, ENDLESS)))
    answer = ada.get("/api/v1/endless.csv")
    assert (answer.status_code, "raise query_timeout" in answer.text) == (400, True)
    assert len(ada.rows("sources")) == 1


def test_one_persons_heavy_exports_leave_room_for_everyone_else(as_, monkeypatch):
    started, release = [], threading.Event()

    def heavy(snapshot, selection):
        started.append(1)
        snapshot.unmasked.cached("heavy", lambda: release.wait(60))
        raise LimitError("enough")

    monkeypatch.setitem(VIEWS, "heavy", View("heavy", "row", heavy))
    monkeypatch.setattr(concurrency, "PLACES_EACH", 4)
    with ThreadPoolExecutor(5) as pool, ExitStack() as afterward:
        afterward.callback(release.set)
        sent = [pool.submit(as_("sam").get, "/api/v1/heavy.csv") for _ in range(5)]
        (refused,) = eventually(lambda: len(started) == 2 and [one.result() for one in sent if one.done()])
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
        assert as_("newcomer").rows("usage", "measures=runs") == [{"runs": 3}]
        assert "cannot be shown" not in as_("sam").page("/data")
        assert len(started) == 2
    assert sorted(one.result().status_code for one in sent) == [400] * 4 + [429]


def test_a_request_does_not_wait_for_ever_and_leaves_its_place():
    line = RequestQueue(1, 1, patience=0.01)
    with line.turn("ada"):
        for _ in range(concurrency.PLACES + 1):
            with pytest.raises(BusyError, match="busy"), line.turn("sam"):
                pass
    with line.turn("sam"):
        pass


def test_the_stores_files_are_private_even_in_an_open_folder_and_under_an_open_umask(tmp_path):
    before = os.umask(0)
    try:
        (tmp_path / "store").mkdir()
        store = march_store(tmp_path)
        close_month(store, "2025-03", ADA)
        people(store)("ada").get("/api/v1/sources.csv?pseudonymize=1")
        post_problems(store.folder, ["a problem"])
        back_up(store, tmp_path / "copy")
        publish_catalog(store.folder, with_models(store).manifest())
    finally:
        os.umask(before)
    paths = [*store.folder.rglob("*"), *(tmp_path / "copy").rglob("*")]
    assert {".parquet", ".zip", ".json", ".jsonl", ".key", ".duckdb"} <= {path.suffix for path in paths}
    assert [path for path in paths if path.stat().st_mode & stat.S_IRWXO] == []
