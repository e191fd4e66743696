"""A page as its text and its links, without a browser."""

from serfboard.dashboard.address import Address
from serfboard.dashboard.app import create_app
from serfboard.dashboard.shell import render
from serfboard.dashboard.visit import Screen, Site


class Opened:
    def __init__(self, store, url):
        self._store, path, query = store, *url.partition("?")[::2]
        self.nodes = list(_walk(render(Site(store), Address.parse(path, query), Screen())))
        self.text = _text(self.nodes)

    def links(self, text):
        return [node.href for node in self.nodes if getattr(node, "href", None) and _text(_walk(node)) == text]

    def follow(self, text):
        return Opened(self._store, self.links(text)[0])

    def fetch(self, url):
        return create_app(Site(self._store)).test_client().get(url)


def _walk(node):
    if isinstance(node, list | tuple):
        assert not any(isinstance(child, list) for child in node), "the browser cannot draw a list within a list"
        for child in node:
            yield from _walk(child)
    elif node is not None:
        yield node
        yield from _walk(getattr(node, "children", None))


def _text(nodes):
    return " ".join(" ".join(str(node) for node in nodes if isinstance(node, str | int)).split())
