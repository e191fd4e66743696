"""Times what a person waits for in Chromium, in this version and in an earlier one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from shutil import which

from playwright.sync_api import Browser, sync_playwright

from tests.dashboard.browsing import Tab

# An earlier version tells its address in `main`, and marks what is under way with `aria-busy`.
_DRAWN = """() => {
    const plain = (address) => { const url = new URL(address, location); return url.pathname + url.searchParams; };
    const address = document.documentElement.dataset.address ?? document.querySelector("main")?.dataset.address;
    const plotted = (chart) => chart?._fullLayout && !chart._promises?.length;
    return !!address && plain(address) === plain(location.href) && !!document.querySelector("main h1")
        && !document.querySelector("[aria-busy], ._dash-loading-callback, [data-dash-is-loading]")
        && [...document.querySelectorAll(".chart")].every((box) => plotted(box.querySelector(".js-plotly-plot")));
}"""
_START = """() => {
    const drawn = DRAWN, before = location.href, frame = () => new Promise(requestAnimationFrame);
    window.stopwatch = new Promise((done) => addEventListener("mouseup", async () => {
        const began = performance.now();
        while (location.href === before || !drawn()) await frame();
        await frame();
        const painted = performance.now(), calls = performance.getEntriesByType("resource")
            .filter((entry) => entry.name.includes("_dash-update-component"));
        done([painted - began, Math.max(...calls.map((call) => call.responseStart - call.requestStart))]);
    }, { once: true, capture: true }));
    performance.clearResourceTimings();
}""".replace("DRAWN", _DRAWN)


class TimedTab(Tab):
    drawn = _DRAWN

    def timed(self, release: Callable[[], object]) -> list[float]:
        """Milliseconds from the release of the mouse until all is painted, and those of the slowest request."""
        self.page.evaluate(_START)
        release()
        times: list[float] = self.page.evaluate("stopwatch")
        self.settle()
        if "cannot be shown" in self.page.inner_text("main"):
            raise ValueError(f"{self.page.url} was refused")
        return times

    def timed_link(self, address: str) -> list[float]:
        script = "url => { dispatchEvent(new Event('mouseup')); dash_clientside.serfboard.go(url); }"
        return self.timed(lambda: self.page.evaluate(script, self.url + address))


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=which("chromium"))


@contextmanager
def tab_of(browser: Browser, url: str) -> Iterator[TimedTab]:
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        yield (tab := TimedTab(page, url))
        tab.check()
