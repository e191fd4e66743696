import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.queries.plans import HOUR, T, cycle, job, planned_store, reserve, run, sizes
from tests.support import CASES, epoch, expected, loaded_store, one, record, view, write


def test_a_drain_has_its_cost_and_its_holes(tmp_path):
    right = expected("cores-held-for-a-reservation")
    store = loaded_store(tmp_path, CASES / "cores-held-for-a-reservation/schedule", settings=sizes())
    row = one(store, "reservations")
    assert (int(row["job_id"]), row["cores"]) == (right["held_for_job"], right["reserved_slots"])
    assert (row["held_cores"], row["held_core_seconds"]) == (right["idle_slots_now"], 0)
    assert row["planned_held_core_seconds"] == right["planned_idle_slot_hours_before_reservation"] * HOUR
    assert [(h["host"], h["cores"], h["start"], h["end"] - h["start"]) for h in view(store, "holes")] == [
        (h["host"], h["slots"], epoch(h["from"]), h["hours"] * HOUR) for h in right["holes"]
    ]
    opening = one(store, "openings")
    assert (opening["queue"], opening["host"], opening["cores"], opening["seconds"]) == ("all.q", "n02", 6, 4 * HOUR)


def test_nothing_can_start_on_cores_stranded_by_memory(tmp_path):
    schedule = CASES / "cores-stranded-by-memory/schedule"
    assert view(loaded_store(tmp_path / "full", schedule, settings=sizes("n01") + 'memory = "64G"'), "openings") == []
    opening = one(loaded_store(tmp_path / "roomy", schedule, settings=sizes("n01") + 'memory = "65G"'), "openings")
    assert (opening["cores"], opening["end"]) == (expected("cores-stranded-by-memory")["idle_slots"], None)


def test_cores_that_two_reservations_hold_go_to_the_earlier(tmp_path):
    plan = run(1, -60, HOUR, cores=2), reserve(3, 2 * HOUR), reserve(2, HOUR, cores=4)
    rows = view(planned_store(tmp_path, cycle(0, *plan), cycle(600, *plan)), "reservations")
    costs = {r["job_id"]: (r["held_cores"], r["held_core_seconds"], r["planned_held_core_seconds"]) for r in rows}
    # Of 6 free cores job 2 takes 4. Job 3 holds the other 2, and while job 2 runs, the 4 beside it.
    assert costs == {"2": (4, 4 * 600, 4 * 3000), "3": (2, 2 * 600, 2 * 3000 + 4 * HOUR)}


@pytest.mark.parametrize("store", ["cell_store", "simulated_store"])
def test_drain_costs_add_up_to_the_held_cores(request, store):
    store = request.getfixturevalue(store)
    times = [row["time"] for row in view(store, "cycles")]
    for period in ({}, {"start": str(times[len(times) // 3]), "end": str(times[-9])}):
        rows, held = view(store, "reservations", **period), one(store, "utilization", **period)["held_core_seconds"]
        assert held > 0
        assert sum(row["held_core_seconds"] or 0 for row in rows) == pytest.approx(held)
    now = sum(row["held_cores"] or 0 for row in view(store, "reservations"))
    assert now == sum(host["held_cores"] for host in view(store, "hosts"))


def test_current_reservations_are_the_simulators(simulated, simulated_store):
    rows = view(simulated_store, "reservations", where=["kind=job", "state=promised"])
    assert {int(row["job_id"]): (row["user"], row["cores"], row["last_promise"]) for row in rows} == {
        job.job: (job.user, job.cores, job.promise) for job in simulated[1].waiting if job.promise
    }


def test_an_advance_reservation_is_used_by_the_jobs_in_it_and_holds_the_rest(tmp_path):
    named = f"{T}:new_ar:{T}:7:ada\n{T}:ar_attr:{T}:{T}:7:course:sge:{T + 100}:{T + 1100}:smp:slots=8\n"
    logs = [
        write(tmp_path / "reporting", named),
        write(tmp_path / "accounting", record(1, T + 100, T + 600, slots=4, arid=7)),
    ]
    plans = cycle(0, reserve(0, 100, 1000)), cycle(100, job(1, "STARTING", 100, 600, cores=4)), cycle(700), cycle(2000)
    store = planned_store(tmp_path, *plans, beside=logs)
    row = one(store, "reservations")
    assert (row["kind"], row["name"], row["state"], row["used"]) == ("advance", "course", "ended", 4 * 500 / 8000)
    assert row["held_core_seconds"] == 8000 - 4 * 500
    then = one(store, "reservations", at=str(T + 700))
    assert (then["state"], then["held_cores"], then["planned_held_core_seconds"]) == ("active", 8, 8 * 400)


def test_accuracy_comes_from_earlier_starts(tmp_path):
    """Job n starts n × 100 s before its promise, which lay 2 h ahead."""
    plans = []
    for n in range(11):
        base, start = n * 10_000, n * 10_000 + 2 * HOUR - n * 100
        plans += [cycle(base, reserve(n + 1, base + 2 * HOUR)), cycle(start, job(n + 1, "STARTING", start, start + 60))]
    store = planned_store(tmp_path, *plans, cycle(110_000, reserve(99, 120_000)))
    whole = one(store, "promise_accuracy")
    assert [whole[name] for name in ("jobs", "early", "on_time", "late")] == [11, 7 / 11, 4 / 11, 0]
    assert [whole[f"{name}_error_seconds"] for name in ("p10", "median", "p90")] == [-900, -500, -100]
    # Only the jobs that started less than 900 s early were still waiting a quarter of an hour before their promise.
    leads = [(row["lead"], row["jobs"]) for row in view(store, "promise_accuracy", by="lead")]
    assert leads == [("under 15 min", 9), ("15 min to 1 h", 11), ("1 to 4 h", 11)]


def test_the_backlog_is_cores_times_the_time_waited(tmp_path):
    lines = record(1, T + 100, T + 200, slots=4, submitted=T), record(2, T + 90, T + 200, submitted=T + 50)
    store = loaded_store(tmp_path, write(tmp_path / "accounting", *lines))
    steps = [row["queued_core_seconds"] for row in view(store, "backlog", by="time", step="60s")]
    assert steps[:2] == [4 * 60 + 10, 4 * 40 + 30]
    assert one(store, "backlog")["queued_core_seconds"] == 4 * 100 + 40


BOOKINGS = st.lists(st.tuples(st.integers(0, 9), st.integers(1, 4), st.integers(1, 5)), min_size=1, max_size=5)


@settings(max_examples=3)
@given(hosts=st.lists(BOOKINGS, min_size=12, max_size=12))
def test_holes_are_all_the_maximal_rectangles_that_the_plan_leaves(tmp_path_factory, hosts):
    lines, rectangles = [], set()
    for index, bookings in enumerate(hosts, 10):
        host, free = f"n{index}", [8] * 14
        for start, hours, cores in bookings:
            if min(free[start : start + hours]) >= cores:
                free[start : start + hours] = [left - cores for left in free[start : start + hours]]
                state = "RESERVING" if start else "RUNNING"
                lines.append(job(len(lines) + 1, state, start * HOUR, (start + hours) * HOUR, cores, host))
        for start in range(14):
            for end in range(start + 1, 14):
                cores = min(free[start:end])
                if cores > free[end] and (start == 0 or cores > free[start - 1]):
                    rectangles.add((host, cores, T + start * HOUR, T + end * HOUR))
    folder = tmp_path_factory.mktemp("holes")
    store = loaded_store(folder, write(folder / "schedule", cycle(0, *lines)), settings=sizes("n[10-21]"))
    assert sorted((h["host"], h["cores"], h["start"], h["end"]) for h in view(store, "holes")) == sorted(rectangles)


@pytest.mark.parametrize(("store", "number"), [("cell_store", 60), ("cell_store", 120), ("simulated_store", None)])
def test_no_hole_overlaps_the_plan(request, store, number):
    store = request.getfixturevalue(store)
    plan = [row for row in view(store, "plan", cycle=number) if row["start"]]
    hosts = {row["host"]: row for row in view(store, "hosts", cycle=number)}
    holes = view(store, "holes", cycle=number)
    assert holes
    for hole in holes:
        here = [row for row in plan if row["host"] == hole["host"]]
        assert hosts[hole["host"]]["state"] == "up"
        for moment in {hole["start"], *(row["start"] for row in here if hole["start"] < row["start"] < hole["end"])}:
            taken = sum(row["cores"] for row in here if row["start"] <= moment < (row["end"] or 2**40))
            assert taken + hole["cores"] <= hosts[hole["host"]]["cores"]
