"""A real Slurm with its database, asked by the real collector, seen in a real browser."""

from serfboard.ingest.live.collect import configured_collections
from serfboard.store import Store
from tests.support import eventually, new_store, one, running, served_at, view, write


def test_a_mixed_workload_is_followed_through_a_drain_and_an_outage_of_the_database(
    slurm, browsing, tmp_path, monkeypatch
):
    def poll():
        """As a new process would, which has only the store to go by."""
        (collection,) = configured_collections(store.settings)
        with monkeypatch.context() as patch:
            patch.setenv("SQUEUE_USERS", "dara")
            summary = collection.into_store(store)
        assert summary.counts.rejected == 0
        hosts = {host["host"]: host for host in view(store, "hosts")}
        assert sum(host["busy_cores"] for host in hosts.values()) == busy_by_squeue()
        return hosts, summary.errors

    def busy_by_squeue():
        return sum(int(cores) for (cores,) in slurm.queue("%C", "-t", "R"))

    def drawn(path):
        tab.open(path)
        traces = tab.page.evaluate("document.querySelector('#gantt .js-plotly-plot').data")
        bars = [(trace.get("name"), f"{link}&") for trace in traces for link in trace.get("customdata") or []]
        return lambda job: {state for state, link in bars if f"job={job}&" in link} - {"REMAINING"}

    uneven = slurm.submit("amara", "-w cn[01-02] -N 2 -n 9 -m block -t 20")
    greedy = slurm.submit("chen", "-w cn03 --mem 32000 -t 20 -J two\nlines")
    cards = slurm.submit("bodhi", "-p gpu --gres gpu:a100:2 -t 20")
    slurm.submit("chen", "-p gpu --gres gpu:v100:1 -c 2 -t 20")
    slurm.submit("bodhi", "-w cn02 --array 1-2 -t 5")
    eventually(lambda: busy_by_squeue() == 9 + 1 + 1 + 2 + 2)
    slurm.run("scontrol", "update", "NodeName=cn04", "State=DRAIN", "Reason=bad DIMM")
    next_card = slurm.submit("amara", "-p gpu --gres gpu:a100:1 -t 10")
    overdrawn = slurm.submit("dara", "-n 8 -t 60")
    eventually(lambda: slurm.queue("%Y", "-j", next_card) == [["gpu01"]])

    store = new_store(tmp_path, '[[source]]\ncollect = "slurm"\n')
    hosts, errors = poll()
    assert errors == []
    assert {name: host["busy_cores"] for name, host in hosts.items()} == {
        "cn01": 8, "cn02": 1 + 2, "cn03": 1, "cn04": 0, "gpu01": 1, "gpu02": 2,
    }  # fmt: skip
    assert (hosts["cn03"]["stranded_cores"], hosts["cn04"]["down_cores"], hosts["cn04"]["note"]) == (7, 8, "bad DIMM")
    assert [(hosts[name]["gpu_type"], hosts[name]["busy_gpus"]) for name in ("gpu01", "gpu02")] == [
        ("a100", 2), ("v100", 1),
    ]  # fmt: skip
    assert {row["host"] for row in view(store, "openings")} == {"cn02", "gpu01", "gpu02"}
    with browsing(store) as tab:
        states = drawn("schedule")
        assert [states(job) for job in (uneven, greedy, next_card, overdrawn)] == [
            {"RUNNING"}, {"RUNNING"}, {"RESERVING"}, set(),
        ]  # fmt: skip
        states = drawn("schedule?resource=gpus")
        assert [states(job) for job in (uneven, cards, next_card)] == [set(), {"RUNNING"}, {"RESERVING"}]

    slurm.tool("stop-database")
    slurm.run("scancel", overdrawn, cards, greedy)
    slurm.wait_for(next_card, "RUNNING")
    unseen = slurm.submit("chen", "-w cn03 -n 4 -t 1", "sleep 1")
    slurm.wait_for(unseen, "COMPLETED")
    hosts, errors = poll()
    assert any("sacct" in str(error) for error in errors)
    assert (hosts["cn03"]["idle_cores"], hosts["gpu01"]["busy_gpus"]) == (8, 1)
    # The chart's last second is that of the latest listing, although the records end earlier.
    last = view(store, "cycles")[-1]["time"]
    assert one(store, "utilization", start=str(last - 1), end=str(last))["busy_core_seconds"] >= 9 + 2 + 2 + 1

    slurm.tool("start-database")
    slurm.run("scancel", *(job for (job,) in slurm.queue("%F")))
    eventually(lambda: not slurm.queue("%i"))
    # Asked by state, sacct lists a job of the outage as soon as its end has arrived, and otherwise once its start has.
    states = ("sacct", "-anXP", "-S", "now-1hour", "-E", "now", "-o", "State")
    eventually(lambda: sum(map(slurm.run(*states).count, ("CANCELLED", "COMPLETED"))) == 9, 90)
    assert poll()[1] == []
    usage = view(store, "usage", by="user")
    for measure, resource in (("core_seconds", "cpu"), ("gpu_seconds", "gres/gpu")):
        assert {row["user"]: row[measure] for row in usage if row[measure]} == slurm.reported(resource)
    parts = {row["host"]: row["cores"] for row in view(store, "timeline", where=[f"job_id={uneven}"])}
    assert parts == {"cn01": 8, "cn02": 1}

    # With no source named, `serve` finds this Slurm and its history.
    config = write(tmp_path / "bare.toml", 'auth.mode = "none"')
    with running("serve", "--config", config, "--store", tmp_path / "bare", "--port", "0", "--no-browser") as server:
        served_at(server)
        found = Store(store.settings.model_copy(update={"store": tmp_path / "bare"}))
        eventually(lambda: found.snapshot().rows("runs"))
    assert view(found, "usage", by="user") == usage
