"""Pages as the server draws them, over more kinds of data and address than a browser has time for."""

import re
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

import plotly.graph_objects as go
import pytest

from serfboard.dashboard.app import create_app
from serfboard.dashboard.components.words import Clock
from serfboard.dashboard.figures.canvas import time_ticks
from serfboard.dashboard.frame.context import Site
from serfboard.dashboard.pages import PAGES
from serfboard.dashboard.pages.schedule import chart
from serfboard.periods import Calendar, Period
from tests.dashboard.browsing import Drawn, boxes, picture, strength_at
from tests.support import epoch, ingest, loaded_store, new_store, record, view, write

T = epoch("2026-03-10T00:00:00Z")
JOBS = ("FINISHED", "RUNNING", "REMAINING", "STARTING", "SUSPENDED", "RESERVING")


def draw_all(store):
    pages = {path: Drawn(store, f"/{path}") for path in PAGES if path != "me"}
    assert [path for path, page in pages.items() if page.refused] == []
    return pages


def test_an_empty_store_says_how_to_fill_it(tmp_path):
    pages = draw_all(new_store(tmp_path))
    assert all("serfboard ingest" in pages[path].text() for path in ("", "schedule", "usage", "data"))


def test_with_accounting_alone_the_present_is_unknown_and_the_end_incomplete(cell_a, tmp_path):
    pages = draw_all(loaded_store(tmp_path, cell_a / "accounting"))
    for part in ("busy", "held", "down", "waiting"):
        assert pages[""].text(f"now-{part}").endswith("– unknown")
    assert "Held now – unknown" in pages["reservations"].text("held-now")
    assert pages["reservations"].text().count("MONITOR=1") == 1
    assert "MONITOR=1" in pages["schedule"].text()
    assert "are incomplete" in pages["usage"].text()
    assert "qconf -sstree" in pages["fairshare"].text()
    assert "Estimate" in pages["fairshare"].text("tree")
    assert "Over" not in pages["fairshare"].text("tree")


def test_a_large_flat_share_tree_comes_in_pages_with_the_largest_users_first(tmp_path):
    jobs = (record(number, T, T + 100, slots=number, user=f"u{number:03}") for number in range(1, 91))
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *jobs))
    for page, numbers in ((1, range(90, 65, -1)), (4, range(15, 0, -1))):
        shown = re.findall(r"u\d{3}", Drawn(store, f"/fairshare?page={page}").text("tree"))
        assert shown == [f"u{number:03}" for number in numbers]


def test_with_plans_alone_usage_is_unknown_and_not_zero(cell_a, tmp_path):
    pages = draw_all(loaded_store(tmp_path, cell_a / "schedule"))
    assert "Core-hours – unknown" in pages["usage"].text("headline")
    assert "Failed starts – unknown" in pages["nodes"].text("headline")
    assert "common/accounting" in pages["schedule"].text()
    assert boxes(pages["schedule"].find("gantt").figure, "RESERVING")


def test_every_figure_is_valid_plotly(cell_store):
    graphs = [node for page in draw_all(cell_store).values() for node in page.all() if hasattr(node, "figure")]
    assert len(graphs) >= 5
    for graph in graphs:
        go.Figure(graph.figure)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("/nodez", 'did you mean "nodes"'),
        ("/?perod=7d", 'did you mean "period"'),
        ("/?period=soon", "is not a period"),
        ("/?cluster=moon", 'cluster "moon"'),
        ("/schedule?cycle=999", "no cycle 999"),
        ("/schedule?state=ASLEEP", 'state "ASLEEP"'),
        ("/schedule?rows=90-99", "give a range"),
        ("/schedule?spot=here", "give a time and a height"),
        ("/schedule?from=9000&to=9001", "1970 to 2242"),
        ("/nodes?page=0", "from 1 up"),
        ("/usage?measure=joy", 'measure "joy"'),
        ("/usage?by=user,host,queue", "one or two keys"),
        ("/fairshare?node=/nobody", "has no node"),
    ],
)
def test_a_bad_address_is_explained(cell_store, address, message):
    page = Drawn(cell_store, address)
    assert page.refused
    assert message in page.text()


@pytest.mark.parametrize("path", ["", "fairshare", "nodes", "usage"])
def test_a_period_without_data_says_where_the_data_is(cell_store, path):
    assert "The data reaches from" in Drawn(cell_store, f"/{path}?period=2001").text()


@pytest.mark.parametrize(
    "address",
    [
        "/schedule?period=2001",
        "/schedule?from=2030-01-01",
        "/schedule?at=2001-01-01",
        "/schedule?cycle=1&color=user",
        "/schedule?job=99999",
        "/schedule?job=33&run=1798199379",
        "/nodes?host=node0[1-2]&sort=-utilization",
        "/usage?measure=median_wait_seconds&by=slots,host&period=2m",
        "/usage?measure=utilization&by=hour,queue",
        "/usage?measure=max_memory_bytes&by=day&where=user=nobody",
    ],
)
def test_unusual_choices_are_drawn(cell_store, address):
    assert not Drawn(cell_store, address).refused


@pytest.mark.parametrize("cycle", [30, 77, 120])
def test_a_past_plan_is_drawn_with_the_cores_that_the_scheduler_wrote(cell_store, cycle):
    moment = view(cell_store, "cycles")[cycle - 1]["time"]
    figure = Drawn(cell_store, f"/schedule?cycle={cycle}&from={moment - 60}&to={moment + 9000}").find("gantt").figure
    planned = sum(row["cores"] for row in view(cell_store, "plan", cycle=cycle) if row["state"] == "RESERVING")
    assert sum(bottom - top for *_, top, bottom in boxes(figure, "RESERVING")) == planned > 0
    assert max(end for _, _, end, *_ in boxes(figure, "FINISHED")) <= moment


def test_endless_jobs_and_undated_reservations_are_said(tmp_path):
    lines = [
        f"1:1:RUNNING:{T}:{2**32 - 1 - T}:Q:all.q@n01:slots:2.000000\n",
        f"2:1:STARTING:{T + 600}:3600:Q:all.q@n01:slots:1.000000\n",
        "3:1:RESERVING:0:3600:Q:all.q@n01:slots:3.000000\n",
    ]
    page = Drawn(loaded_store(tmp_path, write(tmp_path / "schedule", "::::::::\n", *lines, "::::::::\n")), "/schedule")
    assert "1 reservation with no known start" in page.text("remarks")
    assert "1 job with no time limit" in page.text("remarks")
    figure = page.find("gantt").figure
    assert boxes(figure, "REMAINING")[0][2] >= figure["layout"]["xaxis"]["range"][1]


def test_clusters_are_kept_apart_and_usage_sums_them(tmp_path):
    store = new_store(tmp_path)
    for cluster, host, hours in (("east", "e1", 1), ("west", "w1", 2)):
        ingest(store, write(tmp_path / cluster, record(1, T, T + 3600 * hours, host=host)), cluster=cluster)
    hosts = [
        Drawn(store, f"/schedule{query}").find("gantt").figure["layout"]["yaxis"] for query in ("", "?cluster=east")
    ]
    assert [axis["ticktext"] for axis in hosts] == [["w1"], ["e1"]]
    assert Drawn(store, "/usage").text("headline").startswith("Core-hours 3 ")
    assert Drawn(store, "/usage?cluster=east").text("headline").startswith("Core-hours 1 ")
    other = Drawn(store, "/usage?cluster=east&measure=runs&by=queue&where=host=e1").follow("west")
    assert parse_qs(urlsplit(other.address).query) == {"cluster": ["west"], "measure": ["runs"], "by": ["queue"]}
    assert Drawn(store, "/jobs?cluster=east&show=limits&by=account").follow("west").text("limits").count("sge") == 1


def test_no_bar_is_lost_in_a_crowd(tmp_path, monkeypatch):
    starts = {job: T + job // 10 * 200 for job in range(1, 3001)}
    lines = [record(job, at, at + 1 + job % 90, host=f"n{job % 10}") for job, at in starts.items()]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    figure = Drawn(store, "/schedule").find("gantt").figure
    shapes = {int(query.split("&")[0][4:]) for query, *_ in boxes(figure, *JOBS)}
    pixels = picture(figure)
    assert 0 < len(shapes) < len(starts)
    assert all(strength_at(figure, pixels, starts[job], job % 10 + 0.5) for job in starts.keys() - shapes)

    monkeypatch.setattr(chart, "MOST_BARS", 1000)
    assert len(Drawn(store, "/schedule").find("heat-map").figure["data"][0]["z"]) == 10


def test_a_crowd_is_as_strong_as_the_hosts_are_full_and_what_a_filter_keeps_stands_out(tmp_path):
    """Each of 2 hosts runs 3,000 jobs, a minute apart: 15 s long on one, and 45 s on the other."""
    lines = [
        record(2 * n + host + 1, T + 60 * n, T + 60 * n + 15 + 30 * host, host=f"n{host}", user=f"u{n == 2000}")
        for n in range(3000)
        for host in (0, 1)
    ]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    period = f"from={T}&to={T + 180_000}"
    pixels = picture(Drawn(store, f"/schedule?{period}").find("gantt").figure)
    # The earliest 500 of the longer jobs are shapes, and lie in the first sixth.
    assert list(pixels[[0, -1], 300:].mean(axis=1)) == pytest.approx([15 / 60, 45 / 60], abs=0.02)
    pixels = picture(Drawn(store, f"/schedule?{period}&user=uFalse").find("gantt").figure)
    assert pixels[0].min() == 1


def test_overview_and_schedule_leave_out_a_job_that_has_ended_though_the_last_plan_books_it(cell_store):
    """The last plan of the capture has 15 jobs on 43 cores. By its record, job 209 gave up its one core before."""
    assert "Busy 42 cores · 95% 14 jobs running" in Drawn(cell_store, "/").text("now")
    schedule = Drawn(cell_store, "/schedule")
    assert "14 jobs running" in schedule.text()
    assert "<b>42</b> of 44 cores now" in str(schedule.find("gantt").figure["layout"]["annotations"])


def test_a_host_whose_queues_overbook_it_is_flagged(cell_store):
    """node01 has 4 slots in all.q and 2 in each of three more queues, and the scheduler booked up to 10 at once."""
    assert "node01 ran more than it has cores for" in Drawn(cell_store, "/").text("attention")
    assert "More was allocated than it has" in Drawn(cell_store, "/nodes?host=node01").text("ranking")
    assert "more was placed on it than fits: node01" in Drawn(cell_store, "/schedule").text("remarks")


def test_the_data_page_shows_problems_rejects_and_unmatched_capacity(tmp_path):
    source = write(tmp_path / "accounting", record(1, T, T + 60), "not:a:record\n", record(2, T, T + 60))
    store = loaded_store(tmp_path, source, settings='[[capacity]]\nhosts = "typo1"\ncores = 4\n')
    page = Drawn(store, "/data", problems=lambda: ["/var/log/x: cannot be read"])
    assert "accounting:2" in page.text("rejects")
    assert "/var/log/x: cannot be read" in page.text()
    assert "capacity[1]: no source names" in page.text()
    site = Site(store, problems=lambda: ["/var/log/x: cannot be read"])
    assert create_app(site).test_client().get("/_status").json["text"] == "A source cannot be read"


def test_the_hour_that_repeats_has_two_ticks():
    night = Period(epoch("2026-10-25T01:00:00+02:00"), epoch("2026-10-25T04:00:00+01:00"))
    ticks = time_ticks(night, Clock(Calendar(ZoneInfo("Europe/Berlin")), night.end), 4)
    assert list(ticks.values()) == ["01:00", "02:00", "02:00", "03:00"]
