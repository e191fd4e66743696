"""An empty answer says why it is empty."""

import pytest

from tests.cli.command import call
from tests.support import epoch, loaded_store, new_store, record, view, write

T = epoch("2026-03-10T00:00:00Z")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-job")
    return loaded_store(folder, write(folder / "accounting", record(1, T, T + 60, submitted=T)))


@pytest.mark.parametrize(
    ("arguments", "note"),
    [
        ("usage --period 2025", "the data reaches from 2026-03-10T00:00:00Z to 2026-03-10T00:01:00Z"),
        ("plan --at 2025-03-14T03:00Z", "the data begins at 2026-03-10T00:00:00Z"),
        ("runs --where user=Alder", "check the spelling"),
        ("usage --where user=alder", None),
        ("rejects", None),
    ],
)
def test_an_export_of_nothing_names_the_likely_cause(store, arguments, note):
    message = call("export", *arguments.split(), "--store", store.folder).stderr
    assert note in message if note else message == ""


def test_a_folder_without_logs_is_named(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    assert f"No log or listing was found in {logs}" in call("ingest", logs, "--store", tmp_path / "store").stderr


def test_a_failure_of_a_single_load_needs_attention_until_the_next(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("serfboard.store.problems.BELIEVED_FOR", 0)
    log, config = write(tmp_path / "accounting", record(1, 10**9, 10**9 + 5)), tmp_path / "serfboard.toml"
    store = new_store(tmp_path, '[[source]]\ncollect = "slurm"\ncluster = "north"\n')
    call("ingest", "--config", config, status=1)
    call("ingest", log, "--config", config)
    (found,) = view(store, "attention", where=["kind=source"])
    assert (found["cluster"], "`squeue" in found["subject"]) == ("north", True)
    store = new_store(tmp_path, '[[source]]\npath = "accounting"\n')
    call("ingest", "--config", config)
    assert view(store, "attention", where=["kind=source"]) == []
