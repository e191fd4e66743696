import gzip
import json
from collections import Counter
from zoneinfo import ZoneInfo

import pytest

from serfboard.ingest.formats import COLLECTORS, hint_for
from serfboard.ingest.live.collect import Collection
from serfboard.ingest.live.commands import Runner
from serfboard.ingest.options import Options
from tests.ingest.pbs.logs import HOUR, T0, end_line, line, start_line
from tests.ingest.reading import AS_OF, read, rejects, rows
from tests.support import ingest, loaded_store, new_store, one, outside_sample, view, write


def job(name, state, **more):
    values = {"Job_Name": "sim", "Job_Owner": "alder@login", "job_state": state, "queue": "workq"}
    values |= {"ctime": "Mon Mar 10 07:50:00 2025", "Resource_List.walltime": "10:00:00"}
    values |= {key.replace("__", "."): value for key, value in more.items()}
    return f"Job Id: {name}\n" + "".join(f"    {key} = {value}\n" for key, value in values.items()) + "\n"


RUNNING = {"stime": "Mon Mar 10 08:00:00 2025", "exec_host": "n01/0*2", "exec_vnode": "(n01:ncpus=2:mem=1gb)"}
QSTAT = (
    "Welcome to the cluster\n"
    + job("1.head", "R", **RUNNING, Variable_List="A=hunter2,\n\tB=raw\nhunter2 = x", Submit_arguments="-v hunter2")
    + job(
        "2.head",
        "Q",
        Resource_List__select="2:ncpus=4",
        Resource_List__scratch="5gb",
        Priority="7",
        Account_Name="tides",
        comment="Not Running: Insufficient amount of res\n\tource: ncpus",
        estimated__start_time="Mon Mar 10 18:00:00 2025",
        estimated__exec_vnode="(n01[0]:ncpus=4)+(n0 \n\t2:ncpus=4)",
    )
    + job("3.head", "H", Hold_Types="u", depend="afterok:1.head", estimated__start_time="UNKNOWN")
    + job("4.head", "W")
    + job("5.head", "T")
    + job("6.head", "E", **RUNNING | {"exec_host": "n02/0", "exec_vnode": "(n02:ncpus=1)"})
    + job("7.head", "S", **RUNNING | {"exec_host": "n02/1", "exec_vnode": "(n02:ncpus=1)"})
    + job("8[].head", "B", array_indices_remaining="4-10:2")
    + job("9.head", "F", **RUNNING, Exit_status=0, resources_used__walltime="00:10:00", estimated__start_time=T0)
)
NODES = """n01[0]
     Mom = n01.example.org
     state = job-busy
     pcpus = 16
     jobs = 1.head/0, 1.head/1
     resources_available.host = n01
     resources_available.ncpus = 2
     resources_available.mem = 1gb

n01[1]
     state = free
     resources_available.host = n01
     resources_available.ncpus = 2
     resources_available.mem = 1gb
     resources_available.fabric = fast

n02
     state = offline,job-exclusive
     np = 4
     gpus = 2
     properties = big,fast
     jobs = 0-1,3/6.head,2/7.head
     status = state=free,message=ERROR: a,b,loadave=3.50,physmem=1024kb
     note = new fan

n03
     state = state-unknown,down
     np = 4
"""
RSTAT = """Resv ID: R5.head
Reserve_Name = class
Reserve_Owner = bo@login
reserve_state = RESV_CONFIRMED
reserve_start = Tue Mar 11 08:00:00 2025
reserve_end = Tue Mar 11 09:00:00 2025
resv_nodes = (n02:ncpus=3)
"""


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listings")
    files = [write(folder / str(T0 + HOUR) / name, text) for name, text in (("q", QSTAT), ("n", NODES), ("r", RSTAT))]
    # The listing's finished job again, as if the listing had been read in a wrong zone.
    log = write(folder / "log", start_line(), end_line("9.head", T0 - HOUR, T0 - HOUR + 600))
    return loaded_store(folder, *files, log, write(folder / str(T0) / "d", "3/12/2025 8:00 03/12/2025 12:30\n"))


def test_jobs_are_counted_by_state(listed):
    counts = {row["status"]: row["jobs"] for row in view(listed, "job_states")}
    assert counts == {"queued": 1 + 4} | dict.fromkeys(
        ("running", "held", "waiting", "transit", "exiting", "suspended"), 1
    )


def test_an_estimated_start_is_a_promise_unless_it_is_stale(listed):
    plan = [row for row in view(listed, "plan") if row["state"] == "RESERVING"]
    assert [(row["job_id"], row["host"], row["cores"], row["start"], row["end"], row["user"]) for row in plan] == [
        ("2", host, 4, T0 + 10 * HOUR, T0 + 20 * HOUR, "alder") for host in ("n01", "n02")
    ]


def test_a_job_in_both_the_log_and_a_listing_counts_once(listed):
    runs = [(run["job_id"], run["core_seconds"], run["estimated_core_seconds"]) for run in view(listed, "runs")]
    assert sorted(runs) == [("1", 0, 2 * HOUR), ("6", 0, HOUR), ("7", 0, HOUR), ("9", 2 * 600, 0)]


def test_hosts_have_their_size_state_and_properties(listed):
    columns = ("host", "cores", "gpus", "memory_bytes", "state", "status", "properties", "load", "note")
    assert [tuple(row[name] for name in columns) for row in view(listed, "hosts")] == [
        ("n01", 4, None, 2**31, "up", "job-busy,free", "fabric=fast", None, None),
        ("n02", 4, 2, 2**20, "disabled", "offline,job-exclusive", "big,fast", 3.5, "new fan"),
        ("n03", 4, None, None, "down", "state-unknown,down", None, None, None),
    ]


def test_dedicated_time_takes_every_host_and_a_reservation_its_own(listed):
    found = [(row["name"], row["host"], row["cores"], row["end"]) for row in view(listed, "advance_reservations")]
    whole = [("Dedicated time", f"n0{n}", 4, T0 + 52 * HOUR + 1800) for n in (1, 2, 3)]
    assert sorted(found) == [*whole, ("class", "n02", 3, T0 + 25 * HOUR)]


ELSEWHERE = job("1.head", "R", stime=RUNNING["stime"], exec_vnode="(n09:ncpus=1)")


def of_eight_cores(folder, state, assigned, **files):
    node = f"n01\n     state = {state}\n     resources_available.ncpus = 8\n"
    files["nodes"] = f"{node}     resources_assigned.ncpus = {assigned}\n"
    ingest(store := new_store(folder), *(write(folder / name, text) for name, text in files.items()), as_of=T0 + HOUR)
    return store, [(row["cores"], row["end"]) for row in view(store, "openings", where=["host=n01"])]


def test_a_node_that_a_reservation_holds_exclusively_offers_no_core(tmp_path):
    store, openings = of_eight_cores(tmp_path, "resv-exclusive", 1, qstat=ELSEWHERE)
    assert (openings, one(store, "hosts", where=["host=n01"])["idle_cores"]) == ([], 0)


def test_an_exclusive_reservation_will_take_the_whole_node(tmp_path):
    rstat = RSTAT.replace("n02", "n01") + "Resource_List.place = free:exclhost\n"
    confirmed = line(T0, "Y", "R5.head", f"start={T0 + 24 * HOUR} end={T0 + 25 * HOUR} nodes=(n01:ncpus=3)")
    _, openings = of_eight_cores(tmp_path, "free", 0, qstat=ELSEWHERE, rstat=rstat, log=confirmed)
    assert openings == [(8, T0 + 24 * HOUR)]


def test_a_promise_to_an_exclusive_job_holds_the_whole_node(tmp_path):
    promise = {"estimated__start_time": "Mon Mar 10 18:00:00 2025", "estimated__exec_vnode": "(n01:ncpus=1)"}
    qstat = job("1.head", "R", **RUNNING) + job("2.head", "Q", Resource_List__place="excl", **promise)
    store, openings = of_eight_cores(tmp_path, "free", 2, qstat=qstat)
    host, promised = one(store, "hosts"), one(store, "reservations")
    assert (openings, host["held_cores"], host["idle_cores"]) == ([(6, T0 + 10 * HOUR)], 6, 0)
    assert (promised["cores"], promised["held_cores"], promised["planned_held_core_seconds"]) == (1, 6, 6 * 9 * HOUR)


def test_a_job_in_a_reservation_is_not_also_held_and_a_suspended_one_takes_no_cores(tmp_path):
    times = "reserve_start = Mon Mar 10 07:00:00 2025\nreserve_end = Mon Mar 10 20:00:00 2025"
    reserved = f"Resv ID: R9.head\nreserve_state = RESV_RUNNING\n{times}\nresv_nodes = (n01:ncpus=3)\n"
    jobs = job("4.head", "R", queue="R9", **RUNNING) + job("5.head", "S", **RUNNING | {"exec_vnode": "(n01:ncpus=2)"})
    files = {"qstat": jobs, "nodes": NODES, "rstat": reserved}
    store = new_store(tmp_path)
    ingest(store, *(write(tmp_path / name, text) for name, text in files.items()), as_of=T0 + HOUR)
    host = one(store, "hosts", where=["host=n01"])
    assert (host["busy_cores"], host["held_cores"], host["idle_cores"]) == (2, 3 - 2, 4 - 3)
    assert [(row["queue"], row["cores"]) for row in view(store, "openings", where=["host=n01"])] == [("workq", 1)]


def test_a_jobs_attributes_are_kept_and_its_environment_is_not():
    batch = read(QSTAT)
    assert rows(batch, "jobs", "cores", "account", "comment", job_id="2") == [
        (8, "tides", "Not Running: Insufficient amount of resource: ncpus")
    ]
    assert [json.loads(text) for name in "23" for (text,) in rows(batch, "jobs", "attributes", job_id=name)] == [
        {"Resource_List.scratch": "5gb", "Priority": "7"},
        {"Hold_Types": "u", "depend": "afterok:1.head"},
    ]
    assert "hunter2" not in str([batch.frame(table).rows() for table in batch.tables])


def test_a_listing_that_breaks_off_in_a_job_is_not_taken_for_the_whole_queue():
    batch = read(QSTAT[: QSTAT.index("job_state = H")])
    assert (rows(batch, "jobs", "job_id"), rows(batch, "cycles", "time")) == ([], [])
    assert "cut short" in rejects(batch)[1]


def test_torques_array_parent_stands_for_its_tasks_only_while_all_wait():
    batch = read(job("1[].head", "Q", job_array_request="1-9%2") + job("2[].head", "R", job_array_request="1-9"))
    assert rows(batch, "jobs", "tasks") == [(9,), (1,)]


def test_busy_slots_are_read_in_either_order():
    assert rows(read(NODES), "host_loads", "host", "value", name="slots") == [("n01", 2), ("n02", 4), ("n03", 0)]


def test_the_table_of_nodes_gives_free_over_total():
    table = "vnode  state  njobs  run  susp  f/t  f/t  f/t  f/t  jobs\nn01  free  1  1  0  1gb/4gb  2/8  0/0  1/2  7\n"
    assert rows(read(table), "host_loads", "value", "capacity", name="slots") == [(6, 8)]


def test_the_time_used_settles_a_start_in_the_hour_that_comes_twice():
    start = 1761442200  # 02:30 winter time, 26 October 2025
    text = job("1.head", "R", **RUNNING | {"stime": "Sun Oct 26 02:30:00 2025"}, resources_used__walltime=AS_OF - start)
    assert rows(read(text, "Europe/Berlin"), "jobs", "started") == [(start,)]


def test_json_that_is_invalid_is_read_all_the_same():
    text = r"""Job id  Name  User  Time Use S Queue
{
    "timestamp":1741597200,
    "pbs_server":"head",
    "Jobs":{
        "1.head":{
            "Job_Name":005,
            "Variable_List":{
                "A":"it\'s "bad" {",
            "job_state":"Q",
            "Resource_List":{
                "ncpus":4
            }
        }
    }
}
"""
    assert rows(read(text), "jobs", "name", "cores", "seen") == [("005", 4, T0 + HOUR)]
    assert "cut short" in rejects(read(text[:-12] + "\n"))[1]


def test_torques_xml_has_epochs_and_nested_resources():
    text = (
        f"<Data><Job><Job_Id>1.head</Job_Id><job_state>Q</job_state><ctime>{T0}</ctime><Resource_List>"
        "<nodes>2:ppn=8</nodes></Resource_List><Variable_List>A=<&</Variable_List></Job></Data>\n"
    )
    assert rows(read(text), "jobs", "submitted", "cores") == [(T0, 16)]
    assert "broken" in rejects(read(text[:70] + "\n"))[1]


def test_the_collector_only_reads_and_notices_when_nothing_is_left(tmp_path, monkeypatch):
    for program, text in (("qstat", QSTAT), ("pbsnodes", NODES), ("pbs_rstat", RSTAT)):
        output = write(tmp_path / f"{program}.txt", text)
        script = f'#!/bin/sh\necho {program} "$@" >> {tmp_path}/calls\n/bin/cat {output}\n'
        write(tmp_path / "bin" / program, script).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    store, collection = new_store(tmp_path), Collection(COLLECTORS["pbs"], Options(cluster="alpha"))
    for moment in (T0 + HOUR, T0 + 2 * HOUR):
        monkeypatch.setattr("time.time", lambda moment=moment: moment)
        assert collection.into_store(store).errors == []
        write(tmp_path / "qstat.txt"), write(tmp_path / "pbs_rstat.txt")
    assert set((tmp_path / "calls").read_text().splitlines()) == {
        "qstat -f -t",
        "qstat -f -t -x",
        "pbsnodes -av",
        "pbs_rstat -f",
    }
    assert one(store, "waiting")["jobs"] == 0
    assert one(store, "advance_reservations")["released"] == T0 + 2 * HOUR


def test_a_pbs_home_is_read_without_its_job_scripts(tmp_path):
    log = write(tmp_path / "pbs/server_priv/accounting/20250310", end_line())
    for private in ("server_priv/jobs/1.SC", "spool/1.OU"):
        write(tmp_path / "pbs" / private, end_line("2.head"))
    assert [file.path for file in ingest(new_store(tmp_path), tmp_path / "pbs", timezone=ZoneInfo("UTC")).files] == [
        str(log)
    ]


def test_a_cluster_is_told_the_cure_of_its_own_scheduler():
    assert "qstat -f" in hint_for("plans", {"pbs-accounting"})
    assert "showres" in hint_for("plans", {"pbs-accounting", "maui-stats"})
    assert "qconf" in hint_for("plans", {"gridengine-accounting"})


def test_real_listings_have_their_counted_jobs_nodes_and_reservations():
    for name, want in json.loads(outside_sample("pbs/expected/snapshots.json").read_text())["files"].items():
        data = outside_sample(f"pbs/{name}").read_bytes()
        batch = read((gzip.decompress(data) if name.endswith(".gz") else data).decode().rstrip("\n") + "\n")
        assert rejects(batch) == {}, name
        if "nodes" in want:
            assert sum(cores for (cores,) in rows(batch, "host_facts", "value", fact="cores")) == want["cores"], name
            assert Counter(text for (text,) in rows(batch, "host_loads", "text", name="status")) == want["states"], name
        elif "jobs" in want:
            letters = {"queued": "Q", "running": "R", "held": "H", "waiting": "W"}
            present = {letter: count for letter, count in want["states"].items() if letter not in "FC"}
            assert Counter(letters[status] for (status,) in rows(batch, "jobs", "status")) == present, name
        else:
            assert len(set(rows(batch, "advance_reservations", "reservation_id")) - {(None,)}) == want["reservations"]


@pytest.mark.parametrize(("user", "runs"), [(0, True), (65534, True), (1, False)])
def test_pbsfs_is_run_only_as_root_or_the_service_user(tmp_path, monkeypatch, user, runs):
    write(tmp_path / "pbs/sbin/pbsfs", "#!/bin/sh\necho tree").chmod(0o755)
    settings = write(tmp_path / "pbs.conf", f"PBS_EXEC={tmp_path}/pbs\nPBS_DAEMON_SERVICE_USER=nobody\n")
    monkeypatch.setattr("os.geteuid", lambda: user)
    (shares,) = (listing for listing in COLLECTORS["pbs"].listings if listing.name == "pbsfs")
    assert bool(shares.take(Runner({"PBS_CONF_FILE": str(settings), "PATH": ""}))) == runs
