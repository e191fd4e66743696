import pytest

from serfboard.queries.hosts.hosts import capacity_warnings
from serfboard.queries.hosts.utilization import PARTS
from tests.support import CASES, expected, loaded_store, one, record, view, write

T = 1741593600
HOUR = 3600


def capacity(hosts, cores, more=""):
    return f'[[capacity]]\nhosts = "{hosts}"\ncores = {cores}\n{more}\n'


def test_overlapping_queues_share_the_hosts_slots(tmp_path):
    right = expected("overlapping-queues")
    slots = [f"{T}:queue_consumable:{queue}:n01:{T}::slots=0=8\n" for queue in right["core_hours_by_queue"]]
    store = loaded_store(tmp_path, CASES / "overlapping-queues/accounting", write(tmp_path / "reporting", *slots))
    window = {"start": "2025-03-10T08:00:00Z", "end": "2025-03-10T09:00:00Z"}
    by_queue = {row["queue"]: row["core_hours"] for row in view(store, "usage", by="queue", **window)}
    assert by_queue == right["core_hours_by_queue"]
    assert one(store, "hosts")["cores"] == right["cluster_slots"]
    assert one(store, "utilization", **window)["utilization"] == right["utilisation_percent"] / 100
    assert [row["utilization"] for row in view(store, "utilization", by="queue", **window)] == [2 / 8, 4 / 8]


def test_a_host_counts_from_when_it_is_in_service(tmp_path):
    right = expected("host-not-yet-in-service")
    settings = capacity("n01", 8, "from = 2025-01-01T00:00:00Z") + capacity("n02", 8, "from = 2025-03-10T18:00:00Z")
    store = loaded_store(tmp_path, CASES / "host-not-yet-in-service/accounting", settings=settings)
    day = one(store, "utilization", period="2025-03-10")
    assert day["busy_core_seconds"] == right["core_hours"] * HOUR
    assert day["capacity_core_seconds"] == right["in_service_core_hours"] * HOUR
    assert day["utilization"] == right["percent_of_in_service"] / 100
    assert [row["host"] for row in view(store, "hosts", at="2025-03-10T12:00")] == ["n01"]


def test_with_accounting_alone_capacity_is_the_observed_peak_and_losses_are_unknown(tmp_path):
    lines = [record(1, T, T + 100), record(2, T + 50, T + 100), record(3, T + 100, T + 200, slots=8, pe="mpi")]
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    host, whole = one(store, "hosts"), one(store, "utilization", start=str(T))
    assert (host["cores"], host["origin"], host["state"], host["busy_cores"]) == (2, "estimate", "unknown", None)
    assert [whole[f"{part}_core_seconds"] for part in ("capacity", *PARTS)] == [400, 950, None, None, None, 0]
    assert (whole["utilization"], whole["estimated"], whole["over_capacity"]) == (950 / 400, True, True)
    hosts = {row["host"]: row["core_seconds"] for row in view(store, "usage", by="host")}
    assert hosts == {"n01": 150 + 200, "(unplaced)": 600}


def test_down_time_is_taken_out_of_what_was_available(tmp_path):
    states = [f"{T + at}:queue:all.q:n01:{T + at}:{state}\n" for at, state in ((0, ""), (40, "d"), (80, ""))]
    logs = write(tmp_path / "reporting", *states), write(tmp_path / "accounting", record(1, T, T + 100, slots=1))
    whole = one(loaded_store(tmp_path, *logs, settings=capacity("n01", 4)), "utilization", start=str(T))
    assert (whole["down_core_seconds"], whole["idle_core_seconds"], whole["utilization"]) == (120, 180, 100 / 280)


def test_a_short_and_a_qualified_name_are_one_host_unless_that_is_ambiguous(tmp_path):
    names = ["n01", "n01.lab.example", "n02", "n02.a.example", "n02.b.example", "n03.lab.example"]
    log = write(tmp_path / "accounting", *(record(n, T, T + 1, host=name) for n, name in enumerate(names, 1)))
    store = loaded_store(tmp_path, log, settings=capacity("n03", 64) + capacity("typo[1-2]", 1, 'cluster = "other"'))
    assert {row["host"]: row["cores"] for row in view(store, "hosts")} == {
        "n01": 2, "n02": 1, "n02.a.example": 1, "n02.b.example": 1, "n03.lab.example": 64,
    }  # fmt: skip
    assert [warning[:11] for warning in capacity_warnings(store.snapshot())] == ["capacity[2]"]


def test_free_cores_that_a_reservation_will_take_are_held(tmp_path):
    right = expected("cores-held-for-a-reservation")
    store = loaded_store(tmp_path, CASES / "cores-held-for-a-reservation/schedule", settings=capacity("n[01-02]", 8))
    hosts = view(store, "hosts")
    assert sum(host["busy_cores"] for host in hosts) == right["busy_slots_now"]
    assert sum(host["held_cores"] for host in hosts) == right["idle_slots_now"]


def test_free_cores_with_no_memory_left_are_stranded(tmp_path):
    right = expected("cores-stranded-by-memory")
    settings = capacity("n01", 8, 'memory = "64G"')
    host = one(loaded_store(tmp_path, CASES / "cores-stranded-by-memory/schedule", settings=settings), "hosts")
    assert (host["busy_cores"], host["stranded_cores"]) == (right["busy_slots"], right["idle_slots_stranded_by_memory"])


def test_held_and_stranded_last_from_one_cycle_to_the_next(tmp_path):
    first = f"""::::::::
1:1:STARTING:{T}:900:Q:all.q@n01:slots:2.000000
1:1:STARTING:{T}:900:H:n01:h_vmem:1024.000000
2:1:RESERVING:{T + 900}:60:Q:all.q@n01:slots:4.000000
::::::::
1:1:RUNNING:{T}:900:Q:all.q@n01:slots:2.000000
3:1:STARTING:{T + 100}:60:Q:all.q@n01:slots:1.000000
"""
    store = loaded_store(tmp_path, write(tmp_path / "schedule", first), settings=capacity("n01", 8, "memory = 1024"))
    whole = one(store, "utilization")
    assert [whole[f"{part}_core_seconds"] for part in PARTS] == [200, None, 400, 200, 0]


@pytest.mark.parametrize("by", [None, "host", "day", "host,time"])
@pytest.mark.parametrize("store", ["cell_store", "simulated_store"])
def test_the_parts_add_up_to_the_larger_of_capacity_and_busy(request, store, by):
    rows = view(request.getfixturevalue(store), "utilization", by=by)
    assert rows
    for row in rows:
        parts = [row[f"{part}_core_seconds"] or 0 for part in PARTS]
        assert min(parts) >= 0
        assert sum(parts) == pytest.approx(max(row["capacity_core_seconds"] or 0, parts[0]), abs=1e-3)


def test_hosts_have_the_simulators_sizes_and_states(simulated, simulated_store):
    hosts = view(simulated_store, "hosts")
    assert {row["host"]: row["cores"] for row in hosts} == {host.name: host.slots for host in simulated[1].hosts}
    assert [(row["host"], row["down_cores"]) for row in hosts if row["state"] != "up"] == [("node14", 32)]
