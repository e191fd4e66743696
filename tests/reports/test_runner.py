"""When reports go out, and that each goes out once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from serfboard.errors import SettingsError
from serfboard.periods import Calendar, iso
from serfboard.reports.scheduled import delivery
from serfboard.reports.scheduled.content import Content
from serfboard.reports.scheduled.due_dates import DueDate, due_dates, period_at
from serfboard.reports.scheduled.listing import report_list
from serfboard.reports.scheduled.mail import Mailer
from serfboard.reports.scheduled.runner import keep_running, run_due
from serfboard.settings.reports import ReportSettings
from serfboard.store import Store, plausibility
from tests.reports.books import load_runs, run, store_with
from tests.support import epoch, new_store

# These years lie ahead, so that the real time at which a test loads its logs is before every period's end.
RUNS = [run(1, "2085-03-10", 1), run(2, "2085-03-11", 1, project="winds"), run(3, "2085-12-01", 1)]
BERLIN = Calendar(ZoneInfo("Europe/Berlin"))


@pytest.fixture(autouse=True)
def _without_figures(monkeypatch):
    """What a report says has tests of its own. Here it only has to name its period and part."""

    def compose(snapshot, report, period, part, now):
        subject = f"{period.name} {part or ''}".strip()
        return Content("", "", [], subject, now, "", False, "", [], [], [], None, None)

    monkeypatch.setattr(delivery, "compose", compose)
    monkeypatch.setattr(plausibility, "clock", lambda: epoch("2086-01-01T00:00Z"))


def report(cron="0 7 1 * *", to='["a@example.org"]', more=""):
    return f'[[report]]\nname = "monthly"\ncron = "{cron}"\nformats = ["html"]\nto = {to}\n{more}\n'


def due(store, time, **options):
    """As a new process would."""
    return run_due(Store(store.settings), lambda: epoch(f"2085-{time}Z"), **options)


def states(store, time):
    return report_list(store.snapshot(), epoch(f"2085-{time}Z")).select("period", "state").rows()


def configured(tmp_path, post, settings=None, runs=RUNS):
    store = store_with(tmp_path, post.settings + (settings or report()), *runs)
    assert due(store, "03-15T12:00").messages == []
    return store


def times(cron, period, after, count):
    found = due_dates(ReportSettings(name="r", cron=cron, period=period), BERLIN, epoch(after))
    return [(each.period.name, iso(each.due)) for each in islice(found, count)]


def test_a_time_that_the_clocks_skip_or_repeat_comes_once():
    assert times("30 2 * * *", "yesterday", "2025-03-29T12:00Z", 2) == [
        ("2025-03-29", "2025-03-30T01:00:00Z"),
        ("2025-03-30", "2025-03-31T00:30:00Z"),
    ]
    assert times("30 2 * * *", "7d", "2025-10-25T12:00Z", 2) == [
        ("7d-to-2025-10-26T0230", "2025-10-26T00:30:00Z"),
        ("7d-to-2025-10-27T0230", "2025-10-27T01:30:00Z"),
    ]
    assert times("30 2 * * *", "7d", "2025-10-26T01:10Z", 1) == [("7d-to-2025-10-27T0230", "2025-10-27T01:30:00Z")]


def test_weeks_adjoin_as_the_clocks_change_and_a_month_to_date_at_its_end_is_whole():
    weekly = ReportSettings(name="r", cron="0 7 * * mon", period="7d")
    first, second = islice(due_dates(weekly, BERLIN, epoch("2025-03-20T00:00Z")), 2)
    assert (second.period.start, second.period.end - second.period.start) == (first.period.end, 167 * 3600)
    assert [name for name, _ in times("0 0 * * *", "this-month", "2025-03-31T12:00Z", 2)] == [
        "2025-03-to-2025-04-01T0000",
        "2025-04-to-2025-04-02T0000",
    ]


def test_a_pause_holds_through_an_outage_of_the_mail_server(tmp_path, post):
    store = configured(tmp_path, post, report("0 7 * * mon", more='period = "last-week"\npause = "4w"'))
    assert due(store, "03-27T12:00").failed
    post.start()
    assert not due(store, "03-27T13:00").failed
    assert len(post.subjects) == 1


def test_both_hours_of_one_name_get_their_report():
    names = [name for name, _ in times("0 * * * *", "last-hour", "2025-10-26T00:30Z", 2)]
    assert names == ["2025-10-26T02:00+02:00", "2025-10-26T02:00+01:00"]


def test_a_period_goes_out_once_however_often_the_schedule_names_it(tmp_path, post):
    store = configured(tmp_path, post.start(), report(cron="0 7 1-10 * *"))
    due(store, "04-01T06:59")
    assert post.subjects == []
    for time in ("04-01T07:00", "04-01T07:00", "04-02T07:00", "04-01T06:00", "04-20T07:00"):
        due(store, time)
    assert post.subjects == ["2085-03"]
    assert states(store, "04-20T07:00") == [("2085-04", "next"), ("2085-03", "sent")]


def test_missed_periods_are_caught_up_but_none_from_before_the_report_existed(tmp_path, post):
    due(configured(tmp_path, post.start()), "06-10T00:00")
    assert post.subjects == ["2085-03", "2085-04", "2085-05"]


def test_a_runner_that_cron_starts_at_the_reports_own_minute_sends_it(tmp_path, post):
    due(store_with(tmp_path, post.start().settings + report(), *RUNS), "04-01T07:00:03")
    assert post.subjects == ["2085-03"]


def test_a_new_schedule_does_not_reach_back(tmp_path, post):
    configured(tmp_path, post.start())
    daily = new_store(tmp_path, post.settings + report("0 7 * * *", more='period = "yesterday"'))
    due(daily, "03-25T12:00")
    due(daily, "03-26T12:00")
    assert post.subjects == ["2085-03-25"]


def test_runners_at_the_same_time_send_one_mail(tmp_path, post):
    store = configured(tmp_path, post.start())
    with ThreadPoolExecutor(4) as pool:
        rounds = list(pool.map(due, [store] * 4, ["04-01T07:00"] * 4))
    assert post.subjects == ["2085-03"]
    assert not any(each.failed for each in rounds)


def test_a_report_waits_until_the_logs_reach_the_periods_end(tmp_path, post):
    store = configured(tmp_path, post.start(), runs=RUNS[:2])
    (message,) = due(store, "04-01T07:00").messages
    assert message == "monthly 2085-03: waits for the logs of default, at most until 2085-04-01 19:00"
    assert states(store, "04-01T07:00")[0] == ("2085-03", "waiting")
    load_runs(store, run(9, "2085-04-01", 1))
    due(store, "04-01T07:10")
    assert post.subjects == ["2085-03"]


@pytest.mark.parametrize(("time", "just_read"), [("04-01T19:00", []), ("04-01T07:00", ["default"])])
def test_a_quiet_cluster_does_not_block_a_report(tmp_path, post, time, just_read):
    due(configured(tmp_path, post.start(), runs=RUNS[:2]), time, catch_up=lambda: just_read)
    assert post.subjects == ["2085-03"]


def test_a_report_that_found_the_server_down_is_tried_again(tmp_path, post):
    store = configured(tmp_path, post)
    failed = due(store, "04-01T07:00")
    assert failed.failed
    assert f"127.0.0.1:{post.port}: Connection refused" in failed.messages[0]
    assert states(store, "04-01T07:00")[1] == ("2085-03", "failed")
    post.start()
    assert due(store, "04-01T07:00:30", pausing=True).editions == []
    assert not due(store, "04-01T07:01", pausing=True).failed
    assert due(store, "04-01T08:00").editions == []
    assert post.subjects == ["2085-03"]


def test_a_retry_leaves_out_those_who_have_their_mail(tmp_path, post):
    settings = report(to='["{project}@example.org", "all@example.org"]', more='split = "project"\nfolder = "out"')
    store = configured(tmp_path, post.start(), settings)
    post.refused = {"tides@example.org"}
    assert "550 No such mailbox" in due(store, "04-01T07:00").messages[0]
    assert due(store, "04-01T07:10").failed
    post.refused = set()
    assert not due(store, "04-01T07:20").failed
    assert list(zip(post.recipients, post.subjects, strict=True)) == [
        ("all@example.org", "2085-03"),
        ("winds@example.org", "2085-03 winds"),
        ("tides@example.org", "2085-03 tides"),
    ]
    assert len(list((tmp_path / "out").iterdir())) == 3


def test_a_name_from_the_logs_cannot_choose_a_recipient(tmp_path, post):
    runs = [*RUNS, run(4, "2085-03-12", 1, project="eve@b.org,x"), run(5, "2085-03-12", 1, project="NONE")]
    more = 'split = "project"\naddresses = { winds = "lead@example.org" }'
    done = due(
        configured(tmp_path, post.start(), report(to='["{project}@example.org"]', more=more), runs), "04-01T07:00"
    )
    assert post.recipients == ["tides@example.org", "lead@example.org"]
    assert "no address for eve@b.org,x" in done.messages[0]


def test_the_claim_of_a_crashed_runner_expires(tmp_path, post, monkeypatch):
    store, send = configured(tmp_path, post.start(), report(to='["a@example.org", "b@example.org"]')), Mailer.send

    def crash_at_the_second(mailer, message, address, identity):
        if address == "b@example.org":
            raise KeyboardInterrupt
        send(mailer, message, address, identity)

    with monkeypatch.context() as patch:
        patch.setattr(Mailer, "send", crash_at_the_second)
        with pytest.raises(KeyboardInterrupt):
            due(store, "04-01T07:00")
    assert due(store, "04-01T07:14").editions == []
    due(store, "04-01T07:15")
    assert post.recipients == ["a@example.org", "b@example.org"]


def test_a_runner_that_stalled_gives_way_to_the_one_that_took_over(tmp_path, post, monkeypatch):
    store, compose = configured(tmp_path, post.start()), delivery.compose

    def stall(*arguments):
        monkeypatch.setattr(delivery, "compose", compose)
        due(store, "04-01T07:30")
        return compose(*arguments)

    monkeypatch.setattr(delivery, "compose", stall)
    due(store, "04-01T07:00")
    assert post.subjects == ["2085-03"]


def test_a_month_sent_by_hand_before_its_end_still_goes_out_whole(tmp_path, post):
    store, now = configured(tmp_path, post.start()), epoch("2085-03-20T00:00Z")
    early = DueDate(period_at(store.settings.calendar, "2085-03", now))
    delivery.deliver(store, store.settings.report[0], early, lambda: now)
    due(store, "04-01T07:00")
    assert post.subjects == ["2085-03-to-2085-03-20T0000", "2085-03"]


@pytest.mark.parametrize("first_run_is_fast", [False, True])
def test_one_run_under_a_fast_clock_does_not_keep_those_months_from_going_out(
    tmp_path, post, monkeypatch, first_run_is_fast
):
    def compose(snapshot, report, period, part, now):
        return Content("", "", [], period.name, now, "", period.end > true_time, "", [], [], [], None, None)

    monkeypatch.setattr(delivery, "compose", compose)
    store = store_with(tmp_path, post.start().settings + report(), *RUNS)
    times = [("03-20", "05-20"), ("03-21", "03-21"), ("04-02", "04-02"), ("05-02", "05-02"), ("05-03", "03-03")]
    sent = []
    for true, shown in times if first_run_is_fast else [("03-19", "03-19"), *times]:
        true_time = epoch(f"2085-{true}T08:00Z")
        sent += [(true, each.due_date.period.name) for each in due(store, f"{shown}T08:00").editions]
    early = [] if first_run_is_fast else [("03-20", "2085-03"), ("03-20", "2085-04")]
    assert sent == [*early, ("04-02", "2085-03"), ("05-02", "2085-04")]
    # The last run had a slow clock, which sends nothing twice.
    assert due(store, "05-04T08:00").editions == []
    assert [state for _, state in states(store, "05-04T08:00")] == ["next", "sent", "sent", *["early" for _ in early]]


def test_one_broken_report_does_not_stop_the_next(tmp_path, post):
    broken = report(more='by = ["projet"]').replace("monthly", "broken")
    done = due(configured(tmp_path, post.start(), broken + report()), "04-01T07:00")
    assert 'report "broken": unknown key "projet"' in done.messages[0]
    assert post.subjects == ["2085-03"]


def test_the_servers_thread_sends_what_is_due(tmp_path, post):
    store, stop = configured(tmp_path, post.start()), threading.Event()
    keep_running(store, stop, lambda: stop.set() or (), lambda: epoch("2085-04-01T07:00Z"))
    assert post.subjects == ["2085-03"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (report("0 7 1 *"), r"report\[1\].cron: .* needs five fields"),
        (report("0 25 * * *"), "bad hour"),
        (report(more='period = "2026-03"'), "always the same period"),
        (report(to='["a@b.org, c@d.org"]'), "not one mail address"),
        (report(to='["{user}@b.org"]'), 'split = "user"'),
        (report(more='where = "astro"'), "write conditions like"),
        (report(more="where = { project = [] }"), "write conditions like"),
        (report() + report(), 'two reports are named "monthly"'),
    ],
)
def test_bad_settings_name_the_key_and_the_cure(tmp_path, settings, message):
    with pytest.raises(SettingsError, match=message):
        new_store(tmp_path, settings)
