import gzip
import os
import random
import shutil
import time
from itertools import pairwise

import pytest

from serfboard.ingest.live.watch import Watch
from serfboard.ingest.loading.targets import load
from tests.ingest.reading import first_difference, stored_core_seconds
from tests.support import loaded_store, new_store, record, view, write

T = 1741593600
LINES = [record(job, T, T + 10**job) for job in range(4)]
LOGS = ("accounting", "reporting", "schedule")
SEPARATOR = "::::::::\n"


def poller(store, folder):
    watch = Watch()

    def poll():
        summary = load(store, [folder], watch=watch)
        assert summary.errors == []
        return summary

    return poll


def append(path, data):
    with path.open("ab") as file:
        file.write(data)
    os.utime(path, (time.time() - 1,) * 2)  # so that the follower need not wait for the writer to finish


def test_a_log_is_followed_through_rename_compression_truncation_and_absence(tmp_path):
    log, store = write(tmp_path / "logs/accounting", LINES[0]), new_store(tmp_path)
    poll = poller(store, log.parent)
    poll()
    append(log, LINES[1].encode())
    rotated = log.rename(log.with_name("accounting.0"))
    poll()
    log.with_name("accounting.0.gz").write_bytes(gzip.compress(rotated.read_bytes()))
    rotated.unlink()
    write(log, LINES[2])
    poll()
    shutil.copy(log, log.with_name("accounting.1"))
    write(log, LINES[3])
    poll()
    assert [row["source"].rpartition("/")[2] for row in view(store, "runs")] == [
        *["accounting.0.gz"] * 2,
        "accounting.1",
        "accounting",
    ]
    assert (stored_core_seconds(store), len(store.manifest().sources)) == (1111, 3)
    assert poll().files == []


def test_a_cycle_that_appears_takes_its_time_from_the_clock_and_a_backlog_does_not(tmp_path):
    began = int(time.time())
    line = f"1:1:{{}}:{began - 9000}:99999:Q:all.q@n01:slots:1.000000\n"
    log = write(tmp_path / "logs/schedule", SEPARATOR, line.format("STARTING"), SEPARATOR, line.format("RUNNING"))
    poll = poller(store := new_store(tmp_path), log.parent)
    poll()
    append(log, (SEPARATOR + line.format("RUNNING")).encode())
    poll()
    live = view(store, "cycles")[-1]
    assert began <= live["earliest"] <= live["time"] <= live["latest"] <= time.time()
    assert [cycle["exact"] for cycle in view(store, "cycles")[:2]] == [True, False]
    append(log, (SEPARATOR + line.format("RUNNING")).encode() * 500)
    poll()
    cycles = view(store, "cycles")
    assert cycles[2] == live
    assert not any(cycle["exact"] for cycle in cycles[3:])


def test_a_cycle_that_arrives_in_a_copy_does_not_take_the_time_of_the_copying(tmp_path):
    cycle = f"{SEPARATOR}1:1:{{}}:{T}:600:Q:all.q@n01:slots:1.000000\n"
    log = write(tmp_path / "logs/schedule", cycle.format("STARTING"))
    poll = poller(store := new_store(tmp_path), log.parent)
    poll()
    append(tmp_path / "copy", log.read_bytes() + cycle.format("RUNNING").encode())
    (tmp_path / "copy").replace(log)
    poll()
    assert [(row["time"], row["exact"]) for row in view(store, "cycles")] == [(T, True), (T + 15, False)]


def test_old_cycles_added_to_a_watched_file_are_a_backlog(tmp_path):
    def cycle(job, state, at):
        return f"{SEPARATOR}{job}:1:{state}:{at}:600:Q:all.q@n01:slots:1.000000\n"

    log = write(tmp_path / "logs/schedule", cycle(1, "STARTING", T))
    poll = poller(store := new_store(tmp_path), log.parent)
    poll()
    append(log, (cycle(1, "RUNNING", T) + cycle(2, "STARTING", T + 30)).encode())
    poll()
    assert [row["time"] for row in view(store, "cycles")] == [T, T + 15, T + 30]


def figures(store):
    asked = [("usage", "user,host"), ("qacct", "queue"), ("utilization", "host"), ("fairshare", None), ("plan", None)]
    rows = [row for name, by in [*asked, ("outages", None), ("rejects", None)] for row in view(store, name, by=by)]
    return rows + [cycle["time"] for cycle in view(store, "cycles")]


@pytest.fixture(scope="module")
def of_whole_logs(cell_a, tmp_path_factory):
    return figures(loaded_store(tmp_path_factory.mktemp("whole"), *(cell_a / name for name in LOGS)))


@pytest.mark.parametrize("seed", [1, 2])
def test_cutting_reordering_rotating_and_repeating_the_logs_never_changes_the_views(
    tmp_path, cell_a, of_whole_logs, seed
):
    chance, pieces = random.Random(seed), []
    for name in LOGS:
        lines = (cell_a / name).read_bytes().splitlines(keepends=True)
        cuts = [chance.randint(len(lines) * tenth // 10, len(lines) * (tenth + 3) // 10) for tenth in (1, 6)]
        pieces += [b"".join(lines[start:end]) for start, end in pairwise([0, *cuts, None])]
    pieces.append(chance.choice(pieces))
    chance.shuffle(pieces)
    (logs := tmp_path / "logs").mkdir()
    poll = poller(store := new_store(tmp_path), logs)
    for number, piece in enumerate(pieces):
        half = chance.randint(len(piece) // 4, len(piece))
        append(logs / f"{number}", piece[:half])
        poll()
        if chance.random() < 0.5:
            (logs / f"{number}").unlink()
            append(logs / f"{number}.gz", gzip.compress(piece, 1))
        else:
            append((logs / f"{number}").rename(logs / f"{number}.old"), piece[half:])
    poll()
    assert not first_difference(figures(store), of_whole_logs)


def test_a_broken_file_stays_a_problem_without_being_read_at_every_poll(tmp_path):
    packed, store, watch = gzip.compress("".join(LINES).encode()), new_store(tmp_path), Watch()
    append(log := tmp_path / "accounting.gz", packed[:-20])
    first, second = (load(store, [log], watch=watch).errors for _ in range(2))
    assert first[0] is second[0]
    append(log, packed[-20:])
    assert load(store, [log], watch=watch).errors == []
    assert stored_core_seconds(store) == 1111
