import csv
import io
import json
import socket
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import openpyxl
import polars as pl
import pytest

from serfboard.dashboard.web.server import make_server
from serfboard.errors import SerfboardError
from serfboard.queries.views import VIEWS
from tests.support import loaded_store, record, write


def get(url, **headers):
    try:
        answer = build_opener(ProxyHandler({})).open(Request(url, headers=headers))
    except HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read(), answer.headers


@pytest.fixture(scope="module")
def url(serving, cell_store):
    with serving(cell_store) as url:
        yield url


def test_every_format_gives_the_core_seconds_of_the_capture(url):
    def body(ending):
        return io.BytesIO(get(f"{url}api/v1/usage.{ending}?measures=core_seconds")[1])

    assert json.load(body("json")) == [{"core_seconds": 10054}]
    assert pl.read_csv(body("csv")).item() == pl.read_parquet(body("parquet")).item() == 10054
    assert list(openpyxl.load_workbook(body("xlsx")).active.values) == [("core_seconds",), (10054,)]


def test_every_view_answers(url):
    assert {name: get(f"{url}api/v1/{name}.csv")[0] for name in VIEWS} == dict.fromkeys(VIEWS, 200)


def test_where_can_be_repeated(url):
    rows = json.loads(get(f"{url}api/v1/usage.json?by=user&where=user=amara&where=user%3Dbodhi")[1])
    assert [row["user"] for row in rows] == ["amara", "bodhi"]


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("v1/usgae.csv", 404, 'did you mean "usage"'),
        ("v1/usage.pdf", 404, 'unknown ending "pdf"'),
        ("v2/usage.csv", 404, "/api/v1/VIEW.csv"),
        ("v1/usage.csv?perod=2026", 400, 'did you mean "period"'),
        ("v1/usage.csv?period=soon", 400, '"soon" is not a period'),
        ("v1/usage.csv?by=user&by=host", 400, "give it once"),
        ("v1/usage.json?format=excel-csv", 400, 'unknown format "excel-csv"'),
        ("v1/usage.csv?compare=perhaps", 400, "give 1 or 0"),
        ("v1/runs.csv?where=colour=red", 400, 'unknown key "colour"'),
        ("v1/plan.csv?cycle=155", 400, "the store has 154"),
    ],
)
def test_a_mistake_is_answered_with_its_cure(url, path, status, message):
    code, body, headers = get(f"{url}api/{path}")
    assert (code, headers.get_content_type()) == (status, "text/plain")
    assert message in body.decode()


def test_only_the_csv_for_spreadsheets_defuses_a_formula(serving, tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "accounting", record(1, 10**9, 10**9 + 60, name="=cmd|x")))
    with serving(store) as url:
        bodies = [get(f"{url}api/v1/runs.csv{query}")[1].decode("utf-8-sig") for query in ("", "?format=excel-csv")]
    assert [next(csv.DictReader(io.StringIO(body)))["name"] for body in bodies] == ["=cmd|x", "'=cmd|x"]


def test_health_and_compression(url):
    assert get(f"{url}healthz")[:2] == (200, b"ok\n")
    headers = get(url, **{"Accept-Encoding": "gzip"})[2]
    assert headers["Content-Encoding"] == "gzip"
    assert "default-src 'self'" in headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:9000", 200), ("[::1]:80", 200), ("example.org", 400), ("localhost.example", 400)]
)
def test_only_a_loopback_name_in_the_host_header_is_answered(url, host, status):
    assert get(f"{url}api/v1/usage.csv", Host=host)[0] == status


def test_an_address_that_others_could_reach_is_refused(cell_store):
    with pytest.raises(SerfboardError, match=r"no sign-in.*ssh -L 8050:127\.0\.0\.1:8050"):
        make_server(cell_store, host="0.0.0.0", port=8050)


def test_a_port_in_use_is_refused_and_a_closed_one_is_free_again(cell_store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SerfboardError, match=r"in use.*--port"):
            make_server(cell_store, host="127.0.0.1", port=port)
    for _ in range(2):
        server = make_server(cell_store, host="localhost", port=port)
        server.close()
        assert server.url == f"http://127.0.0.1:{port}/"
