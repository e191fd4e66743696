"""The demo's files, read with no help from the code that wrote them or from the product's readers."""

import math
import os
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from serfboard.demo.cell import write_cell
from serfboard.demo.truth import Truth
from serfboard.errors import UsageError

TUESDAY_AFTERNOON = 1_797_344_640
SUNDAY_NIGHT = 1_797_735_613
GIB = 2**30


class Entry(NamedTuple):
    job: int
    task: int
    state: str
    start: int
    end: int
    level: str
    object: str
    resource: str
    amount: float


class Record(NamedTuple):
    host: str
    owner: str
    job: int
    task: int
    start: int
    end: int
    failed: int
    wallclock: int
    slots: int
    cpu: float
    pe_task: str


@dataclass(frozen=True)
class Cell:
    folder: Path
    truth: Truth
    plans: dict[int, list[Entry]]
    records: list[Record]
    reporting: list[list[str]]
    capacity: dict[tuple[str, str], int]

    @property
    def last_plan(self) -> list[Entry]:
        return self.plans[self.truth.now]


def rows(path: Path) -> list[list[str]]:
    return [line.split(":") for line in path.read_text().splitlines() if not line.startswith("#")]


def read_plans(path: Path) -> list[list[Entry]]:
    plans = []
    for job, task, state, start, duration, level, name, resource, amount in rows(path):
        if job:
            end = int(start) + int(duration)
            plans[-1].append(Entry(int(job), int(task), state, int(start), end, level, name, resource, float(amount)))
        else:
            plans.append([])
    return plans


def read_record(row: list[str]) -> Record:
    assert len(row) == 45
    job, task, start, end, failed, wallclock, slots = (int(row[field - 1]) for field in (6, 36, 10, 11, 12, 14, 35))
    return Record(row[1], row[3], job, task or 1, start, end, failed, wallclock, slots, float(row[36]), row[41])


def read_capacity(config: Path) -> dict[tuple[str, str], int]:
    capacity = {}
    for path in config.glob("se-*.txt"):
        settings = dict(line.split() for line in path.read_text().splitlines())
        for name, value in (pair.split("=") for pair in settings["complex_values"].split(",") if "type" not in pair):
            capacity[settings["hostname"], name] = int(value.rstrip("G")) * (GIB if value.endswith("G") else 1)
    return capacity


def peak(intervals: list[tuple[int, int, float]]) -> float:
    level = highest = 0
    for _, change in sorted(step for start, end, amount in intervals for step in ((start, amount), (end, -amount))):
        level += change
        highest = max(highest, level)
    return highest


def promises(plan: list[Entry]) -> dict[int, int]:
    return {entry.job: entry.start for entry in plan if entry.state == "RESERVING" and entry.job}


@pytest.fixture(scope="module", params=[(TUESDAY_AFTERNOON, 1), (SUNDAY_NIGHT, 2)], ids=["tuesday", "sunday"])
def cell(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Cell:
    now, seed = request.param
    folder = tmp_path_factory.mktemp("cell")
    truth = write_cell(folder, now=now, seed=seed, days=5, plan_days=0.75)
    plans = dict(zip(truth.cycle_times, read_plans(folder / "schedule"), strict=True))
    records = [read_record(row) for row in rows(folder / "accounting")]
    return Cell(folder, truth, plans, records, rows(folder / "reporting"), read_capacity(folder / "config"))


def test_the_same_seed_gives_the_same_bytes_in_any_process(tmp_path):
    def contents(name: str, seed: int, hash_seed: str) -> dict[Path, bytes]:
        script = (
            "import pathlib, sys; from serfboard.demo.cell import write_cell;"
            f"write_cell(pathlib.Path(sys.argv[1]), now={SUNDAY_NIGHT}, seed={seed}, days=2, plan_days=0.2)"
        )
        folder = tmp_path / name
        subprocess.check_call([sys.executable, "-c", script, folder], env={**os.environ, "PYTHONHASHSEED": hash_seed})
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    first = contents("first", 1, "1")
    assert contents("again", 1, "2") == first
    assert contents("other", 2, "1")[Path("accounting")] != first[Path("accounting")]


def test_less_than_a_day_is_refused(tmp_path):
    with pytest.raises(UsageError, match="at least 1 day"):
        write_cell(tmp_path, now=SUNDAY_NIGHT, days=0.5)


def test_cycles_are_five_minutes_apart_and_end_now(cell):
    assert list(cell.plans) == list(range(cell.truth.now - 18 * 3600, cell.truth.now + 1, 300))
    for time, plan in cell.plans.items():
        assert {entry.start for entry in plan if entry.state == "STARTING"} <= {time}
        assert all(entry.end > time for entry in plan)


def test_no_plan_oversubscribes_a_host_or_a_license(cell):
    set_aside = []
    for time, plan in cell.plans.items():
        set_aside += [entry for entry in plan if entry.job == 0]
        intervals = defaultdict(list)
        for entry in set_aside + [entry for entry in plan if entry.job]:
            if entry.level in "GH":
                intervals[entry.object, entry.resource].append((entry.start, entry.end, entry.amount))
        assert [key for key, held in intervals.items() if peak(held) > cell.capacity[key]] == [], time
    assert set_aside


def test_accounting_never_oversubscribes_a_host(cell):
    hosts_of_run = Counter((record.job, record.task, record.start) for record in cell.records)
    intervals = defaultdict(list)
    for record in cell.records:
        slots = record.slots / hosts_of_run[record.job, record.task, record.start]
        intervals[record.host].append((record.start, record.end, slots))
    assert len(intervals) == 30
    assert [host for host, held in intervals.items() if peak(held) > cell.capacity[host, "slots"]] == []


def test_each_plan_runs_exactly_the_jobs_that_accounting_has_running_then(cell):
    unfinished = {(entry.job, entry.task, entry.start) for entry in cell.last_plan if entry.state != "RESERVING"}
    for time, plan in cell.plans.items():
        planned = {
            (entry.job, entry.task, entry.object): entry.start
            for entry in plan
            if entry.state in ("RUNNING", "SUSPENDED")
            and (entry.level, entry.resource) == ("H", "slots")
            and (entry.job, entry.task, entry.start) not in unfinished
        }
        accounted = {
            (record.job, record.task, record.host): record.start
            for record in cell.records
            if record.start < time < record.end
        }
        assert planned.keys() == accounted.keys()
        assert all(0 <= accounted[key] - dispatched <= 2 for key, dispatched in planned.items())


def test_every_dispatch_is_accounted_for_or_still_runs(cell):
    def dispatches(plans, states):
        return {(entry.job, entry.task, entry.start) for plan in plans for entry in plan if entry.state in states}

    over = dispatches(cell.plans.values(), ["STARTING"]) - dispatches(
        [cell.last_plan], ["STARTING", "RUNNING", "SUSPENDED"]
    )
    started = {(record.job, record.task, record.start - delay) for record in cell.records for delay in (0, 1, 2)}
    failed_in_prolog = {(record.job, record.task) for record in cell.records if record.failed == 8}
    assert over & started
    assert {(job, task) for job, task, _ in over - started} <= failed_in_prolog


def test_the_truth_has_the_runs_of_accounting(cell):
    written = [(r.job, r.task, r.owner, r.start, r.end, r.slots) for r in cell.records if r.pe_task == "NONE"]
    known = [(run.job, run.task, run.user, run.start, run.end, run.cores) for run in cell.truth.finished]
    assert sorted(row for row in written if row[3]) == sorted(known)
    assert len(written) - len(known) == len(cell.truth.failed_starts) > 0


def test_reporting_repeats_accounting(cell):
    assert sorted(read_record(row[2:]) for row in cell.reporting if row[1] == "acct") == sorted(cell.records)


def test_reporting_opens_with_every_host_and_ends_now(cell):
    times = [int(row[0]) for row in cell.reporting]
    assert times == sorted(times)
    assert times[-1] == cell.truth.now
    opening = [row for row in cell.reporting if int(row[0]) == cell.truth.begin]
    hosts = {host for host, _ in cell.capacity}
    assert {row[2] for row in opening if row[1] == "host_consumable"} == hosts
    assert {row[3] for row in opening if row[1] == "queue"} == hosts - {"global"}


def test_nothing_runs_on_a_host_that_is_down(cell):
    assert {downtime.state for downtime in cell.truth.downtimes} == {"u", "d"}
    for down in cell.truth.downtimes:
        end = down.end or math.inf
        assert [r for r in cell.records if r.host == down.host and r.start < end and down.start < r.end] == []


def test_the_sharelog_is_cpu_time_decayed_by_grid_engines_formula(cell):
    now = cell.truth.now
    per_second = (1 - 60 * math.log(2) / (168 * 3600)) ** (1 / 60)
    suspended_at = next(int(row[0]) for row in cell.reporting if row[1] == "job_log" and row[3] == "suspended")
    spells = [(record.owner, record.start, record.end, record.cpu) for record in cell.records]
    spells += [(r.user, r.start, suspended_at if r.suspended else now, r.cpu_seconds) for r in cell.truth.running]
    expected = Counter()
    for user, start, end, cpu in spells:
        if end > start:
            decay = (per_second ** (now - start) - per_second ** (now - end)) / math.log(per_second)
            expected[user] += cpu / (end - start) * decay
    users = [row for row in cell.reporting if row[:2] == [str(now), "sharelog"] and row[5]]
    assert {row[5]: float(row[14]) for row in users} == pytest.approx(dict(expected), rel=1e-6)
    assert sum(float(row[10]) for row in users) == pytest.approx(1, abs=1e-4)
    assert sum(float(row[13]) for row in users) == pytest.approx(1, abs=1e-4)


def test_the_last_plan_has_jobs_in_every_state(cell):
    tasks = Counter(state for state, _, _ in {(entry.state, entry.job, entry.task) for entry in cell.last_plan})
    assert tasks["STARTING"] >= 1
    assert tasks["SUSPENDED"] == 1
    assert tasks["RESERVING"] == 6
    assert tasks["RUNNING"] > 20


def test_some_current_promise_has_slipped(cell):
    first = {}
    for plan in cell.plans.values():
        first = promises(plan) | first
    assert any(start > first[job] + 1800 for job, start in promises(cell.last_plan).items())


def test_qstat_shows_the_last_plan_dozens_of_waiting_jobs_and_one_host_down(cell):
    status = ElementTree.parse(cell.folder / "snapshots" / str(cell.truth.now) / "qstat-f.xml")
    shown = {
        (int(job.findtext("JB_job_number")), int(job.findtext("tasks", "1")), queue.findtext("name")): int(
            job.findtext("slots")
        )
        for queue in status.iter("Queue-List")
        for job in queue.iter("job_list")
    }
    planned = [entry for entry in cell.last_plan if entry.level == "Q" and entry.state != "RESERVING"]
    assert shown == {(entry.job, entry.task, entry.object): entry.amount for entry in planned}

    waiting = Counter()
    for job in status.findall("job_info/job_list"):
        tasks = job.findtext("tasks", "1").removesuffix(":1").split("-")
        waiting[int(job.findtext("JB_job_number"))] += int(tasks[-1]) - int(tasks[0]) + 1
    assert waiting == Counter(job.job for job in cell.truth.waiting)
    assert waiting.total() >= 24
    assert promises(cell.last_plan).keys() <= waiting.keys()

    down = {queue.findtext("name") for queue in status.iter("Queue-List") if queue.findtext("state") == "u"}
    assert down == {"all.q@node14", "mpi.q@node14"}


def test_maintenance_and_a_workshop_are_coming(cell):
    status = ElementTree.parse(cell.folder / "snapshots" / str(cell.truth.now) / "qrstat.xml")
    assert [window.findtext("name") for window in status.iter("ar_summary")] == ["maintenance", "workshop"]


def test_the_configuration_is_dated_now(cell):
    assert {path.stat().st_mtime for path in (cell.folder / "config").iterdir()} == {cell.truth.now}


def test_every_move_of_a_promise_has_a_cause_of_its_direction(cell):
    written = {
        (time, job, old[job], start)
        for (_, old), (time, new) in pairwise((time, promises(plan)) for time, plan in cell.plans.items())
        for job, start in new.items()
        if old.get(job, start) != start
    }
    assert {(move.time, move.job, move.old_start, move.new_start) for move in cell.truth.moves} == written
    for move in cell.truth.moves:
        later, earlier = {"displaced", "overrun", "host_left"}, {"ended_early", "host_joined", "made_room"}
        assert move.causes
        assert move.causes <= (later if move.new_start > move.old_start else earlier)


def test_a_job_that_overruns_ends_at_the_next_cycle_in_each_plan(cell):
    ends = defaultdict(list)
    for time, plan in cell.plans.items():
        for key in {(entry.job, entry.task, entry.start, entry.end) for entry in plan if entry.state == "RUNNING"}:
            ends[key[:3]].append((time, key[3]))
    growth = [new - time for seen in ends.values() for (_, old), (time, new) in pairwise(seen) if new != old]
    assert set(growth) == {300}


def test_qacct_reads_the_accounting_file(cell, qacct_wallclock):
    wallclock = Counter()
    for record in cell.records:
        wallclock[record.owner] += record.wallclock
    assert qacct_wallclock(cell.folder / "accounting") == wallclock
