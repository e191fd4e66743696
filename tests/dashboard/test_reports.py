import pytest

from serfboard.reports.scheduled.delivery import deliver
from serfboard.reports.scheduled.due_dates import DueDate
from tests.dashboard.browsing import Drawn
from tests.reports.books import LATER, run, store_with
from tests.reports.post import Post
from tests.support import new_store

REPORTS = """
[[report]]
name = "monthly"
cron = "0 7 1 * *"
formats = ["csv"]
to = ["finance@example.org"]
[[report]]
name = "own"
cron = "0 7 * * mon"
period = "9999d"
formats = ["csv"]
split = "project"
folder = "out"
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    runs = [run(1, "2025-03-10", 10), run(2, "2025-03-10", 3, project="marées")]
    store = store_with(tmp_path_factory.mktemp("reports"), REPORTS + Post().settings, *runs)
    for report in store.settings.report:
        deliver(store, report, DueDate(store.settings.calendar.period("2025-03")), lambda: LATER)
    return store


def test_the_page_shows_what_is_next_and_why_a_report_failed(store):
    text = Drawn(store, "/reports").words()
    assert "At 07:00 on the first day of every month finance@example.org" in text
    assert "monthly for March 2025 has not gone out in full" in text
    assert "Connection refused" in text
    assert "own March 2025 Sent Provisional" in text


def test_a_download_is_the_file_that_was_delivered(store):
    page = Drawn(store, "/reports").follow("2 parts")
    downloads = {page.fetch(url).data for url in page.links("CSV")[-2:]}
    assert downloads == {path.read_bytes() for path in (store.folder.parent / "out").iterdir()}
    assert page.fetch("/api/v1/reports/1/mail").status_code == 400


def test_a_preview_shows_one_part_and_sends_nothing(store):
    version = store.manifest().version
    page = Drawn(store, "/reports?report=own&part=tides")
    (frame,) = [node.srcDoc for node in page.all() if hasattr(node, "srcDoc")]
    for html in (frame, page.fetch(page.links("Open")[0]).text):
        assert "1 user used 10 core-hours" in html
        assert "marées" not in html
    assert store.manifest().version == version


def test_with_no_reports_the_page_says_how_to_add_one(tmp_path):
    assert "[[report]]" in Drawn(new_store(tmp_path), "/reports").words()


def test_a_preview_is_of_the_period_in_its_row_and_an_unknown_report_is_said(store):
    page = Drawn(store, "/reports")
    for row, link in zip(page.rows("next")[:2], page.links("Preview"), strict=False):
        assert f"{row[1]}, from today's data" in Drawn(store, link).text("preview")
    assert 'did you mean "monthly"' in Drawn(store, "/reports?report=montly").words()
