import os

import pytest

from serfboard.errors import SettingsError, SourceError
from serfboard.ingest.live import commands
from serfboard.ingest.live.collect import configured_collections, found_collections, with_sources_here
from serfboard.ingest.live.commands import Runner
from serfboard.ingest.loading.targets import Target
from serfboard.ingest.options import Options
from serfboard.ingest.remote.receive import receive
from tests.support import ingest, new_store, one, record, view, write


def program(folder, name, body):
    write(folder / name, f"#!/bin/sh\n{body}\n").chmod(0o755)


def test_arguments_reach_a_program_untouched_by_any_shell():
    assert Runner(os.environ).run("echo", "*", "$HOME", ";", "`id`") == b"* $HOME ; `id`\n"


def test_a_command_that_hangs_is_ended_at_the_time_limit(monkeypatch):
    monkeypatch.setattr(commands, "TIME_LIMIT", 0.2)
    with pytest.raises(SourceError, match=r"`sleep 60` gave no answer in 0.2 s"):
        Runner(os.environ).run("sleep", "60")


def test_a_failure_names_the_command_its_message_and_the_cure(tmp_path, monkeypatch):
    program(tmp_path / "bin", "qstat", "echo 'unable to contact qmaster' >&2; exit 1")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    store = new_store(tmp_path, '[[source]]\ncluster = "alpha"\ncollect = "gridengine"\nevery = "5m"')
    (collection,) = configured_collections(store.settings)
    (error,) = collection.into_store(store).errors
    assert collection.every == 300
    assert "`qstat -u * -f -r -xml` failed with status 1: unable to contact qmaster. Check that" in str(error)


def test_an_unknown_scheduler_is_refused_with_the_nearest(tmp_path):
    with pytest.raises(SettingsError, match=r'source\[1\].collect: .*did you mean "gridengine"'):
        configured_collections(new_store(tmp_path, '[[source]]\ncollect = "gridengin"').settings)


def test_a_cell_is_collected_from_only_where_its_commands_are_on_the_path(tmp_path, monkeypatch):
    write(tmp_path / "sge/default/common/bootstrap")
    write(tmp_path / "sge/default/common/cluster_name", "tern")
    store, targets = new_store(tmp_path), [Target(tmp_path / "sge/default"), Target(tmp_path)]
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert found_collections(store, targets, []) == []
    program(tmp_path / "bin", "qstat", "")
    (found,) = found_collections(store, targets, [])
    assert (found.options.cluster, found.environment) == (
        "tern",
        {"SGE_ROOT": str(tmp_path / "sge"), "SGE_CELL": "default"},
    )
    assert found_collections(store, targets, [found]) == []


def test_a_series_of_listings_is_one_source_that_keeps_plans_and_the_latest_jobs(tmp_path, cell_a):
    store, folders = new_store(tmp_path), sorted((cell_a / "snapshots").iterdir())
    for folder in [*folders, folders[0]]:
        listing = (folder / "qstat-f.xml").read_bytes()
        receive(store, listing, Options(format="gridengine-qstat", as_of=int(folder.name)), "qstat")
    assert len(store.manifest().sources) == 1
    assert [cycle["time"] for cycle in view(store, "cycles")] == [int(folder.name) for folder in folders]
    assert one(store, "waiting")["as_of"] == int(folders[-1].name)
    assert {row["job_id"] for row in view(store, "plan", cycle=1)} >= {"1", "2", "3"}
    assert {row["host"] for row in view(store, "outages")} >= {"node02", "node03"}
    first_and_last = sum(
        (folder / "qstat-f.xml").read_text().count("<job_list") for folder in (folders[0], folders[-1])
    )
    assert store.snapshot().rows("jobs") <= first_and_last


def test_this_machines_pbs_is_found_unless_the_store_holds_another_cluster(tmp_path, monkeypatch):
    program(tmp_path / "bin", "pbsnodes", "")
    write(tmp_path / "pbs/server_priv/accounting/20250310")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PBS_CONF_FILE", str(write(tmp_path / "pbs.conf", f"PBS_HOME={tmp_path}/pbs\n")))
    (source,) = with_sources_here(store := new_store(tmp_path)).settings.source
    assert (source.path, source.collect) == (tmp_path / "pbs", "pbs")
    ingest(store, write(tmp_path / "accounting", record(1, 1741593600, 1741593700)))
    assert not with_sources_here(store).settings.source
