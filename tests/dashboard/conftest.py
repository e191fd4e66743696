import shutil
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from serfboard.dashboard.server import make_server
from tests.dashboard.browsing import Tab


@pytest.fixture(scope="session")
def serving():
    """`with serving(store) as url:` runs the real server on a free port of loopback."""

    @contextmanager
    def serve(store, **options):
        server = make_server(store, host="127.0.0.1", port=0, **options)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield server.url
        finally:
            server.close()
            thread.join()

    return serve


@pytest.fixture(scope="module")
def browser():
    """Per module, because Playwright holds this thread's event loop, which other tests may want."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH to drive the pages")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def browsing(browser, serving):
    """`with browsing(store) as tab:` fails on a console error, and on a request to any other host."""

    @contextmanager
    def browse(store, **options):
        with serving(store, **options) as url, browser.new_context(viewport={"width": 1440, "height": 900}) as context:
            tab = Tab(context.new_page(), url)
            yield tab
            tab.check()

    return browse
