"""A site behind a proxy, and requests as its people."""

import json
import re
from html import unescape

from serfboard.dashboard.app import create_app
from serfboard.dashboard.frame.context import Site
from tests.dashboard.browsing import resolved
from tests.dashboard.callbacks import ROUTE, card_requests, opening_request
from tests.reports.books import billing, rate, run, store_with
from tests.support import write

SECRET = "the-proxys-secret-0123456789"
ROLES = """
[auth]
mode = "proxy"
secret_file = "proxy.secret"
admins = ["ada"]
support = ["sam"]
finance = ["fiona"]
leads = { genomics = ["lena"] }
"""
BOOKS = """
[[billing.budget]]
payer = "tides"
amount = 99
period = "2025"
[[report]]
name = "monthly"
cron = "0 7 1 * *"
period = "last-month"
formats = ["csv"]
folder = "reports"
"""
MARCH = (
    run(9001, "2025-03-10", 10, slots=4, user="alder", project="tides", name="moorings"),
    run(9002, "2025-03-11", 3, user="corin", project="genomics"),
    run(9003, "2025-03-14", 2, user="bodhi", project="astro"),
)
"""At 1 EUR a core-hour: 40, 3 and 2 EUR."""


def march_store(folder, more="", auth=ROLES, lines=MARCH):
    write(folder / "proxy.secret", SECRET + "\n").chmod(0o600)
    return store_with(folder, billing(rate(1)) + more + auth, *lines)


class Person:
    def __init__(self, app, name):
        self.client = app.test_client()
        self.headers = {"X-Remote-User": name, "X-Serfboard-Secret": SECRET} if name else {}

    def get(self, path):
        return self.client.get(path, headers=self.headers, buffered=True)

    def post(self, path, headers=(), **options):
        return self.client.post(path, headers=self.headers | dict(headers), buffered=True, **options)

    def rows(self, view, query=""):
        answer = self.get(f"/api/v1/{view}.json?{query}")
        assert answer.status_code == 200, answer.text
        return answer.json

    def page(self, url):
        """What the callbacks send to the browser, as JSON with nothing escaped that need not be."""
        answers = [self.post(f"/{ROUTE}", json=body) for body in (opening_request(url), *card_requests(url))]
        assert {answer.status_code for answer in answers} == {200}, [answer.text for answer in answers]
        if redirect := answers[0].json.get("sideUpdate"):
            return self.page(resolved(redirect["redirect"]["data"]["to"], url))
        return json.dumps([answer.json for answer in answers], ensure_ascii=False)

    def form(self, url, act):
        """The fields that a form on the page fills in by itself."""
        found = [props for props in _props(json.loads(self.page(url))) if props.get("data-post", "-").endswith(act)]
        return json.loads(found[0]["data-fields"]) if found else None


def people(store, **site):
    app = create_app(Site(store, **site))
    return lambda name: Person(app, name)


def named(text, names):
    text = unescape(text)
    present = (name for name in names if name in text)  # far quicker than a pattern that begins by looking behind
    return {name for name in present if re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", text)}


def _props(node):
    if isinstance(node, dict):
        yield node.get("props", {})
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _props(child)
