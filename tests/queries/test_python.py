"""`serfboard.open`."""

import re
from datetime import UTC, datetime

import pytest

import serfboard
from tests.support import ROOT


def test_the_manuals_example_runs(cell_store):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/integrations.md").read_text(), re.DOTALL)
    exec(example.replace("/var/lib/serfboard", str(cell_store.folder)), names := {})
    assert names["usage"]["core_seconds"].sum() == 10_054  # by qacct
    assert names["largest"].height == 3
    assert set(names["failed"]["outcome"]) == {"failed", "timeout"}


def test_arguments_are_taken_as_python_has_them(cell_store, tmp_path):
    site, moment = serfboard.open(cell_store.folder), datetime(2026, 12, 25, 11, 52, tzinfo=UTC)
    halves = [site.view("usage", measures="core_seconds", **{side: moment}).item() for side in ("start", "end")]
    assert (sum(halves), min(halves) > 0) == (10_054, True)
    assert site.view("runs", where={"job_id": 7}).equals(site.view("runs", where="job_id=7"))
    assert site.view("runs")["ended"].dtype.time_zone == "UTC"
    with pytest.raises(serfboard.SerfboardError, match="usage"):
        site.view("usag")
    with pytest.raises(serfboard.SerfboardError, match="no store"):
        serfboard.open(tmp_path / "nothing")
