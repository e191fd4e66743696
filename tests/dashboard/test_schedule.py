"""Where the schedule puts its bars, in every mode and at every size."""

import json
from itertools import combinations

import plotly.graph_objects as go
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serfboard.dashboard.figures.bands import SET_ASIDE, in_sight
from serfboard.dashboard.frame.context import PageContext, Screen, Site
from serfboard.dashboard.frame.urls import Url
from serfboard.dashboard.pages.schedule import chart
from serfboard.dashboard.pages.schedule import scene as scenes
from serfboard.dashboard.pages.schedule.stretch import stretch_of
from tests.dashboard.browsing import Drawn, boxes, picture, strength_at
from tests.support import epoch, loaded_store, record, write

T = epoch("2026-03-10T00:00:00Z")
CAPTURED = epoch("2026-12-25T11:48:00Z")


def scene_of(store, query):
    visit = PageContext(Site(store), store.snapshot(), Url.parse("/schedule", query), Screen(), one_cluster=True)
    return scenes.Scene(visit, stretch_of(visit))


def lanes(store, query):
    """The lanes of each job that has started, counted from the top of their band."""
    layout, found = scene_of(store, query).layout, {}
    names = [(band, lane) for band, height in layout.bands["band", "height"].rows() for lane in range(height)]
    for box in layout.boxes.drop_nulls("job_id").to_dicts():
        if box["state"] != "RESERVING":
            key = (box["job_id"], box["task_id"] or "1", box["start"])
            found.setdefault(key, set()).update(names[box["top"] : box["top"] + box["height"]])
    return found


@settings(max_examples=15)
@given(
    st.sampled_from(["host", "queue", "job"]),
    st.sampled_from(["cores", "gpus", "memory", "licence", "pe"]),
    st.sampled_from(["", "60", "95", "130"]),
    st.integers(0, 300),
)
def test_bars_never_overlap_and_none_is_dropped_in_any_mode(cell_store, by, resource, cycle, start):
    scene = scene_of(cell_store, f"by={by}&resource={resource}&cycle={cycle}&from={CAPTURED + start}")
    wanted = scene.question(scene.stretch.window).frame.filter(in_sight(scene.stretch.window))
    if scene.layout is None:
        assert wanted.is_empty()
        return
    drawn = scene.layout.boxes.filter(scene.layout.boxes["state"] != SET_ASIDE)
    for a, b in combinations(drawn["start", "until", "top", "height"].rows(), 2):
        assert a[1] <= b[0] or b[1] <= a[0] or a[2] + a[3] <= b[2] or b[2] + b[3] <= a[2]
    jobs, shown = (set(frame["job_id", "task_id"].rows()) for frame in (wanted, drawn))
    if by == "job":
        assert shown <= jobs
        assert scene.job_rows.filter(~scene.job_rows["band"].str.starts_with("@")).height == len(jobs)
    else:
        assert shown == jobs


@pytest.mark.parametrize("by", ["host", "queue"])
def test_a_job_keeps_its_lanes_through_pan_zoom_and_replay(cell_store, by):
    whole = lanes(cell_store, f"by={by}&period=all")
    for query in (f"from={CAPTURED + 200}&to={CAPTURED + 230}", "cycle=58", f"cycle=130&from={CAPTURED + 320}"):
        part = lanes(cell_store, f"by={by}&{query}")
        assert len(part) > 15
        for (job, task, start), own in part.items():
            # A job that is still starting gets a slightly later start from its record.
            assert [whole[key] for key in whole if key[:2] == (job, task) and abs(key[2] - start) < 5] == [own]


def test_lanes_hold_on_a_host_that_is_never_empty_though_only_recent_history_is_packed(tmp_path, monkeypatch):
    monkeypatch.setattr(scenes, "LOOKBACK_BARS", 100)
    lines = [record(n + 1, T + n * 600, T + n * 600 + 900 + n * 7919 % 2000) for n in range(500)]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    queries = [f"from={T + first * 600}&to={T + 300 * 600}" for first in (215, 250, 280)]
    assert scene_of(store, queries[0]).history.height < 250
    wide, *narrow = (lanes(store, query) for query in queries)
    assert all(part.items() <= wide.items() and part for part in narrow)


def test_every_job_on_two_thousand_hosts_is_drawn_and_can_be_clicked(tmp_path):
    starts = {job: T + job // 2000 * 3000 + job % 7 * 100 for job in range(2000, 8000)}
    lines = [record(job, at, at + 2000, slots=4, host=f"n{job % 2000}") for job, at in starts.items()]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    page = Drawn(store, "/schedule")
    figure = page.find("gantt").figure
    image = picture(figure)
    pixels = starts.keys() - {int(query.split("&")[0][4:]) for query, *_ in boxes(figure, "FINISHED")}
    assert "6,000 bars" in page.text("remarks")
    assert all(strength_at(figure, image, starts[job] + 1000, job % 2000 * 4 + 2) for job in pixels)
    job = max(pixels)
    assert f"Job {job}" in Drawn(store, f"/schedule?spot={starts[job] + 1000},{job % 2000 * 4 + 2}").text()


def test_a_trace_with_no_hosts_packs_into_one_band_as_tall_as_its_peak(tmp_path, monkeypatch):
    jobs = [(n, T + n * 50, T + n * 50 + 100 + n * 37 % 900, 2 ** (n * 5 % 11)) for n in range(1, 301)]
    keys = ("job_id", "started", "ended", "cores")
    lines = [json.dumps({"event": "job_completed", **dict(zip(keys, job, strict=True))}) + "\n" for job in jobs]
    store = loaded_store(tmp_path, write(tmp_path / "trace.jsonl", *lines))
    page = Drawn(store, "/schedule")
    figure = page.find("gantt").figure
    peak = max(sum(cores for _, start, end, cores in jobs if start <= job[1] < end) for job in jobs)
    assert (figure["layout"]["yaxis"]["ticktext"], figure["layout"]["yaxis"]["range"]) == (["Cluster"], [peak, 0])
    area = sum((end - start) * (bottom - top) for _, start, end, top, bottom in boxes(figure, "FINISHED"))
    assert area == sum((end - start) * cores for _, start, end, cores in jobs)
    assert "No record names a host" in page.text("remarks")
    monkeypatch.setattr(chart, "MOST_BARS", 100)
    assert len(Drawn(store, "/schedule").find("heat-map").figure["data"][0]["z"]) == 1


@pytest.mark.parametrize(
    "query", ["by=job&against=previous&resource=memory", "at=2001-01-01&against=previous&pick=node01&reservation=77"]
)
def test_unusual_choices_give_valid_figures(cell_store, query):
    go.Figure(Drawn(cell_store, f"/schedule?{query}").find("gantt").figure)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("by=rack", 'by "rack"'),
        ("resource=gpu", 'did you mean "gpus"'),
        ("pick=mars", "No host is named mars"),
        ("against=soon", "is not a time"),
        ("against=previous&change=grew", 'change "grew"'),
    ],
)
def test_a_bad_choice_is_explained(cell_store, query, message):
    assert message in Drawn(cell_store, f"/schedule?{query}").text()
