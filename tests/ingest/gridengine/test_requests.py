"""What a job was granted follows from its request and from how the resource is consumed."""

import pytest

from tests.support import CASES, expected, ingest, loaded_store, one, record, view, write

T, HOUR, GIB = 1741593600, 3600, 2**30
SCOPED = CASES / "master-and-slave-requests"


def granted(store):
    run = one(store, "runs")
    return run["gpus"], run["memory_bytes"] / GIB


def test_a_host_consumable_counts_once_on_each_host(tmp_path):
    case = expected("host-consumable")
    store = loaded_store(tmp_path, *(CASES / "host-consumable" / name for name in ("accounting.jsonl", "qconf-sc.txt")))
    assert granted(store) == (case["gpu_hours"], case["memory_gb_hours"])


@pytest.mark.parametrize("configuration", [[], [SCOPED / "qconf.txt"]])
def test_the_master_and_the_slave_tasks_each_get_their_own_request(tmp_path, configuration):
    store, case = loaded_store(tmp_path, SCOPED / "accounting.jsonl", *configuration), expected(SCOPED.name)
    assert granted(store) == (case["gpu_seconds"] / HOUR, case["memory_gb_seconds"] / HOUR)
    assert one(store, "runs")["time_limit_seconds"] == 7200


def test_a_master_task_that_takes_no_slot_leaves_them_all_to_the_slaves(tmp_path):
    pe = write(tmp_path / "pe", "pe_name mpi\nslots 99\nallocation_rule $fill_up\njob_is_first_task FALSE\n")
    assert granted(loaded_store(tmp_path, SCOPED / "accounting.jsonl", SCOPED / "qconf.txt", pe)) == (9, 1 + 9 * 4)


def test_a_soft_request_of_one_scope_hides_no_hard_one_of_the_next(tmp_path):
    category = "-scope global -hard -l h_vmem=2G -soft -l gpu=4 -scope master -hard -l gpu=1 -pe mpi 4"
    log = write(tmp_path / "accounting", record(1, T, T + HOUR, slots=4, category=category))
    assert granted(loaded_store(tmp_path, log, SCOPED / "qconf.txt")) == (1, 4 * 2)


def test_an_interim_record_can_have_its_exit_status_unsigned(tmp_path):
    store = loaded_store(tmp_path, CASES / "interim-record-unsigned/reporting")
    assert one(store, "usage")["core_seconds"] == expected("interim-record-unsigned")["core_seconds"]
    assert (one(store, "runs")["cpu_seconds"], view(store, "rejects")) == (28801 + 3601, [])


def test_univa_has_a_code_of_its_own_for_the_time_limit(tmp_path):
    store = loaded_store(tmp_path, CASES / "univa-time-limit/accounting")
    assert one(store, "runs")["outcome"] == expected("univa-time-limit")["outcome"]


def test_a_change_of_a_complex_leaves_the_earlier_jobs_as_they_were(tmp_path):
    """One GPU for an hour is asked for by a job of four slots, before, between and after two listings."""
    day, header = 86400, "#name shortcut type relop requestable consumable default urgency\n"
    starts = [1_700_000_000 + n * day for n in (0, 2, 4)]
    jobs = [record(n, at, at + 3600, slots=4, category="-l gpu=1") for n, at in enumerate(starts, 1)]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *jobs))
    for at, consumable in ((starts[1] + day, "YES"), (starts[0] + day, "JOB")):
        ingest(store, write(tmp_path / f"sc-{at}", header, f"gpu gpu INT <= YES {consumable} 0 0\n"))
    assert [row["gpu_hours"] for row in view(store, "usage", by="job_id", measures="gpu_hours")] == [1, 1, 4]
