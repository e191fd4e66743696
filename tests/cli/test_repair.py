"""A store that is damaged says so, and a disk that is full is not called damage."""

import gzip
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from serfboard.errors import StoreError
from serfboard.ingest.options import Options
from serfboard.ingest.remote.receive import receive, streams_of
from serfboard.queries.billing.ledger import read_ledger
from serfboard.store import Store
from serfboard.store.manifest import read_manifest
from serfboard.store.transaction import MERGE_AT
from serfboard.store.upkeep import damage
from tests.cli.command import call
from tests.ingest.reading import first_difference, stored_core_seconds
from tests.reports.books import billing, close, load_runs, run, store_with
from tests.support import ingest, loaded_store, new_store, view, write

MARCH = [run(1, "2025-03-10", 10), run(2, "2025-03-11", 5, project="winds")]


def on(store, *arguments, **options):
    return call(*arguments, "--config", store.folder.parent / "serfboard.toml", **options)


def flip(path, chance=None):
    content = bytearray(path.read_bytes())
    content[chance.randrange(len(content)) if chance else len(content) // 3] ^= 1 << (
        chance.randrange(8) if chance else 0
    )
    path.write_bytes(content)
    return path


def file_of(store, table):
    return store.folder / "parts" / store.manifest().parts_of(table)[0].file


@pytest.mark.parametrize("harm", [flip, Path.unlink])
def test_nothing_vouches_for_a_damaged_part_until_it_is_repaired(tmp_path, harm):
    store = store_with(tmp_path, billing(), *MARCH)
    harm(part := file_of(store, "runs"))
    commands = [
        ["doctor"],
        ["backup", tmp_path / "b"],
        ["bill", "close", "2025-03"],
        ["ingest", tmp_path / "accounting.0"],
    ]
    for command in commands:
        said = "".join(on(store, *command, status=1))
        assert (str(part) in said, "serfboard repair" in said, "Nothing new" in said) == (True, True, False), command
    before = store.manifest()
    assert "accounting.0" in on(store, "repair").stderr
    assert store.manifest() == before
    assert "no row is lost" in on(store, "repair", "--yes").stderr
    for command in commands:
        on(store, *command)
    assert read_ledger(store.snapshot()).closed["2025-03"].total_text == "0.30 EUR"


def test_any_flipped_bit_of_the_manifest_is_refused(tmp_path):
    store, chance = store_with(tmp_path, "", *MARCH), random.Random(1)
    whole = (manifest := store.folder / "manifest.json").read_bytes()
    for _ in range(500):
        manifest.write_bytes(whole)
        flip(manifest, chance)
        with pytest.raises(StoreError):
            read_manifest(store.folder)


def test_each_part_can_be_made_again_from_the_logs_also_once_they_are_rotated(tmp_path, cell_a):
    (logs := tmp_path / "logs").mkdir()
    store = loaded_store(
        tmp_path, *(shutil.copy(cell_a / name, logs) for name in ("accounting", "reporting", "schedule"))
    )

    def figures():
        rows = {part.table: store.snapshot().rows(part.table) for part in store.manifest().parts}
        return [rows, *view(store, "usage", by="user,host"), *view(store, "cycles"), *view(store, "events")]

    before, chance = figures(), random.Random(1)
    (logs / "accounting.0.gz").write_bytes(gzip.compress((logs / "accounting").read_bytes()))
    write(logs / "accounting")
    for tables in (["runs"], ["shadowed_runs", "entries"], ["events", "reader_state", "steps"]):
        for table in tables:
            flip(file_of(store, table), chance)
        on(store, "repair", "--yes")
        assert damage(store) == []
        assert not first_difference(figures(), before), tables


def test_a_damaged_model_is_built_again_with_no_log_at_hand(tmp_path):
    store = store_with(tmp_path, billing(), *MARCH)
    (tmp_path / "accounting.0").unlink()
    for part in store.manifest().model_parts:
        flip(store.folder / "parts" / part.file)
    assert "serfboard repair" in on(store, "doctor", status=1).stdout
    assert "no row is lost" in on(store, "repair", "--yes").stderr
    assert (damage(store), view(store, "usage", period="2025-03")[0]["core_hours"]) == ([], 15)


def test_what_no_file_holds_is_named_and_what_is_whole_stays(tmp_path, cell_a):
    logs = [Path(shutil.copy(cell_a / name, tmp_path)) for name in ("accounting", "reporting")]
    store = new_store(tmp_path, billing())
    for log in logs:
        ingest(store, log)
        log.unlink()
    march = load_runs(store, *MARCH)
    march.rename(tmp_path / "away").rename(write(tmp_path / "far/away"))
    events = store.snapshot().rows("events")
    for part in store.manifest().parts_of("runs"):
        (store.folder / "parts" / part.file).unlink()
    said = on(store, "repair", "--yes").stderr
    assert f"Lost: {march} is in no file here" in said
    assert "(from 2025-03-09T23:50:00Z to 2025-03-11T05:00:00Z)" in said
    # The records from reporting had lost to those from accounting, and now stand in for them.
    assert (store.snapshot().rows("events"), view(store, "usage")[0]["core_seconds"]) == (events, 10054)
    assert f"{march} were lost" in on(store, "bill", "preview", "2025-03").stderr
    ingest(store, tmp_path / "far/away")
    assert view(store, "usage")[0]["core_seconds"] == 10054 + 15 * 3600
    assert "away" not in on(store, "bill", "preview", "2025-03").stderr


def test_a_forwarded_log_is_sent_again_after_a_repair(tmp_path):
    store, text = new_store(tmp_path), "".join(MARCH).encode()
    receive(store, text, Options(), "head:/accounting#0000000a", 0)
    flip(file_of(store, "runs"))
    on(store, "repair", "--yes")
    assert streams_of(store, "default") == []
    receive(store, text, Options(), "head:/accounting#0000000b", 0)
    assert stored_core_seconds(store) == 15 * 3600


def test_no_writer_copies_damaged_rows_into_a_new_part(tmp_path):
    store = store_with(tmp_path, "", *MARCH)
    part = file_of(store, "runs")
    part.write_bytes(part.read_bytes().replace(b"winds", b"wands"))  # which Parquet reads without complaint
    with store.transaction() as transaction:
        rows = transaction.scan("runs").collect()
        for _ in range(MERGE_AT):
            transaction.append("runs", rows)
        transaction.compact()
    assert len(store.manifest().parts_of("runs")) == MERGE_AT + 1
    assert part.name in on(store, "cluster", "rename", "default", "alpha", "--yes", status=1).stderr
    assert [one.path for one in damage(store)] == [part]


def test_forget_works_with_a_damaged_part_and_keeps_the_other_sources_rows(tmp_path):
    logs = [write(tmp_path / f"logs/{number}", line) for number, line in enumerate(MARCH)]
    store = loaded_store(tmp_path, *logs)
    flip(file_of(store, "runs"))
    on(store, "forget", "--source", logs[0], "--yes")
    assert (damage(store), stored_core_seconds(store)) == ([], 5 * 3600)


def test_the_books_and_archives_need_a_backup(tmp_path):
    store = store_with(tmp_path, billing(), *MARCH)
    archive = store.folder / "archives" / f"{close(store, '2025-03').archive}.zip"
    on(store, "backup", tmp_path / "backup")
    for path in (file_of(store, "books"), archive):
        path.unlink()
        for command in (["doctor"], ["repair", "--yes"], ["bill", "close", "2025-04"], ["backup", tmp_path / "b"]):
            said = "".join(on(store, *command, status=1))
            assert (f"{path} is missing" in said, "from a backup" in said) == (True, True), command
        shutil.copy(tmp_path / "backup" / path.relative_to(store.folder), path)
        assert damage(store) == []
    flip(archive)
    on(store, "repair", "--without-archives", "--yes")
    on(store, "bill", "close", "2025-04")


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=False).returncode:
        pytest.skip("mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, free):
    (filler := disk / "filler").write_bytes(b"")
    filler.write_bytes(bytes(max(0, shutil.disk_usage(disk).free - free)))


@pytest.mark.parametrize(
    "command",
    [
        ["bill", "credit", "2025-03", "--payer", "tides", "--amount", "0.01", "--reason", "outage"],
        ["bill", "close", "2025-03"],
        ["ingest", "../more"],
        ["forget", "--source", "accounting.0", "--yes"],
        ["cluster", "rename", "default", "alpha", "--yes"],
        ["backup", "backup"],
    ],
    ids=lambda command: " ".join(command[:2]),
)
def test_on_a_full_disk_the_exit_status_tells_whether_it_happened(tmp_path, small_disk, monkeypatch, command):
    store = store_with(small_disk, billing(), *MARCH)
    write(tmp_path / "more", run(3, "2025-03-12", 1), "rubbish\n")
    monkeypatch.chdir(small_disk)
    before, failures = store.manifest().version, 0
    for free in (0, *(4096 * 2**step for step in range(12))):
        fill(small_disk, free)
        try:
            said = on(store, *command, status=1).stderr
        except AssertionError:
            break
        failures += 1
        assert ("space" in said, "damaged" in said, store.manifest().version) == (True, False, before), said
    assert failures > 0
    assert damage(Store.at("backup")) == [] if command[0] == "backup" else store.manifest().version == before + 1
    assert damage(store) == []


def test_a_credit_succeeds_although_neither_its_message_nor_the_catalog_can_be_written(small_disk):
    store = store_with(small_disk, billing(), *MARCH)
    command = ["bill", "credit", "2025-03", "--payer", "tides", "--amount", "0.01", "--reason", "outage"]
    (store.folder / "serfboard.duckdb").unlink()
    fill(small_disk, 1 << 16)
    with Path("/dev/full").open("w") as log:
        serfboard = Path(sys.executable).with_name("serfboard")
        subprocess.run([serfboard, *command, "--config", small_disk / "serfboard.toml"], stderr=log, check=True)
    assert len(read_ledger(store.snapshot()).credits) == 1
    assert not (store.folder / "serfboard.duckdb").exists()
