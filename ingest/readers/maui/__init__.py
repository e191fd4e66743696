"""Maui and Moab."""

from serfboard.ingest.readers.maui import events, nodes, plan, shares, stats
from serfboard.ingest.readers.maui.collector import COLLECTOR as COLLECTOR

FORMATS = (stats.FORMAT, events.FORMAT, shares.WINDOW, shares.DIAGNOSIS, plan.FORMAT, nodes.FORMAT, shares.CONFIG)

_COLLECT = 'set `collect = "maui"` in a `[[source]]` of `serfboard.toml`'
HINTS = {
    "records": "Load the `stats` folder in Maui's home, or better, the resource manager's accounting logs.",
    "plans": f"Maui logs no plans, so {_COLLECT}, or load saved outputs of `showres -n` and `diagnose -r`.",
    "reservations": "Raise `RESERVATIONDEPTH` in `maui.cfg`, and check that `RESERVATIONPOLICY` is not `NEVER`.",
    "sizes": "Load the output of `diagnose -n`, or add `[[capacity]]` to `serfboard.toml`.",
    "states": f"Maui logs no node states, so {_COLLECT}, or load saved outputs of `diagnose -n`.",
    "shares": "Set `FSPOLICY` and `FSTARGET` in `maui.cfg`, then load that file or the output of `diagnose -f`.",
    "listings": f"Load the output of `showq`, or {_COLLECT}.",
}
