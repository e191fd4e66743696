import csv
from collections import Counter

import polars as pl
import pytest

from tests.ingest.reading import read, rejects, rows
from tests.support import epoch, ingest, loaded_store, new_store, one, view

MIDRUN, FINAL = epoch("2026-10-25T01:00:22Z"), epoch("2026-10-25T01:03:39Z")


@pytest.fixture(scope="module")
def store(alpha, tmp_path_factory):
    store = new_store(tmp_path_factory.mktemp("store"))
    ingest(store, alpha / "midrun", as_of=MIDRUN)
    names = ["sacct.json", "sacctmgr-event.psv", "sacctmgr-reservation.psv", "squeue.psv", "sshare.psv"]
    ingest(store, *(alpha / "final" / name for name in [*names, "scontrol-node.txt", "scontrol-res.txt"]), as_of=FINAL)
    return store


def printed(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="|"))


def test_listings_join_the_cluster_that_the_dumps_name_and_add_no_usage(store):
    usage = one(store, "usage", by="cluster")
    assert (usage["cluster"], usage["core_seconds"], usage["estimated_core_seconds"]) == ("alpha", 9195, 0)
    assert (store.snapshot().clusters, view(store, "rejects")) == (["alpha"], [])


def test_the_plan_has_the_starts_and_nodes_that_squeue_forecasts(store):
    plan = view(store, "plan", at=str(MIDRUN))
    wide = [(row["state"], row["start"], row["host"], row["cores"]) for row in plan if row["job_id"] == "40"]
    assert sorted(wide) == [("RESERVING", epoch("2026-10-25T01:02:02Z"), f"cn00{n}", 8) for n in (1, 2, 3, 4)]
    assert {row["job_id"] for row in plan if row["state"] == "RESERVING"} == {"30", "37", "40", "46"}
    assert sum(row["cores"] for row in plan if row["state"] == "RUNNING") == 32 + 4 + 6 + 2 + 2
    assert [row["end"] for row in plan if row["job_id"] == "30"] == [None]


@pytest.mark.parametrize("name", ["squeue.psv", "squeue.json", "squeue-start.txt"])
def test_squeue_shows_held_jobs_and_waiting_array_tasks(alpha, name):
    batch, states = read(alpha / "midrun" / name, as_of=MIDRUN), Counter()
    for state, tasks in rows(batch, "jobs", "state", "tasks"):
        states[state] += tasks
    assert (states["waiting"], states["held"], rejects(batch)) == (9, 1, {})
    assert rows(batch, "jobs", "comment", job_id="30")[0][0].startswith("ReqNodeNotAvail")
    assert set(rows(batch, "entries", "start", job_id="37")) == {(epoch("2026-10-25T01:04:00Z"),)}


def test_of_two_columns_with_one_heading_the_name_counts_in_either_order():
    table = [["JOBID", "JOBID", "GROUP", "GROUP", "STATE", "PARTITION"], ["47", "43_3", "6001", "physics", "R", "gpu"]]
    table.append(["43", "43_[5-6%2]", "6001", "physics", "PD", "gpu"])
    for order in (1, -1):
        batch = read("".join("|".join(row[::order]) + "\n" for row in table))
        jobs = rows(batch, "jobs", "job_id", "task_id", "tasks", "group")
        assert jobs == [("43", "3", 1, "physics"), ("43", "5-6%2", 2, "physics")]


def test_a_task_that_is_listed_by_its_own_number_gets_its_arrays_id():
    batch = read("JOBID|ARRAY_JOB_ID|ARRAY_TASK_ID|ST|PARTITION\n47|43|3|R|gpu\n50|50|N/A|R|gpu\n")
    assert rows(batch, "jobs", "job_id", "task_id") == [("43", "3"), ("50", None)]


def test_plain_squeue_tells_a_start_by_the_time_used():
    text = "JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n"
    text += "7 main my job ana R 2:00 1 n1\n8 main x ana ?? 0:00 1 n1\n"
    batch = read(text, as_of=MIDRUN)
    assert rows(batch, "jobs", "name", "user", "started") == [("my job", "ana", MIDRUN - 120)]
    assert list(rejects(batch)) == [3]


@pytest.mark.parametrize("name", ["scontrol-node.txt", "sinfo-nodes.psv"])
def test_overlapping_partitions_do_not_add_up(alpha, name):
    batch = read(alpha / "midrun" / name, as_of=MIDRUN)
    facts = batch.frame("host_facts").filter(pl.col("queue").is_null())
    assert [facts.filter(fact=fact)["value"].sum() for fact in ("cores", "gpus")] == [96, 6]
    assert set(rows(batch, "host_facts", "host", "time", text="disabled")) == {
        ("cn005", epoch("2026-10-25T00:57:00Z")),
        ("cn005", MIDRUN),
    }


@pytest.mark.parametrize(
    ("state", "ours"),
    [("IDLE+POWERED_DOWN", "up"), ("MIXED+DRAIN", "disabled"), ("IDLE*", "down"), ("DOWN+DRAIN", "down")],
)
def test_node_states_combine_and_a_reason_can_hold_anything(state, ours):
    batch = read(f"NodeName=n1 Arch=x86_64\n   CPUAlloc=0 CPUTot=8\n   State={state}\n   Reason=set State=UP later\n\n")
    assert rows(batch, "host_facts", "text", fact="state") == [(ours,)]


def test_down_time_is_that_of_the_events(store):
    hosts = {row["host"]: row["down_core_seconds"] for row in view(store, "utilization", by="host")}
    # cn005 drained from 00:57:00 to 01:02:00, in two rows; cn003 was down for 40 s; cn002 drains from 01:03:05.
    assert (hosts["cn005"], hosts["cn003"], hosts["cn002"]) == (8 * 300, 8 * 40, 8 * 34)


def test_reservations_count_threads_and_each_recurrence_once(store):
    advance = [row for row in view(store, "reservations") if row["kind"] != "job"]
    assert sorted(row["cores"] for row in advance if row["name"] == "debug_cores") == [4, 4]
    assert [row["cores"] for row in advance if row["name"] == "winter_maint"] == [96]


def test_a_job_counts_for_a_reservation_that_its_record_only_numbers(store):
    course = [row for row in view(store, "reservations") if row["name"] == "course"]
    assert sorted(row["used_core_seconds"] for row in course) == [0, 4 * 70]  # job 31, before the reservation grew


def test_the_use_of_a_changed_reservation_is_unknown_without_the_jobs_reservation_id(alpha, tmp_path):
    """Job 31 ran in `course`, and its Reservation is empty. Nothing started on the node of `fw_update`."""
    store = loaded_store(tmp_path, alpha / "final/sacct-alloc.psv", alpha / "final/sacctmgr-reservation.psv")
    used = {(row["name"], row["cores"]): row["used_core_seconds"] for row in view(store, "reservations")}
    assert (used["course", 8], used["fw_update", 16]) == (None, 0)


def test_jobs_beside_reserved_cores_leave_their_use_known(store):
    """Jobs started on fat-1 while 4 of its threads were reserved, and sreport gives that reservation no use."""
    assert {row["used_core_seconds"] for row in view(store, "reservations") if row["name"] == "debug_cores"} == {0}


def test_a_reservation_that_grew_has_its_earlier_size_until_then(store):
    course = sorted((row["end"], row["cores"]) for row in view(store, "reservations") if row["name"] == "course")
    assert course == [(epoch("2026-10-25T00:59:15Z"), 8), (epoch("2026-10-25T01:00:30Z"), 16)]  # by sacctmgr


def test_idle_nodes_are_open_to_their_partitions(store):
    assert {row["queue"] for row in view(store, "openings")} == {"batch", "short", "gpu", "bigmem"}


def test_fair_share_equals_sshare(alpha, store):
    # The classic listing prints each association's part of the whole, which Fair Tree's does not.
    for node, tree, classic in zip(
        view(store, "fairshare"),
        printed(alpha / "final/sshare.psv"),
        printed(alpha / "final/sshare-classic.psv"),
        strict=True,
    ):
        assert (node["user"], node["usage"], node["origin"]) == (
            tree["User"] or None,
            int(tree["RawUsage"]),
            "scheduler",
        )
        assert node["actual"] == float(tree["NormUsage"] or 1)
        target = None if tree["RawShares"] == "parent" else pytest.approx(float(classic["NormShares"]), abs=2e-6)
        assert node["target"] == target


@pytest.mark.parametrize("name", ["sshare-classic.psv", "sacctmgr-assoc.psv", "sacctmgr-assoc-tree.psv"])
def test_every_form_of_the_tree_gives_the_same_targets(alpha, name):
    targets = dict(rows(read(alpha / "final" / name), "shares", "path", "target"))
    assert targets["/science/physics/amara"] == pytest.approx(60 / 101 * 50 / 100 * 3 / 5, abs=1e-6)
    assert targets["/engineering/ml/amara"] == pytest.approx(30 / 101 / 4, abs=1e-6)


def test_a_tree_with_no_parents_is_not_guessed(alpha):
    batch = read(alpha / "final/sacctmgr-assoc-default.psv")
    assert (batch.frame("shares").height, "ParentName" in batch.notes[0]) == (0, True)


def test_an_account_on_its_parents_shares_passes_its_users_up():
    batch = read("Account|User|Share\nroot||1\n a||parent\n  a|ana|1\n b||3\n")
    assert dict(rows(batch, "shares", "path", "target")) == {"/": 1, "/a": None, "/a/ana": 0.25, "/b": 0.75}


def test_estimated_usage_follows_billing_and_the_usage_factor(alpha, tmp_path):
    store = new_store(tmp_path)
    names = ["sacct-alloc.psv", "sacctmgr-assoc.psv", "sacctmgr-qos.psv", "scontrol-config-excerpt.txt"]
    ingest(store, *(alpha / "final" / name for name in names))
    nodes = {node["path"]: node for node in view(store, "fairshare")}
    assert nodes["/engineering/ml/farah"]["origin"] == "estimate"
    # sshare's figures. sacct cuts billing to a whole number, which loses up to one part in 17 on these CPU jobs.
    assert nodes["/engineering/ml/farah"]["usage"] == pytest.approx(13017, rel=0.001)
    assert nodes["/science/physics/amara"]["usage"] == pytest.approx(5731, rel=1 / 17)
    assert nodes["/engineering/ml/amara"]["usage"] == pytest.approx(40, rel=0.001)


@pytest.mark.parametrize(("user", "is_noted"), [("alexandr", True), ("alex", False)])
def test_a_name_that_fills_squeues_column_may_have_been_cut(user, is_noted):
    batch = read(f"JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n7 batch sim {user} R 1:00 1 n1\n")
    assert any("cut a user's name" in note for note in batch.notes) == is_noted


def test_a_start_in_milliseconds_is_rejected_and_not_taken_for_none():
    batch = read("JOBID|PARTITION|STATE|START_TIME|CPUS|NODELIST\n1|batch|RUNNING|1741593600000|2|n1\n")
    assert rejects(batch) == {2: '"1741593600000" is not a time; set SLURM_TIME_FORMAT=%s'}
