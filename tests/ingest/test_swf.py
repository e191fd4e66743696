import pytest

from tests.ingest.reading import core_seconds, read, read_in_chunks, rejects, rows
from tests.support import loaded_store, one, outside_sample, write

ORIGIN = 1_000_000_000
HEADER = (
    f"; Version: 2.2\n; Computer: Toy 9\n; UnixStartTime: {ORIGIN}\n; TimeZone: 3600\n; MaxJobs: 99\n; MaxProcs: 8\n"
)


def job(number, submit, wait, run, processors, status=1, cpu=-1):
    return f"{number:5} {submit} {wait} {run} {processors} {cpu} -1 2 60 -1 {status} 3 4 -1 1 -1 -1 -1\n"


def test_a_job_has_what_it_was_given_and_unknowns_are_never_multiplied():
    jobs = job(1, 100, 20, 90, 4, cpu=12.5) + job(2, 100, -1, 10, 1) + job(5, 110, 0, -1, -1, 5) + job(6, 120, 0, 9, -1)
    batch = read(f"{HEADER}; Queue: 1 short\n{jobs}{job(7, 130, 0, 0, 1)}\n")
    assert rows(batch, "runs", "submitted", "started", "cores", "wall_seconds", "cpu_seconds", "outcome") == [
        (ORIGIN + 100, ORIGIN + 120, 4, 90, 50, "completed"),
        (None, ORIGIN + 100, 1, 10, None, "completed"),
        (ORIGIN + 110, None, 2, 0, None, "not_started"),
        (ORIGIN + 120, ORIGIN + 120, 0, 9, None, "completed"),
        (ORIGIN + 130, ORIGIN + 130, 1, 0, None, "completed"),
    ]
    assert (set(rows(batch, "runs", "queue", "host")), rejects(batch)) == ({("short", None)}, {})


PARTS = job(1, 0, 10, 20, 4, 2) + job(2, 5, 0, 1, 1) + job(1, -1, 5, 30, 4, 2) + job(1, -1, 5, 10, 4, 3)


def test_a_later_part_waits_from_the_end_of_the_one_before(monkeypatch):
    text = f"{HEADER}; Preemption: Yes\n{PARTS}"
    for batch in (read(text), read_in_chunks(text, 40, monkeypatch)):
        starts = rows(batch, "runs", "started", "outcome", job_id="1")
        assert starts == [(ORIGIN + 10, "requeued"), (ORIGIN + 35, "requeued"), (ORIGIN + 70, "completed")]


def test_a_summary_and_its_parts_count_once():
    assert core_seconds(read(f"{HEADER}; Preemption: Double\n{job(1, 0, 10, 60, 4)}{PARTS}")) == 4 * 60 + 1


def test_a_summary_and_its_parts_count_once_when_they_are_read_apart(monkeypatch):
    text = HEADER + job(1, 0, 10, 60, 4) + job(1, 0, 10, 20, 4, 2) + job(1, -1, 5, 40, 4, 3)
    assert core_seconds(read_in_chunks(text, 40, monkeypatch)) == 4 * 60


def test_bad_lines_are_rejected_and_a_missing_header_is_told():
    batch = read("".join(job(n, n, 0, 10, 1) for n in range(1, 6)) + "6 7 8\n" + job(7, "x", 0, 1, 1))
    assert rejects(batch) == {6: "has 3 fields, not 18", 7: "field 2 is not a number, or far too large"}
    assert (core_seconds(batch), "UnixStartTime" in batch.notes[0]) == (50, True)


def test_utilization_runs_from_the_first_submission_and_is_never_clipped(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "t", HEADER, job(1, 500, 0, 100, 6), job(2, 500, 0, 100, 4)))
    row = one(store, "utilization", by="cluster")
    assert (row["cluster"], row["utilization"]) == ("toy-9", 10 / 8)


@pytest.mark.parametrize(
    ("name", "lines", "seconds", "utilization"),
    [
        ("KTH-SP2-1996-2.1-cln", 28_476, 2_016_591_520, 0.7011),
        ("LLNL-Atlas-2006-2.1-cln", 43_778, 108_249_345_064, 0.7043),
        ("HPC2N-2002-excerpt", 3_170, 503_655_194, 0.3972),
    ],
)
def test_the_archives_traces(tmp_path, name, lines, seconds, utilization):
    store = loaded_store(tmp_path, outside_sample(f"swf/{name}.swf.gz"))
    usage = one(store, "usage")
    assert (usage["runs"] + usage["not_started"], usage["core_seconds"]) == (lines, seconds)
    assert one(store, "utilization")["utilization"] == pytest.approx(utilization, abs=5e-5)
