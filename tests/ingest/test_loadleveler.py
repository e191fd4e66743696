import json
from collections import Counter

import pytest

from serfboard.ingest.live.collect import configured_collections
from serfboard.ingest.readers.loadleveler.steps import kind_of
from tests.ingest.reading import core_seconds, read, read_in_chunks, rejects, rows, stored_text
from tests.ingest.standins import install
from tests.support import epoch, ingest, new_store, one, outside_sample, view, write

QUEUE = """\
===== Job Step head.example.org.7.0 =====
Owner: ana
Queue Date: Tue Mar  3 10:00:00 2026
Status: Pending
Dispatch Time: Tue Mar  3 10:05:00 2026
Env: KEY=s3cret
Step Type: General Parallel
Node Usage: not_shared
Class: wide
Wall Clk Hard Limit: 1+00:00:10 (86410 seconds)
Step Cpus: 0
Node
Name            :
Allocated Hosts : n1::
+ n2::
Master Task
Exec Args    : s3cret
Task Instance: n1:-1,
Task
Task Instance: n1:0:(en0,MPI,IP),
Task Instance: n1:1:,
Task Instance: n2:2:,
=============== Job Step head.example.org.8.0 ===============
         Queue Date: Tue Mar  3 10:01:00 2026
             Status: User & System Hold
          Step Type: General Parallel
      Num Task Inst: 0
      Task Instance: """
MACHINES = """\
===============================================================================
Name                = n1
Cpus                = 4
Max_Starters        = 8
Memory              = 2048 mb
ConfiguredClasses   = wide(8)
                      small(2)
State               = Busy
===============================================================================
Name                = n2
Cpus                = 4
State               = Drained
"""


def history(job, status="Completed", start="10:05", end="11:05", code=0, day="Tue Mar  3"):
    return f"""\
================== Job head.{job} ==================
              Owner: ana
------------------ Step head.{job}.0 ------------------
         Queue Date: Tue Mar  3 10:00:00 CET 2026
             Status: {status}
         Start Time: {day} {start}:00 CET 2026
    Completion Date: {day} {end}:00 CET 2026
    Completion Code: {code}
          Step Type: Serial
     Allocated Host: n1
    Step Total Time: 00:10:00.500000
    Step Total Time: 00:04:00.000000
"""


def test_the_master_task_takes_no_core_and_pending_means_being_started():
    batch, start = read(QUEUE), epoch("2026-03-03T10:05:00Z")
    assert rows(batch, "jobs", "job_id", "state", "cores") == [
        ("head.example.org.7.0", "running", 3),
        ("head.example.org.8.0", "held", None),
    ]
    assert rows(batch, "entries", "host", "amount", "end", level="Q") == [
        ("n1", 2, start + 86410),
        ("n2", 1, start + 86410),
    ]
    assert json.loads(batch.frame("jobs")["attributes"][0])["node_usage"] == "not_shared"
    assert "s3cret" not in stored_text(batch)


def test_all_23_states_are_known_by_name():
    names = {
        "waiting": "Idle,Unexpanded,Deferred,Not Queued,Vacated,Rejected",
        "held": "User Hold",
        "running": "Pending,Starting,Running,Preempt Pending",
        "suspended": "Preempted,Resume Pending",
        "exiting": "Complete Pending,Reject Pending,Remove Pending,Vacate Pending",
        "ended": "Completed,Removed,Canceled,Not Run,Terminated,Submission Error",
    }
    kinds = {name: kind for kind, listed in names.items() for name in listed.split(",")}
    assert (len(kinds), {name: kind_of(name) for name in kinds}) == (23, kinds)
    assert list(rejects(read(QUEUE.replace("Pending", "Dreaming")))) == [1]


def test_history_is_experimental_and_completed_need_not_mean_success(monkeypatch):
    text = history(1, code=256) + history(2, "Vacated") + history(2, start="12:00", end="12:30")
    assert "experimental" in read(text).notes[0]
    for batch in (read(text), read_in_chunks(text, 500, monkeypatch)):
        assert rows(batch, "runs", "user", "outcome", "exit_code", "wall_seconds", "cpu_seconds") == [
            ("ana", "failed", 1, 3600, 600.5),
            ("ana", "requeued", 0, 3600, 600.5),
            ("ana", "completed", 0, 1800, 600.5),
        ]


@pytest.mark.parametrize(
    ("start", "end", "minutes"),
    [
        ("02:50:00", "02:10:00", 20),
        ("02:10:00 CEST", "02:50:00 CET", 100),
        ("02:30:00 CET", "04:00:00 CET", 90),
        ("01:00:00 CEST", "02:30:00 CET", 150),
        ("01:00:00 CEST", "02:30:00 CEST", 90),
    ],
)
def test_a_zone_name_or_else_the_order_settles_the_hour_that_comes_twice(start, end, minutes):
    text = history(1, day="Sun Oct 25").replace("10:05:00 CET", start).replace("11:05:00 CET", end)
    assert core_seconds(read(text, "Europe/Berlin")) == minutes * 60


def test_a_job_that_is_joined_to_an_unended_line_keeps_its_own_owner():
    batch = read(history(1).rstrip() + history(2).replace("ana", "bo"))
    assert rows(batch, "runs", "job_id", "user") == [("head.1.0", "ana"), ("head.2.0", "bo")]


def test_a_step_that_is_cut_before_its_start_is_no_failed_start():
    batch = read(history(1).partition("Start Time")[0] + "\n" + history(1))
    assert (rows(batch, "runs", "outcome"), list(rejects(batch))) == ([("completed",)], [3])


def test_the_collector_reads_queue_machines_and_history_by_completion_date(tmp_path, monkeypatch):
    answers = {"llq -l": QUEUE, "llstatus -l": MACHINES, "llsummary -l -e * to *": history(1)}
    files = {command: write(tmp_path / command.split()[0], text) for command, text in answers.items()}
    install(tmp_path / "bin", monkeypatch, files)
    store = new_store(tmp_path, '[[source]]\ncollect = "loadleveler"\n')
    summary = configured_collections(store.settings)[0].into_store(store)
    assert (summary.errors, "experimental" in summary.files[1].notes[0]) == ([], True)
    hosts = [(host["host"], host["cores"], host["memory_bytes"], host["state"]) for host in view(store, "hosts")]
    assert hosts == [("n1", 8, 2**31, "up"), ("n2", 4, None, "disabled")]
    assert (one(store, "usage")["core_seconds"], one(store, "waiting")["jobs"]) == (3600, 1)


def test_three_real_steps_plan_514_cores_on_17_hosts(tmp_path):
    store = new_store(tmp_path)
    ingest(store, outside_sample("loadleveler/llq-l-three-steps.txt"), as_of=epoch("2016-11-03T08:00:00Z"))
    plan = view(store, "plan")
    assert (sum(row["cores"] for row in plan), len({row["host"] for row in plan})) == (514, 17)


@pytest.mark.parametrize(
    ("name", "cores", "hosts", "limit"),
    [
        ("serial-running", 1, 1, 8_640_010),
        ("parallel-running", 128, 4, 1_296_010),
        ("task-geometry-running", 257, 10, 28_740),
        ("parallel-idle", None, 0, 75_600),
    ],
)
def test_real_steps(name, cores, hosts, limit):
    batch = read(outside_sample(f"loadleveler/llq-l-{name}.txt"))
    assert (rows(batch, "jobs", "cores", "time_limit_seconds"), rejects(batch)) == ([(cores, limit)], {})
    assert len(rows(batch, "entries", "host", level="Q")) == hosts


def test_plain_llq_counts_as_its_last_line_says():
    batch = read(outside_sample("loadleveler/llq-default.txt"), as_of=epoch("2017-01-13T05:00:00Z"))
    assert Counter(batch.frame("jobs")["status"]) == {"R": 150, "ST": 1, "I": 6}
    assert batch.frame("jobs")["submitted"][0] == epoch("2017-01-13T03:38:00Z")


def test_steps_that_list_only_hosts_count_host_seconds_and_say_so():
    batch = read(outside_sample("loadleveler/ASSEMBLED-llsummary-l.txt"))
    assert (core_seconds(batch), "one core for each listed host" in batch.notes[0]) == (63_000, True)
