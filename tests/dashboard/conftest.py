import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.browsing import SCREEN, Tab


@pytest.fixture(scope="module")
def browser():
    """Per module, because Playwright holds this thread's event loop, which other tests may want."""
    # The shell starts in half the time, since it has no windows and toolbars.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH to drive the pages")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--no-zygote"])


@pytest.fixture(scope="module")
def browsing(browser, serving):
    """`with browsing(store) as tab:` fails on a console error, and on a request to any other host."""

    @contextmanager
    def browse(store, **options):
        with serving(store, **options) as url, browser.new_context(**SCREEN) as context:
            tab = Tab(context.new_page(), url)
            yield tab
            tab.check()

    return browse
