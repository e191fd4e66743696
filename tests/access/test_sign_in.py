import re
import stat
from http.cookiejar import CookieJar
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from serfboard.cli.serve import _greeting
from serfboard.dashboard.app import create_app
from serfboard.dashboard.context import Site
from serfboard.dashboard.guard import OPEN
from serfboard.dashboard.server import make_server
from serfboard.errors import SettingsError
from serfboard.settings import load_settings
from tests.access.people import ROLES, SECRET, Person, visit
from tests.cli.command import call
from tests.support import new_store, running, served_at, write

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
            status = client.open(url, method="POST" if "POST" in rule.methods else "GET", json=visit("/")).status_code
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


def test_init_writes_token_mode_and_serve_then_prints_a_link_that_signs_in(tmp_path):
    config = tmp_path / "serfboard.toml"
    call("init", "--config", config, "--store", tmp_path / "store")
    assert load_settings(config).auth.mode == "token"
    options = ("--port", "0", "--prefix", "hpc", "--no-browser", "--no-collect")
    with running("serve", "--config", write(config, 'store = "s"\n[auth]\nmode = "token"\n'), *options) as server:
        url, token = served_at(server).split("?token=")
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        with pytest.raises(HTTPError, match="401"):
            browser.open(url)
        with browser.open(f"{url}?token={token}") as answer:
            assert (answer.status, answer.url, url.endswith("/hpc/")) == (200, url, True)
        assert server.said().count(token) == 1


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ("", ["everyone logged in to this machine can look", 'mode = "token"', "ssh -L {port}:127.0.0.1:{port} "]),
        (TOKEN, ["add ?token= and the content of", "chmod o="]),
        (ROLES, ["through your web server", "chmod o="]),
    ],
)
def test_the_start_says_who_can_look_and_never_a_lasting_secret(tmp_path, settings, parts):
    store = store_of(tmp_path, settings)
    (tmp_path / "proxy.secret").chmod(stat.S_IRUSR | stat.S_IROTH)
    server = make_server(store, host="127.0.0.1", port=0)
    server.close()
    said = "\n".join(_greeting(server, store.settings.auth, "127.0.0.1"))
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
