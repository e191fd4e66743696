import bz2
import gzip
import lzma
import os
import random
import shutil

import pytest
import zstandard

from serfboard.errors import SourceError
from serfboard.ingest.files import chunks
from serfboard.queries.user_sql import run_user_sql
from tests.ingest.reading import first_difference, stored_core_seconds
from tests.support import ingest, loaded_store, new_store, one, record, view, write

T = 1741593600
LINES = [record(1, T, T + 1, user="zoé"), record(2, T, T + 10), record(3, T, T + 100)]
TEXT = "".join(LINES)


WAYS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd in frames": lambda text: b"".join(map(zstandard.compress, text.encode().splitlines(keepends=True))),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
    "joined": lambda text: text.replace("\n", "\n\n# Version: 8.1.9\n").encode(),
    "nul bytes": lambda text: text.replace("\n", "\n" + "\0" * 500).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


def test_a_file_is_read_by_its_content_however_it_was_saved(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    for number, (way, saved) in enumerate(WAYS.items()):
        lines = (record(10 * number + job, T, T + 10**job, user=f"zoé {way}") for job in range(3))
        (folder / f"{number}.any").write_bytes(saved("".join(lines)))
    store = loaded_store(tmp_path, folder)
    usage = {row["user"]: row["core_seconds"] for row in view(store, "usage", by="user")}
    assert usage == {f"zoé {way}": 111 for way in WAYS}
    assert view(store, "rejects") == []


@pytest.fixture(scope="module")
def whole_cell(cell_a, tmp_path_factory):
    store = new_store(tmp_path_factory.mktemp("whole-cell"))
    return store, ingest(store, cell_a)


def test_the_whole_capture_loads_with_its_totals_and_no_reject(whole_cell):
    store, summary = whole_cell
    assert summary.counts.rejected == 0
    assert {path.name for path in summary.skipped if not path.name.startswith(("qacct", "qsched"))} == {
        "interval-times.tsv",
        "qmaster-timezone.txt",
    }
    assert (one(store, "usage")["core_seconds"], len(view(store, "cycles"))) == (10_054, 154)


def test_loading_again_under_any_name_or_compression_changes_nothing(tmp_path, cell_a, whole_cell):
    store, _ = whole_cell
    before = store.manifest()
    for name in ("schedule", "reporting"):
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress((cell_a / name).read_bytes(), 1))
    ingest(store, cell_a, shutil.copy(cell_a / "accounting", tmp_path / "copy"), *tmp_path.glob("*.gz"))
    assert (store.manifest().parts, store.manifest().sources.keys()) == (before.parts, before.sources.keys())


def test_the_files_in_reverse_order_give_the_same_figures(tmp_path, whole_cell):
    forward, summary = whole_cell
    backward = loaded_store(tmp_path, *(file.path for file in reversed(summary.files)))
    for name, by in [("usage", "user,host"), ("utilization", "host"), ("cycles", None), ("plan", None), ("runs", None)]:
        assert not first_difference(view(forward, name, by=by), view(backward, name, by=by)), name


def test_a_log_read_at_any_stage_of_its_growth_ends_up_whole(tmp_path):
    store, log, data = new_store(tmp_path), tmp_path / "accounting", TEXT.encode()
    within_a_letter, first_end = data.index("é".encode()) + 1, data.index(b"\n")
    anywhere = random.Random(1).sample(range(1, len(data)), 10)
    for size in sorted({1, within_a_letter, *range(first_end - 1, first_end + 3), *anywhere, len(data) - 1, len(data)}):
        log.write_bytes(data[:size])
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
    assert stored_core_seconds(store) == 10
    assert view(store, "rejects") == []


def test_content_known_under_another_cluster_is_refused_with_the_way_back(tmp_path):
    store = new_store(tmp_path)
    ingest(store, write(tmp_path / "accounting", TEXT), cluster="alpha")
    with pytest.raises(SourceError, match=r"cluster rename alpha beta.*forget --source"):
        ingest(store, write(tmp_path / "copy", TEXT, record(4, T, T + 1000)), cluster="beta")
    with pytest.raises(SourceError, match="cluster rename alpha beta"):
        ingest(store, write(tmp_path / "older-copy", *LINES[:2]), cluster="beta")
    assert stored_core_seconds(store) == 111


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
    assert one(store, "usage")["core_seconds"] == 10054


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
    assert stored_core_seconds(store) == 111


def test_an_endless_line_is_refused_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1 << 10)
    monkeypatch.setattr(chunks, "LARGEST_PIECE", 1 << 20)
    store = new_store(tmp_path)
    with pytest.raises(SourceError, match="over 1 MB"):
        ingest(store, write(tmp_path / "accounting", TEXT, "x" * (2 << 20)))
    assert store.manifest().sources == {}


@pytest.mark.parametrize("name", ["accounting", "reporting", "schedule"])
def test_damaged_bytes_give_rows_or_rejects_and_spare_the_lines_between(tmp_path, cell_a, name):
    chance, damaged = random.Random(name), []
    damage = [b"", b":", b"-1", b"9" * 30, b"NaN", b"inf", b"\xff", b"1e308", b'"', b"#", b"\r", b" "]
    for line in chance.choices((cell_a / name).read_bytes().splitlines(), k=600):
        fields = line.split(b":")
        fields[chance.randrange(len(fields))] = chance.choice(damage)
        damaged.append(b":".join(fields) + b"\n")
    whole = {
        "accounting": lambda job: record(job, T, T + 10, user="spared"),
        "reporting": lambda job: f"{T}:acct:{record(job, T, T + 10, user='spared')}",
        "schedule": lambda job: f"{job}:1:RUNNING:{T}:10:Q:spared@n01:slots:1.000000\n",
    }[name]
    (tmp_path / "log").write_bytes(b"".join(line + whole(job).encode() for job, line in enumerate(damaged, 9000)))
    store = new_store(tmp_path)
    counts = ingest(store, tmp_path / "log", format=f"gridengine-{name}").counts
    assert (counts.lines, counts.rejected) == (1200, len(view(store, "rejects")))
    if name == "schedule":
        (spared,) = run_user_sql(store.snapshot(), "SELECT count(*) FROM entries WHERE queue = 'spared'")
        assert spared.item() == 600
    else:
        assert {row["user"]: row["core_seconds"] for row in view(store, "usage", by="user")}["spared"] == 600 * 10
