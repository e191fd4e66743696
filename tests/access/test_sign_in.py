import os
import re
import stat
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest

from serfboard.cli.demo import _open
from serfboard.cli.serve import _greeting
from serfboard.dashboard.app import create_app
from serfboard.dashboard.frame.context import Site
from serfboard.dashboard.web.guard import OPEN
from serfboard.dashboard.web.server import make_server
from serfboard.errors import SettingsError
from serfboard.store import Store
from serfboard.store.keys import READ_TOKEN, kept_secret
from tests.access.people import ROLES, SECRET, Person
from tests.support import eventually, new_store, running, served_at, write

TOKEN = '[auth]\nmode = "token"\ntoken_file = "proxy.secret"\n'
DATA = "/api/v1/sources.csv"


def store_of(folder, settings):
    write(folder / "proxy.secret", SECRET + "\n").chmod(0o600)
    return new_store(folder, settings)


def client_of(folder, settings, **site):
    return create_app(Site(store_of(folder, settings), **site)).test_client()


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    settings = ROLES + 'user_suffix = "@example.org"\n[ingest]\ntoken_file = "ingest.token"\n'
    write((folder := tmp_path_factory.mktemp("proxied")) / "ingest.token", "the-senders-token")
    return client_of(folder, settings)


@pytest.mark.parametrize(
    ("name", "secret", "status"),
    [
        ("ada", SECRET, 200),
        ("ada@example.org", SECRET, 200),
        ("ada@elsewhere.org", SECRET, 403),
        ("bodhi, ada", SECRET, 403),  # two headers, as they arrive
        ("ada", None, 403),
        ("ada", "", 403),
        ("ada", SECRET[:-1], 403),
        ("ada", "é" * 9, 403),
        (None, SECRET, 401),
        ("(null)", SECRET, 401),
    ],
)
def test_a_name_is_believed_only_with_the_proxys_secret(proxied, name, secret, status):
    headers = {"X-Remote-User": name, "X-Serfboard-Secret": secret, "Host": "hpc.example.org"}
    answer = proxied.get("/api/v1/audit.csv", headers={key: text for key, text in headers.items() if text is not None})
    assert (answer.status_code, SECRET in answer.text) == (status, False)


def test_without_signing_in_only_the_health_check_answers(proxied, tmp_path):
    for client in (proxied, client_of(tmp_path, TOKEN)):
        answered = set()
        for rule in client.application.url_map.iter_rules():
            url = re.sub(r"<[^>]*>", "1", rule.rule)
            status = client.open(url, method="POST" if "POST" in rule.methods else "GET", json={}).status_code
            answered |= {url} if status not in (401, 403, *[404] * (rule.endpoint in OPEN)) else set()
        assert answered == {"/healthz"}


def test_the_ingest_route_takes_its_own_token_and_that_opens_nothing_else(proxied):
    sender = {"Authorization": "Bearer the-senders-token"}
    assert [proxied.get(url, headers=sender).status_code for url in ("/api/v1/ingest/a", DATA)] == [200, 403]
    assert Person(proxied.application, "ada").get("/api/v1/ingest/a").status_code == 401


def test_the_link_is_traded_for_a_cookie_that_does_not_hold_it(tmp_path):
    client = client_of(tmp_path, TOKEN, prefix="/hpc/")
    assert client.get(f"/hpc/usage?token={SECRET}x").status_code == 401
    answer = client.get(f"/hpc/usage?by=user&token={SECRET}", headers={"X-Forwarded-Proto": "https"})
    assert (answer.status_code, answer.location) == (303, "/hpc/usage?by=user")
    cookie, *flags = answer.headers["Set-Cookie"].split("; ")
    assert (set(flags), SECRET in cookie) == ({"HttpOnly", "Secure", "SameSite=Lax", "Path=/hpc/"}, False)
    assert client.get(f"/hpc{DATA}").status_code == 200
    script = client.application.test_client()
    assert script.get(f"/hpc{DATA}", headers={"Authorization": f"Bearer {SECRET}"}).status_code == 200
    assert "is under /hpc/" in script.get("/usage", headers={"Authorization": f"Bearer {SECRET}"}).text


def test_with_no_settings_only_the_link_and_the_stores_readers_get_in(tmp_path):
    browser_log = tmp_path / "opened"
    write(tmp_path / "browser", f'#!/bin/sh\necho "$@" > {browser_log}\n').chmod(0o755)
    where = ("--store", tmp_path / "store", "--config", write(tmp_path / "serfboard.toml"))
    options = ("--port", "0", "--prefix", "hpc", "--no-collect")
    with running("serve", *where, *options, env=os.environ | {"BROWSER": str(tmp_path / "browser")}) as server:
        url, token = served_at(server).split("?token=")
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        for route in ("", "metrics", DATA[1:], "api/v1/billing/statements.csv"):
            with pytest.raises(HTTPError, match="401"):
                browser.open(url + route)
        kept = tmp_path / "store/read.token"
        script = Request(f"{url}metrics", headers={"Authorization": f"Bearer {kept.read_text().strip()}"})
        with browser.open(script) as answer:
            assert (answer.status, kept.stat().st_mode & stat.S_IRWXO) == (200, 0)

        # Anyone can read the browser's command line, and nobody else the page that it names.
        argument = eventually(lambda: browser_log.exists() and browser_log.read_text().strip())
        page = Path(argument.removeprefix("file://"))
        assert (token in argument, token in page.read_text(), page.parent.stat().st_mode & 0o77) == (False, True, 0)
        with browser.open(f"{url}?token={token}") as answer:
            assert (answer.status, answer.url, url.endswith("/hpc/")) == (200, url, True)
        assert (server.said().count(token), kept.read_text().strip() in server.said()) == (1, False)


def test_the_token_in_the_store_reads_and_changes_nothing(tmp_path):
    client = client_of(tmp_path, TOKEN)
    script = {"Authorization": f"Bearer {kept_secret(tmp_path / 'store' / READ_TOKEN, 0o640)}"}
    assert client.get(DATA, headers=script).status_code == 200
    refusal = client.post("/api/v1/billing/close", headers=script, data={"month": "2025-03"})
    assert (refusal.status_code, "only reads" in refusal.text) == (403, True)
    (tmp_path / "store" / READ_TOKEN).unlink()
    assert client.get(DATA, headers=script).status_code == 401


def test_whoever_may_only_read_the_store_can_serve_it_and_download(tmp_path, monkeypatch):
    monkeypatch.setattr(Store, "is_writable", False)
    client = client_of(tmp_path, TOKEN)
    (tmp_path / "store/audit.jsonl").mkdir()  # which not even root can append to
    holder = {"Authorization": f"Bearer {SECRET}"}
    assert client.get(DATA, headers=holder).status_code == 200
    assert client.post("/api/v1/billing/close", headers=holder).status_code == 403


def test_the_demo_is_open_unless_its_settings_ask_for_a_sign_in(tmp_path):
    modes = [_open(tmp_path, config).settings.auth.mode for config in (None, write(tmp_path / "site.toml", TOKEN))]
    assert modes == ["none", "token"]


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ("", ["everyone logged in to this machine can look", "ssh -L {port}:127.0.0.1:{port} "]),
        (TOKEN, ["add ?token= and the content of", "chmod o="]),
        (ROLES, ["through your web server", "chmod o="]),
    ],
)
def test_the_start_says_who_can_look_and_never_a_lasting_secret(tmp_path, settings, parts):
    store = store_of(tmp_path, settings)
    (tmp_path / "proxy.secret").chmod(stat.S_IRUSR | stat.S_IROTH)
    server = make_server(store, host="127.0.0.1", port=0)
    server.close()
    said = "\n".join(_greeting(server, store, "127.0.0.1"))
    assert [part for part in parts if part.format(port=server.port) not in said] == []
    assert SECRET not in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[auth]\nmode = "proxy"', "needs a secret_file"),
        ('[auth]\nadmins = ["ada"]', "say how people sign in"),
        ('[auth]\nmode = "none"\nadmin = ["ada"]', 'did you mean "admins"'),
        ('[auth]\nmode = "none"\nuser_header = "REMOTE_USER"', "auth.user_header: .* hyphens"),
        ('[auth]\nmode = "proxy"\nsecret_file = "absent"', "absent: cannot read"),
        ('[auth]\nmode = "proxy"\nsecret_file = "short"', "can be guessed"),
        ("[server]\nprefix = '/a\"><script>'", "server.prefix: .* is not a prefix"),
        ('[server]\nprefix = "/a/../b"', "is not a prefix"),
    ],
)
def test_settings_that_would_leave_a_door_open_are_refused(tmp_path, text, message):
    write(tmp_path / "short", "abc\n")
    with pytest.raises(SettingsError, match=message):
        create_app(Site(new_store(tmp_path, text)))
