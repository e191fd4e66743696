"""The Jobs page as the server draws it."""

import json

import polars as pl
import pytest

from serfboard.models.writer import committing
from tests.dashboard.browsing import Drawn
from tests.support import epoch, ingest, loaded_store, record, write

T = epoch("2026-03-10T00:00:00Z")
DAY = 86400


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    univa = record(3, T, T + 60).rstrip() + ":0:NONE:qsub -v KEY=hunter2 run.sh\n"
    lines = [
        record(1, T, T + 600, submitted=T - 60, failed=25, name="first"),
        record(
            1,
            T + 900,
            T + 2700,
            submitted=T - 60,
            name="first",
            host="n02",
            category="-l h_rt=7200,h_vmem=4G",
            maxvmem=2**30,
        ),
        record(1, T + 9 * DAY, T + 9 * DAY + 60, user="birch", name="second"),
        univa,
    ]
    event = {"event": "job_completed", "job_id": 4, "started": T, "ended": T + 5, "cores": 1, "command": "hunter2"}
    store = loaded_store(
        folder, write(folder / "accounting", *lines), write(folder / "events", json.dumps(event) + "\n")
    )
    listed = {"cluster": "default", "seen": T + 9 * DAY + 60, "user": "cedar", "submitted": T + 9 * DAY, "cores": 2}
    listed |= {"state": "waiting", "status": "PD", "source": 1, "line": 1, "queue": "long"}
    jobs = [
        listed | {"job_id": "7", "comment": "<b>No license", "attributes": '{"qos": "high", "nice": 0}'},
        listed | {"job_id": "8", "task_id": "2-8:3", "tasks": 3, "state": "held", "status": "H"},
    ]
    with committing(store) as transaction:
        transaction.append("jobs", pl.DataFrame(jobs))
    return store


def test_a_requeued_job_has_two_attempts_and_a_reused_id_is_another_job(store):
    latest = Drawn(store, "/jobs?job=1")
    assert "birch" in latest.text("about")
    assert "1 other job had this id:   first by alder" in latest.text()
    assert "Requeued" not in latest.text("attempts")

    first = Drawn(store, f"/jobs?job=1&run={T + 900}")
    assert "Requeued n01 10 min 0 2 Tue Mar 10, 00:15:00 Completed n02 30 min" in first.text("attempts")
    assert "Time 2 h 30 min 25%" in first.text("use")
    assert "4 GiB 1 GiB 25%" in first.text("use")
    assert "n02 all.q 1" in first.text("hosts")
    assert "line 2 all.q:n02:lab:alder:first:1:" in first.text("source")


@pytest.mark.parametrize("job", [3, 4])
def test_a_source_line_never_shows_a_command(store, job):
    page = Drawn(store, f"/jobs?job={job}")
    assert " line " in page.text("source")
    assert "hunter2" not in page.text()


def test_a_waiting_job_shows_the_schedulers_own_words(store):
    page = Drawn(store, "/jobs?job=7")
    assert "The scheduler says:   <b>No license" in page.text()
    assert "status:  PD Waiting for 1 min" in page.text("headline")
    assert page.text("attributes").endswith("qos high nice 0")
    assert "<b>No license" in Drawn(store, "/jobs?show=waiting&category=long, 2 cores").text("waiting-jobs")
    listing = Drawn(store, "/jobs")
    assert [listing.text(f"state-{name}") for name in ("waiting", "held")] == [
        "Waiting 1 2 cores PD  1",
        "Held 3 6 cores H  3",
    ]


def test_a_task_waits_only_if_the_listed_range_holds_it(store):
    assert "Held" in Drawn(store, "/jobs?job=8&task=5").text("headline")
    assert "No record, listing or plan names this job" in Drawn(store, "/jobs?job=8&task=6").text()
    assert "8.2-8:3" in Drawn(store, "/jobs?job=8").text("waiting-jobs")


def test_a_search_lists_what_several_clusters_have(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "a", record(1, T, T + 60)))
    ingest(store, write(tmp_path / "b", record(1, T, T + 90, user="birch")), cluster="west")
    links = [getattr(node, "href", "") for node in Drawn(store, "/jobs?q=1").all()]
    assert {"/jobs?job=1&cluster=default", "/jobs?job=1&cluster=west"} <= set(links)
    assert "User birch" in Drawn(store, "/jobs?q=birch").text()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("sort=-cores,1", 'column "cores,1"'),
        ("show=wait", "did you mean"),
        ("outcome=fine", 'outcome "fine"'),
        ("show=limits&by=host", 'by "host"'),
        ("user=' OR 1=1 --", "No runs match"),
        ("q=nobody", "Nothing matches"),
        ("page=99", "No more rows"),
    ],
)
def test_a_bad_choice_is_explained(store, query, message):
    assert message in Drawn(store, f"/jobs?{query}").text()
