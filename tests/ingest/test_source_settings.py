"""What is said, or assumed, about a source apart from its text."""

import os
import re
from zoneinfo import ZoneInfo

import pytest

from serfboard.errors import UsageError
from serfboard.ingest.files.chunks import read_whole
from serfboard.ingest.formats import FORMATS
from serfboard.ingest.live.collect import configured_collections
from serfboard.ingest.loading.targets import configured_targets, load
from serfboard.ingest.reader import Context
from tests.ingest.reading import AS_OF, stored_text
from tests.ingest.samples import SAMPLES
from tests.store.histories import stored
from tests.support import epoch, ingest, loaded_store, new_store, one, record, view, write

T = epoch("2025-03-10T08:00Z")
COPIED = epoch("2026-06-01T00:00Z")


def sample(folder, name):
    return write(folder / name, SAMPLES[name].decode())


@pytest.mark.parametrize("setting", [{"gpu_resource": "a100"}, {"memory_resource": "ram"}, {"as_of": T}])
def test_a_setting_that_no_file_takes_is_refused_and_nothing_is_loaded(tmp_path, setting):
    store, log = new_store(tmp_path), sample(tmp_path / "logs", "lsf-acct")
    with pytest.raises(UsageError, match="would be ignored for lsf-acct"):
        ingest(store, log.parent, **setting)
    assert store.manifest().sources == {}


def test_in_a_folder_of_several_formats_a_setting_is_for_those_that_take_it(tmp_path):
    store, logs = new_store(tmp_path), sample(tmp_path / "logs", "lsf-acct").parent
    write(logs / "accounting", record(77, T, T + 60, category="-l a100=2"))
    assert len(ingest(store, logs, gpu_resource="a100").files) == 2
    assert one(store, "runs", where=["job_id=77"])["gpus"] == 2


def test_a_log_is_read_again_when_a_setting_of_its_source_changes_or_goes(tmp_path):
    log = write(tmp_path / "accounting", record(77, T, T + 60, category="-l a100=2,gpu=1"))

    def gpus(settings):
        store = new_store(tmp_path, settings)
        changed = load(store, configured_targets(store.settings) or [log]).files[0].changed
        return changed, stored(store)["gpus"].to_list()

    source = '[[source]]\npath = "accounting"\n'
    assert gpus(source) == (True, [1])
    assert gpus(f'{source}gpu_resource = "a100"') == (True, [2])
    assert gpus("") == (False, [2])
    assert gpus(source) == (True, [1])


def test_a_collector_refuses_a_setting_that_it_would_ignore(tmp_path):
    store = new_store(tmp_path, '[[source]]\ncollect = "loadleveler"\ngpu_resource = "a100"\n')
    with pytest.raises(UsageError, match=r"source\[1\]: gpu_resource"):
        configured_collections(store.settings)


@pytest.mark.parametrize("name", [name for name in SAMPLES if not FORMATS[name.partition(".")[0]].zoned])
def test_a_format_that_is_given_no_zone_needs_none(name):
    format, zones = FORMATS[name.partition(".")[0]], map(ZoneInfo, ("UTC", "Asia/Kolkata"))
    here, there = (stored_text(read_whole(format, SAMPLES[name], Context(zone, AS_OF))[0]) for zone in zones)
    assert here == there


def squeue(path, *rows):
    """With the date of a copy that was made much later."""
    write(path, "JOBID|USER|STATE|CPUS|SUBMIT_TIME|TIME|START_TIME|NODELIST\n", *(f"{row}\n" for row in rows))
    os.utime(path, (COPIED, COPIED))
    return path


RUNNING = "1|ana|RUNNING|2|2025-03-10T07:00:00|10:00|N/A|n1"
PROMISED = "2|ben|PENDING|2|2025-03-10T08:00:00|0:00|2025-03-11T08:00:00|"


def test_a_listing_is_as_of_the_latest_past_time_in_it(tmp_path):
    store = new_store(tmp_path)
    (loaded,) = ingest(store, squeue(tmp_path / "squeue", RUNNING, PROMISED)).files
    assert any(re.match("taken as of the latest time in it, 2025-03-10T08:00", note) for note in loaded.notes)
    assert (one(store, "coverage")["last"], one(store, "sources")["assumed"]) == (T, "the latest time in it")


def test_a_listing_that_replaces_another_is_the_later_one(tmp_path):
    store = loaded_store(tmp_path, squeue(tmp_path / "squeue", RUNNING, PROMISED))
    ingest(store, squeue(tmp_path / "squeue", RUNNING))
    assert view(store, "waiting_jobs") == []


def test_a_files_date_is_now_only_where_nothing_else_is_known(tmp_path):
    os.utime(shares := sample(tmp_path, "slurm-sshare"), (COPIED, COPIED))
    store = loaded_store(tmp_path, shares)
    assert one(store, "coverage")["last"] == COPIED
    ingest(store, write(tmp_path / "accounting", record(1, T - 60, T)))
    assert one(store, "coverage")["last"] == T
