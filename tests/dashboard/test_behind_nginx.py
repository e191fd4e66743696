"""A browser, through a real nginx with the documented settings, under a prefix."""

import base64
import hashlib
import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect

from serfboard.ingest.remote.client import Remote
from serfboard.reports.audit import audit_log
from tests.access.people import SECRET, march_store
from tests.dashboard.browsing import SCREEN, Tab
from tests.reports.books import run
from tests.support import ROOT, epoch, eventually, write

T = epoch("2025-03-10T00:00Z")
MARKUP = "<img src=x onerror=alert(1)><b>%{x}"
LINES = (
    run(1, "2025-03-10", 1, user="bodhi", project="astro", name=MARKUP),
    run(2, "2025-03-10", 1, slots=4, host="n02", user="alder", project="tides", name="moorings"),
)
SETTINGS = '[server]\nprefix = "/serfboard"\n[ingest]\ntoken_file = "ingest.token"\n'
AROUND = """
daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/t; proxy_temp_path {folder}/t; fastcgi_temp_path {folder}/t;
    uwsgi_temp_path {folder}/t; scgi_temp_path {folder}/t;
    server {{ listen 127.0.0.1:{port}; {documented} }}
}}
"""


@pytest.fixture(scope="module")
def site(serving, tmp_path_factory):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("there is no nginx on the PATH to serve behind")
    folder = tmp_path_factory.mktemp("nginx")
    write(folder / "ingest.token", "the-senders-token")
    store = march_store(folder, SETTINGS, lines=LINES)
    password = base64.b64encode(hashlib.sha1(b"sesame").digest()).decode()
    write(folder / "htpasswd", *(f"{name}:{{SHA}}{password}\n" for name in ("bodhi", "fiona")))
    write(folder / "nginx-secret.conf", f'proxy_set_header X-Serfboard-Secret "{SECRET}";\n')
    with serving(store) as direct:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        documented = (ROOT / "docs/deploy/nginx.conf").read_text().replace("/etc/serfboard", str(folder))
        documented = documented.replace("http://127.0.0.1:8050", direct.removesuffix("/serfboard/"))
        config = write(folder / "nginx.conf", AROUND.format(folder=folder, port=port, documented=documented))
        with subprocess.Popen([nginx, "-c", config, "-e", folder / "errors"]) as process:
            try:
                eventually(lambda: (folder / "pid").exists() or process.poll() is not None)
                assert process.poll() is None, (folder / "errors").read_text()
                yield store, f"http://127.0.0.1:{port}/serfboard/", direct
            finally:
                process.terminate()


@contextmanager
def signed_in(browser, url, name):
    """The browser also claims to be the administrator, which nginx must overwrite."""
    options = {
        "http_credentials": {"username": name, "password": "sesame"},
        "extra_http_headers": {"X-Remote-User": "ada"},
    }
    with browser.new_context(**SCREEN, **options) as context:
        tab = Tab(context.new_page(), url)
        yield tab
        tab.check()


def test_a_user_sees_anonymous_blocks_and_markup_as_text(browser, site):
    with signed_in(browser, site[1], "bodhi") as tab:
        page = tab.open(f"schedule?from={T}&to={T + 4000}")
        expect(page.locator("#viewer")).to_have_text("bodhiUser")
        expect(page.locator('nav a[title="Billing"]')).to_have_count(0)
        expect(page.locator("#gantt")).to_contain_text("1 bodhi2 (others)")
        tab.hover("gantt", T + 1800, 0.5)
        expect(page.locator(".hoverlayer")).to_contain_text(MARKUP)
        tab.press("gantt", T + 1800, 1.5)
        expect(page.locator(".drawer h2")).to_have_text("Job 2")
        everything = page.content() + str(tab.chart("gantt"))
        assert [name for name in ("alder", "tides", "moorings") if name in everything] == []

        tab.open("usage?by=name")
        expect(page.locator(".key", has_text=MARKUP[:20])).to_be_visible()
        tab.open("jobs?job=2")
        expect(page.locator("main")).to_contain_text("This is someone else's job")
        tab.open("jobs")
        (row,) = tab.rows("runs")
        assert MARKUP in row
        expect(page.locator("main img")).to_have_count(0)


def test_finance_credits_and_closes_a_month_and_the_audit_log_has_it(browser, site):
    store, url, _ = site
    with signed_in(browser, url, "fiona") as tab:
        page = tab.open("billing?month=2025-03")
        page.click('[data-menu="credit"] summary')
        page.select_option("select[name=payer]", "tides")
        page.fill("input[name=amount]", "9")
        page.fill("input[name=reason]", "An outage")
        page.click(".act:visible button[type=submit]")
        expect(page.locator(".act:visible [role=alert]")).to_contain_text("give at most 4.00")
        tab.faults[:] = [fault for fault in tab.faults if "409" not in fault]
        page.fill("input[name=amount]", "1.50")
        page.click(".act:visible button[type=submit]")
        expect(page.locator("#credits")).to_contain_text("fionaAn outage")
        tab.settle()
        page.click('[data-menu="close"] summary')
        page.click(".act:visible button[type=submit]")
        expect(page.locator("main")).to_contain_text("Closed by fiona")
        with page.expect_download() as download:
            page.click("#statement .download > a")
        assert re.search(r"tides,.*Credit.*An outage.*,2025-03,,,-1.50,EUR", download.value.path().read_text())
    acts = audit_log(store.snapshot()).select("user", "action", "subject").sort("action").rows()
    assert acts == [
        ("fiona", "closing", "2025-03/1"),
        ("fiona", "credit", "2025-03"),
        ("fiona", "export", "cards/billing/statement/statement.csv"),
    ]


def test_nobody_gets_around_the_sign_in_but_a_sender_of_logs_gets_through(site):
    _, url, direct = site
    opener = build_opener(ProxyHandler({}))
    opener.addheaders = [("X-Remote-User", "ada")]
    for address, status in (
        (url, 401),
        (direct, 403),
        (f"{url}api/v1/ingest/../", 401),
        (f"{url}api/v1/ingest/a/b", 403),
    ):
        with pytest.raises(HTTPError, match=str(status)):
            opener.open(address)
    assert Remote(url, "the-senders-token").streams("alpha") == []
