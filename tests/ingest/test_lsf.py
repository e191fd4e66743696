import pytest

from tests.ingest.reading import core_seconds, read, rejects, rows, stored_text
from tests.support import CASES, expected, ingest, loaded_store, one, outside_sample, view, write

SUBMIT = 1_700_000_000


def record(hosts=("h1",), asked=(), start=SUBMIT + 10, status=64, waited=0, index=0, reason=0, tail=""):
    def listed(names):
        return " ".join([str(len(names)), *(f'"{name}"' for name in names)])

    return (
        f'"JOB_FINISH" "10.1" {(start or SUBMIT) + 100} 7 500 0 128 {SUBMIT} 0 0 {start} "ana" "normal" '
        f'"" "" "" "login" "/home" "" "" "" "file" {listed(asked)} {listed(hosts)} {status} 1.0 '
        '"say ""hi"" \\" "run --key ""s3cret""" '
        f'1.5 0.5 {"-1 " * 17}"" "default" {waited} 1 "" "" {index} 2048 0 "" "" "" 0 "" 0 {reason}{tail}\n'
    )


def test_slots_are_the_sum_of_the_host_entries():
    batch = read(record(("16*h1", "h2@far", "h2@far"), asked=("a", "b"), tail=' "x" 1 2 3'))
    assert rows(
        batch, "runs", "cores", "hosts", "host_cores", "name", "project", "cpu_seconds", "max_memory_bytes"
    ) == [(18, ["h1", "h2@far"], [16, 2], 'say "hi" \\', None, 2, 2048 * 1024)]


def test_outcomes_and_wait_statuses():
    text = record(status=32, waited=32512) + record(status=32, waited=9, reason=5) + record((), start=0, status=32)
    assert rows(read(text), "runs", "outcome", "exit_code", "wall_seconds") == [
        ("failed", 127, 100),
        ("timeout", 137, 100),
        ("not_started", 0, 0),
    ]


def test_array_elements_and_attempts_are_runs_of_their_own(tmp_path):
    lines = record(index=1, status=32, reason=10), record(index=1, start=SUBMIT + 200), record(index=2), record(index=2)
    usage = one(loaded_store(tmp_path, write(tmp_path / "lsb.acct", *lines)), "usage")
    assert (usage["jobs"], usage["runs"], usage["core_seconds"]) == (2, 3, 300)


def test_a_command_is_never_kept_and_other_records_are_passed_over():
    other = f'"JOB_RESIZE" "10.1" {SUBMIT} 7\n'
    batch = read((record() + other + record()[:230] + "\nexport KEY=s3cret\n").encode().replace(b"--key", b"\xff"))
    assert (core_seconds(batch), batch.ignored, list(rejects(batch))) == (100, 1, [3, 4])
    assert "s3cret" not in stored_text(batch)


@pytest.mark.parametrize(
    ("version", "seconds"), [("v10", 25_619), ("v5-v7", 544 + 256), ("v9", 5_167_104 + 322_944), ("v9-utf8", 5_167_104)]
)
def test_public_records(version, seconds):
    batch = read(outside_sample(f"lsf/lsb.acct.{version}"))
    assert (core_seconds(batch), rejects(batch)) == (seconds, {})


@pytest.mark.parametrize("case", ["lsf-slots-beyond-tasks", "lsf-time-suspended"])
def test_usage_is_the_allocated_slots_times_the_time_in_the_run_state(tmp_path, case):
    store = loaded_store(tmp_path, CASES / case / "lsb.acct")
    assert one(store, "usage")["core_seconds"] == expected(case)["core_seconds"]


def test_a_record_that_was_seen_half_written_gives_way_to_the_whole_one(tmp_path):
    text = (CASES / "lsf-time-suspended/lsb.acct").read_text()
    store = loaded_store(tmp_path, log := write(tmp_path / "lsb.acct", text[: text.index(" 7200 ") + 3]))
    ingest(store, write(log, text))
    assert one(store, "usage")["core_seconds"] == 8 * 7200


def test_a_job_lost_with_its_host_is_a_node_failure(tmp_path):
    usage = view(loaded_store(tmp_path, CASES / "lsf-host-lost/lsb.acct"), "usage", by="outcome")
    assert {row["outcome"]: row["core_seconds"] for row in usage} == expected("lsf-host-lost")[
        "core_seconds_by_outcome"
    ]
