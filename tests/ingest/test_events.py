import json
import subprocess
import sys

import pytest

import serfboard
from tests.ingest.reading import stored_core_seconds
from tests.support import ingest, loaded_store, new_store, one, record, view, write

T = 1773478800
INTERVAL = {"event": "new_interval", "time": T}
ENTRY = {
    "event": "record_entry", "job_id": 7, "ja_taskid": 1, "state": "RESERVING", "start_time": T + 3600,
    "end_time": T + 7200, "level_char": "Q", "object_name": "all.q@n01", "name": "slots", "utilization": 8,
}  # fmt: skip
DONE = {
    "event": "job_completed", "job_id": 7, "user": "amara", "queue": "all.q", "submitted": T - 800,
    "started": T + 3600, "ended": T + 6200, "cores": 8, "hosts": ["n01"], "exit_code": 0,
}  # fmt: skip


def events(tmp_path, *lines):
    texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
    return loaded_store(tmp_path, write(tmp_path / "events", *(f"{text}\n" for text in texts)))


def assert_has_the_three_events(store):
    cycle, plan, run = one(store, "cycles"), one(store, "plan"), one(store, "runs")
    assert (cycle["time"], cycle["exact"]) == (T, True)
    assert (plan["start"], plan["end"], plan["host"], plan["cores"]) == (T + 3600, T + 7200, "n01", 8)
    assert (plan["user"], run["outcome"], run["core_seconds"], run["wait_seconds"]) == (
        "amara",
        "completed",
        20800,
        4400,
    )


@pytest.mark.parametrize("fifth", [T + 7200, 3600])
def test_the_three_events_are_read_with_an_end_time_or_a_duration(tmp_path, fifth):
    assert_has_the_three_events(events(tmp_path, INTERVAL, ENTRY | {"end_time": fifth}, DONE))


def test_a_recorder_gives_the_same_as_a_file(tmp_path):
    store = new_store(tmp_path)
    with serfboard.Recorder(store.folder, "alpha") as recorder:
        recorder.new_interval(T)
        recorder.record_entry(7, 1, "RESERVING", T + 3600, T + 7200, "Q", "all.q@n01", "slots", 8)
        recorder.job_completed(7, "amara", "all.q", T - 800, T + 3600, T + 6200, 8, ["n01"], 0)
        with pytest.raises(serfboard.SerfboardError, match='did you mean "project"'):
            recorder.job_completed(8, projet="astro")
    assert_has_the_three_events(store)
    assert store.snapshot().clusters == ["alpha"]


def test_equal_cycles_from_a_recorder_are_one_source_and_one_stored_entry(tmp_path):
    store = new_store(tmp_path)
    with serfboard.Recorder(store.folder) as recorder:
        for number in range(5):
            recorder.new_interval(T + 15 * number)
            recorder.record_entry(7, 1, "RUNNING", T, 3600, "Q", "all.q@n01", "slots", 8)
    assert [cycle["time"] - T for cycle in view(store, "cycles")] == [0, 15, 30, 45, 60]
    assert (len(store.manifest().sources), store.snapshot().rows("entries")) == (1, 1)
    assert one(store, "usage")["estimated_core_seconds"] == 8 * 60


def test_cores_per_host_and_further_keys_are_taken(tmp_path):
    store = events(tmp_path, DONE | {"hosts": {"n01": 6, "n02": 2}, "project": "astro", "gpus": 2, "wall_seconds": 100})
    rows = view(store, "usage", by="project,host")
    assert [(row["project"], row["core_seconds"], row["gpu_seconds"]) for row in rows] == [
        ("astro", 600, 150),
        ("astro", 200, 50),
    ]


def test_a_run_that_is_also_in_grid_engines_log_counts_once(tmp_path):
    store = events(tmp_path, DONE)
    ingest(store, write(tmp_path / "accounting", record(7, T + 3600, T + 6200, slots=8, user="amara")))
    assert one(store, "runs")["project"] == "tides"


def test_a_bad_event_is_rejected_and_the_rest_loads(tmp_path):
    bad = [
        ("{broken", "is not a JSON object"),
        ({"event": "lunch"}, '"event" is none of'),
        ({"event": "new_interval", "time": "noon"}, '"time" is missing'),
        (ENTRY | {"state": None}, "has no state"),
        (ENTRY | {"utilization": "many"}, "the amount is not a number"),
        (DONE | {"cores": -1}, 'cores is "-1"'),
        (DONE | {"ended": "2026-03-14"}, "not epoch seconds"),
        (DONE | {"ended": T}, "started is after ended"),
        (DONE | {"job_id": None}, "has no job_id"),
        (DONE | {"outcome": "fine"}, "outcome is none of"),
    ]
    store = events(tmp_path, INTERVAL, ENTRY, *(line for line, _ in bad), DONE)
    reasons = {row["line"]: row["reason"] for row in view(store, "rejects")}
    assert len(reasons) == len(bad)
    for number, (_, reason) in enumerate(bad, 3):
        assert reason in reasons[number]
    assert stored_core_seconds(store) == 20800


def test_a_recorder_that_is_never_closed_commits_when_python_ends(tmp_path):
    script = """if True:
        import serfboard, sys
        recorder = serfboard.Recorder(sys.argv[1])
        recorder.record_entry(1, 1, "STARTING", 1700000000, 60, "Q", "q@n1", "slots", 2)
        recorder.job_completed(1, started=1700000000, ended=1700000060, cores=2)
    """
    store = new_store(tmp_path)
    subprocess.run([sys.executable, "-c", script, store.folder], check=True)
    assert one(store, "usage")["core_seconds"] == 120


@pytest.mark.parametrize("wrong", [{"cores": 16}, {"user": "bartholomew"}, {"ended": T + 9000}, {"hosts": ["n02"]}])
def test_a_job_that_is_sent_again_is_corrected(tmp_path, wrong):
    run = one(events(tmp_path, DONE | wrong, DONE), "runs")
    assert (run["user"], run["core_seconds"], run["hosts"]) == ("amara", 8 * 2600, "n01")


def test_a_job_with_no_start_ran_for_its_wall_seconds_or_cannot_have_completed(tmp_path):
    bare = {"event": "job_completed", "ended": T, "cores": 8, "outcome": "COMPLETED"}
    store = events(tmp_path, bare | {"job_id": 1, "wall_seconds": 3600}, bare | {"job_id": 2})
    assert one(store, "usage")["core_hours"] == 8
    assert one(store, "rejects")["reason"] == "has neither started nor wall_seconds"


def test_numbers_from_a_data_frame_mean_the_same(tmp_path):
    floats = {"job_id": 7.0, "task_id": 2.0, "gpus": float("nan"), "hosts": {"n01": 6.0, "n02": "2"}}
    store = events(tmp_path, DONE | floats, DONE | {"job_id": "8.0", "name": 'a": 1.0, b": NaN', "hosts": ["n03"]})
    runs = [(run["job_id"], run["task_id"], run["name"]) for run in view(store, "runs")]
    assert runs == [("7", "2", None), ("8.0", None, 'a": 1.0, b": NaN')]
    assert [row["core_seconds"] for row in view(store, "usage", by="host", where=["job_id=7"])] == [6 * 2600, 2 * 2600]
