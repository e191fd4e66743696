import pytest

from tests.ingest.reading import core_seconds, read, rejects, rows
from tests.support import CASES, epoch, expected, loaded_store, one, view


def store_of(case, folder, **options):
    return loaded_store(folder, CASES / case / "sacct.txt", **options)


@pytest.mark.parametrize("case", ["every-end-state", "line-break-in-a-name"])
def test_every_job_counts(case, tmp_path):
    store = store_of(case, tmp_path)
    usage = one(store, "usage")
    assert (usage["jobs"], usage["core_hours"]) == (expected(case)["jobs"], expected(case)["core_hours"])
    assert view(store, "rejects") == []


def test_typed_gpus_count_once():
    batch, right = read(CASES / "typed-gpus/sacct.txt"), expected("typed-gpus")
    assert (core_seconds(batch), rejects(batch)) == (right["core_hours"] * 3600, {})
    assert sum(gpus * wall for gpus, wall in rows(batch, "runs", "gpus", "wall_seconds")) == right["gpu_hours"] * 3600


@pytest.mark.parametrize("case", ["hardware-threads", "suspended-time"])
def test_utilization_counts_threads_and_leaves_out_suspension(case, tmp_path):
    store = store_of(case, tmp_path, settings='[[capacity]]\nhosts = "n01"\ncores = 8\n')
    assert one(store, "utilization")["utilization"] == expected(case)["utilisation_percent"] / 100


def test_the_two_waits_of_a_held_job_differ(tmp_path):
    run, right = one(store_of("held-before-eligible", tmp_path), "runs"), expected("held-before-eligible")
    assert run["wait_seconds"] == right["wait_since_submit_seconds"]
    assert run["eligible_wait_seconds"] == right["wait_since_eligible_seconds"]


def test_a_job_that_never_ends_is_an_estimate_up_to_its_limit(tmp_path):
    usage, right = one(store_of("job-that-never-ends", tmp_path), "usage"), expected("job-that-never-ends")
    assert usage["core_hours"] == right["final_core_hours"]
    assert usage["estimated_core_seconds"] == right["provisional_core_hours_at_most"] * 3600
    assert "runs for longer than its limit" in read(CASES / "job-that-never-ends/sacct.txt").notes[0]


def test_a_job_with_no_limit_is_an_estimate_up_to_its_last_sight(tmp_path):
    run = one(store_of("unlimited-time", tmp_path), "runs")
    assert (run["time_limit_seconds"], run["ended"]) == (None, None)
    assert run["estimated_core_seconds"] == expected("unlimited-time")["provisional_core_hours"] * 3600


def test_stamps_without_a_zone_take_the_sources(tmp_path):
    store, right = store_of("stamps-without-a-zone", tmp_path, zone="Europe/Berlin"), expected("stamps-without-a-zone")
    assert one(store, "runs")["started"] == epoch(right["start"])
    assert one(store, "usage", by="month")["month"] == right["month_if_billed_in_berlin"]
    assert one(store, "usage", by="month", timezone="UTC")["month"] == right["month_if_billed_in_utc"]
