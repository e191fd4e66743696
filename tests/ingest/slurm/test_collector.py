from serfboard.ingest.advice import Evidence
from serfboard.ingest.formats import advise
from serfboard.ingest.live.collect import configured_collections
from tests.ingest.standins import install
from tests.support import new_store, one, view, write


def test_the_collector_fills_every_table_under_the_clusters_own_name(alpha, tmp_path, monkeypatch):
    answers = {
        "squeue -a -o *": "midrun/squeue.psv",
        "sacct -a -D -P *": "final/sacct-alloc-epoch.psv",
        "scontrol *show node": "final/scontrol-node.txt",
        "scontrol *show reservation": "final/scontrol-res.txt",
        "scontrol show config": "final/scontrol-config-excerpt.txt",
        "sshare -a -l -P": "final/sshare.psv",
        "sacctmgr -P show event cluster=alpha *": "final/sacctmgr-event.psv",
        "sacctmgr -P show qos *": "final/sacctmgr-qos.psv",
    }
    calls = install(tmp_path / "bin", monkeypatch, {command: alpha / file for command, file in answers.items()})
    monkeypatch.setenv("SLURM_CONF", str(write(tmp_path / "slurm.conf", "ClusterName=Alpha\n")))
    store = new_store(tmp_path, '[[source]]\ncollect = "slurm"\n')
    (collection,) = configured_collections(store.settings)
    summary = collection.into_store(store)
    assert (summary.errors, len(summary.files), summary.counts.rejected) == ([], 8, 0)
    # Each day's dump holds the same jobs here, as a real one does those that cross midnight.
    assert calls.read_text().count("sacct -a") in (7, 8)
    usage = one(store, "usage", by="cluster")
    assert (usage["cluster"], usage["core_seconds"]) == ("alpha", 9195)
    assert (one(store, "waiting")["jobs"], sum(host["cores"] for host in view(store, "hosts"))) == (10, 96)
    assert len(view(store, "fairshare")) == 20


def test_settings_that_hide_plans_or_jobs_are_named():
    settings = {"SchedulerType": "sched/builtin", "PrivateData": "accounts,jobs"}
    faults = [advice.fault.split()[0] for advice in advise(Evidence(settings, {"slurm-config"}, 0, 0, 0, 0))]
    assert faults == ["SchedulerType", "PrivateData"]
