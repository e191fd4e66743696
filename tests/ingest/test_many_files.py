import gzip
import random
from itertools import pairwise

import pytest

from serfboard.ingest.files import chunks
from serfboard.ingest.live.watch import Watch
from serfboard.ingest.loading import loader
from serfboard.ingest.loading.targets import Target, load
from serfboard.ingest.options import Options
from tests.ingest.reading import first_difference, stored_core_seconds
from tests.support import ingest, loaded_store, new_store, record, view, write

T = 1741593600


def days(folder, count):
    """Day N has job N, of N core-seconds."""
    return [write(folder / f"{day:03}", "# day\n", record(day, T, T + day)) for day in range(1, count + 1)]


def test_many_files_are_one_commit_and_one_part_and_each_keeps_its_lines(tmp_path):
    files, store = days(tmp_path / "logs", 200), new_store(tmp_path)
    write(files[6], "rubbish\n", "\n", "\n", record(7, T, T + 7))
    summary = ingest(store, tmp_path / "logs")
    assert (store.manifest().version, len(store.manifest().parts_of("runs"))) == (1, 1)
    assert stored_core_seconds(store) == 200 * 201 // 2
    assert [vars(summary.files[at].counts) for at in (5, 6)] == [
        {"used": 1, "ignored": 1, "rejected": 0, "unfinished": 0},
        {"used": 1, "ignored": 2, "rejected": 1, "unfinished": 0},
    ]
    places = {row["job_id"]: (row["source"], row["line"]) for row in view(store, "runs")}
    assert places == {str(day): (str(file), 4 if day == 7 else 2) for day, file in enumerate(files, 1)}
    assert [(row["source"], row["line"]) for row in view(store, "rejects")] == [(str(files[6]), 1)]
    assert not any(file.changed for file in ingest(store, tmp_path / "logs").files)
    assert store.manifest().version == 1


def test_a_copy_among_small_files_is_no_second_source(tmp_path):
    files = days(tmp_path / "logs", 5)
    write(tmp_path / "logs/004.copy", files[3].read_text())
    assert len(loaded_store(tmp_path, tmp_path / "logs").manifest().sources) == 5


@pytest.mark.parametrize("name", ["accounting", "reporting", "schedule"])
def test_pieces_loaded_together_and_then_grown_equal_pieces_loaded_alone(tmp_path, cell_a, name):
    lines = (cell_a / name).read_text().splitlines(keepends=True)
    cuts = [0, *sorted(random.Random(name).sample(range(20, len(lines) - 20), 3)), None]
    pieces = {tmp_path / f"logs/{start:05}": lines[start:end] for start, end in pairwise(cuts)}
    together, alone = new_store(tmp_path / "together"), new_store(tmp_path / "alone")
    for share in (2, 1):
        for path, piece in pieces.items():
            write(path, *piece[: len(piece) // share + 1])
        ingest(together, *pieces, format=f"gridengine-{name}")
    for path in pieces:
        ingest(alone, path, format=f"gridengine-{name}")
    for shown in ("runs", "events", "cycles", "plan", "rejects"):
        assert not first_difference(view(together, shown), view(alone, shown)), shown
    ours, theirs = ([source.counts for source in store.manifest().sources.values()] for store in (together, alone))
    assert ours == theirs


def test_a_pbs_log_that_was_read_with_others_goes_on_in_its_servers_zone(tmp_path):
    # The stamps are five hours behind the epoch seconds: 03:00 is 08:00 UTC, which is T.
    start = f"03/10/2025 03:00:00;S;{{}}.pbs;user=alder queue=q ctime={T} start={T} exec_host=n01/0\n"
    logs = [write(tmp_path / f"logs/{job}", start.format(job)) for job in (1, 2)]
    store = loaded_store(tmp_path, *logs)
    write(logs[0], start.format(1), "03/10/2025 03:10:00;D;1.pbs;requestor=alder@login\n")
    ingest(store, logs[0])
    assert [row["time"] for row in view(store, "events") if row["event"] == "canceled"] == [T + 600]


def test_daily_sacct_dumps_are_read_together_by_their_own_headers_and_can_grow(tmp_path):
    def job(number, state="COMPLETED"):
        return {
            "JobID": number,
            "User": "alder",
            "Submit": T,
            "Start": T,
            "End": T + 10**number,
            "NCPUS": 1,
            "State": state,
        }

    def dump(name, fields, *jobs):
        rows = [fields, *([str(one[field]) for field in fields] for one in jobs)]
        return write(tmp_path / "logs" / name, *("|".join(row) + "\n" for row in rows))

    fields, waiting = list(job(0)), job(4, "PENDING") | {"Start": "Unknown", "End": "Unknown"}
    dump("a", fields, job(1), waiting)
    dump("b", fields[::-1], job(2))
    dump("c", fields, job(3), job(1))
    store = loaded_store(tmp_path, tmp_path / "logs")
    assert [source.joined for source in store.manifest().sources.values()] == [True, False, True]
    assert (stored_core_seconds(store), store.snapshot().rows("jobs")) == (1110, 1)
    summary = ingest(store, dump("a", fields, job(1), waiting, job(5)))
    assert vars(summary.counts) == {"used": 3, "ignored": 1, "rejected": 0, "unfinished": 0}
    assert (stored_core_seconds(store), store.snapshot().rows("jobs")) == (101110, 1)


def test_a_file_that_is_broken_or_refused_does_not_lose_the_others(tmp_path):
    files, store = days(tmp_path / "logs", 6), new_store(tmp_path)
    ingest(store, write(tmp_path / "other", record(3, T, T + 3), record(100, T, T + 100)), cluster="alpha")
    files[4].write_bytes(gzip.compress(files[4].read_bytes())[:-20])
    summary = load(store, [Target(tmp_path / "logs", Options(cluster="beta"))])
    assert [str(error).partition(":")[0] for error in summary.errors] == [str(files[2]), str(files[4])]
    assert [row["job_id"] for row in view(store, "runs", cluster="beta")] == ["1", "2", "4", "6"]


def test_a_long_load_commits_on_the_way_and_takes_a_file_back_that_fails_late(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 40_000)
    monkeypatch.setattr(loader, "COMMIT_SECONDS", 0)
    packed = gzip.compress("".join(record(job, T, T + 1) for job in range(100, 1100)).encode())
    (log := tmp_path / "long.gz").write_bytes(packed[:-20])
    store = new_store(tmp_path)
    assert len(load(store, [log, *days(tmp_path / "logs", 2)]).errors) == 1
    assert store.manifest().version > 2
    assert (stored_core_seconds(store), len(store.manifest().sources)) == (3, 2)
    log.write_bytes(packed)
    ingest(store, log)
    assert stored_core_seconds(store) == 1003


def test_a_poll_is_one_commit_and_an_idle_one_is_none(tmp_path):
    files, store, watch = days(tmp_path / "logs", 3), new_store(tmp_path), Watch()
    load(store, [tmp_path / "logs"], watch=watch)
    for job, file in enumerate(files, 11):
        write(file, file.read_text(), record(job, T, T + 100))
    for _ in range(2):
        load(store, [tmp_path / "logs"], watch=watch)
    assert (store.manifest().version, stored_core_seconds(store)) == (2, 306)
