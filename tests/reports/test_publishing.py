"""The folder of Parquet, read as another engine would."""

from datetime import date

import duckdb
import pytest

from serfboard.errors import SerfboardError
from serfboard.reports import publishing
from serfboard.reports.publishing import publish
from tests.cli.command import call
from tests.support import epoch, ingest, new_store, record, view, with_models, write

MIDNIGHT = epoch("2026-03-01T00:00+01:00")


def asked(lake, table, columns, rest=""):
    files = f"read_parquet('{lake}/{table}/*/*/*', hive_partitioning = true)"
    return duckdb.sql(f"SELECT {columns} FROM {files} {rest}").fetchall()


def site(folder, cluster, *lines):
    store = new_store(folder, zone="Europe/Berlin")
    ingest(store, write(folder / "accounting", *lines), cluster=cluster)
    return with_models(store)


def months(done):
    return sorted(f"{place.parts[-3]} {place.name}" for place in done.written)


def test_months_are_cut_in_the_sites_zone_and_only_those_that_changed_are_written(tmp_path):
    old, across = (
        record(1, MIDNIGHT - 40 * 86400, MIDNIGHT - 40 * 86400 + 5),
        record(2, MIDNIGHT - 100, MIDNIGHT + 50, slots=2),
    )
    store, lake = site(tmp_path, "north", old, across), tmp_path / "lake"
    publish(store.snapshot(), lake)
    assert asked(lake, "daily_usage", "month, day, core_seconds", "ORDER BY day") == [
        ("2026-01", date(2026, 1, 20), 5), ("2026-02", date(2026, 2, 28), 200), ("2026-03", date(2026, 3, 1), 100),
    ]  # fmt: skip
    assert asked(lake, "runs", "month, job_id, core_seconds", "ORDER BY 1") == [
        ("2026-01", "1", 5),
        ("2026-03", "2", 300),
    ]
    assert publish(store.snapshot(), lake).written == []
    ingest(store, write(tmp_path / "late", record(3, MIDNIGHT - 9000, MIDNIGHT - 8000)), cluster="north")
    assert months(publish(store.snapshot(), lake)) == ["daily_usage month=2026-02", "runs month=2026-02"]
    call("forget", "--source", tmp_path / "accounting", "--yes", "--store", store.folder)
    publish(store.snapshot(), lake)
    assert asked(lake, "runs", "job_id") == [("3",)]
    assert asked(lake, "daily_usage", "sum(core_seconds)") == [(1000,)]


def test_two_stores_share_a_folder_unless_their_clusters_share_a_name(tmp_path):
    north, other = (
        site(tmp_path / name, "north", record(1, MIDNIGHT, MIDNIGHT + n)) for name, n in (("a", 7), ("b", 9))
    )
    publish(north.snapshot(), lake := tmp_path / "lake")
    with pytest.raises(SerfboardError, match="cluster rename"):
        publish(other.snapshot(), lake)
    for old, new in (("north", "east"), ("east", "south")):
        call("cluster", "rename", old, new, "--yes", "--store", other.folder)
        publish(other.snapshot(), lake)
        assert dict(asked(lake, "daily_usage", "cluster, sum(core_seconds)", "GROUP BY 1")) == {"north": 7, new: 9}


def test_a_failure_leaves_every_file_whole(tmp_path, monkeypatch):
    store, lake = site(tmp_path, "north", record(1, MIDNIGHT + 1000, MIDNIGHT + 1007)), tmp_path / "lake"
    publish(store.snapshot(), lake)
    ingest(store, write(tmp_path / "more", record(2, MIDNIGHT + 1000, MIDNIGHT + 1009)), cluster="north")

    def cut_short(batches, format, out):
        out.write(b"PAR1")
        assert asked(lake, "runs", "sum(core_seconds)") == [(7,)]
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(publishing, "write_export", cut_short)
        with pytest.raises(SerfboardError, match="No space"):
            publish(store.snapshot(), lake)
    publish(store.snapshot(), lake)
    assert asked(lake, "runs", "sum(core_seconds)") == [(16,)]


def test_a_real_cell_keeps_every_run_and_with_pseudonyms_no_name(cell_store, tmp_path):
    call("publish", tmp_path, "--pseudonymize", "--store", cell_store.folder)
    runs = view(cell_store, "runs")
    assert asked(tmp_path, "runs", "count(*), sum(core_seconds)") == [(len(runs), 10_054)]  # by qacct
    assert asked(tmp_path, "daily_usage", "sum(core_seconds)") == [(10_054,)]
    records = 262 - 19  # less those of tasks
    assert asked(tmp_path, "daily_usage", "sum(runs + not_started + untimed_runs)") == [(records,)]
    published = str([asked(tmp_path, table, "*") for table in ("runs", "daily_usage")])
    assert [run["user"] for run in runs if run["user"] and run["user"] in published] == []


def test_a_run_with_no_time_counts_once_also_when_earlier_months_arrive(tmp_path):
    lines = [record(1, MIDNIGHT + 1000, MIDNIGHT + 1007), record(2, 0, 0, failed=26)]
    store, lake = (
        site(tmp_path, "north", *lines, record(3, MIDNIGHT + 40 * 86400, MIDNIGHT + 41 * 86400)),
        tmp_path / "l",
    )
    for job, days in ((4, 0), (5, 40)):
        start = MIDNIGHT + 5000 - days * 86400
        ingest(store, write(tmp_path / str(job), record(job, start, start + 5)), cluster="north")
        publish(store.snapshot(), lake)
        assert asked(lake, "daily_usage", "sum(runs), sum(not_started)") == [(job - 1, 1)]
        assert asked(lake, "runs", "count(*)") == [(job,)]
