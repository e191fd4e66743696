"""Files that were edited, trimmed, rewritten or copied."""

import os
import time

import pytest

from serfboard.ingest.live import watch as watching
from serfboard.ingest.live.watch import Watch
from serfboard.ingest.loading import loader
from serfboard.ingest.loading.targets import load
from serfboard.ingest.options import Options
from serfboard.ingest.remote.receive import receive
from serfboard.queries.billing.drafts import draft
from serfboard.queries.engine import query
from serfboard.reports.billing.findings import findings
from tests.cli.command import call
from tests.ingest.reading import first_difference, stored_core_seconds
from tests.reports.books import billing
from tests.support import CASES, expected, ingest, loaded_store, new_store, one, record, view, write

T = 1741593600
LINES = [record(job, T + job, T + job + 10) for job in range(100, 200)]


def forget(store, path, *options):
    return call("forget", "--source", path, *options, "--yes", "--config", store.folder.parent / "serfboard.toml")


def said_of_edits(store):
    snapshot = store.snapshot()
    return [caveat.text for caveat in findings(snapshot, draft(snapshot, "2025-03")) if caveat.kind == "edit"]


def corrected(tmp_path):
    log = write(tmp_path / "logs/accounting", (CASES / "corrected-log/accounting.before").read_text())
    store = loaded_store(tmp_path, log, settings=billing())
    write(log.with_name("a.bak"), log.read_text())
    write(log, (CASES / "corrected-log/accounting.after").read_text())
    return store, log, ingest(store, log.parent)


def hours_by_project(store):
    return {row["project"]: row["core_hours"] for row in view(store, "usage", by="project")}


@pytest.mark.parametrize("only_replaced", [False, True])
def test_an_edited_record_replaces_its_earlier_version_and_a_missing_one_is_pointed_out(tmp_path, only_replaced):
    right, (store, log, summary) = expected("corrected-log"), corrected(tmp_path)
    assert hours_by_project(store) == right["core_hours_by_project"]
    assert [note for file in summary.files for note in file.notes] == said_of_edits(store)
    assert "Job 4 is no longer in it, and still counts" in said_of_edits(store)[0]
    assert f"forget --source {log} --replaced --yes" in said_of_edits(store)[0]
    if only_replaced:
        forget(store, log, "--replaced")
    else:
        forget(store, log)
        ingest(store, log)
    assert (one(store, "usage")["core_hours"], said_of_edits(store)) == (
        right["core_hours_after_forget_and_reload"],
        [],
    )


def test_an_edit_outlasts_a_rotation_and_can_be_changed_back(tmp_path):
    store, log, _ = corrected(tmp_path)
    edited = log.read_text()
    for text, physics in ((log.with_name("a.bak").read_text(), None), (edited, 100)):
        ingest(store, write(log, text))
        assert hours_by_project(store).get("physics") == physics
    ingest(store, log.rename(log.with_name("accounting.0")))
    ingest(store, write(tmp_path / "piece", *log.with_name("a.bak").read_text().splitlines(keepends=True)[1:]))
    assert hours_by_project(store) == expected("corrected-log")["core_hours_by_project"]


@pytest.mark.parametrize("followed", [False, True])
def test_a_dump_that_was_rewritten_in_place_is_not_taken_for_an_append(tmp_path, followed):
    store, watch = new_store(tmp_path), Watch() if followed else None
    for name in ("dump.first", "dump.second"):
        dump = write(tmp_path / "dump", (CASES / "dump-rewritten-in-place" / name).read_text())
        assert load(store, [dump], watch=watch).errors == []
    assert one(store, "usage")["core_hours"] == expected("dump-rewritten-in-place")["core_hours"]


def test_an_edit_that_keeps_the_length_and_the_date_is_found(tmp_path):
    store = loaded_store(tmp_path, log := write(tmp_path / "accounting", *LINES))
    before = log.stat()
    write(log, *LINES[:50], LINES[50].replace("tides", "winds"), *LINES[51:])
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    ingest(store, log)
    assert {row["project"]: row["core_seconds"] for row in view(store, "usage", by="project")} == {
        "tides": 990,
        "winds": 10,
    }


def test_a_follower_compares_a_large_log_in_full_only_now_and_then(tmp_path, monkeypatch):
    log, store, watch = write(tmp_path / "accounting", *LINES), new_store(tmp_path), Watch()
    monkeypatch.setattr(watching, "CHECKED_BYTES_PER_SECOND", log.stat().st_size // 100)
    load(store, [log], watch=watch)
    write(log, *LINES[:50], LINES[50].replace("tides", "winds"), *LINES[51:], record(1, T, T + 1))
    load(store, [log], watch=watch)
    assert (stored_core_seconds(store), list(hours_by_project(store))) == (1001, ["tides"])
    later = time.time() + 120
    monkeypatch.setattr(time, "time", lambda: later)
    load(store, [log], watch=watch)
    assert (stored_core_seconds(store), sorted(hours_by_project(store))) == (1001, ["tides", "winds"])
    assert load(store, [log], watch=watch).files == []


def test_a_trimmed_log_is_pointed_out_unless_its_start_was_archived_and_a_rotated_one_never(tmp_path):
    log = write(tmp_path / "accounting", *LINES[:30], "rubbish\n")
    store = loaded_store(tmp_path, log, settings=billing())
    ingest(store, write(log, *LINES[30:60]))
    assert (said_of_edits(store), len(view(store, "rejects"))) == ([], 1)
    ingest(store, write(log, *LINES[32:]))
    assert "Jobs 130, 131 are no longer in it" in said_of_edits(store)[0]
    ingest(store, write(tmp_path / "archive", *LINES[31:29:-1]))
    assert (said_of_edits(store), stored_core_seconds(store)) == ([], 1000)


@pytest.mark.parametrize("name", ["reporting", "schedule"])
@pytest.mark.parametrize("way", ["renamed host", "trimmed", "slowly"])
def test_events_plans_and_rejects_of_a_rewritten_log_count_once(tmp_path, cell_a, name, way):
    lines = (cell_a / name).read_text().splitlines(keepends=True)
    lines.insert(len(lines) // 2, "rubbish\n")
    edited = [line.replace("node02", "node22") for line in lines]
    cut = next(at for at in range(len(lines) // 3, len(lines)) if name == "reporting" or lines[at].startswith("::"))
    store = loaded_store(tmp_path / "edited", log := write(tmp_path / name, *lines))
    for version in {"renamed host": [edited], "trimmed": [lines[cut:]], "slowly": [edited[:cut], edited]}[way]:
        ingest(store, write(log, *version))
    once = loaded_store(tmp_path / "once", write(tmp_path / "whole", *(lines if way == "trimmed" else edited)))
    for sql in (
        "SELECT count(*) FROM stored.rejects",
        "SELECT time, job_id, event, host FROM stored.events ORDER BY ALL",
        "SELECT host, count(*) FROM stored.host_loads WHERE host <> 'node02' GROUP BY ALL ORDER BY ALL",
        "SELECT host, sum(last - first + 1) FROM stored.entries GROUP BY ALL ORDER BY ALL",
    ):
        assert not first_difference(*(query(each.snapshot(), sql).rows() for each in (store, once))), sql
    assert not first_difference(*([row["time"] for row in view(each, "cycles")] for each in (store, once)))


def test_an_edit_that_fails_late_leaves_the_earlier_version_as_it_was(tmp_path, cell_a, monkeypatch):
    store = loaded_store(tmp_path, log := write(tmp_path / "reporting", (cell_a / "reporting").read_text()))
    before = store.manifest()
    for name, value in (
        ("COMMIT_SECONDS", 0),
        ("chunks.CHUNK_BYTES", 1 << 18),
        ("chunks.LARGEST_PIECE", 1 << 19),
    ):
        monkeypatch.setattr(f"{loader.__name__}.{name}", value)
    assert load(store, [write(log, "# edited\n", log.read_text(), "x" * (1 << 21))]).errors
    assert store.manifest() == before


def test_a_forwarded_log_that_was_edited_replaces_its_earlier_version(tmp_path):
    store = new_store(tmp_path)
    for mark, version in (("0000000a", "before"), ("0000000b", "after")):
        text = (CASES / f"corrected-log/accounting.{version}").read_bytes()
        receive(store, text, Options(), f"head:/common/accounting#{mark}", 0)
    assert hours_by_project(store) == expected("corrected-log")["core_hours_by_project"]


@pytest.mark.parametrize("order", [("accounting", "copy"), ("copy", "accounting")])
@pytest.mark.parametrize("longer", [True, False])
def test_forgetting_a_copy_keeps_what_the_original_holds(tmp_path, order, longer):
    store = new_store(tmp_path)
    for name in order:
        ingest(
            store, write(tmp_path / name, (CASES / "forget-a-copy" / (name if longer else "accounting")).read_text())
        )
    forget(store, tmp_path / "copy")
    assert [row["source"] for row in view(store, "runs")] == [str(tmp_path / "accounting")] * expected("forget-a-copy")[
        "runs"
    ]
    forget(store, tmp_path / "accounting")
    assert store.manifest().sources == {}


def test_a_reload_reads_a_log_again_and_keeps_the_one_that_was_rotated_away(tmp_path):
    store = loaded_store(tmp_path, log := write(tmp_path / "accounting", record(1, 1000, 1100)))
    ingest(store, write(log, record(2, 2000, 2010)))
    assert [ingest(store, log, reload=again).files[0].new_runs for again in (None, True)] == [0, 1]
    assert one(store, "usage")["core_seconds"] == 110
