"""Expected values are from Slurm's own sreport and CPUTimeRAW, by way of `expected/sums.csv`."""

import csv
import json
import os
import re

import pytest

from serfboard.ingest.readers.slurm.values import hosts_in
from tests.ingest.reading import core_seconds, first_difference, read, read_in_chunks, rejects, rows, stored_text
from tests.store.histories import stored
from tests.support import epoch, ingest, loaded_store, new_store, one, outside_sample, view, write

FORMS = ["alloc.psv", "alloc-epoch.psv", "alloc-offset.psv", "alloc-unitsep.txt", "all-fields.psv", "steps.psv"]
FORMS = [f"sacct-{form}" for form in (*FORMS, "xdmod.psv")] + ["sacct.json"]
SAME = ("job_id", "task_id", "key_time", "user", "eligible", "started", "ended", "outcome", "cores", "wall_seconds")
HEADER = "JobID|Cluster|User|State|Submit|Start|End|ElapsedRaw|NCPUS|NodeList|JobName\n"


def line(job, name="sim", cluster="alpha", state="COMPLETED", start="1700000100", nodes="n1"):
    return f"{job}|{cluster}|ana|{state}|1700000000|{start}|1700000160|60|2|{nodes}|{name}\n"


def described(batch):
    return {row for row in rows(batch, "runs", *SAME, "gpus") if row[7] != "not_started"}


@pytest.fixture(scope="module")
def reference(alpha):
    return read(alpha / "final/sacct-alloc.psv")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_tells_the_same_runs(alpha, reference, form):
    batch = read(alpha / "final" / form)
    assert (core_seconds(batch), rejects(batch)) == (9195, {})
    assert described(batch) == described(reference)
    assert batch.frame("runs")["line"].is_unique().all()


def test_the_hour_that_comes_twice_is_settled_by_elapsed_time_and_order(alpha, reference):
    assert described(read(alpha / "final/sacct-alloc-berlin.psv", "Europe/Berlin")) == described(reference)


def test_a_dump_read_in_the_wrong_zone_does_not_bill_twice(alpha, tmp_path):
    store = loaded_store(tmp_path, alpha / "final/sacct-alloc-berlin.psv", alpha / "final/sacct-alloc-epoch.psv")
    usage = one(store, "usage")
    assert (usage["core_seconds"], usage["runs"]) == (9195, 49)
    assert stored(store).height == 49 + 3  # 20, 30 and the range of 23 never started
    assert max(run["ended"] or 0 for run in view(store, "runs")) == epoch("2026-10-25T01:02:30Z")


def test_a_job_that_is_requeued_every_hour_keeps_each_attempt(tmp_path):
    for hour, state in enumerate(["REQUEUED", "REQUEUED", "COMPLETED"]):
        start = 1700000000 + 3600 * hour
        write(tmp_path / f"in/{hour}", HEADER, f"1|alpha|ana|{state}|{start}|{start}|{start + 3600}|3600|1|n1|x\n")
    assert one(loaded_store(tmp_path, tmp_path / "in"), "usage")["core_hours"] == 3


def test_a_wait_into_the_repeated_hour_is_not_taken_for_a_resize():
    stamps = "|".join(f"2026-10-25T02:{minute}:00" for minute in (30, 10, 50))
    batch = read(f"JobID|Submit|Start|End|ElapsedRaw|NCPUS\n1|{stamps}|2400|1\n", "Europe/Berlin")
    assert rows(batch, "runs", "started", "wall_seconds") == [(epoch("2026-10-25T01:10:00Z"), 2400)]


def test_a_dump_with_fewer_fields_brings_back_no_suspended_time_and_takes_away_no_gpus(tmp_path):
    common, job = "JobID|User|Submit|Start|End|NCPUS", "1|ana|1700000000|1700000000|1700000090|2"
    write(tmp_path / "in/a", f"{common}|ElapsedRaw|AllocTRES\n{job}|50|gres/gpu=1\n")
    write(tmp_path / "in/b", f"{common}|ElapsedRaw|TotalCPU|JobName\n{job}|50|01:00|x\n")
    write(tmp_path / "in/c", f"{common}|AllocTRES\n{job}|gres/gpu=1\n")
    usage = one(loaded_store(tmp_path, tmp_path / "in"), "usage")
    assert (usage["core_seconds"], usage["gpu_seconds"]) == (100, 50)


@pytest.mark.parametrize("order", [1, -1])
def test_all_forms_together_count_once_and_no_older_or_cut_dump_wins(alpha, tmp_path, order):
    files = ["midrun/sacct-alloc.psv", "final/sacct-alloc-truncated.psv", "final/jobcomp.log"]
    files += ["final/sacct-xdmod.psv", "final/sacct-steps.psv", "final/sacct.json", "midrun/sacct.json"]
    store = loaded_store(tmp_path, *(alpha / file for file in files[::order]))
    sums = [
        row for row in csv.DictReader((alpha / "expected/sums.csv").read_text().splitlines()) if row["by"] == "user"
    ]
    users = {row["user"]: (row["core_seconds"], row["gpu_seconds"]) for row in view(store, "usage", by="user")}
    assert users == {row["key"]: (int(row["cpu_seconds"]), int(row["gpu_seconds"])) for row in sums}
    total = one(store, "usage", by="cluster")
    # 49 records started. Three are earlier attempts, and one is the time before a resize.
    assert (total["cluster"], total["runs"], total["jobs"], total["estimated_core_seconds"]) == ("alpha", 49, 45, 0)
    (with_steps,) = (run for run in view(store, "runs") if run["job_id"] == "2")
    assert with_steps["cpu_seconds"] == pytest.approx(5.081, abs=0.005)
    assert with_steps["max_memory_bytes"] == 20108 * 1024


@pytest.mark.parametrize(("form", "size"), [("sacct-steps.psv", 9000), ("sacct.json", 200_000), ("jobcomp.log", 7000)])
def test_chunks_change_nothing(alpha, monkeypatch, form, size):
    whole, cut = read(alpha / "final" / form), read_in_chunks(alpha / "final" / form, size, monkeypatch)
    assert (first_difference(cut.frame("runs").rows(), whole.frame("runs").rows()), rejects(cut)) == (None, {})


@pytest.mark.parametrize("form", ["sacct-alloc.psv", "sacct-all-fields.psv", "sacct.json", "jobcomp.log"])
def test_names_keep_their_pipes_and_line_breaks(alpha, form):
    names = dict(rows(read(alpha / "final" / form), "runs", "job_id", "name"))
    assert (names["10"], names["12"], names["18"]) == ("a|b|c", "line one\nline two", "=1+1")


def test_command_lines_are_not_stored_even_from_a_rejected_line(alpha):
    text = (alpha / "final/sacct-all-fields.psv").read_text()
    batch = read(text.replace("2026-10-25T00:53:21", "soon"))
    assert len(rejects(batch)) == 2
    assert "SLURMD_NODENAME" not in stored_text(batch)


def test_the_record_after_a_resize_starts_at_the_resize(reference):
    resize = epoch("2026-10-25T00:58:35Z")
    assert rows(reference, "runs", "started", "wall_seconds", "cores", job_id="34") == [
        (resize - 25, 25, 12),
        (resize, 36, 4),
    ]


def test_what_was_given_counts_and_the_state_decides(reference):
    def of(job, *columns):
        return rows(reference, "runs", *columns, job_id=job)

    assert of("8", "cores", "wall_seconds") == [(2, 50)]  # asked for 1, and was suspended for 40 of 90 s
    assert of("39", "cores", "hosts", "host_cores") == [(32, ["cn001", "cn002", "cn003", "cn004"], None)]
    assert of("5", "outcome", "exit_code", "time_limit_seconds", "cpu_seconds") == [("timeout", 0, 60, None)]
    assert of("19", "exit_code") == [(128 + 9,)]
    assert of("1", "outcome", "wall_seconds") == [("completed", 0)]
    assert of("20", "outcome", "started") == [("not_started", None)]
    assert of("6+1", "gpus", "memory_bytes") == [(1, 2000 << 20)]
    assert json.loads(of("36", "attributes")[0][0]).items() >= {"qos": "high", "billing": 44}.items()


def test_an_exit_code_that_the_json_lost_is_unknown_and_not_0(alpha, reference):
    assert rows(reference, "runs", "exit_code", job_id="18") == [(3,)]
    assert rows(read(alpha / "final/sacct.json"), "runs", "exit_code", job_id="18") == [(None,)]


def test_a_job_that_never_started_is_known_by_its_nodes(alpha):
    batch = read(alpha / "final/sacct-alloc-truncated.psv")
    assert rows(batch, "runs", "outcome", "started", job_id="30") == [("not_started", None)]
    assert "-T" in batch.notes[0]
    unstarted = read(alpha / "final/sacct-never-eligible.psv")
    assert rows(unstarted, "runs", "job_id", "task_id", "wall_seconds") == [("22", None, 0), ("23", "0-20:4", 0)]


def test_sacct_and_jobcomp_each_tell_the_four_jobs_that_never_started(alpha):
    for names in (["sacct-alloc.psv", "sacct-never-eligible.psv"], ["jobcomp.log"]):
        batches = [read(alpha / "final" / name) for name in names]
        told = {row for batch in batches for row in rows(batch, "runs", "job_id", "task_id", outcome="not_started")}
        assert sorted(job for job, _ in told) == ["20", "22", "23", "30"]


@pytest.mark.parametrize("form", ["sacct-xdmod.psv", "sacct-alloc-epoch.psv"])
def test_whole_numbers_that_were_saved_as_decimals_change_nothing(alpha, form):
    text = (alpha / "final" / form).read_text()
    batch = read(re.sub(r"(?m)(?:^|(?<=\|))(\d+)(?=\|)", r"\1.0", text))
    assert (core_seconds(batch), rejects(batch)) == (9195, {})
    assert batch.frame("runs").equals(read(text).frame("runs"))


def test_step_0_stays_a_step_beside_its_job_and_is_pointed_out_without_it():
    beside = read(HEADER + line(17) + line("17.0"))
    assert (core_seconds(beside), beside.notes) == (120, [])
    alone = read("JobID|Start|End|NCPUS\n17.0|1700000000|1700000060|2\n")
    assert (core_seconds(alone), "saved as decimal numbers" in alone.notes[-1]) == (0, True)


def test_a_running_job_tells_when_the_dump_was_taken_and_a_dump_is_no_listing(alpha):
    batch = read(alpha / "midrun/sacct-alloc.psv")
    assert set(rows(batch, "runs", "seen", "wall_seconds", status="RUNNING")) == {(epoch("2026-10-25T01:00:22Z"), None)}
    assert set(rows(batch, "jobs", "state")) == {("submitted",)}


def test_without_duplicates_earlier_attempts_are_missing(alpha):
    assert core_seconds(read(alpha / "final/sacct-alloc-no-duplicates.psv")) == 9195 - 4 * (29 + 25 + 28)


def test_the_reservation_id_stands_in_for_a_missing_name(alpha):
    assert rows(read(alpha / "final/sacct-all-fields.psv"), "runs", "reservation_id", job_id="31") == [("1",)]


def test_jobcomp_counts_suspension_and_lacks_the_time_before_a_resize(alpha):
    batch = read(alpha / "final/jobcomp.log")
    assert (core_seconds(batch), rejects(batch)) == (9195 + 2 * 40 - 12 * 25, {})
    assert rows(batch, "runs", "outcome", job_id="9") == [("requeued",), ("completed",)]
    assert rows(batch, "runs", "cores", job_id="39") == [(32,)]


def test_a_dump_with_no_times_says_what_to_add(alpha):
    batch = read(alpha / "final/sacct-default.txt")
    assert (batch.frame("runs").height, rejects(batch)) == (0, {})
    assert "lacks Start, End" in batch.notes[0]


def test_columns_are_read_unless_they_cut_a_name():
    batch = read(
        "JobID             User               Start    Elapsed      NCPUS \n"
        "------------ --------- ------------------- ---------- ---------- \n"
        "7                  ana 2026-03-01T10:00:00   01:00:00         2K \n"
        "8            bartholo+ 2026-03-01T10:00:00   01:00:00          4 \n"
    )
    assert core_seconds(batch) == 2048 * 3600
    assert rejects(batch) == {4: "User is cut to fit its column; run sacct with -P"}


def test_bad_lines_are_rejected_and_the_rest_loads():
    bad = [line(2, start="noon"), "3|alpha|an\n", line(4, nodes="n[3-1]"), line("x")]
    batch = read(HEADER + line(1) + "".join(bad) + HEADER + line(5, "a\n\nb|c"))
    assert rows(batch, "runs", "job_id", "name") == [("1", "sim"), ("5", "a\nb|c")]
    assert [reason.split()[0] for _, reason in sorted(rejects(batch).items())] == ["Start", "has", "NodeList", "JobID"]


@pytest.mark.parametrize(
    ("asked", "megabytes"), [("3000Mc", 24000), ("3000Mn", 6000), ("2147486648Mn", 24000), ("62.50G", 64000)]
)
def test_memory_is_per_cpu_per_node_or_for_the_job(asked, megabytes):
    batch = read(f"JobID|Start|End|NCPUS|NNodes|ReqMem\n1|1700000000|1700000060|8|2|{asked}\n")
    assert rows(batch, "runs", "memory_bytes") == [(megabytes << 20,)]


def test_host_lists_expand_as_scontrol_expands_them(alpha):
    for text, answer in (row.split("|") for row in (alpha / "final/hostlist-expansions.psv").read_text().splitlines()):
        if text == "n[1-2]-ib":  # refused by this version, and allowed from 23.11
            assert hosts_in(text) == ("n1-ib", "n2-ib")
        elif "Invalid" in answer or "]" in answer:
            with pytest.raises(ValueError, match="not a host list"):
                hosts_in(text)
        else:
            assert hosts_in(text) == tuple(dict.fromkeys(answer.split()))


def test_json_on_one_line_with_wrapped_numbers():
    def job(number):
        unset = {"set": False, "infinite": False, "number": 0}
        times = {"submission": 1700000000, "start": 1700000100, "end": 1700000160, "elapsed": 60}
        return {
            "allocation_nodes": 1,
            "job_id": number,
            "array": {"job_id": 0, "task_id": unset},
            "state": {"current": ["FAILED"]},
            "exit_code": {"return_code": unset | {"set": True, "number": 3}, "signal": {"id": unset}},
            "time": times | {"limit": unset | {"infinite": True}},
            "tres": {"allocated": [{"type": "cpu", "name": "", "count": 4}]},
            "nodes": "n1",
        }

    batch = read(json.dumps({"jobs": [job(7), job(8)]}))
    columns = ("line", "job_id", "task_id", "outcome", "exit_code", "cores", "time_limit_seconds")
    assert rows(batch, "runs", *columns) == [(1, "7", None, "failed", 3, 4, None), (2, "8", None, "failed", 3, 4, None)]


def test_clusters_are_named_by_their_records_and_never_merged(tmp_path):
    unnamed = "JobID|User|Submit|Start|End|NCPUS\n9|ana|1700000000|1700000100|1700000101|7\n"
    write(tmp_path / "in/a/0.psv", unnamed)
    write(tmp_path / "in/a/1.psv", HEADER, line(1), line(2, cluster="gamma"))
    write(tmp_path / "in/b/1.psv", HEADER, line(3, cluster="beta"))
    store = loaded_store(tmp_path, tmp_path / "in")
    usage = {row["cluster"]: row["core_seconds"] for row in view(store, "usage", by="cluster")}
    assert usage == {"alpha": 127, "beta": 120}
    assert "sacct -M" in one(store, "rejects")["reason"]


def test_a_chosen_name_holds_for_later_dumps_but_not_for_another_clusters(tmp_path):
    store = new_store(tmp_path)
    ingest(store, write(tmp_path / "1.psv", HEADER, line(1)), cluster="main")
    ingest(store, write(tmp_path / "2.psv", HEADER, line(2)))
    ingest(store, write(tmp_path / "2.psv", HEADER, line(3, cluster="beta")))
    assert {row["cluster"]: row["runs"] for row in view(store, "usage", by="cluster")} == {"main": 2, "beta": 1}


def test_public_dumps_load_whole():
    counts = {"xdmod-phillips": 4285, "xdmod-pozidriv": 5114, "xdmod-unit-jobs": 4, "xdmod-unit-arrays": 6}
    for name, count in (counts | {"slurm2sql-steps": 2, "xdmod-unit-unfinished": 1}).items():
        batch = read(outside_sample(f"slurm/public/{name}.psv"))
        assert (batch.frame("runs").height, rejects(batch)) == (count, {})
        if name == "xdmod-phillips":
            assert len(rows(batch, "runs", "line", outcome="not_started")) == 239


def test_billing_hours_are_slurms_weights_times_the_elapsed_time(alpha, tmp_path):
    store = loaded_store(tmp_path, alpha / "final/sacct-alloc.psv")
    with (alpha / "expected/sums.csv").open() as file:
        sums = {row["key"]: int(row["billing_seconds"]) for row in csv.DictReader(file) if row["by"] == "account"}
    found = view(store, "usage", by="account", measures="billing_hours")
    assert {row["account"]: round(row["billing_hours"] * 3600, 3) for row in found} == sums
    types = {run["job_id"]: (run["qos"], run["gpu_type"]) for run in view(store, "runs")}
    assert [types[job] for job in ("4", "5", "35", "2")] == [
        *(("normal", "a100"), ("normal", "v100"), ("scavenger", "a100"), ("normal", None))
    ]


@pytest.mark.parametrize(
    ("field", "value", "joules"),
    [
        *(("ConsumedEnergy", "54.16K", 54160), ("ConsumedEnergyRaw", "54156", 54156), ("ConsumedEnergy", "0", None)),
        *(("ConsumedEnergyRaw", 2**64 - 2, None), ("AllocTRES", "cpu=2,energy=900,node=1", 900)),
    ],
)
def test_energy_is_read_from_whichever_field_has_it(field, value, joules):
    assert rows(read(f"{field}|{HEADER}{value}|{line(1)}"), "runs", "energy_joules") == [(joules,)]


@pytest.mark.parametrize("corrected", ["aaron", "zoe"])
@pytest.mark.parametrize("loads", [[["old"], ["new"]], [["new"], ["old"]], [["new", "old"]], [["both"]]], ids=str)
def test_a_later_dump_corrects_a_job_whenever_it_is_loaded(tmp_path, corrected, loads):
    old, new = HEADER + line(1), HEADER + line(1).replace("ana", corrected) + line(2)
    os.utime(write(tmp_path / "old", old), (1700001000, 1700001000))
    write(tmp_path / "new", new)
    write(tmp_path / "both", old, new)
    store = new_store(tmp_path)
    for names in loads:
        ingest(store, *(tmp_path / name for name in names))
    assert {row["user"]: row["core_seconds"] for row in view(store, "usage", by="user")} == {
        corrected: 120,
        "ana": 120,
    }


def test_the_dump_of_a_day_without_jobs_does_not_decide_the_cluster_of_the_next(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "daily", HEADER))
    ingest(store, write(tmp_path / "daily", HEADER, line(1)))
    assert (list(store.snapshot().clusters), one(store, "runs")["cluster"]) == (["alpha"], "alpha")


@pytest.mark.parametrize(
    ("text", "cores"), [("2.0", [2]), ("2.00", [2]), ("1.50K", [1536]), ("2.000", []), ("1.024", [])]
)
def test_a_count_that_may_have_a_separator_of_thousands_is_rejected(text, cores):
    batch = read(HEADER + line(1).replace("|2|", f"|{text}|"))
    assert (batch.frame("runs")["cores"].to_list(), len(rejects(batch))) == (cores, 1 - len(cores))


def test_a_blank_beside_a_name_makes_no_other_name():
    assert rows(read(HEADER + line(1).replace("|ana|", "| ana |")), "runs", "user") == [("ana",)]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
@pytest.mark.parametrize("in_one_file", [False, True])
def test_steps_that_stand_apart_from_their_job_give_its_peak_memory(tmp_path, order, in_one_file):
    header, times = "JobID|User|State|Start|End|NCPUS|TotalCPU|MaxRSS|NTasks\n", "COMPLETED|1741593600|1741593640|1"
    pieces = [
        f"2_1|chen|{times}|00:30||\n2_1.batch||{times}|00:10|11392K|1\n",
        f"2_2|chen|{times}|00:05||\n",
        f"2_1.0||{times}|00:20|56924K|1\n",
    ]
    pieces = [pieces[at] for at in order]
    store = new_store(tmp_path)
    for at, piece in enumerate(["".join(pieces)] if in_one_file else pieces):
        ingest(store, write(tmp_path / f"{at}.psv", header, piece))
    used = [(run["task_id"], run["max_memory_bytes"], run["cpu_seconds"]) for run in view(store, "runs")]
    assert used == [("1", 56924 * 1024, 30), ("2", None, 5)]
