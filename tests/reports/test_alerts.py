"""Alerts, through a real SMTP server and a real webhook."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from serfboard.access import Viewer
from serfboard.errors import SettingsError
from serfboard.reports.alerts.channels import inert
from serfboard.reports.alerts.runner import send_due
from serfboard.reports.alerts.state import Notice, Watch
from serfboard.store import Store
from tests.cli.command import call
from tests.dashboard.browsing import Drawn
from tests.reports.books import sacct, slurm_run, store_with
from tests.support import eventually, ingest, new_store, record, running, view, write

T = 1_768_464_000
SECRET = "t0p-s3cret"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.requests, server.status = [], 200
        server.setting = f'notify = ["json://127.0.0.1:{server.server_port}/{SECRET}"]\n'
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def site(folder, alert, more=""):
    return new_store(folder, f'{more}[[alert]]\nname = "ops"\n{alert}')


def listed(store, at, *down):
    """Three hosts, of which these are down."""
    lines = [
        f"{host}|{'down' if host in down else 'idle'}|8|1000\n" for host in dict.fromkeys(("n1", "n2", "n3", *down))
    ]
    folder = store.folder.parent / str(at)
    ingest(store, write(folder / "sinfo", "NODELIST|STATE|CPUS|MEMORY\n", *lines), as_of=T + at)
    ingest(store, write(folder / "accounting", record(at + 1, T + at - 60, T + at, host="n3")))


def due(store, at, **options):
    """As a new process would."""
    return send_due(Store(store.settings), lambda: T + at, **options)


def test_hosts_that_go_down_together_make_one_message_and_another_when_it_is_over(tmp_path, post, hook):
    more = f'{post.settings}[server]\nurl = "https://hpc.example.org/board"\n'
    store = site(tmp_path, f'kinds = ["down"]\nto = ["ops@example.org"]\n{hook.setting}', more)
    post.start()
    listed(store, 0, "n1", "n2")
    due(store, 0), due(store, 299)
    assert post.received == hook.requests == []
    with ThreadPoolExecutor() as both:
        list(both.map(due, [store] * 2, [300, 301]))
    ((_, mail),), (request,) = post.received, hook.requests
    assert mail["Subject"] == "[serfboard] n1 has been down for 0 s, and 1 more"
    for text in (mail.get_content(), request["message"]):
        assert all(f"https://hpc.example.org/board/nodes?host={host}" in text for host in ("n1", "n2"))
    rows = call("alert", "list", "--config", tmp_path / "serfboard.toml").rows
    assert [(row["state"], row["subject"]) for row in rows] == [("firing", "n1"), ("firing", "n2")]
    listed(store, 400)
    due(store, 400), due(store, 699)
    assert len(post.received) == 1
    due(store, 700), due(store, 800)
    assert (len(post.received), len(hook.requests)) == (2, 2)
    assert post.subjects[1].startswith("[serfboard] Over: n1")


@pytest.mark.parametrize("after", [0, 300])
def test_a_flapping_host_makes_no_storm(after):
    """It is down for ten minutes in every twenty, for a day, and then stays up."""
    notice = Notice(kind="down", cluster=None, subject="n1", title="", detail="", link="")
    watch, states = Watch(), [False]
    for minute in range(26 * 60):
        watch.advance({"n1": notice} if minute % 20 < 10 and minute < 24 * 60 else {}, T + 60 * minute, after)
        if bool(watch.firing) != states[-1]:
            states.append(bool(watch.firing))
    assert states == [False, True, False, True, False]


def test_a_channel_that_is_down_is_retried_with_backoff_and_shown_without_its_address(tmp_path, hook, caplog):
    caplog.set_level(logging.INFO)
    store = site(tmp_path, f'kinds = "down"\nafter = "0s"\n{hook.setting}')
    listed(store, 0, "n1")
    hook.status, said, tried = 503, [], []
    for at in (0, 29, 30, 89, 90, 209, 210):
        before = len(hook.requests)
        said += due(store, at, pausing=True).problems
        if len(hook.requests) > before:
            tried.append(at)
    assert tried == [0, 30, 90, 210]
    page = Drawn(store, "/data").text("alerts")
    assert "status 503" in page
    assert SECRET not in f"{page} {said} {caplog.text} {store.settings} {(store.folder / 'alerts.json').read_text()}"
    assert "503" not in Drawn(store, "/data", viewer=Viewer("bodhi")).text()
    hook.status = 200
    assert due(store, 450, pausing=True).problems == due(store, 900).sent == []
    assert (len(hook.requests), "Working" in Drawn(store, "/data").text("alerts")) == (5, True)


def test_a_permanent_refusal_is_given_up_and_the_other_channels_get_their_message(tmp_path, post, hook):
    alert = f'kinds = "down"\nafter = 0\nto = ["gone@example.org", "ops@example.org"]\n{hook.setting}'
    store = site(tmp_path, alert, post.settings)
    post.start().refused.add("gone@example.org")
    listed(store, 0, "n1")
    hook.status = 404
    assert [len(due(store, at).problems) for at in range(5)] == [2, 2, 2, 0, 0]
    assert (post.recipients, len(hook.requests)) == (["ops@example.org"], 3)
    assert Drawn(store, "/data").text("alerts").count("given up") == 2


def test_a_report_that_is_refused_for_good_is_given_up_and_needs_attention(tmp_path, post):
    report = '[[report]]\nname = "monthly"\ncron = "0 7 1 * *"\nto = "gone@example.org"\nformats = "csv"\n'
    store = store_with(tmp_path, post.settings + report, record(1, T, T + 60))
    post.start().refused.add("gone@example.org")
    config = ("--config", tmp_path / "serfboard.toml")
    call("report", "run", "monthly", "--period", "2026-01", *config, status=1)
    assert "tried again" in call("report", "due", *config, status=1).stderr
    assert "refused for good" in call("report", "due", *config, status=1).stderr
    assert call("report", "due", *config).stderr == ""
    post.refused.clear()
    call("report", "run", "monthly", "--period", "2026-02", *config)
    assert [row["subject"] for row in view(store, "attention", where=["kind=report"])] == ["monthly for 2026-01"]
    assert "sent 1 mail" in call("report", "run", "monthly", "--period", "2026-01", *config).stderr
    assert view(store, "attention", where=["kind=report"]) == []


def test_each_source_that_fails_is_told_of_and_is_listed_between_runs(tmp_path, hook):
    logs = [write(tmp_path / name, record(job, T, T + 60)) for job, name in enumerate("ab", 1)]
    sources = "".join(f'[[source]]\npath = "{log.name}"\n' for log in logs)
    site(tmp_path, f'kinds = "source"\nafter = 0\n{hook.setting}', sources)
    config = ("--config", tmp_path / "serfboard.toml")
    for log in logs:
        log.unlink()
        call("alert", "due", *config)
        assert str(log) in hook.requests[-1]["message"]
    assert call("alert", "list", *config).stdout.count("ops,firing") == 2


def test_a_lead_hears_of_their_own_grant_alone(tmp_path, post):
    write(
        tmp_path / "people.csv",
        "user,project,email\n,tides,tides@example.org\nlena,,lena@example.org\n,ml,ml@example.org\n",
    )
    grants = "".join(
        f'[[billing.budget]]\npayer = "{payer}"\namount = {hours}\nunit = "core_hour"\nperiod = "2025"\n'
        for payer, hours in (("tides", 10), ("ml", 1000))
    )
    settings = f'{post.settings}{grants}[directory]\nfile = "people.csv"\n'
    settings += '[auth]\nmode = "none"\nleads = { tides = ["lena"] }\n'
    runs = sacct(slurm_run(1, "2025-02-01", 24), slurm_run(2, "2025-02-01", 1, account="ml"))
    store = store_with(tmp_path, settings + '[[alert]]\nname = "ops"\nafter = 0\nto = "ops@example.org"\n', runs)
    post.start()
    due(store, 0)
    mails = {addresses[0]: mail for addresses, mail in post.received}
    assert sorted(mails) == ["lena@example.org", "ops@example.org", "tides@example.org"]
    assert mails["lena@example.org"]["Subject"] == "[serfboard] The budget of tides is spent"
    assert "Nothing new for" in mails["ops@example.org"].get_content()


def test_serve_sends_by_itself_and_a_trial_reaches_a_file_of_addresses(tmp_path, hook):
    write(tmp_path / "urls", f"# chat\njson://127.0.0.1:{hook.server_port}/{SECRET}\n")
    store = site(tmp_path, 'kinds = "down"\nafter = 0\nnotify_file = "urls"\n')
    config = ("--config", tmp_path / "serfboard.toml")
    assert call("alert", "test", "ops", *config).stderr == "ops: sent a trial to json at urls, line 2\n"
    listed(store, 0, "n1")
    with running("serve", *config, "--port", "0", "--no-browser", "--no-collect") as server:
        eventually(lambda: len(hook.requests) == 2, 90)
        assert call("alert", "due", *config).stderr == ""
        assert SECRET not in server.said()
    assert [request["title"] for request in hook.requests] == ["A trial of the alert ops", "n1 has been down for 0 s"]


def test_a_name_makes_no_mention_link_or_markup_in_a_chat():
    text = inert("<!channel> @everyone <@U1> [a](http://x.example) *b* _c_ `d` ~e~ deep_sky\nnew")
    assert not set(text) & set("<>@[]*`~\n")
    assert ("://" in text, "_c_" in text, "deep_sky" in text) == (False, False, True)


def test_a_fault_in_the_settings_never_quotes_an_address(tmp_path):
    with pytest.raises(SettingsError, match="list of Apprise URLs") as refusal:
        site(tmp_path, f'notify = {{ url = "json://x/{SECRET}" }}')
    assert SECRET not in str(refusal.value)


def test_slurms_unused_root_is_no_finding(tmp_path):
    lines = ["root|||0.000000|100|", " root|root|1|0.5|0|0", " astro||1|0.5|100|1", "  astro|amara|1|1|100|1"]
    shares = write(
        tmp_path / "sshare", "Account|User|RawShares|NormShares|RawUsage|NormUsage\n", *(f"{n}\n" for n in lines)
    )
    ingest(store := new_store(tmp_path), shares, as_of=T)
    assert {row["path"]: row["verdict"] for row in view(store, "fairshare", where=["depth=1"])} == {
        "/root": "under",
        "/astro": "over",
    }
    assert [row["subject"] for row in view(store, "attention")] == ["/astro"]
