import pytest

from tests.ingest.reading import core_seconds, read, rejects, rows, stored_core_seconds, stored_text
from tests.support import CASES, expected, ingest, loaded_store, one, outside_sample, view, write

SUBMIT = 1_700_000_000


def record(hosts=("h1",), asked=(), start=SUBMIT + 10, status=64, waited=0, index=0, reason=0, tail=""):
    def listed(names):
        return " ".join([str(len(names)), *(f'"{name}"' for name in names)])

    return (
        f'"JOB_FINISH" "8.0" {(start or SUBMIT) + 100} 7 500 0 128 {SUBMIT} 0 0 {start} "ana" "normal" '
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
    other = f'"EVENT_ADRSV_FINISH" "10.1" {SUBMIT} 7\n'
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
    assert stored_core_seconds(store) == 0
    ingest(store, write(log, text))
    assert one(store, "usage")["core_seconds"] == 8 * 7200


def test_a_job_lost_with_its_host_is_a_node_failure(tmp_path):
    usage = view(loaded_store(tmp_path, CASES / "lsf-host-lost/lsb.acct"), "usage", by="outcome")
    assert {row["outcome"]: row["core_seconds"] for row in usage} == expected("lsf-host-lost")[
        "core_seconds_by_outcome"
    ]


def test_a_record_that_ends_before_its_run_time_is_listed():
    text = (CASES / "lsf-time-suspended/lsb.acct").read_text()
    assert list(rejects(read(text + text[: text.index(" 7200 ")] + "\n"))) == [2]


START = 1741593600


def resize(since, until, slots):
    held = f'1 "{slots}*n01"'
    return (
        f'"JOB_RESIZE" "10.108" {START + until} 82 0 {START} 1001 "alder" 1 {START + since} {held} 1 "n01" {held} 0\n'
    )


def resized_end(since):
    """Of a job that ran for 18,000 s, at last on 8 slots."""
    text = (CASES / "lsf-time-suspended/lsb.acct").read_text().replace(" 7200 ", " 18000 ")
    return text.replace(f'5136 "" {START}', f'5136 "" {START + since}')


RESIZED = resize(0, 1000, 2), resize(1000, 4000, 64), resized_end(4000)
RESIZED_SECONDS = 2 * 1000 + 64 * 3000 + 8 * 14_000


def test_a_resized_job_counts_each_allocation_for_its_own_time(tmp_path):
    store = loaded_store(tmp_path, log := write(tmp_path / "lsb.acct", *RESIZED[:2]))
    ingest(store, write(log, *RESIZED))
    usage = one(store, "usage")
    assert (usage["runs"], usage["core_seconds"], view(store, "rejects")) == (1, RESIZED_SECONDS, [])


def test_resizes_that_were_rotated_away_are_missed_until_the_parts_are_joined(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "lsb.acct", *RESIZED[1:]))
    assert "join the parts" in one(store, "rejects")["reason"]
    ingest(store, write(tmp_path / "joined", *RESIZED))
    assert one(store, "usage")["core_seconds"] == RESIZED_SECONDS
