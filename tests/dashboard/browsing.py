"""A page in a real browser, and pages as the server draws them."""

import base64
import io
import json
from functools import cache
from urllib.parse import parse_qs, parse_qsl, urlsplit

import numpy as np
from dash import dcc, html
from dash.development.base_component import Component
from PIL import Image

from serfboard.access import ANYONE
from serfboard.dashboard.app import create_app
from serfboard.dashboard.components.tables import Table
from serfboard.dashboard.components.widgets import MenuItems
from serfboard.dashboard.frame.context import Screen, Site
from serfboard.dashboard.frame.drawing import Visit, draw, opening
from serfboard.dashboard.frame.shell import BAR, NAVIGATION, draw_shell, not_found
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages import PAGES
from serfboard.dashboard.web.sign_in import SignIn
from serfboard.store import Store

SCREEN = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}
_DRAWN = """() => document.documentElement.dataset.address === location.href
    && !!document.querySelector("main h1, main .card")
    && !document.querySelector("._dash-loading-callback, [data-dash-is-loading], .dash-graph--pending")
    && [...document.querySelectorAll(".chart")].every((chart) => chart.querySelector(".main-svg"))"""


class Tab:
    drawn = _DRAWN

    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", lambda r: r.url.startswith((url, "data:", "blob:")) or self.faults.append(r.url))

    def check(self):
        faults, self.faults[:] = list(self.faults), []
        assert faults == []

    def open(self, path):
        if self.page.url.startswith(self.url):
            self.page.evaluate("url => dash_clientside.serfboard.go(url)", self.url + path)
        else:
            self.page.goto(self.url + path)
        return self.settle()

    def settle(self):
        # The content-security policy forbids the `eval` that `wait_for_function` polls with.
        calm = 0
        for _ in range(900):
            self.page.wait_for_timeout(40)
            if (calm := calm + 1 if self.page.evaluate(self.drawn) else 0) == 2:
                return self.page
        raise AssertionError(f"{self.page.url} was not drawn: {self.faults}")

    def click(self, selector):
        self.page.locator(selector).first.click()
        return self.settle()

    def choose(self, menu, item):
        self.page.click(f'[data-menu="{menu}"] summary')
        return self.click(f'[data-menu="{menu}"] a:text-is("{item}")')

    @property
    def parameters(self):
        return {name: values[0] for name, values in parse_qs(urlsplit(self.page.url).query).items()}

    def chart(self, name):
        script = "chart => JSON.stringify({data: chart.data, layout: chart.layout})"
        return json.loads(self.page.locator(f"#{name} .js-plotly-plot").evaluate(script))

    def point(self, name, x, y):
        """Where these values lie on the screen. Plotly fits a chart to its box a moment after a drawer has opened."""
        script = """async (chart, [x, y]) => {
            for (let tries = 0; tries < 40 && Math.abs(chart._fullLayout.width - chart.clientWidth) > 2; tries++)
                await new Promise((done) => setTimeout(done, 50));
            const {xaxis, yaxis} = chart._fullLayout, box = chart.getBoundingClientRect();
            return [box.left + xaxis._offset + xaxis.l2p(x), box.top + yaxis._offset + yaxis.l2p(y)];
        }"""
        return self.page.locator(f"#{name} .js-plotly-plot").evaluate(script, [x, y])

    def hover(self, name, x, y):
        self.page.mouse.move(*self.point(name, x, y), steps=2)
        self.page.wait_for_timeout(150)

    def press(self, name, x, y):
        self.hover(name, x, y)
        with self.page.expect_navigation():
            self.page.mouse.down()
            self.page.mouse.up()
        return self.settle()

    def drag(self, name, start, end):
        self.hover(name, *start)
        with self.page.expect_navigation():
            self.page.mouse.down()
            self.page.mouse.move(*self.point(name, *end), steps=3)
            self.page.mouse.up()
        return self.settle()

    def rows(self, card):
        script = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
        return self.page.locator(f"#{card} tbody tr").evaluate_all(script)


def resolved(link, address):
    """As the browser follows a link: one that starts with `?` changes only the parameters that it names."""
    if not link.startswith("?"):
        return link
    path, _, query = address.partition("?")
    changes = parse_qsl(link[1:], keep_blank_values=True)
    kept = [pair for pair in parse_qsl(query) if pair[0] not in dict(changes)]
    return str(Url(path, (*kept, *(pair for pair in changes if pair[1]))))


class Drawn:
    """The components that the server would send for an address."""

    def __init__(self, store, address, **site):
        self._store, self._site, self.cards = store, site, {}
        for _ in range(2):
            path, _, query = address.partition("?")
            visit, page = Visit(Site(store, **site), Url(path, tuple(parse_qsl(query))), Screen()), PAGES.get(path[1:])
            instead = opening(visit, page) if page else not_found(visit)
            address = resolved(str(instead), address) if isinstance(instead, Url) else address
            if not isinstance(instead, Url):
                break
        if instead is None:
            self.cards = {name: draw(visit, page, card) for name, card in page.cards.items()}
        self.shown = [name for name in self.cards if page.cards[name].is_shown(visit.address)]
        shell = [draw_shell(visit, page, card.name) for card in (NAVIGATION, BAR)]
        self.address, self.root = address, [shell, instead, *self.cards.values()]
        assert "failed here" not in self.text()

    def all(self, node=None):
        node = self.root if node is None else node
        if isinstance(node, list | tuple):
            return [found for child in node if child is not None for found in self.all(child)]
        if isinstance(node, Table):
            return [node, *self.all([[column.title for column in node.columns if column.cell], node.cells])]
        if isinstance(node, MenuItems):
            return self.all([html.A(label, href=str(to)) for label, to, _ in node.options])
        if not isinstance(node, Component):
            return [node]
        children = getattr(node, "children", None)
        assert not (isinstance(children, list) and any(isinstance(child, list) for child in children)), children
        return [node, *self.all([children])]

    def find(self, name):
        found = next(node for node in self.all() if getattr(node, "id", None) == name)
        return found.children[0] if getattr(found, "className", "") == "chart" else found

    def text(self, name=None):
        return " ".join(self._texts(name and [self.find(name)]))

    def words(self, node=None):
        """The text, with one space between words."""
        return " ".join(" ".join(self._texts(node)).split())

    def _texts(self, node):
        return [str(part) for part in self.all(node) if not isinstance(part, Component | Table)]

    def rows(self, name):
        table = next(part for part in self.all(self.find(name)) if isinstance(part, Table))
        return [[self.words([cell]) for cell in row] for row in table.cells]

    @property
    def figures(self):
        return [node.figure for node in self.all() if isinstance(node, dcc.Graph)]

    def links(self, text):
        return [resolved(n.href, self.address) for n in self.all() if hasattr(n, "href") and self.words(n) == text]

    def follow(self, text):
        return Drawn(self._store, self.links(text)[0], **self._site)

    def fetch(self, url):
        return _client(self._store, self._site.get("viewer", ANYONE)).get(url)

    @property
    def refused(self):
        return "cannot be shown" in self.text()


@cache
def behind_proxy(store):
    """Only there do people have a page of their own."""
    auth = store.settings.auth.model_copy(update={"mode": "proxy"})
    return Store(store.settings.model_copy(update={"auth": auth}))


@cache
def _client(store, viewer):
    sign_in = SignIn()
    sign_in.viewer = lambda: viewer
    return create_app(Site(store), sign_in).test_client()


def boxes(figure, *names):
    """(query, start, end, top, bottom) of each rectangle in the traces of these names."""
    return [
        (query, base, base + length, y - height / 2, y + height / 2)
        for trace in figure["data"]
        if trace.get("name") in names and "customdata" in trace
        for query, base, length, y, height in zip(
            *(trace[key] for key in ("customdata", "base", "x", "y", "width")), strict=True
        )
    ]


def picture(figure):
    """The strength, from 0 to 1, of each pixel of the bars that are too many for shapes."""
    (image,) = figure["layout"]["images"]
    png = io.BytesIO(base64.b64decode(image["source"].partition(",")[2]))
    return np.asarray(Image.open(png).convert("RGBA"))[..., 3] / 255


def strength_at(figure, pixels, time, lane):
    (start, end), (lanes, _) = (figure["layout"][axis]["range"] for axis in ("xaxis", "yaxis"))
    return pixels[int(lane / lanes * pixels.shape[0]), int((time - start) / (end - start) * pixels.shape[1])]
