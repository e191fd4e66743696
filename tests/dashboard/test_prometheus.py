"""A real Prometheus scrapes the real server, with the settings and the dashboard of the manual."""

import json
import shutil
import socket
import subprocess
from contextlib import suppress
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

import pytest

from serfboard.dashboard.frame.context import Site
from serfboard.dashboard.web import metrics
from tests.queries.test_reasons import AS_OF, SAMPLES
from tests.support import ROOT, eventually, ingest, new_store, record, running, served_at, write

SETTINGS = """
[auth]
mode = "token"
[fairshare]
shares = { amara = 1, bodhi = 3 }
[[billing.budget]]
payer = "tides"
amount = 10
unit = "core_hour"
period = "2026"
[[alert]]
name = "ops"
kinds = ["never"]
after = 0
"""
NODES = [
    *(f"cn0{n}|batch|mixed|8|(null)\n" for n in range(1, 5)),
    *(f"gpu0{n}|gpu|mixed|8|gpu:a100:2\n" for n in (1, 2)),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scraped")
    store = new_store(folder, SETTINGS)
    ingest(
        store,
        write(folder / "accounting", record(99, AS_OF - 7200, AS_OF - 3600, user="amara", host="cn01", queue="batch")),
    )
    ingest(
        store,
        SAMPLES / "slurm/squeue",
        write(folder / "sinfo", "NODELIST|PARTITION|STATE|CPUS|GRES\n", *NODES),
        as_of=AS_OF,
    )
    return store


def test_every_query_of_the_dashboard_gets_data(store, tmp_path):
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        pytest.skip("needs Debian's prometheus")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = f"127.0.0.1:{probe.getsockname()[1]}"

    def answer(query):
        with suppress(OSError), urlopen(f"http://{place}/api/v1/query?{urlencode({'query': query})}") as response:
            return {
                tuple(one["metric"].values()): float(one["value"][1]) for one in json.load(response)["data"]["result"]
            }

    config = store.folder.parent / "serfboard.toml"
    with running("serve", "--config", config, "--port", "0", "--no-browser", "--no-collect") as server:
        ours, token = urlsplit(served_at(server)).netloc, store.folder / "read.token"
        settings = (ROOT / "docs/deploy/prometheus.yml").read_text().replace("127.0.0.1:8050", ours)
        settings = (
            settings.replace("/etc/prometheus/serfboard.token", str(token))
            .replace(": 1m", ": 4s")
            .replace(": 30s", ": 4s")
        )
        with urlopen(
            Request(f"http://{ours}/metrics", headers={"Authorization": f"Bearer {token.read_text().strip()}"})
        ) as page:
            subprocess.run(["promtool", "check", "metrics"], input=page.read(), check=True)
        options = {
            "config.file": write(tmp_path / "yml", settings),
            "storage.tsdb.path": tmp_path / "data",
            "web.listen-address": place,
        }
        with subprocess.Popen(["prometheus", *(f"--{k}={v}" for k, v in options.items())], cwd=tmp_path) as prometheus:
            try:
                eventually(lambda: answer("sum(serfboard_alerts_firing)") == {(): 2}, 120)
                panels = json.loads((ROOT / "docs/deploy/grafana.json").read_text())["panels"]
                queries = [target["expr"].replace("$cluster", ".*") for panel in panels for target in panel["targets"]]
                assert [query for query in queries if not answer(query)] == []
                # By squeue: 31 of batch's 32 cores and 3 of gpu's 16 are allocated, and 1 GPU.
                assert answer('sum by (queue) (serfboard_queue_cores{part="busy"})') == {("batch",): 31, ("gpu",): 3}
                assert answer("sum by (part) (serfboard_gpus)") == {("busy",): 1, ("down",): 0, ("idle",): 3}
                assert answer('sum by (queue) (serfboard_waiting_jobs{reason="limit"} > 0)') == {
                    ("batch",): 1,
                    ("gpu",): 4,
                }
                assert answer("sum(serfboard_budget_used_ratio)") == {(): 0.1}
            finally:
                prometheus.terminate()


def test_queues_beyond_the_bound_count_as_one(store, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_LABELS", 1)
    lines = metrics.metrics(Site(store)).decode().splitlines()
    assert not [line for line in lines if 'queue="gpu"' in line]
    assert sum(float(line.split()[-1]) for line in lines if line.startswith("serfboard_waiting_jobs")) == 13
