"""A page in a real browser, and pages as the server draws them."""

import base64
import io
import json
from functools import cache
from urllib.parse import parse_qs, urlsplit

import numpy as np
from PIL import Image

from serfboard.dashboard.app import create_app
from serfboard.dashboard.components.html import Element
from serfboard.dashboard.frame.context import Screen, Site
from serfboard.dashboard.frame.shell import render
from serfboard.dashboard.frame.urls import Url

SCREEN = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}
_DRAWN = """() => {
    const main = document.querySelector("main");
    const plain = (address) => { const url = new URL(address, location); return url.pathname + url.searchParams; };
    return main && plain(main.dataset.address) === plain(location.href)
        && !document.querySelector("[aria-busy]");
}"""


class Tab:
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
        for _ in range(600):
            self.page.wait_for_timeout(60)
            if self.page.evaluate(_DRAWN):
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
        """Where these values lie on the screen."""
        script = """(chart, [x, y]) => {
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


class Drawn:
    """The elements that the server would send for an address."""

    def __init__(self, store, address, **site):
        self._store, (path, _, query) = store, address.partition("?")
        self.root = render(Site(store, **site), Url.parse(path, query), Screen())

    def all(self, node=None):
        node = self.root if node is None else node
        if isinstance(node, list | tuple):
            return [found for child in node if child is not None for found in self.all(child)]
        return [node, *self.all(getattr(node, "children", None) or [])] if isinstance(node, Element) else [node]

    def find(self, name):
        return next(node for node in self.all() if getattr(node, "id", None) == name)

    def text(self, name=None):
        return " ".join(str(n) for n in self.all(name and [self.find(name)]) if not isinstance(n, Element))

    def words(self, node=None):
        """The text, with one space between words."""
        return " ".join(" ".join(str(n) for n in self.all(node) if not isinstance(n, Element)).split())

    def links(self, text):
        return [node.href for node in self.all() if hasattr(node, "href") and self.words(node) == text]

    def follow(self, text):
        return Drawn(self._store, self.links(text)[0])

    def fetch(self, url):
        return _client(self._store).get(url)

    @property
    def refused(self):
        return "This page cannot be shown" in self.text()


@cache
def _client(store):
    return create_app(Site(store)).test_client()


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
