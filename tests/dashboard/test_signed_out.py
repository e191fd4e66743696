from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support import new_store, running, served_at


def test_a_tab_says_sign_in_again_after_a_restart_and_goes_on_once_the_new_link_was_opened(tmp_path, browser):
    new_store(tmp_path, "[auth]")
    serve = ("serve", "--config", tmp_path / "serfboard.toml", "--no-browser", "--port")
    with browser.new_context() as context:
        with running(*serve, "0") as server:
            (page := context.new_page()).goto(link := served_at(server))
            expect(badge := page.locator("#freshness")).to_be_visible(timeout=30_000)
            before = badge.inner_text()
        with running(*serve, str(urlsplit(link).port)) as server:
            expect(badge).to_contain_text("sign in again", timeout=30_000)
            context.request.get(served_at(server))
            expect(badge).to_have_text(before, timeout=30_000)
