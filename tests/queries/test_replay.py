"""The views behind replay: changes between plans, other resources than cores, and each host's last job."""

from collections import Counter

import pytest

from serfboard.errors import UsageError
from tests.queries.plans import HOUR, T, cycle, job, planned_store, reserve, run
from tests.support import loaded_store, record, view, write


def changes(store, **selection):
    rows = view(store, "plan_changes", **selection)
    return {row["job_id"]: row["change"] for row in rows if len(row["job_id"]) < 5}


@pytest.fixture(scope="module")
def three_plans(tmp_path_factory):
    stays = [run(1, -50, HOUR, cores=1), reserve(2, HOUR)]
    leave = [run(3, -50, HOUR, cores=1), reserve(4, 2 * HOUR), reserve(5, 3 * HOUR), reserve(6, 100, cores=1)]
    first = cycle(0, *stays, *leave, reserve(7, 100, cores=1), run(8, -50, HOUR, cores=1), run(9, -50, HOUR, cores=1))
    second = cycle(100, *stays, reserve(4, 2 * HOUR + 60), run(6, 100, HOUR, cores=1), run(7, 100, HOUR, cores=1))
    later = [reserve(8, 5 * HOUR), job(9, "SUSPENDED", -50, HOUR, cores=1), reserve(10, 6 * HOUR)]
    third = cycle(
        200, stays[0], reserve(2, HOUR, host="n02"), reserve(4, 2 * HOUR + 90), run(6, 100, HOUR, cores=1), *later
    )
    return planned_store(tmp_path_factory.mktemp("plans"), first, second, third)


def test_each_kind_of_change_is_told_apart(three_plans):
    assert changes(three_plans, start=str(T)) == {
        "2": "moved",  # to another host
        "3": "ended",
        "4": "moved",
        "5": "vanished",
        "6": "started",
        "7": "ended",  # it ran in between
        "8": "requeued",
        "9": "suspended",
        "10": "reserved",
    }


def test_the_plan_before_is_the_default_and_a_period_names_both(three_plans):
    def moved(**selection):
        return [row["moved_seconds"] for row in view(three_plans, "plan_changes", where=["job_id=4"], **selection)]

    assert [moved(), moved(cycle=2), moved(start=str(T)), moved(start=str(T), end=str(T + 150))] == [
        [30],
        [60],
        [90],
        [60],
    ]
    assert changes(three_plans, start=str(T + 200)) == {}
    with pytest.raises(UsageError, match="the later of the two"):
        view(three_plans, "plan_changes", start=str(T + 200), cycle=1)


def test_moves_between_neighboring_plans_are_the_simulators(simulated, simulated_store):
    moves = simulated[1].moves
    for time in sorted({move.time for move in moves})[::-20]:
        rows = view(simulated_store, "plan_changes", at=str(time), where=["change=moved"])
        found = {(int(row["job_id"]), row["old_start"], row["start"]) for row in rows if row["moved_seconds"]}
        assert found == {(move.job, move.old_start, move.new_start) for move in moves if move.time == time}


@pytest.mark.parametrize(
    ("resource", "level", "name"),
    [("licence", "G", "licence"), ("gpus", "H", "gpu"), ("memory", "H", "h_vmem"), ("pe", "P", "slots")],
)
def test_a_resource_is_allocated_as_the_scheduler_wrote(cell_a, cell_store, resource, level, name):
    lines = [line.split(":") for line in (cell_a / "schedule").read_text().split("::::::::\n")[154].splitlines()]
    written, found = Counter(), Counter()
    for line in lines:
        if (line[5], line[7]) == (level, name) and line[0] != "0":
            written[line[0], line[6].replace("global", "(cluster)")] += float(line[8])
    since = view(cell_store, "cycles")[153]["earliest"]
    for row in view(cell_store, "allocations", cycle=154, start=str(since), where=[f"resource={resource}"]):
        if row["job_id"] in {line[0] for line in lines}:
            found[row["job_id"], row["place"]] += row["amount"]
    assert found == written != {}


def test_gpus_from_before_the_first_plan_come_from_the_records(simulated, simulated_store):
    truth = simulated[1]
    start, end = truth.now - 10 * 86400, truth.now - 9 * 86400
    rows = view(simulated_store, "allocations", where=["resource=gpus"], start=str(start), end=str(end))
    true = Counter((str(r.job), r.gpus) for r in truth.finished if r.gpus and r.start < end and r.end > start)
    assert Counter((row["job_id"], row["amount"]) for row in rows) == true != {}


def test_capacities_are_those_of_the_configuration(cell_a, cell_store):
    assert "licence=3" in (cell_a / "config/se-global.txt").read_text()
    sizes = {(row["resource"], row["place"]): row["capacity"] for row in view(cell_store, "resources")}
    assert [sizes[key] for key in (("licence", "(cluster)"), ("gpus", "node05"), ("pe", "mpi"))] == [3, 2, None]
    with pytest.raises(UsageError, match='did you mean "licence"'):
        view(cell_store, "allocations", where=["resource=license"])


def test_a_hosts_last_job_is_the_latest_end_in_the_plan(tmp_path):
    endless = f"4:1:RUNNING:{T}:{2**32 - 1 - T}:Q:all.q@n03:slots:1.000000\n"
    store = planned_store(
        tmp_path, cycle(0, run(1, 0, 100, cores=4), run(2, 0, 300, cores=4), reserve(3, 300, 50), endless)
    )
    names = ("running", "running_until", "planned_until", "job_id", "open_ended")
    assert {
        row["host"]: [row[name] for name in names] for row in view(store, "last_jobs") if row["host"] != "clock"
    } == {
        "n01": [2, T + 300, T + 350, "3", 0],
        "n02": [0, None, None, None, 0],
        "n03": [1, None, None, "4", 1],
    }


def test_without_a_plan_a_hosts_last_job_is_unknown(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "accounting", record(1, T, T + 60)))
    assert [row["running"] for row in view(store, "last_jobs")] == [None]
