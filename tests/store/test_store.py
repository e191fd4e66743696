import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars as pl
import pytest

from serfboard.errors import StoreError, UsageError
from serfboard.models.writer import committing
from serfboard.queries.user_sql import run_user_sql
from serfboard.store import Store, transaction
from serfboard.store.books import read_books, write_books
from tests.support import ingest, loaded_store, new_store, one, record, write

T = 1741593600


def add_entry(store, key):
    with committing(store) as open_transaction:
        write_books(open_transaction, "note", key, "ada", {})


def keys(state):
    return [entry.key for entry in read_books(state, "note")]


def test_a_snapshot_does_not_change_with_later_commits_or_compaction(tmp_path):
    store = new_store(tmp_path)
    add_entry(store, "0")
    before = store.snapshot()
    for number in range(1, 30):
        add_entry(store, str(number))
    assert keys(before) == ["0"]
    assert keys(store.snapshot()) == [str(number) for number in range(30)]
    assert len(store.manifest().parts) < 16


def test_replaced_parts_are_deleted_once_no_reader_should_need_them(tmp_path, monkeypatch):
    store = new_store(tmp_path)
    for number in range(8):
        add_entry(store, str(number))
    monkeypatch.setattr(transaction, "clock", lambda: time.time() + transaction.KEEP_RETIRED_SECONDS + 2)
    add_entry(store, "8")
    assert {path.name for path in (store.folder / "parts").iterdir()} == {part.file for part in store.manifest().parts}


def test_a_transaction_that_fails_leaves_nothing(tmp_path):
    store = new_store(tmp_path)

    def fail():
        with committing(store) as open_transaction:
            write_books(open_transaction, "note", "lost", "ada", {})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert keys(store.snapshot()) == []
    assert list((store.folder / "parts").iterdir()) == []


@pytest.mark.parametrize("failing_sync", range(1, 6))
def test_a_commit_that_fails_at_any_step_loses_and_doubles_nothing(tmp_path, monkeypatch, failing_sync):
    log = write(tmp_path / "accounting", record(1, T, T + 100))
    store = loaded_store(tmp_path, log)
    write(log, record(1, T, T + 100), record(2, T, T + 10), "rubbish\n")
    calls, real_sync = [], os.fsync

    def sync(descriptor):
        calls.append(descriptor)
        if len(calls) == failing_sync:
            raise OSError(28, "No space left on device")
        real_sync(descriptor)

    monkeypatch.setattr(os, "fsync", sync)
    try:
        ingest(store, log)
        said = "done"
    except StoreError as error:
        said = str(error)
    assert len(calls) >= failing_sync
    assert one(store, "usage")["core_seconds"] == (110 if said == "done" else 100)
    assert said == "done" or ("No space left" in said and "damaged" not in said)
    ingest(store, log)
    assert one(store, "usage")["core_seconds"] == 110
    assert one(store, "rejects")["line"] == 3
    manifest = store.manifest()
    assert len(list((store.folder / "parts").iterdir())) == len(manifest.all_parts) + len(manifest.retired)


def test_writers_that_load_the_same_file_at_once_load_it_once(tmp_path, cell_a):
    store = new_store(tmp_path)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: ingest(Store(store.settings), cell_a / "reporting"), range(3)))
    assert len(store.manifest().sources) == 1
    assert store.snapshot().rows("events") == (cell_a / "reporting").read_text().count(":job_log:")


def test_any_duckdb_client_sees_the_tables_and_does_not_block_a_load(tmp_path, cell_a):
    store = loaded_store(tmp_path / "o'dd [place]", cell_a / "accounting")
    with duckdb.connect(str(store.folder / "serfboard.duckdb"), read_only=True) as client:
        ingest(store, cell_a / "schedule")
        assert client.sql("SELECT sum(core_seconds), year(min(started)) FROM runs").fetchall() == [(10054, 2026)]
    with duckdb.connect(str(store.folder / "serfboard.duckdb"), read_only=True) as client:
        assert client.sql("SELECT count(*) FROM cycles").fetchall() == [(154,)]


def test_a_store_of_a_newer_format_is_refused_untouched(tmp_path):
    store = new_store(tmp_path)
    manifest = store.folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    before = manifest.read_bytes()
    with pytest.raises(StoreError, match=r"format 99.*upgrade serfboard"):
        ingest(store, write(tmp_path / "accounting", record(1, T, T + 1)))
    assert manifest.read_bytes() == before


def test_a_damaged_part_is_named(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "accounting", record(1, T, T + 1)))
    (part,) = store.manifest().parts
    (store.folder / "parts" / part.file).write_bytes(b"not parquet at all")
    with pytest.raises(StoreError, match=part.file):
        one(Store(store.settings), "usage")
    with pytest.raises(StoreError, match=rf"{part.file} is damaged.*serfboard repair"):
        ingest(store, write(tmp_path / "more", record(2, T, T + 1), record(1, T, T + 1)))


@pytest.mark.parametrize(
    "query",
    ["DROP VIEW runs", "COPY runs TO '{folder}/out.csv'", "FROM '{folder}/serfboard.toml'", "FROM runs; FROM runs"],
)
def test_users_sql_only_reads_the_store(tmp_path, query):
    with pytest.raises(UsageError):
        list(run_user_sql(new_store(tmp_path).snapshot(), query.format(folder=tmp_path)))
    assert not (tmp_path / "out.csv").exists()


def test_users_sql_gives_an_interval_as_seconds(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "accounting", record(1, T, T + 90)))
    assert pl.concat(run_user_sql(store.snapshot(), "SELECT ended - started FROM runs")).item() == 90


def test_a_reader_may_stop_while_the_next_rows_are_fetched(tmp_path):
    batches = run_user_sql(new_store(tmp_path).snapshot(), "SELECT md5(range::VARCHAR) FROM range(3000000)")
    assert next(batches).height == 100_000
    batches.close()


def test_a_path_that_is_not_utf8_is_refused_with_the_cure(tmp_path):
    with pytest.raises(StoreError, match="must be ASCII or UTF-8"):
        Store.at(tmp_path / os.fsdecode(b"m\xfcller"))
