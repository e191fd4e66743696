"""Which hosts are in service, what of them can be used, and by which queue."""

import pytest

from serfboard.periods import DAY, HOUR
from tests.dashboard.browsing import Drawn
from tests.support import CASES, epoch, expected, ingest, loaded_store, new_store, one, outside_sample, view, write

T = epoch("2025-03-10T00:00:00Z")
EIGHT = T + 8 * HOUR
HEADER = "JobID|User|Partition|State|Submit|Start|End|ElapsedRaw|NCPUS|AllocTRES|NodeList\n"


def job(number, host, start, end, cores=1, *, queue="batch", gpus=0, waited=0, state="COMPLETED"):
    tres = f"cpu={cores},gres/gpu={gpus}" if gpus else f"cpu={cores}"
    return f"{number}|ana|{queue}|{state}|{start - waited}|{start}|{end}|{end - start}|{cores}|{tres}|{host}\n"


def node(name, queues="batch", gres="(null)", state="IDLE"):
    return f"NodeName={name} Arch=x CPUAlloc=0 CPUTot=8 Gres={gres} State={state} Partitions={queues}\n"


def slurm_store(folder, jobs, listings=()):
    files = [write(folder / f"nodes-{moment}", *nodes) for moment, nodes in dict(listings).items()]
    return loaded_store(folder, write(folder / "sacct", HEADER, *jobs), *files)


def case(name, folder, **options):
    ingest(store := new_store(folder), *sorted((CASES / name).glob("*.txt")), as_of=EIGHT, **options)
    return store, {host["host"]: host for host in view(store, "hosts")}


def by(key, store, name, column, **selection):
    return {row[key]: row[column] for row in view(store, name, by=key, **selection)}


def test_a_cloud_node_that_is_powering_up_is_not_down(tmp_path):
    _, hosts = case("cloud-node-powering-up", tmp_path)
    assert {name: host["state"] for name, host in hosts.items()} == expected("cloud-node-powering-up")["state"]


def test_the_rest_of_an_exclusive_node_is_stranded_now_and_over_time(tmp_path):
    store, hosts = case("exclusive-node-partly-asked", tmp_path)
    assert (hosts["n01"]["idle_cores"], hosts["n01"]["stranded_cores"], view(store, "openings")) == (0, 62, [])
    ingest(store, CASES / "exclusive-node-partly-asked/qstat.txt", as_of=EIGHT + 100)
    assert one(store, "utilization")["stranded_core_seconds"] == 62 * 100


def test_an_offline_vnode_is_down_now_and_over_time(tmp_path):
    store, hosts = case("one-vnode-offline", tmp_path)
    for name, right in expected("one-vnode-offline").items():
        assert {column: hosts[name][column] for column in right} == right
    assert [row["cores"] for row in view(store, "openings")] == [6]
    ingest(store, CASES / "one-vnode-offline/qstat.txt", as_of=EIGHT + 100)
    assert by("host", store, "utilization", "down_core_seconds") == {"big": 16 * 100, "small": 4 * 100}


def test_cores_that_no_queue_offers_are_not_idle(tmp_path):
    qhost = """HOSTNAME ARCH NCPU LOAD MEMTOT MEMUSE SWAPTO SWAPUS
g1 lx-amd64 8 0.00 8.0G 1.0G 0.0 0.0
   all.q BIP 0/0/6
   long.q BIP 0/0/8 d
"""
    plan = f"::::::::\n1:1:STARTING:{EIGHT}:900:Q:all.q@g1:slots:2.000000\n"
    squeue = f"JOBID|PARTITION|STATE|START_TIME|CPUS|NODELIST\n1|batch|RUNNING|{T}|2|n1\n"
    ingest(
        store := new_store(tmp_path),
        write(tmp_path / f"qhost-{EIGHT}", qhost),
        write(tmp_path / "plan", plan),
        cluster="a",
    )
    nodes = write(tmp_path / "nodes", node("n1"), node("login", ""))
    ingest(store, nodes, write(tmp_path / "squeue", squeue), cluster="b", as_of=EIGHT)
    idle = {host["host"]: host["idle_cores"] for host in view(store, "hosts") if host["idle_cores"]}
    assert idle == {row["host"]: row["cores"] for row in view(store, "openings")} == {"g1": 6 - 2, "n1": 8 - 2}


def test_names_that_maui_cut_are_no_hosts(tmp_path):
    store, hosts = case("maui-cuts-host-names", tmp_path)
    right = expected("maui-cuts-host-names")
    assert (len(hosts), sum(host["cores"] for host in hosts.values())) == (right["hosts"], right["cores"])
    assert all("add -v" in row["reason"] for row in view(store, "rejects"))
    verbose = (CASES / "maui-cuts-host-names/diagnose-n.txt").read_text().replace(" 000 ", "   0 ")
    whole = loaded_store(tmp_path / "v", write(tmp_path / "v.txt", verbose.replace("example. ", "example.edu ")))
    assert "n05.cluster.example.edu" in [host["host"] for host in view(whole, "hosts")]


def test_a_users_shares_in_several_partitions_add_up(tmp_path):
    store, right = case("shares-per-partition", tmp_path)[0], expected("shares-per-partition")
    ana = one(store, "fairshare", where=["user=ana"])
    assert (ana["usage"], round(ana["target"], 3)) == (right["usage"], right["target"])


def test_the_latest_listing_says_what_runs_between_two_dumps(tmp_path):
    store, last = new_store(tmp_path), 1798545484
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("time.time", lambda: last + DAY)
        ingest(store, *(CASES / "slurm-between-polls").glob("*-17*"), cluster="testbed")
    busy = expected("slurm-between-polls")["busy_cores_at_the_end"]
    hosts = {host["host"]: host for host in view(store, "hosts")}
    assert sum(host["busy_cores"] for host in hosts.values()) == busy
    assert one(store, "utilization", start=str(last - 10), end=str(last))["busy_core_seconds"] == busy * 10
    assert (hosts["cn03"]["stranded_cores"], hosts["cn02"]["note"]) == (7, "bad DIMM, ticket 4712")
    chart = Drawn(store, "/").find("capacity-chart").figure
    assert next(trace["y"][-1] for trace in chart["data"] if trace.get("name") == "busy") == busy
    assert "cn03" not in {row["host"] for row in view(store, "openings")}
    assert {row["job_id"] for row in view(store, "plan", where=["state=RESERVING"])} == {"51"}


def test_squeue_with_each_nodes_part_a_broken_name_and_a_new_state(tmp_path):
    listing = f"""JOBID|PARTITION|STATE|START_TIME|TIME_LIMIT|NODES|CPUS|TRES_PER_NODE|NODELIST|SCHEDNODES|NAME
1|batch|RUNNING|{T}|1-00:00:00|2|9|N/A|n[1-2]||two
lines
2|gpu|PENDING|{T + DAY}|10:00|1|1|gres:gpu:a100||g1|next
3|batch|EXPEDITING|N/A|10:00|1|1|N/A|||again
JobId=1 JobName=x NumCPUs=9   Nodes=n1 CPU_IDs=0-3,4-7 Mem=8000 GRES=   Nodes=n2 CPU_IDs=0 Mem=1000 GRES= Command=secret
"""
    ingest(store := new_store(tmp_path), write(tmp_path / "squeue", listing), as_of=EIGHT)
    plan = [(row["name"], row["host"], row["cores"]) for row in view(store, "plan")]
    assert plan == [("two lines", "n1", 8), ("two lines", "n2", 1), ("next", "g1", 1)]
    cards = one(store, "allocations", where=["resource=gpus"])
    assert (cards["state"], cards["place"], cards["amount"]) == ("RESERVING", "g1", 1)
    assert (one(store, "waiting")["jobs"], view(store, "rejects")) == (2, [])


def test_without_listings_a_host_serves_from_and_to_the_ends_of_the_data_if_it_ran_within_30_days(tmp_path):
    days = {"always": (0, 99), "idle": (20, 80), "new": (40, 99), "old": (0, 50)}
    runs = [(host, T + day * DAY) for host, both in days.items() for day in both]
    store = slurm_store(tmp_path, [job(n, host, start, start + DAY) for n, (host, start) in enumerate(runs, 1)])
    served = by("host", store, "utilization", "capacity_core_seconds")
    assert served == {"always": 100 * DAY, "idle": 100 * DAY, "new": 60 * DAY, "old": 51 * DAY}
    assert [host["host"] for host in view(store, "hosts")] == ["always", "idle", "new"]


def test_listings_of_all_hosts_say_which_serve_and_one_of_a_few_does_not(tmp_path):
    named = {1: "a b c d e", 3: "a b c e f", 5: "a b c d f", 6: "f"}
    listings = {T + day * DAY: map(node, names.split()) for day, names in named.items()}
    store = slurm_store(tmp_path, [job(1, "a,b,c", T, T + 8 * DAY, 3)], listings)
    served = {
        host: seconds / 8 / DAY for host, seconds in by("host", store, "utilization", "capacity_core_seconds").items()
    }
    assert served == {"a": 8, "b": 8, "c": 8, "d": 3 + 3, "e": 5, "f": 5}
    assert by("queue", store, "utilization", "capacity_core_seconds") == {"batch": sum(served.values()) * 8 * DAY}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Ten hours. `debug` shares n1 with `batch`, and the configuration no longer knows `old`."""
    jobs = [
        job(1, "n[1-2]", T, T + 4 * HOUR, 16),
        job(2, "n1", T + 4 * HOUR, T + 5 * HOUR, 8, waited=3 * HOUR),  # the queue was full
        job(3, "n2", T + 7 * HOUR, T + 10 * HOUR, 4, waited=2 * HOUR),  # it was empty
        job(4, "n1", T + 8 * HOUR, T + 9 * HOUR, 2, queue="debug"),
        job(5, "g1", T, T + 6 * HOUR, queue="gpu", gpus=2),
        job(6, "g1", T + 6 * HOUR, T + 8 * HOUR, queue="gpu", gpus=1, waited=6 * HOUR),
        job(7, "g2", T, T + HOUR, queue="old", state="NODE_FAIL"),
        job(8, "n2", T + 5 * HOUR, T + 5 * HOUR, state="REQUEUED"),
    ]
    nodes = [node("n1", "batch,debug"), node("n2"), node("g1", "gpu", "gpu:a100:2(S:0)")]
    listings = {T: [*nodes, node("g2", "gpu", "gpu:v100:4")]}
    listings[T + 5 * HOUR] = [*nodes, node("g2", "gpu", "gpu:v100:4", "DOWN")]
    return slurm_store(tmp_path_factory.mktemp("site"), jobs, listings)


def test_a_queue_is_measured_against_its_own_hosts(site):
    rows = {row["queue"]: row for row in view(site, "utilization", by="queue")}
    assert {queue: row["utilization"] for queue, row in rows.items()} == {
        "batch": (64 + 8 + 12) / 160, "debug": 2 / 80, "gpu": 8 / (160 - 40), "old": 1 / (80 - 40),
    }  # fmt: skip
    assert [queue for queue, row in rows.items() if row["estimated"]] == ["old"]
    assert one(site, "utilization", where=["queue=batch", "queue=debug"])["capacity_core_seconds"] == 160 * HOUR
    shares = by("queue", site, "usage", "utilization", measures="utilization")
    assert sum(shares.values()) == pytest.approx(one(site, "utilization")["utilization"])


def test_gpus_are_measured_by_type(site):
    assert by("gpu_type", site, "utilization", "gpu_utilization") == {"a100": 14 / 20, "v100": 0}
    whole = one(site, "utilization")
    assert [whole[f"{part}_gpu_seconds"] / HOUR for part in ("capacity", "busy", "down")] == [60, 14, 20]
    assert whole["gpu_utilization"] == 14 / 40


def test_demand_tells_waiting_for_hardware_from_waiting_beside_it(site):
    batch = one(site, "demand", where=["queue=batch"])
    assert [batch[f"{name}_core_seconds"] / HOUR for name in ("capacity", "busy", "queued")] == [160, 84, 24 + 8]
    assert (batch["queued_while_full"], batch["saturation"], batch["waiting_seconds"]) == (24 / 32, 3 / 10, 5 * HOUR)
    assert (batch["jobs_started"], batch["mean_wait_seconds"]) == (4, 5 * HOUR / 4)
    cards = one(site, "demand", where=["gpu_type=a100"])
    assert (cards["queued_gpu_seconds"], cards["queued_while_full"], cards["saturation"]) == (6 * HOUR, 1, 6 / 10)
    hourly = view(site, "demand", by="hour", where=["queue=batch"])
    assert [row["full_seconds"] / HOUR for row in hourly[:5]] == [0, 1, 1, 1, 0]


def test_the_pages_say_which_hardware_is_short_and_switch_to_gpus(site):
    nodes = Drawn(site, "/nodes")
    answer = " ".join(nodes.text("demand").split())
    assert "Yes, first for a100 GPUs. Work waited for lack of room 60% of the time" in answer
    assert "Also short: queue batch." in answer  # the queue gpu had v100s to spare
    assert "35% 14 GPU-hours" in nodes.follow("GPUs").text("headline")
    chart = Drawn(site, "/?resource=gpus").find("capacity-chart").figure
    peaks = {
        trace["name"]: max(trace["y"]) for trace in chart["data"] if trace.get("name") in ("busy", "down", "queued")
    }
    assert peaks == {"busy": 2, "down": 4, "queued": 1}


def test_jobs_that_still_wait_are_demand_unless_they_wait_for_something_else(tmp_path):
    store = slurm_store(tmp_path, [job(1, "n1", T, T + 2 * HOUR, 8)], {T: [node("n1")]})
    queue = [
        f"{n}|batch|PENDING|{why}|{T + HOUR}|4\n"
        for n, why in enumerate(("QOSMaxJobs", "Dependency", "JobHeldUser"), 2)
    ]
    header = "JOBID|PARTITION|STATE|REASON|SUBMIT_TIME|CPUS\n"
    ingest(store, write(tmp_path / "squeue", header, *queue), as_of=T + 4 * HOUR)
    row = one(store, "demand")
    assert (row["queued_core_seconds"], row["queued_while_full"], row["full_seconds"]) == (4 * 3 * HOUR, 1 / 3, HOUR)


def test_health_counts_bounces_and_lost_runs_and_a_requeued_job_has_not_ended(site):
    health = {
        row["host"]: (row["failed_starts"], row["node_failures"], row["failure_rate"])
        for row in view(site, "host_health")
    }
    assert (health["n2"], health["g2"], health["n1"]) == ((1, 0, 1 / 3), (0, 1, 1), (0, 0, 0))
    assert (one(site, "usage")["jobs"], one(site, "usage")["runs"]) == (7, 8)


def test_a_hosts_runs_and_failures_are_unknown_in_a_period_that_no_log_covers(site):
    rows = view(site, "host_health", period="2020")
    assert {(row["runs"], row["failed_starts"], row["node_failures"]) for row in rows} == {(None, None, None)}
    assert "cannot be shown" not in Drawn(site, "/nodes?period=2020").text()


def test_the_torque_month(tmp_path):
    store = loaded_store(tmp_path, outside_sample("pbs/accounting/torque5-month"))
    # The middle one of the 6,007 E records with hosts, of which one stands twice in the log.
    assert one(store, "usage", measures="median_cores,median_wall_seconds") == {
        "median_cores": 20,
        "median_wall_seconds": 1778,
    }
    week = view(store, "utilization", by="host", period="7d")
    assert {row["capacity_core_seconds"] // (7 * DAY - 1) for row in week} <= {1, 20, 24}
    bounced = one(store, "host_health", where=["host=r11i0n15"])
    assert (bounced["failed_starts"] >= 3992, bounced["failure_rate"] > 0.9, bounced["failing"]) == (True, True, True)
    assert one(store, "waiting")["longest_wait_seconds"] < 7 * DAY
    assert "The records begin on May 31." in Drawn(store, "/nodes?period=all&host=r11i0n15").text()
