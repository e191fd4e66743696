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


def test_cpu_time_is_the_sum_of_its_two_columns(tmp_path):
    usage, right = one(store_of("cpu-time-in-two-columns", tmp_path), "usage"), expected("cpu-time-in-two-columns")
    assert {name: usage[name] for name in right} == right


def test_a_duration_that_is_wider_than_its_column_pushes_the_rest_on():
    case = "duration-wider-than-its-column"
    runs = rows(read(CASES / case / "sacct.txt"), "runs", "user", "cores", "wall_seconds")
    assert {user: cores * wall for user, cores, wall in runs} == expected(case)["core_seconds_by_user"]


@pytest.mark.parametrize(("total", "used"), [("TRESUsageInTot", 439_369_728), ("Comment", 4 * 109_965_312)])
def test_the_memory_of_several_tasks_adds_up(total, used):
    text = (CASES / "memory-of-several-tasks/mpi-memory.psv").read_text().replace("TRESUsageInTot", total)
    assert rows(read(text), "runs", "max_memory_bytes", "memory_bytes") == [(used, 480 << 20)]
    assert round(used / (480 << 20), 2) == expected("memory-of-several-tasks")["memory_efficiency"]


@pytest.mark.parametrize("name", ["shard", "gres/shard"])
def test_the_named_resource_counts_as_gpus_in_jobs_and_nodes(name):
    case = "slurm-gpu-resource-named"
    ((gpus, wall),) = rows(read(CASES / case / "sacct.txt", gpu_resource=name), "runs", "gpus", "wall_seconds")
    assert gpus * wall == expected(case)["gpu_seconds"]
    nodes = read("NODELIST|STATE|CPUS|GRES\nn01|idle|8|gpu:2,shard:16\n", gpu_resource=name)
    assert rows(nodes, "host_facts", "value", fact="gpus") == [(16,)]
