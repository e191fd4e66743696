"""An empty answer says why it is empty."""

import pytest

from tests.cli.command import call
from tests.support import epoch, loaded_store, record, write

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
