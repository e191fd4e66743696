from tests.ingest.pbs.logs import HOUR, T0, end_line, start_line
from tests.ingest.reading import read, rejects, rows
from tests.support import loaded_store, one, outside_sample, view, write


def record(job=1, start=T0, end=T0 + HOUR, state="Completed", command="run.sh", hosts="n01:n02", user="alder", size=""):
    return (
        f"{job} 0 3 {user} lab 7200 {state} [short:1] {T0 - 600} {start} {start} {end} [NONE] [NONE] [NONE] "
        f">= 0M >= 0M [NONE] {T0 - 60} 3 0 [NONE]:high [BACKFILL] tides {command} [NONE] 0 99.50 DEFAULT 2 "
        f"10{size} 0M 0M 0 0 {hosts} base [NONE] [NONE] [DEFAULT] [NONE] [NONE]\n"
    )


def event(name, time, **fields):
    job, *words = record(**fields).replace("[NONE] ", "- ").replace("n01:n02", "n01,n02").split()
    return f"09:00:00 {time}:7 job {job} {name} {' '.join(words)} - - more\n"


def test_a_record_is_read_from_both_ends_and_its_command_is_dropped():
    batch = read("VERSION 230\n" + record(size="M") + "VERSION 230\n" + record(command="run.sh --key hunter2"))
    columns = ("cores", "wall_seconds", "cpu_seconds", "memory_bytes", "hosts", "host_cores", "queue", "account")
    assert rows(batch, "runs", *columns) == [(6, HOUR, 99.5, 30 * 2**20, ["n01", "n02"], None, "short", "tides")] * 2
    assert rows(batch, "runs", "attributes")[0] == (
        '{"qos":"high","flags":"[BACKFILL]","partition":"DEFAULT","bypassed":"0"}',
    )


def test_states_become_outcomes_and_bad_lines_are_rejected():
    batch = read(
        record(state="Removed")
        + record(state="Removed", end=T0 + 2 * HOUR)
        + record(state="NotRun", start=0, hosts="[NONE]")
        + record(job="head.cluster.0", state="Lost").replace(" [NONE]\n", "\n")
        + record(command="hunter2")[:-50]
        + "\n"
        + record(command="hunter2", end="soon")
    )
    assert [outcome for (outcome,) in rows(batch, "runs", "outcome")] == [
        "canceled",
        "timeout",
        "not_started",
        "unknown",
    ]
    assert list(rejects(batch)) == [5, 6]
    assert "hunter2" not in str(rows(batch, "rejects", "text"))


def test_torque_and_maui_count_each_job_once(tmp_path):
    stats = [record(1), record(2, T0 + 2), record(3, T0 - 1), record(4), record("5[2]"), record(6, 0, state="NotRun")]
    log = [end_line("1.head"), end_line("2.head"), start_line("3.head"), end_line("5[2].head")]
    store = loaded_store(
        tmp_path, write(tmp_path / "stats", *stats), write(tmp_path / "log", *log, end_line("6.head", 0, wall=0))
    )
    usage = one(store, "usage")
    # Torque's 2 cores where it has the end, and else Maui's 6.
    assert (usage["jobs"], usage["runs"], usage["not_started"], usage["estimated_core_seconds"]) == (5, 5, 1, 0)
    assert usage["core_seconds"] == 3 * 2 * HOUR + 6 * (HOUR + 1) + 6 * HOUR


def test_moab_repeats_a_job_on_every_event_and_it_counts_once(tmp_path):
    keyed = f"REQUESTEDTC=4 UNAME=birch STATE=Completed SUBMITTIME={T0} STARTTIME={T0}"
    keyed += f" COMPLETETIME={T0 + 60} TASKMAP=n01,n01"
    log = [
        event("JOBSUBMIT", T0 - 600, state="Idle", start=0, end=0),
        event("JOBSTART", T0, state="Running", end=0),
        event("JOBCANCEL", T0 + HOUR - 5, state="Running", end=0),
        event("JOBEND", T0 + HOUR, state="Removed"),
        f"09:00:00 {T0 + 60} job 2 JOBEND {keyed}\n",
        f"09:00:00 {T0 + 70} node n02 NODEDOWN\n",
        f"09:00:00 {T0} rsv fix.1 RSVSTART {T0} {T0} {T0 + HOUR} 1 1 0.00 0.00 n01\n",
        f"09:00:00 {T0} sched Moab SCHEDSTART\n",
    ]
    store = loaded_store(tmp_path, write(tmp_path / "events.Mon_Mar_10_2025", *log))
    runs = [(run["user"], run["outcome"], run["core_seconds"]) for run in view(store, "runs")]
    assert runs == [("alder", "canceled", 6 * HOUR), ("birch", "completed", 4 * 60)]
    assert (one(store, "outages")["host"], one(store, "advance_reservations")["end"]) == ("n02", T0 + HOUR)


def test_the_simulated_stats_file_has_its_published_totals():
    batch = read(outside_sample("maui/simulated-3.3.1/stats/simstat.out").read_text())
    runs = batch.frame("runs")
    assert (runs.height, runs["user"].n_unique(), rejects(batch)) == (764, 48, {})
    assert (runs["cores"] * runs["wall_seconds"]).sum() == 61_414_800
    assert (runs["cpu_seconds"].sum(), (runs["started"] - runs["submitted"]).sum()) == (61_061_100, 5_418_395)


def test_fields_after_the_command_are_found_whatever_stands_around_them():
    blanks = record(command="run.sh a b c")
    lines = record().replace("\n", " 0 7\n"), blanks.replace(" [NONE]\n", "\n"), blanks.rpartition(" [DEFAULT]")[0]
    batch = read("\n".join(line.strip() for line in lines) + "\n")
    assert (rows(batch, "runs", "cores", "hosts"), list(rejects(batch))) == ([(3 * 2, ["n01", "n02"])] * 2, [3])


def test_a_moab_line_that_was_cut_never_replaces_the_whole_one(tmp_path):
    placed = event("JOBEND", T0 + HOUR)
    keyed = f"09:00:00 {T0 + 60} job 2 JOBEND UNAME=birch SUBMITTIME={T0} STARTTIME={T0} REQUESTEDTC=16\n"
    cuts = [placed[:length] for length in range(40, len(placed))]
    cuts += [keyed[:length] for length in range(keyed.index("STARTTIME=") + 11, len(keyed) - 1)]
    usage = one(loaded_store(tmp_path, write(tmp_path / "events", placed, keyed, "\n".join(cuts), "\n")), "usage")
    assert (usage["runs"], usage["not_started"], usage["core_seconds"]) == (2, 0, 6 * HOUR + 16 * 60)
