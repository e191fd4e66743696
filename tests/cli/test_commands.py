import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support import CASES, eventually, loaded_store, new_store, record, running, served_at, write

T = 1741593600


def test_ingest_accounts_for_every_line_and_export_writes_data_alone(serfboard, cell_a, tmp_path):
    loaded = serfboard("ingest", cell_a / "accounting", "--strict")
    assert loaded.stdout == ""
    assert "266 lines (262 used, 4 blank or comments, 0 rejected)" in loaded.stderr
    assert "Nothing new" in serfboard("ingest", cell_a / "accounting").stderr
    assert serfboard("export", "usage").rows[0]["core_seconds"] == "10054"
    serfboard("export", "qacct", "--by", "user", "--where", "project=astro", "-o", "astro.json")
    astro = json.loads((tmp_path / "astro.json").read_text())
    assert [(row["user"], row["wallclock"]) for row in astro] == [("amara", 1581), ("bodhi", 1037)]
    assert serfboard("sql", "SELECT sum(core_seconds) AS total FROM runs").rows == [{"total": "10054"}]


def test_strict_exits_3_naming_the_line_and_the_rest_is_loaded(serfboard):
    assert "accounting:2: job_number" in serfboard("ingest", CASES / "shifted-columns", "--strict", status=3).stderr
    assert serfboard("export", "usage").rows[0]["core_hours"] == "3"


def test_standard_input_and_configured_sources_are_loaded(serfboard, tmp_path):
    write(tmp_path / "etc/log", record(1, T, T + 10, category="-l cards=2"))
    write(tmp_path / "etc/s.toml", '[[source]]\ncluster = "alpha"\npath = "log"\ngpu_resource = "cards"\n')
    serfboard("ingest", "--config", "etc/s.toml")
    serfboard("ingest", "-", "--cluster", "beta", input=record(2, T, T + 5))
    usage = serfboard("export", "usage", "--by", "cluster").rows
    assert [(row["cluster"], row["core_seconds"], row["gpu_seconds"]) for row in usage] == [
        ("alpha", "10", "20"),
        ("beta", "5", "0"),
    ]


def test_options_fill_in_what_a_configured_source_leaves_open(serfboard, tmp_path):
    write(
        tmp_path / "dump",
        "JobID|User|NCPUS|State|Start|End\n7|amara|1|COMPLETED|2025-03-10T09:00:00|2025-03-10T10:00:00\n",
    )
    write(tmp_path / "s.toml", 'timezone = "UTC"\n[[source]]\ncluster = "alpha"\npath = "dump"\n')
    serfboard("ingest", "--config", "s.toml", "--cluster", "beta", "--timezone", "Asia/Tokyo")
    (run,) = serfboard("sql", "SELECT cluster, started FROM runs").rows
    assert run == {"cluster": "alpha", "started": "2025-03-10T00:00:00Z"}  # Tokyo is 9 hours ahead


def test_csv_under_the_ending_of_another_format_is_pointed_out(serfboard, tmp_path):
    new_store(tmp_path)
    assert "usage.pdf gets CSV" in serfboard("sql", "SELECT 1", "-o", "usage.pdf").stderr


def test_the_demo_names_a_port_in_use_before_it_simulates(serfboard, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "the port is in use" in serfboard("demo", "--port", taken.getsockname()[1], status=1).stderr
    assert not (tmp_path / "store").exists()


def test_rename_and_forget_change_nothing_without_yes(serfboard, tmp_path):
    serfboard("ingest", write(tmp_path / "one", record(1, T, T + 1)), write(tmp_path / "two", record(2, T, T + 10)))
    assert "Add --yes" in serfboard("cluster", "rename", "default", "alpha").stderr
    assert "Add --yes" in serfboard("forget", "--source", "two").stderr
    assert [(row["cluster"], row["runs"]) for row in serfboard("cluster", "list").rows] == [("default", "2")]
    serfboard("cluster", "rename", "default", "alpha", "--yes")
    serfboard("forget", "--source", "two", "--yes")
    assert [(row["cluster"], row["runs"]) for row in serfboard("cluster", "list").rows] == [("alpha", "1")]
    serfboard("forget", "--cluster", "alpha", "--yes")
    assert serfboard("export", "runs").rows == []


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["export", "usage"], 1, "there is no store here"),
        (["sql", "FROM runs"], 1, "there is no store here"),
        (["export", "usge"], 2, 'did you mean "usage"'),
        (["ingest", "nowhere"], 1, "nowhere: there is no such file"),
        (["ingest", ".", "--format", "lsf"], 2, 'did you mean "lsf-acct"'),
        (["ingest"], 2, "nothing to load"),
        (["ingest", ".", "--timezone", "Mars"], 2, "unknown time zone"),
        (["forget"], 2, "either --cluster NAME or --source PATH"),
    ],
)
def test_a_mistake_gets_a_message_and_makes_no_store(serfboard, tmp_path, arguments, status, message):
    assert message in serfboard(*arguments, status=status).stderr
    assert not (tmp_path / "store").exists()


def test_as_a_process_a_mistake_gives_one_line_and_its_status(tmp_path):
    command = [f"{sys.prefix}/bin/serfboard", "forget", "--store", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "serfboard: give either --cluster NAME or --source PATH\n")


def test_piping_into_head_is_quiet(tmp_path):
    store, slow = new_store(tmp_path), "SELECT sha256(range::VARCHAR) AS range FROM range(10000000000)"
    command = f"{sys.prefix}/bin/serfboard sql '{slow}' --store {store.folder} | head -1"
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("range\n", "")


def test_help_imports_nothing_heavy():
    code = (
        "import sys, serfboard.cli.main; print(*{'polars', 'duckdb', 'dash', 'pydantic', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_server_that_is_told_to_stop_amid_queries_and_a_hanging_command_ends_cleanly(tmp_path, cell_a):
    write(tmp_path / "bin/qstat", f"#!/bin/sh\necho $$ > {tmp_path}/pid\nexec sleep 600\n").chmod(0o755)
    loaded_store(tmp_path, cell_a / "schedule", settings='[[source]]\ncollect = "gridengine"')
    environment, answers = os.environ | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}, []

    def ask(url):
        with suppress(OSError, HTTPException):
            while True:
                with urlopen(f"{url}api/v1/cycles.csv") as answer:
                    answers.append(answer.read())

    serve = ("serve", "--config", tmp_path / "serfboard.toml", "--port", "0", "--no-browser")
    with ThreadPoolExecutor(2) as askers, running(*serve, env=environment) as server:
        askers.map(ask, [served_at(server)] * 2)
        command = int(eventually(lambda: len(answers) > 3 and (tmp_path / "pid").read_text()))
    assert server.returncode == 0
    assert not Path(f"/proc/{command}").exists()


AS_IN_A_TERMINAL = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_ends_following(tmp_path):
    log = write(tmp_path / "accounting", record(1, T, T + 10))
    with running("ingest", "--follow", log, "--store", tmp_path / "store", preexec_fn=AS_IN_A_TERMINAL) as process:
        eventually(lambda: "Following" in process.said())
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_in_the_middle_of_a_query_ends_the_command_quietly(cell_store, number):
    endless = "SELECT count(*) FROM (SELECT DISTINCT hash(range) % 9 FROM range(1e15::BIGINT))"
    command = [
        Path(sys.executable).with_name("serfboard"),
        "sql",
        endless,
        "--config",
        cell_store.folder.parent / "serfboard.toml",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=AS_IN_A_TERMINAL) as process:
        try:
            eventually(lambda: int(Path(f"/proc/{process.pid}/stat").read_text().split()[13]) > 150)  # 1.5 s of work
            process.send_signal(number)
            assert (process.communicate(timeout=30)[1].strip(), process.returncode) == ("", 128 + number)
        finally:
            process.kill()
