"""Stores that the release with format 1 wrote."""

import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import polars as pl
import pytest

from serfboard.queries.billing.drafts import statement_of
from serfboard.reports.billing.documents import statement_file
from serfboard.settings import load_settings
from serfboard.store import Store
from serfboard.store.manifest import read_manifest
from tests.cli.command import call
from tests.ingest.pbs.logs import end_line
from tests.store.histories import core_seconds, stored
from tests.support import expected, ingest, one, unpack, view, with_models, write

CASE = "format-1-miscounted"
# Ends the process, with no clean-up, in place of the call with the given number.
KILLED = """
import itertools, os, sys
from serfboard.store import Store

calls = itertools.count()
def dying(function):
    return lambda *arguments: os._exit(9) if next(calls) == int(sys.argv[2]) else function(*arguments)
os.fsync, os.replace = dying(os.fsync), dying(os.replace)
with Store.at(sys.argv[1]).transaction():
    pass
"""


def old_store(folder, name):
    unpack(f"cases/{CASE}/stores.tar.xz", folder)
    return Store(load_settings(folder / "serfboard.toml").model_copy(update={"store": folder / name}))


def old_rows(store, *tables):
    files = [store.folder / "parts" / part.file for part in read_manifest(store.folder).parts if part.table in tables]
    return pl.read_parquet(files)


def files_of(store):
    return {path: path.read_bytes() for path in store.folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["names", "records", "zones"])
def test_identity_is_resolved_again_and_no_record_is_lost(tmp_path, name):
    store = old_store(tmp_path, name)
    before = old_rows(store, "runs", "shadowed_runs")
    with_models(store)
    assert core_seconds(store, "cluster") == expected(CASE)[name]
    assert {row["cluster"]: row["core_seconds"] for row in view(store, "usage", by="cluster")} == expected(CASE)[name]
    after = pl.concat([stored(store).filter(pl.col("composed").is_null()), stored(store, "shadowed_runs")])
    assert sorted(after["source", "line"].rows()) == sorted(before["source", "line"].rows())
    assert read_manifest(store.folder).format == 2


def test_a_cut_copy_that_is_loaded_afterward_does_not_beat_the_migrated_record(tmp_path):
    store = old_store(tmp_path, "records")
    ingest(store, write(tmp_path / "copy", end_line(wall=360)), cluster="maui")
    assert core_seconds(store, "cluster")["maui"] == 2 * 3600


def test_a_closed_month_keeps_its_books_and_bytes_and_is_corrected_by_an_adjustment(tmp_path):
    store = old_store(tmp_path, "names")
    books = old_rows(store, "books")
    with ZipFile(next((store.folder / "archives").iterdir())) as archive:
        sent = {format: archive.read(f"all.{format}") for format in ("pdf", "csv")}
    march = statement_of(store.snapshot(), "2025-03")
    assert stored(store, "books").equals(books)
    assert {format: statement_file(store.snapshot(), march, format) for format in sent} == sent
    assert sum(line.amount for line in march.lines) == Decimal(400)
    april = statement_of(store.snapshot(), "2025-04").lines
    assert sum(line.amount for line in april if line.kind == "adjustment") == Decimal(-200)


def test_a_reader_gets_the_new_answers_and_leaves_the_store_to_the_old_version(tmp_path):
    store = old_store(tmp_path, "records")
    before = files_of(store)
    assert one(store, "usage", cluster="pieces")["core_seconds"] == expected(CASE)["records"]["pieces"]
    assert "older format" in call("doctor", "--no-collect", "--store", store.folder).stdout
    assert files_of(store) == before


def damaged(folder, logs, table, harm):
    """The store of `cell-a`, as if it had been loaded from the folder `logs`."""
    unpack("stores/format-1.tar.xz", folder)
    manifest = folder / "store/manifest.json"
    manifest.write_text(manifest.read_text().replace("/srv/fixture/cell-a", str(logs)))
    harm(part := manifest.parent / "parts" / read_manifest(manifest.parent).parts_of(table)[0].file)
    return Store.at(manifest.parent), part


def cut(path):
    path.write_bytes(path.read_bytes()[:200])


@pytest.mark.parametrize(("table", "harm"), [("runs", cut), ("entries", Path.unlink), ("reader_state", cut)])
def test_a_damaged_store_is_repaired_from_its_logs(tmp_path, cell_a, table, harm):
    store, part = damaged(tmp_path, cell_a, table, harm)
    before, said = files_of(store), call("export", "usage", "--store", store.folder, status=1).stderr
    assert (str(part) in said, "serfboard repair" in said) == (True, True)
    assert "To be read again" in call("repair", "--store", store.folder).stderr
    assert files_of(store) == before
    assert "no row is lost" in call("repair", "--yes", "--store", store.folder).stderr
    assert (one(store, "usage", cluster="default")["core_seconds"], len(view(store, "cycles"))) == (10054, 154)
    # Six records of the log have no times, and three of those have `failed` 37.
    untimed = one(store, "usage", cluster="default", measures="not_started,untimed_runs")
    assert untimed == {"not_started": 3, "untimed_runs": 3}
    assert sum(line.amount for line in statement_of(store.snapshot(), "2025-03").lines) == Decimal("2.60")


def test_without_its_log_another_record_stands_in_but_nothing_for_the_books(tmp_path):
    store, _ = damaged(tmp_path / "a", tmp_path / "gone", "runs", cut)
    assert "what is lost of 1 source" in call("repair", "--yes", "--store", store.folder).stderr
    assert one(store, "usage", cluster="default")["core_seconds"] == 10054  # `reporting` has them too
    store, _ = damaged(tmp_path / "b", tmp_path / "gone", "books", cut)
    before = files_of(store)
    assert "No log can rebuild the books" in call("repair", "--yes", "--store", store.folder, status=1).stderr
    assert files_of(store) == before


def test_a_kill_at_any_step_loses_nothing(tmp_path):
    store = old_store(tmp_path, "names")
    before, formats = files_of(store), []
    while 2 not in formats:
        killed = subprocess.run([sys.executable, "-c", KILLED, store.folder, str(len(formats))], check=False)
        formats.append(read_manifest(store.folder).format)
        assert killed.returncode == 9 or formats[-1] == 2
        changed = {path.name for path, content in before.items() if path.read_bytes() != content}
        assert changed == ({"manifest.json"} if formats[-1] == 2 else set())
    assert len(formats) > 3
    store.sweep()
    assert (core_seconds(store, "cluster"), stored(store, "books").height) == (expected(CASE)["names"], 1)
