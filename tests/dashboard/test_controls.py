"""The controls of the Schedule and Jobs pages in Chromium, against the views."""

from collections import Counter
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import boxes
from tests.support import one, view


@pytest.fixture(scope="module")
def shared_tab(browsing, cell_store):
    with browsing(cell_store) as tab:
        yield tab


@pytest.fixture
def tab(shared_tab):
    yield shared_tab
    shared_tab.check()


def clock(time):
    return f"{datetime.fromtimestamp(time, UTC):%H:%M:%S}"


def reserved(tab):
    """The height of each job's reservation."""
    heights = Counter()
    for query, _, _, top, bottom in boxes(tab.chart("gantt"), "RESERVING"):
        heights[query.split("&")[0][4:]] += bottom - top
    return heights


def planned(store, name="plan", column="cores", **selection):
    amounts = Counter()
    for row in view(store, name, **selection):
        amounts[row["job_id"]] += row[column] * (row["state"] == "RESERVING" and row["start"] is not None)
    return +amounts


def slide(tab, name, fraction):
    track = tab.page.locator(f"#{name}").bounding_box()
    tab.page.mouse.move(track["x"] + 2, track["y"] + 2)
    tab.page.mouse.down()
    tab.page.mouse.move(track["x"] + fraction * track["width"], track["y"] + 2, steps=2)
    tab.page.mouse.up()
    return tab.settle()


def test_the_slider_and_the_steps_replay_plans_and_two_can_be_compared(tab, cell_store):
    page, known = tab.open("schedule"), one(cell_store, "coverage")
    slide(tab, "replay", 0.68)
    at = int(tab.parameters["at"])
    assert at == pytest.approx(known["first_cycle"] + 0.68 * (known["last"] - known["first_cycle"]), abs=2)
    assert reserved(tab) == planned(cell_store, at=str(at)) != {}
    cycle = view(cell_store, "plan", at=str(at))[0]["cycle"] - 1
    tab.click('[title="Previous plan"]')
    assert reserved(tab) == planned(cell_store, cycle=cycle)
    expect(page.locator('[data-menu="Plan as of"]')).to_contain_text(
        clock(view(cell_store, "cycles")[cycle - 1]["time"])
    )

    tab.click("text=Compare plans")
    slide(tab, "against", 0.9)
    changes = view(cell_store, "plan_changes", cycle=cycle, start=tab.parameters["against"])
    for change, jobs in Counter(row["change"] for row in changes).items():
        expect(page.locator("#differences")).to_contain_text(f"{jobs} {change}")
    moved = [row for row in changes if row["change"] == "moved"]
    tab.click('#changes a:text-is("Moved")')
    assert [row[1].partition(".")[0] for row in tab.rows("changes")] == [row["job_id"] for row in moved] != []
    outlines = next(trace for trace in tab.chart("gantt")["data"] if trace.get("name") == "earlier")
    assert {row["old_start"] for row in moved} - {None} <= set(outlines["x"][::6])

    page.focus("#replay")
    page.keyboard.press("End")
    tab.settle()
    assert not {"at", "cycle"} & set(tab.parameters)


def test_a_jobs_slips_are_marks_that_lead_to_their_plan(tab, cell_store):
    moves = [move for move in view(cell_store, "moves") if move["job_id"] == "162"]
    page = tab.open("schedule?job=162")
    assert page.locator(".mark").count() == len(moves) > 0
    number = int(page.locator(".mark.numbered").first.inner_text())
    listed = page.locator("#moves li").nth(number - 1).locator("a").first.get_attribute("href")
    tab.click(".mark.numbered")
    assert f"at={tab.parameters['at']}" in listed
    promise = [move["promised_start"] for move in moves if move["time"] <= int(tab.parameters["at"])][-1]
    assert {box[1] for box in boxes(tab.chart("gantt"), "RESERVING") if box[0] == "job=162"} == {promise}


def test_rows_resources_and_colors_can_be_chosen(tab, cell_store):
    page = tab.open("schedule")
    traces, waiting = tab.chart("gantt")["data"], one(cell_store, "waiting")
    expect(page.locator("#gantt")).to_contain_text(f"{waiting['cores']} cores wanted by {waiting['jobs']} waiting jobs")
    edges, cores = next((trace["x"], trace["y"]) for trace in traces if trace.get("name") == "queued")
    area = sum(mean * (end - start) for mean, start, end in zip(cores, edges, edges[1:], strict=False))
    backlog = one(cell_store, "backlog", start=str(edges[0]), end=str(edges[-1]))
    assert area == pytest.approx(backlog["queued_core_seconds"], rel=0.001)

    tab.click('#rows a:text-is("Queues")')
    assert {"all.q", "gpu.q", "short.q"} <= set(page.locator("#gantt .ytick").all_text_contents())
    assert reserved(tab) == planned(cell_store)
    tab.choose("Resource", "licence")
    assert reserved(tab) == planned(cell_store, "allocations", "amount", where=["resource=licence"]) != {}
    tab.click('#rows a:text-is("Jobs")')
    assert "162 bodhi" in page.locator("#gantt .ytick").all_text_contents()
    tab.choose("Color", "State")
    assert Counter(trace.get("name") for trace in tab.chart("gantt")["data"])["RESERVING"] == 1
    assert tab.parameters == {"by": "job", "resource": "licence", "color": "state"}


def test_selected_hosts_tell_when_their_last_job_ends_and_a_reservation_opens(tab, cell_store):
    page, plan = tab.open("schedule?from=2026-12-25T11:55&to=2026-12-25T12:20"), view(cell_store, "plan")
    tab.click('#gantt .ytick text:text-is("node02")')
    tab.click('#gantt .ytick text:text-is("node06")')
    assert [row[0] for row in sorted(tab.rows("last-jobs"))] == ["node02", "node06"]
    page.fill('.drawer input[name="pick"]', "node[04-05]")
    page.keyboard.press("Enter")
    tab.settle()
    last = max(row["end"] for row in plan if row["host"] in ("node04", "node05"))
    expect(page.locator(".drawer .figure-value")).to_have_text(clock(last))

    query, start, end, top, bottom = max(boxes(tab.chart("gantt"), "SET_ASIDE"), key=lambda box: box[1])
    tab.press("gantt", (start + end) / 2, (top + bottom) / 2)
    rows = [row for row in view(cell_store, "advance_reservations") if row["start"] == start]
    assert tab.page.url.endswith(query)
    expect(page.locator(".drawer h2")).to_have_text(rows[0]["name"])
    expect(page.locator(".drawer")).to_contain_text(f"Size{sum(row['cores'] for row in rows)} cores")


def test_a_search_leads_to_a_job_and_on_to_its_user_and_their_runs(tab, cell_a, cell_store):
    page = tab.open("data")
    page.keyboard.press("/")
    page.keyboard.type("33")
    page.keyboard.press("Enter")
    tab.settle()
    expect(page).to_have_title("Job 33 · serfboard")
    assert sum(int(row[2]) for row in tab.rows("hosts")) == 24
    assert len(tab.rows("events")) == len(view(cell_store, "events", where=["job_id=33"]))
    assert page.inner_text("#source .source > code") in (cell_a / "accounting").read_text().splitlines()
    expect(page.locator("#promise")).to_contain_text("than first promised")

    tab.click('#about a:text-is("amara")')
    shares = view(cell_store, "fairshare", where=["user=amara"])
    assert [row[:3] for row in tab.rows("share")] == [
        [s["path"], f"{s['target']:.1%}", f"{s['actual']:.1%}"] for s in shares
    ]
    tab.click('#runs th a:text-is("Cores")')
    runs = view(cell_store, "runs", where=["user=amara"])
    assert [int(row[9]) for row in tab.rows("runs")] == sorted((run["cores"] for run in runs), reverse=True)[:50]


def test_the_grid_pages_and_filters_and_the_tabs_show_their_views(tab, cell_store):
    tab.open("jobs?sort=job_id")
    runs = sorted(view(cell_store, "runs"), key=lambda run: int(run["job_id"]))
    tab.click('#runs a:text-is("Next")')
    assert [row[0].partition(".")[0] for row in tab.rows("runs")] == [run["job_id"] for run in runs[50:100]]
    tab.choose("Outcome", "Timeout")
    assert [row[0] for row in tab.rows("runs")] == [run["job_id"] for run in runs if run["outcome"] == "timeout"]

    tab.open("jobs?show=waiting")
    kinds = view(cell_store, "categories")
    assert [(row[0], int(row[1])) for row in tab.rows("categories")] == [(k["category"], k["jobs"]) for k in kinds[:25]]
    tab.click("#categories a.request")
    assert sum(int(row[4]) for row in tab.rows("waiting-jobs")) == kinds[0]["jobs"]

    tab.click('#tabs a:text-is("Wait times")')
    waits = view(cell_store, "usage", by="queue,size", measures="expansion_factor")
    assert {(*row[:2], row[-1]) for row in tab.rows("waits")} == {
        (row["queue"], row["size"], f"{row['expansion_factor']:.1f}×") for row in waits if row["expansion_factor"]
    }
    tab.click('#tabs a:text-is("Time limits")')
    spare = Counter()
    for run in runs:
        if run["time_limit_seconds"] and run["wall_seconds"] is not None and run["ended"]:
            spare[run["user"]] += run["cores"] * max(0, run["time_limit_seconds"] - run["wall_seconds"])
    assert [row[0] for row in tab.rows("limits")] == [user for user, _ in spare.most_common()]
    tab.click('#tabs a:text-is("Efficiency")')
    used = view(cell_store, "usage", by="user", measures="memory_efficiency")
    assert {row[0] for row in tab.rows("efficiency") if row[3] != "–"} == {
        r["user"] for r in used if r["memory_efficiency"]
    }


def test_a_search_that_opens_its_one_match_leaves_the_way_back_and_a_new_tab_gets_every_choice(tab):
    page = tab.open("reservations?room=host")
    page.fill(".search input", "amara")
    page.keyboard.press("Enter")
    expect(page).to_have_title("User amara · serfboard")
    page.go_back()
    tab.settle()
    assert tab.parameters == {"room": "host"}
    with page.context.expect_page() as other:
        page.click('#accuracy a:text-is("Queue")', modifiers=["Control"])
    other.value.wait_for_url("**/reservations?room=host&by=queue")
    other.value.close()
