"""The two questions, walked in Chromium from the first page; and what the pages say of made-up plans."""

import csv

import plotly.graph_objects as go
import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import Drawn
from tests.queries.plans import HOUR, T, cycle, job, planned_store, reserve, run
from tests.support import view, write


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Job 9 wants both hosts and has waited for 30 h. For 7 h it holds 6 cores; then job 5 is put ahead of it."""
    folder = tmp_path_factory.mktemp("drain")
    running = run(1, -HOUR, 8 * HOUR), run(2, -HOUR, 8 * HOUR, cores=2, host="n02")
    first = reserve(9, 8 * HOUR), reserve(9, 8 * HOUR, host="n02")
    second = reserve(5, 8 * HOUR, 4 * HOUR), reserve(9, 12 * HOUR), reserve(9, 12 * HOUR, host="n02")
    submitted = T - 23 * HOUR
    log = [
        f"{at}:job_log:{at}:pending:{number}:-1:NONE::ada:head:0:1024:{at}:sim:ada:lab::dept:sge:new job\n"
        for number, at in ((9, submitted), (5, T + 7 * HOUR))
    ]
    plans = cycle(0, *running, *first), cycle(7 * HOUR, *running, *second)
    return planned_store(folder, *plans, beside=[write(folder / "reporting", *log)])


@pytest.fixture(scope="module")
def tab(browsing, store):
    with browsing(store, invented=True) as tab:
        yield tab


def test_why_a_job_slipped_is_one_click_from_the_first_page(tab):
    tab.open("")
    page = tab.click('#attention a:has-text("Job 9.1 is 4 h behind its promise")')
    expect(page.locator(".drawer")).to_contain_text("4 h later than first promised")
    expect(page.locator("#moves li")).to_contain_text(["Slipped 4 h"])
    expect(page.locator("#moves li p")).to_have_text("Job 5 took its place on n01.")
    line, numbers = tab.chart("promise-chart")["data"]
    assert (line["y"][0], line["y"][-1], numbers["text"]) == (T + 8 * HOUR, T + 12 * HOUR, ["1"])
    tab.click("#moves li p a")
    expect(page.locator(".drawer h2")).to_have_text("Job 5.1")


def test_why_cores_are_idle_is_two_clicks_from_the_first_page(tab):
    page = tab.open("")
    expect(page.locator(".sentence").first).to_contain_text("held so that reservations can start")
    tab.click("#now-held a")
    assert [(row[0], row[-3], row[-1]) for row in tab.rows("jobs")] == [("9.1", str(6 * 7), "6"), ("5.1", "0", "0")]
    assert tab.rows("room") == [["all.q", "6", "6", "6", "6", "0", "0", "0"]]
    tab.click("#jobs tbody a")
    expect(page.locator("#drain-cost")).to_contain_text("42 core-hours left idle so far")
    expect(page.locator("#drain-cost")).to_contain_text("6 cores are held for it now")
    with page.expect_download() as download:
        page.click('.drawer .download > a[href*="promises"]')
    rows = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert [row["Cause"] for row in rows] == ["", "displaced"]


def test_every_item_that_needs_attention_leads_to_a_page(store):
    page = Drawn(store, "/?attention=all")
    links = {page.all([a])[3]: a.href for a in page.all() if getattr(a, "className", "") == "finding"}
    assert {"Slipping", "Blocking", "Starving"} <= set(links)
    starving = Drawn(store, links["Starving"]).text("jobs")
    assert "30 h" in starving
    assert "42 core-hours" in Drawn(store, links["Blocking"]).text("drain-cost")


def test_plans_that_end_before_the_other_logs_are_stale(tmp_path):
    log = write(tmp_path / "reporting", f"{T + 2 * HOUR}:queue:all.q:n01:{T + 2 * HOUR}:\n")
    store = planned_store(tmp_path, cycle(0, run(1, -60, HOUR)), beside=[log])
    assert "Plans end 2 h before the other logs" in Drawn(store, "/").text("attention")


def test_a_run_shows_the_promise_that_led_to_it(tmp_path):
    plans = cycle(0, reserve(9, HOUR)), cycle(600, job(9, "STARTING", 600, HOUR)), cycle(900, reserve(9, 2 * HOUR))
    store = planned_store(tmp_path, *plans)
    assert "Started 50 min earlier than first promised" in Drawn(store, f"/schedule?job=9&run={T + 600}").text()
    assert "As first promised" in Drawn(store, "/schedule?job=9").text()


def test_each_choice_is_drawn_for_a_real_cell(cell_store):
    jobs = {row["state"]: row for row in view(cell_store, "reservations", where=["kind=job"]) if row["slips"]}
    choices = ("show=past&sort=slips&page=2&by=size", "room=host&show=starving&by=queue", "room=holes&sort=start")
    for state, choice in zip(("promised", "started", "dropped"), choices, strict=True):
        page = Drawn(
            cell_store, f"/reservations?{choice}&job={jobs[state]['job_id']}&task={jobs[state]['task_id'] or ''}"
        )
        assert "Slipped" in page.text("moves")
        go.Figure(page.find("promise-chart").figure)
    assert "No plan has reserved cores for this job" in Drawn(cell_store, "/reservations?job=nobody").text()
    assert 'sort "joy"' in Drawn(cell_store, "/reservations?sort=joy").text()
