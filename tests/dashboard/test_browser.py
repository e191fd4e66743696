"""Each page in Chromium, against the real server."""

import csv
from contextlib import contextmanager
from itertools import combinations

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from serfboard.dashboard.pages.reservations import room
from tests.dashboard.browsing import SCREEN, boxes
from tests.support import epoch, ingest, loaded_store, one, record, view, write

T = epoch("2026-03-10T00:00:00Z")
_WATCH_FADING = """() => {
    window.opacities = new Set();
    setInterval(() => document.querySelectorAll(".slot[data-dash-is-loading] > .card")
        .forEach((card) => opacities.add(getComputedStyle(card).opacity)), 5);
}"""


@pytest.fixture(scope="module")
def shared_tab(browsing, cell_store):
    with browsing(cell_store, invented=True) as tab:
        yield tab


@pytest.fixture
def tab(shared_tab):
    yield shared_tab
    shared_tab.check()


def test_the_overview_divides_capacity_as_the_views_do(tab, cell_store):
    page = tab.open("")
    hosts = view(cell_store, "hosts")
    for part in ("busy", "held", "down", "idle"):
        assert page.inner_text(f"#now-{part} .figure-value") == str(sum(host[f"{part}_cores"] for host in hosts))
    busy = next(trace for trace in tab.chart("capacity-chart")["data"] if trace.get("name") == "busy")
    area = sum(cores * (end - start) for cores, start, end in zip(busy["y"], busy["x"], busy["x"][1:], strict=False))
    assert area == pytest.approx(one(cell_store, "utilization")["busy_core_seconds"], rel=0.001)
    assert page.locator(".js-plotly-plot").evaluate("chart => chart._context.showSendToCloud") is False
    expect(page.locator(".bar")).to_contain_text("invented data")


def test_the_schedule_draws_the_plan_and_a_click_opens_the_job(tab, cell_store):
    page = tab.open("schedule")
    figure = tab.chart("gantt")
    reserved = boxes(figure, "RESERVING")
    plan = [row for row in view(cell_store, "plan") if row["state"] == "RESERVING"]
    assert sum((end - start) * (low - top) for _, start, end, top, low in reserved) == sum(
        (row["end"] - row["start"]) * row["cores"] for row in plan
    )
    for a, b in combinations(boxes(figure, "FINISHED", "RUNNING", "REMAINING", "RESERVING", "STARTING"), 2):
        assert a[2] <= b[1] or b[2] <= a[1] or a[4] <= b[3] or b[4] <= a[3]

    _, start, end, top, low = next(box for box in reserved if box[0].startswith("job=232"))
    tab.hover("gantt", start + 10, (top + low) / 2)
    expect(page.locator(".hoverlayer")).to_contain_text("Reserving · corin · genomics")
    tab.press("gantt", start + 10, (top + low) / 2)
    assert tab.parameters["job"] == "232"
    expect(page.locator(".drawer")).to_contain_text("Promised start")
    expect(page.locator(".drawer")).to_contain_text("6 cores")

    tab.drag("gantt", (start - 100, 10), (end, 10))
    assert tab.parameters["job"] == "232"
    assert int(tab.parameters["from"]) == pytest.approx(start - 100, abs=3)
    assert tab.chart("gantt")["layout"]["xaxis"]["range"] == [int(tab.parameters[edge]) for edge in ("from", "to")]
    page.go_back()
    tab.settle()
    assert tab.chart("gantt")["layout"]["xaxis"]["range"] == figure["layout"]["xaxis"]["range"]
    page.keyboard.press("Escape")
    expect(page.locator(".drawer")).to_have_count(0)


def test_shift_dragging_pans_and_a_double_click_returns(tab):
    page = tab.open("schedule")
    start, end = tab.chart("gantt")["layout"]["xaxis"]["range"]
    page.keyboard.down("Shift")
    tab.drag("gantt", (end - 30, 20), (end - 130, 20))
    page.keyboard.up("Shift")
    assert [int(tab.parameters[edge]) for edge in ("from", "to")] == pytest.approx([start + 100, end + 100], abs=3)
    with page.expect_navigation():
        page.mouse.dblclick(*tab.point("gantt", end, 20))
    assert tab.parameters == {}


def test_filters_keep_a_users_jobs_and_a_list_of_hosts(tab, cell_store):
    page = tab.open("schedule")
    tab.choose("User", "corin")
    jobs = {row["job_id"] for row in view(cell_store, "plan", where=["user=corin", "state=RESERVING"])}
    patterned = [t for t in tab.chart("gantt")["data"] if t.get("name") == "RESERVING" and "pattern" in t["marker"]]
    assert {query.split("&")[0][4:] for trace in patterned for query in trace["customdata"]} == jobs != set()
    page.click('[data-menu="Host"] summary')
    page.fill('[data-menu="Host"] input', "node0[5-6]")
    page.keyboard.press("Enter")
    tab.settle()
    assert tab.parameters == {"user": "corin", "host": "node0[5-6]"}
    assert page.locator("#gantt .ytick").all_text_contents() == ["node05", "node06"]


def test_fair_share_lists_the_tree_and_folds_it(tab, cell_store):
    page = tab.open("fairshare")
    nodes = view(cell_store, "fairshare")[1:]
    expected = [[node["path"].split("/")[-1], f"{node['target']:.1%}", f"{node['actual']:.1%}"] for node in nodes]
    assert [row[:3] for row in tab.rows("tree")] == expected
    expect(page.locator("#tree")).to_contain_text("From the scheduler")
    tab.click('#tree a:text-is("amara")')
    history = view(cell_store, "share_history", where=["path=/science/astro/amara"])
    assert tab.chart("share-0")["data"][1]["y"] == [row["actual"] for row in history if row["actual"] is not None]
    tab.click('#tree a[title="Fold"]')
    assert len(tab.rows("tree")) == sum(not node["path"].startswith("/science/") for node in nodes)


def test_the_heat_map_is_the_utilization_of_each_host_and_leads_to_its_jobs(tab, cell_store):
    tab.open("nodes")
    heat, down, failed = tab.chart("heat-map")["data"]
    steps = view(cell_store, "utilization", by="time", where=["host=node04"], step=f"{heat['dx']}s")
    assert [share for share in heat["z"][3] if share is not None] == pytest.approx(
        [row["busy_core_seconds"] / row["capacity_core_seconds"] for row in steps if row["capacity_core_seconds"]],
        abs=0.001,
    )
    assert sorted(down["base"]) == sorted(row["start"] for row in view(cell_store, "outages"))
    assert failed["x"]
    shares = {row["host"]: f"{row['utilization']:.0%}" for row in view(cell_store, "utilization", by="host")}
    assert {row[0]: row[3] for row in tab.rows("ranking")} == shares
    tab.press("heat-map", heat["x0"] + 40 * heat["dx"], 3.5)
    assert "/schedule?" in tab.page.url
    assert tab.parameters["host"] == "node04"


def test_usage_adds_up_downloads_and_drills_down(tab, cell_store):
    page = tab.open("usage?measure=core_seconds")
    tab.choose("By", "User")
    assert sum(sum(trace["y"]) for trace in tab.chart("usage-chart")["data"]) == pytest.approx(10054)
    used = {row["user"]: row["core_seconds"] for row in view(cell_store, "usage", by="user")}
    assert {row[0]: float(row[2].replace(",", "")) for row in tab.rows("groups")} == used
    with page.expect_download() as download:
        page.click("#groups .download > a")
    text = download.value.path().read_text(encoding="utf-8-sig")
    assert {row["User"]: float(row["Core-seconds"]) for row in csv.DictReader(text.splitlines())} == used
    assert page.locator("#groups .download .menu-item").count() == 5 + 6

    tab.click('#groups a:text-is("amara")')
    first = tab.rows("jobs")
    tab.click('#jobs a:text-is("Next")')
    second = tab.rows("jobs")
    assert len(first) == 25
    assert {row[2] for row in first + second} == {"amara"}
    assert second
    assert second[0] not in first


@pytest.mark.parametrize(("path", "theme"), [("", "light"), ("reservations?job=232", "dark")])
def test_axe_finds_nothing_serious(tab, path, theme):
    tab.page.emulate_media(color_scheme=theme)
    found = Axe().run(tab.open(path)).response["violations"]
    tab.page.emulate_media(color_scheme="light")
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


def test_a_custom_period_and_the_theme_can_be_chosen(tab):
    page = tab.open("nodes")
    page.click('[data-menu="Period"] summary')
    page.fill('input[name="from"]', "2026-12-25T11:50")
    page.fill('input[name="to"]', "2026-12-25T11:53")
    tab.click("text=Apply")
    assert tab.chart("heat-map")["layout"]["xaxis"]["range"] == [epoch(f"2026-12-25T11:{m}Z") for m in (50, 53)]

    def ink(color):
        expect(page.locator(".xtick text").first).to_have_css("fill", color)

    ink("rgb(97, 106, 123)")
    page.emulate_media(color_scheme="dark")
    ink("rgb(145, 153, 170)")
    page.click("button.theme")
    ink("rgb(97, 106, 123)")


def test_the_data_page_counts_the_capture(tab):
    page = tab.open("/data")  # a second slash is a common slip
    expect(page).to_have_title("Data · serfboard")
    expect(page.locator("#coverage")).to_contain_text("Scheduler cycles154")
    expect(page.locator("#rejects")).to_contain_text("No line was rejected")


def test_under_a_prefix_markup_stays_text_new_data_keeps_the_zoom_and_a_crowd_is_clickable(browsing, tmp_path):
    name, user, project = "<b>bold %{x}", "<i>eve", "<a href=x>p"
    lines = [record(1, T, T + 3600, name=name, user=user, project=project)]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    with browsing(store, prefix="/hpc/") as tab:
        page = tab.open(f"schedule?from={T}&to={T + 9000}")
        expect(page.locator("#gantt")).to_contain_text(f"1 {user}")
        expect(page.locator("#schedule")).to_contain_text(project)
        tab.hover("gantt", T + 1800, 0.5)
        expect(page.locator(".hoverlayer")).to_contain_text(f"1 {name}")
        tab.press("gantt", T + 1800, 0.5)
        expect(page.locator(".drawer")).to_contain_text(name)

        chosen = tab.parameters
        crowd = [record(10 + n, T + n // 100 * 200, T + n // 100 * 200 + 150, host=f"c{n % 100}") for n in range(3000)]
        page.evaluate(_WATCH_FADING)
        ingest(store, write(tmp_path / "accounting", *lines, *crowd))
        expect(page.locator("#remarks")).to_contain_text("3,001 bars")
        assert page.evaluate("[...opacities]") == ["1"]
        tab.settle()
        assert tab.parameters == chosen
        assert tab.chart("gantt")["layout"]["xaxis"]["range"] == [T, T + 9000]
        expect(page.locator(".drawer")).to_contain_text(name)

        # Host c20 is the 21st band. Its job from 5,000 s on, number 10 + 25 * 100 + 20, is among the pixels.
        assert not any(query.startswith("job=2530&") for query, *_ in boxes(tab.chart("gantt"), "FINISHED"))
        tab.press("gantt", T + 5075, 20.5)
        expect(page.locator(".drawer h2")).to_have_text("Job 2530")
        tab.drag("gantt", (T + 1000, 10.5), (T + 4000, 19.5))
        assert tab.chart("gantt")["layout"]["yaxis"]["ticktext"] == [f"c{n}" for n in range(10, 20)]


@contextmanager
def cards_asked(page):
    asked = []

    def note(request):
        if request.method == "POST" and isinstance(name := request.post_data_json["inputs"][0]["id"], dict):
            asked.append(name["card"])

    page.on("request", note)
    yield asked
    page.remove_listener("request", note)


def test_a_card_redraws_alone_and_its_links_keep_what_other_cards_chose(tab):
    page = tab.open("reservations")
    with cards_asked(page) as asked:
        tab.click('#room a:text-is("Hosts")')
        tab.click('#accuracy a:text-is("Queue")')
    assert sorted(asked) == ["bar", "reservations/accuracy", "reservations/room"]  # the cluster menu keeps `by`
    assert tab.parameters == {"room": "host", "by": "queue"}
    tab.open("schedule")
    with cards_asked(page) as asked:
        tab.click('[title="Previous plan"]')
    assert sorted(asked) == ["bar", "schedule/chart"]


def test_a_card_fails_alone(tab, monkeypatch):
    monkeypatch.setattr(room, "_by_limit", None)
    page = tab.open("reservations?sort=luck")
    said = sorted(page.locator("main [role=alert] p:first-of-type").all_text_contents())
    assert [text.split(" here")[0].split(".")[0] for text in said] == ["Something failed", 'Unknown sort "luck"']
    expect(page.locator("#held-now")).to_contain_text("2")
    tab.click("text=Undo its choices")
    assert len(tab.rows("jobs")) == 8


def test_a_selection_comes_as_a_patch_and_a_double_click_on_a_bar_zooms_out(tab):
    page = tab.open("schedule?from=2026-12-25T11:50&to=2026-12-25T12:00&job=33")
    _, start, end, top, low = next(
        box for box in boxes(tab.chart("gantt"), "RESERVING") if box[0].startswith("job=232")
    )
    with page.expect_response(lambda one: "schedule/chart" in (one.request.post_data or "")[:400]) as answer:
        tab.press("gantt", start + 10, (top + low) / 2)
    outlines = [shape for shape in tab.chart("gantt")["layout"]["shapes"] if shape.get("name") == "selected"]
    assert {(shape["x0"], shape["x1"]) for shape in outlines} == {(start, end)}
    assert "hovertext" not in answer.value.text()

    page.keyboard.press("Escape")
    tab.settle()
    tab.hover("gantt", start + 10, (top + low) / 2)
    page.mouse.dblclick(*tab.point("gantt", start + 10, (top + low) / 2), delay=60)
    tab.settle()
    assert tab.parameters == {}


@pytest.mark.parametrize("width", [400, 800])
def test_menus_and_the_drawers_close_button_stay_within_a_narrow_window(tab, width):
    tab.page.set_viewport_size({"width": width, "height": 900})
    try:
        for menu in tab.open("usage").locator(".controls details.menu").all():
            menu.locator("summary").click()
            tab.page.wait_for_function("menu => menu.lastChild.style.translate", arg=menu.element_handle())
            box = menu.locator(".menu-body").bounding_box()
            assert 0 <= box["x"] <= width - box["width"]
            tab.page.keyboard.press("Escape")
        tab.open("schedule?job=232").locator(".drawer .end").first.click(trial=True, timeout=5000)
    finally:
        tab.page.set_viewport_size(SCREEN["viewport"])


def test_the_column_that_a_table_is_sorted_by_stays_in_sight_beside_the_drawer(tab):
    tab.page.set_viewport_size({"width": 1100, "height": 900})
    page = tab.open("reservations?job=232")
    column, card = (page.locator(part).bounding_box() for part in ('#jobs th:has-text("Drain cost")', "#jobs"))
    page.set_viewport_size(SCREEN["viewport"])
    assert column["x"] + column["width"] <= card["x"] + card["width"]


@pytest.mark.parametrize(
    "answer", [{"status": 403}, {"status": 302, "headers": {"Location": "/login"}}, {"body": "<form>"}]
)
def test_a_sign_in_that_expired_at_the_web_server_is_called_that(tab, answer):
    page = tab.open("data")
    page.route("**/_status*", lambda route: route.fulfill(**answer))
    expect(page.locator("#freshness")).to_have_text("Signed out: sign in again")
    page.unroute("**/_status*")
    expect(page.locator("#freshness")).to_contain_text("ago")
    tab.faults.clear()  # the browser logs each refusal
