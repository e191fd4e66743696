"""Why a job waits. The files are what Slurm 22.05 and Son of Grid Engine 8.1.9 printed for jobs with a known cause."""

import os

import pytest

from serfboard.ingest.live.collect import configured_collections
from serfboard.queries.forecast.reasons import wording_of
from tests.gridengine import running_cell
from tests.ingest.reading import read, rejects, rows
from tests.queries.plans import HOUR, T, cycle, planned_store, reserve, run
from tests.support import ROOT, eventually, ingest, new_store, view, write

SAMPLES = ROOT / "tests/data/reasons"
AS_OF = 1798561050


def told(store):
    return {row["job_id"]: row for row in view(store, "forecast")}


def check(found, expected):
    assert {job: found[job]["reason"] for job in expected} == {job: reason for job, (reason, _) in expected.items()}
    for job, (reason, words) in expected.items():
        assert words in found[job]["explanation"]
        assert found[job]["advice"]
        if reason in ("hold", "never", "dependency"):
            assert (found[job]["promised_start"], found[job]["median_start"]) == (None, None)


def test_slurms_codes_become_sentences_that_name_the_limit_and_its_use(tmp_path):
    store = new_store(tmp_path)
    ingest(store, SAMPLES / "slurm", as_of=AS_OF)
    check(
        told(store),
        {
            "3": ("limit", "QOS capped's limit of 1 running job per user, with 1 in use"),
            "4": ("never", "account teaching's limit of 30 CPU-minutes, with 0 in use"),
            "5": ("dependency", "depends on job 1."),
            "6": ("hold", "Its owner has put it on hold"),
            "7": ("resources", "waits for 16 cores"),
            "8": ("priority", "number 2 in line, with a priority of 10,000 (fair share 10,000)"),
            "9": ("never", "time limit is over that of queue batch"),
            "10": ("deferred", "not to start before"),
            "11": ("limit", "as many tasks as it may"),
            "13": ("resources", "licenses"),
        },
    )
    # The array stands for four tasks.
    grouped = {row["waits_for"]: row["jobs"] for row in view(store, "waiting", by="waits_for")}
    assert grouped == {"hardware": 3, "policy": 3 + 4, "itself": 3}
    assert [row["jobs"] for row in view(store, "waiting", by="queue", where=["reason=limit"])] == [1, 4]
    assert sorted(row["subject"] for row in view(store, "attention", where=["kind=never"])) == ["4", "9"]


def test_slurms_limits_read_alike_in_one_line_and_in_several_and_reach_down_the_tree():
    short, long = (
        set(rows(read(file), "limits", "account", "user", "qos", "code", "holder", "maximum"))
        for file in (SAMPLES / "slurm/assoc_mgr", SAMPLES / "assoc_mgr-long")
    )
    assert short == long >= {(None, "chen", "capped", "qosmaxjobsperuser", "QOS capped", 1)}
    text = (SAMPLES / "slurm/assoc_mgr").read_text()
    limited = [
        line.replace("GrpJobs=N", "GrpJobs=7") if "Account=science User" in line else line for line in text.split("\n")
    ]
    found = rows(read("\n".join(limited)), "limits", "account", "holder", code="assocgrpjobs")
    assert sorted(found) == [(account, "account science") for account in ("astro", "chem", "science")]


@pytest.mark.parametrize("name", ["sprio.txt", "sprio.psv"])
def test_sprio_is_read_in_columns_and_with_pipes(name):
    notes = rows(read(SAMPLES / name), "job_notes", "job_id", "priority", "parts")
    assert notes[3] == (
        "46", 1, '{"fair share": 833.0, "age": 11.0, "size": 97.0, "nice": -6000.0, "partition": 1000.0}',
    )  # fmt: skip


def test_sprios_last_column_may_be_filled_in_some_rows():
    text = "JOBID PRIORITY AGE NICE TRES\n7 25 10 5 cpu=12,mem=8\n8 5 10 5\n"
    assert rows(read(text), "job_notes", "parts") == [
        ('{"age": 10.0, "nice": -5.0, "resources": 20.0}',),
        ('{"age": 10.0, "nice": -5.0}',),
    ]


def test_sprios_numbers_as_a_spreadsheet_rewrites_them_are_rejected_by_name():
    found = rejects(read("JOBID;PRIORITY;AGE\n1.3E+01;5;5\n14;10.000;5\n15;5;1,000\n"))
    assert [reason.split(",")[0] for reason in found.values()] == [
        'JOBID is "1.3E+01"',
        'PRIORITY is "10.000"',
        'AGE is "1',
    ]


def test_job_ids_belong_to_the_message_above_them_whatever_it_says():
    text = "Jobs dropped because of hold state\n\t5\n\nJob is\xa0waiting for a start\n\t6,\t7\n"
    assert rows(read(text), "job_notes", "job_id", "message") == [
        ("5", "Jobs dropped because of hold state"),
        *((job, "Job is waiting for a start") for job in "67"),
    ]


def test_grid_engines_messages_quotas_and_priorities_become_sentences(tmp_path):
    store = new_store(tmp_path, '[[capacity]]\nhosts = "node[01-03]"\ncores = 8\n')
    ingest(store, SAMPLES / "gridengine", as_of=AS_OF)
    found = told(store)
    check(
        found,
        {
            "3": ("limit", "quota per_user/1's limit of 15 slots, with 15 in use"),
            "4": ("dependency", "depends on job 1."),
            "5": ("hold", "on hold"),
            "7": ("resources", "with a priority of 5.10 (POSIX priority 0.50, tickets 0.10, urgency 0.01)"),
            "8": ("never", "500 cores, and the whole cluster has 24"),
            "9": ("never", "over the 45 s that queue short.q allows"),
            "10": ("deferred", "not to start before"),
        },
    )
    assert [job for job, row in found.items() if row["inferred"]] == ["8", "9"]


@pytest.mark.parametrize(
    ("comment", "reason"),
    [
        ("Not Running: Insufficient amount of resource: ncpus (R: 8 A: 0 T: 64)", "resources"),
        ("Not Running: Insufficient amount of server resource: ngpus", "resources"),
        ("Can Never Run: Insufficient amount of resource: mem (R: 9tb A: 1tb T: 1tb)", "never"),
        ("Not Running: User has reached queue workq running job limit.", "limit"),
        ("Not Running: would exceed project p's limit on resource ncpus in complex", "limit"),
        ("Not Running: Job would conflict with reservation or top job", "reservation"),
        ("Not Running: Job would cross dedicated time boundary", "reservation"),
        ("Not Running: Job would break strict sorted order", "priority"),
        ("Not Running: Node is in an ineligible state: offline", "unavailable"),
        ("Not Running: Queue not started.", "unavailable"),
        ("job held, too many failed attempts to run", "error"),
        ("ReqNodeNotAvail, Reserved for maintenance", "reservation"),
        ("ReqNodeNotAvail,_UnavailableNodes:cn01", "unavailable"),
        ("Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions", "resources"),
        ("AssocGrpCPURunMinutesLimit", "limit"),
        ("QOSMaxWallDurationPerJobLimit", "never"),
        ("MaxCpuPerAccount", "limit"),
        ("DependencyNeverSatisfied", "never"),
    ],
)
def test_the_schedulers_words_have_their_reasons(comment, reason):
    assert wording_of(comment)[0].reason == reason


def test_where_the_scheduler_says_nothing_the_plan_does_and_that_is_marked(tmp_path):
    """Job 1 leaves 8 cores free, which job 2 takes in an hour. Until then they are enough for job 4 or 5, not both."""
    wide = [reserve(2, HOUR, host=host) for host in ("n01", "n02")]
    store = planned_store(tmp_path, cycle(0, run(1, -60, HOUR), *wide))
    asked = ((2, "1:00:00", 16), (3, "2:00:00", 4), (4, "30:00", 6), (5, "30:00", 3))
    lines = [f"{n}|ash|all.q|PENDING|{T - 9 + n}|{limit}|{cores}\n" for n, limit, cores in asked]
    ingest(
        store, write(tmp_path / "squeue", "JOBID|USER|PARTITION|STATE|SUBMIT_TIME|TIME_LIMIT|CPUS\n", *lines), as_of=T
    )
    found = told(store)
    check(
        found,
        {
            "2": ("resources", "has 8 free"),
            "3": ("reservation", "job 2's reservation of 16 cores begins, in 1 h"),
            "4": ("unknown", "Enough cores are free for it"),
            "5": ("priority", "Other jobs go first: it is number 4 in line"),
        },
    )
    assert [job for job, row in found.items() if row["inferred"]] == ["2", "3", "5"]


def polled(store, expected):
    def reasons():
        (collection,) = configured_collections(store.settings)
        summary = collection.into_store(store)
        assert (summary.errors, summary.counts.rejected) == ([], 0)
        return told(store)

    check(eventually(lambda: {*(found := reasons())} >= {*expected} and found), expected)


def test_on_a_live_slurm(slurm, tmp_path):
    slurm.wait_for(first := slurm.submit("chen", "-q capped -n 32 -t 20"), "RUNNING")
    expected = {
        slurm.submit("chen", "-q capped -p gpu"): ("limit", "limit of 1 running job per user, with 1 in use"),
        slurm.submit("dara", "-p gpu -n 8 -t 60"): ("never", "teaching's limit of 30 CPU-minutes"),
        slurm.submit("bodhi", f"-d afterok:{first}"): ("dependency", f"depends on job {first}."),
        slurm.submit("bodhi", "-H"): ("hold", "Its owner has put it on hold"),
        slurm.submit("amara", "-n 16"): ("resources", "16 cores, of which queue batch has 0 free; it is number 1"),
    }
    eventually(lambda: ["None"] not in slurm.queue("%r", "-t", "PD"))
    polled(new_store(tmp_path, '[[source]]\ncollect = "slurm"\n'), expected)


def test_on_a_live_grid_engine(tmp_path, monkeypatch):
    with running_cell(tmp_path) as cell:
        monkeypatch.setenv("PATH", f"{cell.commands}:{os.environ['PATH']}")

        def submit(user, options):
            return cell.submit(user, *options.split(), "sleep", "590")

        first, _ = submit("amara", "-q all.q -pe mpi 15"), submit("bodhi", "-q all.q -pe mpi 5")
        eventually(lambda: not cell.run("qstat", "-u", "*", "-s", "p"))
        expected = {
            submit("amara", "-q gpu.q"): ("limit", "limit of 15 slots, with 15 in use"),
            submit("corin", f"-hold_jid {first}"): ("dependency", f"depends on job {first}."),
            submit("corin", "-h"): ("hold", "on hold"),
            submit("dalia", "-q all.q -pe smp 4"): ("resources", "4 cores, of which queue all.q has 0 free"),
        }
        eventually(lambda: "slots combined" in cell.run("qstat", "-j"))
        polled(new_store(tmp_path, '[[source]]\ncollect = "gridengine"\n'), expected)
