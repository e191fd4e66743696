import bz2
import gzip
import lzma
import os
import shutil

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from serfboard.errors import SourceError
from serfboard.ingest import chunks
from tests.support import ingest, loaded_store, new_store, one, record, view, write

T = 1741593600
LINES = [record(1, T, T + 1, user="zoé"), record(2, T, T + 10), record(3, T, T + 100)]
TEXT = "".join(LINES)


def total(store):
    return one(store, "usage")["core_seconds"]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(gzip.compress(TEXT.encode()), id="gzip"),
        pytest.param(bz2.compress(TEXT.encode()), id="bzip2"),
        pytest.param(lzma.compress(TEXT.encode()), id="xz"),
        pytest.param(b"".join(zstandard.compress(line.encode()) for line in LINES), id="zstd in frames"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-8-sig"), id="windows"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), id="utf-16"),
        pytest.param(TEXT.encode("latin-1"), id="latin-1"),
        pytest.param(TEXT.replace("\n", "\n\n# Version: 8.1.9\n").encode(), id="joined"),
        pytest.param(TEXT.replace("\n", "\n" + "\0" * 500).encode(), id="nul bytes"),
        pytest.param(TEXT.replace("\n", "  \n").encode(), id="trailing spaces"),
        pytest.param(TEXT.replace("\n", "\r").encode(), id="carriage returns"),
        pytest.param(TEXT.rstrip().encode(), id="no final newline"),
    ],
)
def test_a_file_is_read_by_its_content_however_it_was_saved(tmp_path, content):
    (tmp_path / "any.name").write_bytes(content)
    store = loaded_store(tmp_path, tmp_path / "any.name")
    assert {row["user"]: row["core_seconds"] for row in view(store, "usage", by="user")} == {"alder": 110, "zoé": 1}
    assert view(store, "rejects") == []


def test_loading_again_under_any_name_or_compression_changes_nothing(tmp_path, cell_a):
    store = loaded_store(tmp_path, cell_a)
    before = (store.folder / "manifest.json").read_bytes()
    for name in ("schedule", "reporting"):
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress((cell_a / name).read_bytes()))
    ingest(store, cell_a, shutil.copy(cell_a / "accounting", tmp_path / "copy"), *tmp_path.glob("*.gz"))
    assert (store.folder / "manifest.json").read_bytes() == before


def test_the_files_in_reverse_order_give_the_same_figures(tmp_path, cell_a):
    files = [file.path for file in ingest(new_store(tmp_path / "a"), cell_a).files]
    forward, backward = new_store(tmp_path / "a"), loaded_store(tmp_path / "b", *reversed(files))
    assert total(backward) == 10054
    assert len(view(backward, "cycles")) == 154
    for name, by in [("usage", "user,host"), ("utilization", "host"), ("cycles", None), ("plan", None), ("runs", None)]:
        assert view(forward, name, by=by) == view(backward, name, by=by)


@given(cuts=st.lists(st.integers(1, len(TEXT.encode()) - 1), max_size=4))
def test_a_log_read_at_any_stage_of_its_growth_ends_up_whole(tmp_path_factory, cuts):
    folder = tmp_path_factory.mktemp("growing")
    store, log = new_store(folder), folder / "accounting"
    for size in [*sorted(cuts), len(TEXT.encode())]:
        log.write_bytes(TEXT.encode()[:size])
        ingest(store, log, format="gridengine-accounting")
        assert store.snapshot().rows("rejects") == 0
    assert [(row["line"], row["core_seconds"]) for row in view(store, "runs")] == [(1, 1), (2, 10), (3, 100)]
    assert len(store.manifest().sources) == 1


def test_counts_account_for_every_line(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 300)
    log = write(tmp_path / "accounting", "# header\n", LINES[0], "\n", "rubbish\n", LINES[1], LINES[2][:50])
    store = new_store(tmp_path)
    assert vars(ingest(store, log).counts) == {"used": 2, "ignored": 2, "rejected": 1, "unfinished": 1}
    assert [(row["source"], row["line"], row["text"]) for row in view(store, "rejects")] == [(str(log), 4, "rubbish")]


def test_a_line_that_was_mended_in_an_editor_is_read(tmp_path):
    padding = [record(job, T, T) for job in range(10, 60)]
    log = write(tmp_path / "accounting", *padding, LINES[1].replace(":2:sge", ":x:sge"), *padding)
    store = loaded_store(tmp_path, log)
    write(log, *padding, LINES[1], *padding)
    ingest(store, log)
    assert total(store) == 10
    assert view(store, "rejects") == []


def test_content_known_under_another_cluster_is_refused_with_the_way_back(tmp_path):
    store = new_store(tmp_path)
    ingest(store, write(tmp_path / "accounting", TEXT), cluster="alpha")
    with pytest.raises(SourceError, match=r"cluster rename alpha beta.*forget --source"):
        ingest(store, write(tmp_path / "copy", TEXT, record(4, T, T + 1000)), cluster="beta")
    with pytest.raises(SourceError, match="cluster rename alpha beta"):
        ingest(store, write(tmp_path / "older-copy", *LINES[:2]), cluster="beta")
    assert total(store) == 111


def test_a_header_alone_does_not_tie_a_log_to_a_cluster(tmp_path):
    store = new_store(tmp_path)
    ingest(store, write(tmp_path / "a", "# Version: 8.1.9\n"), cluster="a")
    ingest(store, write(tmp_path / "b", "# Version: 8.1.9\n", TEXT), cluster="b")
    assert one(store, "usage", cluster="b")["core_seconds"] == 111


def test_a_new_reporting_file_is_known_for_what_it_is_once_it_has_records(tmp_path, cell_a):
    log = write(tmp_path / "reporting", *(cell_a / "reporting").read_text().splitlines(keepends=True)[:4])
    store = loaded_store(tmp_path, log)
    shutil.copy(cell_a / "reporting", log)
    assert ingest(store, log).counts.rejected == 0
    assert total(store) == 10054


def test_a_cell_is_read_from_common_and_never_from_its_spools(tmp_path):
    cell = tmp_path / "default"
    write(cell / "common/bootstrap", "admin_user none\n")
    write(cell / "common/cluster_name", "tern\n")
    (cell / "common/accounting").symlink_to(write(tmp_path / "elsewhere/log", TEXT))
    for decoy in ("spool/qmaster/job_scripts/7", "common/sgeCA/key.pem", "common/settings.sh"):
        write(cell / decoy, record(9, T, T + 5000))
    store = new_store(tmp_path)
    assert [file.path for file in ingest(store, cell).files] == [str(cell / "common/accounting")]
    assert [(row["cluster"], row["core_seconds"]) for row in view(store, "usage", by="cluster")] == [("tern", 111)]


def test_a_folder_skips_what_it_cannot_read_and_a_file_named_alone_is_an_error(tmp_path):
    folder = write(tmp_path / "logs/accounting", TEXT).parent
    notes = write(folder / "notes.txt", "call the vendor\n")
    write(folder / "empty")
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to(folder)
    (folder / "broken").symlink_to(folder / "gone")
    store = new_store(tmp_path)
    assert {path.name for path in ingest(store, folder).skipped} == {"notes.txt", "pipe", "loop", "broken"}
    assert ingest(store, folder / "empty").counts.lines == 0
    with pytest.raises(SourceError, match=r"notes\.txt: this is no format.*--format"):
        ingest(store, notes)


def test_a_cut_archive_is_an_error_and_loads_once_it_is_whole(tmp_path):
    packed, store = gzip.compress(TEXT.encode()), new_store(tmp_path)
    (tmp_path / "a.gz").write_bytes(packed[:-20])
    with pytest.raises(SourceError, match=r"a\.gz: cannot be read to its end"):
        ingest(store, tmp_path / "a.gz")
    (tmp_path / "a.gz").write_bytes(packed)
    ingest(store, tmp_path / "a.gz")
    assert total(store) == 111


def test_an_endless_line_is_refused_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1 << 10)
    monkeypatch.setattr(chunks, "LARGEST_PIECE", 1 << 20)
    store = new_store(tmp_path)
    with pytest.raises(SourceError, match="over 1 MB"):
        ingest(store, write(tmp_path / "accounting", TEXT, "x" * (2 << 20)))
    assert total(store) == 111


@pytest.mark.parametrize("name", ["accounting", "reporting", "schedule"])
@given(data=st.data())
def test_damaged_bytes_give_rows_or_rejects_and_views_still_work(tmp_path_factory, cell_a, name, data):
    lines = (cell_a / name).read_bytes().splitlines()
    damage = st.sampled_from([b"", b":", b"-1", b"9" * 30, b"NaN", b"inf", b"\xff", b"1e308", b'"', b"#", b"\r", b" "])
    damaged = []
    for line in data.draw(st.lists(st.sampled_from(lines), min_size=20, max_size=20)):
        fields = line.split(b":")
        fields[data.draw(st.integers(0, len(fields) - 1))] = data.draw(damage)
        damaged.append(b":".join(fields) + b"\n")
    folder = tmp_path_factory.mktemp("damaged")
    (folder / "log").write_bytes(b"".join(damaged))
    store = new_store(folder)
    counts = ingest(store, folder / "log", format=f"gridengine-{name}").counts
    assert (counts.lines, counts.rejected) == (20, len(view(store, "rejects")))
    assert one(store, "usage")["core_seconds"] >= 0
