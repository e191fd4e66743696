import gzip
import json
import subprocess
import sys
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

import serfboard
from serfboard.ingest.loading.targets import Target
from serfboard.ingest.remote import forward as forwarding
from serfboard.ingest.remote.client import Remote
from tests.cli.command import call
from tests.support import CASES, eventually, loaded_store, new_store, one, record, running, view, write

T = 1741593600


@pytest.fixture
def store(tmp_path):
    write(tmp_path / "token", "s3cret\n")
    return new_store(tmp_path, '[ingest]\ntoken_file = "token"\nmax_request = "2M"\n')


def post(url, body, token="s3cret", query="", **headers):
    data = body if isinstance(body, bytes) else body.encode()
    request = Request(f"{url}api/v1/ingest/alpha{query}", data, {"Authorization": f"Bearer {token}", **headers})
    try:
        with urlopen(request) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        with error:
            return error.code, error.read().decode()


def total(store):
    return one(store, "usage")["core_seconds"]


def test_the_answer_comes_after_the_commit_and_a_repeat_changes_nothing(serving, store):
    body = record(1, T, T + 10) + "rubbish\n" + record(2, T, T + 1).rstrip()
    with serving(store) as url:
        status, answer = post(url, body)
        assert (status, answer["new_runs"], answer["rejected"], total(store)) == (200, 2, 1, 11)
        version = store.manifest().version
        assert post(url, gzip.compress(body.encode()))[0] == 200
        assert store.manifest().version == version
        post(url, record(3, T, T + 100))
    assert (total(store), len(store.manifest().sources), store.snapshot().clusters) == (111, 1, ["alpha"])


def test_events_sent_one_by_one_or_out_of_order_make_their_cycles(serving, store):
    entry = {"event": "record_entry", "job_id": 1, "state": "RUNNING", "start_time": T, "end_time": 900}
    entry |= {"level_char": "Q", "object_name": "all.q@n01", "name": "slots", "utilization": 2}
    with serving(store) as url:
        for moment in (T + 30, T + 45):
            for event in [{"event": "new_interval", "time": moment}] * 2 + [entry] * 2:
                assert post(url, json.dumps(event))[0] == 200
        post(url, json.dumps({"event": "new_interval", "time": T + 15}) + "\n" + json.dumps(entry))
    assert [(cycle["time"] - T, cycle["entries"]) for cycle in view(store, "cycles")] == [(15, 1), (30, 1), (45, 1)]


def test_what_is_refused_says_why_and_stores_nothing(serving, store, tmp_path):
    line = record(1, T, T + 10)
    with serving(store) as url, serving(new_store(tmp_path / "off")) as off:
        assert post(off, line) == (404, "the ingest route is off; set token_file under [ingest] in the settings\n")
        assert post(url, line, token="guess")[0] == post(url, line, token="")[0] == 401
        assert post(url, line * 15000)[0] == post(url, gzip.compress(line.encode() * 15000))[0] == 413
        assert post(url, gzip.compress(line.encode())[:-9])[0] == post(url, line, query="?ofset=1")[0] == 400
        assert "no format that serfboard knows" in post(url, "hello")[1]
        assert post(url, line, query="?stream=s&offset=5")[0] == 409
    assert store.manifest().sources == {}


def test_a_forwarded_folder_gives_the_same_as_one_loaded_in_place(serving, store, cell_a, tmp_path, monkeypatch):
    monkeypatch.setattr(forwarding, "PIECE_BYTES", 333_333)
    paths = [cell_a / name for name in ("accounting", "reporting", "schedule", "config/se-node01.txt")]
    with serving(store) as url:
        for changed in (True, False):
            summary = forwarding.forward(Remote(url, "s3cret"), store.settings.calendar, [Target(p) for p in paths])
            assert (summary.errors, {file.changed for file in summary.files}) == ([], {changed})
    local = loaded_store(tmp_path / "local", *paths)
    for name, by in (("usage", "user,host"), ("cycles", None), ("utilization", "host"), ("rejects", None)):
        assert view(store, name, by=by) == view(local, name, by=by)


def test_forwarding_resumes_after_an_outage_of_either_side(serving, store, tmp_path):
    lines = [record(job, T, T + 10**job) for job in range(4)]
    log = write(tmp_path / "head/accounting", lines[0], lines[1][:40])
    with serving(store) as url:
        pass
    command = ("ingest", log.parent, "--follow", "--to", url, "--token-file", tmp_path / "token")
    with running(*command) as forwarder:
        eventually(lambda: "cannot be reached" in forwarder.said())
        with serving(store, port=urlsplit(url).port):
            eventually(lambda: total(store) == 1)
        write(log, *lines[:2])
        with serving(store, port=urlsplit(url).port):
            eventually(lambda: total(store) == 11)
    write(log, *lines[:3]).rename(log.with_name("accounting.0"))
    write(log, lines[3])
    with serving(store, port=urlsplit(url).port), running(*command):
        eventually(lambda: total(store) == 1111)
    assert [(row["lines"], row["rejected"]) for row in view(store, "sources")] in ([(3, 0), (1, 0)], [(1, 0), (3, 0)])


def test_a_recorder_keeps_its_events_through_an_outage(serving, store):
    with serving(store) as url:
        recorder = serfboard.Recorder(url, token="s3cret")
    with pytest.raises(serfboard.SerfboardError, match="cannot be reached"):
        recorder.job_completed(1, "amara", started=T, ended=T + 10)
    with serving(store, port=urlsplit(url).port), recorder:
        recorder.job_completed(2, "amara", started=T, ended=T + 1)
    assert total(store) == 11


def test_other_text_at_a_known_offset_is_refused_and_the_same_is_not(serving, store):
    lines = [record(job, T, T + 1) for job in range(100)]
    log, last = "".join(lines), len("".join(lines[:-1]))
    with serving(store) as url:
        for text, offset, status in ((log, 0, 200), (lines[0], 0, 200), (lines[-1], last, 200)):
            assert post(url, text, query=f"?stream=s&offset={offset}")[0] == status
        for text, offset in (("".join(lines[::-1]), 0), (lines[-2], last)):
            assert "other text was received" in post(url, text, query=f"?stream=s&offset={offset}")[1]
    assert total(store) == 100


def dump(job, more=""):
    return (
        f"JobID|Cluster|User|State|Start|ElapsedRaw|NCPUS\n{job}|beta|amara|COMPLETED|2025-03-10T08:00:00|10|1\n{more}"
    )


def test_each_request_is_read_in_its_own_zone(serving, store):
    with serving(store) as url:
        post(url, dump(1))
        post(url, dump(2), query="?timezone=Asia/Tokyo")
    assert {row["job_id"]: row["started"] - T for row in view(store, "runs")} == {"1": 0, "2": -9 * 3600}


def test_a_forwarded_log_goes_to_its_own_cluster_and_takes_another_zone_only_if_reloaded(serving, store, tmp_path):
    log = write(tmp_path / "dump", dump(1))
    with serving(store) as url:
        command = ("ingest", log, "--to", url, "--token-file", tmp_path / "token")
        call(*command, "--timezone", "UTC")
        write(log, dump(1, dump(2)))
        assert "--reload" in call(*command, "--timezone", "Asia/Tokyo", status=1).stderr
        call(*command, "--timezone", "Asia/Tokyo", "--reload")
        call(*command, "--reload")
    assert [(row["cluster"], row["started"] - T) for row in view(store, "runs")] == [("beta", -9 * 3600)] * 2


def test_a_log_goes_in_pieces_as_small_as_the_server_wants(serving, tmp_path):
    write(tmp_path / "token", "s3cret")
    store = new_store(tmp_path, '[ingest]\ntoken_file = "token"\nmax_request = "8K"\n')
    log = write(tmp_path / "log", *(record(job, T, T + 1) for job in range(100)))
    with serving(store) as url:
        summary = forwarding.forward(Remote(url, "s3cret\n"), store.settings.calendar, [Target(log)])
    assert (summary.errors, summary.files[0].new_runs, total(store)) == ([], 100, 100)


def test_a_refused_job_does_not_hold_up_a_recorders_others(serving, store):
    with serving(store) as url:
        with serfboard.Recorder(url, "alpha", token="s3cret") as first:
            first.job_completed(2, "amara", started=T, ended=T + 10)
        with serfboard.Recorder(url, "beta", token="s3cret") as second:
            for job in (0, 1, 2, 3):
                second.job_completed(job, "amara", started=T, ended=T + 10)
            with pytest.raises(serfboard.SerfboardError, match="job 2 is already loaded"):
                second.flush()
    assert [row["job_id"] for row in view(store, "runs", cluster="beta")] == ["0", "1", "3"]


def test_forked_processes_share_no_stream(serving, store):
    script = f"""
import os, serfboard, sys
recorder = serfboard.Recorder(sys.argv[1], token="s3cret")
for job in (1, 2):
    if not os.fork():
        recorder.job_completed(job, "amara", started={T}, ended={T + 1})
        os._exit(0)
    os.wait()
"""
    with serving(store) as url:
        subprocess.run([sys.executable, "-c", script, url], check=True)
    assert total(store) == 2


def test_a_pipe_that_is_followed_is_committed_while_it_is_open(store):
    with running("ingest", "-", "--follow", "--store", store.folder, stdin=subprocess.PIPE) as process:
        for job, seconds in ((1, 1), (2, 11)):
            process.stdin.write(record(job, T, T + 10 ** (job - 1)).encode())
            process.stdin.flush()
            eventually(lambda: total(store) == seconds)  # noqa: B023


def test_metrics_give_lag_rejects_and_the_parts_of_capacity(serving, tmp_path):
    logs = CASES / "cores-held-for-a-reservation/schedule", write(tmp_path / "log", record(1, T - 9, T), "rubbish\n")
    store = loaded_store(tmp_path, *logs, settings='[[capacity]]\nhosts = "n[01-02]"\ncores = 8')
    with serving(store) as url, urlopen(f"{url}metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    values = {(s.name.removeprefix("serfboard_"), s.labels.get("part")): s.value for f in families for s in f.samples}
    assert {part: value for (name, part), value in values.items() if name == "cores"} == {
        "busy": 10,
        "held": 6,
        "idle": 0,
    }
    assert (values["rejected_lines", None], values["capacity_cores", None]) == (1, 16)
    assert values["lag_seconds", None] > 86400
