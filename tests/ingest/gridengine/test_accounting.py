import pytest

from tests.ingest.reading import stored_core_seconds
from tests.support import CASES, expected, ingest, loaded_store, new_store, one, outside_sample, record, view, write

T = 1741593600


def runs_of(tmp_path, *lines, settings=""):
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines), settings=settings)
    assert view(store, "rejects") == []
    return view(store, "runs")


def test_cell_a_has_10054_core_seconds_and_no_rejects(cell_store):
    assert one(cell_store, "usage")["core_seconds"] == 10054
    assert view(cell_store, "rejects") == []


@pytest.mark.parametrize(
    ("job", "outcomes"),
    [
        (41, ["timeout"]),
        (6, ["canceled"]),
        (7, ["requeued", "completed"]),
        (5, ["not_started", "unknown", "completed"]),  # six plans show a second start, on node03, that has no record
        (48, ["not_started"]),
        (117, ["node_failure", "unknown"]),  # its record has no times, but 15 plans show it running
        (24, ["completed"]),
    ],
)
def test_what_happened_to_a_job_on_the_real_cell_is_its_outcome(cell_store, job, outcomes):
    assert [row["outcome"] for row in view(cell_store, "runs", where=[f"job_id={job}"])] == outcomes


def test_a_time_of_zero_is_unknown(cell_store):
    run = one(cell_store, "runs", where=["job_id=48"])
    assert (run["submitted"], run["started"], run["ended"], run["wait_seconds"]) == (1798199365, None, None, None)


def test_task_records_add_cpu_and_hosts_to_their_run(tmp_path):
    store, right = loaded_store(tmp_path, CASES / "parallel-task-records/accounting"), expected("parallel-task-records")
    usage, run = one(store, "usage"), one(store, "runs")
    assert {name: usage[name] for name in ("jobs", "core_hours", "cpu_seconds")}.items() <= right.items()
    assert (run["hosts"].split(), run["wait_seconds"]) == (right["hosts"], right["wait_seconds"])
    assert [row["core_hours"] for row in view(store, "usage", by="host")] == [4, 4]


def test_shifted_columns_are_rejected_and_the_rest_loads(tmp_path):
    store, right = loaded_store(tmp_path, CASES / "shifted-columns/accounting"), expected("shifted-columns")
    usage = one(store, "usage")
    assert (usage["jobs"], usage["core_hours"]) == (right["jobs"], right["core_hours"])
    assert [row["line"] for row in view(store, "rejects")] == right["quarantined_lines"]


def test_colons_in_a_request_shift_nothing_and_cannot_hide_a_run(tmp_path):
    categories = ["-l tag=a:b:c", "-l t=a:0", "-l h_rt=1:00:00", "-l t=x:0:1.n02:0:0:0"]
    lines = (record(job, T, T + 60, slots=2, category=text, maxvmem=4096) for job, text in enumerate(categories, 1))
    runs = [(run["category"], run["core_seconds"], run["max_memory_bytes"]) for run in runs_of(tmp_path, *lines)]
    assert runs == [(category, 120, 4096) for category in categories]


def test_a_bad_line_is_rejected_with_its_reason(tmp_path):
    bad = [
        (record(2, T, T + 1).replace(f":{T + 1}:", ":NONE:"), 'end_time is "NONE", not a time'),
        (record(2, T, T + 1)[:80] + "\n", "cut short"),
        (record(2, T, T + 1, wall=-5), "impossible value"),
        (record(2, T, T + 1, wall=float("nan")), "ru_wallclock"),
        (record(2, T, T + 1)[:80] + record(3, T, T + 1), "run together"),
        (record(2, T, T + 1).rstrip() + record(3, T, T + 1), "run together"),
    ]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", record(1, T, T + 60), *(line for line, _ in bad)))
    reasons = {row["line"]: row["reason"] for row in view(store, "rejects")}
    assert len(reasons) == len(bad)
    for number, (_, reason) in enumerate(bad, 2):
        assert reason in reasons[number]
    assert stored_core_seconds(store) == 60


def test_univas_milliseconds_are_read_and_its_command_line_is_never_stored(tmp_path):
    line = record(1, T * 1000 + 250, (T + 2) * 1000, wall=1.75, slots=4, category="-l t=a:b").rstrip()
    (run,) = runs_of(tmp_path, f"{line}:NONE:NONE:0:0:login:/home:qsub -v TOKEN=hunter2 a:b\n")
    assert (run["started"], run["ended"], run["core_seconds"], run["category"]) == (T, T + 2, 7, "-l t=a:b")
    assert "hunter2" not in str(run)


def test_a_record_of_sun_grid_engine_6_0_has_43_fields(tmp_path):
    (run,) = runs_of(tmp_path, record(1, T, T + 60).removesuffix(":0:0\n") + "\n")
    assert run["core_seconds"] == 60


def test_hard_requests_give_the_limit_gpus_and_memory(tmp_path):
    line = record(1, T, T + 60, slots=4, category="-l h_rt=1:00:30,h_vmem=2G,cards=3,xgpu=9 -soft -l gpu=7")
    (run,) = runs_of(tmp_path, line)
    assert (run["time_limit_seconds"], run["memory_bytes"], run["gpus"]) == (3630, 8 * 2**30, 0)


def test_reused_ids_are_different_jobs_and_both_logs_count_each_once(tmp_path, captures):
    store = loaded_store(tmp_path, captures / "edge")
    usage = one(store, "usage")
    assert (usage["jobs"], usage["core_seconds"]) == (11, (1 + 2 + 2) + (2 + 2 + 2 + 2 + 8 + 75 + 7 + 7))
    assert view(store, "rejects") == []


@pytest.mark.parametrize("names", [("soge-8.1.9-wynton", "uge-8.2.0", "uge-xdmod"), ("sge-xdmod", "mixed-apel")])
def test_other_flavors_add_up_to_slots_times_wallclock(tmp_path, names):
    store, right = new_store(tmp_path), {}
    for name in names:
        ingest(store, sample := outside_sample(f"gridengine/public/{name}.accounting"), cluster=name)
        records = [line.split(":") for line in sample.read_text().splitlines() if not line.startswith("#")]
        right[name] = sum({(f[5], f[35], f[8], f[10]): int(f[34]) * float(f[13]) for f in records}.values())
    usage = {row["cluster"]: row["core_seconds"] for row in view(store, "usage", by="cluster")}
    assert (usage, view(store, "rejects")) == (pytest.approx(right, abs=1e-6), [])
    assert all(1.2e9 < run["started"] < 1.7e9 for run in view(store, "runs") if run["outcome"] != "not_started")


def test_a_job_that_was_lost_with_its_times_is_no_failed_start(tmp_path):
    """By sge_status(5), 8 and 28 fail before the job, 18 to 22 lose it, and 37 ends one that ran."""
    codes = (8, 28, 18, 19, 20, 21, 22, 37)
    lines = [record(code, 0, 0, failed=code, submitted=T + 1) for code in codes]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", record(1, T, T + 100), *lines))
    health = one(store, "host_health")
    assert (health["failed_starts"], health["node_failures"], health["failure_rate"]) == (2, 6, 8 / 9)
    assert one(store, "usage", measures="runs,not_started,untimed_runs,core_seconds") == {
        "runs": 1,
        "not_started": 2,
        "untimed_runs": 6,
        "core_seconds": 100,
    }
