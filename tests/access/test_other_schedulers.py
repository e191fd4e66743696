"""Masking over the samples of Slurm, PBS and Maui, with a name put wherever a person may write freely."""

import polars as pl
import pytest

from serfboard.access import Viewer
from serfboard.errors import UsageError
from serfboard.queries.engine import query
from serfboard.queries.selection import Selection
from serfboard.queries.views import VIEWS
from tests.access.people import named
from tests.support import ROOT, ingest, new_store

SAMPLES = ROOT / "tests/data/formats"
PLANTED = {
    "slurm-events": (b"awaiting fan", b"hung by inreason"),
    "slurm-reservations": (b"=course", b"=2026.inreservation"),
    "slurm-reservation-history": (b"|course|", b"|U4711|"),
    "slurm-sacct": (b"|physics|batch|normal||COMPLETED", b"|physics|batch|inqos|inbooking|CANCELLED by 5001"),
    "slurm-squeue": (b"|Dependency|", b"|held for inhold|"),
    "pbs-nodes": (b"new fan", b"hung by innote"),
    "pbs-qstat": (b"Not Running:", b"Job held by incomment"),
    "pbs-rstat": (b"= class", b"= inclass"),
    "maui-plan": (b"loan", b"inloan"),
    "maui-moab-events": (b"fix.1", b"infix.1"),
}
BROKEN = {
    "slurm-sacct": b"77|77|alpha|inreject|cut\n",
    "pbs-accounting": b"03/10/2025 12:00:00;E;77.head;user=inreject end=x\n",
}
NAMES = {
    "amara",
    "bjorn",
    "chen",
    "dalia",
    "emeka",
    "farah",
    "goran",
    "hana.k",
    "ivo",
    "physics",
    "science",
    "teaching",
}
NAMES |= {"wide2", "md_steps", "fw_update", "winter_maint", "debug_cores", "U4711", "by 5001", "inpath"}
NAMES |= {"alder", "birch", "bo", "lab", "tides", "storm", "rerunusage", "sim", "inreject", "inreason"}
NAMES |= {"inreservation", "inqos", "inbooking", "inhold", "innote", "incomment", "inclass", "inloan", "infix"}
MOMENTS = {"slurm": 1792890022, "pbs": 1741608000, "maui": 1741593600}  # when jobs run, wait and reserve


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inpath")
    store = new_store(folder)
    for scheduler, moment in MOMENTS.items():
        (logs := folder / scheduler).mkdir()
        for sample in SAMPLES.glob(f"{scheduler}-*"):
            old, new = PLANTED.get(sample.name, (b"", b""))
            assert old in sample.read_bytes()
            name = "FS.1741564800" if sample.name == "maui-fs" else sample.name
            (logs / name).write_bytes(sample.read_bytes().replace(old, new) + BROKEN.get(sample.name, b""))
        ingest(store, logs, cluster=scheduler, as_of=moment)
    return store.snapshot()


def test_the_store_holds_every_name_that_is_searched_for(whole):
    tables = ("runs", "jobs", "rejects", "shares", "advance_reservations", "host_loads", "sources")
    texts = [query(whole, f"FROM stored.{table}").write_ndjson() for table in tables]
    assert NAMES - named(" ".join(texts), NAMES) <= {"inreason"}  # why Slurm drained a node is not stored


def test_no_view_and_no_error_names_someone_else(whole):
    seen = whole.for_viewer(Viewer("newcomer", leads=frozenset({"own"})).visibility)
    owners = {"usage": ("user", "group", "account", "project", "name", "category"), "backlog": (), "demand": ()}
    frames = {
        name: view.frame(seen, Selection(by=owners.get(name, ("user", "project")) if view.grouped else ()))
        for name, view in VIEWS.items()
    }
    before_the_events = VIEWS["waiting_jobs"].frame(seen, Selection(cluster="maui", at=MOMENTS["maui"]))
    frames["waiting_jobs"] = pl.concat([frames["waiting_jobs"], before_the_events])
    for name in ("plan", "timeline", "waiting_jobs", "hosts", "fairshare", "reservations", "advance_reservations"):
        assert set(frames[name]["cluster"]) == set(MOMENTS), name
    with pytest.raises(UsageError, match="Choose from") as error:  # the one message that lists what the logs hold
        VIEWS["allocations"].frame(seen, Selection(where=(("resource", "amar"),)))
    texts = {name: frame.write_ndjson() for name, frame in frames.items()} | {"error": str(error.value)}
    assert {where: found for where, text in texts.items() if (found := named(text, NAMES))} == {}
