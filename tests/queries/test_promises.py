import re
from itertools import groupby

import pytest

from benchmarks.causes import judge
from serfboard.queries.reservations import promises
from tests.queries.plans import HOUR, T, cycle, job, planned_store, reserve, run
from tests.support import CASES, epoch, expected, loaded_store, one, record, view, write


def test_a_slip_names_the_job_that_took_the_place(tmp_path):
    right = expected("promise-slips")
    store = loaded_store(tmp_path, CASES / "promise-slips/schedule")
    first, slip = view(store, "promises", where=["job_id=900"])
    starts = [start for start, _ in groupby(map(epoch, right["promised_starts"]))]
    assert [first["promised_start"], slip["promised_start"]] == starts
    assert (first["moved_seconds"], first["cause"]) == (None, None)
    assert (slip["moved_seconds"], slip["cause"]) == (right["slip_seconds"], "displaced")
    assert [int(number) for number in slip["cause_jobs"].split()] == right["slot_taken_by"]
    whole = one(store, "reservations", where=["job_id=900"])
    assert (whole["slips"], whole["started"]) == (right["slips"], epoch(right["actual_start"]))
    assert whole["started"] - whole["first_promise"] == right["error_vs_first_promise_seconds"]
    assert whole["started"] - whole["last_promise"] == right["error_vs_last_promise_seconds"]
    before = one(store, "reservations", cycle=1)
    assert (before["state"], before["slips"], before["started"]) == ("promised", 0, None)


def test_promises_agree_with_qsched(cell_a, cell_store):
    """qsched read the log as it stood at the time in its file's name, which is within a few seconds of a cycle."""
    promises, cycles, compared = view(cell_store, "promises"), view(cell_store, "cycles"), 0
    assert min(row["promised_start"] for row in promises) > cycles[0]["time"]
    for path in (cell_a / "expected").glob("qsched-*.txt"):
        lines = re.findall(r"^(\d+)\.(\d+) +[a-z]* +(\d\d)/(\d\d)/(2\d{3}) (\S+)", path.read_text(), re.MULTILINE)
        told = {(j, task): epoch(f"{year}-{month}-{day}T{time}Z") for j, task, month, day, year, time in lines}
        near = [row["cycle"] for row in cycles if abs(row["time"] - int(path.stem[7:])) <= 4]
        standing = [
            {(p["job_id"], p["task_id"] or "1"): p["promised_start"] for p in promises if p["cycle"] <= number}
            for number in near
        ]
        assert any(told.items() <= ours.items() for ours in standing), path.name
        compared += len(told)
    assert compared == 1 + 6 + 7 * 8


def test_causes_sought_a_few_at_a_time_are_those_sought_at_once(cell_store, monkeypatch):
    at_once = view(cell_store, "promises")
    monkeypatch.setattr(promises, "CHANGES_AT_ONCE", len(at_once) // 5)
    assert view(cell_store, "promises") == at_once


def test_every_move_of_the_simulator_is_found_and_few_causes_are_wrong(simulated, simulated_store):
    truth = simulated[1]
    changes = [row for row in view(simulated_store, "promises") if row["moved_seconds"]]
    found = {(truth.cycle_times[row["cycle"] - 1], int(row["job_id"]), row["moved_seconds"]) for row in changes}
    assert {(move.time, move.job, move.new_start - move.old_start) for move in truth.moves} <= found
    verdicts = [verdict for _, verdict in judge(simulated_store.snapshot(), truth).elements()]
    assert len(verdicts) > 50
    assert verdicts.count("wrong") < 0.05 * len(verdicts)
    assert verdicts.count("right") > 0.8 * len(verdicts)


@pytest.mark.parametrize("end_is_extended", [True, False])
def test_a_creep_behind_an_overrunning_job_is_one_slip(tmp_path, end_is_extended):
    times = range(0, 3000, 15)
    plans = [cycle(t, run(1, -HOUR, t + 60 if end_is_extended or not t else 0), reserve(2, t + 60)) for t in times]
    store = planned_store(tmp_path, *plans)
    move = one(store, "moves")
    assert (move["cause"], move["cause_jobs"], move["moved_seconds"], move["steps"]) == ("overrun", "1", 2985, 199)
    assert one(store, "reservations")["slips"] == 1


def licensed(line):
    return line + re.sub(r"Q:.*", "G:global:license:1.000000", line)


BLOCKED = [run(1, -60, HOUR), reserve(9, HOUR)]
ELSEWHERE = {"host": "n02"}
CHANGES = {
    "a job ends early": (
        [run(1, -60, 2 * HOUR, cores=4), run(2, -60, HOUR, cores=4), reserve(9, 2 * HOUR)],
        [run(2, -60, HOUR, cores=4), reserve(9, HOUR)],
        ("ended_early", "1"),
    ),
    "a reservation ahead is deleted": (
        [run(1, -60, HOUR), reserve(2, HOUR), reserve(9, 2 * HOUR)],
        BLOCKED,
        ("made_room", "2"),
    ),
    "a job of lower priority fills the vacated place": (
        BLOCKED,
        [run(1, -60, HOUR), reserve(9, 3 * HOUR), reserve(2, HOUR)],
        ("unknown", None),
    ),
    "a newcomer on the host leaves room enough": (
        [reserve(9, HOUR, cores=4)],
        [reserve(2, HOUR, cores=4), reserve(9, 3 * HOUR, cores=4)],
        ("unknown", None),
    ),
    "a newcomer takes what a running job had left": (
        [run(1, -60, 9 * HOUR, cores=4), reserve(9, HOUR, cores=4)],
        [run(1, -60, 9 * HOUR, cores=4), reserve(2, HOUR, cores=1), reserve(9, 5000, cores=4, **ELSEWHERE)],
        ("displaced", "2"),
    ),
    "a job on another host takes the license": (
        [licensed(reserve(9, HOUR))],
        [licensed(reserve(2, HOUR, **ELSEWHERE)), licensed(reserve(9, 2 * HOUR))],
        ("displaced", "2"),
    ),
    "a host vanishes with its job": (
        [*BLOCKED, run(2, -60, 2 * HOUR, **ELSEWHERE)],
        [run(2, -60, 2 * HOUR, **ELSEWHERE), reserve(9, 2 * HOUR, **ELSEWHERE)],
        ("host_left", None),
    ),
    "a new host appears": (BLOCKED, [run(1, -60, HOUR), reserve(9, 600, **ELSEWHERE)], ("host_joined", None)),
}


@pytest.mark.parametrize("story", CHANGES)
def test_the_cause_is_what_the_plans_show(tmp_path, story):
    before, after, cause = CHANGES[story]
    move = one(planned_store(tmp_path, cycle(0, *before), cycle(15, *after)), "moves", where=["job_id=9"])
    assert (move["cause"], move["cause_jobs"]) == cause


def test_logged_host_states_explain_moves(tmp_path):
    states = [f"{T + at}:queue:all.q:n01:{T + at}:{state}\n" for at, state in ((-9, ""), (50, "d"), (150, ""))]
    plans = cycle(0, reserve(9, HOUR)), cycle(100, reserve(9, 2 * HOUR, host="n02")), cycle(200, reserve(9, HOUR))
    store = planned_store(tmp_path, *plans, beside=[write(tmp_path / "reporting", *states)])
    causes = [(row["cause"], row["cause_hosts"]) for row in view(store, "moves")]
    assert causes == [("host_left", "n01"), ("host_joined", "n01")]


def test_a_start_of_0_is_no_promise_and_hides_the_cause(tmp_path):
    undated = "9:1:RESERVING:0:3600:Q:all.q@n01:slots:8.000000\n"
    plans = cycle(0, reserve(9, HOUR)), cycle(15, undated), cycle(30, reserve(2, HOUR), reserve(9, 2 * HOUR))
    store = planned_store(tmp_path, *plans)
    rows = view(store, "promises", where=["job_id=9"])
    assert [(row["promised_start"] - T, row["cause"]) for row in rows] == [(HOUR, None), (2 * HOUR, "unknown")]
    assert one(store, "reservations", cycle=2)["state"] == "undated"


def test_a_requeued_job_gets_a_first_promise_again(tmp_path):
    plans = cycle(0, reserve(9, 60)), cycle(60, job(9, "STARTING", 60, HOUR)), cycle(120, reserve(9, HOUR))
    store = planned_store(tmp_path, *plans)
    assert [row["moved_seconds"] for row in view(store, "promises")] == [None, None]
    assert {row["state"]: row["started"] for row in view(store, "reservations")} == {
        "started": T + 60,
        "promised": None,
    }


def test_a_reused_id_is_another_job(tmp_path):
    plans = cycle(0, reserve(9, HOUR)), cycle(60), cycle(900, reserve(9, 2 * HOUR))
    log = write(tmp_path / "accounting", record(9, T + 1000, T + 1100, user="birch", submitted=T + 800))
    store = planned_store(tmp_path, *plans, cycle(1000, job(9, "STARTING", 1000, HOUR)), beside=[log])
    assert [(row["user"], row["moved_seconds"]) for row in view(store, "promises")] == [(None, None), ("birch", None)]
    assert {row["user"]: row["state"] for row in view(store, "reservations")} == {None: "dropped", "birch": "started"}
