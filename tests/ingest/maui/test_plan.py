from serfboard.ingest.formats import COLLECTORS
from serfboard.ingest.live.collect import Collection
from serfboard.ingest.options import Options
from tests.dashboard.browsing import Drawn
from tests.ingest.pbs.logs import HOUR, T0
from tests.ingest.pbs.test_listings import job
from tests.ingest.reading import read, rows
from tests.support import ingest, new_store, one, outside_sample, view, write

OUTPUTS = {
    "showres-n": """reservations on Mon Mar 10 08:00:00
  n01  Job   1        Running 1  -1:00:00   2:00:00  Mon Mar 10 07:00:00
  n01  Job   2        Idle    2   1:00:00   1:00:00  Mon Mar 10 09:00:00
  n01  User  day.1    N/A     1   4:00:00   1:00:00  Mon Mar 10 12:00:00
  n01  User  loan.0   N/A     1   5:00:00  INFINITE  Mon Mar 10 13:00:00
4 nodes reserved
""",
    "diagnose-r": """Diagnosing Reservations
1       Job DEF -1:00:00  1:00:00  2:00:00  1  1  4
    CL:  JOB==1 USER==alder GROUP==lab ACCT==tides CLASS==short
day.1  User DEF  4:00:00  5:00:00  1:00:00  1  1  8
    Task Resources: PROCS: [ALL]
loan.0 User DEF  5:00:00 INFINITY INFINITY  1  1  2
    ACL: RES==loan= USER==birch+
""",
    "showq": """IDLE JOBS----------------------
2   alder   Idle   2   1:00:00  Mon Mar 10 07:50:00
BLOCKED JOBS----------------
3   birch   BatchHold  16   1:00:00  Sun Mar  9 06:00:00
""",
    "diagnose-n": """diagnosing node table (5120 slots)
n01  Draining  4:8  1024:2048  1:1  1:1  1.00  linux  x86 DEF  3.50 004 [short_4:8]  [DEFAULT]  [big][fast]
""",
    "diagnose-f": "",
}


def test_the_collected_plan_has_hosts_owners_and_reservations(tmp_path, monkeypatch):
    for name, text in OUTPUTS.items():
        write(tmp_path / name, text)
        program = name.partition("-")[0]
        write(tmp_path / "bin" / program, f"#!/bin/sh\n/bin/cat {tmp_path}/{program}$1\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    store, collection = new_store(tmp_path), Collection(COLLECTORS["maui"], Options(cluster="default"))
    monkeypatch.setattr("time.time", lambda: T0)
    assert collection.into_store(store).errors == []
    # Torque's listing, which knows no promises, does not displace Maui's.
    ingest(store, write(tmp_path / "qstat", job("2.head", "Q"), job("3.head", "H")), as_of=T0 + 30)
    assert [(row["job_id"], row["state"], row["cores"], row["user"], row["end"]) for row in view(store, "plan")] == [
        ("1", "RUNNING", 4, "alder", T0 + HOUR),
        ("2", "RESERVING", 2, "alder", T0 + 2 * HOUR),
    ]
    assert {row["state"]: row["cores"] for row in view(store, "waiting", by="state", at=str(T0))} == {
        "held": 16,
        "waiting": 2,
    }
    host = one(store, "hosts")
    assert (host["cores"], host["state"], host["load"], host["properties"]) == (8, "disabled", 3.5, "big,fast")

    # The next day the standing reservation's id names another occurrence, and the loan is gone.
    write(
        tmp_path / "showres-n",
        "reservations on Tue Mar 11 08:00:00\n",
        "n01 User day.1 N/A 1 4:00:00 1:00:00 Tue Mar 11 12:00:00\n",
    )
    write(tmp_path / "diagnose-r")
    tomorrow = T0 + 24 * HOUR
    monkeypatch.setattr("time.time", lambda: tomorrow)
    collection.into_store(store)
    columns = ("name", "start", "end", "cores", "user", "released")
    assert sorted(tuple(row[name] for name in columns) for row in view(store, "advance_reservations")) == [
        ("day", T0 + 4 * HOUR, T0 + 5 * HOUR, 8, None, tomorrow),
        ("day", tomorrow + 4 * HOUR, tomorrow + 5 * HOUR, 8, None, None),
        ("loan", T0 + 5 * HOUR, None, 2, "birch", tomorrow),
    ]


def test_a_trace_gives_sizes_and_no_state_for_an_available_node():
    node = "COMPUTENODE {} 0 {} base 4096M 2048M 100M 4 1 1 0 linux x86 [NONE] [short:4]" + " [NONE]" * 5 + "\n"
    batch = read(node.format("AVAILABLE", "n01") + node.format("DEFINED", "n02"))
    assert rows(batch, "host_facts", "host", "value", fact="cores") == [("n01", 4), ("n02", 4)]
    assert rows(batch, "host_facts", "host", "text", fact="state") == [("n02", "down")]


def test_the_simulated_cluster_has_the_plan_that_showres_sums_up(tmp_path):
    store = new_store(tmp_path)
    assert ingest(store, outside_sample("maui/simulated-3.3.1"), as_of=858272880).counts.rejected == 0
    plan = view(store, "plan")
    running = [row for row in plan if row["state"] == "RUNNING"]
    assert (len({row["job_id"] for row in running}), sum(row["cores"] for row in running)) == (11, 98)
    assert {(row["job_id"], row["user"]) for row in plan if row["state"] == "RESERVING"} == {
        ("13497", "user021"),
        ("13498", "user021"),
        ("13499", "user067"),
    }
    assert {row["user"] for row in running if row["job_id"] == "13496"} == {"user084"}
    page = Drawn(store, "/fairshare").text()
    # The groups' core-hours are the published ones, and grp2 is at 14.74% of a ceiling of 20%.
    assert all(words in page for words in (f"{35_994_900 / HOUR:,.0f}", "≤ 20.0%", "Below its ceiling"))
    cores = {}
    for row in view(store, "advance_reservations"):
        cores[row["reservation_id"]] = cores.get(row["reservation_id"], 0) + row["cores"]
    assert cores == {"maint.0": 100, "user015.0": 16, "loan.0": 4, "daytime.1": 8}
    assert (one(store, "usage")["core_seconds"], one(store, "waiting")["jobs"]) == (61_414_800, 3)


def test_half_of_showres_is_not_taken_for_the_plan():
    half = read(OUTPUTS["showres-n"].partition("Idle")[0])
    assert (half.frame("cycles").height, half.frame("jobs").height) == (0, 0)
    assert read(OUTPUTS["showres-n"].rstrip()).frame("cycles").height == 1
