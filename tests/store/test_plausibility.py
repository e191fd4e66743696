import json
import time

import pytest

from serfboard.ingest.live.watch import Watch
from serfboard.ingest.loading.targets import load
from serfboard.models.writer import committing
from serfboard.queries.billing.drafts import statement_of
from serfboard.reports.billing.findings import findings
from serfboard.store import Store, plausibility
from serfboard.store.undo import forget_sources, rename_cluster
from tests.cli.command import call
from tests.ingest.pbs.logs import HOUR, T0, end_line
from tests.reports.books import billing
from tests.support import (
    CASES,
    expected,
    ingest,
    loaded_store,
    new_store,
    one,
    outside_sample,
    record,
    unpack,
    view,
    write,
)

YEAR_2100 = 4102444800
SOUND = record(1, T0, T0 + HOUR)


def suspects(store):
    return [(row["job_id"], row["stated"], row["counted"], row["line"]) for row in view(store, "suspects")]


def test_a_walltime_of_decades_counts_from_start_to_end(tmp_path):
    store = loaded_store(tmp_path, CASES / "walltime-of-decades/20250310", settings=billing())
    assert one(store, "usage")["core_seconds"] == expected("walltime-of-decades")["core_seconds_at_most"]
    assert suspects(store) == [("53", 2**32 - 1, 3600, 4)]
    assert view(store, "suspects", period="2025-04") == []
    (found,) = [c for c in findings(store.snapshot(), statement_of(store.snapshot(), "2025-03")) if c.kind == "suspect"]
    assert "job 53 states more elapsed time than its lifetime" in found.text


def test_a_walltime_that_was_lost_counts_from_start_to_end(tmp_path):
    store = new_store(tmp_path)
    log = CASES / "walltime-lost-at-the-end/20250310"
    assert (
        "1 suspect record" in call("ingest", log, "--store", store.folder, "--config", tmp_path / "serfboard.toml")[1]
    )
    used = {row["user"]: row["core_seconds"] for row in view(store, "usage", by="user")}
    assert used == expected("walltime-lost-at-the-end")["core_seconds_by_user"]


def test_a_cpu_time_of_no_data_gives_way_to_user_and_system_time(tmp_path):
    store = loaded_store(tmp_path, CASES / "cpu-time-of-no-data/accounting.jsonl")
    assert [row["cpu_seconds"] for row in view(store, "runs")] == [1801, 1801]
    assert suspects(store) == [("61", pytest.approx(2**64 / 1e9), 1801, 1)]


def test_each_contradiction_is_counted_by_what_is_left(tmp_path):
    log = write(
        tmp_path / "accounting",
        record(1, 946684800, T0 + HOUR, submitted=T0, cpu=5),  # the host's clock was at the year 2000
        record(2, T0, T0 + 40 * 24 * HOUR, slots=512, cpu=2**64 / 1e9),
        record(3, T0, T0 + HOUR, maxvmem=2**63 - 4096),
    )
    store = loaded_store(tmp_path, log)
    assert suspects(store) == [("1", 946684800, T0, 1), ("2", 2**64 / 1e9, None, 2), ("3", 2**63 - 4096, None, 3)]
    assert one(store, "usage")["core_seconds"] == (1 + 512 * 40 * 24 + 1) * HOUR


def test_what_schedulers_rightly_write_is_no_suspect(tmp_path, cell_store):
    array_task = record(1, T0, T0 + HOUR, submitted=T0 + 1800)
    threads = record(2, T0, T0 + HOUR, cpu=256 * HOUR)
    instant = record(3, T0, T0, cpu=30)
    resumed = write(tmp_path / "20250310", end_line(wall=HOUR + 500))
    store = loaded_store(tmp_path, write(tmp_path / "accounting", array_task, threads, instant), resumed)
    assert (len(view(store, "runs")), suspects(store), suspects(cell_store)) == (4, [], [])


@pytest.mark.parametrize(
    "sample", ["pbs/accounting", "lsf", "swf", "maui", "slurm/cluster-a/final/sacct-alloc-berlin.psv"]
)
def test_real_logs_have_no_suspect(tmp_path, sample):
    summary = load(new_store(tmp_path), [outside_sample(sample)])
    assert sum(file.new_runs for file in summary.files) > 0
    assert sum(file.suspects for file in summary.files) == 0


def test_a_record_from_the_future_does_not_move_now(tmp_path, monkeypatch):
    monkeypatch.setattr(plausibility, "clock", lambda: 1798761600)  # 2027
    store, case = (
        loaded_store(tmp_path, CASES / "record-from-the-future/accounting"),
        expected("record-from-the-future"),
    )
    assert one(store, "usage", period="30d")["core_seconds"] == case["core_hours_in_period_30d"] * HOUR
    assert [(job, counted) for job, _, counted, _ in suspects(store)] == [(job, 0) for job in case["suspects"]]


def test_no_other_row_from_the_future_moves_now(tmp_path):
    entry = "1:1:{}:{}:7200:Q:all.q@n01:slots:1.000000\n"
    cycles = [entry.format(*values) for values in (("STARTING", T0), ("STARTING", YEAR_2100), ("RUNNING", YEAR_2100))]
    step = record(1, YEAR_2100, YEAR_2100 + 60, pe_task="1.n01")
    unstarted = record(2, 0, 0, submitted=YEAR_2100, failed=26)
    store = loaded_store(
        tmp_path,
        write(tmp_path / "accounting", SOUND, step, unstarted),
        write(tmp_path / "schedule", *(f"::::::::\n{cycle}" for cycle in cycles)),
        write(tmp_path / "20250310", "01/01/2100 00:00:00;Q;7.head;user=alder queue=workq\n"),
        write(tmp_path / "reporting", f"{YEAR_2100}:queue:all.q:n01:{YEAR_2100}:u\n"),
    )
    ingest(store, CASES.parent / "formats/gridengine-qstat", as_of=YEAR_2100)
    assert one(store, "coverage")["last"] == T0 + HOUR
    assert {row["source"].rpartition("/")[2] for row in view(store, "suspects")} == {
        *("accounting", "schedule", "20250310", "reporting", "gridengine-qstat")
    }


def test_a_poll_that_finds_nothing_new_releases_what_is_due(tmp_path, monkeypatch):
    ahead = int(time.time()) + 2 * HOUR
    done = {"event": "job_completed", "job_id": "2", "user": 'a "b"', "cores": 3, "hosts": {"n01": 1, "n02": 2}}
    log = write(tmp_path / "events", json.dumps(done | {"started": ahead - 60, "ended": ahead}), "\n")
    store, watch = new_store(tmp_path), Watch()
    load(store, [log], watch=watch)
    with committing(store) as transaction:
        rename_cluster(transaction, "default", "alpha")
    assert (view(store, "runs"), suspects(store)) == ([], [("2", ahead, 0, 1)])
    monkeypatch.setattr(plausibility, "clock", lambda: ahead)
    assert not any(file.changed for file in load(store, [log], watch=watch).files)
    run = one(store, "runs")
    assert (run["cluster"], run["user"], run["core_seconds"], suspects(store)) == ("alpha", 'a "b"', 180, [])


def test_a_held_record_goes_with_its_source(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "accounting", SOUND, record(2, YEAR_2100, YEAR_2100 + 60)))
    with committing(store) as transaction:
        forget_sources(transaction, list(transaction.manifest.sources))
    assert store.manifest().parts == []


def test_the_records_of_an_older_store_are_checked_when_it_migrates(tmp_path):
    """Format 1 wrote it from the three cases of a wrong walltime or CPU time, and a record of the year 2100."""
    unpack("cases/suspects-in-format-1.tar.xz", tmp_path)
    store = Store.at(tmp_path / "store")
    assert [job for job, *_ in suspects(store)] == ["53", "51", "61", "99"]
    assert one(store, "usage")["core_seconds"] == 18_000 + (691_200 + 7200) + 7200
