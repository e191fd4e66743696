"""The reporting records follow the keys that Open Cluster Scheduler's source writes; no captured file is public."""

import json

import pytest

from tests.ingest.reading import read, rejects, rows
from tests.support import loaded_store, one, outside_sample, view, write

T = 1_768_464_000


def micro(offset):
    return (T + offset) * 10**6 + 250_000


def dump(**values):
    return json.dumps(values, separators=(",", ":")) + "\n"


def acct(job, layout="eusage", wall=100, **more):
    usage = {"rusage": {"ru_wallclock": wall, "ru_utime": 300.5, "ru_stime": 1}, layout: {"cpu": 301.5, "maxvmem": 1e9}}
    values = {
        "job_number": job,
        "task_number": 0,
        "start_time": micro(0),
        "end_time": micro(100),
        "owner": "ada",
        "qname": "all.q",
        "hostname": "n1",
        "slots": 4,
        "submission_time": micro(-60),
        "submit_cmd_line": 'qsub -v "KEY=hunter2" run.sh',
        "category": "-l gpu=1,h_rt=600",
        "failed": 0,
        "exit_status": 0,
        "usage": usage,
    }
    return dump(**values | more)


def report(kind, **values):
    return dump(time=micro(0), type=kind, **values)


def stored(batch):
    return str([batch.frame(table).rows() for table in batch.tables])


def test_the_public_record_loads():
    batch = read(outside_sample("gridengine/public/ocs-9.0.accounting.jsonl").read_text())
    assert rows(batch, "runs", "job_id", "user", "started", "cpu_seconds", "max_memory_bytes", "outcome") == [
        ("10", "root", 1730532913, 0.51713, 21049344, "completed")
    ]
    assert "qsub" not in stored(batch)


@pytest.mark.parametrize("layout", ["usage", "eusage"])
def test_both_layouts_of_usage_are_read(layout):
    columns = ("task_id", "submitted", "ended", "wall_seconds", "cpu_seconds", "gpus", "time_limit_seconds", "project")
    assert rows(read(acct(1, layout)), "runs", *columns) == [(None, T - 60, T + 100, 100, 301.5, 1, 600, None)]


def test_a_job_in_both_logs_and_its_task_records_count_once(tmp_path):
    accounting = write(tmp_path / "a", acct(1, pe_taskid="NONE"), acct(1, pe_taskid="1.n2"), acct(2))
    interim = acct(2, wall=0, time=micro(50), type="acct", end_time=micro(50), exit_status=2**32 - 1)
    reporting = write(tmp_path / "r", acct(1, time=micro(100), type="acct"), interim)
    usage = one(loaded_store(tmp_path, accounting, reporting), "usage")
    assert (usage["runs"], usage["core_seconds"], usage["cpu_seconds"]) == (2, 2 * 4 * 100, 3 * 301.5)


def test_bad_lines_are_rejected_without_their_command_lines():
    whole = acct(2)
    cut = whole.index("hunter2") + 7
    torn = [whole[:cut] + "\n", whole[cut - 7 :]]
    bad = [*torn, acct(3, slots="four"), acct(4, slots=-1), acct(5).strip() + acct(6), "[1]\n", acct(7, usage=3)]
    batch = read("".join([acct(1), *bad, acct(8, job_name="\ud800", priority=10**30)]))
    assert rows(batch, "runs", "job_id", "line") == [("1", 1), ("8", 9)]
    assert sorted(rejects(batch)) == [2, 3, 4, 5, 6, 7, 8]
    assert rejects(batch)[4] == "slots is missing, or not of its type"
    assert "hunter2" not in stored(batch)


def test_every_type_of_reporting_record_is_read(tmp_path):
    job = {"submission_time": micro(-60), "job_number": 7, "job_name": "sim", "owner": "ada"}
    host = {"hostname": "n1", "report_time": micro(0)}
    slots = {"slots": {"utilization": "2.000000", "capacity": "16.000000"}}
    memory = {"h_vmem": {"utilization": "0", "capacity": "64.000G"}}
    reservation = {"ar_submission_time": micro(-5)}
    nodes = [
        report("sharelog", curr_time=micro(0), node_name=path, shares=1, actual_share=1.0, usage=2.5, **{"total%": 1.0})
        for path in ("/", "/ada")
    ]
    log = write(
        tmp_path / "reporting.jsonl",
        report("new_job", **job),
        report("job_log", event_time=micro(-60), event="pending", task_number=-1, state=0, message="new job", **job),
        report("online_usage", job_number=7, usage={"cpu": 1}),
        report("host", **host, state="X", load_values={"num_proc": "8", "np_load_avg": "0.5"}),
        report("host_consumable", **host, state="X", consumables=slots | memory),
        report("queue_consumable", **host, qname="all.q", consumables=slots),
        report("queue", hostname="n1", report_time=micro(1), qname="all.q", state="d"),
        report("new_ar", **reservation, ar_number=3, ar_owner="ada"),
        report(
            "ar_attribute",
            **reservation,
            ar_number=3,
            ar_name="lab",
            ar_start_time=micro(0),
            ar_end_time=micro(9),
            ar_granted_resources={"h_rt": "9"},
        ),
        report("ar_log", **reservation, ar_number=3, ar_state="x"),
        report("ar_acct", **reservation, ar_qname="all.q", ar_hostname="n1", ar_slots=4),
        nodes[0].strip() + nodes[1],
    )
    store = loaded_store(tmp_path, log)
    assert view(store, "rejects") == []
    size, held, queue = one(store, "hosts"), one(store, "advance_reservations"), one(store, "waiting", by="user")
    assert (size["cores"], size["memory_bytes"], size["state"]) == (16, 64 * 2**30, "disabled")
    assert (held["name"], held["user"], held["host"], held["cores"], held["end"]) == ("lab", "ada", "n1", 4, T + 9)
    assert (queue["user"], queue["jobs"], queue["longest_wait_seconds"]) == ("ada", 1, 61)
    assert [(node["path"], node["usage"]) for node in view(store, "fairshare")] == [("/", 2.5), ("/ada", 2.5)]
    loads = rows(read(log.read_text()), "host_loads", "name", "value", line=4)
    assert loads == [("num_proc", 8), ("np_load_avg", 0.5)]


def test_a_half_written_last_line_is_no_reject(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "accounting.jsonl", acct(1), acct(2)[:90]))
    assert (one(store, "usage")["runs"], view(store, "rejects")) == (1, [])


def test_only_an_attempt_that_never_started_may_lack_its_usage():
    batch = read(acct(1).replace("301.5", '"n/a"') + acct(2, start_time=0, end_time=0, failed=28, usage={}))
    assert rejects(batch) == {1: "cpu is missing, or not of its type"}
    assert rows(batch, "runs", "job_id", "outcome") == [("2", "not_started")]
