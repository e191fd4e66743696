import csv

import pytest

from serfboard.reports.scheduled import files
from serfboard.reports.scheduled.journal import read_journal
from tests.reports.post import Post
from tests.support import eventually, new_store, record, running, write

CONFIG = ("--config", "serfboard.toml")
SETTINGS = """
[[source]]
path = "accounting"
[[report]]
name = "monthly"
cron = "* * * * *"
formats = ["csv"]
to = ["finance@example.org"]
"""


@pytest.fixture
def site(tmp_path):
    """A report that is due at once, on six core-hours of last month that are not loaded yet."""
    post = Post()
    store = new_store(tmp_path, SETTINGS + post.settings)
    month = store.settings.calendar.period("last-month")
    write(tmp_path / "accounting", record(1, month.start + 3600, month.start + 3 * 3600, slots=3))
    yield store, post, month.name
    post.stop()


def core_hours(content):
    return [float(row["core_hours"]) for row in csv.DictReader(content.decode().splitlines())]


def test_due_loads_the_sources_and_fails_until_the_mail_is_out(serfboard, site, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "draw", lambda chart, format: b"")  # slow, and the next test draws them
    _, post, month = site
    assert "Connection refused" in serfboard("report", "due", *CONFIG, status=1).stderr
    post.start()
    serfboard("report", "run", "monthly", "-o", "look", *CONFIG)
    assert core_hours((tmp_path / f"look/monthly-{month}.csv").read_bytes()) == [6]
    assert post.received == []
    assert "sent 1 mail (provisional)" in serfboard("report", "due", *CONFIG).stderr
    assert "--send sends it again" in serfboard("report", "run", "monthly", *CONFIG).stderr
    serfboard("report", "run", "monthly", "--send", *CONFIG)
    assert post.recipients == ["finance@example.org"] * 2
    listed = serfboard("report", "list", *CONFIG).rows
    assert [row["state"] for row in listed] == ["next", "sent", "sent"]


def test_serve_and_cron_together_send_one_mail(serfboard, site, tmp_path):
    store, post, _ = site
    post.start()
    with running("serve", "--port", "0", "--no-browser", *CONFIG, cwd=tmp_path):
        eventually(lambda: read_journal(store.snapshot()).editions, 90)
        assert serfboard("report", "due", *CONFIG).stderr == ""
        eventually(lambda: post.received, 90)
    ((_, message),) = post.received
    assert core_hours(next(message.iter_attachments()).get_payload(decode=True)) == [6]


def test_the_list_foresees_that_a_report_has_no_mail_server(serfboard, tmp_path):
    new_store(tmp_path, SETTINGS.replace("* * * * *", "0 7 1 * *"))
    (coming,) = (row for row in serfboard("report", "list", *CONFIG).rows if row["state"] == "next")
    assert coming["detail"].startswith('will fail: report "monthly": no mail server is set; add [mail]')
