"""OpenPBS, PBS Pro and Torque."""

from serfboard.ingest.readers.pbs import accounting, nodes, policy, qstat, rstat, shares
from serfboard.ingest.readers.pbs.collector import COLLECTOR as COLLECTOR

FORMATS = (
    shares.USAGE,
    accounting.FORMAT,
    nodes.JSON,
    qstat.JSON,
    qstat.FORMAT,
    nodes.FORMAT,
    rstat.FORMAT,
    shares.PBSFS,
    policy.CONFIG,
    policy.HOLIDAYS,
    policy.DEDICATED,
    shares.GROUPS,
)

_COLLECT = 'set `collect = "pbs"` in a `[[source]]` of `serfboard.toml`'
HINTS = {
    "records": "Load the accounting logs in `$PBS_HOME/server_priv/accounting`.",
    "plans": f"PBS logs no plans, so {_COLLECT}, or load saved outputs of `qstat -f -t`.",
    "reservations": "In PBS Pro, set `strict_ordering: true` in `sched_config`, and raise `backfill_depth` in `qmgr`. "
    "Under Torque, reservations are Maui's or Moab's: set `collect = \"maui\"`.",
    "sizes": "Load the output of `pbsnodes -a`, or add `[[capacity]]` to `serfboard.toml`.",
    "states": f"PBS logs no node states, so {_COLLECT}, or load saved outputs of `pbsnodes -a`.",
    "shares": "Load `$PBS_HOME/sched_priv` or the output of `pbsfs`, or set `shares` under `[fairshare]` in "
    "`serfboard.toml`.",
    "listings": f"Load the output of `qstat -f -t`, or {_COLLECT}.",
}
