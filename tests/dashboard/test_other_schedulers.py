"""Pages speak of what the cluster's own scheduler reports."""

import json

from serfboard.reports.billing.bridge import bridge
from tests.dashboard.browsing import Drawn
from tests.support import epoch, loaded_store, write

T = epoch("2026-03-10T00:00:00Z")
RUN = {"event": "job_completed", "job_id": 7, "user": "amara", "started": T, "ended": T + 3600, "cores": 8}
RATES = '[billing]\ncurrency = "EUR"\n[[billing.rate]]\nresource = "core_hour"\nprice = "0.02"\nfrom = 2026-03-01\n'
PBSNODES = """\
n01
     state = offline,job-exclusive
     np = 8
     properties = bigmem,ib
     ntype = cluster
     note = fan is loud
     status = rectime=1773100800,loadave=7.25,ncpus=8,physmem=1048576kb

"""


def test_a_bill_without_grid_engine_records_does_not_start_from_qacct(tmp_path):
    store = loaded_store(tmp_path, write(tmp_path / "events", json.dumps(RUN) + "\n"), settings=RATES)
    steps = bridge(store.snapshot(), "2026-03").select("step", "hours").rows()
    assert steps == [("usage", 8), ("not_charged", 0), ("statement", 8)]
    text = Drawn(store, "/billing?month=2026-03").text()
    assert "From usage to the statement" in text
    assert "qacct" not in text


def test_the_nodes_page_shows_what_a_host_last_reported(tmp_path):
    events = write(tmp_path / "events", json.dumps(RUN | {"hosts": ["n01"]}) + "\n")
    text = Drawn(loaded_store(tmp_path, events, write(tmp_path / "nodes", PBSNODES)), "/nodes").text("inventory")
    assert [said for said in ("offline,job-exclusive", "bigmem, ib", "7.25", "fan is loud") if said not in text] == []
