"""Without a pointer, and as axe-core sees the pages."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def tab(browsing, cell_store):
    with browsing(cell_store) as tab:
        yield tab


@pytest.mark.parametrize(("path", "theme"), [("", "light"), ("reservations?job=232", "dark")])
def test_axe_finds_nothing_serious(tab, path, theme):
    tab.page.emulate_media(color_scheme=theme)
    found = Axe().run(tab.open(path)).response["violations"]
    assert [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")] == []


def test_the_focus_goes_into_a_menu_and_the_drawer_and_comes_back(tab):
    page = tab.open("reservations")
    menu = page.locator('[data-menu="Period"]')
    menu.locator("summary").press("ArrowDown")
    expect(menu.locator(".menu-item").first).to_be_focused()
    page.keyboard.press("Escape")
    expect(menu.locator(".menu-body")).to_be_hidden()
    expect(menu.locator("summary")).to_be_focused()

    job = page.locator('#jobs a[href*="job=232"]').first
    job.press("Enter")
    expect(page.locator(".drawer")).to_be_focused()
    page.keyboard.press("Escape")
    expect(job).to_be_focused()
